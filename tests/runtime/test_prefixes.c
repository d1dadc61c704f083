/* What a prefix map's memory comes to, and what its readers see beside a writer. */
#include <pthread.h>

#include "runtime/prefixes/nodes.h"
#include "tests/support/random.h"
#include "tests/support/rig.h"
#include "tests/support/test.h"
#include "tests/support/tiles.h"

struct route {
	u32 length;
	u8 address[16];
};

/* Route @i of a set. */
typedef struct route route_maker(u32 i, u32 size);

/* Pairs that part in their last bit, so that each needs a line in every stride. */
static struct route in_pairs(u32 i, u32 size)
{
	struct route route = { 8 * size, { i / 2, i / 512 } };

	route.address[size - 1] = i % 2;
	return route;
}

/* Eights that part in their last byte, so that each needs two tables. */
static struct route in_eights(u32 i, u32 size)
{
	struct route route = { 8 * size, { i / 8, i / 2048 } };

	route.address[size - 1] = i % 8;
	return route;
}

/* The same in the first stride below a large root, with a line for each below that. */
static struct route in_early_eights(u32 i, u32 size)
{
	return (struct route){ 8 * size, { i / 8, i / 2048, 0, i % 8 } };
}

static void add(struct map *map, struct route route, u64 value)
{
	assert_int_equal(map_host_update(map, &route, &value, BPF_ANY), 0);
}

/* Free lines cannot serve as tables, so the map must hold the worst of each kind. */
static void fill_in_turn(u32 size, u32 count)
{
	static route_maker *const sets[] = { in_pairs, in_eights, in_early_eights, in_pairs };
	const struct map_def def = MAP_DEF("m", LPM_TRIE, 4 + size, 8, count);
	struct rig rig;
	struct trie *trie;
	struct map *map;

	rig_open(&rig, KELP_TYPE_XDP, &def, 1);
	map = rig.instance->maps[0];
	trie = (struct trie *)map;
	for (u32 set = 0; set < ARRAY_SIZE(sets); set++) {
		for (u32 i = 0; i < count; i++)
			add(map, sets[set](i, size), i);
		for (u32 i = 0; i < count; i++) {
			const struct route route = sets[set](i * 7 % count, size);

			assert_int_equal(map_host_delete(map, &route), 0);
		}
		assert_int_equal(trie->state->lines.used + trie->state->tables.used, 0);
		assert_in_range(trie->state->lines.made, 1, trie->paid_lines);
		assert_in_range(trie->state->tables.made, 0, trie->paid_tables);
	}
	/* The price of an entry is rounded up. */
	assert_in_range(map->paid_bytes, map->class->footprint(map) / 2,
			map->class->footprint(map) + count);
	rig_close(&rig);
}

static void the_worst_sets_stay_within_the_footprint(void **state UNUSED)
{
	for (u32 size = 4; size <= 16; size *= 4)
		for (u32 count = FEW_PREFIXES; count <= 4096; count *= 16)
			fill_in_turn(size, count);
}

/* How many routes fit in a little memory. */
static u32 fill_to_the_limit(bool looks_up)
{
	const struct map_def def = MAP_DEF("m", LPM_TRIE, 20, 8, 1 << 20);
	struct route route = in_eights(0, 16);
	struct map *map;
	struct rig rig;
	u64 count = 0;
	int err;

	rig_open(&rig, KELP_TYPE_XDP, &def, 1);
	map = rig.instance->maps[0];
	rig.instance->map_memory_left = 256 << 10;
	for (; !(err = map_host_update(map, &route, &count, BPF_ANY));
	     route = in_eights(++count, 16))
		assert_true(!looks_up || map->ops->lookup(map, &route));
	assert_int_equal(err, -ENOMEM);
	assert_null(map->ops->lookup(map, &route));
	assert_int_equal(map_host_count(map), count);
	/* No removal needs memory, though each of these turns two tables into a line. */
	rig.instance->map_memory_left = 0;
	for (u32 i = 0; i < count; i += 8) {
		route = in_eights(i, 16);
		assert_int_equal(map_host_delete(map, &route), 0);
	}
	assert_in_range(((struct trie *)map)->state->lines.made, 1,
			((struct trie *)map)->paid_lines);
	rig_close(&rig);
	return count;
}

