# trial: type=raw fuel=600 length=-1 seed=1
# A pointer that is ANDed with all ones is still that pointer, for the Soundness oracle too.
	r1 = -1
	r1 &= r10
	r0 = *(u8 *)(r1 - 1)
	exit
