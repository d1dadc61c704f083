#include "cli/feed/span.h"

#include "cli/capture/decoder.h"
#include "cli/feed/guess.h"
#include "cli/watch.h"

/* Packets may lie outside a file's span by as long as that lasts, within these bounds. */
#define LEAST_SLACK_NS (2 * NS_PER_SECOND)
#define MOST_SLACK_NS (60 * NS_PER_SECOND)
#define NO_TIME UINT64_MAX

enum {
	SAMPLE_SIZE = 16 << 10,
	BYTES_PER_SAMPLE = 256 << 10,
	MOST_SAMPLES = 16,

	PACE_PIECE = 64 << 10,
	PACE_BYTES = 256 << 10, /* once decompressed */
};

static void add_time(struct time_span *span, u64 time_ns)
{
	span->earliest_ns = MIN(span->earliest_ns, time_ns);
	span->latest_ns = MAX(span->latest_ns, time_ns);
	span->disorder_ns = MAX(span->disorder_ns, span->latest_ns - time_ns);
}

static void add_chunk(struct time_span *span, const struct chunk *chunk)
{
	for (size_t i = 0; i < chunk->count; i++)
		add_time(span, chunk->packets[i].time_ns);
}

/* Adds the records that follow from @at, and returns their end. */
static size_t add_records(const struct reader *reader, u8 *bytes, size_t size, size_t at,
			  struct time_span *span)
{
	for (size_t step = 1; step && at < size; at += step) {
		u64 time_ns = NOT_A_PACKET;

		step = reader->format->peek(reader, bytes + at, size - at, &time_ns);
		if (time_ns != NOT_A_PACKET)
			add_time(span, time_ns);
	}
	return at;
}

/* Takes the bytes that come before @end. Fails if it finds no records there. */
static bool add_sample(struct reading *reading, u8 *bytes, u64 end, size_t size,
		       struct time_span *span)
{
	const ssize_t got = read_fully_at(source_descriptor(&reading->source), bytes,
					  MIN(size, end), end - MIN(size, end));
	bool has_records = false;

	for (size_t at = 0; guess_record(&reading->reader, bytes, MAX(got, 0), &at);
	     has_records = true)
		at = add_records(&reading->reader, bytes, got, at, span);
	return has_records;
}

static enum span_kind sample(struct reading *reading, u8 *bytes, struct time_span *span)
{
	const u64 start = reading->source.position, size = reading->source.file_size;
	const u64 rest = size - MIN(start, size);
	const u64 count = MIN(rest / BYTES_PER_SAMPLE + 1, MOST_SAMPLES);

	for (u64 i = count; i--;) {
		const u64 end = size - rest / count * i;

		if (!add_sample(reading, bytes, end, SAMPLE_SIZE, span) &&
		    !add_sample(reading, bytes, end, CHUNK_SIZE, span))
			return SPAN_UNKNOWN;
	}
	return SPAN_SAMPLED;
}

static enum span_kind kind_of_whole(const struct chunk *last)
{
	return last->problem[0] ? SPAN_UNKNOWN : SPAN_EXACT;
}

/* A decoder takes a whole block at once, so the pace is known only where it moves on to another. */
static enum span_kind estimate(struct reading *reading, struct chunk *chunk, struct time_span *span)
{
	for (;;) {
		const u64 used = decoder_progress(reading->source.decoder);
		const double lasted_ns = span->latest_ns - span->earliest_ns;

		reading_fetch(reading, chunk, PACE_PIECE);
		reading_parse(reading, chunk);
		add_chunk(span, chunk);
		if (chunk->is_last)
			return kind_of_whole(chunk);
		if (reading->reader.offset >= PACE_BYTES && used &&
		    decoder_progress(reading->source.decoder) > used) {
			const double end_ns =
				span->earliest_ns + lasted_ns * reading->source.file_size / used;

			span->latest_ns = MAX(span->latest_ns, (u64)MIN(end_ns, 0x1p63));
			return SPAN_ESTIMATED;
		}
	}
}

struct time_span span_measure(struct reading *reading, struct chunk *chunk)
{
	struct time_span span = { .earliest_ns = NO_TIME };

	add_chunk(&span, chunk);
	if (chunk->is_last)
		span.kind = kind_of_whole(chunk);
	else if (reading->source.decoder)
		span.kind = estimate(reading, chunk, &span);
	else if (reading->reader.format)
		span.kind = sample(reading, chunk->memory, &span);
	if (span.kind != SPAN_EXACT && span.disorder_ns > MOST_SLACK_NS)
		span.kind = SPAN_UNKNOWN;
	return span;
}

struct time_span span_measure_up_to(struct reading *reading, u64 limit_ns, struct chunk *chunk)
{
	struct time_span span = { .earliest_ns = NO_TIME };

	do {
		reading_fetch(reading, chunk, CHUNK_SIZE);
		reading_parse(reading, chunk);
		add_chunk(&span, chunk);
	} while (!chunk->is_last && span.latest_ns < limit_ns && !watch_signal());
	span.kind = chunk->is_last ? kind_of_whole(chunk) : SPAN_UNKNOWN;
	reading_rewind(reading);
	return span;
}

static u64 slack_of(const struct time_span *span)
{
	const u64 length_ns = span->latest_ns - span->earliest_ns;

	if (span->kind == SPAN_EXACT)
		return 0;
	return MIN(MAX(length_ns, LEAST_SLACK_NS), MOST_SLACK_NS) + span->disorder_ns;
}

bool span_ends_before(const struct time_span *span, struct time_window window)
{
	return span->latest_ns < window.from_ns &&
	       window.from_ns - span->latest_ns > slack_of(span);
}

bool span_is_outside(const struct time_span *span, struct time_window window)
{
	if (span->kind == SPAN_UNKNOWN || span->earliest_ns == NO_TIME)
		return false;
	if (window.to_ns && span->earliest_ns >= window.to_ns &&
	    span->earliest_ns - window.to_ns >= slack_of(span))
		return true;
	return span->kind != SPAN_ESTIMATED && span_ends_before(span, window);
}
