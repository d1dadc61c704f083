/* kelp.h as a host uses it. Every test runs in and out of the sandbox, compiled and interpreted. */
#include <errno.h>
#include <linux/bpf.h>
#include <pcap/dlt.h>

#include "tests/support/handles.h"
#include "tests/support/test.h"

#define OBJECT ((struct kelp_source){ .name = TEST_PROG("api") })

#define assert_fails(kelp, call, err, why)                            \
	do {                                                          \
		assert_int_equal(call, err);                          \
		assert_int_equal(kelp_last_error(kelp)->code, err);   \
		assert_contains(kelp_last_error(kelp)->message, why); \
	} while (0)

static struct kelp_options mode;

static struct kelp *open_with(const char *program, const struct kelp_setting *setting)
{
	struct kelp_options options = mode;

	options.program = program;
	options.settings = setting;
	options.setting_count = !!setting;
	return must_open(OBJECT, &options);
}

static void assert_open_fails(struct kelp_source source, struct kelp_options options,
			      enum kelp_error_kind kind, const char *why)
{
	struct kelp_error error;

	assert_null(kelp_open(&source, &options, NULL));
	assert_null(kelp_open(&source, &options, &error));
	assert_contains(error.message, why);
	assert_int_equal(error.kind, kind);
	assert_true(error.code < 0);
}

static void bad_opens_say_why(UNUSED void **state)
{
	struct kelp_options options = mode;

	assert_open_fails((struct kelp_source){ 0 }, mode, KELP_ERROR_INPUT, "no program");
	assert_open_fails((struct kelp_source){ .name = scratch_path("absent.o") }, mode,
			  KELP_ERROR_INPUT, "absent.o: No such file");
	assert_open_fails((struct kelp_source){ .name = "/" }, mode, KELP_ERROR_INPUT, "directory");
	assert_open_fails((struct kelp_source){ .bytes = "", .size = KELP_MAX_SOURCE + 1 }, mode,
			  KELP_ERROR_INPUT, "up to 256 MB");
	assert_open_fails(expression_source("tcp port"), mode, KELP_ERROR_INPUT, "syntax");
	assert_open_fails(OBJECT, mode, KELP_ERROR_INPUT, "dispatch");
	options.program = "unchecked";
	assert_open_fails(OBJECT, options, KELP_ERROR_REFUSED, "packet");
	options.reserved[ARRAY_SIZE(options.reserved) - 1] = 1;
	assert_open_fails(OBJECT, options, KELP_ERROR_INPUT, "does not know");
}

static void an_expression_matches(UNUSED void **state)
{
	u8 arp[14] = { [12] = 0x08, 0x06 }, ip[14] = { [12] = 0x08 };
	struct kelp_packet packets[] = { { .data = ip, .len = 14 },
					 { .data = arp, .len = 14 },
					 { .data = arp, .len = 13 },
					 { .data = arp, .len = KELP_MAX_PACKET + 1 } };
	struct kelp *kelp = kelp_open_expr("arp", DLT_EN10MB, &mode, NULL);
	u32 verdicts[ARRAY_SIZE(packets)];

	assert_non_null(kelp);
	assert_int_equal(kelp_get_info(kelp)->type, KELP_TYPE_CLASSIC);
	assert_int_equal(kelp_get_info(kelp)->packet_reach, 14);
	assert_int_equal(kelp_run(kelp, NULL, 0, NULL), 0);
	assert_int_equal(kelp_run(kelp, packets, ARRAY_SIZE(packets), verdicts), 0);
	assert_true(!verdicts[0] && verdicts[1] && !verdicts[2] && !verdicts[3]);
	assert_int_equal(packets[2].status, KELP_STATUS_OK);
	assert_int_equal(packets[3].status, KELP_STATUS_BAD_LENGTH);
	kelp_close(kelp);
}

