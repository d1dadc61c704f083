/* Doubles, which live in general registers and visit the vector scratch registers for SSE2. */
#include "jit/x86_64/x86_64.h"

void x86_emit_double(struct emitter *e, const struct node *node)
{
	static const enum x86_op ops[] = {
		[OP_FADD] = X86_ADDSD,	 [OP_FSUB] = X86_SUBSD,	  [OP_FMUL] = X86_MULSD,
		[OP_FDIV] = X86_DIVSD,	 [OP_FSQRT] = X86_SQRTSD, [OP_FLESS] = X86_CMPSD,
		[OP_FEQUAL] = X86_CMPSD,
	};
	const u8 x = VECTOR_SCRATCH, y = node->arg_count == 2 ? SECOND_VECTOR_SCRATCH : x;
	struct code *code = &e->code;

	/* For a conversion to a double, this only cuts the dependence on what x held. */
	x86(code, X86_MOVQ_IN, true, x, rm_register(node->in[0]), 0);
	if (node->op == OP_FTOI) {
		x86(code, X86_CVTTSD2SI, true, node->reg, rm_register(x), 0);
		return;
	}
	if (y != x)
		x86(code, X86_MOVQ_IN, true, y, rm_register(node->in[1]), 0);
	if (node->op == OP_ITOF)
		x86(code, X86_CVTSI2SD, true, x, rm_register(node->in[0]), 0);
	else
		x86(code, ops[node->op], false, x, rm_register(y), node->op == OP_FLESS);
	x86(code, X86_MOVQ_OUT, true, x, rm_register(node->reg), 0);
}
