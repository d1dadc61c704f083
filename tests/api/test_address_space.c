/* A handle takes address space as it uses it, and fails in order when there is no more. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "kelp_tables.h"
#include "runtime/pages.h"
#include "tests/support/emulator.h"
#include "tests/support/handles.h"
#include "tests/support/segments.h"
#include "tests/support/test.h"

#define MIB ((size_t)1 << 20)
#define KEY_IS_COUNT                                                                \
	"r1 = count ll\n r2 = *(u64 *)(r1 + 0)\n r2 += 1\n *(u64 *)(r1 + 0) = r2\n" \
	"*(u32 *)(r10 - 8) = 32\n *(u32 *)(r10 - 4) = r2\n"
#define GLOBALS ".bss\ncount: .zero 8\nvalue: .zero 16384\n.text\n"
#define UPDATE                                                                    \
	KEY_IS_COUNT "r1 = m ll\n r2 = r10\n r2 += -8\n r3 = value ll\n r4 = 0\n" \
		     "call map_update_elem\n exit\n"

/* Each keeps 16 KiB more for each packet, and could go on for hundreds of MiB. 0 is success. */
static const char *const hoarders[] = {
	".map m, hash, key=8, value=16384, entries=60000\n" GLOBALS UPDATE,
	".map m, lru_hash, key=8, value=16384, entries=60000\n" GLOBALS UPDATE,
	".map m, lpm_trie, key=8, value=16384, entries=60000, flags=1\n" GLOBALS UPDATE,
	".map m, queue, value=16384, entries=60000\n" GLOBALS
	"r1 = m ll\n r2 = value ll\n r3 = 0\n call map_push_elem\n exit\n",
	".class node, 16384\n.ref node, 0, node\n.bss\nhead: .zero 8\n.root head, 0, node\n.text\n"
	"r1 = node ll\n call kelp_new_object\n if r0 == 0 goto full\n r1 = head ll\n"
	"r2 = *(u64 *)(r1 + 0)\n *(u64 *)(r0 + 0) = r2\n *(u64 *)(r1 + 0) = r0\n r0 = 0\n exit\n"
	"full: r0 = -12\n exit\n",
};

static const struct kelp_options in_process = { .flags = KELP_IN_PROCESS, .type = KELP_TYPE_XDP };
static struct rlimit usual_limit;

static size_t address_space(void)
{
	FILE *file = fopen("/proc/self/statm", "r");
	char line[128];

	assert_non_null(file);
	assert_non_null(fgets(line, sizeof(line), file));
	fclose(file);
	return strtoul(line, NULL, 10) * (size_t)getpagesize();
}

static void require_room_for_plots(void)
{
	require_real_kernel("an address space of its own");
}

static void leave_only(size_t bytes)
{
	const struct rlimit limit = { address_space() + bytes, usual_limit.rlim_max };

	assert_int_equal(setrlimit(RLIMIT_AS, &limit), 0);
}

static int lift_limit(void **state UNUSED)
{
	return setrlimit(RLIMIT_AS, &usual_limit);
}

static void assert_opens_within(struct kelp_source source, size_t bytes)
{
	struct kelp *kelp;
	size_t before;

	/* The first open also grows the allocator's own memory. */
	kelp_close(must_open(source, &(struct kelp_options){ .flags = KELP_IN_PROCESS }));
	before = address_space();
	kelp = must_open(source, &(struct kelp_options){ .flags = KELP_IN_PROCESS });
	assert_in_range(address_space(), 0, before + bytes);
	kelp_close(kelp);
}

static void an_open_takes_little(void **state UNUSED)
{
	require_room_for_plots();
	assert_opens_within(expression_source("tcp port 80"), 2 * MIB);
	assert_opens_within((struct kelp_source){ .name = EXAMPLE_PROG("flow_counter") }, 4 * MIB);
	assert_opens_within((struct kelp_source){ .name = EXAMPLE_PROG("reassemble") }, 10 * MIB);
	assert_opens_within(assembly_source(".map m, ringbuf, entries=0x10000000\nr0 = 0\nexit"),
			    2 * MIB);
}

static void growth_fails_in_order_and_resumes(void **state)
{
	require_room_for_plots();
	for (size_t i = 0; i < 2 * ARRAY_SIZE(hoarders); i++) {
		struct kelp_options options = in_process;
		struct kelp_counters counters;
		struct kelp_heap_stats heap;
		struct kelp *kelp;
		u32 kept = 0, verdict;

		options.flags |= i % 2 ? KELP_INTERPRET : 0;
		kelp = must_open(assembly_source(hoarders[i / 2]), &options);
		leave_only(8 * MIB);
		while (!(verdict = must_run(kelp)))
			kept++;
		lift_limit(state);
		assert_int_equal(verdict, (u32)-ENOMEM);
		assert_in_range(kept, 128, 512);
		assert_int_equal(kelp_get_counters(kelp, &counters), 0);
		assert_int_equal(kelp_get_heap_stats(kelp, &heap), 0);
		assert_int_equal(counters.failed_updates + heap.refused, 1);
		assert_int_equal(must_run(kelp), 0);
		kelp_close(kelp);
	}
}

