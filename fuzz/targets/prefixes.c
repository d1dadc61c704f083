/*
 * Changes to a prefix map, against a list that is searched. After each, every way of looking up
 * must give the list's answer. In the end the trie must have the nodes of one that was given only
 * the prefixes that are left, since the bounds on its memory rest on that.
 */
#include "fuzz/choices.h"
#include "fuzz/finding.h"
#include "fuzz/targets/targets.h"
#include "runtime/prefixes/trie.h"
#include "tests/support/tiles.h"

enum { MOST_PREFIXES = 80, MOST_STEPS = 400, STEP_BYTES = 4, HOT_BYTES = 3, USUAL_PROBES = 6 };

struct item {
	u32 length;
	u8 bytes[MAX_PREFIX_BYTES];
	u64 value;
};

struct play {
	struct map_def defs[2]; /* the second is for what is left */
	struct random random;
	struct map *map;
	u32 size;	    /* of an address */
	u32 hot[HOT_BYTES]; /* where keys mostly differ, so that lines overflow */
	u32 count;
	struct item items[MOST_PREFIXES];
};

static bool covers(const struct item *prefix, const struct item *key)
{
	if (prefix->length > key->length)
		return false;
	for (u32 bit = 0; bit < prefix->length; bit += 8)
		if ((prefix->bytes[bit / 8] ^ key->bytes[bit / 8]) &
		    0xff00 >> MIN(prefix->length - bit, 8))
			return false;
	return true;
}

static struct item *longest_for(struct play *play, const struct item *key)
{
	struct item *best = NULL;

	for (struct item *item = play->items; item < play->items + play->count; item++)
		if ((!best || item->length > best->length) && covers(item, key))
			best = item;
	return key->length <= 8 * play->size ? best : NULL;
}

/* One that is listed, with a bit or one of the hot bytes changed. */
static struct item vary(struct play *play, u32 number, u32 manner, u8 byte)
{
	const u32 hot = play->hot[manner % HOT_BYTES], bits = 8 * play->size;
	const u32 bit = random_below(&play->random, bits);
	struct item key = play->count ? play->items[number % play->count] : (struct item){ 0 };

	if (manner / 4 % 4)
		key.bytes[hot] = byte;
	else
		key.bytes[bit / 8] ^= byte % 2 << bit % 8;
	if (manner / 16 % 4 == 0)
		key.length = bits;
	else if (manner / 16 % 4 == 1)
		key.length = 8 * hot + random_below(&play->random, 9);
	else if (manner / 16 % 8 == 2)
		key.length = bit;
	return key;
}

static void update(struct play *play, struct item key)
{
	struct item *item = longest_for(play, &key);

	if (!item || item->length != key.length) {
		if (play->count == MOST_PREFIXES)
			return;
		item = &play->items[play->count++];
	}
	key.value = random_u64(&play->random) | 1;
	*item = key;
	require(!map_host_update(play->map, &key, &key.value, BPF_ANY),
		"prefixes: an update fails");
}

static void delete(struct play *play, struct item key)
{
	struct item *item = longest_for(play, &key);
	const bool is_there = item && item->length == key.length;

	require(map_host_delete(play->map, &key) == (is_there ? 0 : -ENOENT),
		"prefixes: a deletion disagrees with the list");
	if (is_there)
		*item = play->items[--play->count];
}

static u64 value_of(const struct map *map, u32 id)
{
	return id ? load_u64(pool_value(&((const struct pooled_map *)map)->pool, id)) : 0;
}

