/* What maps promise beyond their contents: stable pointers, shapes, limits and errors. */
#include <errno.h>
#include <sys/mman.h>

#include "base/bitset.h"
#include "bytecode/abi/map_kinds.h"
#include "runtime/maps/pool.h"
#include "tests/support/random.h"
#include "tests/support/rig.h"
#include "tests/support/test.h"

#define KEY(number) (&(u32){ number })
#define VALUE(number) (&(u64){ number })

static struct rig rig;

static struct map *open_map(struct map_def def)
{
	rig_open(&rig, KELP_TYPE_XDP, &def, 1);
	return rig.instance->maps[0];
}

static int close_rig(void **state UNUSED)
{
	rig_close(&rig);
	return 0;
}

static s64 update(struct map *map, u32 key, u64 value, u64 flags)
{
	return CALL(&rig, map_update_elem, ADDRESS(map), ADDRESS(&key), ADDRESS(&value), flags);
}

static void *lookup(struct map *map, u32 key)
{
	return as_pointer(CALL(&rig, map_lookup_elem, ADDRESS(map), ADDRESS(&key)));
}

static void an_array_has_every_element_and_no_more(void **state UNUSED)
{
	u8 initial[3] = { 1, 2, 3 }, value[3];
	struct map *map = open_map(MAP_DEF("m", ARRAY, 4, 3, 2, .initial = initial));

	assert_memory_equal(lookup(map, 0), initial, 3);
	assert_ptr_equal(lookup(map, 1), map->values + 4);
	assert_null(lookup(map, 2));
	assert_int_equal(map_host_lookup(map, KEY(2), value), -ENOENT);
	assert_int_equal(update(map, 2, 0, BPF_ANY), -E2BIG);
	assert_int_equal(update(map, 1, 0, BPF_NOEXIST), -EEXIST);
	assert_int_equal(update(map, 1, 0, 3), -EINVAL);
	assert_int_equal(update(map, 1, 0, BPF_F_LOCK), -EINVAL);
	assert_int_equal(map_host_delete(map, KEY(0)), -EINVAL);
	assert_int_equal(map->failed_updates, 1);
}

static void a_constant_section_never_changes(void **state UNUSED)
{
	struct map *map = open_map(MAP_DEF(".rodata", ARRAY, 4, 8, 1, .flags = BPF_F_RDONLY_PROG,
					   .is_constant = true));

	assert_int_equal(map_host_update(map, KEY(0), VALUE(1), BPF_ANY), -EPERM);
	assert_int_equal(*(u64 *)lookup(map, 0), 0);
}

static void a_lock_is_not_copied(void **state UNUSED)
{
	struct map_def def = MAP_DEF("m", HASH, 4, 8, 1);
	struct map *map;

	def.lock_offset = 4;
	map = open_map(def);
	assert_int_equal(update(map, 0, UINT64_MAX, BPF_F_LOCK), 0);
	assert_int_equal(*(u64 *)lookup(map, 0), UINT32_MAX);
}

static void a_value_stays_put_while_the_map_grows(void **state UNUSED)
{
	struct map *map = open_map(MAP_DEF("m", HASH, 4, 8, 100000));
	const u64 *first;

	update(map, 0, 7, BPF_ANY);
	first = lookup(map, 0);
	for (u32 key = 1; key < 100000; key++)
		assert_int_equal(update(map, key, key, BPF_NOEXIST), 0);
	assert_ptr_equal(lookup(map, 0), first);
	for (u32 key = 1; key < 100000; key++)
		assert_int_equal(*(u64 *)lookup(map, key), key);
	assert_int_equal(update(map, 100000, 0, BPF_ANY), -E2BIG);
	assert_int_equal(update(map, 5, 0, BPF_NOEXIST), -EEXIST);
	assert_int_equal(rig.instance->counters.failed_updates, 1);
}

