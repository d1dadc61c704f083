/*
 * The x86-64 back end, for the System V ABI.
 *
 *	rax		scratch, and a call's result
 *	rbx, rbp, r12-r15	allocated; saved if used
 *	the others but rsp	allocated
 *	ymm14, ymm15	scratch
 *
 * Instructions that insist on rcx or rdx park its value in the red zone.
 */
#pragma once

#include "jit/backend/target.h"
#include "jit/x86_64/encode.h"

enum {
	SCRATCH = RAX,
	VECTOR_SCRATCH = FIRST_VECTOR_REGISTER + 15,
	SECOND_VECTOR_SCRATCH = FIRST_VECTOR_REGISTER + 14,
	FEATURE_BMI2 = 1 << 0,
};

/*
 * Whether @node is a constant that may stand in an instruction of that width.
 * Any wider than 16 bits is read from the pool, which is not executable, so a
 * program cannot plant machine code of its choosing.
 */
static inline bool is_immediate(const struct node *node, bool wide)
{
	const s64 value = wide ? node->imm : (s32)node->imm;

	return is_const(node) && value >= INT16_MIN && value <= UINT16_MAX;
}

/* Operand @arg of @node: its register, or its constant in the pool. */
struct rm x86_operand(struct emitter *e, const struct node *node, u32 arg);
struct rm x86_address(const struct emitter *e, const struct node *access);

/* Leaves the flags alone. */
void x86_constant(struct emitter *e, u8 to, const struct node *constant);

void x86_emit_scalar(struct emitter *e, const struct node *node);
void x86_emit_branch(struct emitter *e, struct test test, u32 label);
bool x86_emit_either(struct emitter *e, struct test first, struct test second, bool negate,
		     u32 label);
void x86_emit_vector(struct emitter *e, const struct node *node);
void x86_emit_double(struct emitter *e, const struct node *node);
