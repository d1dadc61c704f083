/*
 * IP datagrams whose fragments are arriving, in any order.
 *
 * Receivers differ in what they make of fragments that disagree, and IPv6 forbids any overlap
 * (RFC 5722). So such a fragment discards those before it, and marks the rest of its datagram.
 */
#pragma once

#include "runtime/flows/table.h"

enum {
	MAX_DATAGRAMS = 1 << 16,
	DATAGRAM_MEMORY = 64 << 20,
	DATAGRAM_TIMEOUT_MS = 60000, /* RFC 8200's, which is longer than most receivers wait */
};

struct datagrams {
	struct flow_table table;    /* a record's state points at its struct datagram */
	struct budget of_table;	    /* which only counts */
	size_t memory, most_memory; /* in assemblies */
	struct assembly *whole;	    /* the last to be completed */
	u32 last_number;
	u64 lost; /* that were given up with parts missing */
};

/* What a fragment has turned out to be. */
struct fragment_news {
	struct flow_key flow; /* with a head of 0 until the first fragment has come */
	u32 number;	      /* of the datagram, from 1 */
	bool has_conflict;
	struct wire_frame whole; /* if its bytes are set, until the next call */
};

int datagrams_init(struct datagrams *datagrams, u64 secret);
void datagrams_release(struct datagrams *datagrams);

/* Keeps them to about @room bytes. Returns how much of that they can use. */
size_t datagrams_confine(struct datagrams *datagrams, size_t room);
size_t datagrams_bytes(const struct datagrams *datagrams);

/* Takes @fragment of @bytes, whose datagram's key has its hash. @flow is what a first one shows. */
struct fragment_news datagrams_add(struct datagrams *datagrams, const u8 *bytes,
				   const struct fragment *fragment, const struct flow_key *flow,
				   u64 now);

void datagrams_clear(struct datagrams *datagrams);
