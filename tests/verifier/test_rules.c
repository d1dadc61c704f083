/* The verifier's rules for control flow, pointers and memory, each kept and broken. */
#include "tests/support/verdict.h"

#define END "; r0 = 0; exit"
#define BOUNDS "r2 = *(u32 *)(r1 + 0); r3 = *(u32 *)(r1 + 4); "
#define BYTES "if r2 < 2 goto out; r3 = *(u8 *)(r1 + 0); r4 = *(u8 *)(r1 + 1); "
/* r3 is one of two slots: the packet, and what two instructions leave in the other. */
#define TABLE(second, mask)                                                             \
	"if r2 < 4 goto out; *(u64 *)(r10 - 16) = r1; " second "; r3 = r2; r3 &= " mask \
	"; r3 += r10; r3 = *(u64 *)(r3 - 16); "
#define OUT "; out: r0 = 0; exit"

/* clang-format off */
static const struct verdict_case cases[] = {
	/* Structure. */
	RULE(malformed, RAW, "", ".quad 0xb7\n", ".quad 0x100b7000000ff\n", "exit", 0, "malformed"),
	RULE(frame_pointer, RAW, "", "r9 = 0", "r10 = 0", END, 0, "writes r10"),
	RULE(jump_target, RAW, "r0 = 0; ", "goto +0", "goto +1", "; exit", 1, "outside its function"),
	RULE(wide_load, RAW, "", "goto +2", "goto +1", "; r0 = 1 ll" END, 0, "middle of a two-slot load"),
	RULE(falling_off, RAW, "r0 = 0; ", "exit", "r0 += 1", "", 1, "runs off the end"),
	RULE(unset_register, RAW, "", "r0 = r2", "r0 = r3", "; exit", 0, "reads r3, which is not set"),
	RULE(unset_on_one_path, RAW, "", "r0 = 1", "r4 = 1", "; if r2 == 0 goto +1; r0 = 2; exit",
	     3, "r0, which is not set"),
	RULE(dead_code, RAW, "r0 = 5; ", "if r0 > 4", "if r0 > 5", " goto +1; r0 = *(u8 *)(r0 + 0); exit",
	     2, "the number 5; it must be a pointer"),
	ACCEPT(endless_loop, RAW, "r0 = 0; top: r0 += 1; goto top"),

	/* Calls. */
	RULE(call_clobbers, RAW, "r6 = 1; call f; ", "r0 = r6", "r0 = r2", "; exit; f: r0 = 0; exit",
	     2, "r2, which is not set"),
	RULE(recursion, RAW, "call f; exit; f: ", "call g", "call f", "; exit; g: r0 = 0; exit",
	     2, "already running"),
	RULE(callee_stack, RAW, "r1 = r10; call f; r0 = *(u8 *)(r0 - 1); exit; f: ", "r0 = r1", "r0 = r10",
	     "; exit", 2, "function that has returned"),
	RULE(callee_stack_stored, RAW, "r1 = r10; call f; r0 = *(u64 *)(r10 - 8); r0 = *(u8 *)(r0 - 9); "
	     "exit; f: *(u64 *)(r1 - 8) = ", "r1", "r10", "; exit", 3, "function that has returned"),

	/* The stack. */
	RULE(stack_top, RAW, "", "*(u8 *)(r10 - 1) = 7", "*(u8 *)(r10 + 0) = 7", END,
	     0, "writes byte 0 of the stack frame, which has only bytes -512..-1"),
	RULE(stack_bottom, RAW, "", "r1 = -512; r1 += r10; r0 = *(u64 *)(r1 + 0)", "r1 = -513; r1 += r10; r0 = *(u64 *)(r1 + 0)", "; exit",
	     2, "reads bytes -513..-506 of the stack"),
	RULE(stack_index, RAW, "r2 &= 15; r2 += r10; ", "r0 = *(u8 *)(r2 - 16)", "r0 = *(u8 *)(r2 - 15)",
	     "; exit", 2, "may read bytes -15..0 of the stack"),
	RULE(stack_reads_zero, RAW, "", "r3 = 0", "*(u8 *)(r10 - 8) = r2",
	     "; r0 = *(u8 *)(r10 - 8); r0 += r10; r0 = *(u8 *)(r0 - 1); exit", 3, "bytes -1..254"),
	RULE(spilled_bounds, RAW, "*(u64 *)(r10 - 8) = r1; r2 &= 7; *(u32 *)(r10 - 8) = r2; "
	     "r0 = *(u32 *)(r10 - 8); r0 += r10; ", "r0 = *(u8 *)(r0 - 8)", "r0 = *(u8 *)(r0 - 7)", END,
	     5, "bytes -7..0"),
	RULE(spilled_pointer, RAW, "*(u64 *)(r10 - 8) = r10; ", "*(u8 *)(r10 - 9) = 0",
	     "*(u8 *)(r10 - 8) = 0", "; r0 = *(u64 *)(r10 - 8); r0 = *(u8 *)(r0 - 99); exit",
	     3, "bytes of an address"),
	RULE(indexed_store_over_pointer, RAW, "*(u64 *)(r10 - 8) = r10; r2 &= 7; r2 += r10; ",
	     "*(u8 *)(r2 - 16) = 0", "*(u8 *)(r2 - 15) = 0",
	     "; r0 = *(u64 *)(r10 - 8); r0 = *(u8 *)(r0 - 99); exit", 5, "bytes of an address"),

	RULE(table_bounds, RAW, TABLE("r1 += 3; *(u64 *)(r10 - 8) = r1", "8"), "r0 = *(u8 *)(r3 + 0)",
	     "r0 = *(u8 *)(r3 + 1)", OUT, 8, "of the packet"),
	RULE(table_with_null, RAW, TABLE("r0 = 0; r0 = 0", "8"), "if r3 == 0", "if r0 != 0",
	     " goto out; r0 = *(u8 *)(r3 + 0)" OUT, 9, "null"),
	REFUSE(table_of_two_kinds, RAW, 8, "bytes of an address",
	       TABLE("r0 = 0; *(u64 *)(r10 - 8) = r10", "8") "r0 = *(u8 *)(r3 + 0)" OUT),
	REFUSE(table_with_number, RAW, 8, "bytes of an address",
	       TABLE("r0 = 1; *(u64 *)(r10 - 8) = r0", "8") "r0 = *(u8 *)(r3 + 0)" OUT),
	REFUSE(table_unaligned, RAW, 8, "bytes of an address",
	       TABLE("r0 = 0; *(u64 *)(r10 - 8) = r1", "4") "r0 = *(u8 *)(r3 + 0)" OUT),

	/* Addresses stay inside. */
	RULE(address_as_verdict, RAW, "", "r0 = r2", "r0 = r1", "; exit", 1, "returns r0, which is a pointer"),
	ADDRESS_RULE(address_in_packet, RAW, "if r2 < 8 goto out; *(u64 *)(r1 + 0) = ", "r2", "r10", OUT),
	ADDRESS_RULE(address_by_halves, RAW, "*(u64 *)(r10 - 8) = r1; *(u32 *)(r10 - 8) = 0; ",
		     "r0 = *(u32 *)(r10 - 8)", "r0 = *(u32 *)(r10 - 4)", "; exit"),
	ADDRESS_RULE(address_by_index, RAW, "*(u64 *)(r10 - 8) = r1; r2 &= 7; r2 += r10; ", "r0 = *(u8 *)(r2 - 16)",
		     "r0 = *(u8 *)(r2 - 15)", "; exit"),
	ADDRESS_RULE(address_in_dead_slot, RAW, "*(u64 *)(r10 - 8) = ", "r2", "r1",
		     "; if r2 == 1 goto +0; r3 = 0; r3 += r10; r0 = *(u64 *)(r3 - 8); exit"),
	ADDRESS_RULE(address_by_atomic, RAW, "*(u64 *)(r10 - 8) = ", "r2", "r1", "; r2 = xchg_64(r10 - 8, r2)" END),
	ADDRESS_RULE(address_arithmetic, RAW, "r0 = r1; r0 += 4; ", "r0 -= r1", "r0 -= r10", "; exit"),
	RULE(address_low_half, RAW, "w0 = w1; ", "w0 -= w1", "w0 -= 1", "; exit", 2, "low half of a pointer"),
	ADDRESS_RULE(address_against_number, RAW, "", "if r1 == 0", "if r1 == 8", " goto +0" END),
	ADDRESS_RULE(address_order, RAW, "r3 = r1; r3 += r2; ", "if r3 > r1", "if r3 > r10", " goto +0" END),
	ADDRESS_RULE(address_order_by_halves, RAW, "r3 = r1; r3 += r2; ", "if w3 == w1", "if w3 > w1", " goto +0" END),
	ADDRESS_RULE(null_test_of_field, XDP, BOUNDS, "if w2 == 0", "if w2 == 1", " goto +0" END),
	ADDRESS_RULE(null_test_of_low_half, XDP, BOUNDS, "r2 = r2", "w2 = w2", "; if w2 != 0 goto +0" END),
	ADDRESS_RULE(null_test_or_number, XDP, BOUNDS "if r2 == r3 goto +1; ", "r2 += 1", "r2 = 0",
		     "; if w2 == 0 goto +0" END),
	ADDRESS_RULE(address_probe, RAW, "r3 = *(u8 *)(r10 - 1); if r2 < 8 goto out; ", "r3 = *(u8 *)(r1 + 0)",
		     "r3 = *(u64 *)(r1 + 0)", "; r3 += r10; if r3 == 0 goto out" OUT),
	ADDRESS_RULE(address_equality, RAW, "if r2 < 1 goto out; r3 = r10; ", "r3 += -1", "r3 += 0",
		     "; if r3 == r1 goto out" OUT),
	ADDRESS_RULE(or_of_pointers, RAW, "r1 |= r10; ", "if r1 == 0", "if r1 & 8", " goto +0" END),
	ADDRESS_RULE(mixed_comparison, RAW, "r3 = r1; r4 = r1; if r2 == 0 goto +2; ", "r3 += 1; r4 += r2",
		     "r3 = 1; r4 = r2", "; if r3 > r4 goto +0" END),

	RULE(pointer_or_null_by_mask, RAW, "r2 &= 1; ", "r2 = -r2", "r2 -= 2",
	     "; r2 &= r10; if r2 == 0 goto out; r0 = *(u8 *)(r2 - 1)" OUT, 4, "it must be a pointer"),
	RULE(masked_pointer_may_be_null, RAW, "r2 &= 1; r2 = -r2; r3 = r10; r2 &= r3; ", "if r2 == 0", "if r3 == 0",
	     " goto out; r0 = *(u8 *)(r2 - 1)" OUT, 5, "null"),

	/* Linear reasoning. r3 and r4 are two bytes of the packet. */
	RULE(scaled_index, RAW, BYTES "r5 = r3; r5 <<= 2; if r5 > r2 goto out; ", "if r4 >= r3", "if r4 > r3",
	     " goto out; r4 <<= 2; r1 += r4; r0 = *(u32 *)(r1 + 0)" OUT, 9, "of the packet"),
	RULE(divided_length, RAW, BYTES "if r3 > r2 goto out; r3 /= 3; if r4 >= r3 goto out; r4 *= 3; r1 += r4; ",
	     "r0 = *(u8 *)(r1 + 2)", "r0 = *(u8 *)(r1 + 3)", OUT, 8, "of the packet"),
	RULE(ordered_difference, RAW, BYTES, "if w3 <= w4", "if w3 < w4",
	     " goto out; w3 -= w4; r5 = r10; r5 -= r3; r0 = *(u8 *)(r5 + 0)" OUT, 7, "of the stack"),
	RULE(sum_that_wraps, RAW, BYTES "r3 <<= 16; ", "r3 <<= 7", "r3 <<= 8", "; r4 <<= 16; r4 <<= 7; w5 = w3; w5 += w4; "
	     "if w5 > 7 goto out; r3 += r10; r0 = *(u8 *)(r3 - 8)" OUT, 11, "of the stack"),
	RULE(signed_rest_of_packet, RAW, "w2 += -11; ", "if w2 s< 3", "if w2 < 3",
	     " goto out; r0 = *(u8 *)(r1 + 13)" OUT, 2, "of the packet"),
	RULE(masked_twice, RAW, BYTES "r5 = r3; r5 &= 60; if r5 > r2 goto out; ", "w3 &= 60", "w3 &= 61",
	     "; if r4 >= r3 goto out; r1 += r4; r0 = *(u8 *)(r1 + 0)" OUT, 9, "of the packet"),
	RULE(remainder_by_division, RAW, BYTES "if r4 == 0 goto out; if r4 > 8 goto out; r5 = r3; r5 /= r4; ",
	     "r4 += 0", "r4 += 1", "; r5 *= r4; r3 -= r5; r3 += r10; r0 = *(u8 *)(r3 - 8)" OUT, 11, "of the stack"),
	RULE(remainder_by_zero, RAW, BYTES, "if r4 == 0", "if r3 == 0", " goto out; if r4 > 8 goto out; r5 = r3; "
	     "r5 /= r4; r5 *= r4; r3 -= r5; r3 += r10; r0 = *(u8 *)(r3 - 8)" OUT, 10, "of the stack"),
	RULE(premise_on_one_path, RAW, BYTES "if r2 == 9 goto ", "out", "+1",
	     "; if r3 <= r4 goto out; r3 -= r4; r5 = r10; r5 -= r3; r0 = *(u8 *)(r5 + 0)" OUT, 8, "of the stack"),
	RULE(premise_in_later_round, RAW, BYTES "if r3 <= r4 goto out; top: r5 = r10; r5 -= r3; r5 += r4; "
	     "r0 = *(u8 *)(r5 + 0); ", "r0 = *(u8 *)(r1 + 0)", "r4 = *(u8 *)(r1 + 0)", "; if r0 != 0 goto top" OUT,
	     7, "of the stack"),

	/* The packet, against its length. */
	RULE(length, RAW, "", "if r2 < 14", "if r2 < 13", " goto out; r0 = *(u16 *)(r1 + 12)" OUT,
	     1, "reads bytes 12..13 of the packet; only 13 are proved"),
	RULE(length_with_index, RAW, "if r2 < 1 goto out; r3 = *(u8 *)(r1 + 0); r4 = r3; ", "r4 += 18",
	     "r4 += 17", "; if r4 > r2 goto out; r1 += r3; r0 = *(u16 *)(r1 + 16)" OUT,
	     6, "reads 2 bytes at offset 16..271 of the packet; only 1 is proved there"),
	RULE(length_that_wraps, CLASSIC, "r4 = r3; ", "r4 += 4", "w4 += 4",
	     "; if r4 > r2 goto out; r1 += r3; r0 = *(u32 *)(r1 + 0)" OUT, 4, "of the packet"),
	RULE(last_byte, RAW, "", "if r2 == 0", "if r2 == 1", " goto out; r1 += r2; r0 = *(u8 *)(r1 - 1)" OUT,
	     2, "before its start"),
	RULE(every_byte, RAW, "r3 = 0; top: ", "if r3 >= r2", "if r3 > r2",
	     " goto out; r4 = r1; r4 += r3; r0 = *(u8 *)(r4 + 0); r3 += 1; goto top" OUT, 4, "of the packet"),
	RULE(every_byte_until_equal, RAW, "r3 = 0; if r2 == 0 goto out; top: r4 = r1; r4 += r3; "
	     "r0 = *(u8 *)(r4 + 0); ", "r3 += 1", "r3 += 2", "; if r3 != r2 goto top" OUT, 4, "of the packet"),
	RULE(signed_index, RAW, "if r2 < 1 goto out; r3 = *(s8 *)(r1 + 0); ", "if r3 >= r2", "if r3 s>= r2",
	     " goto out; r1 += r3; r0 = *(u8 *)(r1 + 0)" OUT, 4, "before its start"),
	RULE(classic_is_read_only, CLASSIC, "if r2 < 1 goto out; ", "r0 = *(u8 *)(r1 + 0)",
	     "*(u8 *)(r1 + 0) = 0", OUT, 1, "may only read"),

	/* The packet, against its end. */
	RULE(end, XDP, BOUNDS "r4 = r2; r4 += 34; if r4 > r3 goto out; ", "r0 = *(u32 *)(r2 + 30)",
	     "r0 = *(u32 *)(r2 + 34)", OUT, 5, "reads bytes 34..37 of the packet; only 34 are proved"),
	RULE(room_left, RAW, "if r2 < 1 goto out; r3 = *(u8 *)(r1 + 0); r1 += r3; r2 -= r3; ", "if r2 s< 4",
	     "if r2 s< 3", " goto out; r0 = *(u32 *)(r1 + 0)" OUT, 5, "only 3 are proved there"),
	RULE(checked_sum, RAW, "if r2 < 3 goto out; r3 = *(u8 *)(r1 + 0); r4 = *(u8 *)(r1 + 1); "
	     "r5 = *(u8 *)(r1 + 2); r0 = r3; r0 += r4; if r0 > r2 goto out; ", "if r5 >= r4", "if r5 > r4",
	     " goto out; r1 += r3; r1 += r5; r0 = *(u8 *)(r1 + 0)" OUT, 10, "of the packet"),
	RULE(checked_sum_of_truncated, RAW, BYTES "w4 += -8; if w4 > 99 goto out; if w4 < 1 goto out; "
	     "r2 += r1; r1 += r3; r5 = r1; r5 += r4; if r5 > r2 goto out; r1 += r4; ", "r0 = *(u8 *)(r1 - 1)",
	     "r0 = *(u8 *)(r1 + 0)", OUT, 12, "of the packet"),
	RULE(check_in_flag, XDP, BOUNDS "r4 = r2; r4 += 2; r5 = 0; if r4 > r3 goto +1; r5 = 1; "
	     "if r1 == 0 goto +0; ", "if r5 == 0", "if r5 == 2", " goto out; r0 = *(u16 *)(r2 + 0)" OUT,
	     9, "of the packet"),
	RULE(metadata, XDP, BOUNDS "r3 = *(u32 *)(r1 + 8); r4 = r3; r4 += 4; if r4 > r2 goto out; ",
	     "r0 = *(u32 *)(r3 + 0)", "r0 = *(u32 *)(r3 - 1)", OUT, 6, "before its start"),

	/* Loops. */
	RULE(counted_loop, RAW, "r3 = 0; top: r4 = r10; r4 += r3; *(u8 *)(r4 - 64) = 1; r3 += 1; ",
	     "if r3 != 64", "if r3 != 65", " goto top" END, 3, "byte 0 of the stack"),
	RULE(two_strides, RAW, "r3 = 0; r4 = r10; top: *(u8 *)(r4 - 298) = 1; r4 += 3; r3 += 1; ",
	     "if r3 < 100", "if r3 < 101", " goto top" END, 2, "byte 2 of the stack"),
	RULE(round_by_round, RAW, "r3 = 0; r4 = 1; top: r5 = r10; r5 -= r4; *(u8 *)(r5 + 0) = 1; r4 <<= 1; "
	     "r3 += 1; ", "if r3 < 10", "if r3 < 11", " goto top" END, 4, "byte -1024 of the stack"),
	RULE(irreducible_loop, RAW, "r3 = 0; if r2 == 0 goto b; a: r4 = r10; r4 -= r3; *(u8 *)(r4 - 1) = 0; "
	     "b: r3 += 1; ", "if r3 < 512", "if r3 < 513", " goto a" END, 4, "byte -513 of the stack"),
	RULE(may_goto, RAW, "r3 = 0; top: may_goto out; r3 += 1; ", "r3 &= 511", "r3 &= 1023",
	     "; r4 = r10; r4 -= r3; *(u8 *)(r4 - 1) = 0; goto top" OUT, 6, "of the stack"),

	/* The context, atomics and legacy loads. */
	RULE(context_field, XDP, "", "r0 = *(u32 *)(r1 + 20)", "r0 = *(u32 *)(r1 + 24)", "; exit",
	     0, "has no field"),
	RULE(context_pointer_size, XDP, "", "r2 = *(u32 *)(r1 + 0)", "r2 = *(u16 *)(r1 + 0)", END,
	     0, "does not fit the field data"),
	RULE(context_write, TC, "", "*(u32 *)(r1 + 8) = 1", "*(u32 *)(r1 + 0) = 1", END,
	     0, "field len is read-only"),
	RULE(context_offset, TC, "r2 = *(u32 *)(r1 + 0); ", "r2 &= 0", "r2 &= 4",
	     "; r1 += r2; r0 = *(u32 *)(r1 + 0); exit", 3, "needs a constant offset"),
	RULE(either_field, TC, "r2 = *(u32 *)(r1 + 0); r3 = 8; if r2 == 0 goto +1; ", "r3 = 32", "r3 = 76",
	     "; r1 += r3; r2 = *(u32 *)(r1 + 0)" END, 5, "one field of the context on one path"),
	RULE(context_or_stack, TC, "r2 = *(u32 *)(r1 + 0); if r2 == 0 goto +2; ", "r1 = r1; r1 += 0",
	     "r1 = r10; r1 += -8", "; r0 = *(u32 *)(r1 + 0); exit", 4, "something else on another"),
	RULE(atomic_alignment, RAW, "", "lock *(u32 *)(r10 - 8) += w2", "lock *(u32 *)(r10 - 7) += w2", END,
	     0, "multiple of 4"),
	RULE(atomic_on_packet, RAW, "if r2 < 8 goto out; ", "*(u64 *)(r1 + 0) = r2",
	     "lock *(u64 *)(r1 + 0) += r2", OUT, 1, "not allowed on the packet"),
	RULE(legacy_context, SOCKET, "", "r6 = r1", "r6 = r10", "; r0 = *(u8 *)skb[0]; exit",
	     1, "it must be the context"),
	REFUSE(legacy_in_xdp, XDP, 1, "no legacy packet loads", "r6 = r1; r0 = *(u8 *)skb[0]; exit"),
	RULE(legacy_returns_zero, SOCKET, "call f; r0 ^= 1; r0 += r10; ", "r0 = *(u8 *)(r0 - 2)",
	     "r0 = *(u8 *)(r0 - 1)", "; exit; f: r6 = r1; r0 = *(u8 *)skb[0]; r0 = 1; exit",
	     3, "of the stack"),
};
/* clang-format on */

int main(void)
{
	return run_verdict_cases(cases, ARRAY_SIZE(cases));
}
