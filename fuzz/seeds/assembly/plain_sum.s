# The sum of a packet's words, by a call in a loop.
	r6 = r1
	r7 = r1
	r7 += r2
	*(u64 *)(r10 - 8) = 0
next:
	r1 = r6
	r6 += 2
	if r6 > r7 goto done
	call word
	lock *(u64 *)(r10 - 8) += r0
	may_goto done
	goto next
done:
	r0 = *(s32 *)(r10 - 8)
	exit
word:
	r0 = *(u16 *)(r1 + 0)
	r0 = be16 r0
	exit
