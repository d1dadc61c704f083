/* One loaded filter in this process. The sandbox's worker holds one of these too. */
#pragma once

#include "engine/reply_stream.h"
#include "engine/tiers/tiers.h"
#include "engine/traffic.h"
#include "runtime/coverage/cover.h"

/* A verified program, and its code unless it is interpreted. */
struct unit {
	struct facts facts;
	struct jit_code code;
	struct jit_code *callbacks; /* of its timers, in the order of their facts */
	u32 callback_count;
};

/* One of the object's programs, as the target of tail calls. */
struct sibling {
	struct unit unit;
	struct tail_target target;
	struct kelp_error *failure; /* why it cannot go in a slot, or NULL */
};

/* Zeroed, it is ready for REQUEST_LOAD. It must not move after that. */
struct engine {
	/* A batch that ends before this packet goes straight to @run_scalar, if it is small. */
	u64 direct_until;
	u64 lone_until; /* the same, or 0 if a packet needs more than to be counted */
	batch_fn *run_scalar;
	bool has_no_choice; /* of code, so that any size will do */
	bool is_plain;	    /* it needs nothing around its compiled code */
	struct instance *instance;
	struct tiers tiers;

	struct host_line host;	       /* for the owner to set, before the start */
	struct recompiler *recompiler; /* likewise, if it can have a second tier */
	/* So is one of these, if it shares state: in the host, or else before REQUEST_JOIN. */
	struct commons *commons;
	int commons_fd;
	struct object object;
	struct build_options options;
	u32 entry;
	bool has_frags;	  /* see runtime/frags.h */
	bool has_flushed; /* at the last request for that */
	struct engine_info info;
	const struct program *program;
	struct unit main;
	struct sibling *siblings; /* one for each entry, if the program has a program array */
	u32 guard_count;	  /* of the program and its siblings */
	const struct kelp_error *slot_failure; /* of the sibling last asked for */

	struct mark *mark; /* or NULL */
	struct test *test; /* the test run that is under way, or the last */
	struct traffic traffic;
	struct atlas atlas;
	struct cover cover;
	struct reply trace_text;
	struct reply_stream trace;
};

/* Returns 0, or a negative errno with @error filled in. @reply may hold something either way. */
int engine_serve(struct engine *engine, const struct request *request, struct reply *reply,
		 struct kelp_error *error);
void engine_release(struct engine *engine);

/* Comes after a change in the code that holds, or in when the tiers need attention. */
void engine_use_code(struct engine *engine);

/* Runs packets and timers, within run_begin_use(). Its context is the engine. */
packet_runner engine_run_in_time;

/* Runs a batch that needs more than the compiled scalar loop. */
void engine_dispatch(struct engine *engine, struct kelp_packet *packets, size_t n, u32 *verdicts);

static inline void engine_run(struct engine *engine, struct kelp_packet *packets, size_t n,
			      u32 *verdicts)
{
	run_start_batch(engine->instance, packets, n);
	if (likely(engine->instance->batch_end < engine->direct_until &&
		   (n < LEAST_FOR_LANES || engine->has_no_choice)))
		engine->run_scalar(packets, n, verdicts);
	else
		engine_dispatch(engine, packets, n, verdicts);
}

/* Whether a batch of one may take engine_run_lone(), which neither heeds nor asks for a pause. */
static inline bool engine_takes_lone(const struct engine *engine)
{
	return engine->instance->batch_end + 1 < engine->lone_until;
}

/* Returns 0. */
static inline int engine_run_lone(struct engine *engine, struct kelp_packet *packet, u32 *verdict)
{
	engine->instance->batch_end++;
	return engine->run_scalar(packet, 1, verdict);
}
