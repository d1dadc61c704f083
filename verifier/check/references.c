/*
 * Reference slots, in objects and in maps' values. A slot is only ever loaded and
 * stored whole, so no number becomes a reference and no reference a number.
 */
#include "verifier/check/check.h"

const ref_layout *refs_of(const struct proof *proof, const struct value *pointer)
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

bool fits_slot(const struct value *value, u32 class_id)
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
		refuse_value(proof, VERB_STORES, current_insn(proof)->src, WANT_ANYTHING);
	if (!fits_slot(value, class_id))
		refuse_slot_store(proof, value, class_id);
	if (!holder_is_young)
		facts->flags |= FACT_MAY_DROP;
	if (value_may_be_reference(value) && !holder_is_young)
		facts->flags |= FACT_BARRIER;
	if (value->kind == VALUE_TAGGED)
		facts->flags |= FACT_MAY_STORE_INT;
}
