#include "engine/saved/frames.h"

#include "engine/saved/fit.h"
#include "runtime/flows/flows.h"

/* One of the file's sites. */
struct site {
	struct fitting fitting; /* whose site is NULL if this proof has none such */
	u32 saved_count;
	s16 *sources; /* for each word of the proof's site, that of the file's, or -1 */
	bool has_addresses;
	const struct sleep_state *last_fit;
};

struct sites {
	u32 count;
	u64 words[MAX_FROZEN_WORDS], translated[MAX_FROZEN_WORDS];
	struct site at[];
};

static struct sites *sites_create(u32 count)
{
	struct sites *sites = calloc(1, sizeof(*sites) + count * sizeof(*sites->at));

	if (sites)
		sites->count = count;
	return sites;
}

void sites_free(struct sites *sites)
{
	for (u32 i = 0; sites && i < sites->count; i++)
		free(sites->at[i].sources);
	free(sites);
}

static u64 name_of(const struct facts *facts, const struct frozen_word *word)
{
	const struct root *place = &word->place;
	const u32 index = place->is_slot ? place->word % words_per_frame(facts) : place->index;

	return pair_of(index | place->is_slot << 16 | place->depth << 24, (u32)place->offset);
}

static int refuse_unrecorded(struct kelp_error *error)
{
	return error_limit(error,
			   "the program's flows cannot be saved or restored: they sleep in more "
			   "states than the verifier keeps for checking them (%d MiB)",
			   MAX_SLEEP_STATE_BYTES >> 20);
}

struct sites *save_sites(struct saving *saving)
{
	const struct facts *facts = saving->instance->flows->facts;
	struct sites *sites = sites_create(facts->sleeps.count);
	struct word_writer *out = &saving->out;

	if (!sites) {
		words_fail(out, error_no_memory(out->error));
		return NULL;
	}
	put_word(out, sites->count);
	for (u32 i = 0; i < sites->count; i++) {
		const struct sleep_site *site = facts->sleeps.at[i];

		if (site->lacks_states)
			words_fail(out, refuse_unrecorded(out->error));
		fitting_init(&sites->at[i].fitting, saving->instance, NULL, site);
		for (const struct sleep_state *state = site->states; state; state = state->next)
			sites->at[i].has_addresses |=
				state_has_addresses(&sites->at[i].fitting, state);
		put_word(out, site->depth);
		put_bytes(out, site->pcs, (site->depth + 1) * sizeof(*site->pcs));
		put_word(out, site->words.count);
		vec_for_each(word, &site->words)
			put_word(out, name_of(facts, word));
	}
	return sites;
}

/*
 * Nothing says which path a frame has come by, and a real address is also a number. So a word is
 * hidden if any state that fits takes it for an address. By that state, no run can read it as a
 * number, so no result changes.
 */
static bool hide_addresses(struct sites *sites, const struct fitting *fitting, const u64 *frame)
{
	bool has_fit = false;

	for (const struct sleep_state *state = fitting->site->states; state; state = state->next) {
		if (!frame_fits(fitting, state, frame, sites->translated))
			continue;
		has_fit = true;
		for (u32 i = 0; i < fitting->site->words.count; i++)
			if (sites->words[i] == frame[i])
				sites->words[i] = sites->translated[i];
	}
	return has_fit;
}

void save_frame(struct saving *saving, struct sites *sites, u64 frame)
{
	const struct sleep_site *site = flows_sleep_site(saving->instance->flows, frame);
	const struct site *own = &sites->at[site->index];
	struct word_writer *out = &saving->out;

	memcpy(sites->words, as_pointer(frame), frozen_size(site));
	if (own->has_addresses && !hide_addresses(sites, &own->fitting, as_pointer(frame)))
		words_fail(out, error_unsupported(out->error,
						  "a flow that sleeps at instruction %u keeps "
						  "pointers whose offsets cannot be worked out",
						  site->pcs[site->depth]));
	for (u32 i = 0; i < site->words.count; i++)
		if (site->words.at[i].kind == FROZEN_INTERIOR ||
		    (site->words.at[i].kind == FROZEN_VALUE && !is_small_int(sites->words[i])))
			sites->words[i] = heap_position(saving->instance->heap, sites->words[i]);
	put_word(out, site->index);
	put_word(out, save_frame_object(saving, frame));
	put_bytes(out, sites->words, frozen_size(site));
}

