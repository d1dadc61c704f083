/* Arithmetic as Linux follows it. */
#include "verifier/linux/origin.h"

static bool is_followed(struct insn insn, const struct scalar *b)
{
	switch (insn_op(insn)) {
	case ALU_DIV:
	case ALU_MOD:
		return false;
	case ALU_LSH:
	case ALU_RSH:
	case ALU_ARSH: {
		const struct range count = scalar_range(b, insn_bits(insn));

		return count.umin == count.umax && count.umax < insn_bits(insn);
	}
	default:
		return true;
	}
}

/* Linux drops the bounds unless the top bit stays clear, but keeps those of a low half that it
 * moves up. */
static struct scalar shift_left(const struct scalar *a, const struct scalar *count, unsigned bits)
{
	const struct scalar exact = scalar_alu(ALU_LSH, 0, bits, a, count);
	const u32 by = count->low.umin;
	struct scalar result = scalar_any(bits);

	if (scalar_range(a, bits).umax <= BIT(bits - 1 - by)) {
		result = exact;
	} else {
		result.bits = exact.bits;
		result.low = bits == 64 ? exact.low : result.low;
		scalar_normalize(&result);
	}
	if (bits == 64 && by == 32)
		scalar_clamp(&result, a->low.smin * (s64)BIT(32), a->low.smax * (s64)BIT(32));
	return result;
}

static struct scalar compute(struct insn insn, const struct scalar *a, const struct scalar *b)
{
	if (!is_followed(insn, b))
		return scalar_any(insn_bits(insn));
	if (insn_op(insn) == ALU_LSH)
		return shift_left(a, b, insn_bits(insn));
	return scalar_alu(insn_op(insn), insn.off, insn_bits(insn), a, b);
}

/* Clang chooses between 0 and a constant by a mask of 0 or -1, which Linux takes as a branch. */
static void split_mask(struct model *model, struct cell *mask)
{
	const unsigned bits = scalar_within(&mask->scalar, -1, 0) ? 64 : 32;
	const struct range range = scalar_range(&mask->scalar, bits);
	const struct scalar none = scalar_constant(0), all = scalar_constant(UINT64_MAX);
	struct snapshot *fork;

	if (range.smin != -1 || range.smax || model->has_ended)
		return;
	fork = path_save(model);
	model->has_ended = !scalar_meet(&mask->scalar, &none, bits);
	path_postpone(model, fork, model->at.pc);
	model->has_ended = !scalar_meet(&mask->scalar, &all, bits);
}

static void on_numbers(struct model *model, struct insn insn, struct cell *dst,
		       const struct cell *src)
{
	const bool stays_linked = dst->id && !dst->is_shifted && insn_op(insn) == ALU_ADD &&
				  insn_bits(insn) == 64 && cell_is_constant(src) &&
				  src->scalar.bits.ones <= INT32_MAX;

	if ((insn_op(insn) == ALU_AND || insn_op(insn) == ALU_OR) && cell_is_constant(src))
		split_mask(model, dst);
	dst->origin = origin_join(model, dst->origin, src->origin);
	if (stays_linked) {
		dst->is_shifted = true;
		dst->offset = (s32)src->scalar.bits.ones;
	} else {
		cell_unlink(dst);
	}
	dst->scalar = compute(insn, &dst->scalar, &src->scalar);
}

static void move(struct model *model, struct insn insn, struct cell *dst, struct cell *src)
{
	const u32 kept_bits = insn.off ? (u32)insn.off - 1 : insn_bits(insn);
	const u32 origin = src->origin;

	if (kept_bits == 64 ||
	    (src->type == CELL_NUMBER && src->scalar.wide.umax <= low_mask(kept_bits))) {
		path_link(model, src);
		*dst = *src;
	} else if (src->type == CELL_NUMBER) {
		*dst = cell_number(compute(insn, &src->scalar, &src->scalar));
		dst->origin = origin;
	} else {
		*dst = cell_number(scalar_any(insn_bits(insn)));
	}
}

