/*
 * Lookups, counts and redirects as the loads, stores and calls of scalar code.
 *
 * A hash map is probed in line, where the key can stay in registers. In a shared one, only a hit
 * and an empty first bucket are sure without a fence. Any other outcome asks the map's finder.
 */
#include "jit/build/build.h"
#include "jit/opt/opt.h"
#include "runtime/maps/hash.h"

#define HASH_MEMBER(member) MEMBER(struct hash, member)
#define BUCKET_MEMBER(member) MEMBER(struct bucket, member)

struct lowering {
	struct ir *ir;
	struct node *key_room; /* which all calls share */
	/* Of the lookup at hand: */
	const struct node *lookup;
	struct block *found, *missed; /* may be one */
	struct node *result;	      /* a phi of the first */
};

static void give(struct lowering *l, struct node *id)
{
	ir_jump(l->ir, l->found);
	ir_phi_push(l->ir, l->result, id);
}

static void miss_if(struct lowering *l, struct comparison test)
{
	ir_leave_if(l->ir, test, l->missed);
	if (l->missed == l->found)
		ir_phi_push(l->ir, l->result, ir_const(l->ir, 0));
}

static void call_finder(struct lowering *l)
{
	const struct finder *finder = finder_of(l->lookup);
	struct ir *ir = l->ir;
	struct node *id;

	l->key_room = l->key_room ?: ir_local(ir, MAX_KEY_WORDS * sizeof(u32));
	for (u32 i = 0; i < l->lookup->arg_count; i++)
		ir_store(ir, l->key_room, (s64)(i * sizeof(u32)), sizeof(u32), l->lookup->args[i]);
	id = ir_low_bytes(ir,
			  ir_call(ir, (uintptr_t)finder->ops->find,
				  NODE_ARGS(ir_address(ir, finder->subject), l->key_room)),
			  sizeof(u32));
	if (l->missed != l->found)
		miss_if(l, COMPARE32(COND_EQ, id, ir_const(ir, 0)));
	give(l, id);
}

/* As hash_key() has it. */
static struct node *hash_code(struct ir *ir, const u64 *secret, const struct node *lookup)
{
	struct node *const zero = ir_const(ir, 0), *sum = zero;

	for (u32 i = 0; i < lookup->arg_count; i += 2) {
		struct node *halves[2];

		for (u32 at = i; at < i + 2; at++)
			halves[at - i] = ir_with_const(
				ir, OP_ADD, TYPE_I64,
				at < lookup->arg_count ?
					ir_low_bytes(ir, lookup->args[at], HASH_WORD) :
					zero,
				secret[at]);
		sum = ir_binary(ir, OP_ADD, TYPE_I64,
				ir_binary(ir, OP_MUL, TYPE_I64, halves[0], halves[1]), sum);
	}
	sum = ir_binary(ir, OP_XOR, TYPE_I64, sum, ir_with_const(ir, OP_SHR, TYPE_I64, sum, 32));
	sum = ir_with_const(ir, OP_MUL, TYPE_I64, sum, HASH_MULTIPLIER);
	return ir_with_const(ir, OP_SHR, TYPE_I64, sum, 32);
}

/* Zero if the key of element @id is the lookup's. What follows a key in its last word is not. */
static struct node *key_difference(struct lowering *l, const struct hash *hash, struct node *id)
{
	const u32 size = hash->base.map.def->key_size;
	struct ir *ir = l->ir;
	struct node *element = ir_indexed(ir, id, hash->base.pool.stride, hash->base.pool.base);
	struct node *difference = ir_const(ir, 0);

	for (u32 i = 0; i < l->lookup->arg_count; i++) {
		const u32 at = i * HASH_WORD;
		struct node *stored = ir_low_bytes(
			ir,
			ir_load(ir, element, (s64)offsetof(struct element, key) + at, HASH_WORD, 0),
			MIN(size - at, HASH_WORD));

		difference = ir_binary(ir, OP_OR, TYPE_I32,
				       ir_binary(ir, OP_XOR, TYPE_I32, stored, l->lookup->args[i]),
				       difference);
	}
	return difference;
}

static struct node *bucket_at(struct ir *ir, const struct hash *hash, struct node *at)
{
	struct node *const map = ir_address(ir, hash), *bucket;

	if (hash->base.map.is_shared)
		return ir_indexed(ir, ir_with_const(ir, OP_AND, TYPE_I32, at, hash->index.mask),
				  sizeof(struct bucket), hash->index.buckets);
	bucket = ir_binary(ir, OP_AND, TYPE_I32, at, ir_load(ir, map, HASH_MEMBER(index.mask), 0));
	return ir_binary(ir, OP_ADD, TYPE_I64, ir_load(ir, map, HASH_MEMBER(index.buckets), 0),
			 ir_with_const(ir, OP_MUL, TYPE_I64, bucket, sizeof(struct bucket)));
}

