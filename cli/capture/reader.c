#include "cli/capture/reader.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#define MAGIC_SIZE 4

static const struct {
	const char *magic, *name;
} other_compressors[] = {
	{ "\xfd"
	  "7zX",
	  "xz" },
	{ "BZh", "bzip2" },
	{ "\x04\x22\x4d\x18", "lz4" },
	{ "PK\x03\x04", "zip" },
};

struct capture_link *reader_link(struct reader *reader, int dlt)
{
	for (size_t i = 0; i < reader->link_count; i++)
		if (reader->links[i].dlt == dlt && reader->links[i].swapped == reader->swapped)
			return &reader->links[i];
	if (reader->link_count == READER_MAX_LINKS)
		return NULL;
	reader->links[reader->link_count] = (struct capture_link){
		.dlt = dlt,
		.swapped = reader->swapped,
		.is_only = reader->format == &pcap_format,
	};
	return &reader->links[reader->link_count++];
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
	snprintf(chunk->problem, sizeof(chunk->problem), "%s",
		 chunk->size ? "not a pcap or pcapng capture" : "the file is empty");
	for (size_t i = 0; i < ARRAY_SIZE(other_compressors) && chunk->size >= MAGIC_SIZE; i++) {
		const char *magic = other_compressors[i].magic;

		if (!memcmp(chunk->bytes, magic, strlen(magic)))
			snprintf(chunk->problem, sizeof(chunk->problem),
				 "compressed with %s; only gzip and zstd are read directly",
				 other_compressors[i].name);
	}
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

static size_t parse_records(struct reader *reader, struct chunk *chunk)
{
	if (!reader->format && chunk->size >= MAGIC_SIZE) {
		if (pcap_format.has_magic(chunk->bytes))
			reader->format = &pcap_format;
		else if (pcapng_format.has_magic(chunk->bytes))
			reader->format = &pcapng_format;
		else
			refuse_format(reader, chunk);
	}
	reader->wanted = 0;
	return reader->format ? reader->format->parse(reader, chunk) : 0;
}

static void explain_end(struct reader *reader, struct chunk *chunk, size_t used)
{
	size_t left = chunk->size - used;

	if (chunk->piece.problem[0])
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
	chunk->count = chunk->note_count = 0;
	chunk->problem[0] = '\0';
	chunk->one_link = true;
	chunk->has_snapped = chunk->has_fcs = chunk->needs_restoring = false;
	if (!reader->ended && join(reader, chunk)) {
		size_t used = parse_records(reader, chunk);

		if (chunk->piece.is_last && !reader->ended)
			explain_end(reader, chunk, used);
		reader->unfinished.size = 0;
		bytes_append(&reader->unfinished, chunk->bytes + used, chunk->size - used);
		reader->offset += used;
		reader->packet_count += chunk->count;
	}
	chunk->link_count = reader->link_count;
	chunk->is_last = reader->ended;
}

void reader_release(struct reader *reader)
{
	free(reader->unfinished.data);
	free(reader->interfaces);
}
