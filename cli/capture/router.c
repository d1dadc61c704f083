#include "cli/capture/router.h"

#include <pcap/dlt.h>
#include <stdlib.h>

#include "cli/capture/fcs.h"
#include "cli/capture/framing.h"
#include "cli/capture/gather.h"
#include "cli/report.h"

#define SLOTS_SIZE (1 << 20)

static int open_links(struct router *router, struct chunk *chunk)
{
	const struct capture_job *job = router->job;

	while (router->links_opened < chunk->link_count) {
		struct capture_link *link = router->links[router->links_opened];
		int status = job->open_link(job->context, link);

		if (status)
			return status;
		router->links_opened++;
		link->hides_fcs =
			link->kelp && kelp_get_info(link->kelp)->type != KELP_TYPE_CLASSIC;
		link->is_framed = link->kelp && job->wants_ethernet && link->dlt != DLT_EN10MB;
		router->has_framed_link |= link->is_framed;
		if (link->kelp && !router->first_link)
			router->first_link = link;
	}
	return STATUS_DONE;
}

static size_t slot_size(const struct capture_job *job, const struct capture_batch *batch, size_t i)
{
	const size_t len = batch->packets[i].len + batch->links[i]->is_framed * FRAMING_HEADER_SIZE;

	return ALIGN_UP(job->headroom + len + job->tailroom, CACHE_LINE);
}

/* The rooms need no clearing: the helpers zero whatever a packet grows into. */
static void copy_packet(struct router *router, const struct capture_batch *batch, size_t i,
			u8 *slot)
{
	const struct capture_job *job = router->job;
	const struct kelp_packet *packet = &batch->packets[i];
	struct kelp_packet *copy = &router->copies[i];

	if (batch->links[i]->is_framed) {
		framing_wrap(batch->links[i]->dlt, packet, slot + job->headroom, copy);
	} else {
		*copy = *packet;
		copy->data = memcpy(slot + job->headroom, packet->data, packet->len);
	}
	copy->headroom = job->headroom;
	copy->tailroom = job->tailroom;
}

/* Points the batch at copies of its packets, and shortens it to those that fit. */
static void copy_batch(struct router *router, struct capture_batch *batch)
{
	const struct capture_job *job = router->job;
	size_t count = 0, used = 0;

	if (!router->slots) {
		router->slots = router->first_link ?
					kelp_alloc(router->first_link->kelp, SLOTS_SIZE) :
					NULL;
		router->slots_are_shared = router->slots;
		router->slots = router->slots ?: must_resize(NULL, SLOTS_SIZE, 1);
	}
	for (; count < batch->count; count++) {
		size_t size = slot_size(job, batch, count);

		if (used + size > SLOTS_SIZE)
			break;
		copy_packet(router, batch, count, router->slots + used);
		used += size;
	}
	if (!count) {
		router->long_slot.size = 0;
		copy_packet(router, batch, count++,
			    bytes_extend(&router->long_slot, slot_size(job, batch, 0)));
	}
	batch->packets = router->copies;
	batch->count = count;
}

static u64 last_number(const struct router *router, const struct gather *gather,
		       const struct capture_batch *batch)
{
	const struct chunk *chunk = gather->chunk;

	if (chunk->is_skimmed && gather->packet + batch->count == chunk->count)
		return router->packet_count + chunk->skimmed.packets;
	return capture_number(batch, batch->count - 1);
}

static int route_next_batch(struct router *router, struct gather *gather)
{
	const struct capture_job *job = router->job;
	struct chunk *chunk = gather->chunk;
	const bool has_run = chunk->is_skimmed && !job->skims_to_pick;
	struct capture_batch batch = {
		.count = MIN(chunk->count - gather->packet, CAPTURE_MAX_BATCH),
		.first_number = router->packet_count + 1,
		.skimmed = has_run ? &chunk->skimmed : NULL,
		.indexes = chunk->is_skimmed ? chunk->skimmed.indexes + gather->packet : NULL,
		.packets = chunk->packets + gather->packet,
		.verdicts = chunk->verdicts + gather->packet,
		.originals = chunk->packets + gather->packet,
		.routes = router->routes,
		.links = chunk->links + gather->packet,
		.one_link = chunk->one_link,
		.may_be_snapped = chunk->has_snapped,
		.twin = job->skims_to_pick ? NULL : chunk->twin,
		.twin_result = chunk->twin_result,
		.meanwhile = router->meanwhile,
		.pass = router->pass,
	};
	int status;

	if (chunk->has_fcs || job->trims)
		batch.packets =
			memcpy(router->copies, batch.packets, batch.count * sizeof(*batch.packets));
	for (size_t i = 0; chunk->has_fcs && i < batch.count; i++)
		fcs_hide(&batch.packets[i], chunk_hidden_fcs(chunk, gather->packet + i));
	if ((job->rewrites || router->has_framed_link) && !has_run && batch.count)
		copy_batch(router, &batch);
	batch.last_number = last_number(router, gather, &batch);
	status = job->route_batch(job->context, &batch);
	if (status)
		return status;
	gather_batch(gather, &batch);
	/* A skimmed chunk's indexes count from its start, however many batches it takes. */
	if (!chunk->is_skimmed)
		router->packet_count += batch.count;
	else if (gather->packet == chunk->count)
		router->packet_count += chunk->skimmed.packets;
	router->ended = batch.stop || router->must_end(router->pass);
	return STATUS_DONE;
}

int router_route(struct router *router, struct chunk *chunk)
{
	struct gather gather = { .job = router->job,
				 .format = chunk->format,
				 .chunk = chunk,
				 .unwrapped = &router->unwrapped };
	int status = router->ended ? STATUS_DONE : open_links(router, chunk);

	for (int route = 0; route < CAPTURE_MAX_OUTPUTS; route++)
		chunk->output[route].size = 0;
	chunk->share_count = 0;
	if (!status && !router->ended && !chunk->count && chunk->is_skimmed)
		status = route_next_batch(router, &gather);
	else if (!status && !router->ended && !chunk->count && !chunk->is_last)
		router->ended = router->must_end(router->pass);
	while (!status && !router->ended && gather.packet < chunk->count)
		status = route_next_batch(router, &gather);
	if (status || router->ended) {
		/* Damage that lies past the place where the job stopped is of no concern. */
		chunk->problem[0] = '\0';
		chunk->is_last = true;
	} else {
		gather_notes(&gather);
	}
	router->ended = chunk->is_last;
	return status;
}

void router_close(struct router *router)
{
	const struct capture_job *job = router->job;

	if (!router->slots_are_shared)
		free(router->slots);
	free(router->long_slot.data);
	free(router->unwrapped.data);
	for (size_t i = 0; i < router->links_opened && job->close_link; i++)
		job->close_link(job->context, router->links[i]);
}
