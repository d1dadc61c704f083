#include "cli/capture/reader.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "cli/capture/foreign.h"

const struct format *format_of_magic(const u8 bytes[MAGIC_SIZE])
{
	if (pcap_format.has_magic(bytes))
		return &pcap_format;
	return pcapng_format.has_magic(bytes) ? &pcapng_format : NULL;
}

bool reader_sees_part(const u8 bytes[PART_MARK_SIZE])
{
	const struct format *format = format_of_magic(bytes);

	return format && format->has_mark(bytes);
}

bool reader_fail(struct reader *reader, struct chunk *chunk, size_t at, const char *format, ...)
{
	u64 packets = reader->packet_count + chunk->count;
	char cause[160];
	va_list values;

	va_start(values, format);
	vsnprintf(cause, sizeof(cause), format, values);
	va_end(values);
	snprintf(chunk->problem, sizeof(chunk->problem),
		 "%s at %soffset %" PRIu64 ", after %" PRIu64 " whole packet%s", cause,
		 reader->compressed ? "decompressed " : "", reader->offset + at, packets,
		 packets == 1 ? "" : "s");
	reader->ended = true;
	return false;
}

static void refuse_format(struct reader *reader, struct chunk *chunk)
{
	reader->ended = true;
	if (foreign_explain(chunk->bytes, chunk->size, reader->path, chunk->problem,
			    sizeof(chunk->problem))) {
		chunk->refusal = REFUSAL_FOREIGN;
		return;
	}
	chunk->refusal = chunk->size ? REFUSAL_UNKNOWN : REFUSAL_EMPTY;
	snprintf(chunk->problem, sizeof(chunk->problem), "%s",
		 chunk->size ? "not a pcap or pcapng capture" : "the file is empty");
}

/* Puts the unfinished record and the new bytes together. Returns false if that is too little. */
static bool join(struct reader *reader, struct chunk *chunk)
{
	struct bytes *unfinished = &reader->unfinished;
	u8 *fresh = chunk->memory + CHUNK_ROOM;

	chunk->size = unfinished->size + chunk->piece.size;
	if (unfinished->size <= CHUNK_ROOM) {
		chunk->bytes = fresh - unfinished->size;
		if (unfinished->size)
			memcpy(chunk->bytes, unfinished->data, unfinished->size);
		return true;
	}
	bytes_append(unfinished, fresh, chunk->piece.size);
	if (chunk->size < reader->wanted && !chunk->piece.is_last)
		return false;
	SWAP(*unfinished, chunk->joined);
	chunk->bytes = chunk->joined.data;
	return true;
}

static size_t parse_parts(struct reader *reader, struct chunk *chunk)
{
	size_t at = 0;

	reader->wanted = 0;
	do {
		if (!reader->format && at + MAGIC_SIZE <= chunk->size) {
			reader->format = format_of_magic(chunk->bytes + at);
			reader->pcap = (struct pcap_layout){ 0 };
			if (!reader->format)
				refuse_format(reader, chunk);
		}
		if (!reader->format)
			break;
		at = reader->format->parse(reader, chunk, at);
	} while (!reader->format);
	return at;
}

static void explain_end(struct reader *reader, struct chunk *chunk, size_t used)
{
	size_t left = chunk->size - used;

	if (chunk->piece.problem[0] && !reader->offset && !chunk->size)
		snprintf(chunk->problem, sizeof(chunk->problem), "%s", chunk->piece.problem);
	else if (chunk->piece.problem[0])
		reader_fail(reader, chunk, used, "%s", chunk->piece.problem);
	else if (!reader->format)
		refuse_format(reader, chunk);
	else if (left)
		reader_fail(reader, chunk, used, "the file is cut off %zu byte%s into the %s", left,
			    left == 1 ? "" : "s", reader->offset + used ? "record" : "header");
	reader->ended = true;
}

void reader_parse(struct reader *reader, struct chunk *chunk)
{
	chunk_clear(chunk);
	if (!reader->ended && join(reader, chunk)) {
		size_t used = parse_parts(reader, chunk);

		if (chunk->piece.is_last && !reader->ended)
			explain_end(reader, chunk, used);
		reader->unfinished.size = 0;
		bytes_append(&reader->unfinished, chunk->bytes + used, chunk->size - used);
		reader->offset += used;
		reader->packet_count += chunk->count;
	}
	chunk->is_last = reader->ended;
}

/* That it is one record is known before it is parsed, since several could overfill the chunk. */
bool reader_take_packet(const struct reader *reader, struct chunk *chunk, size_t size)
{
	const size_t count = chunk->count, at = chunk->size;
	struct reader trial = *reader;

	if (!reader->format->is_packet(chunk->bytes + at, size))
		return false;
	chunk->size += size;
	return trial.format->parse(&trial, chunk, at) == chunk->size && chunk->count == count + 1;
}

void reader_pass_over(struct reader *reader, u64 size, u64 packets)
{
	reader->unfinished.size = reader->wanted = 0;
	reader->offset += size;
	reader->packet_count += packets;
}

void reader_release(struct reader *reader)
{
	free(reader->unfinished.data);
	free(reader->interfaces);
	reader->unfinished = (struct bytes){ 0 };
	reader->interfaces = NULL;
}
