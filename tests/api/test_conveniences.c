/* Counting, listing, batches of keys and the call in libpcap's shape, in and out of the sandbox. */
#include <errno.h>
#include <pcap/pcap.h>

#include "tests/support/handles.h"
#include "tests/support/test.h"

static const u32 modes[] = { 0, KELP_SHARE_MAPS, KELP_IN_PROCESS,
			     KELP_IN_PROCESS | KELP_INTERPRET };

#define for_each_mode(flags) \
	for (const u32 *flags = modes; flags < modes + ARRAY_SIZE(modes); flags++)

static const char with_maps[] = ".map hash, hash, key=4, value=8, entries=300000\n"
				".map recent, lru_hash, key=4, value=8, entries=4\n"
				".map trie, lpm_trie, key=8, value=8, entries=8, flags=1\n"
				".map array, array, key=4, value=8, entries=5\n"
				".map fifo, queue, value=8, entries=3\n"
				".data\ntotal: .quad 0\n"
				".rodata\nlimit: .long 2\n"
				".text\nr0 = 0; exit\n";

/* The verdict is the first byte less 1. With 255 there, it runs out of fuel. */
static const char by_first_byte[] = ".section tc\n"
				    "r2 = *(u32 *)(r1 + 76); r3 = *(u32 *)(r1 + 80); r0 = 0\n"
				    "r4 = r2; r4 += 1; if r4 > r3 goto out\n"
				    "r0 = *(u8 *)(r2 + 0)\n"
				    "again: if r0 == 255 goto again\n"
				    "r0 += -1\n"
				    "out: exit\n";

static struct kelp *open_with(struct kelp_source source, u32 flags)
{
	return must_open(source, &(struct kelp_options){ .flags = flags, .fuel = 1000 });
}

static void verdicts_have_names(UNUSED void **state)
{
	u32 count;

	assert_string_equal(kelp_outcome_of(KELP_TYPE_XDP, 3)->name, "XDP_TX");
	assert_string_equal(kelp_outcome_of(KELP_TYPE_XDP, 77)->name, "invalid");
	assert_string_equal(kelp_outcome_of(KELP_TYPE_TC, UINT32_MAX)->name, "TC_ACT_UNSPEC");
	assert_int_equal(kelp_outcome_of(KELP_TYPE_TC, 2)->flags, 0);
	assert_int_equal(kelp_outcome_of(KELP_TYPE_SOCKET, 1500)->flags, KELP_OUTCOME_PASSES);
	for (u32 type = 0; type <= KELP_TYPE_CLASSIC + 1; type++) {
		const struct kelp_outcome *outcomes = kelp_outcomes(type, &count);

		assert_in_range(count, 2, KELP_MAX_OUTCOMES);
		for (u32 i = 0; i < count; i++)
			assert_ptr_equal(kelp_outcome_of(type, outcomes[i].verdict), &outcomes[i]);
	}
}

/* Some batches are paused, and their rest is not run. */
static void count_as_a_host_would(struct kelp *kelp)
{
	enum { MOST = 700, LONGEST = 200 };
	const u32 type = kelp_get_info(kelp)->type;
	const struct kelp_outcome *outcomes = kelp_outcomes(type, &(u32){ 0 });
	static u8 bytes[MOST][LONGEST];
	static struct kelp_packet packets[MOST];
	struct kelp_traffic wanted = { 0 }, got;
	u32 verdicts[MOST];

	for (u32 n = 1; n < MOST; n += n / 2 + 1) {
		for (u32 i = 0; i < n; i++) {
			bytes[i][0] = (i + n) % 29 ? i * n % 13 : 255;
			bytes[i][12] = 8;
			packets[i] = (struct kelp_packet){ bytes[i], .len = 14 + (i + n) % 180 };
		}
		if (n % 5 == 0)
			kelp_pause(kelp, KELP_PAUSE_SOON);
		assert_in_range(kelp_run(kelp, packets, n, verdicts), 0, 1);
		for (u32 i = 0; i < n && packets[i].status != KELP_STATUS_NOT_RUN; i++) {
			wanted.packets++;
			wanted.bytes += packets[i].len;
			wanted.failed += !!packets[i].status;
			wanted.outcomes[kelp_outcome_of(type, verdicts[i]) - outcomes] +=
				!packets[i].status;
		}
	}
	assert_true(wanted.outcomes[0] && wanted.outcomes[1] &&
		    (wanted.failed || type != KELP_TYPE_TC));
	assert_int_equal(kelp_get_traffic(kelp, &got), 0);
	assert_memory_equal(&got, &wanted, sizeof(got));
	kelp_close(kelp);
}

