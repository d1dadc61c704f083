/* Running packets, and pausing. */
#include "api/run.h"

#include "api/turn.h"

static inline int run_once(struct kelp *kelp, struct kelp_packet *packets, size_t n, u32 *verdicts,
			   struct overlap overlap)
{
	if (kelp->is_sandboxed)
		return sandbox_run(&kelp->sandbox, packets, n, verdicts, overlap);
	engine_run(&kelp->engine, packets, n, verdicts);
	if (overlap.run)
		overlap.run(overlap.context);
	return 0;
}

/* A worker may pause before its first packet only as often as the host has asked. */
static bool may_stall(struct kelp *kelp)
{
	return atomic_fetch_sub(&kelp->pauses_asked, 1);
}

int end_pause(struct kelp *kelp, bool has_stalled, bool are_neglected)
{
	const struct request lose_events = { .args.op = REQUEST_LOSE_EVENTS };
	const u32 reasons = atomic_exchange(kelp->pause, 0);
	const bool ends_slice = kelp->slicing.is_in_slice && reasons & PAUSE_FOR_SLICE;
	int err = 0;

	if (has_stalled && !ends_slice && !may_stall(kelp))
		return handle_distrust(kelp);
	if (reasons & PAUSE_FOR_EVENTS && !kelp->pauses_for_events)
		err = are_neglected ? handle_ask(kelp, &lose_events) : backlog_fill(kelp);
	return err ?: kelp->pauses_for_events || reasons & ~PAUSE_FOR_EVENTS;
}

static __attribute__((noinline)) int resume(struct kelp *kelp, struct kelp_packet *packets,
					    size_t n, u32 *verdicts)
{
	const bool is_neglected = backlog_is_neglected(&kelp->events);

	for (size_t done = 0;;) {
		const size_t ran = count_run(packets + done, n - done);
		int result = end_pause(kelp, done < n && !ran, is_neglected);

		done += ran;
		if (done == n)
			return result == -ENOBUFS ? 0 : MIN(result, 0);
		result = result ?:
				  run_once(kelp, packets + done, n - done, verdicts + done,
					   (struct overlap){ 0 });
		if (result)
			return result;
	}
}

/* What is wrong with the member that is reserved or a context, or NULL. */
static const char *find_fault(const struct kelp *kelp, const struct kelp_packet *packet)
{
	const struct kelp_context *context = packet->context;

	if (!context)
		return NULL;
	if (!kelp->has_contexts)
		return "its reserved member is not zero; a context there needs KELP_CONTEXTS";
	if (!bytes_are_zero(context->reserved, sizeof(context->reserved)))
		return "a reserved member of its context is not zero";
	if (context->meta_len % sizeof(u32) ||
	    context->meta_len > MIN(packet->headroom, KELP_MAX_META))
		return "its metadata must be whole words that fit in its head room, up to 252 bytes";
	return NULL;
}

int check_contexts(struct kelp *kelp, const struct kelp_packet *packets, size_t n)
{
	for (size_t i = 0; i < n; i++) {
		const char *fault = find_fault(kelp, &packets[i]);

		if (fault)
			return handle_check(kelp) ?:
				       error_input(&kelp->error, "packet %zu cannot be run: %s", i,
						   fault);
	}
	return 0;
}

static inline int run(struct kelp *kelp, struct kelp_packet *packets, size_t n, u32 *verdicts,
		      struct overlap overlap)
{
	const int err = run_once(kelp, packets, n, verdicts, overlap);

	if (likely(!atomic_load_explicit(kelp->pause, memory_order_relaxed)) || err)
		return err;
	return resume(kelp, packets, n, verdicts);
}

static __attribute__((noinline)) int run_batch(struct kelp *kelp, struct kelp_packet *packets,
					       size_t n, u32 *verdicts, struct overlap overlap)
{
	TURN(turn, kelp, true);
	const int err = turn.is_refused	     ? -EBUSY :
			batches_forbid(kelp) ?:
					       check_packets(kelp, packets, n);

	if (likely(!err))
		return run(kelp, packets, n, verdicts, overlap);
	leave_packets(packets, n, verdicts, KELP_STATUS_NOT_RUN, kelp->info.drop_verdict);
	if (overlap.run)
		overlap.run(overlap.context);
	return err;
}

/* A copy without loops, for a lone packet that the engine cannot take as it is. */
static __attribute__((noinline)) int run_lone(struct kelp *kelp, struct kelp_packet *packet,
					      u32 *verdict)
{
	if (packet->reserved || kelp->is_sandboxed || kelp->has_batches || kelp->is_frozen)
		return run_batch(kelp, packet, 1, verdict, (struct overlap){ 0 });
	return run(kelp, packet, 1, verdict, (struct overlap){ 0 });
}

/* A lone packet is asked for at once and gets no frame: every instruction delays the next one. */
int kelp_run(struct kelp *kelp, struct kelp_packet *packets, size_t n, uint32_t *verdicts)
{
	if (unlikely(n != 1))
		return run_batch(kelp, packets, n, verdicts, (struct overlap){ 0 });
	__builtin_prefetch(packets->data);
	if (unlikely(kelp->is_sandboxed || kelp->has_batches) ||
	    unlikely(packets->reserved | atomic_load_explicit(kelp->pause, memory_order_relaxed)) ||
	    unlikely(!engine_takes_lone(&kelp->engine)))
		return run_lone(kelp, packets, verdicts);
	return engine_run_lone(&kelp->engine, packets, verdicts);
}

int kelp_run_overlapped(struct kelp *kelp, struct kelp_packet *packets, size_t n,
			uint32_t *verdicts, void (*meanwhile)(void *context), void *context)
{
	return run_batch(kelp, packets, n, verdicts, (struct overlap){ meanwhile, context });
}

void kelp_pause(struct kelp *kelp, enum kelp_pause when)
{
	atomic_fetch_add(&kelp->pauses_asked, 1);
	atomic_fetch_or(kelp->pause, when == KELP_PAUSE_AT_ONCE ? PAUSE_AT_ONCE : PAUSE_SOON);
}

int kelp_run_one(struct kelp *kelp, struct kelp_packet *packet, uint64_t *result,
		 struct kelp_buffer *trace)
{
	TAKE_TURN(kelp);
	const struct request begin = { .args.op = REQUEST_TRACE };
	const struct request end = { .args.op = REQUEST_RESULT,
				     .reply_limit = trace ? MAX_REPLY_BYTES : 0 };
	u32 verdict;
	int err = batches_forbid(kelp);

	if (trace) {
		*trace = (struct kelp_buffer){ 0 };
		err = err ?: handle_ask(kelp, &begin);
	}
	/* With no worker the run fails too, but gives the packet its status. */
	if (err && !handle_check(kelp))
		return err;
	do
		err = kelp_run(kelp, packet, 1, &verdict);
	while (err > 0);
	/* Even a refused packet ends the trace. */
	err = handle_ask(kelp, &end) ?: err;
	*result = verdict;
	if (err)
		return err;
	if (kelp->info.type == KELP_TYPE_RAW && !packet->status)
		*result = kelp->reply.count;
	return trace ? handle_take_reply(kelp, trace) : 0;
}
