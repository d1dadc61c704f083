/*
 * Map lookups. Those of arrays and hash maps are made in line, where a key can
 * stay in registers, and a hit and a miss each go their own way afterwards.
 *
 * In a shared hash map, only a hit and an empty first bucket are sure without a fence. Any other
 * outcome asks the map's own lookup.
 */
#include "jit/build/build.h"
#include "runtime/maps/hash.h"

/* An IPv6 flow's tuple. A longer key would not fit the registers anyway. */
enum { MAX_INLINED_KEY = MAX_KEY_WORDS * HASH_WORD };

/* A lookup in line is dear to compile. Past so many copied instructions, all are called. */
enum { MOST_COPIES_IN_LINE = 1 << 16 };

#define HASH_MEMBER(member) MEMBER(struct hash, member)
#define BUCKET_MEMBER(member) MEMBER(struct bucket, member)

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

/* As hash_key() has it. */
static struct node *hash_code(struct ir *ir, const u64 *secret, struct node *const *words,
			      u32 count)
{
	struct node *sum = ir_const(ir, 0);

	for (u32 i = 0; i < count; i += 2) {
		struct node *even = ir_with_const(ir, OP_ADD, TYPE_I64, words[i], secret[i]);
		struct node *odd = ir_with_const(ir, OP_ADD, TYPE_I64, words[i + 1], secret[i + 1]);

		sum = ir_binary(ir, OP_ADD, TYPE_I64, ir_binary(ir, OP_MUL, TYPE_I64, even, odd),
				sum);
	}
	sum = ir_binary(ir, OP_XOR, TYPE_I64, sum, ir_with_const(ir, OP_SHR, TYPE_I64, sum, 32));
	sum = ir_with_const(ir, OP_MUL, TYPE_I64, sum, HASH_MULTIPLIER);
	return ir_with_const(ir, OP_SHR, TYPE_I64, sum, 32);
}

static struct node *element_at(struct ir *ir, struct node *index, size_t stride, const u8 *first)
{
	return ir_binary(ir, OP_ADD, TYPE_I64, ir_with_const(ir, OP_MUL, TYPE_I64, index, stride),
			 ir_address(ir, first));
}

/* Zero if the element's key is @words. */
static struct node *key_difference(struct builder *b, struct node *element, u32 size,
				   struct node *const *words)
{
	const struct key stored = {
		{ .regions = REGION_MAP_VALUE }, element, offsetof(struct element, key), size
	};
	struct node *difference = ir_const(b->ir, 0);

	for (u32 i = 0; i * HASH_WORD < size; i++)
		difference = ir_binary(
			b->ir, OP_OR, TYPE_I32,
			ir_binary(b->ir, OP_XOR, TYPE_I32, key_word(b, &stored, i), words[i]),
			difference);
	return difference;
}

static void leave_if(struct ir *ir, struct comparison test, struct block *to)
{
	struct block *onward = ir_block(ir);

	ir_branch(ir, test, to, onward);
	ir->cursor = onward;
}

/* Where a lookup goes that gives no value in line. */
struct no_value {
	struct join missed, unsure;
};

static struct node *bucket_at(struct ir *ir, const struct hash *hash, struct node *at)
{
	struct node *const map = ir_address(ir, hash), *bucket;

	if (hash->base.map.is_shared)
		return element_at(ir, ir_with_const(ir, OP_AND, TYPE_I32, at, hash->index.mask),
				  sizeof(struct bucket), (const u8 *)hash->index.buckets);
	bucket = ir_binary(ir, OP_AND, TYPE_I32, at, ir_load(ir, map, HASH_MEMBER(index.mask), 0));
	return ir_binary(ir, OP_ADD, TYPE_I64, ir_load(ir, map, HASH_MEMBER(index.buckets), 0),
			 ir_with_const(ir, OP_MUL, TYPE_I64, bucket, sizeof(struct bucket)));
}

/* Leaves at an empty bucket, and otherwise gives its id and its hash, both of one moment. */
static struct node *read_shared_bucket(struct builder *b, struct node *bucket,
				       struct comparison is_first, struct node **code,
				       struct no_value *ways)
{
	struct ir *ir = b->ir;
	struct node *const id = ir_with_const(
		ir, OP_SHR, TYPE_I64, *code = ir_load(ir, bucket, 0, sizeof(struct bucket), 0), 32);
	struct block *empty = ir_block(ir), *full;

	leave_if(ir, COMPARE32(COND_EQ, id, ir_const(ir, 0)), empty);
	full = ir->cursor;
	ir->cursor = empty;
	build_goto_if(b, is_first, &ways->missed);
	build_goto(b, &ways->unsure);
	ir->cursor = full;
	return id;
}

/* The index's linear probe. No variable changes in it, so its loop needs no join. */
static struct node *find_element(struct builder *b, const struct hash *hash,
				 struct node *const *words, struct no_value *ways)
{
	const struct pool *pool = &hash->base.pool;
	const u32 size = hash->base.map.def->key_size;
	struct ir *ir = b->ir;
	struct node *const map = ir_address(ir, hash), *const zero = ir_const(ir, 0);
	struct node *code =
		hash_code(ir, b->instance->secret, words, ALIGN_UP(size, HASH_WORD) / HASH_WORD);
	struct block *head = ir_block(ir), *other = ir_block(ir), *found;
	struct node *at = ir_phi(ir, head, TYPE_I64), *bucket, *id, *found_code, *element;

