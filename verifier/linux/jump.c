/* Conditional jumps as Linux follows them: it falls through first, and takes the jump later. */
#include "verifier/linux/origin.h"

/* One direction of a jump, with the operands in the order of the relation. */
struct outcome {
	struct relation relation;
	struct cell *a, *b;
};

static struct outcome outcome_of(struct insn insn, bool taken, struct cell *dst, struct cell *src)
{
	const struct relation relation = relation_of(insn_op(insn), insn_bits(insn), taken);

	return (struct outcome){ relation, relation.swapped ? src : dst,
				 relation.swapped ? dst : src };
}

static bool is_of_numbers(const struct outcome *outcome)
{
	return outcome->a->type == CELL_NUMBER && outcome->b->type == CELL_NUMBER;
}

static bool orders_addresses(struct relation relation)
{
	return relation.kind == REL_BELOW && !relation.is_signed && relation.bits == 64;
}

/* Linux does not know that of the stack, the packet or the context. */
static bool is_never_null(const struct cell *cell)
{
	return !cell->may_be_null &&
	       (cell->type == CELL_MAP || cell->type == CELL_ELEMENT || cell->type == CELL_MEMORY ||
		cell->type == CELL_SOCKET || cell->type == CELL_KERNEL);
}

static bool is_possible(const struct outcome *outcome)
{
	const struct relation relation = outcome->relation;
	const struct cell *a = outcome->a, *b = outcome->b;
	struct scalar x = a->scalar, y = b->scalar;

	if (is_of_numbers(outcome))
		return scalar_assume(relation, &x, &y);
	if (relation.kind == REL_EQUAL && relation.bits == 64)
		return !(is_never_null(a) && cell_is_zero(b)) &&
		       !(is_never_null(b) && cell_is_zero(a));
	if (orders_addresses(relation) && a->type == CELL_PACKET && b->type == CELL_PACKET_END)
		return a->reach != REACH_PAST_END &&
		       (a->reach != REACH_AT_END || !relation.is_strict);
	return true;
}

static void update_copies(struct model *model, const struct cell *known)
{
	if (!known->id)
		return;
	for_each_cell(copy, model) {
		struct scalar distance;

		if (copy->type != CELL_NUMBER || copy->id != known->id || copy == known)
			continue;
		distance = scalar_constant((u64)((s64)copy->offset - known->offset));
		copy->scalar = copy->offset == known->offset ?
				       known->scalar :
				       scalar_alu(ALU_ADD, 0, 64, &known->scalar, &distance);
		copy->origin = origin_join(model, copy->origin, known->origin);
	}
}

static void learn_of_numbers(struct model *model, const struct outcome *outcome)
{
	struct cell *a = outcome->a, *b = outcome->b;
	struct scalar x = a->scalar, y = b->scalar;

	scalar_assume(outcome->relation, &x, &y);
	a->scalar = x;
	b->scalar = y;
	a->origin = b->origin = origin_join(model, a->origin, b->origin);
	update_copies(model, a);
	update_copies(model, b);
}

static void learn_nullness(struct model *model, struct cell pointer, bool is_null)
{
	model->at.held.references -= is_null && pointer.is_acquired;
	for_each_cell(copy, model) {
		if (!copy->may_be_null || copy->id != pointer.id)
			continue;
		copy->may_be_null = false;
		copy->id = 0;
		if (is_null)
			*copy = (struct cell){ .type = CELL_NUMBER,
					       .origin = copy->origin,
					       .bytes = copy->bytes };
	}
}

static bool is_end_of(const struct cell *end, const struct cell *pointer)
{
	if (pointer->type == CELL_METADATA)
		return end->type == CELL_PACKET && !end->id && !end->offset;
	return pointer->type == CELL_PACKET && end->type == CELL_PACKET_END;
}

static void learn_reach(struct model *model, struct cell pointer, bool is_strict)
{
	if (pointer.offset < is_strict || pointer.scalar.wide.umax > LINUX_MAX_PACKET_OFFSET ||
	    pointer.scalar.wide.umax + pointer.offset > LINUX_MAX_PACKET_OFFSET)
		return;
	for_each_cell(cell, model) {
		if (cell->type != pointer.type || cell->id != pointer.id)
			continue;
		cell->reach = MAX(cell->reach, pointer.offset + is_strict);
		cell->is_checked = true;
	}
}

static void learn_of_pointers(struct model *model, const struct outcome *outcome)
{
	const struct relation relation = outcome->relation;
	struct cell *a = outcome->a, *b = outcome->b;
	const bool is_equal = relation.kind == REL_EQUAL;

	if (orders_addresses(relation) && is_end_of(b, a))
		learn_reach(model, *a, relation.is_strict);
	if (orders_addresses(relation) && b->type == CELL_PACKET && is_end_of(a, b))
		b->reach = relation.is_strict ? REACH_PAST_END : REACH_AT_END;
	if (relation.bits != 64 || (!is_equal && relation.kind != REL_UNEQUAL))
		return;
	if (a->may_be_null && !insn_uses_src(model_insn(model)) && cell_is_zero(b))
		learn_nullness(model, *a, is_equal);
	else if (is_equal && a->may_be_null && is_never_null(b))
		learn_nullness(model, *a, false);
	else if (is_equal && b->may_be_null && is_never_null(a))
		learn_nullness(model, *b, false);
}

static void learn(struct model *model, const struct outcome *outcome)
{
	(is_of_numbers(outcome) ? learn_of_numbers : learn_of_pointers)(model, outcome);
}

void follow_branch(struct model *model)
{
	const struct insn insn = model_insn(model);
	const u32 target = (u32)insn_target(insn, model->at.pc);
	const struct cell immediate = cell_number(scalar_constant((u64)insn.imm));
	struct cell constant = immediate, *dst = path_read(model, insn.dst);
	struct cell *src = insn_uses_src(insn) ? path_read(model, insn.src) : &constant;
	const struct outcome taken = outcome_of(insn, true, dst, src);
	const struct outcome fallen = outcome_of(insn, false, dst, src);
	const bool may_jump = is_possible(&taken);
	struct snapshot *fork;

	if (model->has_ended)
		return;
	if (!may_jump || !is_possible(&fallen)) {
		need_bounds(model, dst);
		need_bounds(model, src);
		model->next_pc = may_jump ? target : model->next_pc;
		return;
	}
	fork = path_save(model);
	learn(model, &taken);
	path_postpone(model, fork, target);
	constant = immediate;
	learn(model, &fallen);
}

void follow_may_goto(struct model *model)
{
	struct snapshot *fork = path_save(model);

	model->at.turns++;
	path_widen(model, model->at.pc);
	path_postpone(model, fork, model->next_pc);
	model->next_pc = (u32)insn_target(model_insn(model), model->at.pc);
}
