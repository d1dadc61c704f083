/* The verifier's rules for helpers, maps and what must be given back, each kept and broken. */
#include "tests/support/verdict.h"

#define MAPS                                                        \
	".map table, hash, key=4, value=8, entries=4\n"             \
	".map array, array, key=4, value=8, entries=4\n"            \
	".map frozen, hash, key=4, value=8, entries=4, flags=128\n" \
	".map locked, hash, key=4, value=8, entries=4, lock=4\n"    \
	".map ring, ringbuf, entries=4096\n"                        \
	".map programs, prog_array, key=4, value=4, entries=4\n"    \
	".map outer, array_of_maps, key=4, value=4, entries=4, inner=table\n"

#define END "; r0 = 0; exit"
#define OUT "; out: r0 = 0; exit"
#define KEY "r2 = r10; r2 += -4; "
/* These take 5 slots, 6 slots and 6 slots. */
#define LOOKUP(map) "r1 = " map " ll; " KEY "call map_lookup_elem; "
#define FOUND(map) LOOKUP(map) "if r0 == 0 goto out; "
#define RESERVED "r1 = ring ll; r2 = 8; r3 = 0; call ringbuf_reserve; if r0 == 0 goto out; "
#define SUBMIT "r1 = r6; r2 = 0; call ringbuf_submit"
#define LOCK "r6 = r0; r6 += 4; r1 = r6; call spin_lock; "
#define PRINT(format) ".rodata\nf: .asciz \"" format "\"\n.text\nr1 = f ll; r2 = 3; "
#define LIST(reg) "*(u64 *)(r10 - 8) = " reg "; r3 = r10; r3 += -8; r4 = 8; call trace_vprintk" END
#define LOOP(rounds) "r1 = " rounds "; r2 = f ll; r3 = r10; r4 = 0; call loop" END "; f: "

