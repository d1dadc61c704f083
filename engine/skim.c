/*
 * Batches are short, so that what is prefetched for the next ones arrives while one runs.
 * A record's lengths are checked as they were read, so a packet always lies inside the mapping.
 */
#include "engine/skim.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "engine/forerunner.h"

enum {
	BATCH = 64,
	SIFTED_AT_ONCE = 8,
	SHORT_RECORDS_AHEAD = 8192,
	BATCHES_IN_MEAN = 64,
	SHORT_RECORD = 96,
	COPIED_RECORDS_AHEAD = 1024,
	COPY_SIZE = 256 << 10,
	LONGEST_SKIM_MS = 50,
	UNMAPPED_AT_ONCE = 4 * HUGE_PAGE,
	NS_PER_SECOND = 1000000000,
};

/* What an ordinary record is like. The walk keeps a copy in registers. */
struct layout {
	enum kelp_records records;
	bool is_timed, allows_options;
	u32 snap_length, ns_per_tick, interfaces;
};

struct skim {
	struct engine *engine;
	const struct kelp_stretch *stretch;
	struct kelp_skimmed *out;
	struct layout layout;
	u64 deadline_ns;
	u32 batches;
	bool must_end;

	/* The whole stretch if it is mapped, and otherwise what has last been read. */
	const u8 *bytes;
	u32 size;
	u8 *mapping;	 /* what is left of it, or NULL */
	u32 at;		 /* the next record */
	u32 ahead;	 /* how far the walk itself prefetches */
	u32 probe;	 /* what map_ahead() reads next */
	float mean_size; /* of the last records */
	u64 run_ns;	 /* packets run if they come less than this after from_ns */
	u32 usual;	 /* the quiet verdict that has been most common, if any is quiet */
	bool may_fail;

	struct kelp_packet packets[BATCH];
	u32 verdicts[BATCH];
	u32 keys[BATCH];
	struct forerunner forerunner;
};

static inline u64 record_time(struct layout layout, const u8 *record)
{
	if (layout.records == KELP_RECORDS_PCAP)
		return (u64)record_field(record, PCAP_SECONDS) * NS_PER_SECOND +
		       (u64)record_field(record, PCAP_FRACTION) * layout.ns_per_tick;
	return ((u64)record_field(record, PCAPNG_TIME_HIGH) << 32 |
		record_field(record, PCAPNG_TIME_LOW)) *
	       layout.ns_per_tick;
}

static inline bool block_is_ordinary(struct layout layout, const u8 *block, size_t size, u32 len)
{
	const size_t bare = PCAPNG_RECORD_HEADER + ALIGN_UP((size_t)len, 4) + PCAPNG_TRAILER;

	return (likely(size == bare) || (layout.allows_options && size > bare &&
					 size - bare <= UINT16_MAX && !(size % 4))) &&
	       record_field(block, PCAPNG_TYPE) == PCAPNG_PACKET_TYPE &&
	       record_field(block, PCAPNG_INTERFACE) < layout.interfaces &&
	       record_field(block, size - PCAPNG_TRAILER) == size;
}

/* Describes the record at @record and returns its end, or returns NULL if it is not ordinary. */
static inline __attribute__((always_inline)) const u8 *
read_record(struct layout layout, const u8 *record, const u8 *end, struct kelp_packet *packet)
{
	const bool is_pcap = layout.records == KELP_RECORDS_PCAP;
	const u8 *data = record + record_header_size(layout.records), *next;
	u32 len, wire_len;

	if (unlikely(data > end))
		return NULL;
	len = record_field(record, is_pcap ? PCAP_LENGTH : PCAPNG_LENGTH);
	wire_len = record_field(record, is_pcap ? PCAP_WIRE_LENGTH : PCAPNG_WIRE_LENGTH);
	next = is_pcap ? data + len : record + record_field(record, PCAPNG_SIZE);
	if (unlikely(
		    len - 1 >= layout.snap_length || len > wire_len || next > end ||
		    (!is_pcap && !block_is_ordinary(layout, record, (size_t)(next - record), len))))
		return NULL;
	packet->data = (u8 *)data;
	packet->len = len;
	packet->wire_len = wire_len;
	if (layout.is_timed)
		packet->time_ns = record_time(layout, record);
	return next;
}

