/*
 * Values on their way from the front to the rest: kept in rows, or worked out again from such.
 *
 * In lanes every packet lies at PACKET_ADDRESS, so the rest moves pointers into it back. It must
 * know which values those are, or it would let a number become an address.
 */
#pragma once

#include "jit/lanes/front.h"

enum { MAX_KEPT_ROWS = 96 };

/* What a value has to do with where its packet lies. */
enum __attribute__((packed)) tie {
	TIE_NONE,
	TIE_POINTER, /* so near its packet that no small number looks like it */
	TIE_FAR_POINTER,
	TIE_POINTER_OR_SMALL, /* or a number of 32 bits, such as NULL */
	TIE_UNKNOWN,
};

struct handover {
	const struct front *front;
	struct lanes_plan *plan;
	enum tie *ties; /* by node id */
	u16 *rows;	/* likewise: 1 more than its first, or 0 */
};

/* The rest, as it is being made. */
struct rest {
	struct ir *ir;
	struct copies copies;
	struct node *tile, *column;
};

struct handover handover_start(const struct front *front, struct lanes_plan *plan);

/* The further rows that handing @value over takes, or more than there are if it cannot be. */
u32 rows_needed(const struct handover *h, const struct node *value);
void give_rows(struct handover *h, const struct node *value);

/* Makes @ir, a copy of the body, fill the rows that have been given. */
void keep_values(const struct handover *h, struct ir *ir, const struct copies *copies);

/* These two add to the rest at its cursor. */
struct node *read_row(const struct rest *rest, u32 row);
struct node *hand_over(const struct handover *h, const struct rest *rest, struct node *value);
