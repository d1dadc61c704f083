#include "cli/search/hold.h"

#include <stdlib.h>

static void describe_packet(struct hold *hold, struct held *held, const struct chunk *chunk,
			    size_t index)
{
	const u8 *record = chunk->bytes + chunk->records[index].offset;

	held->number = ++hold->packets;
	held->link = chunk->links[index];
	held->needs_import = chunk->needs_restoring;
	held->packet = chunk->packets[index];
	held->packet.data = held->record + (chunk->packets[index].data - record);
}

void hold_add(struct hold *hold, const struct chunk *chunk)
{
	for (size_t i = 0, packets = 0; i < chunk->share_count; i++) {
		const struct share share = chunk->shares[i];
		struct held *held = must_resize(NULL, 1, sizeof(*held) + share.span.size);

		*held = (struct held){ .verdict = share.verdict, .size = share.span.size };
		memcpy(held->record, chunk->bytes + share.span.offset, share.span.size);
		if (share.verdict)
			describe_packet(hold, held, chunk, packets++);
		*(hold->first ? &hold->last->next : &hold->first) = held;
		hold->last = held;
		hold->size += sizeof(*held) + held->size;
	}
}

struct held *hold_take(struct hold *hold, struct marks *marks, u64 time_ns)
{
	for (struct held *held; (held = hold->first); free(held)) {
		const bool is_wanted =
			!held->verdict || marks_have(marks, held->verdict, MARK_SELECTED);

		if (!is_wanted && hold->size <= hold->limit && held->packet.time_ns >= time_ns &&
		    time_ns != UINT64_MAX)
			break;
		hold->first = held->next;
		hold->size -= sizeof(*held) + held->size;
		if (is_wanted)
			return held;
		marks_add(marks, held->verdict, MARK_LOST);
	}
	return NULL;
}
