#include "runtime/slices.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fibre.h"

enum { MAX_ROOM = UINT16_MAX + 1 };

/* What the program runs on. */
struct packet_copy {
	struct kelp_packet packet;
	struct kelp_context context;
	u8 meta_len;
	u8 *start; /* its data, before the run */
	struct extent bytes;
};

struct slicer {
	struct instance *instance;
	struct fibre fibre;
	void (*job)(void *context);
	void *context;
	bool may_freeze;
	struct sliced_batch rest; /* of the batch at hand, which a thaw replaces */
	u8 *meta_lengths;	  /* of those, or NULL */
	struct packet_copy copy;
};

static void do_jobs(void *argument)
{
	struct slicer *slicer = argument;

	for (;;) {
		slicer->may_freeze = true;
		slicer->job(slicer->context);
		slicer->may_freeze = false;
		fibre_leave(&slicer->fibre);
	}
}

int slices_create(struct instance *instance, struct kelp_error *error)
{
	struct slicer *slicer = instance->slicer = calloc(1, sizeof(*slicer));

	if (!slicer)
		return error_no_memory(error);
	slicer->instance = instance;
	if (instance->heap)
		instance->heap->sliced_run = instance;
	if (fibre_open(&slicer->fibre, SLICER_STACK_BYTES, do_jobs, slicer) ||
	    extent_open(&slicer->copy.bytes, 0, MAX_ROOM + KELP_MAX_PACKET + MAX_ROOM))
		return error_no_space(error, "slices");
	return 0;
}

void slices_destroy(struct slicer *slicer)
{
	if (!slicer)
		return;
	fibre_close(&slicer->fibre);
	extent_close(&slicer->copy.bytes);
	free(slicer);
}

static void set_frozen(struct instance *instance, bool is_frozen)
{
	instance->meter->is_frozen = instance->is_frozen = is_frozen;
}

void run_end_slice(struct instance *instance)
{
	/* Each batch that is offered meanwhile is numbered. */
	const struct interlude numbering = { instance->batch, instance->batch_start };
	const u64 since = instance->heap ? monotonic_ns() : 0;

	if (instance->holds_lock || !instance->slicer->may_freeze)
		return;
	set_frozen(instance, true);
	atomic_fetch_or(instance->pause, PAUSE_FOR_SLICE);
	fibre_leave(&instance->slicer->fibre);
	set_frozen(instance, false);
	instance->batch = numbering.batch;
	instance->batch_start = numbering.batch_start;
	if (instance->heap)
		instance->heap->frozen_ns += monotonic_ns() - since;
}

void slices_call(struct instance *instance, void (*job)(void *context), void *context)
{
	struct slicer *slicer = instance->slicer;

	slicer->job = job;
	slicer->context = context;
	fibre_enter(&slicer->fibre);
}

static u32 bytes_reached(const struct kelp_packet *packet, u32 reach)
{
	return packet->len > KELP_MAX_PACKET ? 0 : MIN(packet->len, reach);
}

static void copy_bytes(u8 *to, const u8 *from, u32 before, u32 after)
{
	if (before + after)
		memcpy(to - before, from - before, before + after);
}

/* False without the memory for it. */
static bool copy_in(struct packet_copy *copy, const struct kelp_packet *packet, u32 reach)
{
	const u32 size = bytes_reached(packet, reach);

	if (extent_reach(&copy->bytes, (size_t)packet->headroom + size + packet->tailroom))
		return false;
	copy->packet = *packet;
	copy->packet.data = copy->start = copy->bytes.base + packet->headroom;
	copy->meta_len = 0;
	if (packet->context) {
		copy->context = *packet->context;
		copy->packet.context = &copy->context;
		copy->meta_len = (u8)copy->context.meta_len;
	}
	copy_bytes(copy->start, packet->data, copy->meta_len, size);
	return true;
}

/* The @packet's memory is read-only, unless the program @writes. */
static void copy_out(const struct packet_copy *copy, struct kelp_packet *packet, u32 reach,
		     bool writes)
{
	struct kelp_context *context = packet->context;
	u8 *data = packet->data + (copy->packet.data - copy->start);

	*packet = copy->packet;
	packet->data = data;
	packet->context = context;
	if (context)
		*context = copy->context;
	if (writes)
		copy_bytes(data, copy->packet.data, copy->meta_len, bytes_reached(packet, reach));
}

static u32 run_alone(struct slicer *slicer, struct kelp_packet *packet)
{
	u32 verdict;

	run_start_batch(slicer->instance, packet, 1);
	slicer->rest.run(slicer->rest.context, packet, 1, &verdict);
	return verdict;
}

/* Without memory for a copy, the packet outlasts its slice and is none the worse. */
static void run_first(struct slicer *slicer)
{
	struct sliced_batch *rest = &slicer->rest;
	struct packet_copy *copy = &slicer->copy;
	u32 verdict;

	slicer->may_freeze = copy_in(copy, rest->packets, rest->reach);
	if (!slicer->may_freeze)
		copy->meta_len = slicer->meta_lengths ? *slicer->meta_lengths : 0;
	verdict = run_alone(slicer, slicer->may_freeze ? &copy->packet : rest->packets);
	*rest->verdicts = verdict;
	if (slicer->may_freeze)
		copy_out(copy, rest->packets, rest->reach, rest->writes);
	if (slicer->meta_lengths)
		*slicer->meta_lengths++ = copy->meta_len;
}

static void run_rest(void *context)
{
	struct slicer *slicer = context;
	struct instance *instance = slicer->instance;
	struct sliced_batch *rest = &slicer->rest;

	for (; rest->n && !run_is_paused(instance); rest->n--, rest->packets++, rest->verdicts++) {
		if (slice_is_over(instance->meter)) {
			atomic_fetch_or(instance->pause, PAUSE_FOR_SLICE);
			return;
		}
		run_first(slicer);
	}
}

void slices_run(struct instance *instance, struct sliced_batch batch)
{
	struct slicer *slicer = instance->slicer;
	struct host_line *host = &instance->options.host;
	u8 *const meta_lengths = slicer->meta_lengths = host->meta_lengths;

	instance->batch_end -= batch.n;
	slicer->rest = batch;
	host->meta_lengths = &slicer->copy.meta_len;
	if (batch.n && !run_is_paused(instance))
		slices_call(instance, run_rest, slicer);
	host->meta_lengths = meta_lengths;
	run_skip_packets(instance, slicer->rest.packets, slicer->rest.n, slicer->rest.verdicts);
}
