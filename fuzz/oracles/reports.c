/* The texts about a program: JSON must parse, and a listing must assemble to the same program. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "bytecode/inspect/inspect.h"
#include "bytecode/inspect/listing.h"
#include "fuzz/oracles/oracles.h"
#include "fuzz/text.h"

enum { MAX_LISTED_INSNS = 600, MAX_LISTED_DATA = 1 << 16 };

static void check_json(struct text *text)
{
	json_error_t error;
	json_t *json;

	fflush(text->stream);
	json = json_loadb(text->bytes, text->size, JSON_ALLOW_NUL, &error);
	require(json, "bad JSON, %s: %s", error.text, text->bytes);
	json_decref(json);
}

void check_inspection(struct object *object)
{
	for (int as_json = 0; as_json < 2; as_json++) {
		struct text text;

		if (!object_inspect(object, as_json, text_open(&text), NULL) && as_json)
			check_json(&text);
		text_free(&text);
	}
}

/* Maps are numbered afresh, so the loads that name them may differ in that. */
static void require_same_insns(const struct program *a, const struct program *b,
			       const char *listing)
{
	require(a->insns.count == b->insns.count, "a listing changes size:\n%s", listing);
	for (u32 pc = 0; pc < a->insns.count; pc++) {
		struct insn insn = a->insns.at[pc];

		if (insn.code == CODE_WIDE && insn.src >= WIDE_MAP)
			insn.imm = b->insns.at[pc].imm;
		require(!memcmp(&insn, &b->insns.at[pc], sizeof(insn)),
			"a listing changes instruction %u:\n%s", pc, listing);
	}
}

static void check_listing(const struct program *program, bool is_accepted)
{
	const struct program *again;
	struct kelp_error error;
	struct object object;
	struct text text;

	vec_for_each(map, &program->object->maps)
		if (map->is_section && map->value_size > MAX_LISTED_DATA)
			return;
	require(!program_list(program, text_open(&text), &error), "no listing: %s", error.message);
	fflush(text.stream);
	/* Other formats have names that no assembler takes, such as two maps with the same. */
	if (is_accepted && program->object->format >= FORMAT_INSTRUCTIONS) {
		require(!object_load(&object, FORMAT_ASSEMBLY, "listing", text.bytes, text.size,
				     &error) &&
				!object_link_unchecked(&object, 0, &again, &error),
			"%s\n%s", error.message, text.bytes);
		require_same_insns(program, again, text.bytes);
		object_release(&object);
	}
	text_free(&text);
}

/* No kernel sees these programs, so only what the proof itself shows can be demanded. */
static void check_liberties(const struct facts *facts)
{
	bool heap_is_unnamed = facts->helper_flags & HELPER_USES_HEAP;

	vec_for_each(liberty, &facts->liberties) {
		require(liberty->pc < facts->program->insns.count,
			"a liberty lies outside the program");
		if (!strcmp(liberty->name, "kelp-function") ||
		    !strcmp(liberty->name, "program-type") || !strcmp(liberty->name, "too-many"))
			heap_is_unnamed = false;
	}
	require(!heap_is_unnamed || facts->liberties.count == MAX_LIBERTIES,
		"using the heap is named as no liberty");
}

void check_reports(const struct program *program, const struct verify_options *options, int verdict)
{
	struct verify_options verbose = *options;
	struct text states, json;
	struct facts facts;

	if (program->insns.count > MAX_LISTED_INSNS)
		return;
	check_listing(program, !verdict);
	verbose.observe = NULL;
	verbose.json = text_open(&json);
	verbose.finds_liberties = true;
	require(verify(program, &verbose, &facts, NULL) == verdict, "JSON changes the verdict");
	check_json(&json);
	if (!verdict)
		check_liberties(&facts);
	text_free(&json);
	verbose.json = NULL;
	verbose.finds_liberties = false;
	verbose.states = text_open(&states);
	if (facts.work < 4 * MAX_LISTED_INSNS) {
		facts_release(&facts);
		require(verify(program, &verbose, &facts, NULL) == verdict,
			"listing the states changes the verdict");
	}
	facts_release(&facts);
	text_free(&states);
}