static void traffic_is_counted_on_request(UNUSED void **state)
{
	for_each_mode(flags) {
		struct kelp *kelp = open_with(expression_source("ip"), *flags);
		const u32 counting = *flags | KELP_COUNT_TRAFFIC;

		assert_int_equal(kelp_get_traffic(kelp, &(struct kelp_traffic){ 0 }), -EINVAL);
		assert_contains(kelp_last_error(kelp)->message, "KELP_COUNT_TRAFFIC");
		kelp_close(kelp);
		count_as_a_host_would(open_with(assembly_source(by_first_byte), counting));
		count_as_a_host_would(
			open_with(expression_source("ether[0] > 5 or port 9"), counting));
	}
}

static const char *listing(struct kelp *kelp, int (*at)(struct kelp *, u32, struct kelp_item *))
{
	static char text[1024];
	struct kelp_item item;
	int err, len = 0;

	for (u32 i = 0; !(err = at(kelp, i, &item)); i++)
		len += snprintf(text + len, sizeof(text) - len, "%s:%u%s ", item.name,
				item.value_size, item.is_constant ? "!" : "");
	assert_int_equal(err, -ENOENT);
	return text;
}

/* The order of an object's own maps is its compiler's choice. */
static void maps_and_globals_are_listed(UNUSED void **state)
{
	static const char *const maps[] = { "seen:8 ",	 "waiting:4 ", "records:0 ",
					    "stages:4 ", "tables:4 ",  "made:4 " };
	struct kelp_item item;

	for_each_mode(flags) {
		struct kelp *kelp =
			must_open((struct kelp_source){ .name = TEST_PROG("api") },
				  &(struct kelp_options){ .flags = *flags, .program = "count" });

		assert_true(kelp_map_create(kelp, "tables", "made") >= 0);
		for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
			assert_contains(listing(kelp, kelp_map_at), maps[i]);
		assert_int_equal(kelp_map_at(kelp, ARRAY_SIZE(maps), &item), -ENOENT);
		assert_int_equal(kelp_map_at(kelp, ARRAY_SIZE(maps) - 1, &item), 0);
		assert_string_equal(item.name, "made");
		assert_contains(listing(kelp, kelp_global_at), "base:4! ");
		assert_contains(listing(kelp, kelp_global_at), "record:1000 ");
		kelp_close(kelp);
	}
}

static u64 count_of(struct kelp *kelp, const char *map)
{
	u64 count;

	assert_int_equal(kelp_map_count(kelp, map, &count), 0);
	return count;
}

static void elements_are_counted(UNUSED void **state)
{
	for_each_mode(flags) {
		struct kelp *kelp = open_with(assembly_source(with_maps), *flags);
		u64 value = 1;

		for (u32 i = 0; i < 12; i++) {
			assert_int_equal(kelp_map_update(kelp, "recent", &i, 4, &value, 8), 0);
			assert_int_equal(
				kelp_map_update(kelp, "trie", (u32[]){ 32, i % 6 }, 8, &value, 8),
				0);
		}
		assert_int_equal(kelp_map_delete(kelp, "trie", (u32[]){ 32, 2 }, 8), 0);
		assert_int_equal(kelp_map_update(kelp, "fifo", NULL, 0, &value, 8), 0);
		assert_int_equal(count_of(kelp, "hash"), 0);
		assert_int_equal(count_of(kelp, "recent"), 4);
		assert_int_equal(count_of(kelp, "trie"), 5);
		assert_int_equal(count_of(kelp, "array"), 5);
		assert_int_equal(count_of(kelp, "fifo"), 1);
		assert_int_equal(kelp_map_count(kelp, "none", &value), -ESRCH);
		kelp_close(kelp);
	}
}

