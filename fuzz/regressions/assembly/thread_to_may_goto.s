# trial: type=raw fuel=600 length=-1 seed=1
# No edge decides a may_goto, so a jump to one cannot be threaded.
	r0 = 0
	if r0 == 0 goto next
next:
	may_goto out
out:
	exit