/* @guess is where it lies unless the verifier has changed. */
static const struct sleep_site *find_site(const struct facts *facts, u32 guess, u32 depth,
					  const u32 *pcs)
{
	for (u32 i = 0; i < facts->sleeps.count; i++) {
		const struct sleep_site *site = facts->sleeps.at[(guess + i) % facts->sleeps.count];

		if (site->depth == depth && !memcmp(site->pcs, pcs, (depth + 1) * sizeof(*pcs)))
			return site;
	}
	return NULL;
}

static s16 find_word(const u64 *names, u32 count, u32 guess, u64 name)
{
	for (u32 i = 0; i < count; i++)
		if (names[(guess + i) % count] == name)
			return (s16)((guess + i) % count);
	return -1;
}

static void restore_site(struct restoring *restoring, struct site *own, u32 index)
{
	const struct facts *facts = restoring->instance->flows->facts;
	struct word_reader *in = &restoring->in;
	const u32 depth = (u32)take_at_most(in, MAX_FRAMES - 1, "the depth of a sleep");
	const u32 *pcs = take_bytes(in, (depth + 1) * sizeof(*pcs));
	const u32 count = (u32)take_at_most(in, MAX_FROZEN_WORDS, "the size of a frame");
	const u64 *names = take_bytes(in, count * sizeof(*names));
	const struct sleep_site *site = in->err ? NULL : find_site(facts, index, depth, pcs);

	if (!site)
		return;
	own->sources = calloc(site->words.count + 1, sizeof(*own->sources));
	if (!own->sources) {
		words_fail(in, error_no_memory(in->error));
		return;
	}
	own->saved_count = count;
	fitting_init(&own->fitting, restoring->instance, restoring, site);
	for (u32 i = 0; i < site->words.count; i++)
		own->sources[i] = find_word(names, count, i, name_of(facts, &site->words.at[i]));
}

struct sites *restore_sites(struct restoring *restoring)
{
	struct word_reader *in = &restoring->in;
	struct sites *sites =
		sites_create((u32)take_at_most(in, MAX_SLEEP_SITES, "the count of sleeps"));

	if (!sites)
		words_fail(in, error_no_memory(in->error));
	for (u32 i = 0; sites && i < sites->count && !in->err; i++)
		restore_site(restoring, &sites->at[i], i);
	return sites;
}

/* Flows that are neighbours have often come by the same path. */
static bool find_fit(struct sites *sites, struct site *own)
{
	const struct fitting *fitting = &own->fitting;

	if (own->last_fit && frame_fits(fitting, own->last_fit, sites->words, sites->translated))
		return true;
	for (own->last_fit = fitting->site->states; own->last_fit;
	     own->last_fit = own->last_fit->next)
		if (frame_fits(fitting, own->last_fit, sites->words, sites->translated))
			return true;
	return false;
}

static bool read_words(struct restoring *restoring, struct sites *sites, const struct site *own)
{
	const struct sleep_site *site = own->fitting.site;
	const u64 *saved = take_bytes(&restoring->in, own->saved_count * sizeof(*saved));

	for (u32 i = 0; saved && i < site->words.count; i++) {
		u64 word = own->sources[i] < 0 ? 0 : saved[own->sources[i]];

		if (own->sources[i] < 0 && restoring->needs_every_word)
			refuse_damaged(&restoring->in, "a flow lacks a word that its sleep needs");
		if (site->words.at[i].kind == FROZEN_VALUE)
			word = restore_value(restoring, word, CLS_VALUE);
		if (site->words.at[i].kind == FROZEN_INTERIOR)
			word = restore_interior(restoring, word);
		sites->words[i] = word;
	}
	return !restoring->in.err;
}

u64 restore_frame(struct restoring *restoring, struct sites *sites)
{
	const struct instance *instance = restoring->instance;
	struct word_reader *in = &restoring->in;
	const u64 index = take_word(in), position = take_word(in);
	const struct sleep_site *site = index < sites->count ? sites->at[index].fitting.site : NULL;
	u64 *frame;

	if (!expect(in, site, "a flow sleeps where the program does not") || !site ||
	    !read_words(restoring, sites, &sites->at[index]) ||
	    !expect(in, find_fit(sites, &sites->at[index]),
		    "a flow that sleeps at instruction %u holds what the program cannot have there",
		    site->pcs[site->depth]))
		return 0;
	frame = as_pointer(claim_frame_object(restoring, position,
					      instance->flows->first_class + site->index,
					      frozen_size(site)));
	for (u32 i = 0; frame && i < site->words.count; i++) {
		frame[i] = sites->translated[i];
		if (word_is_in_heap(&site->words.at[i]))
			heap_barrier(instance->heap, &frame[i], frame[i]);
	}
	return (uintptr_t)frame;
}
