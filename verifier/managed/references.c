/*
 * Reference slots, in objects and in maps' values. A slot is only ever loaded and
 * stored whole, so no number becomes a reference and no reference a number.
 */
#include "verifier/check/check.h"
#include "verifier/managed/managed.h"
#include "verifier/step/step.h"

static const ref_layout *refs_of(const struct proof *proof, const struct value *pointer)
{
	static const struct ref_run element = { 0, 1, CLS_VALUE };
	static const ref_layout none, one = { (struct ref_run *)&element, 1, 1 };

	switch (pointer->kind) {
	case VALUE_ELEMENT:
		return pointer->index ? &none : &map_of(proof->program, pointer)->refs;
	case VALUE_OBJECT:
		return &proof->program->object->classes.at[pointer->target].refs;
	case VALUE_SLICE:
		return pointer->index ? &one : &none;
	default:
		return &none;
	}
}

static struct contents contents_of(const ref_layout *refs, u64 at, u64 bytes)
{
	const struct ref_run *run = refs_within(refs, at, at + bytes);

	if (!run)
		return (struct contents){ CONTENTS_PLAIN, 0 };
	return (struct contents){ bytes == WORD_SIZE && !(at % WORD_SIZE) ? CONTENTS_SLOT :
									    CONTENTS_MIXED,
				  run->class_id };
}

/* A variable offset keeps its known low bits, which tell the members of an array's items apart. */
struct contents contents_at(struct proof *proof, const struct value *pointer, s32 offset, u64 bytes)
{
	const ref_layout *refs = refs_of(proof, pointer);
	const struct known_bits bits = pointer->scalar.bits;
	const u64 step = MIN(bits.unknown & -bits.unknown, BIT(32)) ?: 1;
	const u64 least = (u64)pointer->scalar.wide.smin;
	const u64 first = least + ((bits.ones - least) & (step - 1)) + (u64)offset;
	const u64 last = (u64)(pointer->scalar.wide.smax + offset);
	const struct ref_run *run = refs_within(refs, first, last + bytes);
	const struct contents contents = contents_of(refs, first, bytes);

	if (!run || (run->offset <= first && last + bytes <= ref_run_end(run) && step >= WORD_SIZE))
		return contents;
	for (u64 at = first + step; at <= last && contents.kind != CONTENTS_MIXED; at += step) {
		const struct contents other = contents_of(refs, at, bytes);

		spend(proof, 1);
		if (other.kind != contents.kind || other.class_id != contents.class_id)
			return (struct contents){ CONTENTS_MIXED, 0 };
	}
	return contents;
}

struct value slot_value(struct proof *proof, u32 class_id)
{
	return class_id == CLS_VALUE ? new_pointer(proof, VALUE_TAGGED, TAGGED_ANY) :
				       new_pointer(proof, VALUE_OBJECT, class_id);
}

static bool fits_slot(const struct value *value, u32 class_id)
{
	if (value_is_zero(value))
		return true;
	return value_is_managed(value) && (class_id == CLS_VALUE || (value->kind == VALUE_OBJECT &&
								     value->target == class_id));
}

void check_slot_store(struct proof *proof, const struct state *state, const struct value *pointer,
		      const struct value *value, u32 class_id)
{
	const bool holder_is_young =
		pointer->kind == VALUE_OBJECT && state->newest && pointer->object == state->newest;
	struct insn_facts *facts = current_facts(proof);

	if (value->kind == VALUE_SPOILED)
		refuse_value(proof, "stores", current_insn(proof)->src, NULL);
	if (!fits_slot(value, class_id))
		refuse_slot_store(proof, value, class_id);
	if (!holder_is_young)
		facts->flags |= FACT_MAY_DROP;
	if (value_may_be_reference(value) && !holder_is_young)
		facts->flags |= FACT_BARRIER;
	if (value->kind == VALUE_TAGGED)
		facts->flags |= FACT_MAY_STORE_INT;
}

/* With no @helper, the access is checked as the program's own load would be. */
static const struct value *pass_part(struct proof *proof, struct state *state,
				     const struct helper *helper, u32 reg, u32 begin, u32 end)
{
	const struct value size = value_constant(end - begin);
	const struct access access = {
		.reg = reg, .offset = (s32)begin, .size = &size, .reads = true, .helper = helper
	};

	spend(proof, 1);
	return step_access(proof, state, &access, &current_call(proof)->args[reg - 1]);
}

void pass_record(struct proof *proof, struct state *state, const struct helper *helper, u32 reg,
		 const struct map_def *def)
{
	u32 at = 0;

	vec_for_each(run, &def->refs) {
		if (at < run->offset)
			pass_part(proof, state, helper, reg, at, run->offset);
		for (at = run->offset; at < ref_run_end(run); at += WORD_SIZE) {
			const struct value *pointer =
				pass_part(proof, state, NULL, reg, at, at + WORD_SIZE);
			const struct value value = peek(proof, state, pointer, (s32)at, WORD_SIZE);

			if (!fits_slot(&value, run->class_id))
				refuse_record(proof, def, at, &value, run->class_id);
		}
	}
	if (at < def->value_size)
		pass_part(proof, state, helper, reg, at, def->value_size);
}