static void elements_follow_the_kernel(UNUSED void **state)
{
	struct kelp *kelp = open_with("count", NULL);
	u32 keys[] = { 1, 2, 3 };
	u64 values[] = { 10, 20, 30 }, value;
	struct kelp_elements elements = { keys, values, 4, 8, 3 };

	assert_fails(kelp, kelp_map_write(kelp, "seen", &elements, KELP_UPDATE_NEW), -E2BIG,
		     "no room");
	assert_int_equal(elements.count, 2);
	assert_fails(kelp, kelp_map_write(kelp, "seen", &elements, KELP_UPDATE_NEW), -EEXIST,
		     "exists");
	assert_int_equal(elements.count, 0);
	assert_int_equal(kelp_map_lookup(kelp, "seen", &keys[1], 4, &value, 8), 0);
	assert_int_equal(value, 20);
	assert_int_equal(kelp_map_delete(kelp, "seen", &keys[1], 4), 0);
	assert_fails(kelp, kelp_map_lookup(kelp, "seen", &keys[1], 4, &value, 8), -ENOENT,
		     "no such");
	assert_fails(kelp, kelp_map_update(kelp, "seen", keys, 8, values, 8), -EINVAL,
		     "4 bytes, not 8");
	assert_fails(kelp, kelp_map_lookup(kelp, "seen", keys, 4, &value, 4), -EINVAL,
		     "8 bytes, not 4");
	assert_fails(kelp, kelp_map_delete(kelp, "seem", keys, 4), -ESRCH, "no map 'seem'");
	assert_fails(kelp, kelp_map_delete(kelp, "records", NULL, 0), -EOPNOTSUPP, "ringbuf");

	for (int i = 0; i < 2; i++)
		assert_int_equal(kelp_map_update(kelp, "waiting", NULL, 0, &keys[i], 4), 0);
	assert_int_equal(kelp_map_delete(kelp, "waiting", NULL, 0), 0);
	assert_int_equal(kelp_map_lookup(kelp, "waiting", NULL, 0, &keys[0], 4), 0);
	assert_int_equal(keys[0], 2);
	kelp_close(kelp);
}

static void many_elements_cross_in_bulk(UNUSED void **state)
{
	enum { COUNT = 200000, LOT = 150001 };
	struct kelp *kelp = open_with("count", &(struct kelp_setting){ "seen", NULL, COUNT });
	static u32 keys[COUNT];
	static u64 values[COUNT];
	struct kelp_elements elements = { keys, values, 4, 8, COUNT };
	u64 cursor = 0, total = 0, sum = 0;

	for (u32 i = 0; i < COUNT; i++) {
		keys[i] = i;
		values[i] = ~(u64)i;
	}
	assert_int_equal(kelp_map_write(kelp, "seen", &elements, KELP_UPDATE_ANY), 0);
	do {
		elements.count = LOT;
		assert_int_equal(kelp_map_read(kelp, "seen", &cursor, &elements), 0);
		for (size_t i = 0; i < elements.count; i++, total++) {
			assert_true(values[i] == ~(u64)keys[i]);
			sum += keys[i];
		}
	} while (elements.count);
	assert_int_equal(total, COUNT);
	assert_int_equal(sum, (u64)COUNT * (COUNT - 1) / 2);
	kelp_close(kelp);
}

static void globals_and_counters(UNUSED void **state)
{
	struct kelp *kelp = open_with("count", &(struct kelp_setting){ "base", &(u32){ 5 }, 4 });
	struct kelp_packet packets[] = { { .ingress = 1 }, { .ingress = 2 }, { .ingress = 3 } };
	struct kelp_counters counters;
	struct kelp_map_info info;
	u32 verdicts[3];
	u64 count = 40;

	assert_int_equal(kelp_global_set(kelp, "packets", &count, 8), 0);
	assert_int_equal(kelp_run(kelp, packets, 3, verdicts), 0);
	assert_int_equal(verdicts[2], 5);
	assert_int_equal(kelp_global_get(kelp, "packets", &count, 8), 0);
	assert_int_equal(count, 43);
	assert_fails(kelp, kelp_global_set(kelp, "base", verdicts, 4), -EPERM, "constant");
	assert_fails(kelp, kelp_global_get(kelp, "base", &count, 8), -EINVAL, "4 bytes, not 8");
	assert_fails(kelp, kelp_global_get(kelp, "bass", &count, 8), -ESRCH, "no global");
	assert_true(!kelp_get_counters(kelp, &counters) && counters.failed_updates == 1);
	assert_int_equal(kelp_map_get_info(kelp, "seen", &info), 0);
	assert_true(info.kind == BPF_MAP_TYPE_HASH && info.max_entries == 2);
	assert_int_equal(info.failed_updates, 1);
	kelp_close(kelp);
}