static void reorder(struct insn insn, struct cell *dst)
{
	const bool swaps = insn_class(insn) == CLASS_ALU64 || insn_uses_src(insn);

	if (dst->type != CELL_NUMBER)
		*dst = cell_number(scalar_any(64));
	cell_unlink(dst);
	dst->scalar = (swaps ? scalar_swap_bytes : scalar_truncate)(&dst->scalar, insn.imm);
}

/* Why Linux would not add @number to @pointer, or take it away; or NULL. */
static const char *arithmetic_fault(struct insn insn, const struct cell *pointer,
				    const struct cell *number)
{
	if (insn_op(insn) != ALU_ADD && insn_op(insn) != ALU_SUB)
		return "does other arithmetic on a pointer than adding and subtracting";
	if (number->type != CELL_NUMBER)
		return "adds two pointers";
	if (insn_bits(insn) == 32)
		return "does 32-bit arithmetic on a pointer";
	if (pointer->may_be_null)
		return "moves a pointer before its null test";
	if (pointer->type == CELL_PACKET_END)
		return "does arithmetic on data_end";
	if (pointer->type == CELL_SOCKET || (pointer->type == CELL_MAP && !cell_is_zero(number)))
		return "moves a pointer to a socket or a map";
	if (pointer->type == CELL_STACK && insn_op(insn) == ALU_SUB)
		return "subtracts from a pointer into the stack";
	return NULL;
}

static bool is_modest(s64 offset)
{
	return offset > -LINUX_MAX_OFFSET && offset < LINUX_MAX_OFFSET;
}

static struct cell displace(struct model *model, enum alu_op op, struct cell pointer,
			    const struct scalar *by)
{
	if (is_modest(by->wide.smin) && scalar_is_constant(by)) {
		pointer.offset += (s32)(op == ALU_ADD ? by->wide.smin : -by->wide.smin);
	} else {
		pointer.scalar = scalar_alu(op, 0, 64, &pointer.scalar, by);
		if (cell_is_in_packet(&pointer))
			pointer.id = ++model->last_id;
		if (op == ALU_ADD || by->wide.smin < 0)
			pointer.reach = pointer.is_checked = 0;
	}
	if (!is_modest(by->wide.smin) || !is_modest(pointer.offset) ||
	    !is_modest(pointer.scalar.wide.smin))
		path_refuse(model,
			    cell_is_in_packet(&pointer) ? LIBERTY_PACKET_OFFSET : LIBERTY_BOUNDS,
			    "moves a pointer by a number for which Linux has no lower bound");
	return pointer;
}

static void on_pointers(struct model *model, struct insn insn, struct cell *dst,
			const struct cell *src)
{
	const bool is_swapped = dst->type == CELL_NUMBER;
	const struct cell *pointer = is_swapped ? src : dst, *other = is_swapped ? dst : src;
	const char *fault = arithmetic_fault(insn, pointer, other);

	if (other->type == CELL_NUMBER)
		need_bounds(model, other);
	if (insn_op(insn) == ALU_NEG ||
	    (insn_op(insn) == ALU_SUB && (other->type != CELL_NUMBER || insn_bits(insn) == 32)))
		*dst = cell_number(scalar_any(64));
	else if (fault || (is_swapped && insn_op(insn) == ALU_SUB))
		path_refuse(model, LIBERTY_ARITHMETIC, "%s, which Linux forbids",
			    fault ?: "subtracts a pointer from a number");
	else
		*dst = displace(model, insn_op(insn), *pointer, &other->scalar);
}

void follow_alu(struct model *model)
{
	const struct insn insn = model_insn(model);
	struct cell constant = cell_number(scalar_constant((u64)insn.imm));
	const bool has_source = insn_uses_src(insn) && insn_op(insn) != ALU_END;
	struct cell *src = has_source ? path_read(model, insn.src) : &constant;
	struct cell *dst = &model_registers(model)[insn.dst];

	if (insn_op(insn) == ALU_MOV) {
		move(model, insn, dst, src);
		return;
	}
	path_read(model, insn.dst);
	if (insn_op(insn) == ALU_END)
		reorder(insn, dst);
	else if (dst->type == CELL_NUMBER && src->type == CELL_NUMBER)
		on_numbers(model, insn, dst, src);
	else
		on_pointers(model, insn, dst, src);
}