static void a_stale_pointer_keeps_its_value_and_harms_nothing(void **state UNUSED)
{
	struct map *map = open_map(MAP_DEF("m", HASH, 4, 8, 2));
	u64 *old;

	update(map, 1, 10, BPF_ANY);
	old = lookup(map, 1);
	update(map, 1, 11, BPF_ANY);
	assert_int_equal(*old, 10);
	old = lookup(map, 1);
	assert_int_equal(CALL(&rig, map_delete_elem, ADDRESS(map), ADDRESS(KEY(1))), 0);
	assert_int_equal(*old, 11);
	*old = UINT64_MAX;
	assert_int_equal(update(map, 2, 20, BPF_ANY) | update(map, 3, 30, BPF_ANY), 0);
	assert_int_equal(*(u64 *)lookup(map, 2) + *(u64 *)lookup(map, 3), 50);
}

static void a_walk_that_updates_meets_each_element_once(void **state UNUSED)
{
	struct map *map = open_map(MAP_DEF("m", HASH, 4, 8, 10));
	struct map_walk walk = { 0 };

	for (u32 key = 0; key < 10; key++)
		update(map, key, 0, BPF_ANY);
	while (map_walk_next(map, &walk))
		update(map, *(u32 *)walk.key, *(u64 *)walk.value + 1, BPF_EXIST);
	for (u32 key = 0; key < 10; key++)
		assert_int_equal(*(u64 *)lookup(map, key), 1);
}

static void a_walk_goes_straight_past_deleted_elements(void **state UNUSED)
{
	enum { COUNT = 300000 };
	static const u32 kept[] = { 0, 62, 63, 4094, 4095, 262142, 262143, COUNT - 1 };
	struct map *map = open_map(MAP_DEF("m", HASH, 4, 8, COUNT));
	const struct pool *pool = &((struct pooled_map *)map)->pool;
	struct map_walk walk = { 0 };
	u32 next = 0;

	for (u32 key = 0; key < COUNT; key++)
		update(map, key, 0, BPF_ANY);
	for (u32 key = 0; key < COUNT; key++) {
		if (key == kept[next])
			next++;
		else
			assert_int_equal(map_host_delete(map, &key), 0);
	}
	/* A walk that so much as looked at the elements between would fault. */
	assert_int_equal(mprotect(pool->memory.base + BIT(20), BIT(20), PROT_NONE), 0);
	for (u32 i = 0; i < ARRAY_SIZE(kept); i++) {
		assert_true(map_walk_next(map, &walk));
		assert_int_equal(*(u32 *)walk.key, kept[i]);
	}
	assert_false(map_walk_next(map, &walk));
}

static void eviction_spares_what_programs_use(void **state UNUSED)
{
	struct map *map = open_map(MAP_DEF("m", LRU_HASH, 4, 8, 16));
	u64 value;

	for (u32 key = 0; key < 1000; key++) {
		assert_int_equal(update(map, key, key, BPF_NOEXIST), 0);
		assert_non_null(lookup(map, 0));
		map_host_lookup(map, KEY(1), &value);
	}
	assert_null(lookup(map, 1));
	for (u32 key = 990; key < 1000; key++)
		assert_non_null(lookup(map, key));
	assert_int_equal(map->evictions, 1000 - 16);
	assert_int_equal(rig.instance->counters.evictions, 1000 - 16);
}

static void a_prefix_cannot_be_longer_than_its_key(void **state UNUSED)
{
	struct map *map = open_map(MAP_DEF("m", LPM_TRIE, 8, 8, 4));
	const u32 everything[2] = { 0 }, too_long[2] = { 33 };
	u64 value;

	assert_int_equal(map_host_update(map, everything, VALUE(1), BPF_ANY), 0);
	assert_int_equal(map_host_update(map, too_long, VALUE(1), BPF_ANY), -EINVAL);
	assert_int_equal(map_host_lookup(map, too_long, &value), -ENOENT);
	assert_int_equal(map_host_delete(map, too_long), -EINVAL);
}

