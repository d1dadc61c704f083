#include "cli/mutator/dictionary.h"

enum { TRIES_TO_FIT = 4 };

/* Large maps must not crowd out the code. */
static u64 any_number(struct chooser *chooser)
{
	const struct dictionary *dictionary = chooser->dictionary;
	const u32 count =
		one_in(chooser, 2) ? dictionary->code_number_count : dictionary->number_count;

	if (dictionary->wanted.count && one_in(chooser, 2))
		return dictionary->wanted.numbers[below(chooser, dictionary->wanted.count)];
	if (count && !one_in(chooser, 8))
		return dictionary->numbers[below(chooser, count)];
	return BIT(below(chooser, 33)) - below(chooser, 2);
}

u64 choose_constant(struct chooser *chooser, u32 size)
{
	u64 number = any_number(chooser);

	for (u32 i = 0; i < TRIES_TO_FIT && number > low_mask(8 * size); i++)
		number = any_number(chooser);
	return one_in(chooser, 4) ? number + below(chooser, 3) - 1 : number;
}

const struct text_token *choose_text(struct chooser *chooser)
{
	const struct dictionary *dictionary = chooser->dictionary;

	return dictionary->text_count ? &dictionary->texts[below(chooser, dictionary->text_count)] :
					NULL;
}

const struct endpoints *choose_endpoints(struct chooser *chooser)
{
	const struct dictionary *dictionary = chooser->dictionary;

	return dictionary->endpoint_count ?
		       &dictionary->endpoints[below(chooser, dictionary->endpoint_count)] :
		       NULL;
}