/* Leaves at an empty bucket, and otherwise gives its id and its hash, both of one moment. */
static struct node *read_shared_bucket(struct lowering *l, struct node *bucket,
				       struct comparison is_first, struct node **code)
{
	struct ir *ir = l->ir;
	struct node *const id = ir_with_const(
		ir, OP_SHR, TYPE_I64, *code = ir_load(ir, bucket, 0, sizeof(struct bucket), 0), 32);
	struct block *empty = ir_block(ir), *full;

	ir_leave_if(ir, COMPARE32(COND_EQ, id, ir_const(ir, 0)), empty);
	full = ir->cursor;
	ir->cursor = empty;
	miss_if(l, is_first);
	ir->cursor->cold = true;
	call_finder(l);
	ir->cursor = full;
	return id;
}

static void probe_in_line(struct lowering *l, const struct hash *hash)
{
	struct ir *ir = l->ir;
	struct node *const zero = ir_const(ir, 0);
	struct node *code = hash_code(ir, hash->base.map.instance->secret, l->lookup);
	struct block *head = ir_block(ir), *other = ir_block(ir);
	struct node *at = ir_phi(ir, head, TYPE_I64), *bucket, *id, *found_code;

	ir_jump(ir, head);
	ir_phi_push(ir, at, code);
	ir->cursor = head;
	bucket = bucket_at(ir, hash, at);
	if (hash->base.map.is_shared) {
		id = read_shared_bucket(l, bucket, COMPARE32(COND_EQ, at, code), &found_code);
	} else {
		id = ir_load(ir, bucket, BUCKET_MEMBER(id), 0);
		miss_if(l, COMPARE32(COND_EQ, id, zero));
		found_code = ir_load(ir, bucket, BUCKET_MEMBER(hash), 0);
	}
	ir_leave_if(ir, COMPARE32(COND_NE, found_code, code), other);
	ir_leave_if(ir, COMPARE32(COND_NE, key_difference(l, hash, id), zero), other);
	give(l, id);

	ir->cursor = other;
	other->cold = true;
	ir_phi_push(ir, at, ir_with_const(ir, OP_ADD, TYPE_I32, at, 1));
	ir_jump(ir, head);
}

static bool tests_for_none(const struct node *node, const struct node *lookup)
{
	return node->op == OP_BRANCH && node->cond == COND_EQ && node->args[0] == lookup &&
	       is_zero(node->args[1]);
}

/* Where the program tests the result at once, a hit and a miss each go their own way. */
static void lower_lookup(struct lowering *l, struct node *lookup)
{
	const struct finder *finder = finder_of(lookup);
	struct block *block = lookup->block;
	struct ir *ir = l->ir;

	resolve_args(lookup);
	l->lookup = lookup;
	if (finder->map && tests_for_none(lookup->next, lookup)) {
		l->missed = ir_split_edge(ir, block, 0);
		l->found = ir_split_edge(ir, block, 1);
		while (block->succ_count)
			ir_unlink(block, --block->succ_count);
		ir_remove(block->last);
	} else {
		l->missed = l->found = ir_block(ir);
		l->found->cold = block->cold;
		ir_move_tail(lookup->next, l->found);
	}
	l->result = ir_phi(ir, l->found, TYPE_I64);
	l->result->may_bits = lookup->may_bits;
	ir_replace(lookup, l->result);
	ir->cursor = block;
	if (finder->map && map_as_hash(finder->map))
		probe_in_line(l, map_as_hash(finder->map));
	else
		call_finder(l);
}

static void lower_count(struct ir *ir, struct node *count)
{
	const enum type type = count->bytes == 8 ? TYPE_I64 : TYPE_I32;
	struct node *old = ir_access(ir, count->args[0], count->imm, count->bytes, NULL);
	struct node *sum = ir_node(ir, OP_ADD, type, NODE_ARGS(old, count->args[2]));

	ir_insert(count->block, count, old);
	ir_insert(count->block, count, sum);
	count->op = OP_STORE;
	count->args[2] = sum;
}

static void lower_redirect(struct ir *ir, struct node *redirect)
{
	struct node *packet = ir_node(ir, OP_PACKET, TYPE_I64, 0, NULL);

	ir_insert(redirect->block, redirect, packet);
	ir_insert(redirect->block, redirect,
		  ir_access(ir, packet, PACKET_MEMBER(redirect), redirect->args[0]));
	ir_remove(redirect);
}

bool lower_to_scalar_code(struct ir *ir)
{
	struct lowering l = { .ir = ir };
	VEC(struct node *) lookups = { 0 };

	for_each_block(block, ir) {
		for_each_node(node, block) {
			if (node->op == OP_LOOKUP)
				vec_push(ir->arena, &lookups, node);
			else if (node->op == OP_COUNT_UP)
				lower_count(ir, node);
			else if (node->op == OP_REDIRECT)
				lower_redirect(ir, node);
			else if (node->op == OP_FETCH)
				ir_remove(node);
		}
	}
	vec_for_each(lookup, &lookups)
		lower_lookup(&l, *lookup);
	if (!lookups.count)
		return false;
	cfg_analyse(ir);
	remove_dead_nodes(ir);
	return true;
}