/* The first probe is the key that has just changed. Most are whole addresses. */
static void check_lookups(struct play *play, const struct item *changed, u32 count)
{
	static struct item probes[TILE_PACKETS];
	struct random *random = &play->random;
	struct map *map = play->map;
	const u64 lanes =
		(random_percent(random, 50) ? random_u64(random) | 1 : ~0ULL) & low_mask(count);
	u32 found[TILE_PACKETS];

	for (u32 i = 0; i < count; i++) {
		const u64 choice = random_u64(random);

		probes[i] =
			i ? vary(play, (u16)choice, (u8)(choice >> 16), choice >> 24) : *changed;
		probes[i].length =
			random_percent(random, 90) ? 8 * play->size : probes[i].length + i % 2;
	}
	if (map->finder)
		find_in_tile(map, probes, sizeof(*probes), count, lanes, found);
	for (u32 i = 0; i < count; i++) {
		const struct item *item = longest_for(play, &probes[i]);
		const void *value = map->ops->lookup(map, &probes[i]);
		const u64 wanted = item ? item->value : 0;

		require((value ? load_u64(value) : 0) == wanted, "prefixes: a lookup is wrong");
		if (!map->finder)
			continue;
		require(value_of(map, map->finder->find(
					      map, key_in_words(map, &probes[i]).words)) == wanted,
			"prefixes: find() is wrong");
		require(!(lanes >> i & 1) || value_of(map, found[i]) == wanted,
			"prefixes: find_many() is wrong in lane %u", i);
	}
}

static void take_step(struct play *play, struct choices *choices, bool drains)
{
	const u32 deed = choose_byte(choices), number = choose_byte(choices);
	const u32 manner = choose_byte(choices);
	struct item key = vary(play, number, manner, choose_byte(choices));

	if (play->count && deed % 8 < (drains ? 6 : 1)) {
		key = play->items[number % play->count];
		delete (play, key);
	} else if (deed % 32 == 7) {
		delete (play, key);
	} else {
		update(play, key);
	}
	check_lookups(play, &key, deed / 16 == 1 ? TILE_PACKETS : USUAL_PROBES);
}

static u64 nodes_in_use(const struct map *map)
{
	const struct trie_state *state = ((const struct trie *)map)->state;

	return state ? (u64)state->tables.used << 32 | state->lines.used : 0;
}

static void check_shape(struct play *play, struct map *fresh)
{
	for (const struct item *item = play->items; item < play->items + play->count; item++)
		require(!map_host_update(fresh, item, &item->value, BPF_NOEXIST),
			"prefixes: an update fails");
	require(nodes_in_use(fresh) == nodes_in_use(play->map),
		"prefixes: the trie's shape depends on its past");
}

void fuzz_prefixes(const u8 *bytes, size_t size)
{
	static const u32 sizes[] = { 4, 4, 4, 16, 16, 16, 1, 2, 3, 5, 6, 8, 21, 36, 37, 256 };
	static struct play play;
	struct choices choices = choices_of(bytes, MIN(size, MOST_STEPS * STEP_BYTES));
	struct object object = { .maps = { play.defs, 2, 2 } };
	struct membership membership = { .cpus = 2, .program = 1 };
	struct instance_options options = { 0 };
	struct instance *instance;

	play = (struct play){ .size = choose_from(&choices, sizes), .random = { size } };
	for (u32 i = 0; i < HOT_BYTES; i++)
		play.hot[i] = (i == 1 ? play.hot[0] + 1 : choose_byte(&choices)) % play.size;
	play.defs[0] = play.defs[1] = (struct map_def){
		.name = "m",
		.kind = BPF_MAP_TYPE_LPM_TRIE,
		.key_size = sizeof(u32) + play.size,
		.value_size = sizeof(u64),
		.max_entries = MOST_PREFIXES + (choose_rarely(&choices, 2) ? FEW_PREFIXES : 0),
		.lock_offset = -1,
	};
	play.defs[1].name = "left";
	if (choose_rarely(&choices, 4))
		options = (struct instance_options){ .membership = &membership,
						     .commons = commons_create() };
	require(!instance_create(&object, &options, &instance, NULL), "out of memory");
	play.map = instance->maps[0];
	for (u32 step = 0; choices_left(&choices); step++)
		take_step(&play, &choices, step / MOST_PREFIXES % 2);
	check_shape(&play, instance->maps[1]);
	instance_destroy(instance);
	if (options.commons)
		commons_destroy(options.commons);
}