/* More keys than go in one request. The even ones are in the map. */
static void batches_pass_over_missing_keys(UNUSED void **state)
{
	enum { COUNT = 250000 };
	static u32 keys[COUNT];
	static u64 values[COUNT];
	static u8 found[COUNT];

	for_each_mode(flags) {
		struct kelp *kelp = open_with(assembly_source(with_maps), *flags);
		struct kelp_elements all = { keys, values, sizeof(*keys), sizeof(*values), COUNT };

		for (u32 i = 0; i < COUNT; i++)
			values[i] = 7 + (keys[i] = 2 * i);
		assert_int_equal(kelp_map_write(kelp, "hash", &all, KELP_UPDATE_NEW), 0);
		for (u32 i = 0; i < COUNT; i++)
			keys[i] = i;
		assert_int_equal(kelp_map_lookup_batch(kelp, "hash", &all, found), 0);
		assert_int_equal(all.count, COUNT);
		for (u32 i = 0; i < COUNT; i++)
			assert_true(found[i] == !(i % 2) && values[i] == (i % 2 ? 0 : 7 + i));
		memset(found, 9, sizeof(found));
		assert_int_equal(kelp_map_delete_batch(kelp, "hash", &all, found), 0);
		for (u32 i = 0; i < COUNT; i++)
			assert_true(found[i] == !(i % 2));
		assert_int_equal(count_of(kelp, "hash"), COUNT / 2);
		assert_int_equal(kelp_map_lookup_batch(kelp, "hash", &all, NULL), 0);
		assert_true(bytes_are_zero(values, sizeof(values)));

		assert_int_equal(kelp_map_delete_batch(kelp, "array", &all, found), -EINVAL);
		assert_int_equal(all.count, 0);
		assert_int_equal(kelp_map_lookup_batch(kelp, "trie", &all, found), -EINVAL);
		assert_int_equal(kelp_map_lookup_batch(kelp, "none", &all, found), -ESRCH);
		kelp_close(kelp);
	}
}

static void the_offline_filter_agrees_with_libpcap(UNUSED void **state)
{
	static const char text[] = "ether[1] & 1 = 1 and len > 70";
	pcap_t *dead = pcap_open_dead(DLT_EN10MB, 65535);
	struct bpf_program program;

	assert_int_equal(pcap_compile(dead, &program, text, 1, 0), 0);
	for_each_mode(flags) {
		struct kelp *kelp = open_with(expression_source(text), *flags);

		errno = 0;
		for (u32 i = 0; i < 100; i++) {
			const struct pcap_pkthdr header = { .caplen = i % 5, .len = 5 + i };
			const u8 data[4] = { 0, i };

			assert_int_equal(!kelp_offline_filter(kelp, &header, data),
					 !pcap_offline_filter(&program, &header, data));
		}
		assert_int_equal(errno, 0);
		kelp_close(kelp);
	}
	pcap_freecode(&program);
	pcap_close(dead);
}

static void the_offline_filter_takes_programs_that_only_read(UNUSED void **state)
{
	const struct pcap_pkthdr header = { .ts = { 3, 4 }, .caplen = 14, .len = 14 };

	for_each_mode(flags) {
		struct kelp *tc = open_with(assembly_source(by_first_byte), *flags);
		struct kelp *clock =
			open_with(assembly_source("call ktime_get_ns; r0 /= 1000; exit"), *flags);
		struct kelp *writer = open_with(
			assembly_source("r0 = 1; if r2 < 1 goto +1; *(u8 *)(r1 + 0) = 1; exit"),
			*flags);

		kelp_pause(tc, KELP_PAUSE_SOON);
		assert_int_equal(kelp_offline_filter(tc, &header, (const u8[14]){ 1 }), 1);
		assert_int_equal(kelp_offline_filter(tc, &header, (const u8[14]){ 3 }), 0);
		assert_int_equal(kelp_offline_filter(tc, &header, (const u8[14]){ 255 }), 0);
		assert_int_equal(kelp_offline_filter(clock, &header, (const u8[14]){ 0 }), 3000004);
		assert_int_equal(kelp_offline_filter(writer, &header, (const u8[14]){ 0 }), 0);
		assert_int_equal(errno, EINVAL);
		assert_contains(kelp_last_error(writer)->message, "may write packets");
		kelp_close(tc);
		kelp_close(clock);
		kelp_close(writer);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(verdicts_have_names),
		cmocka_unit_test(traffic_is_counted_on_request),
		cmocka_unit_test(maps_and_globals_are_listed),
		cmocka_unit_test(elements_are_counted),
		cmocka_unit_test(batches_pass_over_missing_keys),
		cmocka_unit_test(the_offline_filter_agrees_with_libpcap),
		cmocka_unit_test(the_offline_filter_takes_programs_that_only_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
