#include "jit/ir/ops.h"

#include "bytecode/insn.h"

#define AS_OP_INFO(name, text, result, operands, traits) \
	[OP_##name] = { text, traits, result, operands },
#define AS_COND_INFO(name, text, jump, negated, swapped, other_sign, traits) \
	[COND_##name] = { text, traits, jump, COND_##negated, COND_##swapped, COND_##other_sign },

const struct op_info ir_ops[OP_COUNT] = { IR_OPS(AS_OP_INFO) };
const struct cond_info ir_conds[COND_COUNT] = { IR_CONDS(AS_COND_INFO) };

enum cond cond_for_jump(u8 jump)
{
	for (u32 cond = COND_NONE + 1; cond < COND_COUNT; cond++)
		if (ir_conds[cond].jump == jump && !cond_is(cond, COND_NEGATES))
			return cond;
	return COND_NONE;
}
