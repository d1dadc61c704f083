/*
 * Map lookups. That of an array is arithmetic, and that of a map with a finder is one node. A hit
 * and a miss each go their own way afterwards.
 */
#include "jit/build/build.h"
#include "runtime/maps/hash.h"

/* A lookup in line is dear to compile. Past so many copied instructions, all are called. */
enum { MOST_COPIES_IN_LINE = 1 << 16 };

/* Some memory of a key's size. */
struct key {
	struct pointer_facts where;
	struct node *pointer;
	s16 offset;
	u32 size;
};

static struct node *key_bytes(struct builder *b, const struct key *key, u32 at, u32 bytes)
{
	struct pointer_facts where = key->where;

	if (where.end - where.begin == (s32)key->size) {
		where.begin += (s32)at;
		where.end = where.begin + (s32)bytes;
	}
	return place_read(
		b, (struct place){ &where, key->pointer, (s16)(key->offset + at), (u8)bytes });
}

/* As hash_word() has it. */
static struct node *key_word(struct builder *b, const struct key *key, u32 index)
{
	const u32 start = index * HASH_WORD, left = start < key->size ? key->size - start : 0;
	struct node *word = ir_const(b->ir, 0);
	u32 at = 0;

	for (u32 bytes = HASH_WORD; bytes; bytes /= 2) {
		if (!(MIN(left, HASH_WORD) & bytes))
			continue;
		word = ir_binary(b->ir, OP_OR, TYPE_I64, word,
				 ir_with_const(b->ir, OP_SHL, TYPE_I64,
					       key_bytes(b, key, start + at, bytes), at * 8ULL));
		at += bytes;
	}
	return word;
}

/* In a shared map that takes an atomic operation, which is due only once in a while. */
static void note_use(struct builder *b, const struct map *map, struct node *element)
{
	struct ir *ir = b->ir;
	struct node *const used = ir_const(ir, ELEMENT_IS_USED);
	struct join noted;

	if (!map->is_shared) {
		ir_store(ir, element, MEMBER(struct element, state), used);
		return;
	}
	join_init(b, &noted, ALL_REGISTERS, false);
	build_goto_if(
		b, COMPARE32(COND_EQ, ir_load(ir, element, MEMBER(struct element, state), 0), used),
		&noted);
	ir->cursor->cold = true;
	ir_call(ir, (uintptr_t)hash_note_shared_use, NODE_ARGS(element));
	build_goto(b, &noted);
	build_enter(b, &noted);
}

static struct node *pooled_value(struct builder *b, struct map *map, const struct key *key,
				 struct join *missed)
{
	const struct pool *pool = &((const struct pooled_map *)map)->pool;
	const u32 count = ALIGN_UP(key->size, HASH_WORD) / HASH_WORD;
	struct node *words[MAX_KEY_WORDS], *id, *element;

	for (u32 i = 0; i < count; i++)
		words[i] = key_word(b, key, i);
	id = ir_lookup(b->ir, &(struct finder){ map->finder, map, map }, count, words);
	id->effect = effect_of_lookup(b, map_bit(map->index));
	id->may_bits = UINT32_MAX >> __builtin_clz(pool_last_id(map));
	build_goto_if(b, COMPARE32(COND_EQ, id, ir_const(b->ir, 0)), missed);
	element = ir_indexed(b->ir, id, pool->stride, pool->base);
	if (map_has(map, MAP_EVICTS))
		note_use(b, map, element);
	return ir_with_const(b->ir, OP_ADD, TYPE_I64, element, pool->value_offset);
}

static struct node *index_into(struct builder *b, const struct map *map, const struct key *key,
			       struct join *missed)
{
	struct node *index = key_word(b, key, 0);
	const u32 count = map->def->max_entries;

	if (index->may_bits >= count)
		build_goto_if(b, COMPARE32(COND_UGE, index, ir_const(b->ir, count)), missed);
	return index;
}

