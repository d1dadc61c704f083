# trial: type=xdp fuel=600 length=-1 seed=45
# may_goto's count starts again after a sleep, also in an interpreter that stays awake.
.section kelp/flow
	r6 = 0
again:
	r6 += 1
	r1 = r6
	call kelp_next
	if r0 == 0 goto out
	r7 = 0
spin:
	may_goto spun
	r7 += 1
	goto spin
spun:
	r6 += r7
	goto again
out:
	r0 = 2
	exit
