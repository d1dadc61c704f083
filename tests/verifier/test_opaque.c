/* The rules for timers, iterators, dynptrs, strings and probes, each kept and broken. */
#include "tests/support/verdict.h"

#define MAPS                                                                \
	".map timed, array, key=4, value=32, entries=1, timer=8\n"          \
	".map other, array, key=4, value=32, entries=1, timer=8\n"          \
	".map per_cpu, percpu_array, key=4, value=32, entries=1, timer=8\n" \
	".map plain, array, key=4, value=32, entries=1\n"                   \
	".map bloom, bloom_filter, value=8, entries=9\n"                    \
	".map ring, ringbuf, entries=4096\n"                                \
	".rodata\ntext: .asciz \"%s\"\nendless: .ascii \"x\"\n.data\nvariable: .quad 0\n.text\n"

#define END "; r0 = 0; exit"
#define OUT "; out: r0 = 0; exit"
#define AT(reg, offset) reg " = r10; " reg " += " offset "; "
/* In r6, after 6 slots. */
#define VALUE(map) MAPS "r1 = " map " ll; " AT("r2", "-4") "call map_lookup_elem; r6 = r0; "
/* 5 slots more, and 2 for the end. */
#define SET "r1 = r6; r1 += 8; r2 = f ll; call timer_set_callback" END "; f: "
/* Each leaves a dynptr at -16, after 5, 7 and 7 slots. */
#define OF_PACKET "r9 = r1; r2 = 0; " AT("r3", "-16") "call bpf_dynptr_from_xdp; "
#define RESERVE_AT(offset) \
	"r1 = ring ll; r2 = 8; r3 = 0; " AT("r4", offset) "call ringbuf_reserve_dynptr; "
#define OF_RING MAPS RESERVE_AT("-16")
#define OF_GLOBAL "r1 = variable ll; r2 = 8; r3 = 0; " AT("r4", "-16") "call dynptr_from_mem; "
/* 3, 4, and 8 slots with the slice in r6. */
#define SIZE(offset) AT("r1", offset) "call bpf_dynptr_size"
#define SUBMIT(offset) AT("r1", offset) "r2 = 0; call ringbuf_submit_dynptr"
#define SLICE(how) \
	AT("r1", "-16") "r2 = 0; r3 = 0; r4 = 4; call " how "; if r0 == 0 goto out; r6 = r0; "
/* 5 slots; then 7 with the item added to r6. */
#define COUNT(start, end) AT("r1", "-16") "r2 = " start "; r3 = " end "; call bpf_iter_num_new; "
#define ITEM                                                                    \
	"more: " AT("r1", "-16") "call bpf_iter_num_next; if r0 == 0 goto out;" \
				 "r0 = *(u32 *)(r0 + 0); r0 += r6; *(u8 *)(r0 + 0) = 1; goto more"