/* No program can change a slot, so the load has no effect to tell of. */
static struct node *inner_map(struct builder *b, const struct map *map, const struct key *key,
			      struct join *missed)
{
	struct ir *ir = b->ir;
	struct node *slot =
		ir_indexed(ir, index_into(b, map, key, missed), SLOT_STRIDE, map_inner_slots(map));
	struct node *inner =
		ir_load(ir, slot, offsetof(struct map_link, target), sizeof(void *), NODE_IN_MAP);

	build_goto_if(b, COMPARE64(COND_EQ, inner, ir_const(ir, 0)), missed);
	return inner;
}

static struct node *value_in(struct builder *b, struct map *map, const struct key *key,
			     struct join *missed)
{
	if (map->values)
		return ir_indexed(b->ir, index_into(b, map, key, missed), map->stride, map->values);
	return map->finder ? pooled_value(b, map, key, missed) : inner_map(b, map, key, missed);
}

static void lookup_in_line(struct builder *b, struct map *map, const struct key *key, u32 next)
{
	struct join missed;
	struct node *value;

	join_init(b, &missed, ALL_REGISTERS, false);
	missed.block->cold = map->values;
	b->vars[0] = ir_const(b->ir, 0);
	value = value_in(b, map, key, &missed);
	b->found = b->vars[0] = build_made_up_in_map(b, map, value);
	build_jump_to(b, next);
	b->found = NULL;
	if (build_enter(b, &missed))
		build_jump_to(b, next);
}

static bool is_known_empty(const struct subject *subject, const struct map *map)
{
	if (map->values || !subject->feedback.maps || !subject->feedback.maps[map->index].is_empty)
		return false;
	subject->relies_on[map->index] = true;
	return true;
}

/* Lanes cannot look into a map that is chosen as the program runs, but they can fetch from it. */
static void hint_at_lookup(struct builder *b, const struct call_facts *call)
{
	const struct pointer_facts *where = &call->args[1];
	const struct key key = { *where, b->vars[2], 0, (u32)(where->end - where->begin) };
	struct node *words[MAP_WORDS + MAX_KEY_WORDS], *fetch;
	u32 count = MAP_WORDS;

	if (!b->subject->feedback.insns || b->subject->is_tail_target ||
	    where->regions != REGION_STACK || key.pointer->op != OP_FRAME ||
	    key.size > MAX_KEY_WORDS * HASH_WORD)
		return;
	words[0] = b->vars[1];
	words[1] = ir_with_const(b->ir, OP_SHR, TYPE_I64, b->vars[1], 32);
	for (; (count - MAP_WORDS) * HASH_WORD < key.size; count++)
		words[count] = key_word(b, &key, count - MAP_WORDS);
	fetch = ir_lookup(b->ir, &(struct finder){ .ops = &any_map_fetcher }, count, words);
	fetch->op = OP_FETCH;
	fetch->type = TYPE_VOID;
}

void build_lookup(struct builder *b, const struct call_facts *call, u32 next)
{
	struct map *map;
	struct key key;

	if (call->args[0].map == ANY_MAP && b->ir->folds)
		hint_at_lookup(b, call);
	if (call->args[0].map == ANY_MAP || !b->ir->folds ||
	    b->facts->copied_insns > MOST_COPIES_IN_LINE) {
		b->vars[0] = build_helper_call(b, call);
		return;
	}
	map = b->instance->maps[call->args[0].map];
	key = (struct key){ call->args[1], b->vars[2], 0, map->def->key_size };
	if (is_known_empty(b->subject, map)) {
		b->vars[0] = ir_const(b->ir, 0);
		build_jump_to(b, next);
	} else if (map->values || map->finder ||
		   (map_inner_slots(map) && !b->facts->makes_up_addresses)) {
		lookup_in_line(b, map, &key, next);
	} else {
		stack_lend(b, &key.where);
		b->vars[0] = ir_call(b->ir, (uintptr_t)map->ops->lookup,
				     NODE_ARGS(ir_address(b->ir, map), key.pointer));
		b->vars[0]->effect = effect_of_helper(b, call);
	}
}
