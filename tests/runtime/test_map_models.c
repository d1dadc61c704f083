/* Seeded sequences of operations on each keyed map and queue, against lists that are searched. */
#include <errno.h>

#include "tests/support/random.h"
#include "tests/support/rig.h"
#include "tests/support/test.h"

enum { CAPACITY = 48, LARGE_CAPACITY = 300, MAX_KEY = 260, STEPS = 20000 };

struct item {
	u8 key[MAX_KEY];
	u64 value;
};

struct model {
	struct rig rig;
	struct map *map;
	struct random random;
	struct item items[LARGE_CAPACITY];
	u32 count, key_size;
	bool has_prefixes;
};

static void model_open(struct model *model, struct map_def def, u64 seed)
{
	rig_open(&model->rig, KELP_TYPE_XDP, &def, 1);
	model->map = model->rig.instance->maps[0];
	model->random.state = seed;
	model->count = 0;
	model->key_size = def.key_size;
	model->has_prefixes = def.kind == BPF_MAP_TYPE_LPM_TRIE;
}

static u32 prefix_length(const u8 *key)
{
	u32 length;

	memcpy(&length, key, sizeof(length));
	return length;
}

static bool prefix_covers(const u8 *prefix, const u8 *key)
{
	if (prefix_length(prefix) > prefix_length(key))
		return false;
	for (u32 bit = 0; bit < prefix_length(prefix); bit++)
		if ((prefix[4 + bit / 8] ^ key[4 + bit / 8]) & 0x80 >> bit % 8)
			return false;
	return true;
}

static struct item *find_exact(struct model *model, const u8 *key)
{
	for (struct item *item = model->items; item < model->items + model->count; item++)
		if (model->has_prefixes ?
			    prefix_covers(item->key, key) && prefix_covers(key, item->key) :
			    !memcmp(item->key, key, model->key_size))
			return item;
	return NULL;
}

static struct item *find_longest(struct model *model, const u8 *key)
{
	struct item *best = NULL;

	for (struct item *item = model->items; item < model->items + model->count; item++)
		if (prefix_covers(item->key, key) &&
		    (!best || prefix_length(item->key) > prefix_length(best->key)))
			best = item;
	return best;
}

/* Mostly a key that is there or differs from one by a bit, which is where faults hide. */
static void pick_key(struct model *model, u8 *key)
{
	struct random *random = &model->random;
	const u32 start = model->has_prefixes ? 4 : 0, bits = 8 * (model->key_size - start);
	const u32 bit = random_below(random, bits);
	const bool is_new = !model->count || random_percent(random, 5);

	if (is_new)
		random_fill(random, key, model->key_size);
	else
		memcpy(key, model->items[random_below(random, model->count)].key, model->key_size);
	if (random_percent(random, 50))
		key[start + bit / 8] ^= 0x80 >> bit % 8;
	if (model->has_prefixes && (is_new || random_percent(random, 50))) {
		const u32 near = prefix_length(key) + random_below(random, 9) - 4;
		const u32 length = near <= bits && random_percent(random, 70) ?
					   near :
					   random_below(random, bits + 1);

		memcpy(key, &length, sizeof(length));
	}
}

static void forget(struct model *model, struct item *item)
{
	*item = model->items[--model->count];
}

/* The map chooses the victim; exactly one element must have gone. */
static void forget_evicted(struct model *model)
{
	u64 value;

	for (u32 i = model->count; i--;)
		if (map_host_lookup(model->map, model->items[i].key, &value))
			forget(model, &model->items[i]);
	assert_int_equal(model->count, model->map->def->max_entries - 1);
}

static int expected_update(const struct model *model, bool exists, u64 flags)
{
	if (exists)
		return flags == BPF_NOEXIST ? -EEXIST : 0;
	if (flags == BPF_EXIST)
		return -ENOENT;
	if (model->count < model->map->def->max_entries ||
	    model->map->def->kind == BPF_MAP_TYPE_LRU_HASH)
		return 0;
	return model->has_prefixes ? -ENOSPC : -E2BIG;
}

static void check_update(struct model *model, const u8 *key)
{
	const u64 value = random_u64(&model->random), flags = random_below(&model->random, 3);
	struct item *item = find_exact(model, key);
	const int expected = expected_update(model, item, flags);

	assert_int_equal(map_host_update(model->map, key, &value, flags), expected);
	if (expected)
		return;
	if (!item && model->count == model->map->def->max_entries)
		forget_evicted(model);
	if (!item)
		item = &model->items[model->count++];
	memcpy(item->key, key, model->key_size);
	item->value = value;
}

static void check_delete(struct model *model, const u8 *key)
{
	struct item *item = find_exact(model, key);

	assert_int_equal(map_host_delete(model->map, key), item ? 0 : -ENOENT);
	if (item)
		forget(model, item);
}

static void check_lookup(struct model *model, const u8 *key)
{
	const struct item *item =
		model->has_prefixes ? find_longest(model, key) : find_exact(model, key);
	const u64 *value = model->map->ops->lookup(model->map, key);

	assert_int_equal(!value, !item);
	if (value && item)
		assert_int_equal(*value, item->value);
}

