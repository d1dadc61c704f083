/* Checksums: loops that only add, or or xor the elements of an array, a vector at a time. */
#include "jit/opt/unroll.h"

/* A lane takes less than 1 << 17 from each group, so this many cannot overflow it. */
enum { MAX_GROUPS = 1 << 15 };

/* A load whose address is "cursor + base", and moves on by its own size each round. */
struct element {
	const struct node *load, *cursor;
	struct node *base;
};

static bool is_cursor(const struct unroller *u, const struct node *node, u32 bytes)
{
	return node->op == OP_PHI && node->block == u->loop->header &&
	       adds_constant(node->args[u->latch], bytes) && node->args[u->latch]->args[0] == node;
}

/* What @total takes in each round, if that is a load; the rest is not checked. */
static struct element element_of(const struct unroller *u, const struct node *total)
{
	const struct node *next = total->args[u->latch], *load = next->args[next->args[0] == total];
	const struct node *address = load->op == OP_LOAD ? load->args[0] : load;
	bool side;

	if (address->op != OP_ADD || address->type != TYPE_I64)
		return (struct element){ load, address, ir_const(u->ir, 0) };
	side = is_inside(u, address->args[1]->block);
	return (struct element){ load, address->args[side], address->args[!side] };
}

/* The size of the elements that @total takes, or 0 if lanes cannot total them. */
static u32 totalled_size(const struct unroller *u, const struct node *total)
{
	const struct element element = element_of(u, total);
	const struct node *next = total->args[u->latch], *load = element.load;

	if (load->op != OP_LOAD || !is_inside(u, load->block) || load->bytes == 8 ||
	    (load->bytes == 4 && next->op == OP_ADD && next->type == TYPE_I64) ||
	    !is_cursor(u, element.cursor, 8) || is_inside(u, element.base->block))
		return 0;
	return element.cursor->args[u->latch]->args[1]->imm == load->bytes ? load->bytes : 0;
}

/* The size of the elements, or 0 unless the loop has only cursors and totals of that size. */
static u32 element_size(const struct unroller *u)
{
	u32 size = 0;

	for_each_loop_block(block, u)
		if (block->succ_count == 2 && is_inside(u, block->succs[0].block) &&
		    is_inside(u, block->succs[1].block))
			return 0;
	for_each_phi(phi, u->loop->header) {
		const u32 own = is_total(u, phi) ? totalled_size(u, phi) : 0;

		if (is_cursor(u, phi, 4))
			continue;
		if (!own || (size && size != own))
			return 0;
		size = own;
	}
	return size;
}

static struct node *load_vector(struct unroller *u, struct element element, u32 vector_bytes)
{
	struct ir *ir = u->ir;
	struct node *address =
		ir_binary(ir, OP_ADD, TYPE_I64, u->copies[element.cursor->id], element.base);
	struct node *vector = NULL;

	for (u32 at = 0; at < vector_bytes; at += HALF_BYTES)
		vector = ir_row(
			ir,
			ir_with_const(ir, OP_ADD, TYPE_I64, address, (u64)element.load->imm + at),
			vector);
	return vector;
}

/* Each lane totals the elements that its four bytes hold. */
static struct node *next_lanes(struct unroller *u, const struct node *total, u32 vector_bytes)
{
	const enum op op = total->args[u->latch]->op;
	struct node *vector, *part = ir_splat(u->ir, 0);
	const struct element element = element_of(u, total);
	u32 bits;

	vector = load_vector(u, element, vector_bytes);
	bits = element.load->bytes * 8U;
	for (u32 shift = 0; shift < 32; shift += bits) {
		struct node *one = ir_with_const(u->ir, OP_SHR, TYPE_VECTOR, vector, shift);

		if (shift + bits < 32)
			one = ir_with_const(u->ir, OP_AND, TYPE_VECTOR, one, low_mask(bits));
		part = ir_binary(u->ir, op, TYPE_VECTOR, part, one);
	}
	return ir_binary(u->ir, op, TYPE_VECTOR, u->copies[total->id], part);
}

static struct node *combine_lanes(struct unroller *u, const struct node *total, struct node *lanes,
				  u32 vector_bytes)
{
	const struct node *next = total->args[u->latch];
	struct node *memory = ir_local(u->ir, vector_bytes), *result = total->args[u->entry];

	ir_store(u->ir, memory, 0, (u8)vector_bytes, lanes);
	for (u32 at = 0; at < vector_bytes; at += 4)
		result = ir_binary(u->ir, next->op, next->type, result,
				   ir_load(u->ir, memory, at, 4, 0));
	return result;
}

bool total_in_vectors(struct unroller *u, u32 vector_bytes)
{
	const u32 size = u->has_effects || u->has_other_exits ? 0 : element_size(u);
	struct node *ends[MAX_LOOP_NODES], **end = ends;
	struct ir *ir = u->ir;

	if (!size)
		return false;
	u->factor = vector_bytes / size;
	begin_groups(u, MAX_GROUPS);
	for_each_phi(phi, u->loop->header)
		u->copies[phi->id] =
			group_phi(u, is_total(u, phi) ? ir_splat(ir, 0) : phi->args[u->entry]);
	/* Cursors move after all the loads, so that they can do so in place. */
	for_each_phi(phi, u->loop->header)
		*end++ = is_total(u, phi) ? next_lanes(u, phi, vector_bytes) : NULL;
	end = ends;
	for_each_phi(phi, u->loop->header) {
		const struct node *next = phi->args[u->latch];

		if (!*end)
			*end = ir_with_const(ir, OP_ADD, next->type, u->copies[phi->id],
					     (u64)next->args[1]->imm * u->factor);
		ir_phi_push(ir, u->copies[phi->id], *end++);
	}
	end_groups(u);
	end = ends;
	for_each_phi(phi, u->loop->header) {
		if (is_total(u, phi))
			*end = combine_lanes(u, phi, *end, vector_bytes);
		end++;
	}
	resume_loop(u, ends);
	return true;
}
