/* Runs the passes, and keeps their findings in the order of the instructions. */
#include "verifier/linux/review.h"

#include <stdarg.h>
#include <stdio.h>

#include "verifier/explain/refusal.h"
#include "verifier/linux/linux.h"

enum { USUAL_BUDGET = 1 << 28 };

#define AS_WORDS(id, name, hint) [LIBERTY_##id] = { name, hint },
static const struct {
	const char *name, *hint;
} words[] = { LIBERTIES(AS_WORDS) };

static bool share_line(const struct program *program, u32 pc, u32 other_pc)
{
	const struct source_line *a = program_line(program, pc);
	const struct source_line *b = program_line(program, other_pc);

	return pc == other_pc || (a && b && a->line == b->line && !strcmp(a->file, b->file));
}

void name_liberty(struct review *review, u32 pc, enum liberty_kind kind, const char *format, ...)
{
	struct facts *facts = review->facts;
	char problem[PROBLEM_SIZE], safe[PROBLEM_SIZE];
	va_list args;

	if (facts->liberties.count == MAX_LIBERTIES)
		return;
	vec_for_each(known, &facts->liberties)
		if (known->name == words[kind].name && share_line(review->program, known->pc, pc))
			return;
	va_start(args, format);
	vsnprintf(problem, sizeof(problem), format, args);
	va_end(args);
	printable(problem, safe, sizeof(safe));
	vec_push(&facts->arena, &facts->liberties,
		 { pc, words[kind].name, arena_printf(&facts->arena, "%s", safe),
		   words[kind].hint });
}

static int by_place(const void *left, const void *right)
{
	const struct liberty *a = left, *b = right;

	return ORDER(a->pc, b->pc) ?: strcmp(a->name, b->name);
}

static int run_passes(void *argument)
{
	struct review *review = argument;

	if (review_shape(review))
		review_paths(review);
	vec_sort(&review->facts->liberties, by_place);
	return 0;
}

static int guard_review(void *review)
{
	return arena_try(&((struct review *)review)->arena, run_passes, review, NULL);
}

int find_liberties(struct facts *facts, u64 budget)
{
	struct review review = { .facts = facts,
				 .program = facts->program,
				 .budget = budget ?: USUAL_BUDGET };
	const int result = arena_try(&facts->arena, guard_review, &review, NULL);

	facts->is_reviewed = true;
	arena_release(&review.arena);
	return result;
}