static void a_host_is_told_which_table_cannot_grow(void **state)
{
	const struct kelp_route route = { .ifindex = 1 };
	struct kelp_route found;
	struct kelp *kelp;
	u32 key[2] = { 32, 0 };
	int err;

	require_room_for_plots();
	kelp = must_open(assembly_source("r0 = 2\nexit"), &in_process);
	leave_only(4 * MIB);
	while (!(
		err = kelp_map_update(kelp, KELP_ROUTES4, key, sizeof(key), &route, sizeof(route))))
		key[1]++;
	lift_limit(state);
	assert_int_equal(err, -ENOMEM);
	assert_contains(kelp_last_error(kelp)->message, "address space for map 'kelp.routes4'");
	assert_true(key[1] > 1000);
	assert_int_equal(
		kelp_map_lookup(kelp, KELP_ROUTES4, key, sizeof(key), &found, sizeof(found)),
		-ENOENT);
	while (key[1]--)
		assert_int_equal(kelp_map_lookup(kelp, KELP_ROUTES4, key, sizeof(key), &found,
						 sizeof(found)),
				 0);
	kelp_close(kelp);
}

static void a_flow_table_that_cannot_grow_evicts(void **state)
{
	enum { FLOWS = 1000 };
	const struct kelp_source source =
		assembly_source(".section kelp/flow\nr1 = 2\ncall kelp_next\nr0 = 2\nexit");
	struct packet_list list = { 0 };
	struct kelp_counters counters;
	u32 verdicts[FLOWS];
	struct kelp *kelp;
	int err;

	require_room_for_plots();
	kelp = must_open(source, &in_process);
	for (u32 flow = 0; flow < FLOWS; flow++)
		packets_add(&list, (struct segment){ .flow = flow });
	assert_int_equal(kelp_run(kelp, list.packets, 1, verdicts), 0);
	leave_only(MIB / 2);
	err = kelp_run(kelp, list.packets, FLOWS, verdicts);
	lift_limit(state);
	assert_int_equal(err, 0);
	for (u32 flow = 0; flow < FLOWS; flow++)
		assert_int_equal(verdicts[flow], 2);
	assert_int_equal(kelp_get_counters(kelp, &counters), 0);
	assert_int_equal(counters.flows, FLOWS);
	assert_in_range(counters.evicted_flows, 1, FLOWS - 1);
	packets_release(&list);
	kelp_close(kelp);
}

static void extents_keep_their_place_and_their_bytes(void **state UNUSED)
{
	struct extent extents[8];

	for (size_t i = 0; i < ARRAY_SIZE(extents); i++)
		assert_int_equal(extent_open(&extents[i], 0, (i + 1) * MIB), 0);
	for (size_t size = 1; size <= 8 * MIB; size *= 2) {
		for (size_t i = 0; i < ARRAY_SIZE(extents); i++) {
			const bool fits = size <= (i + 1) * MIB;

			assert_int_equal(extent_reach(&extents[i], size), fits ? 0 : -ENOMEM);
			if (!fits)
				continue;
			assert_int_equal(extents[i].base[size - 1], 0);
			extents[i].base[size - 1] = (u8)(i + 1);
			assert_int_equal(extents[i].base[(size - 1) / 2], i + 1);
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(extents); i++)
		extent_close(&extents[i]);
}

static void an_extent_never_grows_over_a_stranger(void **state UNUSED)
{
	struct extent extent;
	u8 *stranger;

	require_room_for_plots();
	assert_int_equal(extent_open(&extent, 0, 64 * MIB), 0);
	stranger = mmap(extent.base + 8 * MIB, MIB, PROT_READ | PROT_WRITE,
			MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_ptr_equal(stranger, extent.base + 8 * MIB);
	*stranger = 7;
	assert_int_equal(extent_reach(&extent, 4 * MIB), 0);
	assert_int_equal(extent_reach(&extent, 16 * MIB), -ENOMEM);
	extent_close(&extent);
	assert_int_equal(*stranger, 7);
	munmap(stranger, MIB);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_open_takes_little),
		cmocka_unit_test_teardown(growth_fails_in_order_and_resumes, lift_limit),
		cmocka_unit_test_teardown(a_host_is_told_which_table_cannot_grow, lift_limit),
		cmocka_unit_test_teardown(a_flow_table_that_cannot_grow_evicts, lift_limit),
		cmocka_unit_test(extents_keep_their_place_and_their_bytes),
		cmocka_unit_test(an_extent_never_grows_over_a_stranger),
	};

	return getrlimit(RLIMIT_AS, &usual_limit) ?: cmocka_run_group_tests(tests, NULL, NULL);
}
