#include "cli/feed/parcel.h"

/* @to has its bytes and arrays. */
static void copy_records(struct chunk *to, const struct chunk *from)
{
	const size_t count = from->count;

	to->size = from->size;
	to->count = count;
	to->note_count = from->note_count;
	if (from->size)
		memcpy(to->bytes, from->bytes, from->size);
	for (size_t i = 0; i < count; i++) {
		to->packets[i] = from->packets[i];
		to->packets[i].data = to->bytes + (from->packets[i].data - from->bytes);
	}
	memcpy(to->records, from->records, count * sizeof(*to->records));
	memcpy((void *)to->links, (void *)from->links, count * sizeof(*to->links));
	memcpy(to->notes, from->notes, from->note_count * sizeof(*to->notes));
	if (from->has_fcs)
		memcpy(to->fcs_sizes, from->fcs_sizes, count);
}

static void copy_chunk(struct chunk *to, const struct chunk *from)
{
	u32 *indexes = to->skimmed.indexes;

	copy_records(to, from);
	to->piece.position = from->piece.position;
	to->one_link = from->one_link;
	to->has_snapped = from->has_snapped;
	to->has_fcs = from->has_fcs;
	to->needs_restoring = from->needs_restoring;
	to->has_headers = from->has_headers;
	to->is_last = from->is_last;
	memcpy(to->problem, from->problem, strlen(from->problem) + 1);
	to->refusal = from->refusal;
	to->latest_ns = from->latest_ns;
	to->is_skimmed = from->is_skimmed;
	if (!from->is_skimmed)
		return;
	to->twin = from->twin;
	to->skimmed = from->skimmed;
	to->skimmed.indexes = memcpy(indexes, from->skimmed.indexes, from->count * sizeof(u32));
	memcpy(to->verdicts, from->verdicts, from->count * sizeof(u32));
}

/* Moves @at past an array, and returns its place in @memory. */
static void *place(u8 *memory, size_t *at, size_t count, size_t size)
{
	const size_t start = *at;

	*at += ALIGN_UP(count * size, sizeof(u64));
	return memory ? memory + start : NULL;
}

/* Returns the parcel's size. Without @memory it only does that. */
static size_t lay_out(struct chunk *to, const struct chunk *from, u8 *memory)
{
	const size_t count = from->count, verdicts = from->is_skimmed ? count : 0;
	size_t at = sizeof(struct parcel);

	to->packets = place(memory, &at, count, sizeof(*to->packets));
	to->records = place(memory, &at, count, sizeof(*to->records));
	to->links = (struct capture_link **)place(memory, &at, count, sizeof(*to->links));
	to->notes = place(memory, &at, from->note_count, sizeof(*to->notes));
	to->verdicts = place(memory, &at, verdicts, sizeof(u32));
	to->skimmed.indexes = place(memory, &at, verdicts, sizeof(u32));
	to->fcs_sizes = place(memory, &at, from->has_fcs ? count : 0, 1);
	to->bytes = place(memory, &at, from->size, 1);
	return at;
}

struct parcel *parcel_pack(const struct chunk *chunk)
{
	const size_t cost = lay_out(&(struct chunk){ 0 }, chunk, NULL);
	struct parcel *parcel = must_resize(NULL, cost, 1);

	*parcel = (struct parcel){ .cost = cost };
	lay_out(&parcel->chunk, chunk, (u8 *)parcel);
	copy_chunk(&parcel->chunk, chunk);
	return parcel;
}

void parcel_unpack(const struct parcel *parcel, struct chunk *chunk)
{
	chunk_reserve(chunk, parcel->chunk.size);
	copy_chunk(chunk, &parcel->chunk);
}
