# Jump threading looks ahead from each edge, and may_goto has no comparison to decide.
	r0 = 1
	if r2 > 3 goto join
	r0 = 2
join:
	may_goto out
	r0 += 4
out:
	exit
