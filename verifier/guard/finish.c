/* From the surveys of a whole proof to the guards and moves that engines run. */
#include "verifier/guard/guard.h"

#define for_each_surveyed(frame, proof)                                                            \
	for (u32 function_ = 0; function_ < (proof)->program->functions.count; function_++)        \
		for (struct variant *variant_ = (proof)->variants[function_]; variant_;            \
		     variant_ = variant_->older)                                                   \
			for (struct frame_facts *frame = &variant_->facts; frame && frame->guards; \
			     frame = NULL)

/* Drops the guards that test nothing, and returns the shapes whose offsets the rest need. */
static shape_set keep_tests(struct insn_guards *guards, struct guard_site *site)
{
	shape_set needed = 0;

	for (struct guard_test **link = &guards->tests; *link;) {
		const struct guard_survey *survey = (const struct guard_survey *)*link;

		if (!survey->guard.tests_null && !survey->guard.base) {
			*link = survey->guard.next;
			continue;
		}
		site->tests_null |= survey->guard.tests_null;
		site->region = site->region ?: survey->region;
		needed |= survey->guard.tests_base ? survey->shapes : 0;
		link = &(*link)->next;
	}
	return needed;
}

/* A store that may go elsewhere would change the cell of a slot that keeps its pointer. */
static bool is_uncertain_store(struct insn insn, const struct insn_facts *facts,
			       const struct offset_move *move)
{
	return move->time == MOVE_BEFORE && insn_class(insn) == CLASS_STX &&
	       (facts->access.regions != REGION_STACK ||
		facts->access.end - facts->access.begin != SLOT_SIZE);
}

static void keep_moves(struct proof *proof, struct frame_facts *frame, u32 index, shape_set needed)
{
	const struct insn insn = proof->program->insns.at[frame->function->start + index];

	for (struct offset_move **link = &frame->guards[index].moves; *link;) {
		struct move_survey *survey = (struct move_survey *)*link;
		struct offset_move *move = &survey->move;

		if (!(survey->shapes & needed)) {
			*link = move->next;
			continue;
		}
		if (is_uncertain_store(insn, &frame->insns[index], move) ||
		    (survey->differs && !survey->is_fixed))
			proof->guarding->lost |= survey->shapes;
		if (survey->is_fixed) {
			move->from = NO_CELL;
			move->addend = move->nullable = NO_REG;
			move->constant = survey->offset;
		}
		link = &move->next;
	}
}

/* Numbers the frame's guards, and forgets the list if nothing is left in it. */
static void settle(struct proof *proof, struct frame_facts *frame, const u32 *numbers)
{
	bool is_empty = true;

	for (u32 index = 0; index < frame->function->count; index++) {
		const struct insn_guards *guards = &frame->guards[index];

		proof->pc = frame->function->start + index;
		is_empty &= !guards->tests && !guards->moves;
		for (struct guard_test *guard = guards->tests; guard; guard = guard->next) {
			guard->number = numbers[proof->pc];
			if (guard->tests_base &&
			    ((struct guard_survey *)guard)->shapes & proof->guarding->lost)
				REFUSE(proof, OFFSET_IS_LOST, .number = guard->reg);
		}
	}
	if (is_empty)
		frame->guards = NULL;
}

void finish_guards(struct proof *proof)
{
	const u32 count = proof->program->insns.count;
	struct guard_site *sites = arena_new(&proof->arena, struct guard_site, count);
	u32 *numbers = arena_new(&proof->arena, u32, count);
	struct facts *facts = proof->facts;
	shape_set needed = 0;

	proof->state = NULL;
	for_each_surveyed(frame, proof) for (u32 i = 0; i < frame->function->count; i++) needed |=
		keep_tests(&frame->guards[i], &sites[frame->function->start + i]);
	for_each_surveyed(frame, proof) for (u32 i = 0; i < frame->function->count; i++)
		keep_moves(proof, frame, i, needed);
	facts->first_guard = proof->verifier->options->first_guard;
	for (u32 pc = 0; pc < count; pc++) {
		sites[pc].pc = pc;
		numbers[pc] = facts->first_guard + facts->guards.count;
		if (sites[pc].tests_null || sites[pc].region)
			vec_push(&facts->arena, &facts->guards, sites[pc]);
	}
	for_each_surveyed(frame, proof) settle(proof, frame, numbers);
}
