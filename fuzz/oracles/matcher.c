#include "fuzz/oracles/matcher.h"

#include <stdlib.h>

#include "fuzz/finding.h"
#include "runtime/strings/matcher.h"

struct trial {
	const struct string_model *model;
	struct random *random;
	struct matcher matcher;
	struct string strings[MODEL_STRINGS];
	u8 texts[TEXT_MARGIN + MODEL_STRINGS * KELP_MAX_STRING];
	const struct kelp_string *expected[1 + MODEL_TEXT]; /* by where it ends */
};

/* Returns the matcher's memory, which is only as large as it may need, and starts out dirty. */
static u8 *build(struct trial *trial)
{
	const struct string_model *model = trial->model;
	const size_t size = MATCHER_BASE_BYTES + (size_t)model->count * MATCHER_BYTES_PER_STRING;
	u8 *const memory = malloc(size), *end = trial->texts + TEXT_MARGIN;
	struct room room = { memory };

	require(memory, "out of memory");
	memset(memory, 0x55, size);
	for (u32 i = 0; i < model->count; i++) {
		const struct kelp_string *string = &model->strings[i];

		for (u32 at = 0; at < string->length; at++)
			*end++ = model->ignores_case ? byte_in_lower_case((u8)string->text[at]) :
						       (u8)string->text[at];
		trial->strings[i] =
			(struct string){ end, (void *)string, .length = string->length };
	}
	matcher_build(&trial->matcher, trial->strings, model->count, model->ignores_case, &room);
	require(room.next <= memory + size, "the matcher is larger than its bound");
	return memory;
}

/* Finds all that ends in the @size bytes @at a place of the text. */
static void check_piece(const struct trial *trial, struct search *search, u32 at, u32 size)
{
	u8 *const piece = malloc(size ?: 1);
	const struct kelp_string *found;
	u32 done = 0;

	require(piece, "out of memory");
	memcpy(piece, trial->model->text + at, size);
	do {
		u32 end = MIN(done + 1, size);

		while (end < size && !trial->expected[at + end])
			end++;
		found = matcher_find(&trial->matcher, search, piece + done, size - done);
		require(found == (end > done ? trial->expected[at + end] : NULL) &&
				search->end == end - done &&
				search->length == (found ? found->length : 0),
			"the search of %u bytes from %u stops at %u with a length of %u, not at %u",
			size - done, at + done, search->end, search->length, end - done);
		done = end;
	} while (found);
	free(piece);
}

/* Nothing but text may get into a search, and no more than it needs. */
static void check_kept(const struct trial *trial, const struct search *search, u32 end)
{
	const u32 reach = trial->matcher.reach;

	require(search->kept == MIN(end, reach), "a search keeps %u bytes", search->kept);
	require(bytes_are_zero(search->recent + reach, sizeof(search->recent) - reach),
		"a search is written beyond what it keeps");
}

static void check_text(const struct trial *trial)
{
	struct search search = { 0 };

	for (u32 at = 0, size; at < trial->model->text_size; at += size) {
		size = string_model_cut(trial->model, at, trial->random);
		check_piece(trial, &search, at, size);
		check_kept(trial, &search, at + size);
	}
}

/* A program may scribble on its search, and search that very memory. */
static void check_forged_search(const struct trial *trial)
{
	const u32 size = random_below(trial->random, sizeof(struct search) + 1);
	struct search search;

	random_fill(trial->random, &search, sizeof(search));
	matcher_find(&trial->matcher, &search, (u8 *)&search, size);
	require(search.end <= size && search.kept <= KELP_MAX_STRING, "a forged search is trusted");
}

static u32 sieve_seen(const struct sieve *sieve)
{
	if (sieve->kind != SIEVE_GRAMS)
		return sieve->kind == SIEVE_BYTES ? SEEN_BYTES : SEEN_NIBBLES;
	return sieve->grams.stride | (sieve->grams.length < sizeof(u32) ? SEEN_SHORT_GRAMS : 0);
}

u32 check_matcher(const struct string_model *model, struct random *random)
{
	struct trial *trial = calloc(1, sizeof(*trial));
	u32 seen = 0;
	u8 *memory;

	require(trial, "out of memory");
	trial->model = model;
	trial->random = random;
	memory = build(trial);
	for (u32 end = 1; end <= model->text_size; end++)
		trial->expected[end] = string_model_find(model, end);
	for (const struct kernels *const *kernels = all_kernels; *kernels; kernels++) {
		if (!(*kernels)->is_usable())
			continue;
		trial->matcher.kernels = *kernels;
		check_text(trial);
		check_forged_search(trial);
	}
	for (u32 i = 0; i < trial->matcher.sieves.count; i++)
		seen |= sieve_seen(&trial->matcher.sieves.at[i]) | (i ? SEEN_TIERS : 0);
	free(memory);
	free(trial);
	return seen;
}
