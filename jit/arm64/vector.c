/* Vector nodes as NEON instructions. */
#include "jit/arm64/arm64.h"

static void neon(struct emitter *e, enum a64_fixed_op op, u8 d, u8 n, u8 m)
{
	a64(&e->code, a64_fixed(op, d, n, m));
}

static void move(struct emitter *e, u8 to, u8 from)
{
	if (to != from)
		neon(e, A64_V_ORR, to, from, from);
}

/* Each of the three selecting instructions overwrites a different operand. */
static void emit_blend(struct emitter *e, const struct node *node)
{
	const u8 mask = node->in[0], yes = node->in[1], no = node->in[2];

	if (node->reg == no) {
		neon(e, A64_V_BIT, no, yes, mask);
	} else if (node->reg == yes) {
		neon(e, A64_V_BIF, yes, no, mask);
	} else {
		move(e, node->reg, mask);
		neon(e, A64_V_BSL, node->reg, yes, no);
	}
}

/* A shift by a register goes right for a negative count. */
static void emit_shift(struct emitter *e, const struct node *node)
{
	u8 counts = node->in[1];
	u32 count;

	if (is_splat(node->args[1], &count)) {
		a64(&e->code,
		    a64_vector_shift_imm(a64_shift_for(node->op), node->reg, node->in[0], count));
		return;
	}
	if (node->op != OP_SHL) {
		a64(&e->code, a64_unary(A64_V_NEG, VECTOR_SCRATCH, counts));
		counts = VECTOR_SCRATCH;
	}
	neon(e, node->op == OP_SAR ? A64_V_SSHL : A64_V_USHL, node->reg, node->in[0], counts);
}

static void emit_take_lane(struct emitter *e, const struct node *node)
{
	u8 source = node->in[1];

	if (source == node->reg) {
		move(e, VECTOR_SCRATCH, source);
		source = VECTOR_SCRATCH;
	}
	move(e, node->reg, node->in[0]);
	a64(&e->code, a64_vector_take_lane(node->reg, source, (u32)node->imm));
}

void a64_emit_vector(struct emitter *e, const struct node *node)
{
	static const enum a64_fixed_op ops[] = {
		[OP_SUB] = A64_V_SUB,		[OP_MUL] = A64_V_MUL,
		[OP_AND] = A64_V_AND,		[OP_OR] = A64_V_ORR,
		[OP_XOR] = A64_V_EOR,		[OP_EQ] = A64_V_CMEQ,
		[OP_MIN] = A64_V_SMIN,		[OP_MAX] = A64_V_SMAX,
		[OP_SHUFFLE] = A64_V_TBL,	[OP_ADD_BYTES] = A64_V_ADD_BYTES,
		[OP_ZIP_LOW32] = A64_V_ZIP1_32, [OP_ZIP_HIGH32] = A64_V_ZIP2_32,
		[OP_ZIP_LOW64] = A64_V_ZIP1_64, [OP_ZIP_HIGH64] = A64_V_ZIP2_64,
	};

	switch (node->op) {
	case OP_MULHI:
		neon(e, A64_V_UMULL, SECOND_VECTOR_SCRATCH, node->in[0], node->in[1]);
		neon(e, A64_V_UMULL2, VECTOR_SCRATCH, node->in[0], node->in[1]);
		neon(e, A64_V_UZP2_32, node->reg, SECOND_VECTOR_SCRATCH, VECTOR_SCRATCH);
		break;
	case OP_SHL:
	case OP_SHR:
	case OP_SAR:
		emit_shift(e, node);
		break;
	case OP_ADD:
		a64(&e->code, node->arg_count == 1 ?
				      a64_unary(A64_V_UADDLP, node->reg, node->in[0]) :
				      a64_fixed(A64_V_ADD, node->reg, node->in[0], node->in[1]));
		break;
	case OP_BSWAP:
		a64(&e->code, a64_unary(A64_V_REV32, node->reg, node->in[0]));
		break;
	case OP_GT:
		neon(e, node->cond == COND_UGT ? A64_V_CMHI : A64_V_CMGT, node->reg, node->in[0],
		     node->in[1]);
		break;
	case OP_ANDN:
		neon(e, A64_V_BIC, node->reg, node->in[1], node->in[0]);
		break;
	case OP_BLEND:
		emit_blend(e, node);
		break;
	case OP_TAKE_LANE:
		emit_take_lane(e, node);
		break;
	case OP_BROADCAST:
		a64(&e->code, a64_unary(A64_V_DUP, node->reg, node->in[0]));
		break;
	case OP_ANY:
		a64(&e->code, a64_unary(A64_V_UMAXV, VECTOR_SCRATCH, node->in[0]));
		a64(&e->code, a64_unary(A64_V_TO_GENERAL, node->reg, VECTOR_SCRATCH));
		break;
	default:
		neon(e, ops[node->op], node->reg, node->in[0], node->in[1]);
	}
}
