/* Scalar nodes as x86-64 instructions. A result may share its register with any operand. */
#include "jit/x86_64/x86_64.h"

#define PARKED rm_memory(RSP, -8)

static bool is_wide(const struct node *node)
{
	return node->type == TYPE_I64;
}

static void move(struct emitter *e, u8 to, u8 from)
{
	if (to != from)
		x86(&e->code, X86_MOV, true, to, rm_register(from), 0);
}

/* An operation in its two forms: with a register or memory, and with an immediate. */
struct forms {
	enum x86_op plain, immediate;
};

/* "op reg, args[arg]" */
static void apply(struct emitter *e, struct forms op, bool wide, u8 reg, const struct node *node,
		  u32 arg)
{
	const struct node *operand = node->args[arg];

	if (is_immediate(operand, wide))
		x86(&e->code, op.immediate, wide, reg, rm_register(reg), (s32)operand->imm);
	else
		x86(&e->code, op.plain, wide, reg, x86_operand(e, node, arg), 0);
}

static void emit_two_address(struct emitter *e, const struct node *node, struct forms op, bool wide)
{
	const bool overwrites_second = node->reg == node->in[1] && node->reg != node->in[0];

	if (overwrites_second && node_is(node, IR_COMMUTES)) {
		apply(e, op, wide, node->reg, node, 0);
	} else {
		const u8 work = overwrites_second ? SCRATCH : node->reg;

		move(e, work, node->in[0]);
		apply(e, op, wide, work, node, 1);
		move(e, node->reg, work);
	}
}

static void emit_add(struct emitter *e, const struct node *node)
{
	const struct node *b = node->args[1];
	const bool wide = is_wide(node);

	if ((!node->scale && (node->reg == node->in[0] || node->reg == node->in[1])) ||
	    (is_const(b) && !is_immediate(b, wide)))
		emit_two_address(e, node, (struct forms){ X86_ADD, X86_ADD_IMM }, wide);
	else
		x86(&e->code, X86_LEA, wide, node->reg,
		    is_const(b) ? rm_memory(node->in[0], (s32)b->imm) :
				  rm_indexed(node->in[0], node->in[1], node->scale, 0),
		    0);
}

static void emit_sub(struct emitter *e, const struct node *node)
{
	if (node->in[0] != NO_REGISTER) {
		emit_two_address(e, node, (struct forms){ X86_SUB, X86_SUB_IMM }, is_wide(node));
		return;
	}
	move(e, node->reg, node->in[1]);
	x86(&e->code, X86_NEG, is_wide(node), 0, rm_register(node->reg), 0);
}

static enum x86_op zero_extension(u32 bytes)
{
	return bytes == 1 ? X86_MOVZX8 : bytes == 2 ? X86_MOVZX16 : X86_MOV;
}

static void emit_and(struct emitter *e, const struct node *node)
{
	const u64 mask = is_const(node->args[1]) ? (u64)node->args[1]->imm : ~0ULL;

	if (mask == UINT8_MAX || mask == UINT16_MAX || mask == UINT32_MAX)
		x86(&e->code, zero_extension((u32)__builtin_popcountll(mask) / 8), false, node->reg,
		    rm_register(node->in[0]), 0);
	else
		emit_two_address(e, node, (struct forms){ X86_AND, X86_AND_IMM },
				 is_wide(node) && mask > UINT32_MAX);
}

static void emit_multiply(struct emitter *e, const struct node *node)
{
	const struct node *b = node->args[1];
	const u8 a = node->in[0];

	if (is_const(b) && (b->imm == 3 || b->imm == 5 || b->imm == 9))
		x86(&e->code, X86_LEA, is_wide(node), node->reg,
		    rm_indexed(a, a, (u8)__builtin_ctzll((u64)b->imm - 1), 0), 0);
	else if (is_immediate(b, is_wide(node)))
		x86(&e->code, X86_IMUL_IMM, is_wide(node), node->reg, rm_register(a), (s32)b->imm);
	else
		emit_two_address(e, node, (struct forms){ X86_IMUL, X86_IMUL_IMM }, is_wide(node));
}

