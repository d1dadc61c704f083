#include "cli/capture/gather.h"

#include "cli/capture/fcs.h"
#include "cli/capture/framing.h"
#include "cli/capture/link.h"

void gather_notes(struct gather *gather)
{
	const struct capture_job *job = gather->job;
	struct chunk *chunk = gather->chunk;

	for (; gather->note < chunk->note_count; gather->note++) {
		const struct note *note = &chunk->notes[gather->note];

		if (note->packets_before > gather->packet)
			return;
		if (capture_needs_shares(job))
			chunk->shares[chunk->share_count++] = (struct share){ note->span, 0 };
		for (int route = 0; route < CAPTURE_MAX_OUTPUTS; route++) {
			u8 *copy;

			if (!job->outputs[route])
				continue;
			copy = bytes_append(&chunk->output[route], chunk->bytes + note->span.offset,
					    note->span.size);
			if (job->rewrites && (job->headroom || job->tailroom))
				gather->format->raise_snap_length(copy, note->swapped);
		}
	}
}

/* Records that lie side by side and go the same way are copied at once. */
static void copy_records(const struct gather *gather, const u8 *routes, size_t count, int route)
{
	struct chunk *chunk = gather->chunk;
	const struct span *records = chunk->records + gather->packet;
	const u8 *next;
	size_t i = 0;

	while ((next = memchr(routes + i, route, count - i))) {
		u32 start = records[next - routes].offset, end = start;

		for (i = next - routes; i < count && routes[i] == route && records[i].offset == end;
		     i++)
			end += records[i].size;
		bytes_append(&chunk->output[route], chunk->bytes + start, end - start);
	}
}

static void share_records(const struct gather *gather, const u32 *verdicts, size_t count)
{
	struct chunk *chunk = gather->chunk;

	for (size_t i = 0; i < count; i++)
		if (verdicts[i])
			chunk->shares[chunk->share_count++] =
				(struct share){ chunk->records[gather->packet + i], verdicts[i] };
}

static u32 clamp_length(s64 length)
{
	return MIN(MAX(length, 0), UINT32_MAX);
}

/*
 * Gives a rewritten @packet what its record held beyond the bytes that the job saw: payload past
 * the snap length, as long as that still follows on, and as much of a new FCS as of the old.
 */
static void complete_frame(struct chunk *chunk, size_t index, u32 seen, u32 stored,
			   struct kelp_packet *packet)
{
	const struct kelp_packet *original = &chunk->packets[index];
	const u32 fcs_size = chunk_hidden_fcs(chunk, index);
	const u32 frame_len = MAX(original->wire_len, stored), missing = frame_len - stored;
	const u32 payload = frame_len - MIN(frame_len, fcs_size);
	const s64 new_payload = (s64)payload + packet->len - seen;
	struct bytes *frame = &chunk->frame;

	frame->size = 0;
	bytes_append(frame, packet->data, packet->len);
	if (packet->len == seen)
		bytes_append(frame, original->data + seen, MIN(stored, payload) - seen);
	if (missing < fcs_size && (s64)frame->size == new_payload)
		fcs_append(frame, chunk->links[index]->dlt, fcs_size, fcs_size - missing);
	packet->data = frame->data;
	packet->len = frame->size;
	packet->wire_len = clamp_length(new_payload + fcs_size);
}

/* Turns @packet, as the job left it, into the bytes and lengths that its record is to have. */
static void restore_unseen(const struct gather *gather, size_t index, u32 stored,
			   struct kelp_packet *packet)
{
	struct kelp_packet seen = gather->chunk->packets[index];

	fcs_hide(&seen, chunk_hidden_fcs(gather->chunk, index));
	if (packet->len == seen.len && !memcmp(packet->data, seen.data, seen.len)) {
		*packet = gather->chunk->packets[index];
		packet->len = stored;
	} else if (!gather->job->trims) {
		complete_frame(gather->chunk, index, seen.len, stored, packet);
	}
}

static bool unwrap(const struct gather *gather, size_t index, struct kelp_packet *frame)
{
	struct capture_link *link = gather->chunk->links[index];
	struct kelp_packet seen = gather->chunk->packets[index];

	fcs_hide(&seen, chunk_hidden_fcs(gather->chunk, index));
	if (framing_unwrap(link->dlt, &seen, frame, gather->job->trims, gather->unwrapped))
		return true;
	link->unwritten++;
	return false;
}

static void put_changed(const struct gather *gather, size_t index, struct kelp_packet packet,
			int route)
{
	struct chunk *chunk = gather->chunk;
	const struct kelp_packet *original = &chunk->packets[index];
	const u32 stored = gather->format->stored_length(chunk, index);

	if (chunk->links[index]->is_framed && !unwrap(gather, index, &packet))
		return;
	packet.wire_len = clamp_length(original->wire_len +
				       (gather->job->trims ? 0 : (s64)packet.len - original->len));
	if (unlikely(chunk_hidden_fcs(chunk, index) || stored > original->len))
		restore_unseen(gather, index, stored, &packet);
	gather->format->put_changed(chunk, index, &packet, &chunk->output[route]);
}

/* Gathers @count packets that have no note among them, from the batch's packet @first. */
static void gather_packets(struct gather *gather, const struct capture_batch *batch, size_t first,
			   size_t count)
{
	const struct capture_job *job = gather->job;
	const u8 *routes = batch->routes + first;
	bool may_change = job->rewrites || job->trims;

	if (gather->chunk->needs_restoring && !may_change)
		for (size_t i = gather->packet; i < gather->packet + count; i++)
			link_export(gather->chunk->links[i], &gather->chunk->packets[i]);
	if (capture_needs_shares(job))
		share_records(gather, batch->verdicts + first, count);
	for (int route = 0; route < CAPTURE_MAX_OUTPUTS; route++) {
		if (!job->outputs[route])
			continue;
		if (!may_change) {
			copy_records(gather, routes, count, route);
			continue;
		}
		for (size_t i = 0; i < count; i++)
			if (routes[i] == route)
				put_changed(gather, gather->packet + i, batch->packets[first + i],
					    route);
	}
	gather->packet += count;
}

void gather_batch(struct gather *gather, const struct capture_batch *batch)
{
	const struct chunk *chunk = gather->chunk;
	size_t count;

	for (size_t first = 0; first < batch->count; first += count) {
		gather_notes(gather);
		count = batch->count - first;
		if (gather->note < chunk->note_count)
			count = MIN(count,
				    chunk->notes[gather->note].packets_before - gather->packet);
		gather_packets(gather, batch, first, count);
	}
}