/* Takes records as long as they are to be run or, with @passes_over, to be passed over. */
static inline __attribute__((always_inline)) u32 walk(struct skim *skim, struct layout layout,
						      bool passes_over)
{
	const u8 *record = skim->bytes + skim->at, *end = skim->bytes + skim->size;
	const u64 from_ns = skim->stretch->from_ns;
	const u64 span_ns = passes_over ? skim->stretch->to_ns - from_ns : skim->run_ns;
	struct kelp_packet *packet = skim->packets;
	const size_t ahead = skim->ahead;

	for (; packet < skim->packets + BATCH; packet++) {
		const u8 *next = read_record(layout, record, end, packet);

		if (unlikely(!next || (layout.is_timed &&
				       (packet->time_ns - from_ns < span_ns) == passes_over)))
			break;
		__builtin_prefetch(record + ahead);
		__builtin_prefetch(record + ahead + CACHE_LINE);
		record = next;
	}
	skim->at = (u32)(record - skim->bytes);
	return (u32)(packet - skim->packets);
}

static inline struct layout fixed(struct layout layout, enum kelp_records records, bool is_timed)
{
	layout.records = records;
	layout.is_timed = is_timed;
	return layout;
}

static u32 fill_batch(struct skim *skim)
{
	const struct layout layout = skim->layout;

	if (layout.records == KELP_RECORDS_PCAP)
		return layout.is_timed ? walk(skim, fixed(layout, KELP_RECORDS_PCAP, true), false) :
					 walk(skim, fixed(layout, KELP_RECORDS_PCAP, false), false);
	return layout.is_timed ? walk(skim, fixed(layout, KELP_RECORDS_PCAPNG, true), false) :
				 walk(skim, fixed(layout, KELP_RECORDS_PCAPNG, false), false);
}

static u32 record_offset(const struct skim *skim, const struct kelp_packet *packet)
{
	return (u32)(packet->data - skim->bytes) - record_header_size(skim->layout.records);
}

static u32 count_index(u32 verdict)
{
	return MIN(verdict, KELP_SKIM_VERDICTS - 1);
}

/* A packet's key is the index of its count, or else this. No bit of quiet stands for it. */
enum { MUST_PICK = KELP_SKIM_VERDICTS };

static void make_keys(struct skim *skim, u32 count)
{
	const u32 length_mask = skim->stretch->flags & KELP_STRETCH_PICK_SNAPPED ? UINT32_MAX : 0;

	for (u32 i = 0; i < BATCH; i++)
		skim->keys[i] = count_index(skim->verdicts[i]);
	for (u32 i = 0; (skim->may_fail || length_mask) && i < count; i++) {
		const struct kelp_packet *packet = &skim->packets[i];

		if (unlikely(packet->status | ((packet->len ^ packet->wire_len) & length_mask)))
			skim->keys[i] = MUST_PICK;
	}
}

static void pick(struct skim *skim, u32 i, u32 count)
{
	const struct kelp_packet *packet = &skim->packets[i];
	const u32 offset = record_offset(skim, packet);
	struct kelp_skimmed *out = skim->out;

	out->picks[out->pick_count++] = (struct kelp_pick){
		.offset = out->size + offset,
		.size = (i + 1 < count ? record_offset(skim, packet + 1) : skim->at) - offset,
		.index = out->packets + i,
		.verdict = skim->verdicts[i],
		.status = packet->status,
		.redirect = packet->redirect,
	};
}

static bool all_are(const u32 keys[SIFTED_AT_ONCE], u32 key)
{
	u64 pairs[SIFTED_AT_ONCE / 2], others = 0;

	memcpy(pairs, keys, sizeof(pairs));
#pragma GCC unroll 4
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		others |= pairs[i] ^ ((u64)key << 32 | key);
	return !others;
}

