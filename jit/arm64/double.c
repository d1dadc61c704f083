/* Doubles, which live in general registers and visit the vector scratch registers. */
#include "jit/arm64/arm64.h"

void a64_emit_double(struct emitter *e, const struct node *node)
{
	static const enum a64_fixed_op ops[OP_COUNT] = {
		[OP_FADD] = A64_FADD, [OP_FSUB] = A64_FSUB,    [OP_FMUL] = A64_FMUL,
		[OP_FDIV] = A64_FDIV, [OP_FEQUAL] = A64_FCMEQ,
	};
	const u8 x = VECTOR_SCRATCH, y = SECOND_VECTOR_SCRATCH;
	struct code *code = &e->code;

	a64(code, a64_unary(node->op == OP_ITOF ? A64_SCVTF : A64_FMOV_IN, x, node->in[0]));
	if (node->arg_count == 2)
		a64(code, a64_unary(A64_FMOV_IN, y, node->in[1]));
	if (node->op == OP_FSQRT)
		a64(code, a64_unary(A64_FSQRT, x, x));
	else if (node->op == OP_FLESS)
		a64(code, a64_fixed(A64_FCMGT, x, y, x));
	else if (node->arg_count == 2)
		a64(code, a64_fixed(ops[node->op], x, x, y));
	a64(code, a64_unary(node->op == OP_FTOI ? A64_FCVTZS : A64_FMOV_OUT, node->reg, x));
}