	if (pool_footprint(&hash->base.map) >= b->subject->scouted_bytes)
		ir_add_node(ir, ir_node(ir, OP_LOOKUP, TYPE_VOID, NODE_ARGS(code)))->imm = map->imm;
	ir_jump(ir, head);
	ir_phi_push(ir, at, code);
	ir->cursor = head;
	bucket = bucket_at(ir, hash, at);
	if (hash->base.map.is_shared) {
		id = read_shared_bucket(b, bucket, COMPARE32(COND_EQ, at, code), &found_code, ways);
	} else {
		id = ir_load(ir, bucket, BUCKET_MEMBER(id), 0);
		build_goto_if(b, COMPARE32(COND_EQ, id, zero), &ways->missed);
		found_code = ir_load(ir, bucket, BUCKET_MEMBER(hash), 0);
	}
	leave_if(ir, COMPARE32(COND_NE, found_code, code), other);
	element = element_at(ir, id, pool->stride, pool->base);
	leave_if(ir, COMPARE32(COND_NE, key_difference(b, element, size, words), zero), other);
	found = ir->cursor;

	ir->cursor = other;
	other->cold = true;
	ir_phi_push(ir, at, ir_with_const(ir, OP_ADD, TYPE_I32, at, 1));
	ir_jump(ir, head);
	ir->cursor = found;
	return element;
}

static struct node *hash_value(struct builder *b, const struct hash *hash, const struct key *key,
			       struct no_value *ways)
{
	struct node *words[MAX_KEY_WORDS], *element;

	for (u32 i = 0; i < MAX_KEY_WORDS; i++)
		words[i] = key_word(b, key, i);
	element = find_element(b, hash, words, ways);
	if (hash->evicts && hash->base.map.is_shared)
		build_goto_if(b,
			      COMPARE32(COND_NE,
					ir_load(b->ir, element, MEMBER(struct element, state), 0),
					ir_const(b->ir, ELEMENT_IS_USED)),
			      &ways->unsure);
	else if (hash->evicts)
		ir_store(b->ir, element, MEMBER(struct element, state),
			 ir_const(b->ir, ELEMENT_IS_USED));
	return ir_with_const(b->ir, OP_ADD, TYPE_I64, element, hash->base.pool.value_offset);
}

static struct node *array_value(struct builder *b, const struct map *map, const struct key *key,
				struct join *missed)
{
	struct node *index = key_word(b, key, 0);
	const u32 count = map->def->max_entries;

	if (index->may_bits >= count)
		build_goto_if(b, COMPARE32(COND_UGE, index, ir_const(b->ir, count)), missed);
	return element_at(b->ir, index, map->stride, map->values);
}

static struct node *call_lookup(struct builder *b, const struct map *map, const struct key *key)
{
	stack_lend(b, &key->where);
	return ir_call(b->ir, (uintptr_t)map->ops->lookup,
		       NODE_ARGS(ir_address(b->ir, map), key->pointer));
}

/* Ends at the cursor with a value, whether that was found in line or by a call. */
static struct node *settle_doubt(struct builder *b, const struct map *map, const struct key *key,
				 struct node *value, struct no_value *ways)
{
	struct node *const zero = ir_const(b->ir, 0);
	struct join found;

	join_init(b, &found, ALL_REGISTERS, false);
	b->vars[0] = value;
	build_goto(b, &found);
	build_enter(b, &ways->unsure);
	value = call_lookup(b, map, key);
	build_goto_if(b, COMPARE64(COND_EQ, value, zero), &ways->missed);
	b->vars[0] = value;
	build_goto(b, &found);
	build_enter(b, &found);
	return b->vars[0];
}

static void lookup_in_line(struct builder *b, const struct map *map, const struct key *key,
			   u32 next)
{
	const bool may_doubt = map->is_shared && !map->values;
	struct no_value ways;
	struct node *value;

	join_init(b, &ways.missed, ALL_REGISTERS, false);
	ways.missed.block->cold = map->values;
	if (may_doubt) {
		join_init(b, &ways.unsure, ALL_REGISTERS, false);
		ways.unsure.block->cold = true;
	}
	b->vars[0] = ir_const(b->ir, 0);
	value = map->values ? array_value(b, map, key, &ways.missed) :
			      hash_value(b, map_as_hash(map), key, &ways);
	if (may_doubt)
		value = settle_doubt(b, map, key, value, &ways);
	b->found = b->vars[0] = build_made_up_in_map(b, map, value);
	build_jump_to(b, next);
	b->found = NULL;
	if (build_enter(b, &ways.missed))
		build_jump_to(b, next);
}

void build_lookup(struct builder *b, const struct call_facts *call, u32 next)
{
	const struct map *map;
	struct key key;

	if (call->args[0].map == ANY_MAP || !b->ir->folds ||
	    b->facts->copied_insns > MOST_COPIES_IN_LINE) {
		b->vars[0] = build_helper_call(b, call);
		return;
	}
	map = b->instance->maps[call->args[0].map];
	key = (struct key){ call->args[1], b->vars[2], 0, map->def->key_size };
	if (map->values || (map_as_hash(map) && key.size <= MAX_INLINED_KEY))
		lookup_in_line(b, map, &key, next);
	else
		b->vars[0] = call_lookup(b, map, &key);
}
