#include "cli/capture/chunk.h"

#include <stdlib.h>

/* What is carried over is one record, however long, so the new bytes bound the count. */
#define SMALLEST_RECORD 12
#define MAX_RECORDS (CHUNK_SIZE / SMALLEST_RECORD + 2)

void chunk_init(struct chunk *chunk)
{
	chunk->packets = must_resize(NULL, MAX_RECORDS, sizeof(*chunk->packets));
	chunk->records = must_resize(NULL, MAX_RECORDS, sizeof(*chunk->records));
	chunk->links = must_resize(NULL, MAX_RECORDS, sizeof(struct capture_link *));
	chunk->verdicts = must_resize(NULL, MAX_RECORDS, sizeof(*chunk->verdicts));
	chunk->fcs_sizes = must_resize(NULL, MAX_RECORDS, sizeof(*chunk->fcs_sizes));
	chunk->notes = must_resize(NULL, MAX_RECORDS, sizeof(*chunk->notes));
	chunk->skimmed.indexes = must_resize(NULL, MAX_RECORDS, sizeof(*chunk->skimmed.indexes));
	chunk->shares = must_resize(NULL, MAX_RECORDS, sizeof(*chunk->shares));
}

void chunk_release(struct chunk *chunk)
{
	free(chunk->joined.data);
	free(chunk->packets);
	free(chunk->records);
	free(chunk->links);
	free(chunk->verdicts);
	free(chunk->fcs_sizes);
	free(chunk->notes);
	free(chunk->skimmed.indexes);
	free(chunk->shares);
	free(chunk->frame.data);
	for (int route = 0; route < CAPTURE_MAX_OUTPUTS; route++)
		free(chunk->output[route].data);
}

void chunk_clear(struct chunk *chunk)
{
	chunk->size = chunk->count = chunk->note_count = 0;
	chunk->one_link = true;
	chunk->has_snapped = chunk->has_fcs = chunk->needs_restoring = chunk->has_headers = false;
	chunk->is_last = chunk->ends_stream = chunk->changes_format = chunk->is_skimmed = false;
	chunk->problem[0] = '\0';
	chunk->refusal = REFUSAL_NONE;
	chunk->latest_ns = 0;
	chunk->twin = NULL;
	chunk->twin_result = 0;
}

void chunk_reserve(struct chunk *chunk, size_t size)
{
	chunk->joined.size = 0;
	chunk->bytes = size > CHUNK_MEMORY ? bytes_extend(&chunk->joined, size) : chunk->memory;
}

void chunk_declare_fcs(struct chunk *chunk, size_t first, size_t end, u8 size)
{
	if (!chunk->has_fcs)
		memset(chunk->fcs_sizes, 0, MAX_RECORDS);
	chunk->has_fcs = true;
	memset(chunk->fcs_sizes + first, size, end - first);
}