static void a_map_pays_for_the_nodes_that_it_has(void **state UNUSED)
{
	const u32 count = fill_to_the_limit(false);

	/* Eight routes take two tables and six lines, and some 40 bytes each. */
	assert_in_range(count, 680, 780);
	assert_int_equal(fill_to_the_limit(true), count);
}

enum { FIXED = 5, PASSING = 14, CHANGES = 30000 };

struct race {
	struct map *map;
	bool is_over;
};

/* These cover the addresses that are asked for, and stay. */
static struct route fixed_route(u32 i)
{
	static const u32 lengths[FIXED] = { 12, 21, 30, 48, 100 };

	return (struct route){ lengths[i],
			       { 32, 1, i < 1 ? 255 : 1, i < 2 ? 255 : 2, i < 3 ? 0 : i } };
}

/* These come and go beside them and above them, and make tables of lines and lines of tables. */
static struct route passing_route(u32 i)
{
	if (i < 3)
		return (struct route){ 5 * i, { 32, 1 } };
	return (struct route){ i % 2 ? 32 : 128, { 32, 1, 1, 16 * i } };
}

static void *write_routes(void *argument)
{
	struct race *race = argument;
	struct random random = { 1 };

	for (u32 i = 0; i < CHANGES; i++) {
		const struct route route = passing_route(random_below(&random, PASSING));

		if (random_percent(&random, 50))
			map_host_delete(race->map, &route);
		else
			map_host_update(race->map, &route, &(u64){ 0 }, BPF_ANY);
	}
	STORE_RELEASE(race->is_over, true);
	return NULL;
}

static void read_routes(struct map *map, const struct race *race)
{
	struct route probes[FIXED];
	u32 found[FIXED];

	for (u32 i = 0; i < FIXED; i++) {
		probes[i] = fixed_route(i);
		probes[i].length = 128;
	}
	do {
		run_begin_use(map->instance);
		find_in_tile(map, probes, sizeof(*probes), FIXED, low_mask(FIXED), found);
		for (u32 i = 0; i < FIXED; i++) {
			assert_int_equal(found[i], 1 + i);
			assert_int_equal(
				map->finder->find(map, key_in_words(map, &probes[i]).words), 1 + i);
		}
		run_end_use(map->instance);
	} while (!LOAD_ACQUIRE(race->is_over));
}

static void readers_find_what_stays_while_nodes_come_and_go(void **state UNUSED)
{
	struct map_def def = MAP_DEF("m", LPM_TRIE, 20, 8, 1000);
	struct object object = { .maps = { &def, 1, 1 } };
	struct membership membership = { .cpus = 2, .program = 1 };
	const struct instance_options options = { .membership = &membership,
						  .commons = commons_create() };
	struct instance *writer, *reader;
	struct race race = { 0 };
	pthread_t thread;

	assert_int_equal(instance_create(&object, &options, &writer, NULL), 0);
	membership.sponsor = true;
	assert_int_equal(instance_create(&object, &options, &reader, NULL), 0);
	race.map = writer->maps[0];
	for (u32 i = 0; i < FIXED; i++)
		add(race.map, fixed_route(i), i);
	assert_int_equal(pthread_create(&thread, NULL, write_routes, &race), 0);
	read_routes(reader->maps[0], &race);
	assert_int_equal(pthread_join(thread, NULL), 0);
	instance_destroy(reader);
	instance_destroy(writer);
	commons_destroy(options.commons);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_worst_sets_stay_within_the_footprint),
		cmocka_unit_test(a_map_pays_for_the_nodes_that_it_has),
		cmocka_unit_test(readers_find_what_stays_while_nodes_come_and_go),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
