/*
 * The only code that reads the worker's answers. It reads each value once, as
 * the worker may be changing it, and checks it against the host's own record.
 * It needs no worker, so that tests and fuzzers can drive it with any slot.
 */
#pragma once

#include "sandbox/host/sandbox.h"

/* The bytes of @packet that are copied in. A program never sees one that is too long. */
static inline u32 crossing_bytes(const struct crossing *crossing, const struct kelp_packet *packet)
{
	return unlikely(packet->len > KELP_MAX_PACKET) ? 0 : MIN(packet->len, crossing->reach);
}

/* The space that the copy takes; copies follow each other with no gap. */
static inline u32 crossing_space(const struct crossing *crossing, const struct kelp_packet *packet)
{
	const u32 room = crossing->has_rooms ? packet->headroom + packet->tailroom : 0;

	return crossing_bytes(crossing, packet) + room;
}

/*
 * Gives the chunk's packets their verdicts and changes, or returns false for an
 * answer that cannot be right. Either way it writes nothing outside their rooms.
 */
bool answer_take_verdicts(const struct slot *slot, const struct crossing *crossing,
			  const struct chunk *chunk);

/* Only a hint: a false one costs a request, or leaves the worker's own events with it. */
static inline bool answer_has_events(const struct slot *slot)
{
	return *(const volatile u32 *)&slot->verdicts.has_events;
}

/* Copies out what the worker made of @stretch. False likewise. */
bool answer_take_skimmed(const struct slot *slot, const struct crossing *crossing,
			 const struct kelp_stretch *stretch, struct kelp_skimmed *skimmed);

/* Copies out a reply of at most @limit bytes, and its error if it has one. False likewise. */
bool answer_take_reply(const struct slot *slot, size_t limit, struct wire_reply *reply,
		       struct kelp_error *error);

/* Runs the helper on a private copy of the @shared call and stores its result. False likewise. */
bool answer_host_call(struct host_call *shared, struct helper_table *helpers);