static void events_come_in_order(UNUSED void **state)
{
	enum { COUNT = 3000 };
	struct kelp *kelp = open_with("emit", NULL);
	static struct kelp_packet packets[COUNT];
	static u32 verdicts[COUNT];
	struct kelp_event event;

	for (u32 i = 0; i < COUNT; i++)
		packets[i] = (struct kelp_packet){ .time_ns = 5 * i, .ingress = i % 3 ? 0 : 9 };
	assert_true(kelp_get_info(kelp)->flags & KELP_INFO_EMITS_EVENTS);
	assert_int_equal(kelp_next_event(kelp, &event), 0);
	assert_int_equal(kelp_run(kelp, packets, COUNT, verdicts), 0);
	for (u32 i = 0; i < COUNT; i++) {
		assert_int_equal(kelp_next_event(kelp, &event), 1);
		assert_int_equal(must_run(kelp), XDP_PASS);
		assert_true(event.packet == i && event.time_ns == 5ULL * i);
		assert_int_equal(event.kind, i % 3 ? KELP_EVENT_RING : KELP_EVENT_PRINT);
		assert_int_equal(event.size, i % 3 ? 1000 : 6);
		assert_memory_equal(event.data, i % 3 ? "record" : "from 9", 6);
	}
	kelp_close(kelp);
}

#define FORMAT(text) ".rodata\nf: .asciz \"" text "\"\n.text\n"

static void expect_print(const char *assembly, const char *text)
{
	struct kelp *kelp = must_open(assembly_source(assembly), &mode);
	struct kelp_packet packet = { .data = (u8[]){ "packet" }, .len = 6 };
	struct kelp_event event;
	u32 verdict;

	assert_int_equal(kelp_run(kelp, &packet, 1, &verdict), 0);
	assert_int_equal(kelp_next_event(kelp, &event), 1);
	assert_int_equal(event.size, strlen(text));
	assert_memory_equal(event.data, text, event.size);
	kelp_close(kelp);
}

static void printed_strings_end_with_what_is_readable(UNUSED void **state)
{
	expect_print(
		FORMAT("%s %s") "if r2 < 4 goto out; r3 = r1; *(u64 *)(r10 - 8) = r1; "
				"*(u16 *)(r10 - 10) = 0x6968; r4 = r10; r4 += -10; r1 = f ll; r2 = 6; "
				"call trace_printk; out: r0 = 0; exit",
		"pack hi");
	expect_print(
		FORMAT("%pI4 %d %s") "if r2 < 4 goto out; *(u64 *)(r10 - 32) = r1; "
				     "*(u64 *)(r10 - 24) = r2; *(u16 *)(r10 - 2) = 0x6968; r4 = r10; r4 += -2; "
				     "*(u64 *)(r10 - 16) = r4; r1 = f ll; r2 = 11; r3 = r10; r3 += -32; r4 = 24; "
				     "call trace_vprintk; out: r0 = 0; exit",
		"112.97.99.107 6 hi");
	/* r3 is unset under one format, so it is passed as 0 under the other too. */
	expect_print(
		".rodata\nf: .asciz \"%d%s\"\ng: .asciz \"%s%s\"\n.text\nr4 = f ll; r1 = r4; "
		"if r2 == 0 goto print; r1 = g ll; r3 = r1; print: r2 = 5; call trace_printk; exit",
		"%d%s");
}

static void paths_choose_fields_and_pointers(UNUSED void **state)
{
	struct kelp_options options = mode;
	struct kelp_packet packets[] = { { .data = (u8[]){ "abcd" }, .len = 4, .ingress = 2 },
					 { .data = (u8[]){ "abcd" }, .len = 4, .ingress = 9 } };
	struct kelp *kelp;
	u32 verdicts[2];

	options.type = KELP_TYPE_TC;
	kelp = must_open(
		assembly_source(
			"r0 = 0; r2 = *(u32 *)(r1 + 76); r3 = *(u32 *)(r1 + 80); *(u64 *)(r10 - 16) = r2; "
			"r2 += 3; *(u64 *)(r10 - 8) = r2; if r2 >= r3 goto out; r4 = *(u32 *)(r1 + 40); "
			"r4 &= 8; r5 = 0; if r4 == 0 goto +1; r5 = 40; r1 += r5; r0 = *(u32 *)(r1 + 0); "
			"r4 += r10; r4 = *(u64 *)(r4 - 16); r4 = *(u8 *)(r4 + 0); r0 <<= 8; r0 |= r4; out: exit"),
		&options);
	assert_int_equal(kelp_run(kelp, packets, 2, verdicts), 0);
	assert_int_equal(verdicts[0], 4 << 8 | 'a');
	assert_int_equal(verdicts[1], 9 << 8 | 'd');
	kelp_close(kelp);
}

static int put_in_slot(struct kelp *kelp, const char *map, int index)
{
	assert_true(index >= 0);
	return kelp_map_update(kelp, map, &(u32){ 0 }, 4, &index, 4);
}

static int put_program(struct kelp *kelp, const char *name)
{
	return put_in_slot(kelp, "stages", kelp_program_index(kelp, name));
}

