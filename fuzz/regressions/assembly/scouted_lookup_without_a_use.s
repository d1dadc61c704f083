# trial: type=xdp fuel=600 length=-1 seed=44
.map latest, lru_hash, key=3, value=13, entries=3, flags=0
	*(u64 *)(r10 - 0x8) = r1
	r1 = *(u32 *)(r1 + 0x0)
	r3 = *(u64 *)(r10 - 0x8)
	r3 = *(u32 *)(r3 + 0x4)
	r9 = r1
	r9 += 0x5
	if r9 <= r3 goto L2
	goto L1
L2:
	*(u64 *)(r10 - 0x10) = r1
	r1 = latest ll
	r2 = *(u64 *)(r10 - 0x10)
	call map_lookup_elem
L1:
	r0 = 0x2
	exit
