/* SPDX-License-Identifier: MIT */
/*
 * For flow programs: searching both directions of a flow for the strings of a set, without
 * putting the bytes in order. A match is found by the packet that brings the last of its bytes to
 * come, whatever is still missing elsewhere.
 *
 * Each stretch of bytes that has come is an island, of which only the two ends are kept. So a
 * packet costs its own size, and a connection a few hundred bytes for each gap.
 */
#ifndef KELP_SCANNER_H
#define KELP_SCANNER_H

#include "kelp_queue.h"
#include "kelp_tcp.h"

enum {
	KELP_SEAM = KELP_MAX_STRING - 1, /* the most of a match that lies on one side of a gap */
	KELP_MAX_ISLANDS = 4096,	 /* of one direction */
	KELP_SPARE_ISLANDS = 8,		 /* so many stay although they are acknowledged */
	KELP_ISLAND_REACH = 1 << 24,	 /* one that lies so far behind counts as acknowledged */
	KELP_LONGEST_ISLAND = 1 << 30,
};

struct kelp_island {
	struct kelp_island *next; /* the most recently used comes first */
	struct kelp_bytes *head;  /* its first bytes, unless nothing can come before them */
	__u32 start, end;
	__u32 head_length;
	__u32 room;		   /* of the first in a list: up to the next island */
	struct kelp_search search; /* as it stands at the end */
};

struct kelp_islands {
	struct kelp_island *first;
	__u32 origin;	    /* the first byte after the SYN, or 0 */
	__u32 acknowledged; /* or cut off: the gaps before this will hardly be filled */
};

/* Zeroed, it has seen nothing. It may lie on the stack. */
struct kelp_scanner {
	/* They swap when the direction does, since no proof follows a reference at a computed
	 * place. */
	struct kelp_islands own, peers;
	__u32 side;
	__u32 is_incomplete; /* it has had to forget an island, for its limit or the heap's */
};

/* One packet's search. */
struct kelp_scan {
	void *set;
	void *match;
	__u32 start, end; /* of its payload */
};

/* Leaves @search at the end of the range, whatever it finds on the way. */
static __always_inline void kelp_scan_payload(struct kelp_scan *scan, struct kelp_search *search,
					      __u32 offset, __u32 size)
{
	for (void *match;
	     (match = kelp_strings_find_in_payload(scan->set, search, offset, size));) {
		__u32 done = search->end;

		scan->match = scan->match ?: match;
		if (size - done > KELP_SEAM) {
			kelp_search_reset(search);
			done = size - KELP_SEAM;
		}
		offset += done;
		size -= done;
	}
}

/* The value of a string that lies wholly in the payload's first @size bytes, or NULL. */
static __attribute__((noinline, unused)) void *kelp_scan_alone(void *set, __u32 size)
{
	struct kelp_search search;

	kelp_search_reset(&search);
	return kelp_strings_find_in_payload(set, &search, 0, size);
}

/* How many of @size further bytes belong in the island's head. */
static __always_inline __u32 kelp_island_wants(const struct kelp_island *island, __u32 size)
{
	return island->head_length == island->end - island->start ?
		       kelp_least(size, KELP_SEAM - island->head_length) :
		       0;
}

static __always_inline void kelp_island_grow(struct kelp_island *island, struct kelp_scan *scan,
					     __u32 size)
{
	const __u32 offset = island->end - scan->start, wanted = kelp_island_wants(island, size);
	struct kelp_bytes *head = island->head;

	if (head && wanted && !kelp_payload_to_bytes(offset, head, island->head_length, wanted))
		island->head_length += wanted;
	kelp_scan_payload(scan, &island->search, offset, size);
	island->end += size;
	island->room -= size;
}

/* Only a match across the seam is news. */
static __attribute__((noinline, unused)) void
kelp_island_join(struct kelp_island *island, const struct kelp_island *next, struct kelp_scan *scan)
{
	const __u32 wanted = kelp_island_wants(island, next->head_length);
	const struct kelp_bytes *from = next->head;
	struct kelp_bytes *head = island->head;
	__u32 done = 0;

	if (from && head && !kelp_bytes_copy(head, island->head_length, from, 0, wanted))
		island->head_length += wanted;
	for (void *match;
	     from && (match = kelp_strings_find_in_bytes(scan->set, &island->search, from, done,
							 next->head_length - done));) {
		done += island->search.end;
		if (island->search.length > done && !scan->match)
			scan->match = match;
	}
	if (next->end - next->start != next->head_length)
		island->search = next->search;
	island->end = next->end;
}

/* Sets the first island's room. If there is none, it takes the island that it touches out. */
static __always_inline struct kelp_island *kelp_island_look_ahead(struct kelp_island *first)
{
	struct kelp_island *before = first;

	first->room = KELP_LONGEST_ISLAND;
	for (struct kelp_island *island; (island = before->next); before = island) {
		first->room = kelp_least(first->room, island->start - first->end);
		if (!first->room) {
			before->next = island->next;
			return island;
		}
	}
	return NULL;
}

