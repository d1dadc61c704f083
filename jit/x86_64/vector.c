/* Vector nodes as AVX2 instructions. */
#include "jit/x86_64/x86_64.h"

static void avx(struct emitter *e, enum x86_op op, u8 result, u8 a, struct rm b, s32 imm)
{
	x86_vex(&e->code, op, false, result, a, b, imm);
}

static void shift_by(struct emitter *e, enum x86_op op, u8 result, u8 value, s32 count)
{
	x86_vex(&e->code, op, false, 0, result, rm_register(value), count);
}

/* vpmuludq takes only the even lanes, so the odd ones are shifted there for a second product. */
static void emit_multiply_high(struct emitter *e, const struct node *node)
{
	const u8 odd = VECTOR_SCRATCH, even = SECOND_VECTOR_SCRATCH;

	shift_by(e, X86_VPSRLQ_IMM, odd, node->in[0], 32);
	shift_by(e, X86_VPSRLQ_IMM, even, node->in[1], 32);
	avx(e, X86_VPMULUDQ, odd, odd, rm_register(even), 0);
	avx(e, X86_VPMULUDQ, even, node->in[0], rm_register(node->in[1]), 0);
	shift_by(e, X86_VPSRLQ_IMM, even, even, 32);
	avx(e, X86_VPBLENDD, node->reg, even, rm_register(odd), 0xaa);
}

static void emit_binary(struct emitter *e, const struct node *node)
{
	static const enum x86_op ops[] = {
		[OP_ADD] = X86_VPADDD,
		[OP_SUB] = X86_VPSUBD,
		[OP_MUL] = X86_VPMULLD,
		[OP_AND] = X86_VPAND,
		[OP_OR] = X86_VPOR,
		[OP_XOR] = X86_VPXOR,
		[OP_SHL] = X86_VPSLLVD,
		[OP_SHR] = X86_VPSRLVD,
		[OP_SAR] = X86_VPSRAVD,
		[OP_ANDN] = X86_VPANDN,
		[OP_EQ] = X86_VPCMPEQD,
		[OP_GT] = X86_VPCMPGTD,
		[OP_MIN] = X86_VPMINSD,
		[OP_MAX] = X86_VPMAXSD,
		[OP_SHUFFLE] = X86_VPSHUFB,
		[OP_ADD_BYTES] = X86_VPADDB,
		[OP_ZIP_LOW32] = X86_VPUNPCKLDQ,
		[OP_ZIP_HIGH32] = X86_VPUNPCKHDQ,
		[OP_ZIP_LOW64] = X86_VPUNPCKLQDQ,
		[OP_ZIP_HIGH64] = X86_VPUNPCKHQDQ,
	};
	static const enum x86_op by_constant[] = {
		[OP_SHL] = X86_VPSLLD_IMM,
		[OP_SHR] = X86_VPSRLD_IMM,
		[OP_SAR] = X86_VPSRAD_IMM,
	};
	u32 count;

	if (node_is(node, IR_SHIFTS) && is_splat(node->args[1], &count))
		shift_by(e, by_constant[node->op], node->reg, node->in[0], (s32)count);
	else
		avx(e, ops[node->op], node->reg, node->in[0], x86_operand(e, node, 1), 0);
}

void x86_emit_vector(struct emitter *e, const struct node *node)
{
	switch (node->op) {
	case OP_MULHI:
		emit_multiply_high(e, node);
		break;
	case OP_BLEND:
		avx(e, X86_VPBLENDVB, node->reg, node->in[2], x86_operand(e, node, 1),
		    (node->in[0] & 15) << 4);
		break;
	case OP_TAKE_LANE:
		avx(e, X86_VPBLENDD, node->reg, node->in[0], x86_operand(e, node, 1),
		    0x11 << node->imm);
		break;
	case OP_LOAD:
		avx(e, X86_VLOAD, node->reg, 0, x86_address(e, node), 0);
		break;
	case OP_ROW:
		avx(e, X86_VLOAD_HALF, node->reg, 0, x86_address(e, node), 0);
		break;
	case OP_ROW_HIGH:
		avx(e, X86_VINSERTI128, node->reg, node->in[2], x86_address(e, node), 1);
		break;
	case OP_STORE:
		avx(e, X86_VSTORE, node->in[2], 0, x86_address(e, node), 0);
		break;
	case OP_BROADCAST:
		avx(e, X86_VMOVD, node->reg, 0, rm_register(node->in[0]), 0);
		avx(e, X86_VPBROADCASTD, node->reg, 0, rm_register(node->reg), 0);
		break;
	case OP_ANY:
		avx(e, X86_VMOVMSKPS, node->reg, 0, rm_register(node->in[0]), 0);
		break;
	default:
		emit_binary(e, node);
	}
}
