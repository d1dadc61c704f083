/* A seed for a set of strings and a text, and then changes to both. */
#include "fuzz/choices.h"
#include "fuzz/oracles/matcher.h"
#include "fuzz/targets/targets.h"

/* Overwrites a part of the text, or adds that part to the set. */
static void change(struct string_model *model, struct choices *choices)
{
	const u32 at = choose_below(choices, model->text_size);
	const u32 wanted =
		1 + choose_below(choices, choose_rarely(choices, 4) ? KELP_MAX_STRING : 16);
	const u32 length = MIN(wanted, model->text_size - at);

	if (choose_below(choices, 2))
		choose_fill(choices, model->text + at, length);
	else
		string_model_add(model, model->text + at, length);
}

void fuzz_strings(const u8 *bytes, size_t size)
{
	static struct string_model model;
	struct choices choices = choices_of(bytes, size);
	struct random random = { choose_bytes(&choices, sizeof(u64)) };

	string_model_make(&model, &random);
	while (model.text_size && choices_left(&choices))
		change(&model, &choices);
	check_matcher(&model, &random);
}