static void emit_multiply_high(struct emitter *e, const struct node *node)
{
	struct code *code = &e->code;

	x86(code, X86_MOV, false, SCRATCH, rm_register(node->in[0]), 0);
	x86(code, X86_MOV, false, node->reg, x86_operand(e, node, 1), 0);
	x86(code, X86_IMUL, true, node->reg, rm_register(SCRATCH), 0);
	x86(code, X86_SHR_IMM, true, 0, rm_register(node->reg), 32);
}

/* The dividend and the answer are in rax. The processor traps on a divisor of 0 or -1. */
static void divide(struct emitter *e, const struct node *node, bool is_signed, bool remainder)
{
	const struct rm divisor = node->in[1] == RDX ? PARKED : rm_register(node->in[1]);
	struct code *code = &e->code;

	x86(code, X86_STORE, true, RDX, PARKED, 0);
	if (is_signed)
		x86_fixed(code, is_wide(node) ? X86_CQO : X86_CDQ);
	else
		x86(code, X86_XOR, false, RDX, rm_register(RDX), 0);
	x86(code, is_signed ? X86_IDIV : X86_DIV, is_wide(node), 0, divisor, 0);
	if (remainder)
		move(e, RAX, RDX);
	x86(code, X86_MOV, true, RDX, PARKED, 0);
}

static void emit_division(struct emitter *e, const struct node *node)
{
	const bool is_signed = node->op == OP_SDIV || node->op == OP_SREM;
	const bool remainder = node->op == OP_UREM || node->op == OP_SREM;
	const bool wide = is_wide(node);
	struct code *code = &e->code;
	const u32 dividing = code_label(code), done = code_label(code);
	const struct rm dividend = rm_register(node->in[0]), divisor = rm_register(node->in[1]);

	x86(code, X86_MOV, wide, RAX, remainder ? dividend : divisor, 0);
	x86(code, X86_TEST, wide, node->in[1], divisor, 0);
	x86_jcc(code, CC_E, done);
	if (!remainder)
		x86(code, X86_MOV, wide, RAX, dividend, 0);
	if (is_signed) {
		x86(code, X86_CMP_IMM, wide, 0, divisor, -1);
		x86_jcc(code, CC_NE, dividing);
		x86(code, remainder ? X86_XOR : X86_NEG, wide, RAX, rm_register(RAX), 0);
		x86_jmp(code, done);
	}
	code_bind(code, dividing);
	divide(e, node, is_signed, remainder);
	code_bind(code, done);
	move(e, node->reg, RAX);
}

static void emit_shift(struct emitter *e, const struct node *node)
{
	static const struct {
		enum x86_op by_constant, by_register, by_cl;
	} forms[OP_COUNT] = {
		[OP_SHL] = { X86_SHL_IMM, X86_SHLX, X86_SHL_CL },
		[OP_SHR] = { X86_SHR_IMM, X86_SHRX, X86_SHR_CL },
		[OP_SAR] = { X86_SAR_IMM, X86_SARX, X86_SAR_CL },
		[OP_ROTATE] = { .by_constant = X86_ROR_IMM },
	};
	const bool wide = is_wide(node);
	struct code *code = &e->code;

	if (is_const(node->args[1])) {
		const s32 count = (s32)(node->args[1]->imm & (type_bits(node->type) - 1));

		if (node->reg != node->in[0] || !count)
			x86(code, X86_MOV, wide, node->reg, rm_register(node->in[0]), 0);
		x86(code, forms[node->op].by_constant, wide, 0, rm_register(node->reg), count);
	} else if (e->target->features & FEATURE_BMI2) {
		x86_vex(code, forms[node->op].by_register, wide, node->reg, node->in[1],
			rm_register(node->in[0]), 0);
	} else {
		x86(code, X86_MOV, wide, SCRATCH, rm_register(node->in[0]), 0);
		x86(code, X86_STORE, true, RCX, PARKED, 0);
		move(e, RCX, node->in[1]);
		x86(code, forms[node->op].by_cl, wide, 0, rm_register(SCRATCH), 0);
		x86(code, X86_MOV, true, RCX, PARKED, 0);
		move(e, node->reg, SCRATCH);
	}
}

