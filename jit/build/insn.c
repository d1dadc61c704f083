/* The builder's instructions that stay in their function: arithmetic, memory and comparisons. */
#include "bytecode/abi/context.h"
#include "bytecode/semantics.h"
#include "jit/build/build.h"
#include "runtime/addresses.h"
#include "runtime/sharing/words.h"

struct node *build_reg(struct builder *b, u8 reg)
{
	if (reg == REG_FP)
		return build_frame_pointer(b, b->frame->facts->depth);
	return b->vars[reg];
}

static struct node *second_operand(struct builder *b, struct insn insn)
{
	return insn_uses_src(insn) ? build_reg(b, insn.src) : ir_const(b->ir, (u64)(s64)insn.imm);
}

/*
 * The verifier's bits hold only where this instruction runs, so they go only on
 * a node that it made, which has an id from @first_new on.
 */
static void set_result(struct builder *b, u8 reg, struct node *value,
		       const struct insn_facts *facts, u32 first_new)
{
	if (b->ir->folds && facts->may_bits == facts->must_bits)
		value = ir_const(b->ir, facts->must_bits);
	else if (value->id >= first_new && !node_is(value, IR_FLOATS))
		value->may_bits &= facts->may_bits;
	b->vars[reg] = value;
}

static enum op op_for(enum alu_op op, bool is_signed)
{
	static const enum op ops[][2] = {
		[ALU_ADD >> 4] = { OP_ADD },	       [ALU_SUB >> 4] = { OP_SUB },
		[ALU_MUL >> 4] = { OP_MUL },	       [ALU_DIV >> 4] = { OP_UDIV, OP_SDIV },
		[ALU_MOD >> 4] = { OP_UREM, OP_SREM }, [ALU_OR >> 4] = { OP_OR },
		[ALU_AND >> 4] = { OP_AND },	       [ALU_XOR >> 4] = { OP_XOR },
		[ALU_LSH >> 4] = { OP_SHL },	       [ALU_RSH >> 4] = { OP_SHR },
		[ALU_ARSH >> 4] = { OP_SAR },
	};

	return ops[op >> 4][is_signed];
}

static struct node *alu_result(struct builder *b, struct insn insn)
{
	const enum type type = insn_class(insn) == CLASS_ALU64 ? TYPE_I64 : TYPE_I32;
	struct node *dst = b->vars[insn.dst];
	struct ir *ir = b->ir;

	switch (insn_op(insn)) {
	case ALU_END:
		if (end_swaps(insn))
			return ir_unary(ir, OP_BSWAP, TYPE_I64, (u8)(insn.imm / 8), dst);
		return ir_low_bytes(ir, dst, (u32)insn.imm / 8);
	case ALU_NEG:
		return ir_binary(ir, OP_SUB, type, ir_const(ir, 0), dst);
	case ALU_MOV:
		if (insn.off)
			return ir_unary(ir, OP_SEXT, type, (u8)(insn.off / 8),
					second_operand(b, insn));
		if (!insn_uses_src(insn))
			return ir_const(ir, (u64)(s64)insn.imm & low_mask(type_bits(type)));
		return ir_low_bytes(ir, second_operand(b, insn), type_bits(type) / 8);
	default:
		return ir_binary(ir, op_for(insn_op(insn), insn.off), type, dst,
				 second_operand(b, insn));
	}
}

void build_alu(struct builder *b, struct insn insn, const struct insn_facts *facts)
{
	const u32 first_new = b->ir->node_count;

	set_result(b, insn.dst, alu_result(b, insn), facts, first_new);
}

void build_wide(struct builder *b, const struct insn *insn, u32 pc)
{
	u64 value = insn_wide_imm(insn);

	if (insn->src == WIDE_FUNCTION)
		value = (u64)insn_target(*insn, pc);
	else if (insn_names_map(*insn))
		value = named_address(b->instance->maps[insn->imm], insn,
				      b->facts->makes_up_addresses);
	b->vars[insn->dst] = ir_const(b->ir, value);
}

