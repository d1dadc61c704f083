/* Reasons and their operands, put into words. */
#include "bytecode/text.h"
#include "verifier/explain/explain.h"

enum blame { BLAME_NOTHING, BLAME_VALUE, BLAME_EITHER, BLAME_POINTER, BLAME_BOUNDS, BLAME_LOCK };

#define AS_WORDING(id, blame, problem, hint) [REASON_##id] = { problem, hint, BLAME_##blame },

static const struct wording {
	const char *problem, *hint;
	enum blame blame;
} wordings[] = { REASONS(AS_WORDING) };

#define AS_RESOURCE_WORDS(id, one, many, brief, made, calls, release)    \
	[RESOURCE_##id] = { one, many, "the " brief " is " made " here", \
			    "call " calls " first, on every path", release " some first" },

static const struct resource_words {
	const char *one, *many, *origin, *hint_if_held, *hint_if_full;
} resources[] = { RESOURCES(AS_RESOURCE_WORDS) };

static void note_origin(struct proof *proof, const struct state *state, u32 place)
{
	refusal_note(proof, state->frames[0]->at[place].site,
		     resources[resource_in(state, place)].origin);
}

static void lay_blame(struct proof *proof, enum blame blame, const struct finding *finding)
{
	switch (blame) {
	case BLAME_NOTHING:
		break;
	case BLAME_VALUE:
		refusal_blame(proof, finding->value);
		break;
	case BLAME_EITHER:
		refusal_blame(proof,
			      finding->value->loop != NO_PC ? finding->value : finding->other);
		break;
	case BLAME_POINTER:
		refusal_blame(proof, finding->extent->pointer);
		break;
	case BLAME_BOUNDS:
		blame_bounds(proof, finding->extent);
		break;
	case BLAME_LOCK:
		note_origin(proof, proof->state, PLACE_LOCK);
		break;
	}
}

/* The words for the operand that @rest begins with, in braces. */
static const char *operand_in_words(const struct proof *proof, const struct finding *finding,
				    const char *rest, char text[PROBLEM_SIZE])
{
	if (text_starts_with(rest, "{name}"))
		return finding->name;
	if (text_starts_with(rest, "{type}"))
		return proof->verifier->type->name;
	if (text_starts_with(rest, "{map}"))
		return finding->map->name;
	if (text_starts_with(rest, "{extent}"))
		return extent_in_words(proof, finding->extent, text);
	if (text_starts_with(rest, "{region}"))
		return region_in_words(proof->program, finding->value, text);
	if (text_starts_with(rest, "{value}"))
		return value_in_words(proof->program, finding->value, text);
	if (text_starts_with(rest, "{other}"))
		return value_in_words(proof->program, finding->other, text);
	if (text_starts_with(rest, "{helper}"))
		snprintf(text, PROBLEM_SIZE, "%s%s", finding->helper->prefix,
			 finding->helper->name);
	else if (text_starts_with(rest, "{unsigned}"))
		snprintf(text, PROBLEM_SIZE, "%llu", (unsigned long long)finding->number);
	else if (text_starts_with(rest, "{limit}"))
		snprintf(text, PROBLEM_SIZE, "%u", finding->limit);
	else
		snprintf(text, PROBLEM_SIZE, "%lld", (long long)finding->number);
	return text;
}

static void append(char problem[PROBLEM_SIZE], const char *text, size_t length)
{
	const size_t used = strlen(problem), fits = MIN(length, PROBLEM_SIZE - 1 - used);

	memcpy(problem + used, text, fits);
	problem[used + fits] = 0;
}

static bool is_of_address(enum reason reason)
{
	return reason == REASON_COMPARES_ADDRESS || reason == REASON_COMPARES_HALF_ADDRESS ||
	       reason == REASON_COMPARISONS_DIFFER || reason == REASON_LEAKS_ADDRESS ||
	       reason == REASON_ATOMIC_ON_ADDRESS || reason == REASON_PRINTS_ADDRESS;
}

void refuse_finding(struct proof *proof, const struct finding *finding)
{
	const struct wording *wording = &wordings[finding->reason];
	const char *rest = wording->problem;
	char problem[PROBLEM_SIZE] = "", text[PROBLEM_SIZE];

	for (const char *brace; (brace = strchr(rest, '{')); rest = strchr(brace, '}') + 1) {
		const char *operand = operand_in_words(proof, finding, brace, text);

		append(problem, rest, (size_t)(brace - rest));
		append(problem, operand, strlen(operand));
	}
	lay_blame(proof, wording->blame, finding);
	proof->refusal->is_of_address = is_of_address(finding->reason);
	refuse(proof, wording->hint, "%s%s", problem, rest);
}

void refuse_held(struct proof *proof, const struct state *state, u32 place, enum verb verb)
{
	const struct resource_words *words = &resources[resource_in(state, place)];

	note_origin(proof, state, place);
	refuse(proof, words->hint_if_held, "%s while it holds %s", verb_in_words(verb), words->one);
}

void refuse_one_more(struct proof *proof, const struct state *state, enum resource resource)
{
	for (u32 i = 0; i < MAX_HELD; i++)
		if (state->acquired[i] != resource)
			refuse(proof, "release some first", "holds more than %d resources at once",
			       MAX_HELD);
	refuse(proof, resources[resource].hint_if_full, "holds more than %d %s at once", MAX_HELD,
	       resources[resource].many);
}
