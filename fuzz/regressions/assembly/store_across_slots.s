# trial: type=socket fuel=20 length=-1 seed=233
	*(u64 *)(r10 - 0x12) = -0x2
	r0 = 0x1
	exit
