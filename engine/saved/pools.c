/*
 * Hash maps, tries, string sets and system tables. Each element goes back in by an ordinary update,
 * which builds the index, after the pool has been set to hand out the number that it had.
 *
 * A shared pool hands out numbers as the other CPUs allow, so it keeps only their order.
 */
#include "engine/saved/elements.h"
#include "runtime/maps/hash.h"
#include "runtime/tables/viewed.h"

static bool is_viewed(const struct map *map)
{
	return map->class->init == viewed_init;
}

bool map_is_pooled(struct map *map)
{
	return is_viewed(map) || map->ops->next == pool_next;
}

static struct pooled_map *pooled_part(struct map *map)
{
	return (struct pooled_map *)(is_viewed(map) ? as_viewed(map)->views : map);
}

/* The collector and the timers still look at a removed value. Others leave no trace. */
static bool keeps_removed(const struct map *map)
{
	return map->area || map->def->has_timer;
}

static void save_removed(struct saving *saving, struct held_element *element,
			 const struct pool *pool)
{
	const struct map_def *def = element->map->def;

	for (u32 id = pool->tally->next_free; id; id = element_link(pool_element(pool, id))) {
		put_word(&saving->out, id);
		if (!keeps_removed(element->map))
			continue;
		memcpy(element->key, pool_element(pool, id)->key, def->key_size);
		memcpy(element->values, pool_value(pool, id), def->value_size);
		if (def->has_timer)
			memset(element->values + def->timer_offset, 0, TIMER_SIZE);
		element_complete(element, pool_value(pool, id));
		element_save(saving, element);
	}
}

void save_pool(struct saving *saving, struct held_element *element)
{
	struct map *map = element->map;
	const struct pool *pool = &pooled_part(map)->pool;
	const u32 hand = LOAD_ONCE(pool->tally->hand);
	u32 count = 0, passed = 0;

	while (count < map->def->max_entries && !saving->out.err && element_next(element)) {
		const u32 place = (u32)element->cursor;
		const u32 state = LOAD_ONCE(pool_element(pool, pool_holder(pool, place))->state);

		count++;
		passed += place <= hand;
		put_word(&saving->out,
			 pair_of(map->is_shared ? count : place,
				 map_has(map, MAP_EVICTS) && state == ELEMENT_IS_USED));
		element_save(saving, element);
	}
	put_word(&saving->out, 0);
	if (!map->is_shared)
		save_removed(saving, element, pool);
	put_word(&saving->out, 0);
	put_word(&saving->out, map->is_shared ? passed : hand);
	put_word(&saving->out, is_viewed(map) ? as_viewed(map)->cursor : 0);
}

void reset_pool(struct map *map)
{
	struct pool *pool = &pooled_part(map)->pool;

	if (map->is_shared)
		return;
	for (u32 id = 1; map->def->has_timer && id < pool->tally->end; id++)
		timer_forget(map, pool_value(pool, id));
	memset(pool->base, 0, pool->tally->end * pool->stride);
	*pool->tally = (struct pool_tally){ .end = 1 };
}

/* Makes the numbers below @end those that have been used, as growing that far would have. */
static bool use_numbers(struct word_reader *in, struct pooled_map *pooled, u32 end)
{
	const u32 entries = pooled->map.def->max_entries;
	struct pool *pool = &pooled->pool;
	const size_t start = (size_t)(pool->base - pool->memory.base);

	if (map_reserve(&pooled->map, MIN(end - 1, entries)) ||
	    extent_reach(&pool->memory, start + (MIN(end, entries) + (size_t)2) * pool->stride)) {
		words_fail(in, error_no_space(in->error, "map '%s'", pooled->map.def->name));
		return false;
	}
	pool->tally->end = MAX(pool->tally->end, end);
	return true;
}

static bool is_number(const struct map *map, u64 id)
{
	return id - 1 <= map->def->max_entries;
}

/* @word has the element's number, and above that whether it has been used lately. */
static void restore_live(struct restoring *restoring, struct held_element *element, u64 word)
{
	struct map *map = element->map;
	struct pooled_map *pooled = pooled_part(map);
	struct pool *pool = &pooled->pool;
	const u32 id = (u32)word, count = LOAD_ONCE(pool->tally->count);
	u8 *value;

	if (!map->is_shared &&
	    (!expect(&restoring->in,
		     is_number(map, id) && id >= pool->tally->end && count < map->def->max_entries,
		     "the elements of map '%s' are out of order", map->def->name) ||
	     !use_numbers(&restoring->in, pooled, id)))
		return;
	element_restore(restoring, element);
	(void)expect(&restoring->in, map->is_shared || pool->tally->count == count + 1,
		     "map '%s' has a key twice", map->def->name);
	value = word >> 32 && map_has(map, MAP_EVICTS) ? map->ops->find(map, element->key) : NULL;
	if (!value)
		return;
	__sync_bool_compare_and_swap(&((struct element *)(value - pool->value_offset))->state,
				     ELEMENT_IS_LIVE, ELEMENT_IS_USED);
}

/* Until the next is linked to it, a removed element leads to itself, and so is not taken twice. */
static void restore_removed(struct restoring *restoring, struct held_element *element, u32 id,
			    u32 *last)
{
	struct map *map = element->map;
	struct pooled_map *pooled = pooled_part(map);
	const struct pool *pool = &pooled->pool;

	if (!use_numbers(&restoring->in, pooled, id + 1) ||
	    !expect(&restoring->in, !pool_element(pool, id)->state, "map '%s' has an element twice",
		    map->def->name))
		return;
	pool_element(pool, id)->state = id << 1;
	if (*last)
		pool_element(pool, *last)->state = id << 1;
	else
		pool->tally->next_free = id;
	*last = id;
	if (!keeps_removed(map))
		return;
	memcpy(pool_element(pool, id)->key, element->key, map->def->key_size);
	map_store(map, pool_value(pool, id), element->values);
	element_restore_timer(restoring, element, pool_value(pool, id));
}

static void restore_free_list(struct restoring *restoring, struct held_element *element)
{
	struct map *map = element->map;
	const struct pool *pool = &pooled_part(map)->pool;
	struct word_reader *in = &restoring->in;
	u32 last = NO_ELEMENT, count = 0;

	for (u64 id; (id = take_at_most(in, map->def->max_entries + 1ULL, "an element's number"));
	     count++)
		if ((!keeps_removed(map) || element_read(restoring, element)) && !map->is_shared)
			restore_removed(restoring, element, (u32)id, &last);
	if (last)
		pool_element(pool, last)->state = 0;
	(void)expect(in, map->is_shared || pool->tally->count + count + 1 == pool->tally->end,
		     "map '%s' has lost an element", map->def->name);
}

static void restore_hand(struct map *map, u32 hand)
{
	struct pool *pool = &pooled_part(map)->pool;
	u32 place = 0;

	map_lock(map);
	for (u32 i = 0; map->is_shared && i < MIN(hand, pool->tally->count); i++)
		place = id_set_next(&pool->live, place);
	pool->tally->hand = map->is_shared ? place : hand;
	map_unlock(map);
}

void restore_pool(struct restoring *restoring, struct held_element *element)
{
	struct word_reader *in = &restoring->in;
	struct map *map = element->map;
	u64 cursor;

	for (u64 word; (word = take_word(in)) && element_read(restoring, element);)
		restore_live(restoring, element, word);
	restore_free_list(restoring, element);
	restore_hand(map, (u32)take_at_most(in, map->def->max_entries + 1ULL, "a map's hand"));
	cursor = take_word(in);
	if (is_viewed(map))
		as_viewed(map)->cursor = cursor;
}
