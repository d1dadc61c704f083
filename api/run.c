/* Running packets, the memory that they can run in, and what runs leave behind. */
#include <sys/mman.h>

#include "api/handle.h"

_Static_assert((u32)KELP_EVENT_RING == EVENT_RING && (u32)KELP_EVENT_PERF == EVENT_PERF &&
		       (u32)KELP_EVENT_PRINT == EVENT_PRINT &&
		       (u32)KELP_EVENT_CLONE == EVENT_CLONE &&
		       (u32)KELP_EVENT_TUNNEL == EVENT_TUNNEL,
	       "an event's kind is passed on as it is");

int kelp_run(struct kelp *kelp, struct kelp_packet *packets, size_t n, uint32_t *verdicts)
{
	if (kelp->is_sandboxed)
		return sandbox_run(&kelp->sandbox, packets, n, verdicts, (struct errand){ 0 });
	engine_run(&kelp->engine, packets, n, verdicts);
	return 0;
}

int kelp_run_overlapped(struct kelp *kelp, struct kelp_packet *packets, size_t n,
			uint32_t *verdicts, void (*meanwhile)(void *context), void *context)
{
	if (kelp->is_sandboxed)
		return sandbox_run(&kelp->sandbox, packets, n, verdicts,
				   (struct errand){ meanwhile, context });
	engine_run(&kelp->engine, packets, n, verdicts);
	if (meanwhile)
		meanwhile(context);
	return 0;
}

int kelp_run_one(struct kelp *kelp, struct kelp_packet *packet, uint64_t *result,
		 struct kelp_buffer *trace)
{
	const struct request begin = { .args.op = REQUEST_TRACE };
	const struct request end = { .args.op = REQUEST_RESULT,
				     .reply_limit = trace ? MAX_REPLY_BYTES : 0 };
	u32 verdict;
	int err = 0;

	if (trace) {
		*trace = (struct kelp_buffer){ 0 };
		err = handle_ask(kelp, &begin);
	}
	/* With no worker the run fails too, but gives the packet its status. */
	if (err && !handle_check(kelp))
		return err;
	err = kelp_run(kelp, packet, 1, &verdict) ?: handle_ask(kelp, &end);
	*result = verdict;
	if (err)
		return err;
	if (kelp->info.type == KELP_TYPE_RAW && !packet->status)
		*result = kelp->reply.count;
	return trace ? handle_take_reply(kelp, trace) : 0;
}

static u32 find_alloc(const struct kelp *kelp, const void *bytes)
{
	u32 index = 0;

	while (index < KELP_MAX_ALLOCS && kelp->sandbox.blocks[index].bytes != bytes)
		index++;
	return index;
}

static int allocate(struct kelp *kelp, u32 index, size_t size)
{
	void *bytes;

	if (index == KELP_MAX_ALLOCS || !size || size > KELP_MAX_ALLOC_SIZE)
		return error_limit(
			&kelp->error,
			"a handle has up to %u blocks of packet memory, of 1 byte to %u MB",
			KELP_MAX_ALLOCS, KELP_MAX_ALLOC_SIZE >> 20);
	if (kelp->is_sandboxed)
		return sandbox_attach(&kelp->sandbox, index, size, kelp->sandbox.crossing.writes);
	bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (bytes == MAP_FAILED)
		return error_no_memory(&kelp->error);
	kelp->sandbox.blocks[index] = (struct block){ bytes, size };
	return 0;
}

void *kelp_alloc(struct kelp *kelp, size_t size)
{
	const u32 index = find_alloc(kelp, NULL);

	if (handle_check(kelp) || allocate(kelp, index, size))
		return NULL;
	return kelp->sandbox.blocks[index].bytes;
}

void kelp_free(struct kelp *kelp, void *memory)
{
	const u32 index = find_alloc(kelp, memory);

	if (!memory || index == KELP_MAX_ALLOCS)
		return;
	if (kelp->is_sandboxed)
		sandbox_detach(&kelp->sandbox, index);
	else
		block_unmap(&kelp->sandbox.blocks[index]);
}

static int fetch_events(struct kelp *kelp)
{
	const struct request request = { .args.op = REQUEST_EVENTS,
					 .reply_limit = BULK_BYTES + MAX_EVENT_BYTES };
	const int err = handle_ask(kelp, &request);

	if (err)
		return err;
	SWAP(kelp->events, kelp->reply);
	kelp->next_event = 0;
	return 0;
}

int kelp_next_event(struct kelp *kelp, struct kelp_event *event)
{
	const struct reply *events = &kelp->events;
	const int err = kelp->next_event < events->size ? handle_check(kelp) : fetch_events(kelp);
	const struct event *next;
	size_t left;

	if (err || !events->size)
		return err;
	next = (const struct event *)(events->bytes + kelp->next_event);
	left = events->size - kelp->next_event;
	if (left < sizeof(*next) || next->size > left - sizeof(*next) ||
	    next->packet_size > next->size || next->kind > EVENT_TUNNEL)
		return handle_distrust(kelp);
	*event = (struct kelp_event){
		.data = next->data,
		.size = next->size,
		.kind = next->kind,
		.packet = next->packet,
		.time_ns = next->time_ns,
		.source = next->source,
		.packet_size = next->packet_size,
	};
	kelp->next_event += ALIGN_UP(sizeof(*next) + next->size, _Alignof(struct event));
	return 1;
}

int kelp_get_counters(struct kelp *kelp, struct kelp_counters *counters)
{
	struct request request = { .args.op = REQUEST_COUNTERS };

	return handle_fetch(kelp, &request, counters, sizeof(*counters));
}