/* clang-format off */
static const struct verdict_case cases[] = {
	RULE(helper_for_type, XDP, "r2 = 0; ", "call xdp_adjust_head", "call skb_pull_data", END,
	     1, "may not call bpf_skb_pull_data"),
	ADDRESS_RULE(helper_number, XDP, "", "r2 = 0", "r2 = r10", "; call xdp_adjust_head" END),
	RULE(helper_context, XDP, "r2 = 0; ", "r1 += 0", "r1 += 4", "; call xdp_adjust_head" END,
	     2, "the context as the program got it"),
	RULE(callx_number, RAW, "", "r2 = 5", "r2 &= 5", "; callx r2" END, 1, "one helper's number"),
	RULE(callx_paths, RAW, "r3 = 5; if r2 == 0 goto +1; ", "r3 = 5", "r3 = 7", "; callx r3" END,
	     3, "another on another"),

	/* Maps. */
	RULE(null_test, RAW, MAPS LOOKUP("table"), "if r0 == 0", "if r0 != 0",
	     " goto out; r0 = *(u64 *)(r0 + 0)" OUT, 6, "the number 0; it must be a pointer"),
	RULE(null_test_of_copy, RAW, MAPS LOOKUP("table") "r6 = r0; r6 += 4; ", "if r0 == 0 goto out",
	     "r0 = 0", "; r0 = *(u32 *)(r6 + 0)" OUT, 8, "map table or null"),
	ADDRESS_RULE(null_test_after_adding, RAW, MAPS LOOKUP("table"), "r6 = r0", "r0 += 4",
		     "; if r0 == 0 goto out" OUT),
	RULE(array_cannot_miss, RAW, MAPS, "*(u32 *)(r10 - 4) = 3", "*(u32 *)(r10 - 4) = 4",
	     "; " LOOKUP("array") "r0 = *(u64 *)(r0 + 0); exit", 6, "map array or null"),
	RULE(value_bounds, RAW, MAPS FOUND("table"), "r0 = *(u32 *)(r0 + 4)", "r0 = *(u32 *)(r0 + 5)", OUT,
	     6, "reads bytes 5..8 of a value of map table, which has only bytes 0..7"),
	RULE(value_read_only, RAW, MAPS FOUND("frozen"), "r0 = *(u8 *)(r0 + 0)", "*(u8 *)(r0 + 0) = 1", OUT,
	     6, "read-only"),
	ADDRESS_RULE(address_in_value, RAW, MAPS FOUND("table") "*(u64 *)(r0 + 0) = ", "1", "r0", OUT),
	ADDRESS_RULE(two_values, RAW, MAPS FOUND("table") "r6 = r0; " FOUND("table"), "if r0 == r6", "if r0 > r6",
		     " goto out" OUT),
	RULE(key_bounds, RAW, MAPS "r1 = table ll; r2 = r10; ", "r2 += -4", "r2 += -3",
	     "; call map_lookup_elem" END, 4, "bpf_map_lookup_elem() reads bytes -3..0"),
	ADDRESS_RULE(address_in_key, RAW, MAPS "*(u64 *)(r10 - 8) = ", "r2", "r1", "; " LOOKUP("table") "r0 = 0; exit"),
	RULE(map_kind, RAW, MAPS "r1 = ", "table", "ring", " ll; " KEY "call map_lookup_elem" END,
	     4, "whose kind is ringbuf"),
	RULE(map_read_only, RAW, MAPS "r1 = ", "table", "frozen", " ll; " KEY "call map_delete_elem" END,
	     4, "changes map frozen"),
	RULE(map_is_opaque, RAW, MAPS "r1 = table ll; ", "r2 = r1", "r2 = *(u8 *)(r1 + 0)", END,
	     2, "which is map table"),
	RULE(inner_map, RAW, MAPS LOOKUP("outer"), "if r0 == 0 goto out", "r1 = 0",
	     "; r1 = r0; " KEY "call map_lookup_elem" OUT, 9, "a map in map outer or null"),
	RULE(constant_prunes, RAW, "", ".rodata", ".data", "\nflag: .long 0\n.text\nr1 = flag ll; "
	     "r0 = *(u32 *)(r1 + 0); if r0 == 0 goto +1; r0 = r10; exit", 5, "returns r0"),

	/* Buffers. */
	RULE(buffer_size, XDP, "r4 = *(u32 *)(r1 + 12); r4 &= 7; r4 += 1; r2 = 0; r3 = r10; ", "r3 += -8",
	     "r3 += -7", "; call xdp_load_bytes" END, 6, "may write bytes -7..0"),
	RULE(buffer_size_zero, XDP, "r4 = *(u32 *)(r1 + 12); r4 &= 7; ", "r4 += 1", "r4 += 0",
	     "; r3 = r4; r4 = 0; r2 = r10; r2 += -8; call fib_lookup" END, 7, "may be 0"),
	ACCEPT(nothing_to_copy, XDP,
	       "r4 = *(u32 *)(r1 + 12); r4 &= 7; r2 = 0; r3 = r10; r3 += -8; call xdp_load_bytes" END),
	RULE(buffer_size_negative, XDP, "r4 = *(u32 *)(r1 + 12); r4 &= 7; ", "r4 += 1", "r4 -= 9",
	     "; r2 = 0; r3 = r10; r3 += -8; call xdp_load_bytes" END, 6, "negative or huge"),
	ADDRESS_RULE(buffer_is_filled, XDP, "*(u64 *)(r10 - 8) = r1; r2 = 0; r3 = r10; r3 += -8; ", "r4 = 8", "r4 = 7",
		     "; call xdp_load_bytes; r0 = *(u64 *)(r10 - 8); exit"),
	RULE(packet_moves, XDP, "r6 = *(u32 *)(r1 + 0); r3 = *(u32 *)(r1 + 4); if r6 >= r3 goto out; r2 = 0; ",
	     "call xdp_get_buff_len", "call xdp_adjust_tail", "; r0 = *(u8 *)(r6 + 0)" OUT,
	     5, "before the packet may have moved"),
	RULE(length_moves, XDP, "r6 = r1; r2 = *(u32 *)(r1 + 0); r3 = *(u32 *)(r1 + 4); if r2 >= r3 goto out; "
	     "r2 = 0; ", "call xdp_get_buff_len", "call xdp_adjust_tail",
	     "; r2 = *(u32 *)(r6 + 0); r0 = *(u8 *)(r2 + 0)" OUT, 7, "none are proved"),
	ADDRESS_RULE(printed_number, RAW, PRINT("%d"), "r3 = 1; r4 = r10", "r3 = r10; r4 = 1", "; call trace_printk" END),
	ACCEPT(printed_unset, RAW, PRINT("%d") "call trace_printk" END),
	ADDRESS_RULE(printed_string, RAW, "r6 = r2; " PRINT("%s") "*(u64 *)(r10 - 8) = ", "r6", "r10",
		     "; r3 = r10; r3 += -2; call trace_printk" END),
	RULE(printed_packet, RAW, "r3 = r1; ", "if r2 < 1", "if r2 < 0", " goto out\n" PRINT("%s") "call trace_printk" OUT,
	     5, "none are proved"),
	ADDRESS_RULE(format_within_its_size, RAW, PRINT("%s"), "r2 = 3", "r2 = 2", "; r3 = r1; call trace_printk" END),
	ADDRESS_RULE(listed_pointer, RAW, ".rodata\nf: .asciz \"%", "s", "x", "\"\n.text\nr1 = f ll; r2 = 3; " LIST("r1")),
	RULE(listed_pointee, RAW, PRINT("%s") "r6 = r1; ", "r6 += 2", "r6 += 3", "; " LIST("r6"), 9, "reads byte 3 of"),

	RULE(offset_and_size_together, SOCKET, "r2 = *(u32 *)(r1 + 0); r4 = *(u32 *)(r1 + 8); r5 = r2; r5 += r4; "
	     "if r4 == 0 goto out; ", "if r5 > 64", "if r5 > 65", " goto out; r3 = r10; r3 += -64; r3 += r2; "
	     "call skb_load_bytes" OUT, 9, "of the stack frame"),
	RULE(premise_after_move, XDP, "r6 = r1; " "r2 = *(u32 *)(r1 + 0); r7 = *(u32 *)(r1 + 4); w7 -= w2; w7 += -11; ",
	     "r2 = 0; r0 = 0", "r2 = 1; call xdp_adjust_head",
	     "; if w7 s< 3 goto out; r2 = *(u32 *)(r6 + 0); r0 = *(u8 *)(r2 + 13)" OUT, 9, "of the packet"),

	/* Reservations and locks. */
	RULE(reservation_released, RAW, MAPS RESERVED "r6 = r0; ", SUBMIT, "r1 = 0; r2 = 0; r3 = 0", OUT,
	     11, "holds a ring reservation"),
	RULE(reservation_bounds, RAW, MAPS RESERVED "r6 = r0; ", "*(u8 *)(r6 + 7) = 1", "*(u8 *)(r6 + 8) = 1",
	     "; " SUBMIT OUT, 7, "byte 8 of a ring reservation"),
	RULE(reservation_used_after, RAW, MAPS RESERVED "r6 = r0; " SUBMIT "; ", "r1 = r6",
	     "*(u8 *)(r6 + 0) = 1", OUT, 10, "has been released"),
	RULE(reservation_start, RAW, MAPS RESERVED "r6 = r0; ", "r6 += 0", "r6 += 1", "; " SUBMIT OUT,
	     10, "the start of a ring reservation"),
	RULE(reservation_size, RAW, MAPS "r1 = ring ll; ", "r2 = 8", "r2 &= 8", "; r3 = 0; "
	     "call ringbuf_reserve; if r0 == 0 goto out; r6 = r0; " SUBMIT OUT, 4, "a constant size"),
	RULE(lock_released, RAW, MAPS FOUND("locked") LOCK "r1 = r6; ", "call spin_unlock", "r1 = 0", OUT,
	     13, "holds a lock"),
	RULE(lock_and_helper, RAW, MAPS FOUND("locked") LOCK, "r0 = 0", "call ktime_get_ns",
	     "; r1 = r6; call spin_unlock" OUT, 10, "calls a helper while it holds a lock"),
	RULE(lock_is_private, RAW, MAPS FOUND("locked"), "r0 = *(u32 *)(r0 + 0)", "r0 = *(u32 *)(r0 + 1)", OUT,
	     6, "where its lock is"),
	RULE(lock_is_the_same, RAW, MAPS FOUND("locked") "r7 = r0; r7 += 4; " FOUND("locked") LOCK, "r1 = r6",
	     "r1 = r7", "; call spin_unlock" OUT, 19, "another lock"),
	REFUSE(unlock_alone, RAW, 8, "holds no lock",
	       MAPS FOUND("locked") "r1 = r0; r1 += 4; call spin_unlock" OUT),

	/* Tail calls and callbacks. */
	RULE(tail_call_returns_anything, XDP, MAPS "call f; r0 += r10; r0 = *(u8 *)(r0 - 1); exit; f: "
	     "r2 = programs ll; r3 = 0; ", "call ktime_get_ns", "call tail_call", END, 2, "has no bound"),
	RULE(tail_call_while_holding, XDP, MAPS "r7 = r1; " RESERVED "r6 = r0; r1 = r7; r2 = programs ll; "
	     "r3 = 0; ", "call ktime_get_ns", "call tail_call", "; " SUBMIT OUT, 12, "makes a tail call while"),
	RULE(loop_index, RAW, "", LOOP("64"), LOOP("65"), "r2 += r1; *(u8 *)(r2 - 64) = 1" END,
	     9, "of the stack"),
	RULE(loop_repeats, RAW, LOOP("1000") "r3 = *(u64 *)(r2 - 8); r3 += 1; ", "r3 &= 63", "r3 &= 1023",
	     "; *(u64 *)(r2 - 8) = r3; r2 -= r3; *(u8 *)(r2 - 9) = 1" END, 13, "of the stack"),
	RULE(callback_result, RAW, LOOP("1"), "r0 = r1", "r0 = r2", "; exit", 9, "returns r0"),
	RULE(callback_key, RAW, MAPS "r1 = table ll; r2 = f ll; r3 = 0; r4 = 0; call for_each_map_elem" END
	     "; f: ", "*(u8 *)(r3 + 0) = 1", "*(u8 *)(r2 + 0) = 1", END, 9, "key, which is read-only"),
	RULE(callback_key_kept, RAW, MAPS "r1 = table ll; r2 = f ll; r3 = r10; r4 = 0; call for_each_map_elem; "
	     "r0 = *(u64 *)(r10 - 8); if r0 == 0 goto +1; r0 = *(u8 *)(r0 + 0); exit; f: *(u64 *)(r4 - 8) = ",
	     "r3", "r2", END, 9, "has returned"),
};
/* clang-format on */

int main(void)
{
	return run_verdict_cases(cases, ARRAY_SIZE(cases));
}