static void emit_sign_extension(struct emitter *e, const struct node *node)
{
	const enum x86_op op = node->bytes == 1 ? X86_MOVSX8 :
			       node->bytes == 2 ? X86_MOVSX16 :
			       is_wide(node)	? X86_MOVSX32 :
						  X86_MOV;

	x86(&e->code, op, is_wide(node), node->reg, rm_register(node->in[0]), 0);
}

static void emit_byte_swap(struct emitter *e, const struct node *node)
{
	if (node->bytes > 2) {
		move(e, node->reg, node->in[0]);
		x86_bswap(&e->code, node->bytes == 8, node->reg);
		return;
	}
	if (node->reg != node->in[0] || node->args[0]->may_bits > UINT16_MAX)
		x86(&e->code, X86_MOVZX16, false, node->reg, rm_register(node->in[0]), 0);
	x86(&e->code, X86_ROL16_IMM, false, 0, rm_register(node->reg), 8);
}

/* An addition in place, just before, has already set the flags by its result. */
static bool flags_are_ready(const struct node *node, enum cond cond)
{
	const struct node *sum = node->args[0];

	return sum == node->prev && sum->op == OP_ADD && sum->reg == sum->in[0] && !sum->scale &&
	       type_bits(sum->type) == node->bytes * 8U && is_zero(node->args[1]) &&
	       (cond == COND_EQ || cond == COND_NE || cond == COND_SLT || cond == COND_SGE);
}

/* Sets the flags, and returns the condition code that then means @cond. */
static enum x86_condition compare(struct emitter *e, const struct node *node, enum cond cond)
{
	static const enum x86_condition codes[COND_COUNT] = {
		[COND_EQ] = CC_E,  [COND_NE] = CC_NE,  [COND_TEST] = CC_NE, [COND_CLEAR] = CC_E,
		[COND_ULT] = CC_B, [COND_UGE] = CC_AE, [COND_UGT] = CC_A,   [COND_ULE] = CC_BE,
		[COND_SLT] = CC_L, [COND_SGE] = CC_GE, [COND_SGT] = CC_G,   [COND_SLE] = CC_LE,
	};
	const bool wide = node->bytes == 8;

	if (flags_are_ready(node, cond))
		return cond == COND_SLT ? CC_S : cond == COND_SGE ? CC_NS : codes[cond];
	if (cond == COND_TEST || cond == COND_CLEAR)
		apply(e, (struct forms){ X86_TEST, X86_TEST_IMM }, wide, node->in[0], node, 1);
	else if (is_zero(node->args[1]))
		x86(&e->code, X86_TEST, wide, node->in[0], rm_register(node->in[0]), 0);
	else
		apply(e, (struct forms){ X86_CMP, X86_CMP_IMM }, wide, node->in[0], node, 1);
	return codes[cond];
}

void x86_emit_branch(struct emitter *e, struct test test, u32 label)
{
	x86_jcc(&e->code, compare(e, test.node, test.cond), label);
}

/* A value that passes @test, which compares with a constant. False if none next to that does. */
static bool find_witness(struct test test, u64 *witness)
{
	const u64 constant = (u64)test.node->args[1]->imm;

	for (int step = -1; step <= 1; step++) {
		*witness = constant + (u64)step;
		if (cond_holds(test.cond, test.node->bytes, *witness, constant))
			return true;
	}
	return false;
}

/*
 * Two tests of one value, as in "TCP or UDP", are far easier to predict as one. If
 * the first holds, the second is made on a value that is sure to pass it.
 */