static void sift(struct skim *skim, u32 count)
{
	const u32 quiet = skim->stretch->quiet, usual = skim->usual;
	u32 *counts = skim->out->counts, usual_count = 0;

	make_keys(skim, count);
	for (u32 first = 0; first < count; first += SIFTED_AT_ONCE) {
		const u32 end = MIN(first + SIFTED_AT_ONCE, count);

		if (likely(all_are(skim->keys + first, usual))) {
			usual_count += end - first;
			continue;
		}
		for (u32 i = first; i < end; i++) {
			if (quiet & BIT(skim->keys[i]))
				counts[skim->keys[i]]++;
			else
				pick(skim, i, count);
		}
	}
	if (!quiet)
		return;
	counts[usual] += usual_count;
	if (quiet & BIT(skim->keys[0]) && counts[skim->keys[0]] > counts[usual])
		skim->usual = skim->keys[0];
}

/* Returns how many ran. */
static u32 run_batch(struct skim *skim, u32 count)
{
	engine_run(skim->engine, skim->packets, count, skim->verdicts);
	while (count && unlikely(skim->packets[count - 1].status == KELP_STATUS_NOT_RUN))
		skim->at = record_offset(skim, &skim->packets[--count]);
	sift(skim, count);
	skim->out->packets += count;
	return count;
}

/* Prefetches are dropped until a read has had their page mapped. That read must not wait. */
static void map_ahead(struct skim *skim)
{
	const u32 next = skim->at + 3 * SHORT_RECORDS_AHEAD;

	if (next < skim->probe + SHORT_RECORDS_AHEAD || next + sizeof(u32) > skim->size)
		return;
	record_field(skim->bytes, MAX(skim->probe, skim->at));
	skim->probe = next;
	__builtin_prefetch(skim->bytes + next);
}

static void look_ahead(struct skim *skim, u32 from, u32 count)
{
	const u32 size = (skim->at - from) / count;

	skim->mean_size += ((float)size - skim->mean_size) / BATCHES_IN_MEAN;
	skim->ahead = skim->mean_size < SHORT_RECORD ? SHORT_RECORDS_AHEAD : 0;
	if (skim->mean_size >= FORERUNNER_LEAST_RECORD) {
		forerunner_advance(&skim->forerunner, from, skim->at);
		return;
	}
	map_ahead(skim);
	for (size_t at = from; !skim->ahead && at < skim->at; at += CACHE_LINE)
		__builtin_prefetch(skim->bytes + at + 2 * SHORT_RECORDS_AHEAD);
}

/* Returns false at the end. */
static bool take_records(struct skim *skim)
{
	const u32 from = skim->at, to_run = fill_batch(skim);
	const bool has_window = skim->stretch->from_ns || skim->stretch->to_ns;
	u32 count = to_run || !has_window ? to_run : walk(skim, skim->layout, true);

	if (!count)
		return false;
	if (!(skim->stretch->flags & KELP_STRETCH_COPY))
		look_ahead(skim, from, count);
	skim->out->records += to_run ? run_batch(skim, count) : count;
	skim->must_end =
		skim->out->pick_count + BATCH > KELP_MAX_PICKS ||
		run_is_paused(skim->engine->instance) ||
		(!(++skim->batches % (SKIM_GROUP / BATCH)) && monotonic_ns() > skim->deadline_ns);
	return !skim->must_end;
}