/* What a load from the context stands for, or NULL if it has to be made. */
static struct node *context_value(struct builder *b, const struct pointer_facts *where)
{
	const struct context_field *field = context_field(b->facts->program->type, where->begin);
	const enum field_kind kind = field ? field->kind : FIELD_READ_ONLY;
	struct ir *ir = b->ir;
	struct node *data;

	if (kind == FIELD_DATA)
		return build_data(b);
	if (kind == FIELD_DATA_END) {
		data = build_data(b);
		return ir_binary(ir, OP_ADD, TYPE_I64, data, b->vars[VAR_LEN]);
	}
	build_run_enter(b);
	if (kind != FIELD_DATA_META)
		return NULL;
	data = build_data(b);
	return ir_binary(ir, OP_SUB, TYPE_I64, data,
			 ir_load(ir, ir_address(ir, b->instance), INSTANCE_MEMBER(meta_len), 0));
}

static void build_load(struct builder *b, struct insn insn, const struct insn_facts *facts,
		       struct place place)
{
	const u32 first_new = b->ir->node_count;
	struct node *value = NULL;

	if (facts->access.regions == REGION_CONTEXT)
		value = context_value(b, &facts->access);
	if (!value)
		value = build_made_up_field(b, place, place_read(b, place));
	if (insn_mode(insn) == MODE_MEMSX)
		value = ir_unary(b->ir, OP_SEXT, TYPE_I64, place.bytes, value);
	set_result(b, insn.dst, value, facts, first_new);
}

static struct node *address_of(struct builder *b, struct place place)
{
	return ir_with_const(b->ir, OP_ADD, TYPE_I64, place.pointer, (u64)place.offset);
}

/* These two make calls, which no access is forwarded or moved across, and which rule out lanes. */
static void build_ordered(struct builder *b, struct insn insn, const struct insn_facts *facts,
			  struct place place)
{
	struct node *const address = address_of(b, place), *const bytes =
								   ir_const(b->ir, place.bytes);
	const u32 first_new = b->ir->node_count;

	if (insn_class(insn) == CLASS_LDX)
		set_result(b, insn.dst,
			   ir_call(b->ir, (uintptr_t)word_acquire, NODE_ARGS(address, bytes)),
			   facts, first_new);
	else
		ir_call(b->ir, (uintptr_t)word_release,
			NODE_ARGS(address, bytes, build_reg(b, insn.src)));
}

static void build_shared_atomic(struct builder *b, struct insn insn, struct place place)
{
	struct ir *ir = b->ir;
	struct node *const expected = insn.imm == ATOMIC_CMPXCHG ? b->vars[0] : ir_const(ir, 0);
	struct node *const old =
		ir_call(ir, (uintptr_t)atomic_function(insn.imm, place.bytes),
			NODE_ARGS(address_of(b, place), build_reg(b, insn.src), expected));

	if (insn.imm & ATOMIC_FETCH)
		b->vars[insn.imm == ATOMIC_CMPXCHG ? 0 : insn.src] = old;
}

/* What no other CPU can reach needs no bus lock. */
static void build_atomic(struct builder *b, struct insn insn, struct place place)
{
	struct node *const old = place_read(b, place);
	struct node *value = build_reg(b, insn.src);

	if (insn.imm == ATOMIC_CMPXCHG) {
		const struct comparison expected = { COND_EQ, place.bytes, old, b->vars[0], 0 };

		place_write(b, place, ir_select(b->ir, expected, value, old));
		b->vars[0] = old;
		return;
	}
	if (insn.imm != ATOMIC_XCHG)
		value = ir_binary(b->ir, op_for(insn.imm & ~ATOMIC_FETCH, false),
				  place.bytes == 8 ? TYPE_I64 : TYPE_I32, old, value);
	place_write(b, place, value);
	if (insn.imm & ATOMIC_FETCH)
		b->vars[insn.src] = old;
}

