/*
 * A chunk: one stretch of the input, with the records found in it.
 *
 * Packets are run where they were read, and a record that is written is copied
 * out as it stands, so the parsers leave every record in its output form.
 */
#pragma once

#include "cli/capture/bytes.h"
#include "cli/capture/capture.h"
#include "cli/capture/source.h"

/* A chunk's memory is room for the record that the last one left unfinished, then new bytes. */
#define CHUNK_ROOM (64 << 10)
#define CHUNK_SIZE (512 << 10)
#define CHUNK_MEMORY (CHUNK_ROOM + CHUNK_SIZE)

/* Where a record lies in the chunk's bytes. */
struct span {
	u32 offset, size;
};

enum note_kind { NOTE_OTHER, NOTE_PCAP_HEADER, NOTE_SECTION, NOTE_INTERFACE };

/* A record that is not a packet, such as a header. Every output gets it. */
struct note {
	struct span span;
	u32 packets_before; /* in this chunk */
	bool swapped;
	u8 kind;		   /* enum note_kind */
	struct capture_link *link; /* that a reader found it to describe, or NULL */
};

/* A record for the file of one verdict or, with 0, for all. */
struct share {
	struct span span;
	u32 verdict;
};

/* Why nothing of a file is read. */
enum refusal { REFUSAL_NONE, REFUSAL_EMPTY, REFUSAL_UNKNOWN, REFUSAL_FOREIGN };

struct chunk {
	u8 *memory;
	struct source_piece piece;
	struct bytes joined; /* stands in for memory when a record outgrows the room */

	/* What the reader found. The four arrays run side by side. */
	u8 *bytes;
	size_t size;
	size_t count;
	struct kelp_packet *packets;
	struct span *records;
	struct capture_link **links;
	u32 *verdicts;
	u8 *fcs_sizes; /* beside them too, but only with has_fcs */
	bool one_link, has_snapped, has_fcs;
	bool needs_restoring; /* packets need link_export() before their records are copied */
	struct note *notes;
	size_t note_count;
	bool has_headers; /* notes of a kind other than NOTE_OTHER */
	bool is_last;
	char problem[512]; /* if not empty, why a file ends early */
	enum refusal refusal;

	/* What the feed adds. */
	u64 latest_ns; /* of its packets, with any that were skimmed off */
	const struct format *format;
	size_t link_count; /* in the pass up to here */
	const char *problem_name;
	bool ends_stream;
	bool changes_format; /* what has been written is pcap, and this is pcapng */

	bool is_skimmed;
	struct capture_skimmed skimmed;
	const struct kelp *twin; /* as in struct capture_batch */
	int twin_result;

	struct bytes output[CAPTURE_MAX_OUTPUTS];
	struct share *shares; /* in place of the output, for a job that splits */
	size_t share_count;
	struct bytes frame; /* where gather.c puts a packet together */
};

/* Prepares a zeroed @chunk, all but its memory. */
void chunk_init(struct chunk *chunk);
void chunk_release(struct chunk *chunk);

/* Leaves it with no records, and with its piece. */
void chunk_clear(struct chunk *chunk);

/* Makes room for @size bytes in an empty chunk. */
void chunk_reserve(struct chunk *chunk, size_t size);

/* Takes the next @size bytes of that room. */
static inline u8 *chunk_extend(struct chunk *chunk, size_t size)
{
	chunk->size += size;
	return chunk->bytes + chunk->size - size;
}

/* Its record stays where it is. */
static inline void chunk_move_packet(struct chunk *chunk, size_t to, size_t from)
{
	chunk->packets[to] = chunk->packets[from];
	chunk->records[to] = chunk->records[from];
	chunk->links[to] = chunk->links[from];
	if (chunk->has_fcs)
		chunk->fcs_sizes[to] = chunk->fcs_sizes[from];
}

/* The packets from @first up to @end have an FCS of @size bytes. By default they have none. */
void chunk_declare_fcs(struct chunk *chunk, size_t first, size_t end, u8 size);

/* How many bytes at the end of the frame of packet @index the job does not see. */
static inline u32 chunk_hidden_fcs(const struct chunk *chunk, size_t index)
{
	return chunk->has_fcs && chunk->links[index]->hides_fcs ? chunk->fcs_sizes[index] : 0;
}
