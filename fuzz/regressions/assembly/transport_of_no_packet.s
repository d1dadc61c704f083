# trial: type=auto fuel=600 length=-1 seed=0
.section kelp/flow
	r1 = r10
	r1 += -0x30
	call kelp_get_transport
	exit
