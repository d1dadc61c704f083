/*
 * Doubles in the builder. The targets differ in the bits of a NaN and in converting
 * what no integer holds, so those cases are settled here, as the runtime has them.
 */
#include "bytecode/abi/externs.h"
#include "jit/build/build.h"

#define INFINITY_BITS 0x7ff0000000000000ULL
#define TWO_TO_THE_63 0x43e0000000000000ULL

/* @yes if the magnitude of the double @x has bits above @bound, as a NaN's has; else @no. */
static struct node *if_above(struct ir *ir, struct node *x, u64 bound, struct node *yes,
			     struct node *no)
{
	struct node *unsigned_x = ir_with_const(ir, OP_SHL, TYPE_I64, x, 1);

	return ir_select(ir, COMPARE64(COND_UGT, unsigned_x, ir_const(ir, bound << 1)), yes, no);
}

static struct node *saturate(struct ir *ir, struct node *x, struct node *converted)
{
	struct node *sign = ir_with_const(ir, OP_SAR, TYPE_I64, x, 63);
	struct node *extreme = ir_with_const(ir, OP_XOR, TYPE_I64, sign, INT64_MAX);

	return if_above(ir, x, INFINITY_BITS, ir_const(ir, 0),
			if_above(ir, x, TWO_TO_THE_63 - 1, extreme, converted));
}

static enum op op_for(const struct helper *helper)
{
	switch (helper->id) {
	case EXTERN_FADD:
		return OP_FADD;
	case EXTERN_FSUB:
		return OP_FSUB;
	case EXTERN_FMUL:
		return OP_FMUL;
	case EXTERN_FDIV:
		return OP_FDIV;
	case EXTERN_FSQRT:
		return OP_FSQRT;
	case EXTERN_FLESS:
		return OP_FLESS;
	case EXTERN_FEQUAL:
		return OP_FEQUAL;
	case EXTERN_ITOF:
		return OP_ITOF;
	default:
		return OP_FTOI;
	}
}

struct node *build_double(struct builder *b, const struct helper *helper)
{
	const enum op op = op_for(helper);
	struct ir *ir = b->ir;
	struct node *result = helper->args[1] == ARG_NONE ?
				      ir_unary(ir, op, TYPE_I64, 0, b->vars[1]) :
				      ir_binary(ir, op, TYPE_I64, b->vars[1], b->vars[2]);

	switch (op) {
	case OP_FLESS:
	case OP_FEQUAL:
		return ir_with_const(ir, OP_AND, TYPE_I64, result, 1);
	case OP_ITOF:
		return result;
	case OP_FTOI:
		return saturate(ir, b->vars[1], result);
	default:
		return if_above(ir, result, INFINITY_BITS, ir_const(ir, CANONICAL_NAN), result);
	}
}
