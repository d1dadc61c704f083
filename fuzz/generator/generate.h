/*
 * Whole programs from byte strings, as assembly text.
 *
 * The string is a row of *genes*. The first describes the program, and each of
 * the others one statement, so that changing, adding or removing a gene leaves
 * the rest of the program much as it was.
 */
#pragma once

#include <stdio.h>

#include "base/types.h"

enum {
	GENE_SIZE = 16,
	MAX_GENES = 256,
	/* A statement's gene starts with its kind and its flaw. The rest are its operands. */
	GENE_KIND = 0,
	GENE_FLAW = 1,
	/* Lower values are no flaw. From here, a flaw makes the statement do something unsafe. */
	FIRST_DARE = 246,
	/* From here, it changes one of the statement's instructions for a neighbour. */
	FIRST_BEND = 252,
};

/* The text begins with the line that trial_read() takes. */
void generate_program(const u8 *genes, size_t size, FILE *out);
