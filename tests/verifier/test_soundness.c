/*
 * Random programs that the verifier accepts, run on a model machine that checks
 * every step: each access lies inside its region, each fact holds, and the
 * registers lie within one of the states that the proof used at that instruction.
 */
#include "tests/support/test.h"

#include "bytecode/semantics.h"
#include "tests/support/load.h"
#include "tests/support/program_maker.h"
#include "verifier/domain/state.h"
#include "verifier/verifier.h"

enum { PROGRAMS = 1500, RUNS = 12, MAX_STEPS = 1500, MAX_LEN = 48, MAX_DEPTH = 2 };

/* The model's addresses. Nothing else in a run comes near them by chance. */
#define PACKET_BASE 0x5a5a5a5a00000000ULL
#define STACK_BASE 0x3c3c3c3c00000000ULL

struct snapshot {
	struct snapshot *next;
	const struct frame_facts *frame;
	struct length length;
	u16 present;
	struct value regs[REG_COUNT];
};

struct model {
	const char *text;
	const struct program *program;
	const struct facts *facts;
	struct snapshot **snapshots; /* by instruction */
	u8 packet[MAX_LEN], stack[MAX_DEPTH * FRAME_SIZE];
	u32 len, steps, pc;
};

#define check(model, condition)                                                              \
	do {                                                                                 \
		if (!(condition)) {                                                          \
			fprintf(stderr, "%s", (model)->text);                                \
			fail_msg("%s at %u, len %u", #condition, (model)->pc, (model)->len); \
		}                                                                            \
	} while (0)

static void take_snapshot(void *context, const struct frame_facts *frame, u32 pc,
			  const struct state *state)
{
	struct model *model = context;
	struct snapshot *snapshot = malloc(sizeof(*snapshot));

	assert_non_null(snapshot);
	*snapshot = (struct snapshot){ .next = model->snapshots[pc],
				       .frame = frame,
				       .length = state->length,
				       .present = (u16)(state_frame(state)->present &
							(PLACE(REG_COUNT) - 1)) };
	memcpy(snapshot->regs, state_frame(state)->at, sizeof(snapshot->regs));
	model->snapshots[pc] = snapshot;
}

/* The number or offset that @value speaks of. */
static u64 offset_of(const struct value *value, u64 real)
{
	if (value->kind == VALUE_STACK)
		return real - (STACK_BASE - (u64)value->index * FRAME_SIZE);
	return value->kind == VALUE_PACKET ? real - PACKET_BASE : real;
}

static bool is_described(const struct value *value, u64 real)
{
	return value->kind <= VALUE_PACKET &&
	       !(value->may_be_null && (!real || value->is_displaced));
}

static bool fits_value(const struct value *value, u64 real, u32 len)
{
	const struct scalar offset = scalar_constant(offset_of(value, real));
	const __int128 gap = (__int128)offset.wide.smin - len;

	return scalar_covers(&value->scalar, &offset) &&
	       (!bound_fits(value->gap.min) || gap >= value->gap.min) &&
	       (!bound_fits(value->gap.max) || gap <= value->gap.max);
}

static bool fits_link(const struct value *a, u64 x, const struct value *b, u64 y)
{
	const u64 error = (offset_of(a, x) - (u64)a->shift) - (offset_of(b, y) - (u64)b->shift);

	if (!a->symbol || a->symbol != b->symbol || scalar_is_constant(&a->scalar) ||
	    scalar_is_constant(&b->scalar))
		return true;
	return a->links_low_half || b->links_low_half ? !(u32)error : !error;
}

static bool fits_snapshot(const struct snapshot *snapshot, const u64 *regs, u32 len)
{
	const struct value *values = snapshot->regs;
	u32 described = 0;

	for (u32 i = 0; i < REG_COUNT; i++) {
		if (!(snapshot->present & BIT(i)) || !is_described(&values[i], regs[i]))
			continue;
		if (!fits_value(&values[i], regs[i], len))
			return false;
		for (u32 j = 0; j < i; j++)
			if ((described & BIT(j)) &&
			    !fits_link(&values[i], regs[i], &values[j], regs[j]))
				return false;
		described |= BIT(i);
	}
	return len >= snapshot->length.min && len <= snapshot->length.max;
}

static bool was_foreseen(const struct model *model, const struct frame_facts *frame,
			 const u64 *regs)
{
	for (const struct snapshot *at = model->snapshots[model->pc]; at; at = at->next)
		if (at->frame == frame && fits_snapshot(at, regs, model->len))
			return true;
	return false;
}

static u8 *locate(struct model *model, const struct pointer_facts *facts, u64 address, u32 bytes)
{
	const s64 position = (s64)(address - STACK_BASE);
	const u64 offset = address - PACKET_BASE;

	if (position < 0 && position >= -(s64)sizeof(model->stack)) {
		check(model, facts->regions & REGION_STACK);
		check(model, position >= facts->begin && position + bytes <= facts->end);
		return model->stack + sizeof(model->stack) + position;
	}
	check(model, offset < model->len && offset + bytes <= model->len);
	check(model,
	      (facts->regions & REGION_PACKET) && offset + bytes <= model->facts->packet_reach);
	return model->packet + offset;
}

static void step_data(struct model *model, const struct insn *insn, const struct insn_facts *facts,
		      u64 *regs)
{
	const u64 operand = insn_uses_src(*insn) ? regs[insn->src] : (u64)insn->imm;
	const u32 bytes = insn_bytes(*insn);
	u64 result = 0;

	switch (insn_class(*insn)) {
	case CLASS_STX:
		memcpy(locate(model, &facts->access, regs[insn->dst] + insn->off, bytes),
		       &regs[insn->src], bytes);
		return;
	case CLASS_LDX:
		memcpy(&result, locate(model, &facts->access, regs[insn->src] + insn->off, bytes),
		       bytes);
		result = insn_mode(*insn) == MODE_MEMSX ? (u64)sign_extend(result, 8 * bytes) :
							  result;
		break;
	case CLASS_LD:
		result = insn_wide_imm(insn);
		break;
	default:
		result = alu_compute(insn_op(*insn), insn->off, insn_bits(*insn), regs[insn->dst],
				     operand);
	}
	check(model, !(result & ~facts->may_bits) && !(facts->must_bits & ~result));
	regs[insn->dst] = result;
}

static bool jumps(struct model *model, struct insn insn, const struct insn_facts *facts,
		  const u64 *regs)
{
	const u64 base = facts->flags & FACT_POINTERS ? PACKET_BASE : 0;
	const u64 a = regs[insn.dst], b = insn_uses_src(insn) ? regs[insn.src] : (u64)insn.imm;
	const bool taken = jump_taken(insn_op(insn), insn_bits(insn), a, b);
	const u64 x = a - base, y = b - base;

	check(model, facts->flags & (taken ? FACT_JUMPS : FACT_FALLS));
	check(model, !(facts->flags & FACT_FITS_U32) || (x | y) <= UINT32_MAX);
	check(model, !(facts->flags & FACT_FITS_S32) || ((s64)x == (s32)x && (s64)y == (s32)y));
	return taken;
}

static u64 run_frame(struct model *model, const struct frame_facts *frame, const u64 *caller)
{
	u64 regs[REG_COUNT] = { [REG_FP] = STACK_BASE - (u64)frame->depth * FRAME_SIZE };
	u32 unpaid = 0;

	memcpy(&regs[1], &caller[1], ARG_COUNT * sizeof(*regs));
	memset(model->stack + (size_t)(MAX_DEPTH - 1 - frame->depth) * FRAME_SIZE, 0, FRAME_SIZE);
	for (u32 pc = frame->function->start; model->steps++ < MAX_STEPS;) {
		const struct insn *insn = &model->program->insns.at[pc];
		const struct insn_facts *facts = facts_at(frame, pc);

		model->pc = pc;
		unpaid = facts->fuel ? 0 : unpaid + 1;
		check(model, (facts->flags & FACT_REACHED) && unpaid <= frame->function->count);
		check(model, was_foreseen(model, frame, regs));
		pc += insn_slots(*insn);
		if (!insn_is_jump_class(*insn))
			step_data(model, insn, facts, regs);
		else if (insn_op(*insn) == JMP_EXIT)
			break;
		else if (insn_op(*insn) == JMP_CALL)
			regs[0] = run_frame(model, facts->call->callees->frame, regs);
		else if (insn_op(*insn) == JMP_JA || jumps(model, *insn, facts, regs))
			pc = (u32)insn_target(*insn, model->pc);
	}
	return regs[0];
}

static void run_model(struct model *model, struct random *random)
{
	for (u32 run = 0; run < RUNS; run++) {
		const u64 args[] = {
			0, PACKET_BASE, 11 + random_below(random, run % 2 ? 6 : MAX_LEN - 10),
			0, 0,		0
		};

		model->len = (u32)args[2];
		model->steps = 0;
		random_fill(random, model->packet, MAX_LEN);
		for (u32 i = 0; i < MAX_LEN && run % 3; i++)
			model->packet[i] = i > 3 && i < 11 ? 0 : model->packet[i] % 12;
		run_frame(model, model->facts->entry, args);
	}
}

/* Returns whether the verifier accepted it. */
static bool try_program(const char *text, bool must_reason, struct random *random)
{
	struct model model = { .text = text };
	const struct verify_options options = { .observe = take_snapshot,
						.observer = &model,
						.budget = must_reason ? 500000 : 50000,
						.must_reason = must_reason };
	struct object object;
	struct facts facts;
	bool is_accepted;

	load_text(&object, text);
	model.program = link_named(&object, NULL);
	model.facts = &facts;
	model.snapshots =
		(struct snapshot **)calloc(model.program->insns.count, sizeof(struct snapshot *));
	assert_non_null(model.snapshots);
	is_accepted = !verify(model.program, &options, &facts, NULL);
	if (is_accepted)
		run_model(&model, random);
	for (u32 pc = 0; pc < model.program->insns.count; pc++) {
		for (struct snapshot *at = model.snapshots[pc], *next; at; at = next) {
			next = at->next;
			free(at);
		}
	}
	free((void *)model.snapshots);
	facts_release(&facts);
	object_release(&object);
	return is_accepted;
}

/* KELP_TEST_SEED=N tries other programs. */
static void accepted_programs_keep_to_their_proof(UNUSED void **state)
{
	const char *seed = getenv("KELP_TEST_SEED");
	struct random random = { seed ? strtoull(seed, NULL, 0) : 1 };
	u32 accepted = 0;

	for (u32 i = 0; i < PROGRAMS; i++) {
		char *text = make_program(&random);

		accepted += try_program(text, i % 4 == 0, &random);
		free(text);
	}
	assert_in_range(accepted, PROGRAMS / 3, PROGRAMS - PROGRAMS / 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		accepted_programs_keep_to_their_proof) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
