#include "bench/support/hyperscan.h"

#include <err.h>
#include <stdlib.h>

#ifdef HAVE_HYPERSCAN
#include <hs/hs.h>

struct hyperscan {
	hs_database_t *database;
	hs_scratch_t *scratch;
};

struct hyperscan *hyperscan_compile(struct string_list list)
{
	struct hyperscan *hyperscan = calloc(1, sizeof(*hyperscan));
	const char **texts = calloc(list.count, sizeof(*texts));
	unsigned *flags = calloc(2 * (size_t)list.count, sizeof(*flags));
	size_t *lengths = calloc(list.count, sizeof(*lengths));
	hs_compile_error_t *error;

	if (!hyperscan || !texts || !flags || !lengths)
		err(1, "Hyperscan");
	for (u32 i = 0; i < list.count; i++) {
		texts[i] = list.strings[i].text;
		lengths[i] = list.strings[i].length;
		flags[i] = list.ignores_case ? HS_FLAG_CASELESS : 0;
		flags[list.count + i] = i; /* its id */
	}
	if (hs_compile_lit_multi(texts, flags, flags + list.count, lengths, list.count,
				 HS_MODE_STREAM, NULL, &hyperscan->database, &error))
		errx(1, "Hyperscan: %s", error->message);
	if (hs_alloc_scratch(hyperscan->database, &hyperscan->scratch))
		errx(1, "Hyperscan has no scratch space");
	free(texts);
	free(flags);
	free(lengths);
	return hyperscan;
}

void hyperscan_release(struct hyperscan *hyperscan)
{
	hs_free_scratch(hyperscan->scratch);
	hs_free_database(hyperscan->database);
	free(hyperscan);
}

struct hs_stream *hyperscan_open(struct hyperscan *hyperscan)
{
	hs_stream_t *stream;

	if (hs_open_stream(hyperscan->database, 0, &stream))
		errx(1, "Hyperscan cannot open a stream");
	return stream;
}

void hyperscan_close(struct hs_stream *stream)
{
	if (stream)
		hs_close_stream(stream, NULL, NULL, NULL);
}

struct ends {
	unsigned long long last;
	u32 count;
};

static int note_end(unsigned id UNUSED, unsigned long long from UNUSED, unsigned long long to,
		    unsigned flags UNUSED, void *context)
{
	struct ends *ends = context;

	ends->count += to != ends->last;
	ends->last = to;
	return 0;
}

u32 hyperscan_count(struct hyperscan *hyperscan, struct hs_stream *stream, const void *piece,
		    u32 size)
{
	struct ends ends = { 0 };

	if (hs_scan_stream(stream, piece, size, 0, hyperscan->scratch, note_end, &ends))
		errx(1, "Hyperscan cannot scan");
	return ends.count;
}
#else
struct hyperscan *hyperscan_compile(struct string_list list UNUSED)
{
	return NULL;
}

void hyperscan_release(struct hyperscan *hyperscan UNUSED)
{
}

struct hs_stream *hyperscan_open(struct hyperscan *hyperscan UNUSED)
{
	return NULL;
}

void hyperscan_close(struct hs_stream *stream UNUSED)
{
}

u32 hyperscan_count(struct hyperscan *hyperscan UNUSED, struct hs_stream *stream UNUSED,
		    const void *piece UNUSED, u32 size UNUSED)
{
	return 0;
}
#endif
