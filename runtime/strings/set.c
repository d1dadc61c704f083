#include "runtime/strings/set.h"

#include "runtime/maps/hash.h"

struct string_set {
	struct hash hash;
	const struct map_ops *hash_ops;
	struct matcher matcher;
	bool is_current;
	/* The matcher's. It grows with each string, so that a search cannot lack memory. */
	struct extent memory;
	size_t text_size; /* of a shared set, when the matcher was made */
	u64 moves;	  /* likewise */
};

static size_t matcher_size(size_t count, size_t text_size)
{
	return MATCHER_BASE_BYTES + TEXT_MARGIN + 2 * CACHE_LINE + text_size +
	       count * (sizeof(struct string) + MATCHER_BYTES_PER_STRING);
}

static size_t largest_matcher_size(const struct map_def *def)
{
	return matcher_size(def->max_entries, (size_t)def->max_entries * (def->key_size - 1));
}

static u32 count_of(const struct string_set *set)
{
	return set->hash.base.pool.tally->count;
}

static bool ignores_case(const struct map *map)
{
	return map->def->flags & KELP_F_NO_CASE;
}

/* False if the @given key has no possible length. */
static bool normalise(const struct map *map, const u8 *given, struct kelp_string *key)
{
	if (!given[0] || given[0] >= map->def->key_size)
		return false;
	*key = (struct kelp_string){ .length = given[0] };
	memcpy(key->text, given + 1, key->length);
	for (u32 i = 0; ignores_case(map) && i < key->length; i++)
		key->text[i] = (char)byte_in_lower_case(given[1 + i]);
	return true;
}

static void *set_find(struct map *map, const void *given)
{
	const struct string_set *set = (struct string_set *)map;
	struct kelp_string key;

	return normalise(map, given, &key) ? set->hash_ops->find(map, &key) : NULL;
}

static int add(struct string_set *set, const struct kelp_string *key, const void *stored)
{
	struct map *map = (struct map *)set;
	int err;

	if (count_of(set) == map->def->max_entries)
		return -E2BIG;
	ledger_note_move(map->ledger);
	err = map->is_shared ?
		      0 :
		      extent_reach(&set->memory,
				   matcher_size(count_of(set) + 1, set->text_size + key->length));
	err = err ?: set->hash_ops->update(map, key, stored, BPF_NOEXIST);
	if (err)
		return err;
	set->text_size += key->length;
	set->is_current = false;
	return 0;
}

/* A value changes in place, where the matcher points. */
static int set_update(struct map *map, const void *given, const void *stored, u64 flags)
{
	struct string_set *set = (struct string_set *)map;
	struct kelp_string key;
	u8 *value;
	int err;

	if (!normalise(map, given, &key))
		return -EINVAL;
	value = set->hash_ops->find(map, &key);
	err = map_flags_allow(flags, value);
	if (err || !value)
		return err ?: add(set, &key, stored);
	map_note_loss(map, value, stored);
	map_store(map, value, stored);
	return 0;
}

static int set_remove(struct map *map, const void *given)
{
	struct string_set *set = (struct string_set *)map;
	struct kelp_string key;

	if (!normalise(map, given, &key) || !set->hash_ops->find(map, &key))
		return -ENOENT;
	ledger_note_move(map->ledger);
	set->hash_ops->remove(map, &key);
	set->text_size -= key.length;
	set->is_current = false;
	return 0;
}

static void catch_up(struct string_set *set)
{
	struct map *map = (struct map *)set;

	set->moves = map->ledger->moves;
	set->text_size = 0;
	for (struct map_walk walk = { 0 }; map->ops->next(map, &walk);)
		set->text_size += *(const u8 *)walk.key;
}

static struct string *copy_strings(struct string_set *set, struct room *room)
{
	struct map *map = (struct map *)set;
	struct string *const strings = room_take(room, count_of(set) * sizeof(*strings));
	u8 *end = (u8 *)room_take(room, TEXT_MARGIN + set->text_size) + TEXT_MARGIN;
	struct map_walk walk = { 0 };

	for (u32 i = 0; map->ops->next(map, &walk); i++) {
		const u8 *key = walk.key;

		end = mempcpy(end, key + 1, key[0]);
		strings[i] = (struct string){ .end = end, .value = walk.value, .length = key[0] };
	}
	return strings;
}

static void make_matcher(struct string_set *set)
{
	struct map *map = (struct map *)set;
	struct room room = { set->memory.base };
	const struct string *strings;
	u32 count;

	map_lock(map);
	if (map->is_shared)
		catch_up(set);
	strings = copy_strings(set, &room);
	count = count_of(set);
	map_unlock(map);
	matcher_build(&set->matcher, strings, count, ignores_case(map), &room);
	set->is_current = true;
}

const struct matcher *string_set_matcher(struct map *map)
{
	struct string_set *set = (struct string_set *)map;

	if (unlikely(!set->is_current ||
		     (map->ledger && LOAD_ACQUIRE(map->ledger->moves) != set->moves)))
		make_matcher(set);
	return &set->matcher;
}

static void set_release(struct map *map)
{
	struct string_set *set = (struct string_set *)map;

	extent_close(&set->memory);
	set->hash_ops->release(map);
}

static u64 set_footprint(const struct map *map)
{
	return hash_class.footprint(map) + (map->is_shared ? 0 : largest_matcher_size(map->def));
}

static int set_init(struct map *map)
{
	static const struct map_ops ops = { .lookup = set_find,
					    .find = set_find,
					    .update = set_update,
					    .remove = set_remove,
					    .next = pool_next,
					    .release = set_release,
					    .memory = pool_memory };
	struct string_set *set = (struct string_set *)map;
	const size_t largest = largest_matcher_size(map->def);
	const int err = hash_class.init(map);

	set->hash_ops = map->ops;
	map->ops = &ops;
	map->finder = NULL;
	return err   ?:
		       extent_open(&set->memory, map->is_shared ? largest : matcher_size(0, 0),
				   largest);
}

const struct map_class string_set_class = { .size = sizeof(struct string_set),
					    .footprint = set_footprint,
					    .init = set_init,
					    .grows = true };