/* Lets the first island of a list take in the packet, and all that it then touches. */
static __attribute__((noinline, unused)) void kelp_island_extend(struct kelp_island *island,
								 struct kelp_scan *scan)
{
	int overlaps = island->end != scan->start;

	for (;;) {
		const struct kelp_island *next = kelp_island_look_ahead(island);

		if (next) {
			overlaps |= kelp_is_after(scan->end, next->start);
			kelp_island_join(island, next, scan);
		} else if (kelp_is_after(scan->end, island->end)) {
			kelp_island_grow(island, scan,
					 kelp_least(scan->end - island->end, island->room));
		} else {
			break;
		}
	}
	if (overlaps && !scan->match)
		scan->match = kelp_scan_alone(scan->set, scan->end - scan->start);
}

/* Moves the island that holds @sequence, or ends at it, to the front; or returns NULL. */
static __always_inline struct kelp_island *kelp_islands_find(struct kelp_island *first,
							     __u32 sequence)
{
	struct kelp_island *before = NULL, *island = first;

	for (; island; before = island, island = island->next) {
		if (island->end - island->start > KELP_LONGEST_ISLAND) {
			island->start = island->end - KELP_LONGEST_ISLAND;
			island->head_length = 0;
		}
		if (sequence - island->start <= island->end - island->start)
			break;
	}
	if (island && before) {
		before->next = island->next;
		island->next = first;
	}
	return island;
}

static __always_inline void kelp_scanner_give_up(struct kelp_scanner *scanner)
{
	if (!scanner->is_incomplete)
		kelp_count_stream(KELP_BROKEN);
	scanner->is_incomplete = 1;
}

static __always_inline void kelp_islands_prune(struct kelp_scanner *scanner,
					       struct kelp_island *first)
{
	struct kelp_island *before = first;
	__u32 count = 1;

	for (struct kelp_island *island; (island = before->next);) {
		const int is_past =
			scanner->own.acknowledged - island->end - 1 < KELP_LONGEST_ISLAND ||
			kelp_is_after(first->start - KELP_ISLAND_REACH, island->end);

		if (count < (is_past ? KELP_SPARE_ISLANDS : KELP_MAX_ISLANDS)) {
			before = island;
			count++;
			continue;
		}
		if (!is_past)
			kelp_scanner_give_up(scanner);
		before->next = island->next;
	}
}

static __attribute__((noinline, unused)) struct kelp_island *
kelp_island_new(struct kelp_scanner *scanner, struct kelp_island *first, __u32 sequence)
{
	struct kelp_island *island = kelp_new(struct kelp_island);

	if (!island)
		return NULL;
	if (!sequence || sequence != scanner->own.origin) {
		island->head = kelp_new_bytes(KELP_SEAM);
		if (!island->head)
			return NULL;
	}
	island->start = island->end = sequence;
	island->next = first;
	kelp_islands_prune(scanner, island);
	return island;
}

static __attribute__((noinline, unused)) void
kelp_scan_anywhere(struct kelp_scanner *scanner, struct kelp_island *first, struct kelp_scan *scan)
{
	struct kelp_island *island = kelp_islands_find(first, scan->start) ?:
					     kelp_island_new(scanner, first, scan->start);

	if (!island) {
		kelp_scanner_give_up(scanner);
		scan->match = kelp_scan_alone(scan->set, scan->end - scan->start);
		return;
	}
	scanner->own.first = island;
	kelp_island_extend(island, scan);
}

static __always_inline struct kelp_island *kelp_scanner_turn(struct kelp_scanner *scanner,
							     __u32 side)
{
	const struct kelp_islands own = scanner->own;

	if (side != scanner->side) {
		scanner->own = scanner->peers;
		scanner->peers = own;
		scanner->side = side;
	}
	return scanner->own.first;
}

/*
 * Takes the @transport of each packet of the flow, and gives the value of a string of @set that it
 * holds or completes, or NULL. A payload that is no part of a TCP stream is searched by itself.
 */
static __always_inline void *kelp_scanner_add(struct kelp_scanner *scanner, void *set,
					      const struct kelp_transport *transport)
{
	struct kelp_island *first = kelp_scanner_turn(scanner, kelp_direction());
	const __u32 flags = transport->flags;
	struct kelp_scan scan = { .set = set, .start = kelp_data_sequence(transport) };

	if (!kelp_is_in_stream(flags))
		return transport->length ? kelp_scan_alone(set, transport->length) : NULL;
	if (flags & KELP_TCP_SYN)
		scanner->own.origin = scan.start;
	if (flags & KELP_TCP_ACK)
		scanner->peers.acknowledged = transport->acknowledged;
	scan.end = scan.start + transport->length;
	if (transport->missing)
		scanner->own.acknowledged = scan.end;
	if (!transport->length)
		return NULL;
	if (first && first->end == scan.start && transport->length < first->room)
		kelp_island_grow(first, &scan, transport->length);
	else
		kelp_scan_anywhere(scanner, first, &scan);
	return scan.match;
}

#endif
