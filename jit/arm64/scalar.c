/* Scalar nodes as ARM64 instructions. A result may share its register with any operand. */
#include "jit/arm64/arm64.h"

static bool is_wide(const struct node *node)
{
	return node->type == TYPE_I64;
}

/* The constant that an addition or a subtraction adds. */
static s64 addend(const struct node *node)
{
	const u64 value = (u64)node->args[1]->imm;

	return sign_extend(node->op == OP_SUB ? -value : value, type_bits(node->type));
}

/* A mask within the low half may be encodable only there. */
static bool logical_form(const struct node *node, bool *wide, u32 *field)
{
	const u64 value = (u64)node->args[1]->imm;

	*wide = is_wide(node);
	if (a64_logical_field(value, *wide, field))
		return true;
	*wide = false;
	return node->op == OP_AND && value <= UINT32_MAX && a64_logical_field(value, false, field);
}

static bool is_inversion(const struct node *node)
{
	return node->op == OP_XOR && is_const(node->args[1]) &&
	       !(~(u64)node->args[1]->imm & low_mask(type_bits(node->type)));
}

static bool is_one(const struct node *node)
{
	return is_const(node) && node->imm == 1;
}

/* Whether an instruction has room for the constant operand @arg. */
bool a64_scalar_takes(const struct node *node, u32 arg)
{
	const struct node *value = node->args[arg];
	bool wide;
	u32 field;

	if (node_is(node, IR_COMPARES))
		return arg == 1 ? a64_comparison_takes(node) :
				  arg && (is_zero(value) ||
					  (is_one(value) && !is_one(node->args[arg ^ 1])));
	if (node->shift == OP_MUL)
		return false;
	switch (node->op) {
	case OP_STORE:
		return arg >= 2 && is_zero(value);
	case OP_ADD:
	case OP_SUB:
		if (!arg)
			return is_zero(value) && !node_is(node->args[1], IR_FLOATS);
		return a64_is_best_added(addend(node));
	case OP_AND:
	case OP_OR:
	case OP_XOR:
		return arg && (is_inversion(node) || logical_form(node, &wide, &field));
	case OP_SHL:
	case OP_SHR:
	case OP_SAR:
	case OP_ROTATE:
		return arg;
	default:
		return false;
	}
}

static void emit_registers(struct emitter *e, const struct node *node, enum a64_register_op op)
{
	a64(&e->code, a64_shifted(op, is_wide(node), node->reg, a64_input(node, 0), node->in[1],
				  a64_shift_for(node->shift), node->scale));
}

static void emit_sum(struct emitter *e, const struct node *node)
{
	const enum a64_register_op op = node->op == OP_ADD ? A64_ADD : A64_SUB;

	if (node->shift == OP_MUL)
		a64(&e->code,
		    (op == A64_ADD ? a64_madd : a64_msub)(is_wide(node), node->reg, node->in[1],
							  node->in[2], node->in[0]));
	else if (node->shift == OP_AND || node->shift == OP_SEXT)
		a64(&e->code, a64_extended(op, is_wide(node), node->reg, node->in[0], node->in[1],
					   node->bytes, node->shift == OP_SEXT));
	else if (is_const(node->args[1]))
		a64_add_split(&e->code, is_wide(node), node->reg, node->in[0], addend(node));
	else
		emit_registers(e, node, op);
}

static void emit_logical(struct emitter *e, const struct node *node)
{
	const enum a64_register_op op = node->op == OP_AND ? A64_AND :
					node->op == OP_OR  ? A64_ORR :
							     A64_EOR;
	bool wide;
	u32 field;

	if (is_inversion(node))
		a64(&e->code, a64_register(A64_ORN, is_wide(node), node->reg, ZR, node->in[0]));
	else if (is_const(node->args[1]) && logical_form(node, &wide, &field))
		a64(&e->code, a64_logical_imm(op, wide, node->reg, node->in[0], field));
	else
		emit_registers(e, node, op);
}

