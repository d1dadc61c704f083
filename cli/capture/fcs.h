/*
 * Frame check sequences that a capture declares.
 *
 * One takes up the last bytes of the frame as it was on the wire, so a snap
 * length may have left all of it, a part or none.
 */
#pragma once

#include "cli/capture/bytes.h"
#include "cli/capture/capture.h"

/* Shortens @packet to what comes before an FCS of @size bytes, which may be nothing. */
static inline void fcs_hide(struct kelp_packet *packet, u32 size)
{
	const u32 frame_len = MAX(packet->wire_len, packet->len);

	packet->len = MIN(packet->len, frame_len - MIN(frame_len, size));
	packet->wire_len -= MIN(packet->wire_len, size);
}

/*
 * Appends the first @wanted bytes of @frame's FCS of @size bytes, or nothing if it is not known
 * how the link computes one. Not for two threads at once.
 */
void fcs_append(struct bytes *frame, int dlt, u32 size, u32 wanted);
