/* Every directive, and text as other tools write it. */
.shape like, hash, key=4, value=16, entries=8, lock=8
.map one, hash, key=4, value=16, entries=8, lock=8
.map all, array_of_maps, key=4, value=4, entries=2, inner=like
.map "next one", 3, key=4, value=4, entries=2, flags=0b0
.slot all, 1, one
.slot "next one", 0, other
.rodata
limit:	.long 100, -1
	.size limit, 8
format:	.asciz "%d\t%s %pI4\x41\101\n"
	.p2align 3
.data
mixed:	.byte 1; .short 2; .quad 3; .ascii "abc"
.bss
total:	.zero 8
.comm shared, 8
.section tc,"ax",@progbits
.globl entry
.type entry,@function
entry:				// a comment
	r6 = r1 ; another
	R0 = *(U16 *)SKB[12]
	r0 = *(u8 *)skb[r0 + 9]
	r2 = total ll
	r0 = xchg_64(r2 + 0, r0)
	w0 = cmpxchg32_32(r2 + 4, w0, w0)
	w0 = atomic_fetch_or((u32 *)(r2 + 0), w0)
	r1 = format ll
	r2 = 14
	r3 = r0
	r4 = format+3 ll
	r5 = limit ll
	call bpf_trace_printk
	r1 = r6
	r2 = "next one" ll
	r3 = 0
	call 12
	ld_pseudo r0, 6, 4, 2
	.quad 0x95
.globl other
other:
	r0 = (s8)r0
	call_extern 5
	gotol +0
	exit
