/* Ending an attempt, with all that is needed to say why. */
#include <errno.h>
#include <stdarg.h>

#include "verifier/explain/explain.h"

#define AS_WORDS(id, words) words,

const char *verb_in_words(enum verb verb)
{
	static const char *const words[] = { VERBS(AS_WORDS) };

	return words[verb];
}

void refusal_note(struct proof *proof, u32 pc, const char *note)
{
	proof->refusal->note = pc == NO_PC ? NULL : note;
	proof->refusal->note_pc = pc;
}

void refusal_blame(struct proof *proof, const struct value *value)
{
	proof->refusal->loop = value ? value->loop : NO_PC;
}

static void record_path(const struct proof *proof, struct refusal *refusal)
{
	const struct state *state = proof->state;

	refusal->pc = proof->pc;
	for (const struct chain *at = proof->chain; at && at->caller; at = at->caller)
		refusal->calls[refusal->call_count++] = at->call_pc;
	refusal->is_structural |= !state;
	if (refusal->is_structural || refusal->is_limit)
		return;
	refusal->is_widened = state->is_widened || refusal->loop != NO_PC;
	for (u32 trail = state->trail; trail; refusal->branch_count++) {
		const struct choice *choice = &proof->choices.at[trail - 1];

		if (refusal->branch_count < SHOWN_BRANCHES) {
			refusal->branches[refusal->branch_count].pc = choice->pc;
			refusal->branches[refusal->branch_count].taken = choice->taken;
		}
		trail = choice->previous;
	}
}

static _Noreturn void give_up(struct proof *proof, const char *hint)
{
	proof->refusal->hint = hint;
	record_path(proof, proof->refusal);
	arena_fail(&proof->arena, -EACCES);
}

void refuse(struct proof *proof, const char *hint, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(proof->refusal->problem, PROBLEM_SIZE, format, args);
	va_end(args);
	give_up(proof, hint);
}

void refuse_too_large(struct proof *proof, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(proof->refusal->problem, PROBLEM_SIZE, format, args);
	va_end(args);
	proof->refusal->is_limit = true;
	give_up(proof, "split the program with tail calls, or simplify its loops and calls");
}

void refusal_add_limit(struct refusal *refusal, const struct refusal *limit)
{
	const struct refusal found = *refusal;

	snprintf(refusal->problem, PROBLEM_SIZE, "%.100s, so this may be a false alarm: %.370s",
		 limit->problem, found.problem);
}

#define AS_ADVICE(id, one, many, brief, ...) \
	[SPOIL_RELEASED_##                   \
		id] = { "it is released here", "finish with the " brief " before releasing it" },

static _Noreturn void refuse_spoiled(struct proof *proof, const char *use, u32 reg,
				     const struct value *value)
{
	static const struct {
		const char *note, *hint;
	} advice[] = {
		[SPOIL_ARITHMETIC] = { "it is computed here",
				       "only add numbers to a pointer, or subtract two into the same region" },
		[SPOIL_NULL_ARITHMETIC] = { "it is computed here",
					    "test the pointer against null before adding to it" },
		[SPOIL_PART] = { "the address is cut up here",
				 "store and load a pointer whole, as 8 aligned bytes at a constant offset" },
		[SPOIL_MOVED] = { "the packet may move here",
				  "load data and data_end again after the call, and repeat the bounds check" },
		[SPOIL_RETURNED] = { "the function returns here",
				     "let the caller own the variable" },
		[SPOIL_MIXED] = { "the paths meet after this",
				  "use the value before the paths meet" },
		[SPOIL_UNMAPPED] = { "objects may move here",
				     "keep the object itself and an index across the call, and add them after it" },
		[SPOIL_TAIL_CALL] = { "the tail call is here",
				      "load it again from a global or a map" },
		[SPOIL_OLD_CONTEXT] = { "the program sleeps here",
					"use the context that the call returns: ctx = kelp_next(verdict);" },
		[SPOIL_OLD_ELEMENT] = { "the program sleeps here",
					"keep the key, and look it up again after kelp_next()" },
		[SPOIL_UNFROZEN] = { "the program sleeps here",
				     "keep an index across kelp_next(), and make the pointer after it" },
		RESOURCES(AS_ADVICE)
	};
	char text[VALUE_TEXT_SIZE];

	/* Forgetting a slot, or merging it, hides why it was spoiled. */
	if (value->spoil == SPOIL_UNMAPPED || value->spoil == SPOIL_PART ||
	    value->spoil == SPOIL_MIXED)
		keep_suspects_apart(proof);
	refusal_note(proof, value->site, advice[value->spoil].note);
	refuse(proof, advice[value->spoil].hint, "%s r%u, which is %s", use, reg,
	       value_in_words(proof->program, value, text));
}

static _Noreturn void refuse_register(struct proof *proof, const char *use, u32 reg,
				      enum wanted wanted, const char *in_words)
{
	const struct frame *frame = state_frame(proof->state);
	const struct value *value = &frame->at[reg];
	const char *hint = NULL;
	char text[VALUE_TEXT_SIZE];

	if (!frame_has(frame, reg))
		refuse(proof,
		       reg <= ARG_COUNT ? "set it on every path; a call leaves r1 to r5 unset" :
					  "set it on every path",
		       "%s r%u, which is not set", use, reg);
	if (value->loop != NO_PC)
		refusal_blame(proof, value);
	proof->refusal->finds_number = value_is_number(value);
	proof->refusal->is_of_address =
		value->kind == VALUE_SPOILED || (wanted == WANT_NUMBER && !value_is_in_heap(value));
	if (value->kind == VALUE_SPOILED)
		refuse_spoiled(proof, use, reg, value);
	if (wanted == WANT_VALUE) {
		hint = "kelp_int() makes a value of a number, and kelp_ref() of the start of an object";
	} else if (value->kind == VALUE_PACKET && value->index == EARLIER_PACKET) {
		hint = "copy what you need before kelp_next(), and load data and data_end from the new context after it";
	} else if (value->kind == VALUE_CONTEXT && value->may_be_null && wanted != WANT_NUMBER) {
		refusal_note(proof, value->site, "this gives null when the flow ends");
		hint = "test the context first: if (!ctx) return ...;";
	} else if (value->kind == VALUE_TAGGED) {
		hint = "kelp_as() gives the object that a value refers to, and kelp_to_int() its number";
	} else if (value->may_be_null && value_is_pointer(value) && wanted != WANT_NUMBER) {
		if (value->site != NO_PC &&
		    insn_op(proof->program->insns.at[value->site]) == JMP_CALL)
			refusal_note(proof, value->site, "this may give null");
		hint = "test the pointer first: if (!p) return ...;";
	} else if (wanted == WANT_NUMBER) {
		hint = "an address is no verdict, and a reference no number; use an index, or the difference of two pointers";
	}
	refuse(proof, hint, "%s r%u, which is %s; it must be %s", use, reg,
	       value_in_words(proof->program, value, text), in_words);
}

void refuse_value(struct proof *proof, enum verb verb, u32 reg, enum wanted wanted)
{
	static const char *const words[] = { WANTS(AS_WORDS) };

	refuse_register(proof, verb_in_words(verb), reg, wanted, words[wanted]);
}

void refuse_pointer(struct proof *proof, enum verb verb, u32 reg, enum value_kind kind)
{
	char wanted[VALUE_TEXT_SIZE];

	snprintf(wanted, sizeof(wanted), "the start of %s", value_kinds[kind].noun);
	refuse_register(proof, verb_in_words(verb), reg, WANT_MEMORY, wanted);
}
