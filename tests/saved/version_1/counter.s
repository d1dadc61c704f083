# A flow's verdict is its count of packets, plus 16 for each flow before it. It is in assembly so
# that its code, which saved state names by a digest, is the same under every compiler.
.map starts, hash, key=4, value=8, entries=64
.class count, 8
.bss
flows:	.zero 8
.section kelp/flow
.globl counter
counter:
	r1 = flows ll
	r7 = *(u64 *)(r1 + 0)
	r2 = r7
	r2 += 1
	*(u64 *)(r1 + 0) = r2
	*(u32 *)(r10 - 4) = r7
	call ktime_get_ns
	*(u64 *)(r10 - 16) = r0
	r1 = starts ll
	r2 = r10
	r2 += -4
	r3 = r10
	r3 += -16
	r4 = 0
	call map_update_elem
	r7 <<= 4
	r1 = count ll
	call kelp_new_object
	r6 = r0
	if r6 == 0 goto end
next:
	r1 = *(u64 *)(r6 + 0)
	r1 += 1
	*(u64 *)(r6 + 0) = r1
	r1 += r7
	call kelp_next
	if r0 != 0 goto next
end:
	r0 = 0
	exit
