/* Why a program was refused, and the two ways of saying so. */
#pragma once

#include <stdio.h>

#include "verifier/facts.h"

enum {
	PROBLEM_SIZE = 512,
	SHOWN_BRANCHES = 8,
};

struct refusal {
	u32 pc;
	char problem[PROBLEM_SIZE];
	const char *hint; /* or NULL */
	const char *note; /* or NULL; it is about the instruction at note_pc */
	u32 note_pc;
	u32 call_count, calls[MAX_FRAMES]; /* innermost first */
	u32 branch_count;		   /* of which only the last are kept, latest first */
	struct {
		u32 pc;
		bool taken;
	} branches[SHOWN_BRANCHES];

	bool guards_would_do;

	/* Whether a closer look could help. */
	bool is_structural, is_limit, is_widened, is_past_packet;
	bool is_of_address; /* made-up addresses might lift it */
	bool finds_number;  /* where it wants a pointer */
	u32 loop;	    /* that blurred the value at fault, or NO_PC */
};

/* Says that @refusal may be unfounded, since the search went on until it met a @limit. */
void refusal_add_limit(struct refusal *refusal, const struct refusal *limit);

/* Returns -EACCES. */
int report_refusal(const struct program *program, const struct refusal *refusal,
		   struct kelp_error *error);

/* @refusal is NULL for a program that passed. Returns 0 or -ENOMEM. */
int report_json(FILE *out, const struct facts *facts, const struct refusal *refusal);

/* An instruction's guards, with their count left 0. */
void describe_guard(const struct program *program, const struct guard_site *site,
		    struct kelp_guard *guard);
void report_guards(FILE *out, const struct facts *facts);
void report_liberties(FILE *out, const struct facts *facts);

/*
 * Copies @text, which comes from the object, as one line of printable UTF-8:
 * without outer blanks, with '?' for all else, and cut to fit. Returns @out.
 */
const char *printable(const char *text, char *out, size_t size);