/* clang-format off */
static const struct verdict_case cases[] = {
	/* Timers. */
	RULE(timer_load, RAW, VALUE("timed"), "r0 = *(u8 *)(r6 + 24)", "r0 = *(u8 *)(r6 + 23)", END,
	     6, "where its timer is"),
	RULE(timer_in_buffer, RAW, VALUE("timed") "r1 = r6; r3 = text ll; ", "r2 = 8", "r2 = 9",
	     "; call strncmp" END, 10, "where its timer is"),
	RULE(timer_place, RAW, VALUE("timed") "r1 = r6; ", "r1 += 8", "r1 += 16",
	     "; call timer_cancel" END, 8, "does not point at a timer"),
	RULE(timer_in_value, RAW, VALUE("timed"), "r1 = r6", "r1 = r10",
	     "; r1 += 8; call timer_cancel" END, 8, "the timer in a map's value"),
	RULE(timer_declared, RAW, "", VALUE("timed"), VALUE("plain"),
	     "r1 = r6; r1 += 8; call timer_cancel" END, 8, "does not point at a timer"),
	RULE(timer_kind, RAW, "", VALUE("timed"), VALUE("per_cpu"),
	     "r1 = r6; r1 += 8; call timer_cancel" END, 8, "whose kind is percpu_array"),
	RULE(timer_map, RAW, VALUE("timed") "r1 = r6; r1 += 8; r3 = 1; ", "r2 = timed ll",
	     "r2 = other ll", "; call timer_init" END, 11, "map other for a timer"),
	RULE(callback_value, RAW, VALUE("timed") SET, "r0 = *(u8 *)(r3 + 31)",
	     "r0 = *(u8 *)(r3 + 32)", END, 13, "has only bytes 0..31"),
	RULE(callback_key, RAW, VALUE("timed") SET, "r0 = *(u32 *)(r2 + 0)", "*(u32 *)(r2 + 0) = 0",
	     END, 13, "read-only"),
	RULE(callback_registers, RAW, VALUE("timed") SET, "r0 = r3", "r0 = r4", END, 13, "r4"),
	RULE(callback_of_callback, RAW, VALUE("timed") SET
	     "r1 = r3; r1 += 8; r2 = g ll; call timer_set_callback" END "; g: ",
	     "*(u8 *)(r3 + 7) = 0", "*(u8 *)(r3 + 8) = 0", END, 20, "where its timer is"),
	RULE(callback_for_each_map, RAW, VALUE("timed")
	     "r1 = r6; r1 += 8; r2 = f ll; call timer_set_callback; r1 = other ll; "
	     AT("r2", "-4") "call map_lookup_elem; ", "r0 = r6", "r6 = r0",
	     "; " SET "r1 = r3; r1 += 8; r2 = timed ll; r3 = 1; call timer_init" END,
	     29, "for a timer that lies in a value of map other"),

	/* Iterators. */
	RULE(item_below_end, RAW, VALUE("plain"), COUNT("0", "32"), COUNT("0", "33"), ITEM OUT,
	     17, "has only bytes 0..31"),
	RULE(item_from_start, RAW, VALUE("plain"), COUNT("0", "32"), COUNT("-1", "32"), ITEM OUT,
	     17, "of a value of map plain"),
	RULE(iterator_overwritten, RAW, VALUE("plain") COUNT("0", "32"), "*(u32 *)(r10 - 12) = 32; ",
	     "*(u32 *)(r10 - 12) = 33; ", ITEM OUT, 18, "has only bytes 0..31"),
	RULE(item_may_be_null, RAW, COUNT("0", "9") AT("r1", "-16") "call bpf_iter_num_next; ",
	     "if r0 == 0 goto out", "r1 = 0", "; r0 = *(u32 *)(r0 + 0)" OUT, 9, "or null"),
	RULE(iterator_aligned, RAW, "", AT("r1", "-16"), AT("r1", "-12"),
	     "call bpf_iter_num_next" END, 2, "aligned address"),

	/* Dynptrs. */
	RULE(dynptr_made, XDP, OF_PACKET, SIZE("-16"), SIZE("-32"), END, 7, "not point at a dynptr"),
	RULE(dynptr_start, XDP, OF_PACKET, SIZE("-16"), SIZE("-24"), END, 7, "not point at a dynptr"),
	RULE(dynptr_overwritten, XDP, OF_PACKET, "*(u8 *)(r10 - 17) = 0; ", "*(u8 *)(r10 - 1) = 0; ",
	     SIZE("-16") END, 8, "not point at a dynptr"),
	RULE(dynptr_halves, XDP, MAPS OF_GLOBAL "r6 = *(u64 *)(r10 - 8); " OF_GLOBAL,
	     "*(u64 *)(r10 - 24) = r6; ", "*(u64 *)(r10 - 8) = r6; ", SIZE("-16") END,
	     18, "not point at a dynptr"),
	RULE(dynptr_is_secret, XDP, MAPS OF_GLOBAL "r1 = variable ll; ", "r2 = *(u64 *)(r10 - 24)",
	     "r2 = *(u64 *)(r10 - 16)", "; *(u64 *)(r1 + 0) = r2" END, 10, "half of a dynptr"),
	RULE(dynptr_read_into_itself, XDP, OF_PACKET "r2 = 8; r4 = 0; r5 = 0; " AT("r3", "-16"),
	     AT("r1", "-24"), AT("r1", "-8"), "call dynptr_read" END, 12, "part of an address"),
	RULE(dynptr_of_stack, XDP, MAPS, "r1 = variable ll; ", AT("r1", "-24"),
	     "r2 = 8; r3 = 0; " AT("r4", "-16") "call dynptr_from_mem" END, 6, "a map's value"),
	RULE(dynptr_of_timer, XDP, VALUE("timed") "r1 = r6; ", "r2 = 8", "r2 = 9",
	     "; r3 = 0; " AT("r4", "-16") "call dynptr_from_mem" END, 11, "where its timer is"),
	RULE(dynptr_released, XDP, OF_RING, SUBMIT("-16"), SIZE("-16") "; r0 = 0", END,
	     12, "holds a ring's dynptr"),
	RULE(dynptr_released_once, XDP, OF_RING AT("r1", "-16") AT("r2", "-32")
	     "call bpf_dynptr_clone; " SUBMIT("-32") "; ", "r0 = 0", SUBMIT("-16"), END,
	     19, "not point at a dynptr"),
	RULE(dynptr_of_ring, XDP, "", OF_RING, MAPS OF_GLOBAL, SUBMIT("-16") END,
	     10, "not a ring's"),
	RULE(slice_size, XDP, OF_PACKET SLICE("bpf_dynptr_slice"), "r0 = *(u8 *)(r6 + 3)",
	     "r0 = *(u8 *)(r6 + 4)", OUT, 13, "has only bytes 0..3"),
	RULE(slice_read_only, XDP, OF_PACKET, SLICE("bpf_dynptr_slice_rdwr"),
	     SLICE("bpf_dynptr_slice"), "*(u8 *)(r6 + 0) = 1" OUT, 13, "read-only"),
	RULE(slice_of_moved_packet, XDP, OF_PACKET SLICE("bpf_dynptr_slice") "r1 = r9; r2 = 0; ",
	     "call xdp_get_buff_len", "call xdp_adjust_head", "; r0 = *(u8 *)(r6 + 0)" OUT,
	     16, "may have moved"),
	RULE(slice_of_submitted, XDP, OF_RING AT("r1", "-16") "r2 = 0; r3 = 4; call dynptr_data;"
	     "r6 = r0; " SUBMIT("-16") "; ", "r0 = 0", "r0 = *(u8 *)(r6 + 0)", END,
	     17, "has been released"),

	/* Strings, probes and Bloom filters. */
	RULE(string_constant, RAW, MAPS AT("r1", "-8") "r2 = 8; ", "r3 = text ll", "r3 = variable ll",
	     "; call strncmp" END, 5, "a constant string"),
	RULE(string_ends, RAW, MAPS AT("r1", "-8") "r2 = 8; ", "r3 = text ll", "r3 = endless ll",
	     "; call strncmp" END, 5, "no terminator"),
	RULE(formatted_list_intact, RAW, MAPS "r3 = text ll; *(u64 *)(r10 - 8) = r3; r2 = 8; r5 = 8; "
	     AT("r4", "-8"), AT("r1", "-16"), AT("r1", "-8"), "call snprintf" END, 9, "part of an address"),
	RULE(probe_in_bounds, RAW, MAPS AT("r1", "-16") "r3 = variable ll; ", "r2 = 8", "r2 = 9",
	     "; call probe_read_kernel" END, 5, "has only bytes 0..7"),
	RULE(probe_of_dynptr, XDP, MAPS OF_GLOBAL AT("r1", "-16") "r2 = 8; ", AT("r3", "-24"),
	     AT("r3", "-16"), "call probe_read_kernel" END, 12, "part of an address"),
	RULE(probe_paths, RAW, "r3 = r1; if r2 == 0 goto +1; ", "r3 = 0", "r3 = 4096",
	     "; " AT("r1", "-8") "r2 = 8; call probe_read_kernel" END, 6, "another kind of memory"),
	RULE(bloom_reads_value, XDP, MAPS OF_GLOBAL "r1 = bloom ll; ", AT("r2", "-24"),
	     AT("r2", "-16"), "call map_peek_elem" END, 11, "part of an address"),
	RULE(bloom_has_no_pop, RAW, MAPS "r1 = bloom ll; " AT("r2", "-8"), "call map_peek_elem",
	     "call map_pop_elem", END, 4, "whose kind is bloom_filter"),
};
/* clang-format on */

int main(void)
{
	return run_verdict_cases(cases, ARRAY_SIZE(cases));
}
