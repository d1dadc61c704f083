/* What reference slots give when they are loaded, and the buffers that hold them. */
#include "verifier/check/check.h"
#include "verifier/managed/managed.h"
#include "verifier/step/step.h"

struct value slot_value(struct proof *proof, u32 class_id)
{
	return class_id == CLS_VALUE ? new_pointer(proof, VALUE_TAGGED, TAGGED_ANY) :
				       new_pointer(proof, VALUE_OBJECT, class_id);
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
