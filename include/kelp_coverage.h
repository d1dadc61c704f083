/* SPDX-License-Identifier: MIT */
/* Part of kelp.h: which of its code a handle has run. These need KELP_COVER. */
#ifndef KELP_COVERAGE_H
#define KELP_COVERAGE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct kelp;

enum kelp_place_flags {
	KELP_PLACE_BEGINS_FUNCTION = 1 << 0,
	KELP_PLACE_BRANCHES = 1 << 1,  /* it ends in a conditional jump */
	KELP_PLACE_CONTINUES = 1 << 2, /* an earlier place has counted this run of its line */
	KELP_PLACE_RETURNS = 1 << 3,
};

/*
 * Instructions that run one after the other. A place has a line only if running it shows that the
 * line ran, which code that a compiler may have moved or merged does not. Texts are printable.
 */
struct kelp_place {
	const char *program;
	const char *function;  /* code that was inlined is part of its caller */
	const char *file;      /* as the compiler named it, or the object's name without a line */
	const char *text;      /* of the line, cut to fit a screen; may be empty */
	uint32_t instruction;  /* its first, as KELP_REPORT_ASSEMBLY counts */
	uint32_t line, column; /* or 0 */
	uint32_t flags;	       /* enum kelp_place_flags */
	uint32_t size;	       /* in instructions */
	uint32_t reserved[3];
};

/*
 * The places of the open program, then those of all that it may tail-call, in the order of their
 * instructions. Code that can never run has them too. They last as long as the handle.
 */
int kelp_get_places(struct kelp *kelp, const struct kelp_place **places, size_t *n);

enum kelp_count_kind {
	KELP_COUNT_RUNS,  /* of the place */
	KELP_COUNT_CALLS, /* of the function that it begins */
	KELP_COUNT_JUMPS, /* its branch was taken */
	KELP_COUNT_FALLS, /* ... or not taken */
	/* Plus an index in kelp_outcomes(): the packets for which it decided that verdict. */
	KELP_COUNT_VERDICTS,
};

struct kelp_count {
	uint32_t place; /* an index in what kelp_get_places() gives */
	uint32_t kind;	/* enum kelp_count_kind */
	uint64_t count; /* never 0 */
};

/*
 * Takes what has been counted since the last take, in no set order, at a cost that follows its
 * amount and not the program's size. It lasts until the next take, or the close.
 */
int kelp_take_counts(struct kelp *kelp, const struct kelp_count **counts, size_t *n);

#ifdef __cplusplus
}
#endif

#endif
