#include "cli/capture/decoder.h"

#include <archive.h>
#include <stdlib.h>

#include "cli/capture/bytes.h"
#include "cli/capture/gzip_check.h"

enum {
	SUPPLY_SIZE = 64 << 10,
	/* Bytes that stay in front of new ones: libarchive may have only looked at them. */
	OVERLAP = 64,
};

struct decoder {
	decoder_supply *supply;
	void *context;

	struct bytes input;
	u64 input_offset; /* in the file, as are the next two */
	u64 given;	  /* libarchive has had what lies before this */
	u64 start;	  /* of the present archive */

	struct archive *archive;
	bool is_gzip;
	struct gzip_check check;
	const u8 *block; /* what has been decoded and not yet read */
	size_t block_size;
	bool has_ended;
	char problem[sizeof(((struct source_piece *)NULL)->problem)];
};

struct decoder *decoder_new(decoder_supply *supply, void *context, const u8 *first, size_t size)
{
	struct decoder *decoder = must_resize(NULL, 1, sizeof(*decoder));

	*decoder = (struct decoder){ .supply = supply, .context = context };
	bytes_append(&decoder->input, first, size);
	gzip_check_input(&decoder->check, first, size);
	return decoder;
}

void decoder_free(struct decoder *decoder)
{
	if (!decoder)
		return;
	if (decoder->archive)
		archive_read_free(decoder->archive);
	gzip_check_release(&decoder->check);
	free(decoder->input.data);
	free(decoder);
}

u64 decoder_progress(const struct decoder *decoder)
{
	return decoder->start + (decoder->archive ? archive_filter_bytes(decoder->archive, -1) : 0);
}

/* How many bytes there are from @given on, after fetching more if there were none. */
static size_t fill_input(struct decoder *decoder)
{
	struct bytes *input = &decoder->input;
	const size_t kept = MIN(input->size, OVERLAP);
	u8 *fresh;

	if (decoder->given == decoder->input_offset + input->size) {
		memmove(input->data, input->data + input->size - kept, kept);
		decoder->input_offset += input->size - kept;
		input->size = kept;
		fresh = bytes_extend(input, SUPPLY_SIZE);
		input->size = kept + decoder->supply(decoder->context, fresh, SUPPLY_SIZE);
		gzip_check_input(&decoder->check, fresh, input->size - kept);
	}
	return decoder->input_offset + input->size - decoder->given;
}

static la_ssize_t give_input(UNUSED struct archive *archive, void *context, const void **bytes)
{
	struct decoder *decoder = context;
	const size_t size = fill_input(decoder);

	*bytes = decoder->input.data + (decoder->given - decoder->input_offset);
	decoder->given += size;
	return size;
}

static void fail(struct decoder *decoder, const char *cause)
{
	snprintf(decoder->problem, sizeof(decoder->problem), "decompression failed (%s)",
		 cause ?: "the data is cut off");
	decoder->has_ended = true;
}

static int open_archive(struct decoder *decoder)
{
	static const int filters[] = { ARCHIVE_FILTER_GZIP, ARCHIVE_FILTER_ZSTD, ARCHIVE_FILTER_XZ,
				       ARCHIVE_FILTER_BZIP2, ARCHIVE_FILTER_LZ4 };
	struct archive *archive = decoder->archive = archive_read_new();
	struct archive_entry *entry;
	int result;

	if (!archive)
		exit(report_usage("out of memory"));
	for (size_t i = 0; i < ARRAY_SIZE(filters); i++)
		archive_read_support_filter_by_code(archive, filters[i]);
	archive_read_support_format_raw(archive);
	archive_read_support_format_empty(archive);
	result = archive_read_open(archive, decoder, NULL, give_input, NULL) ?:
			 archive_read_next_header(archive, &entry);
	decoder->is_gzip = result >= 0 && archive_filter_code(archive, 0) == ARCHIVE_FILTER_GZIP &&
			   archive_filter_code(archive, 1) == ARCHIVE_FILTER_NONE;
	return result;
}

/*
 * libarchive stops without a word at bytes of another kind, so those get an archive of their own.
 * Tapes and some archivers pad a file with zeros.
 */
static void end_archive(struct decoder *decoder)
{
	const u64 end = decoder_progress(decoder);

	if (decoder->is_gzip && !gzip_check_end(&decoder->check, end)) {
		fail(decoder, "a gzip checksum is wrong");
		return;
	}
	if (end == decoder->start || end < decoder->input_offset) {
		fail(decoder, "the data is damaged");
		return;
	}
	archive_read_free(decoder->archive);
	decoder->archive = NULL;
	for (decoder->given = end; !(decoder->has_ended = !fill_input(decoder)); decoder->given++)
		if (decoder->input.data[decoder->given - decoder->input_offset])
			break;
	decoder->start = decoder->given;
}

static void decode_block(struct decoder *decoder)
{
	const void *block = NULL;
	la_int64_t offset;
	size_t size = 0;
	const int result =
		(decoder->archive ? ARCHIVE_OK : open_archive(decoder)) ?:
			archive_read_data_block(decoder->archive, &block, &size, &offset);

	if (result == ARCHIVE_EOF) {
		end_archive(decoder);
	} else if (result) {
		fail(decoder, archive_error_string(decoder->archive));
	} else {
		decoder->block = block;
		decoder->block_size = size;
		gzip_check_output(&decoder->check, decoder_progress(decoder), block,
				  decoder->is_gzip ? size : 0);
	}
}

void decoder_read(struct decoder *decoder, u8 *to, size_t size, bool is_urgent,
		  struct source_piece *piece)
{
	while (piece->size < size && !decoder->has_ended) {
		const size_t part = MIN(size - piece->size, decoder->block_size);

		if (!part && piece->size && is_urgent)
			break;
		if (!part) {
			decode_block(decoder);
			continue;
		}
		memcpy(to + piece->size, decoder->block, part);
		piece->size += part;
		decoder->block += part;
		decoder->block_size -= part;
	}
	piece->is_last = decoder->has_ended;
	memcpy(piece->problem, decoder->problem, sizeof(piece->problem));
}