static void emit_shift(struct emitter *e, const struct node *node)
{
	static const enum a64_register_op by_register[] = { A64_LSLV, A64_LSRV, A64_ASRV,
							    A64_RORV };
	const enum a64_shift shift = a64_shift_for(node->op);

	if (node->scale)
		a64(&e->code, a64_ubfx(is_wide(node), node->reg, node->in[0],
				       (u32)node->args[1]->imm, node->scale));
	else if (is_const(node->args[1]))
		a64(&e->code, a64_shift_imm(shift, is_wide(node), node->reg, node->in[0],
					    (u32)node->args[1]->imm % type_bits(node->type)));
	else
		emit_registers(e, node, by_register[shift]);
}

/* The processor's division by 0 and by -1 already gives what eBPF asks for. */
static void emit_division(struct emitter *e, const struct node *node)
{
	const enum a64_register_op op =
		node->op == OP_SDIV || node->op == OP_SREM ? A64_SDIV : A64_UDIV;

	if (node->op == OP_UDIV || node->op == OP_SDIV) {
		emit_registers(e, node, op);
		return;
	}
	a64(&e->code, a64_register(op, is_wide(node), SCRATCH, node->in[0], node->in[1]));
	a64(&e->code, a64_msub(is_wide(node), node->reg, SCRATCH, node->in[1], node->in[0]));
}

static void emit_byte_swap(struct emitter *e, const struct node *node)
{
	const bool is_clean_half = node->bytes == 2 && node->args[0]->may_bits <= UINT16_MAX;
	const enum a64_unary_op op = is_clean_half    ? A64_REV16 :
				     node->bytes == 8 ? A64_REV64 :
							A64_REV32;

	a64(&e->code, a64_unary(op, node->reg, node->in[0]));
	if (node->bytes == 2 && !is_clean_half)
		a64(&e->code, a64_shift_imm(A64_LSR, false, node->reg, node->reg, 16));
}

/* A 1 is the zero register, incremented. */
static void emit_select(struct emitter *e, const struct node *node)
{
	const enum a64_condition condition = a64_compare(e, node, node->cond);

	if (is_one(node->args[2]))
		a64(&e->code, a64_csinc(node->reg, a64_input(node, 3), ZR, condition ^ 1));
	else if (is_one(node->args[3]))
		a64(&e->code, a64_csinc(node->reg, a64_input(node, 2), ZR, condition));
	else
		a64(&e->code,
		    a64_csel(node->reg, a64_input(node, 2), a64_input(node, 3), condition));
}

void a64_emit_scalar(struct emitter *e, const struct node *node)
{
	struct code *code = &e->code;

	switch (node->op) {
	case OP_ADD:
	case OP_SUB:
		emit_sum(e, node);
		break;
	case OP_MUL:
		emit_registers(e, node, A64_MUL);
		break;
	case OP_MULHI:
		a64(code, a64_fixed(A64_UMULL, node->reg, node->in[0], node->in[1]));
		a64(code, a64_shift_imm(A64_LSR, true, node->reg, node->reg, 32U + node->scale));
		break;
	case OP_UDIV:
	case OP_UREM:
	case OP_SDIV:
	case OP_SREM:
		emit_division(e, node);
		break;
	case OP_AND:
	case OP_OR:
	case OP_XOR:
		emit_logical(e, node);
		break;
	case OP_SHL:
	case OP_SHR:
	case OP_SAR:
	case OP_ROTATE:
		emit_shift(e, node);
		break;
	case OP_SEXT:
		a64(code, a64_extend_sign(is_wide(node), node->reg, node->in[0], node->bytes * 8U));
		break;
	case OP_BSWAP:
		emit_byte_swap(e, node);
		break;
	case OP_SELECT:
		emit_select(e, node);
		break;
	case OP_CALL:
		a64_constant(code, X16, (u64)node->imm);
		a64(code, a64_blr(X16));
		break;
	case OP_FADD:
	case OP_FSUB:
	case OP_FMUL:
	case OP_FDIV:
	case OP_FSQRT:
	case OP_FLESS:
	case OP_FEQUAL:
	case OP_ITOF:
	case OP_FTOI:
		a64_emit_double(e, node);
		break;
	case OP_CALL_FRAME:
		a64_bl(code, e->first_frame_entry + (u32)node->imm);
		break;
	case OP_CALL_SCALAR:
		a64_bl(code, e->scalar_entry);
		break;
	default:
		a64(code, A64_BRK);
	}
}