static void start(struct skim *skim)
{
	const struct kelp_stretch *stretch = skim->stretch;
	const bool is_classic = skim->engine->program->type == KELP_TYPE_CLASSIC;
	const u64 end_ns = MIN(stretch->to_ns ?: UINT64_MAX, stretch->stop_ns ?: UINT64_MAX);

	skim->layout = (struct layout){
		.records = stretch->records,
		.is_timed = !is_classic || stretch->from_ns || end_ns != UINT64_MAX,
		.allows_options = is_classic, /* one of them may declare a frame check sequence */
		.snap_length = MIN(stretch->snap_length, KELP_MAX_PACKET),
		.ns_per_tick = stretch->ns_per_tick,
		.interfaces = stretch->interfaces,
	};
	skim->deadline_ns = monotonic_ns() + (u64)LONGEST_SKIM_MS * NS_PER_MS;
	skim->must_end = false;
	skim->mapping = NULL;
	skim->mean_size = FORERUNNER_LEAST_RECORD;
	skim->batches = skim->probe = 0;
	skim->ahead = COPIED_RECORDS_AHEAD;
	skim->run_ns = end_ns - MIN(end_ns, stretch->from_ns);
	skim->usual = stretch->quiet ? (u32)__builtin_ctz(stretch->quiet) : UINT32_MAX;
	skim->may_fail = !is_classic || skim->engine->main.facts.spends_fuel;
	for (u32 i = 0; i < BATCH; i++) {
		skim->packets[i] = (struct kelp_packet){ .ingress = stretch->ingress };
		skim->verdicts[i] = 0;
	}
	memset(skim->out, 0, offsetof(struct kelp_skimmed, picks));
}

/* So that the process does not seem to grow. No record before the next is looked at again. */
static void unmap_behind(struct skim *skim)
{
	if (likely(!skim->mapping ||
		   skim->bytes + skim->at < skim->mapping + UNMAPPED_AT_ONCE + HUGE_PAGE))
		return;
	munmap(skim->mapping, UNMAPPED_AT_ONCE);
	skim->mapping += UNMAPPED_AT_ONCE;
}

static void skim_bytes(struct skim *skim, const u8 *bytes, u32 size)
{
	skim->bytes = bytes;
	skim->size = size;
	skim->at = 0;
	while (take_records(skim))
		unmap_behind(skim);
	skim->out->size += skim->at;
}

/* A fault can map a huge page of the cache at once, but only if the mapping has all of it. */
static int skim_mapping(struct skim *skim, struct kelp_error *error)
{
	const struct kelp_stretch *stretch = skim->stretch;
	const size_t before = stretch->offset % HUGE_PAGE;
	const size_t size = ALIGN_UP(before + stretch->size + 1, HUGE_PAGE);
	u8 *mapping = mmap(NULL, size, PROT_READ, MAP_SHARED, stretch->fd,
			   (off_t)(stretch->offset - before));

	if (mapping == MAP_FAILED)
		return error_errno(error, "cannot map the file");
	skim->mapping = mapping;
	forerunner_start(&skim->forerunner, stretch->records, mapping + before, stretch->size);
	skim_bytes(skim, mapping + before, stretch->size);
	munmap(skim->mapping, (size_t)(mapping + size - skim->mapping));
	return 0;
}

/* A read that fails only ends the stretch, as the packets before it have run. */
static int skim_copies(struct skim *skim, struct kelp_error *error)
{
	const struct kelp_stretch *stretch = skim->stretch;
	u8 *buffer = aligned_alloc(CACHE_LINE, CACHE_LINE + COPY_SIZE);

	if (!buffer)
		return error_no_memory(error);
	do {
		const u64 offset = stretch->offset + skim->out->size;
		u8 *copy = buffer + offset % CACHE_LINE; /* whole lines are copied fastest */
		const ssize_t got =
			pread(stretch->fd, copy, MIN(stretch->size - skim->out->size, COPY_SIZE),
			      (off_t)offset);

		skim_bytes(skim, copy, (u32)MAX(got, 0));
	} while (skim->at && !skim->must_end);
	free(buffer);
	return 0;
}

int engine_skim(struct engine *engine, const struct kelp_stretch *stretch,
		struct kelp_skimmed *skimmed, struct kelp_error *error)
{
	struct skim skim; /* most of it needs no clearing */

	skim.engine = engine;
	skim.stretch = stretch;
	skim.out = skimmed;
	start(&skim);
	return stretch->flags & KELP_STRETCH_COPY ? skim_copies(&skim, error) :
						    skim_mapping(&skim, error);
}
