/*
 * runtime/flows/: the table of flows and their frozen frames. It may include heap/ and the top
 * of runtime/.
 *
 * Running a flow program: each packet starts its flow's program, wakes it, or gets the
 * verdict that it has returned.
 *
 * An engine gives the program as a tail_target. That thaws flows->current->state unless
 * it is 0, with flows->context as the result of kelp_next(). To sleep it fills the object
 * that kelp_next()'s body gives, sets flows->has_slept, and returns the verdict from all frames.
 */
#pragma once

#include "runtime/flows/datagrams.h"

enum {
	DEFAULT_FLOW_LIMIT = 1000000,
	DEFAULT_FLOW_TIMEOUT_MS = 300000,
	CLOSED_FLOW_TIMEOUT_MS = 10000,
};

/* kelp_prog.h has these as enum kelp_ending. */
enum flow_ending {
	ENDING_NONE,
	ENDING_CLOSED,
	ENDING_RESET,
	ENDING_IDLE,
	ENDING_EVICTED,
	ENDING_FLUSHED,
	ENDING_REPLACED, /* by a new connection */
	ENDING_NO_KEY,
	ENDING_COUNT,
};

/* kelp_prog.h has these as enum kelp_stream_news. */
enum stream_news { STREAM_HOLE, STREAM_CONFLICT, STREAM_BROKEN, STREAM_MENDED, STREAM_NEWS_COUNT };

/* kelp_prog.h has this as struct kelp_transport, and these as its flags beyond TCP's. */
struct transport {
	u32 offset, length, missing;
	u32 sequence, acknowledged;
	u32 datagram;
	u32 flags;
};

enum transport_flags {
	TRANSPORT_SEGMENT = 1 << 8,
	TRANSPORT_STRAY = 1 << 9,
	TRANSPORT_PART = 1 << 10,
	TRANSPORT_CONFLICT = 1 << 11,
};

/* A transport header and what follows it, in a packet or in the datagram that one completes. */
struct carried {
	const u8 *bytes;
	struct flow_view view;
};

/* What the fragment that a program runs on has brought. */
struct of_fragment {
	struct carried whole; /* if its bytes are set */
	u32 data, end;	      /* of its own part */
	u32 datagram;
	bool has_conflict;
};

struct flow_counters {
	u64 started;
	u64 ended[ENDING_COUNT];
	u64 failed; /* for lack of fuel or heap */
	u64 streams[STREAM_NEWS_COUNT];
};

struct flows {
	/* What engines use. */
	struct flow *current;
	u64 context; /* the address of the run's, or 0 at the flow's end */
	struct flow_view view;
	u8 ending; /* enum flow_ending */
	bool has_slept;
	u32 first_class; /* of frozen frames: that of a sleep site is this plus its index */

	/* The rest is the runtime's own. */
	struct instance *instance;
	const struct facts *facts;
	const struct tail_target *program;
	struct flow_table table;
	struct datagrams datagrams;
	const u8 *bytes; /* where the view's packet lay when it came */
	bool is_stray;
	struct of_fragment fragment;
	u32 first_closing, last_closing; /* the list of FLOW_CLOSING, in order of use */
	const struct root_area *roots;
	struct ref_run *layouts; /* for the classes */
	u64 clock;		 /* packet time, but it gains at least 1 ns at each packet */
	u64 timeout_ns;
	u64 next_expiry; /* no flow has been silent too long before this */
	u64 last_time_ns;
	u64 work; /* of the runs at flows' ends, in units of fuel */
	struct flow_counters counters;
};

/* Makes instance->flows for the program of @facts, which must outlive it. 0 is the default of each.
 */
int flows_create(struct instance *instance, const struct facts *facts, u32 limit, u32 timeout_ms,
		 struct kelp_error *error);
void flows_destroy(struct flows *flows); /* NULL is allowed */

void flows_run(struct flows *flows, const struct tail_target *program, struct kelp_packet *packets,
	       size_t n, u32 *verdicts);

enum flush_progress { FLUSH_DONE, FLUSH_PAUSED };

/* Ends flows, oldest first, for a short while. */
enum flush_progress flows_flush(struct flows *flows, const struct tail_target *program);

/* frames.c */

/* Gives the heap the classes of the frozen frames, and the table as roots. */
int flows_join_heap(struct flows *flows);

static inline u32 frozen_size(const struct sleep_site *site)
{
	return site->words.count * WORD_SIZE;
}

static inline const struct sleep_site *flows_sleep_site(const struct flows *flows, u64 frozen)
{
	return flows->facts->sleeps.at[header_of(frozen)->class_id - flows->first_class];
}