static void only_maps_of_the_declared_shape_go_into_a_slot(void **state UNUSED)
{
	const struct map_def shape = MAP_DEF("inner", ARRAY, 4, 8, 4);
	struct map_slot slot = { .key = 1, .target = 1 };
	const struct map_def defs[] = {
		MAP_DEF("outer", ARRAY_OF_MAPS, 4, 4, 2, .inner = &shape, .slots = { &slot, 1, 1 }),
		shape,
		MAP_DEF("narrow", ARRAY, 4, 4, 4),
		MAP_DEF("short", ARRAY, 4, 8, 3),
		MAP_DEF("frozen", ARRAY, 4, 8, 4, .flags = BPF_F_RDONLY_PROG),
		MAP_DEF("hash", HASH, 4, 8, 4),
	};
	struct map *outer;

	rig_open(&rig, KELP_TYPE_XDP, defs, ARRAY_SIZE(defs));
	outer = rig.instance->maps[0];
	assert_null(lookup(outer, 0));
	assert_ptr_equal(lookup(outer, 1), rig.instance->maps[1]);
	for (u32 wrong = 2; wrong < ARRAY_SIZE(defs); wrong++)
		assert_int_equal(map_host_update(outer, KEY(0), &wrong, BPF_ANY), -EINVAL);
	assert_int_equal(map_host_update(outer, KEY(0), KEY(99), BPF_ANY), -EBADF);
	assert_int_equal(map_host_update(outer, KEY(2), KEY(1), BPF_ANY), -E2BIG);
	assert_int_equal(map_host_delete(outer, KEY(0)), -ENOENT);
	assert_int_equal(instance_add_inner_map(rig.instance, outer, "bigger", 5, NULL), -EINVAL);
}

static void an_inner_map_outlives_its_slot(void **state UNUSED)
{
	const struct map_def shape = MAP_DEF("inner", HASH, 4, 8, 4);
	struct map *outer = open_map(MAP_DEF("outer", HASH_OF_MAPS, 4, 4, 2, .inner = &shape));
	const u32 index = instance_add_inner_map(rig.instance, outer, "mine", 100, NULL);
	struct map *inner;
	u32 stored;

	assert_int_equal(instance_add_inner_map(rig.instance, outer, "mine", 0, NULL), -EEXIST);
	assert_int_equal(map_host_update(outer, KEY(9), &index, BPF_ANY), 0);
	assert_int_equal(map_host_lookup(outer, KEY(9), &stored), 0);
	assert_int_equal(stored, index);
	inner = lookup(outer, 9);
	assert_ptr_equal(inner, instance_find_map(rig.instance, "mine"));
	assert_int_equal(inner->def->max_entries, 100);
	assert_int_equal(map_host_delete(outer, KEY(9)), 0);
	assert_null(lookup(outer, 9));
	assert_int_equal(update(inner, 1, 2, BPF_ANY), 0);
}

static void a_wrong_map_stops_only_the_programs_that_use_it(void **state UNUSED)
{
	static const char *const reasons[] = { "give it a size", "8-byte keys", "stack_trace",
					       "flags 0x1" };
	const struct map_def defs[] = {
		MAP_DEF("unsized", HASH, 4, 4, 0),
		MAP_DEF("wide", ARRAY, 8, 4, 1),
		MAP_DEF("traces", STACK_TRACE, 4, 4, 1),
		MAP_DEF("lazy", ARRAY, 4, 4, 1, .flags = BPF_F_NO_PREALLOC),
		MAP_DEF("good", ARRAY, 4, 4, 1),
	};
	u32 index = 0;
	const struct program program = { .maps = { &index, 1, 1 } };
	struct kelp_error error;

	rig_open(&rig, KELP_TYPE_XDP, defs, ARRAY_SIZE(defs));
	for (; index < ARRAY_SIZE(reasons); index++) {
		assert_true(instance_admit(rig.instance, &program, &error) < 0);
		assert_contains(error.message, defs[index].name);
		assert_contains(error.message, reasons[index]);
	}
	assert_int_equal(instance_admit(rig.instance, &program, &error), 0);
}

static void only_arrays_that_are_used_count_against_the_limit(void **state UNUSED)
{
	const struct map_def half = MAP_DEF("half", ARRAY, 4, 1 << 19, CONFIG_MAP_MEMORY_MB + 1);
	u32 used[] = { 0, 1 };
	struct program program = { .maps = { used, 1, 2 } };
	struct kelp_error error;

	rig_open(&rig, KELP_TYPE_XDP, (struct map_def[]){ half, half }, 2);
	for (int again = 0; again < 2; again++)
		assert_int_equal(instance_admit(rig.instance, &program, &error), 0);
	assert_non_null(lookup(rig.instance->maps[0], CONFIG_MAP_MEMORY_MB));
	program.maps.count = 2;
	assert_int_equal(instance_admit(rig.instance, &program, &error), -E2BIG);
	assert_contains(error.message, "past their limit");
}

