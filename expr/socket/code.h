/*
 * Classic BPF, written from its end to its start. Jumps only go forward, so every target is known
 * by then, and code that proves too long is simply taken back. Each function is given the places
 * at which its code is to go on, and returns the place at which it starts.
 */
#pragma once

#include <linux/filter.h>

#include "expr/compiler.h"

/* How many instructions there are from there to the end. */
typedef u32 label;

/* Scratch words: the first hold saved values, and the rest right operands. */
enum { SAVED_WORDS = 10 };

/* Deeper tests and values are left to the expression. */
enum { MAX_NESTING = 64 };

/* Bytes that libpcap adds to a packet, and that the filter has as an ancillary value. */
struct added_field {
	u8 at, bytes;
	u32 ancillary;
};

/* How one kind of packet differs between the socket and the expression. */
struct socket_view {
	u32 added_at, added_size;
	u32 removed_tag; /* the value of c->removed_tag */
	struct added_field fields[4];
};

struct socket_code {
	struct compiler *c;
	VEC(struct sock_filter) insns; /* the last first */
	const struct socket_view *view;
	u32 limit; /* a test that would end past so many instructions is left out */
	u32 nesting, operands, steps;
};

/* For a value, @yes is where it is known, in A, and @no where it is unknown. */
struct exits {
	label yes, no;
	label unsure; /* for what the filter cannot tell: going there loses no packet */
};

label socket_goto(struct socket_code *s, label to);
label socket_put(struct socket_code *s, u16 code, u32 k, label next);
label socket_branch(struct socket_code *s, u16 code, u32 k, label yes, label no);

static inline label socket_put_ancillary(struct socket_code *s, u32 ancillary, label next)
{
	return socket_put(s, BPF_LD | BPF_W | BPF_ABS, (u32)SKF_AD_OFF + ancillary, next);
}

/* Returns false if the work so far, or its depth, rules out going on. */
bool socket_enter(struct socket_code *s);

/* values.c */
label socket_put_value(struct socket_code *s, const struct value *value, struct exits to);

/* Goes on with @left in A and, unless it folds to a constant, @right in X. */
label socket_put_operands(struct socket_code *s, const struct value *left,
			  const struct value *right, struct exits to);

/* The value, or the constant that it is in this view. */
const struct value *socket_fold(struct socket_code *s, const struct value *value);

/* tests.c: goes to @to.yes if the test is surely what is @wanted. */
label socket_put_test(struct socket_code *s, const struct test *test, bool wanted, struct exits to);
