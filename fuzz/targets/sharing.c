/*
 * One CPU writes a shared map, and a second looks at it after each word that the first puts. It
 * must find what a map of its own holds before the operation, and from some word on what that holds
 * after it. The writer may die at any word, and the map must then go on as if it had never begun.
 *
 * No thread is needed: the ledger lists the words, so the operation can be wound back and played
 * again.
 */
#include "fuzz/choices.h"
#include "fuzz/finding.h"
#include "fuzz/targets/targets.h"
#include "runtime/maps/pool.h"
#include "tests/support/tiles.h"

enum { KEYS = 24, KEY_SIZE = 8, MOST_STEPS = 300, STEP_BYTES = 4 };

struct play {
	struct map_def def;
	struct object object;
	struct commons *commons;
	struct membership membership;
	struct instance *writer, *reader, *model;
	u8 keys[KEYS][KEY_SIZE], probes[KEYS][KEY_SIZE];
};

/* What lookups of the probes give; 0 is nothing. */
struct sight {
	u64 values[KEYS];
};

static struct instance *start(struct play *play, bool shares)
{
	const struct instance_options options = { .membership = shares ? &play->membership : NULL,
						  .commons = shares ? play->commons : NULL };
	struct instance *instance;

	require(!instance_create(&play->object, &options, &instance, NULL), "out of memory");
	play->membership.sponsor |= shares;
	return instance;
}

static void check_finder(const struct play *play, struct map *map, const struct sight *sight)
{
	const struct pool *pool = &((struct pooled_map *)map)->pool;
	u32 found[KEYS];

	find_in_tile(map, play->probes, KEY_SIZE, KEYS, low_mask(KEYS), found);
	for (u32 i = 0; i < KEYS; i++)
		require((found[i] ? load_u64(pool_value(pool, found[i])) : 0) == sight->values[i],
			"sharing: a tile's search differs from a lookup");
}

static struct sight look(const struct play *play, struct instance *instance)
{
	struct sight sight = { 0 };

	run_begin_use(instance);
	for (u32 i = 0; i < KEYS; i++)
		map_host_lookup(instance->maps[0], play->probes[i], &sight.values[i]);
	if (instance->maps[0]->finder)
		check_finder(play, instance->maps[0], &sight);
	run_end_use(instance);
	return sight;
}

static bool sees(const struct play *play, const struct sight *wanted)
{
	const struct sight sight = look(play, play->reader);

	return !memcmp(&sight, wanted, sizeof(sight));
}

/* Swaps a word with what the @undo holds, which winds it back or plays it again. */
static void flip(struct ledger *ledger, struct undo *undo)
{
	u8 *word = (u8 *)ledger + (undo->place & ~1ULL);
	const size_t size = undo->place & 1 ? sizeof(u64) : sizeof(u32);
	u64 now = 0;

	memcpy(&now, word, size);
	memcpy(word, &undo->old, size);
	undo->old = now;
}

/* Plays the first @stop of the @count words that are in the ledger. A queue's readers would wait.
 */
static void replay(struct play *play, u32 count, u32 stop, const struct sight sights[2])
{
	const struct map *map = play->writer->maps[0];
	struct ledger *ledger = map->ledger;
	bool has_changed = false;

	for (u32 i = count; i--;)
		flip(ledger, &ledger->undos[i]);
	for (u32 i = 0; i < stop; i++) {
		flip(ledger, &ledger->undos[i]);
		if (map->class->locks_readers || (!has_changed && sees(play, &sights[0])))
			continue;
		has_changed = true;
		require(sees(play, &sights[1]), "sharing: a reader is misled after word %u of %u",
			i, count);
	}
	ledger->undo_count = stop;
}

/* The lock is left as it is, and the next to want it finds its owner gone. */
static void kill_writer(struct play *play)
{
	instance_destroy(play->writer);
	play->writer = start(play, true);
	map_lock(play->writer->maps[0]);
	map_unlock(play->writer->maps[0]);
}

static int operate(struct instance *instance, const void *key, u64 value, u64 flags)
{
	struct map *map = instance->maps[0];

	return value ? map_host_update(map, key, &value, flags) : map_host_delete(map, key);
}

/* Only a map whose writer lives is changed in the model too, so a doomed step is first seen whole.
 */
