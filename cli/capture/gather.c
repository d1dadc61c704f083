#include "cli/capture/gather.h"

#include "cli/capture/link.h"

void gather_notes(struct gather *gather)
{
	const struct capture_job *job = gather->job;
	struct chunk *chunk = gather->chunk;

	for (; gather->note < chunk->note_count; gather->note++) {
		const struct note *note = &chunk->notes[gather->note];

		if (note->packets_before > gather->packet)
			return;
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

static void put_changed(const struct gather *gather, size_t index, struct kelp_packet packet,
			int route)
{
	struct chunk *chunk = gather->chunk;
	const struct kelp_packet *original = &chunk->packets[index];
	s64 wire_len = (s64)original->wire_len + packet.len - original->len;

	packet.wire_len =
		gather->job->trims ? original->wire_len : MIN(MAX(wire_len, 0), UINT32_MAX);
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
		for (size_t i = first; i < first + count; i++)
			link_export(batch->links[i], &batch->packets[i]);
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
