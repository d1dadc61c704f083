/*
 * One program or expression under test, and what it made of the last packets.
 * Functions that return an int report their errors and give an enum exit_status.
 */
#pragma once

#include "cli/maps/maps.h"
#include "cli/mutator/sequence.h"
#include "cli/run/rooms.h"
#include "cli/run/verdicts.h"

/* A sequence with its copies written out. */
struct arrivals {
	u32 count;
	const struct frame *frames[MAX_PACKETS];
	u64 times_ns[MAX_PACKETS];
};

/* Any day would do. At its start, every usual window of time begins. */
#define FIRST_TIME_NS (19675 * 24 * HOUR_NS)

void arrivals_of(struct arrivals *arrivals, const struct sequence *sequence, u64 start_ns);

struct subject {
	const char *path;
	struct kelp_source source;
	struct kelp_options options;
	struct maps maps;
	struct kelp *kelp; /* NULL if there is no such subject */
	const struct kelp_info *info;
	struct verdict_scheme scheme;
	struct rooms rooms;
	u32 ingress;
	bool can_wake;		/* it has flows or timers */
	u8 *memory, *next_room; /* for the packets, with their rooms */
	const struct kelp_place *places;
	size_t place_count;
	u64 *compared; /* by place: the constant that its branch tests, or 0 */
	u64 packets_run;

	/* By their places among the arrivals. The last digest is of what follows all packets. */
	struct kelp_packet packets[MAX_PACKETS];
	u32 verdicts[MAX_PACKETS];
	u64 event_digests[MAX_PACKETS + 1];
	const struct kelp_count *counts;
	size_t count_count;
};

#define for_each_count(count, subject)                           \
	for (const struct kelp_count *count = (subject)->counts; \
	     count < (subject)->counts + (subject)->count_count; count++)

/* These prepare a zeroed @subject, which is to be closed even if they fail. */
int subject_open(struct subject *subject, const char *path, const struct args *args,
		 const struct kelp_options *options);
int subject_open_expression(struct subject *subject, const char *text, const struct args *args);
void subject_close(struct subject *subject);

/* Goes back to the state of the open. The counts must have been taken. */
int subject_rewind(struct subject *subject);

/* Runs the arrivals from @start up to @end, as `kelp run` would. Those before have just run. */
int subject_run(struct subject *subject, const struct arrivals *arrivals, u32 start, u32 end);
int subject_end_flows(struct subject *subject, const struct arrivals *arrivals);
int subject_take_counts(struct subject *subject);

enum patience { TO_THE_END, UNTIL_OUT_OF_FUEL };

/* All four, in that order. If it does not go to the end, it shortens the @arrivals. */
int subject_try(struct subject *subject, struct arrivals *arrivals, enum patience patience);

/* Whether one of the first @count packets got one of the @statuses, which have a bit each. */
bool subject_has_status(const struct subject *subject, u32 count, u32 statuses);

int subject_report_failure(const struct subject *subject);

/* Of a packet that has run and got a verdict. */
static inline const struct kelp_outcome *subject_outcome(const struct subject *subject, u32 packet)
{
	return &subject->scheme
			.outcomes[verdict_classify(&subject->scheme, subject->verdicts[packet])];
}

static inline bool subject_passes(const struct subject *subject, u32 packet)
{
	return !subject->packets[packet].status &&
	       subject_outcome(subject, packet)->flags & KELP_OUTCOME_PASSES;
}
