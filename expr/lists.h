/*
 * Long lists in an expression become sets.
 *
 * libpcap compiles an *outline*, in which a marker for each side and then a test of the length
 * stand for each list. Its code for a marker finds the field, whatever the link type and the
 * tags before it. Two outlines that differ only in their markers show where that code is. It
 * must not be optimised, since libpcap would reason from the markers' values.
 */
#pragma once

#include <pcap/pcap.h>

#include "expr/expr.h"
#include "expr/member.h"

enum outline_text {
	TEXT_MARKED,
	TEXT_REMARKED, /* the same, with other markers */
	TEXT_SAMPLE,   /* with three members in each list, to see what the optimiser makes of it */
	TEXTS,
};

/* A marker stands for side 0, for side 1 or for the search. */
enum { ROLE_SEARCH = 2, ROLES, MAX_LISTS = 256 };

static inline u32 marker_value(u32 list, u32 role, enum outline_text text)
{
	return text * 23456 + list * ROLES + role;
}

struct list {
	enum set_field field;
	enum set_sides sides;
	u32 leading; /* as in struct classic_set */
	VEC(struct set_member) members;
	bool joins_next; /* it is of IPv4, and is searched with the next, of IPv6 */
};

struct outline {
	/* Given: whether libpcap would optimise, which alters the fate of short packets. */
	bool as_optimised;
	VEC(char) texts[TEXTS]; /* each ends in a NUL */
	VEC(struct list) lists;
};

/* Runs in arena_try(). */
int expr_outline(struct arena *arena, const char *expr, struct outline *outline,
		 struct kelp_error *error);

/* Makes a program that searches the sets, of those for the texts. The sample's may be empty. */
int expr_fill_outline(const struct outline *outline, const struct bpf_program programs[TEXTS],
		      struct expr_code *code, struct kelp_error *error);
