/*
 * The ARM64 back end, for AAPCS64.
 *
 *	x0-x15		allocated
 *	x16		scratch for addresses and calls
 *	x17		scratch for values
 *	x18		the platform's; never touched
 *	x19-x28		allocated; saved if used
 *	x29, x30	a frame record, in functions that call
 *	v0-v7, v16-v29	allocated; v8-v15 would have to be saved
 *	v30, v31	scratch
 */
#pragma once

#include "jit/arm64/encode.h"
#include "jit/backend/target.h"

enum {
	SCRATCH = X17,
	VECTOR_SCRATCH = FIRST_VECTOR_REGISTER + 31,
	SECOND_VECTOR_SCRATCH = FIRST_VECTOR_REGISTER + 30,
};

/* An operand without a register is zero. */
static inline u8 a64_input(const struct node *node, u32 arg)
{
	return node->in[arg] == NO_REGISTER ? ZR : node->in[arg];
}

/* The bytes of an access, as far as its encoding goes. */
static inline u32 a64_access_bytes(const struct node *access)
{
	return access->op == OP_ROW ? HALF_BYTES : access->op == OP_PREFETCH ? 8 : access->bytes;
}

/* A split takes two instructions. So does a constant of 16 bits, which may also outlast a loop. */
static inline bool a64_is_best_added(s64 value)
{
	return a64_fits_add(value) || (a64_fits_split(value) && (u64)value > UINT16_MAX);
}

static inline enum a64_shift a64_shift_for(enum op op)
{
	return op == OP_SHR    ? A64_LSR :
	       op == OP_SAR    ? A64_ASR :
	       op == OP_ROTATE ? A64_ROR :
				 A64_LSL;
}

/*
 * combine.c leaves these forms, which only this back end reads:
 *
 *	add, sub	shift is OP_MUL: the second operand is args[1] * args[2]
 *	add, sub	shift is OP_AND or OP_SEXT: it is args[1]'s low bytes, extended
 *	shr		with a scale: only that many bits are kept
 *	mulhi		the result is shifted right by scale
 *	store		with args[3]: that is stored next, just above
 *	gt		cond is COND_UGT: unsigned lanes
 *	add		of one vector: the two halves of each lane
 *	bswap		of a vector: each lane is swapped
 */
void a64_combine(struct ir *ir, const u8 *uses);

bool a64_scalar_takes(const struct node *node, u32 arg);
void a64_emit_scalar(struct emitter *e, const struct node *node);
void a64_emit_vector(struct emitter *e, const struct node *node);
void a64_emit_double(struct emitter *e, const struct node *node);

/* access.c */

void a64_emit_access(struct emitter *e, const struct node *node);

/* Whether an earlier access has already made the addition @node, by post-indexing. */
bool a64_is_done_by_access(const struct node *node);

/* compare.c */

bool a64_comparison_takes(const struct node *node);

/* Sets the flags, and returns the condition code that then means @cond. */
enum a64_condition a64_compare(struct emitter *e, const struct node *node, enum cond cond);
void a64_emit_branch(struct emitter *e, struct test test, u32 label);
bool a64_emit_either(struct emitter *e, struct test first, struct test second, bool negate,
		     u32 label);