static void take_step(struct play *play, struct choices *choices, u64 value)
{
	const u8 *key = play->keys[choose_below(choices, KEYS)];
	const u32 deed = choose_byte(choices), fate = choose_byte(choices);
	const u64 flags = play->def.key_size && deed / 4 % 4 == 3 ? 1 + deed / 16 % 2 : BPF_ANY;
	const bool dies = fate % 4 == 3;
	struct map *map = play->writer->maps[0];
	struct sight sights[2] = { look(play, play->model) };
	u32 count;
	int err;

	value = deed % 4 ? value : 0;
	map_lock(map);
	err = operate(play->writer, key, value, flags);
	sights[1] = look(play, play->writer);
	count = map->ledger->undo_count;
	replay(play, count, dies ? choose_below(choices, count + 1) : count, sights);
	if (dies) {
		kill_writer(play);
		require(sees(play, &sights[0]), "sharing: a dead writer has left its mark");
		return;
	}
	map_unlock(map);
	require(err == operate(play->model, key, value, flags),
		"sharing: the model does not give %d", err);
	sights[0] = look(play, play->model);
	require(sees(play, &sights[0]), "sharing: the map differs from the model");
}

static void check_walk(struct play *play)
{
	u64 sums[2] = { 0 }, value;
	u8 key[KEY_SIZE];

	for (u32 i = 0; i < ARRAY_SIZE(sums); i++)
		for (u64 cursor = 0; !map_host_next((i ? play->reader : play->model)->maps[0],
						    &cursor, key, &value);)
			sums[i] += hash_bytes(value, key, play->def.key_size);
	require(sums[0] == sums[1], "sharing: a walk differs from the model's");
}

/* As prefixes they are nested and side by side, and as a hash's keys the secret makes many collide.
 */
static void choose_keys(struct play *play, struct random random)
{
	/* All but the first crowd a stride, so that a trie's lines overflow. */
	static const u32 masks[] = { 0x11c1c1f1, 0x0101e000, 0x0101e000, 0xe1e10000, 0xf1010000 };
	const u32 mask = random_pick(&random, masks);

	for (u32 i = 0; i < KEYS; i++) {
		const u32 host_bits = random_below(&random, random_percent(&random, 50) ? 33 : 6);
		const u32 words[] = { 32 - host_bits, random_u64(&random) & mask };

		memcpy(play->keys[i], words, sizeof(words));
		memcpy(play->probes[i], words, sizeof(words));
		if (play->def.kind == BPF_MAP_TYPE_LPM_TRIE && i % 8)
			play->probes[i][0] = 32;
		else if (play->def.kind != BPF_MAP_TYPE_LPM_TRIE)
			play->keys[i][0] = play->probes[i][0] = 0;
	}
	play->membership.secret[0] = random_below(&random, 2);
}

void fuzz_sharing(const u8 *bytes, size_t size)
{
	static const u32 kinds[] = { BPF_MAP_TYPE_HASH, BPF_MAP_TYPE_LPM_TRIE,
				     BPF_MAP_TYPE_LPM_TRIE, BPF_MAP_TYPE_QUEUE,
				     BPF_MAP_TYPE_STACK };
	struct choices choices = choices_of(bytes, MIN(size, MOST_STEPS * STEP_BYTES));
	struct play play = { .def = { .name = "m", .value_size = sizeof(u64), .lock_offset = -1 },
			     .object.maps = { &play.def, 1, 1 },
			     .commons = commons_create(),
			     .membership = { .cpus = 2, .program = 1 } };

	play.def.kind = choose_from(&choices, kinds);
	play.def.key_size = map_kind(play.def.kind)->key_size.max ? KEY_SIZE : 0;
	play.def.max_entries = 1 + choose_below(&choices, KEYS);
	if (play.def.kind == BPF_MAP_TYPE_LPM_TRIE && choose_rarely(&choices, 2))
		play.def.max_entries += 256; /* for a root of two bytes */
	choose_keys(&play, (struct random){ choose_bytes(&choices, 2) });
	play.writer = start(&play, true);
	play.reader = start(&play, true);
	play.model = start(&play, false);
	for (u64 value = 1; choices_left(&choices); value++) {
		take_step(&play, &choices, value);
		check_walk(&play);
	}
	instance_destroy(play.writer);
	instance_destroy(play.reader);
	instance_destroy(play.model);
	commons_destroy(play.commons);
}
