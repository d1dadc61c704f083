/*
 * What is known of flows and datagrams, by the verdicts that number them. A mark on a datagram
 * is also one on its flow, from when that is known, and the other way round.
 */
#pragma once

#include "cli/capture/bytes.h"
#include "cli/search/verdict.h"

enum mark {
	MARK_SELECTED = 1 << 0,
	MARK_LOST = 1 << 1,   /* a packet of it could not be held back */
	MARK_PICKED = 1 << 2, /* of a datagram alone: the expression holds for a fragment */
};

/* Zeroed, it has none. */
struct marks {
	struct bytes of_flows, of_datagrams; /* a byte each */
	struct bytes owners;		     /* of datagrams: a flow's number in a u32, or 0 */
};

void marks_add(struct marks *marks, u32 verdict, enum mark mark);
bool marks_have(const struct marks *marks, u32 verdict, enum mark mark);
void marks_link(struct marks *marks, struct search_link link);

/* The flows that are selected, and have lost a packet. */
u64 marks_count_incomplete(const struct marks *marks);

void marks_release(struct marks *marks);
