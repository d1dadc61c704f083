/* The end of a TCP connection that gets whatever a filter passes, and puts it in order. */
#pragma once

#include "base/types.h"

enum { MAX_RECEIVED = 1024 };

/* Zeroed, it has had nothing. */
struct receiver {
	bool last_wins; /* among bytes that are not yet in order */
	u32 next;
	u8 bytes[MAX_RECEIVED];
	bool has[MAX_RECEIVED];
	bool was_hidden[MAX_RECEIVED]; /* from the filter, in the packet that the byte came in */
};

/* The filter has seen the first @seen of the bytes. */
void receiver_take(struct receiver *receiver, u32 place, const u8 *bytes, u32 size, u32 seen);

/* Whether it has @string in order, in bytes that the filter has seen. */
bool receiver_has_seen_string(const struct receiver *receiver, const char *string);
