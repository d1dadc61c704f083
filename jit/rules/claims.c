/*
 * From the outcome of a test to terms. What the outcome claims of a formula is passed down through
 * the operations that bring in a rule's constants, so that all rules come to speak of the same
 * fields.
 */
#include "bytecode/semantics.h"
#include "jit/rules/loop.h"

enum { MAX_CLAIMS = 64 }; /* for one test */

struct claimer {
	struct rule_loop *loop;
	struct ir *bench;
	const struct box *box;
	u32 claims;
};

static void add_term(struct claimer *c, struct node *formula, struct term term)
{
	term.field = field_for(c->loop, formula);
	if (term.field != NO_FIELD)
		c->box = box_with(c->bench->arena, c->box, term);
}

static bool has_constant(const struct node *node)
{
	return node_is(node, IR_INTEGER) && is_const(node->args[1]);
}

static void claim_bits(struct claimer *c, struct node *node, u64 mask, u64 bits);

/* A bit that is 0 is so in both operands, and one that is 1 is so in the only one that may have it.
 */
static void claim_bits_of_or(struct claimer *c, const struct node *node, u64 mask, u64 bits)
{
	for (u32 i = 0; i < 2; i++)
		claim_bits(c, node->args[i], mask & ~(bits & node->args[!i]->may_bits), bits);
}

/* False for an operation that is not one to look through. */
static bool claim_bits_of_operand(struct claimer *c, const struct node *node, u64 mask, u64 bits)
{
	const unsigned width = type_bits(node->type);
	const u64 constant = (u64)node->args[1]->imm, count = constant % width;

	if (node->op == OP_AND)
		claim_bits(c, node->args[0], mask & constant, bits);
	else if (node->op == OP_XOR)
		claim_bits(c, node->args[0], mask, bits ^ constant);
	else if (node->op == OP_SHL)
		claim_bits(c, node->args[0], mask >> count, bits >> count);
	else if (node_is(node, IR_SHIFTS))
		claim_bits(c, node->args[0], mask << count & low_mask(width), bits << count);
	else
		return false;
	return true;
}

/* @node has the @bits under @mask. */
static void claim_bits(struct claimer *c, struct node *node, u64 mask, u64 bits)
{
	const unsigned kept = node->bytes * 8U;

	bits &= mask;
	mask &= node->may_bits;
	if (bits & ~mask)
		c->box = NULL;
	if (!c->box || !mask || node_is(node, IR_FLOATS) || ++c->claims > MAX_CLAIMS)
		return;
	if (node->op == OP_OR)
		claim_bits_of_or(c, node, mask, bits);
	else if (node->op == OP_BSWAP)
		claim_bits(c, node->args[0], swap_bytes(mask, kept), swap_bytes(bits, kept));
	else if (node->op == OP_SEXT)
		claim_bits(c, node->args[0], mask & low_mask(kept), bits);
	else if (!has_constant(node) || !claim_bits_of_operand(c, node, mask, bits))
		add_term(c, node,
			 (struct term){ .min = bits,
					.max = bits | (node->may_bits & ~mask),
					.mask = mask,
					.bits = bits });
}

/* The low @width bits of a value are from @first to @last, around the end if that is less. */
struct range {
	unsigned width;
	u64 first, last;
};

static void claim_range(struct claimer *c, struct node *node, struct range range);

/* The width to which @node cuts a sum, or 0. */
static unsigned width_of_sum(const struct node *node)
{
	const u64 mask = has_constant(node) ? (u64)node->args[1]->imm : 0;

	if (node->op != OP_AND || !mask || mask & (mask + 1) || node->args[0]->op != OP_ADD)
		return 0;
	return MIN((unsigned)__builtin_popcountll(mask), type_bits(node->type));
}

/* The range does not wrap, and leaves out some of what @node may be. */
static void claim_interval(struct claimer *c, struct node *node, struct range range)
{
	const u64 all = low_mask(range.width), differing = range.first ^ range.last;
	const unsigned narrower = width_of_sum(node);

	if (narrower && narrower <= range.width)
		claim_range(c, node->args[0], (struct range){ narrower, range.first, range.last });
	else if (!differing)
		claim_bits(c, node, all, range.first);
	else if (node->op == OP_XOR && has_constant(node))
		claim_bits(c, node, all & ~(~0ULL >> __builtin_clzll(differing)), range.first);
	else
		add_term(c, ir_with_const(c->bench, OP_AND, TYPE_I64, node, all),
			 (struct term){ .min = range.first, .max = range.last });
}

static void claim_range(struct claimer *c, struct node *node, struct range range)
{
	const u64 all = low_mask(range.width), most = node->may_bits & all;

	if (node_is(node, IR_FLOATS) || ++c->claims > MAX_CLAIMS)
		return;
	if (node->op == OP_ADD && has_constant(node) && type_bits(node->type) >= range.width) {
		range.first = (range.first - (u64)node->args[1]->imm) & all;
		range.last = (range.last - (u64)node->args[1]->imm) & all;
		claim_range(c, node->args[0], range);
		return;
	}
	if (range.first > range.last && range.first <= most)
		return;
	range.first = range.first > range.last ? 0 : range.first;
	range.last = MIN(range.last, most);
	if (range.first > range.last)
		c->box = NULL;
	else if (range.first || range.last < most)
		claim_interval(c, node, range);
}

/* A test that no value passes gives the range of all. */
static struct range range_where(enum cond cond, unsigned width, u64 constant)
{
	const u64 all = low_mask(width), least = cond_is_signed(cond) ? BIT(width - 1) : 0;
	const u64 most = (least - 1) & all, before = (constant - 1) & all;
	const u64 after = (constant + 1) & all;

	switch (cond_with_sign(cond, false)) {
	case COND_EQ:
		return (struct range){ width, constant, constant };
	case COND_NE:
		return (struct range){ width, after, before };
	case COND_ULT:
		return (struct range){ width, least, before };
	case COND_ULE:
		return (struct range){ width, least, constant };
	case COND_UGT:
		return (struct range){ width, after, most };
	default:
		return (struct range){ width, constant, most };
	}
}

static void claim_test(struct claimer *c, struct comparison test)
{
	const unsigned width = test.bytes * 8U;
	const u64 constant = (u64)test.b->imm & low_mask(width),
		  tested = constant & test.a->may_bits;

	if (test.cond == COND_CLEAR)
		claim_bits(c, test.a, constant, 0);
	else if (test.cond != COND_TEST)
		claim_range(c, test.a, range_where(test.cond, width, constant));
	else if (__builtin_popcountll(tested) == 1)
		claim_bits(c, test.a, tested, tested);
	else if (tested == test.a->may_bits)
		claim_range(c, test.a, range_where(COND_NE, width, 0));
}

const struct box *box_where(struct rule_loop *loop, struct ir *bench, struct comparison test)
{
	struct claimer c = { loop, bench, &whole_box, 0 };

	if (is_const(test.b))
		claim_test(&c, test);
	return c.box;
}
