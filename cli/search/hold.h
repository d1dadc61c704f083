/*
 * The records of a stream, held back in order until their flow is selected or they are too old.
 * One that is selected waits for those before it.
 */
#pragma once

#include "cli/capture/chunk.h"
#include "cli/search/marks.h"

struct held {
	struct held *next;
	u32 verdict; /* 0 for a record that is not a packet */
	u32 size;
	u64 number;
	struct capture_link *link;
	bool needs_import;
	struct kelp_packet packet; /* which lies in the record */
	u8 record[];
};

/* Zeroed, it is empty. */
struct hold {
	struct held *first, *last;
	u64 size, limit;
	u64 packets; /* that it has been given */
};

void hold_add(struct hold *hold, const struct chunk *chunk);

/*
 * The next record to write, which the caller frees, or NULL. Packets from before @time_ns wait no
 * longer; those that are passed over get MARK_LOST.
 */
struct held *hold_take(struct hold *hold, struct marks *marks, u64 time_ns);
