/*
 * The start of a shared map's memory: its writers' lock, and what lets the others outlive a writer.
 *
 * A writer changes the map's structure only through PUT(), which first notes the old word. Whoever
 * takes the lock from the dead puts those words back, newest first. So no kind of map has code to
 * repair itself, and readers see only states that a writer might have shown them.
 *
 * A map that is not shared has no ledger, and then each of these is a plain store or nothing.
 */
#pragma once

#include <stdatomic.h>

#include "runtime/sharing/member.h"

/* An operation needs at most 500, and one for each step of a run of full buckets. */
enum { MAX_UNDOS = 1024 };

struct undo {
	u64 place; /* its offset from the ledger, plus 1 for a word of 64 bits */
	u64 old;
};

struct ledger {
	/* A reader that these have not moved under can trust what it saw. */
	OWN_LINES u64 moves;  /* a search may have been misled */
	OWN_LINES u64 reuses; /* a value may have become another element's */
	OWN_LINES u32 lock;
	u32 is_wanted; /* the lock, by a program */
	OWN_LINES u64
		awaited; /* the stamp of the next element to be reused, once no other is left */
	u32 undo_count;
	struct undo undos[MAX_UNDOS];
};

/* A host's member lets programs go first. */
void ledger_lock(struct ledger *ledger, const struct member *member, bool is_for_host);

/* What has been put so far stays, whatever becomes of the writer. */
static inline void ledger_commit(struct ledger *ledger)
{
	if (ledger)
		STORE_RELEASE(ledger->undo_count, 0);
}

static inline void ledger_unlock(struct ledger *ledger)
{
	ledger_commit(ledger);
	lock_give(&ledger->lock);
}

void ledger_put32(struct ledger *ledger, any_u32 *word, u32 value);
void ledger_put64(struct ledger *ledger, any_u64 *word, u64 value);

#define PUT(ledger, place, value)                                                                 \
	((ledger) ?                                                                               \
		 _Generic(place, u32: ledger_put32, u64: ledger_put64)(ledger, &(place), value) : \
		 (void)((place) = (value)))

/* Comes between the store that repairs a reader's way and the one that would mislead it. */
/* NOLINTNEXTLINE(readability-non-const-parameter): it overlooks the atomic store. */
static inline void count_up(u64 *counter)
{
	STORE_RELEASE(*counter, *counter + 1);
	atomic_thread_fence(memory_order_release);
}

static inline void ledger_note_move(struct ledger *ledger)
{
	if (ledger)
		count_up(&ledger->moves);
}

static inline void ledger_note_reuse(struct ledger *ledger)
{
	ledger_note_move(ledger);
	if (ledger)
		count_up(&ledger->reuses);
}

/* Ends a read that began by acquiring @seen from one of the two counters. */
static inline bool count_is_still(const u64 *counter, u64 seen)
{
	atomic_thread_fence(memory_order_acquire);
	return LOAD_ONCE(*counter) == seen;
}