static void a_map_that_grows_counts_for_what_it_has_held(void **state UNUSED)
{
	static u8 value[1 << 16];
	struct map *map = open_map(MAP_DEF("huge", HASH, 4, sizeof(value), 1 << 20));
	u32 key = 0;

	rig.instance->map_memory_left = 21 * sizeof(value) / 2;
	while (!CALL(&rig, map_update_elem, ADDRESS(map), ADDRESS(&key), ADDRESS(value), BPF_ANY))
		key++;
	assert_int_equal(key, 10);
	assert_int_equal(map->failed_updates, 1);
	assert_int_equal(map_host_delete(map, KEY(3)), 0);
	assert_int_equal(map_host_update(map, &key, value, BPF_ANY), 0);
	assert_int_equal(map_host_update(map, KEY(3), value, BPF_ANY), -ENOMEM);
}

static void make_key(u32 key[MAX_KEY_WORDS], u32 size, u32 number)
{
	memset(key, 0, MAX_KEY_WORDS * sizeof(u32));
	random_fill(&(struct random){ number }, key, size);
}

/* Half of the keys are in the map. */
static void assert_tiles_find(u32 size, u32 count, bool has_one_hash)
{
	struct map *map = open_map(MAP_DEF("m", HASH, size, 8, count));
	const struct pool *pool = &((struct pooled_map *)map)->pool;
	struct random random = { size };
	u32 keys[TILE_PACKETS][MAX_KEY_WORDS];
	tile_row rows[MAX_KEY_WORDS], found;

	if (has_one_hash)
		memset(rig.instance->secret, 0, sizeof(rig.instance->secret));
	for (u32 i = 0; i < count; i++) {
		make_key(keys[0], size, 2 * i);
		assert_int_equal(map_host_update(map, keys[0], VALUE(i), BPF_ANY), 0);
	}
	for (int tile = 0; tile < 20; tile++) {
		const u64 lanes = random_u64(&random) | (tile % 2 ? UINT64_MAX : 1);

		for (u32 lane = 0; lane < TILE_PACKETS; lane++) {
			make_key(keys[lane], size, random_below(&random, 2 * count));
			for (u32 word = 0; word < MAX_KEY_WORDS; word++)
				rows[word][lane] = keys[lane][word];
		}
		map->finder->find_many(map, lanes, (const tile_row *)rows, found);
		for_each_bit(lane, lanes)
			assert_ptr_equal(found[lane] ? pool_value(pool, found[lane]) : NULL,
					 map->ops->find(map, keys[lane]));
	}
	rig_close(&rig);
}

static void a_tile_finds_what_single_lookups_do(void **state UNUSED)
{
	for (u32 size = 1; size <= MAX_KEY_WORDS * sizeof(u32); size++)
		assert_tiles_find(size, size % 13 == 4 ? 20000 : 100, false);
	assert_tiles_find(4, 100, true);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_teardown(name, close_rig)
	const struct CMUnitTest tests[] = {
		TEST(an_array_has_every_element_and_no_more),
		TEST(a_constant_section_never_changes),
		TEST(a_lock_is_not_copied),
		TEST(a_value_stays_put_while_the_map_grows),
		TEST(a_stale_pointer_keeps_its_value_and_harms_nothing),
		TEST(a_walk_that_updates_meets_each_element_once),
		TEST(a_walk_goes_straight_past_deleted_elements),
		TEST(eviction_spares_what_programs_use),
		TEST(a_prefix_cannot_be_longer_than_its_key),
		TEST(only_maps_of_the_declared_shape_go_into_a_slot),
		TEST(an_inner_map_outlives_its_slot),
		TEST(a_wrong_map_stops_only_the_programs_that_use_it),
		TEST(only_arrays_that_are_used_count_against_the_limit),
		TEST(a_map_that_grows_counts_for_what_it_has_held),
		cmocka_unit_test(a_tile_finds_what_single_lookups_do),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