bool x86_emit_either(struct emitter *e, struct test first, struct test second, bool negate,
		     u32 label)
{
	const struct node *node = second.node;
	struct node replaced = *node;
	u64 witness;

	if (first.node->args[0] != node->args[0] || !is_const(node->args[1]) ||

	    !find_witness(second, &witness))
		return false;
	move(e, SCRATCH, node->in[0]);
	x86_cmov(&e->code, compare(e, first.node, first.cond), SCRATCH,
		 rm_pool(&e->code, &witness, sizeof(witness)));
	replaced.in[0] = SCRATCH;
	x86_jcc(&e->code, compare(e, &replaced, second.cond) ^ negate, label);
	return true;
}

static void emit_select(struct emitter *e, const struct node *node)
{
	const bool start_with_yes =
		node->reg == node->in[2] || (is_const(node->args[2]) && node->reg != node->in[3]);
	const u32 start = start_with_yes ? 2 : 3;
	const enum x86_condition code =
		compare(e, node, start_with_yes ? cond_negate(node->cond) : node->cond);

	if (is_const(node->args[start]))
		x86_constant(e, node->reg, node->args[start]);
	else
		move(e, node->reg, node->in[start]);
	x86_cmov(&e->code, code, node->reg, x86_operand(e, node, start ^ 1));
}

static void emit_store(struct emitter *e, const struct node *node)
{
	static const struct forms stores[] = {
		[1] = { X86_STORE8, X86_STORE8_IMM },
		[2] = { X86_STORE16, X86_STORE16_IMM },
		[4] = { X86_STORE, X86_STORE_IMM },
		[8] = { X86_STORE, X86_STORE_IMM },
	};
	const struct node *value = node->args[2];
	const struct forms op = stores[node->bytes];

	x86(&e->code, is_const(value) ? op.immediate : op.plain, node->bytes == 8, node->in[2],
	    x86_address(e, node), (s32)value->imm);
}

void x86_emit_scalar(struct emitter *e, const struct node *node)
{
	switch (node->op) {
	case OP_ADD:
		emit_add(e, node);
		break;
	case OP_SUB:
		emit_sub(e, node);
		break;
	case OP_MUL:
		emit_multiply(e, node);
		break;
	case OP_MULHI:
		emit_multiply_high(e, node);
		break;
	case OP_UDIV:
	case OP_UREM:
	case OP_SDIV:
	case OP_SREM:
		emit_division(e, node);
		break;
	case OP_AND:
		emit_and(e, node);
		break;
	case OP_OR:
		emit_two_address(e, node, (struct forms){ X86_OR, X86_OR_IMM }, is_wide(node));
		break;
	case OP_XOR:
		emit_two_address(e, node, (struct forms){ X86_XOR, X86_XOR_IMM }, is_wide(node));
		break;
	case OP_SHL:
	case OP_SHR:
	case OP_SAR:
	case OP_ROTATE:
		emit_shift(e, node);
		break;
	case OP_SEXT:
		emit_sign_extension(e, node);
		break;
	case OP_BSWAP:
		emit_byte_swap(e, node);
		break;
	case OP_SELECT:
		emit_select(e, node);
		break;
	case OP_LOAD:
		x86(&e->code, zero_extension(node->bytes), node->bytes == 8, node->reg,
		    x86_address(e, node), 0);
		break;
	case OP_STORE:
		emit_store(e, node);
		break;
	case OP_PREFETCH:
		x86(&e->code, X86_PREFETCH, false, 0, x86_address(e, node), 0);
		break;
	case OP_CALL:
		if (e->frame.has_vectors)
			x86_fixed(&e->code, X86_VZEROUPPER); /* helpers may use SSE */
		x86(&e->code, X86_CALL, false, 0, rm_pool(&e->code, &node->imm, sizeof(node->imm)),
		    0);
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
		x86_emit_double(e, node);
		break;
	case OP_CALL_FRAME:
		if (e->frame.has_vectors)
			x86_fixed(&e->code, X86_VZEROUPPER);
		x86_call_label(&e->code, e->first_frame_entry + (u32)node->imm);
		break;
	case OP_CALL_SCALAR:
		x86_call_label(&e->code, e->scalar_entry);
		break;
	default:
		x86_fixed(&e->code, X86_UD2);
	}
}
