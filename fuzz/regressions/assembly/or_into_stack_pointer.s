# trial: type=raw fuel=600 length=-1 seed=1
# An OR of low bits into a stack pointer leaves a pointer, for the Soundness oracle too.
	r2 &= 7
	r1 = r10
	r1 += -8
	r2 |= r1
	r0 = *(u8 *)(r2 + 0)
	exit
