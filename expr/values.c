/* Making the values of expr/tree.h. */
#include "expr/intern.h"

/* Each takes a slot of the stack. Any more are worked out where they are used. */
enum { MAX_SAVED = 24 };

_Static_assert(sizeof(struct value) == 8 + 3 * sizeof(void *), "a value has no padding");

const struct value *value_make(struct compiler *c, struct value value)
{
	return intern(c, &value, sizeof(value));
}

const struct value *value_number(struct compiler *c, u32 number)
{
	return value_make(c, (struct value){ .kind = VALUE_CONSTANT, .number = number });
}

const struct value *value_load(struct compiler *c, const struct value *base, u32 offset, u32 bytes)
{
	if (base && base->kind == VALUE_CONSTANT) {
		offset = (u32)MIN((u64)offset + base->number, KELP_MAX_PACKET);
		base = NULL;
	}
	return value_make(c, (struct value){ .kind = VALUE_LOAD,
					     .bytes = (u16)bytes,
					     .number = offset,
					     .left = base });
}

static u32 calculate(u32 a, enum alu_op op, u32 b)
{
	switch (op) {
	case ALU_ADD:
		return a + b;
	case ALU_SUB:
		return a - b;
	case ALU_MUL:
		return a * b;
	case ALU_DIV:
		return a / b;
	case ALU_MOD:
		return a % b;
	case ALU_AND:
		return a & b;
	case ALU_OR:
		return a | b;
	case ALU_XOR:
		return a ^ b;
	case ALU_LSH:
		return b < 32 ? a << b : 0;
	default:
		return b < 32 ? a >> b : 0;
	}
}

const struct value *value_alu(struct compiler *c, const struct value *left, enum alu_op op,
			      const struct value *right)
{
	const bool divides = op == ALU_DIV || op == ALU_MOD;
	const bool commutes = !divides && op != ALU_SUB && op != ALU_LSH && op != ALU_RSH;

	if (left->kind == VALUE_CONSTANT && right->kind == VALUE_CONSTANT &&
	    (right->number || !divides))
		return value_number(c, calculate(left->number, op, right->number));
	if (left->kind == VALUE_CONSTANT && commutes)
		SWAP(left, right);
	if (op == ALU_ADD && right->kind == VALUE_CONSTANT && !right->number)
		return left;
	return value_make(
		c, (struct value){ .kind = VALUE_ALU, .op = op, .left = left, .right = right });
}

const struct value *value_choice(struct compiler *c, const struct test *test,
				 const struct value *if_true, const struct value *otherwise)
{
	if (test->kind == TEST_TRUE || if_true == otherwise)
		return if_true;
	if (test->kind == TEST_FALSE)
		return otherwise;
	return value_make(c, (struct value){ .kind = VALUE_CHOICE,
					     .left = if_true,
					     .right = otherwise,
					     .test = test });
}

const struct value *value_header_length(struct compiler *c, const struct value *base, u32 offset)
{
	const struct value *words =
		value_alu(c, value_load(c, base, offset, 1), ALU_AND, value_number(c, 0xf));

	return value_alu(c, words, ALU_LSH, value_number(c, 2));
}

/* The left of @value if that is "left @op @number", or NULL. */
static const struct value *operand_of(const struct value *value, enum alu_op op, u32 number)
{
	const bool fits = value && value->kind == VALUE_ALU && value->op == op &&
			  value->right->kind == VALUE_CONSTANT && value->right->number == number;

	return fits ? value->left : NULL;
}

bool value_is_header_length(const struct value *value, u32 *offset)
{
	const struct value *length = value->kind == VALUE_SAVED ? value->left : value;
	const struct value *chosen =
		value->op && length->kind == VALUE_CHOICE ? length->left : length;
	const struct value *load = operand_of(operand_of(chosen, ALU_LSH, 2), ALU_AND, 0xf);

	if (!load || load->kind != VALUE_LOAD || load->left || load->bytes != 1)
		return false;
	*offset = load->number;
	return true;
}

static const struct value *save(struct compiler *c, const struct value *value, u8 usual)
{
	vec_for_each(saved, &c->saved)
		if ((*saved)->left == value && (*saved)->op == usual)
			return *saved;
	if (c->saved.count == MAX_SAVED || value->kind == VALUE_CONSTANT ||
	    value->kind == VALUE_SAVED)
		return value;
	vec_push(&c->arena, &c->saved,
		 value_make(c, (struct value){ .kind = VALUE_SAVED,
					       .op = usual,
					       .number = c->saved.count,
					       .left = value }));
	return vec_last(&c->saved);
}

const struct value *value_saved(struct compiler *c, const struct value *value)
{
	return save(c, value, 0);
}

const struct value *value_saved_index(struct compiler *c, const struct value *value, u8 usual)
{
	return save(c, value, usual);
}
