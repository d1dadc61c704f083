#include "cli/fuzz/corpus.h"

#include <stdlib.h>

#include "cli/fuzz/features.h"

/* Each takes a run of the whole capture. */
enum { MOST_REORDERINGS = 32 };

#define LAST_START_NS (UINT32_MAX * SECOND_NS - 2 * MAX_SPAN_NS)

struct member {
	u8 *bytes;
	size_t size;
	u64 weight; /* in a capture */
};

void corpus_open(struct corpus *corpus, const struct harness *harness)
{
	corpus->way_count = WAYS_OF_A_PLACE * (u32)harness->subjects[PROGRAM].place_count;
	corpus->witnesses = must_zero(corpus->way_count, sizeof(u32));
}

void corpus_close(struct corpus *corpus)
{
	for (u32 i = 0; i < corpus->member_count; i++)
		free(corpus->members[i].bytes);
	free(corpus->members);
	free(corpus->witnesses);
}

static u64 weigh(const struct arrivals *arrivals)
{
	enum { RECORD_HEADER = 16 };
	u64 weight = 0;

	for (u32 i = 0; i < arrivals->count; i++)
		weight += RECORD_HEADER + arrivals->frames[i]->len;
	return weight;
}

/* One in which the program fails would fail the run of the capture too. */
void corpus_offer(struct corpus *corpus, const struct harness *harness, const u8 *bytes,
		  size_t size)
{
	const u64 weight = weigh(&harness->arrivals);
	bool is_wanted = false;

	if (harness_has_status(harness, ANY_FAILURE) || harness->has_failed_waking)
		return;
	for_each_count(count, &harness->subjects[PROGRAM]) {
		u32 *witness = way_of(count) == NO_WAY ? NULL : &corpus->witnesses[way_of(count)];

		if (!witness || (*witness && (*witness > corpus->member_count ||
					      corpus->members[*witness - 1].weight <= weight)))
			continue;
		*witness = corpus->member_count + 1;
		is_wanted = true;
	}
	if (!is_wanted)
		return;
	corpus->members =
		must_resize(corpus->members, corpus->member_count + 1, sizeof(struct member));
	corpus->members[corpus->member_count++] =
		(struct member){ memcpy(must_resize(NULL, size, 1), bytes, size), size, weight };
}

/* The members of the capture, in order. One meets the state that those before it have left. */
struct lineup {
	const struct corpus *corpus;
	struct harness *harness;
	u32 *numbers; /* from 1 */
	u32 count;
	bool *is_taken; /* by way */
	u32 taken;
	u64 packets;
	struct sequence sequence;
};

static void load(struct lineup *lineup, u32 number, u64 start_ns)
{
	const struct member *member = &lineup->corpus->members[number - 1];

	sequence_decode(&lineup->sequence, member->bytes, member->size, lineup->harness->least_len);
	arrivals_of(&lineup->harness->arrivals, &lineup->sequence, start_ns);
}

static void note_ways(struct lineup *lineup)
{
	for_each_count(count, &lineup->harness->subjects[PROGRAM]) {
		if (way_of(count) == NO_WAY || lineup->is_taken[way_of(count)])
			continue;
		lineup->is_taken[way_of(count)] = true;
		lineup->taken++;
	}
}

static int choose_members(struct lineup *lineup)
{
	const struct corpus *corpus = lineup->corpus;
	int status = STATUS_DONE;

	/* The later places are the deeper, and their inputs take many of the earlier on the way. */
	for (u32 way = corpus->way_count; way-- && !status;) {
		if (!corpus->witnesses[way] || lineup->is_taken[way])
			continue;
		lineup->numbers[lineup->count++] = corpus->witnesses[way];
		load(lineup, corpus->witnesses[way], FIRST_TIME_NS);
		status = subject_try(&lineup->harness->subjects[PROGRAM],
				     &lineup->harness->arrivals, TO_THE_END);
		if (!status)
			note_ways(lineup);
	}
	return status;
}

/* Each starts on the hour, when the flows and windows of the one before are long over. */
static int play(struct lineup *lineup, struct replacement *file)
{
	struct subject *program = &lineup->harness->subjects[PROGRAM];
	struct arrivals *arrivals = &lineup->harness->arrivals;
	u64 start_ns = FIRST_TIME_NS;
	int status = subject_rewind(program);

	lineup->packets = 0;
	for (u32 i = 0; i < lineup->count && start_ns < LAST_START_NS && !status; i++) {
		load(lineup, lineup->numbers[i], start_ns);
		status = subject_run(program, arrivals, 0, arrivals->count);
		if (file)
			packet_file_add(file, arrivals);
		lineup->packets += arrivals->count;
		start_ns = (arrivals->times_ns[arrivals->count - 1] / HOUR_NS + 2) * HOUR_NS;
	}
	return status ?: subject_end_flows(program, arrivals);
}

static int rehearse(struct lineup *lineup)
{
	const int status =
		play(lineup, NULL) ?: subject_take_counts(&lineup->harness->subjects[PROGRAM]);

	lineup->taken = 0;
	memset(lineup->is_taken, 0, lineup->corpus->way_count);
	if (!status)
		note_ways(lineup);
	return status;
}

/* A way that the state of others has closed may be open to an input that goes first. */
static int recover_ways(struct lineup *lineup)
{
	const struct corpus *corpus = lineup->corpus;
	u32 *numbers = lineup->numbers, tries = 0;
	int status = rehearse(lineup);

	for (u32 way = 0; way < corpus->way_count && tries < MOST_REORDERINGS && !status; way++) {
		const u32 before = lineup->taken;

		if (!corpus->witnesses[way] || lineup->is_taken[way])
			continue;
		tries++;
		memmove(numbers + 1, numbers, lineup->count++ * sizeof(u32));
		numbers[0] = corpus->witnesses[way];
		status = rehearse(lineup);
		if (status || lineup->taken > before)
			continue;
		memmove(numbers, numbers + 1, --lineup->count * sizeof(u32));
		status = rehearse(lineup);
	}
	return status;
}

int corpus_write(const struct corpus *corpus, struct harness *harness, const char *path,
		 u64 *packets)
{
	struct lineup *lineup = must_zero(1, sizeof(*lineup));
	struct replacement file;
	int status = packet_file_begin(&file, path);

	lineup->corpus = corpus;
	lineup->harness = harness;
	lineup->numbers = must_zero(corpus->way_count + MOST_REORDERINGS, sizeof(u32));
	lineup->is_taken = must_zero(corpus->way_count, sizeof(bool));
	status = status ?: choose_members(lineup) ?: recover_ways(lineup) ?: play(lineup, &file);
	*packets = lineup->packets;
	free(lineup->is_taken);
	free(lineup->numbers);
	free(lineup);
	return replacement_close(&file, status);
}