/* Returns a digest of the order of the elements. */
static u64 check_contents(struct model *model)
{
	u64 cursor = 0, digest = 0, value;
	u8 key[MAX_KEY];
	u32 count = 0;

	for (; !map_host_next(model->map, &cursor, key, &value); count++) {
		const struct item *item = find_exact(model, key);

		assert_non_null(item);
		assert_memory_equal(key, item->key, model->key_size);
		assert_int_equal(value, item->value);
		digest = digest * 31 + value;
	}
	assert_int_equal(count, model->count);
	return digest;
}

static u64 run_model(struct map_def def, u64 seed)
{
	static struct model model;
	u64 digest = 0;
	u8 key[MAX_KEY + 1];

	model_open(&model, def, seed);
	for (u32 step = 0; step < STEPS; step++) {
		/* The map fills and drains by turns. Keys are unaligned, as in a packet. */
		const u32 update_share = step / 1000 % 2 ? 15 : 50;
		const u32 choice = random_below(&model.random, 100);

		pick_key(&model, key + 1);
		if (choice < update_share)
			check_update(&model, key + 1);
		else if (choice < 60)
			check_delete(&model, key + 1);
		else
			check_lookup(&model, key + 1);
		if (model.has_prefixes) {
			/* Programs ask for whole addresses, which have a search of their own. */
			memcpy(key + 1, &(u32){ 8 * (def.key_size - 4) }, 4);
			check_lookup(&model, key + 1);
		}
		if (step % 100 == 0)
			digest += check_contents(&model);
	}
	rig_close(&model.rig);
	return digest;
}

static void hashes_match_the_model_at_every_key_size(void **state UNUSED)
{
	for (u32 size = 1; size <= 49; size++)
		run_model(MAP_DEF("m", HASH, size, 8, CAPACITY), size);
	run_model(MAP_DEF("m", PERCPU_HASH, 256, 8, CAPACITY), 1);
}

/* Each run draws a secret seed of its own. */
static void evictions_and_order_repeat_whatever_the_secret(void **state UNUSED)
{
	for (u32 size = 4; size <= 16; size += 3) {
		const struct map_def def = MAP_DEF("m", LRU_HASH, size, 8, CAPACITY);
		const u64 first = run_model(def, size);

		assert_int_equal(run_model(def, size), first);
	}
}

static void tries_match_the_model(void **state UNUSED)
{
	static const u32 sizes[] = { 1, 2, 3, 4, 6, 16, 21, 256 };

	for (u32 i = 0; i < ARRAY_SIZE(sizes); i++)
		run_model(MAP_DEF("m", LPM_TRIE, 4 + sizes[i], 8, CAPACITY), i);
	/* A larger trie has a larger root. */
	for (u32 size = 1; size <= 4; size++)
		run_model(MAP_DEF("m", LPM_TRIE, 4 + size, 8, LARGE_CAPACITY), size);
}

static void check_push(struct model *model)
{
	const u64 value = random_u64(&model->random), flags = random_below(&model->random, 3);
	const bool is_full = model->count == model->map->def->max_entries;
	const int expected = flags == BPF_NOEXIST ? -EINVAL : is_full && !flags ? -E2BIG : 0;

	assert_int_equal(
		CALL(&model->rig, map_push_elem, ADDRESS(model->map), ADDRESS(&value), flags),
		expected);
	if (expected)
		return;
	if (is_full)
		memmove(model->items, model->items + 1, --model->count * sizeof(struct item));
	model->items[model->count++].value = value;
}

static void check_pop(struct model *model)
{
	const bool is_stack = model->map->def->kind == BPF_MAP_TYPE_STACK;
	const int err = model->count ? 0 : -ENOENT;
	const u64 expected = err ? 0 : model->items[is_stack ? model->count - 1 : 0].value;
	u64 peeked = 1, popped = 1;

	assert_int_equal(CALL(&model->rig, map_peek_elem, ADDRESS(model->map), ADDRESS(&peeked)),
			 err);
	assert_int_equal(CALL(&model->rig, map_pop_elem, ADDRESS(model->map), ADDRESS(&popped)),
			 err);
	assert_int_equal(peeked, expected);
	assert_int_equal(popped, expected);
	if (!err)
		memmove(model->items, model->items + !is_stack,
			--model->count * sizeof(struct item));
}

static void run_queue_model(struct map_def def)
{
	static struct model model;

	model_open(&model, def, def.kind);
	for (u32 step = 0; step < STEPS; step++) {
		u64 cursor = 0, value;

		if (random_percent(&model.random, step / 500 % 2 ? 40 : 85))
			check_push(&model);
		else
			check_pop(&model);
		for (u32 i = 0; i < model.count; i++) {
			assert_int_equal(map_host_next(model.map, &cursor, NULL, &value), 0);
			assert_int_equal(value, model.items[i].value);
		}
		assert_int_equal(map_host_next(model.map, &cursor, NULL, &value), -ENOENT);
	}
	assert_true(model.map->evictions && model.map->failed_updates);
	rig_close(&model.rig);
}

static void queues_and_stacks_match_the_model(void **state UNUSED)
{
	run_queue_model(MAP_DEF("m", QUEUE, 0, 8, CAPACITY));
	run_queue_model(MAP_DEF("m", STACK, 0, 8, CAPACITY));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hashes_match_the_model_at_every_key_size),
		cmocka_unit_test(evictions_and_order_repeat_whatever_the_secret),
		cmocka_unit_test(tries_match_the_model),
		cmocka_unit_test(queues_and_stacks_match_the_model),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