static void siblings_fail_only_in_a_slot(UNUSED void **state)
{
	struct kelp *kelp = open_with("dispatch", NULL);

	assert_int_equal(must_run(kelp), XDP_TX);
	assert_int_equal(put_program(kelp, "count"), 0);
	assert_fails(kelp, put_program(kelp, "unchecked"), -EACCES, "api.bpf.c");
	assert_int_equal(kelp_last_error(kelp)->kind, KELP_ERROR_REFUSED);
	assert_fails(kelp, put_program(kelp, "other_type"), -EINVAL, "another type");
	assert_fails(kelp, put_in_slot(kelp, "stages", 99), -EBADF, "no map or program");
	assert_true(kelp_program_index(kelp, "absent") < 0);
	assert_int_equal(must_run(kelp), 100);
	assert_int_equal(put_program(kelp, "dispatch"), 0);
	assert_int_equal(must_run(kelp), XDP_TX);
	kelp_close(kelp);
}

static void a_socket_filter_never_writes(UNUSED void **state)
{
	struct kelp *kelp =
		must_open(assembly_source(".map next, prog_array, key=4, value=4, entries=1\n"
					  ".section socket\n"
					  "r2 = next ll\nr3 = 0\ncall tail_call\nr0 = 9\nexit\n"),
			  &mode);

	assert_false(kelp_get_info(kelp)->flags &
		     (KELP_INFO_WRITES_PACKETS | KELP_INFO_RESIZES_PACKETS));
	assert_int_equal(must_run(kelp), 9);
	kelp_close(kelp);
}

static void inner_maps(UNUSED void **state)
{
	struct kelp *kelp = open_with("nested", NULL);

	assert_int_equal(must_run(kelp), 0);
	assert_int_equal(put_in_slot(kelp, "tables", kelp_map_create(kelp, "tables", "mine")), 0);
	assert_int_equal(put_in_slot(kelp, "mine", 42), 0);
	assert_int_equal(must_run(kelp), 42);
	assert_fails(kelp, kelp_map_create(kelp, "tables", "mine"), -EEXIST, "already");
	kelp_close(kelp);
}

static void a_traced_run_counts_as_a_run(UNUSED void **state)
{
	struct kelp *kelp = open_with("count", NULL);
	struct kelp_packet packet = { 0 };
	struct kelp_buffer trace;
	u64 result;

	assert_int_equal(kelp_run_one(kelp, &packet, &result, &trace), 0);
	assert_int_equal(result, 100);
	assert_contains(trace.data, "bpf_map_update_elem(&seen");
	assert_int_equal(strlen(trace.data), trace.size);
	free(trace.data);
	assert_int_equal(kelp_run_one(kelp, &packet, &result, NULL), 0);
	assert_true(!kelp_global_get(kelp, "packets", &result, 8) && result == 2);
	kelp_close(kelp);
}

static void packet_memory_is_counted(UNUSED void **state)
{
	struct kelp *kelp = must_open(expression_source("ether[0] = 1"), &mode);
	struct kelp_packet packet = { .len = 1 };
	u32 verdict;

	assert_null(kelp_alloc(kelp, KELP_MAX_ALLOC_SIZE + 1ULL));
	for (int i = 0; i < KELP_MAX_ALLOCS; i++)
		packet.data = kelp_alloc(kelp, 1);
	assert_null(kelp_alloc(kelp, 1));
	kelp_free(kelp, NULL);
	kelp_free(kelp, packet.data);
	packet.data = kelp_alloc(kelp, 1);
	assert_true(packet.data && !*packet.data);
	*packet.data = 1;
	assert_true(!kelp_run(kelp, &packet, 1, &verdict) && verdict);
	kelp_close(kelp);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bad_opens_say_why),
		cmocka_unit_test(an_expression_matches),
		cmocka_unit_test(elements_follow_the_kernel),
		cmocka_unit_test(many_elements_cross_in_bulk),
		cmocka_unit_test(globals_and_counters),
		cmocka_unit_test(events_come_in_order),
		cmocka_unit_test(paths_choose_fields_and_pointers),
		cmocka_unit_test(printed_strings_end_with_what_is_readable),
		cmocka_unit_test(siblings_fail_only_in_a_slot),
		cmocka_unit_test(a_socket_filter_never_writes),
		cmocka_unit_test(inner_maps),
		cmocka_unit_test(a_traced_run_counts_as_a_run),
		cmocka_unit_test(packet_memory_is_counted),
	};
	int failed = 0;

	for (mode.flags = 0; mode.flags <= (KELP_IN_PROCESS | KELP_INTERPRET); mode.flags++)
		failed += cmocka_run_group_tests(tests, NULL, NULL);
	return failed;
}