void build_access(struct builder *b, struct insn insn, const struct insn_facts *facts, u32 pc)
{
	const bool is_shared = run_shares(b->instance, &facts->access);
	const u8 base = insn_class(insn) == CLASS_LDX ? insn.src : insn.dst;
	const struct place place =
		build_real_place(b, (struct place){ &facts->access, build_reg(b, base), insn.off,
						    (u8)insn_bytes(insn) });

	if (facts->flags & FACT_MAY_DROP)
		build_drop_barrier(b, place,
				   insn_class(insn) == CLASS_ST ? ir_const(b->ir, 0) :
								  build_reg(b, insn.src));
	if (run_orders(b->instance, b->facts->program, facts, pc))
		build_ordered(b, insn, facts, place);
	else if (insn_class(insn) == CLASS_LDX)
		build_load(b, insn, facts, place);
	else if (insn_class(insn) == CLASS_ST)
		place_write(b, place, ir_const(b->ir, (u64)(s64)insn.imm));
	else if (insn_mode(insn) == MODE_ATOMIC)
		(is_shared ? build_shared_atomic : build_atomic)(b, insn, place);
	else
		place_write(b, place, build_reg(b, insn.src));
	if (facts->flags & FACT_BARRIER)
		build_barrier(b, place, build_reg(b, insn.src), facts->flags);
}

/* Negative offsets name the network or link header; only those need the runtime. */
static void build_legacy_miss(struct builder *b, struct node *offset, u8 bytes, struct join *done)
{
	struct ir *ir = b->ir;
	struct node *const zero = ir_const(ir, 0);
	struct node *value;

	b->vars[0] = zero;
	build_goto_if(b, COMPARE32(COND_SGE, offset, zero), &b->frame->exit);
	value = ir_call(ir, (uintptr_t)run_legacy_load,
			NODE_ARGS(ir_address(ir, b->instance), offset, ir_const(ir, bytes)));
	build_goto_if(b, COMPARE64(COND_SLT, value, zero), &b->frame->exit);
	b->vars[0] = value;
	build_goto(b, done);
}

void build_legacy_load(struct builder *b, struct insn insn)
{
	struct ir *ir = b->ir;
	const u8 bytes = (u8)insn_bytes(insn);
	struct node *offset = ir_const(ir, (u32)insn.imm), *address, *end;
	struct join missed, done;

	if (insn_mode(insn) == MODE_IND)
		offset = ir_binary(ir, OP_ADD, TYPE_I32, build_reg(b, insn.src), offset);
	join_init(b, &missed, ALL_REGISTERS, false);
	join_init(b, &done, ALL_REGISTERS, false);
	end = ir_with_const(ir, OP_ADD, TYPE_I64, offset, bytes);
	build_goto_if(b, COMPARE64(COND_UGT, end, b->vars[VAR_LEN]), &missed);
	address = ir_binary(ir, OP_ADD, TYPE_I64, b->vars[VAR_DATA], offset);
	b->vars[0] = ir_load(ir, address, 0, bytes, NODE_IN_PACKET);
	if (bytes > 1)
		b->vars[0] = ir_unary(ir, OP_BSWAP, TYPE_I64, bytes, b->vars[0]);
	build_goto(b, &done);
	build_enter(b, &missed);
	build_legacy_miss(b, offset, bytes, &done);
	build_enter(b, &done);
}

struct comparison build_comparison(struct builder *b, struct insn insn, u16 fact_flags)
{
	struct comparison test = COMPARE64(cond_for_jump(insn_op(insn)), build_reg(b, insn.dst),
					   second_operand(b, insn));

	if (fact_flags & FACT_POINTERS) {
		test.cond = cond_with_sign(test.cond, true);
		test.flags = NODE_POINTERS | (fact_flags & FACT_FITS_S32 ? NODE_NARROW : 0);
	} else if (insn_class(insn) == CLASS_JMP32) {
		test.bytes = 4;
	} else if (fact_flags & FACT_FITS_S32) {
		/* Sign extension keeps both orders; without negative numbers they are one. */
		test.bytes = 4;
		if (fact_flags & FACT_FITS_U32)
			test.cond = cond_with_sign(test.cond, true);
	} else if (fact_flags & FACT_FITS_U32) {
		test.bytes = 4;
		test.cond = cond_with_sign(test.cond, false);
	}
	return test;
}
