#include "tests/support/string_model.h"

#include <ctype.h>

/* Small alphabets make near misses. The third has what differs from a letter's case by a bit. */
static u8 random_letter(struct random *random, u32 alphabet)
{
	static const char *const alphabets[] = { "aaaaaaab", "abAB", "aAzZ@`[{\xc1\xe1\x01!",
						 "etaoinshrdlu cmfwypvbgkqjxz.ETAO" };

	if (alphabet >= ARRAY_SIZE(alphabets))
		return (u8)random_u64(random);
	return (u8)alphabets[alphabet][random_below(random, strlen(alphabets[alphabet]))];
}

static bool is_at(const struct string_model *model, const struct kelp_string *string,
		  const u8 *text)
{
	for (u32 i = 0; i < string->length; i++) {
		const u8 byte = (u8)string->text[i];

		if (byte != text[i] && !(model->ignores_case && tolower(byte) == tolower(text[i])))
			return false;
	}
	return true;
}

void string_model_add(struct string_model *model, const u8 *text, u32 length)
{
	for (u32 i = 0; i < model->count; i++)
		if (model->strings[i].length == length && is_at(model, &model->strings[i], text))
			return;
	if (model->count == MODEL_STRINGS)
		return;
	model->strings[model->count].length = (u8)length;
	memcpy(model->strings[model->count++].text, text, length);
}

/* Some strings begin or end as an earlier one does. */
static void add_string(struct string_model *model, struct random *random, u32 alphabet, u32 length)
{
	u8 text[KELP_MAX_STRING];

	for (u32 i = 0; i < length; i++)
		text[i] = random_letter(random, alphabet);
	if (model->count && random_percent(random, 40)) {
		const struct kelp_string *other =
			&model->strings[random_below(random, model->count)];
		const u32 most = MIN(length, other->length);
		const u32 shared =
			random_percent(random, 50) ? most : random_below(random, most + 1);

		if (random_percent(random, 80))
			memcpy(text + length - shared, other->text + other->length - shared,
			       shared);
		else
			memcpy(text, other->text, shared);
	}
	string_model_add(model, text, length);
}

static void plant(struct string_model *model, struct random *random)
{
	const struct kelp_string *string = &model->strings[random_below(random, model->count)];
	u8 *place;

	if (string->length > model->text_size)
		return;
	place = model->text + random_below(random, model->text_size - string->length + 1);
	memcpy(place, string->text, string->length);
	while (random_percent(random, 40))
		place[random_below(random, string->length)] ^= random_percent(random, 70) ? 32 : 1;
}

void string_model_make(struct string_model *model, struct random *random)
{
	static const u32 counts[] = { 1, 1, 2, 3, 8, 20, 60, 200, MODEL_STRINGS };
	static const u32 lengths[] = { 1, 2, 3, 4, 5, 6, 8, 11, 16, 24, 40, 100, KELP_MAX_STRING };
	const u32 alphabet = random_below(random, 5), count = random_pick(random, counts);
	const u32 one = random_pick(random, lengths), other = random_pick(random, lengths);
	const u32 least = MIN(one, other), most = MAX(one, other);

	model->count = 0;
	model->ignores_case = random_percent(random, 50);
	for (u32 i = 0; i < count; i++)
		add_string(model, random, alphabet,
			   random_percent(random, 1) ?
				   1 + random_below(random, 4) :
				   least + random_below(random, most - least + 1));
	model->text_size = random_below(random, MODEL_TEXT + 1);
	for (u32 i = 0; i < model->text_size; i++)
		model->text[i] = random_letter(random, alphabet);
	for (u32 i = random_below(random, 40); i && model->count; i--)
		plant(model, random);
}

u32 string_model_cut(const struct string_model *model, u32 at, struct random *random)
{
	static const u32 bounds[] = { 2, 2, 10, 70, 300, 700, MODEL_TEXT };
	const u32 size = random_below(random, random_pick(random, bounds));

	return MIN(size, model->text_size - at);
}

const struct kelp_string *string_model_find(const struct string_model *model, u32 end)
{
	const struct kelp_string *found = NULL;

	for (const struct kelp_string *at = model->strings; at < model->strings + model->count;
	     at++)
		if (at->length <= end && (!found || at->length > found->length) &&
		    is_at(model, at, model->text + end - at->length))
			found = at;
	return found;
}
