#include "engine/forerunner.h"

enum {
	SEARCH_BYTES = 16 << 10,
	SEARCH_LINES = 20,   /* that are fetched for a search, which then seldom goes further */
	HEADERS = 58,	     /* of a packet, as far as most programs look */
	LONGEST = 256 << 10, /* packet that a guess believes in */
	FRACTION_LIMIT = 1000000000,
};

void forerunner_start(struct forerunner *runner, enum kelp_records records, const u8 *bytes,
		      u32 size)
{
	memset(runner, 0, offsetof(struct forerunner, ring));
	runner->records = records;
	runner->bytes = bytes;
	runner->size = size;
}

static bool is_like_sample(const struct forerunner *runner, const u8 *record)
{
	const u8 *sample = runner->bytes + runner->sample;

	if (runner->records == KELP_RECORDS_PCAPNG)
		return record_field(record, PCAPNG_TYPE) == PCAPNG_PACKET_TYPE &&
		       record_field(record, PCAPNG_SIZE) <= LONGEST &&
		       record_field(record, PCAPNG_LENGTH) < record_field(record, PCAPNG_SIZE) &&
		       record_field(record, PCAPNG_LENGTH);
	return record[PCAP_SECONDS + 3] == sample[PCAP_SECONDS + 3] &&
	       record_field(record, PCAP_FRACTION) < FRACTION_LIMIT &&
	       record_field(record, PCAP_WIRE_LENGTH) <= LONGEST &&
	       record_field(record, PCAP_LENGTH) - 1 < record_field(record, PCAP_WIRE_LENGTH);
}

/* Looks for a byte that records share: of pcap's time, one that lasts 18 hours. */
static u32 guess_record(const struct forerunner *runner, u32 at, u32 end)
{
	const u32 key = runner->records == KELP_RECORDS_PCAP ? PCAP_SECONDS + 2 : PCAPNG_TYPE;
	const u8 *keys = runner->bytes + key, *found;

	for (const u32 limit = MIN(end, at + SEARCH_BYTES); at < limit; at++) {
		found = memchr(keys + at, keys[runner->sample], limit - at);
		if (!found)
			break;
		at = (u32)(found - keys);
		if (is_like_sample(runner, runner->bytes + at))
			return at;
	}
	return end;
}

/* A prefetch would be dropped if the page is not mapped yet, so the first line is read. */
static void prepare_search(const struct forerunner *runner, u32 at)
{
	if (at + sizeof(u32) > runner->size)
		return;
	record_field(runner->bytes, at);
	for (u32 line = 1; line < SEARCH_LINES; line++)
		__builtin_prefetch(runner->bytes + at + (size_t)line * CACHE_LINE);
}

/* No header that begins before a lane's end overhangs the bytes. */
static void begin_part(struct forerunner *runner, struct forerunner_lane *lane)
{
	const u32 start = runner->begun * FORERUNNER_PART;

	if (start + PCAPNG_RECORD_HEADER >= runner->size ||
	    runner->begun - runner->fetched == FORERUNNER_RING)
		return;
	lane->part = &runner->ring[runner->begun++ % FORERUNNER_RING];
	lane->part->count = 0;
	lane->part->is_done = false;
	lane->end = MIN(start + FORERUNNER_PART, runner->size - PCAPNG_RECORD_HEADER);
	prepare_search(runner, start + FORERUNNER_PART);
	lane->at = guess_record(runner, start, lane->end);
}

/*
 * In pcapng the walk also reads the end of the block before.
 * GCC drops the calls of a function that only prefetches, unless it has inlined them.
 */
static inline __attribute__((always_inline)) void fetch_record(enum kelp_records records,
							       const u8 *record)
{
	const u32 reach = record_header_size(records) + HEADERS;

	__builtin_prefetch(record - (records == KELP_RECORDS_PCAPNG ? PCAPNG_TRAILER : 0));
	__builtin_prefetch(record + reach / 2);
	__builtin_prefetch(record + reach);
}

static void step_lanes(struct forerunner *runner)
{
	const enum kelp_records records = runner->records;
	const u8 *bytes = runner->bytes;

	for (struct forerunner_lane *lane = runner->lanes; lane < runner->lanes + FORERUNNER_LANES;
	     lane++) {
		struct forerunner_part *part = lane->part;

		if (unlikely(!part || lane->at >= lane->end || part->count == FORERUNNER_PLACES)) {
			if (part)
				part->is_done = true;
			lane->part = NULL;
			begin_part(runner, lane);
		} else {
			const size_t size = record_size(records, bytes + lane->at);

			part->places[part->count++] = lane->at % FORERUNNER_PART;
			lane->at += MIN(size, FORERUNNER_PART);
			fetch_record(records, bytes + lane->at);
		}
	}
}

/* What a lane has fetched may have moved to a slower cache since. */
static void fetch_part(struct forerunner *runner)
{
	const struct forerunner_part *part = &runner->ring[runner->fetched % FORERUNNER_RING];
	const u8 *start = runner->bytes + (size_t)runner->fetched * FORERUNNER_PART;

	while (!part->is_done)
		step_lanes(runner);
	for (u32 i = 0; i < part->count; i++)
		fetch_record(runner->records, start + part->places[i]);
	runner->fetched++;
}

void forerunner_advance(struct forerunner *runner, u32 from, u32 at)
{
	const u32 part = at / FORERUNNER_PART, last = (at + (at - from)) / FORERUNNER_PART;

	/* The walk has gone on alone, and what it has left behind may be gone. */
	if (from / FORERUNNER_PART > runner->fetched) {
		forerunner_start(runner, runner->records, runner->bytes, runner->size);
		runner->fetched = runner->begun = part;
	}
	runner->sample = from;
	step_lanes(runner);
	while (runner->fetched <= last && runner->fetched < runner->begun)
		fetch_part(runner);
	step_lanes(runner);
}
