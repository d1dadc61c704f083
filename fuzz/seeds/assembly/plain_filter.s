# TCP port 80, behind an IPv4 header of any length.
	w0 = 0
	if r2 < 15 goto out
	r3 = *(u8 *)(r1 + 14)
	w3 &= 15
	w3 <<= 2
	r1 += r3
	r3 += 18
	if r3 > r2 goto out
	r3 = *(u16 *)(r1 + 16)
	r4 = 0x1122334455667788 ll
	if w3 != 0x5000 goto out
	r0 = r4
	r0 s/= r3
out:
	exit
