/* Running a batch whose packets may belong to several links, with one call for each link. */
#include <stdlib.h>

#include "cli/capture/bytes.h"
#include "cli/capture/capture.h"

/* The packets of one link, copied side by side. */
struct selection {
	struct kelp_packet packets[CAPTURE_MAX_BATCH];
	u32 verdicts[CAPTURE_MAX_BATCH];
	u32 places[CAPTURE_MAX_BATCH];
	bool taken[CAPTURE_MAX_BATCH];
};

static int run_link(const struct capture_batch *batch, struct capture_link *link,
		    struct kelp_packet *packets, size_t count, u32 *verdicts)
{
	if (link->kelp)
		return kelp_run_overlapped(link->kelp, packets, count, verdicts, batch->meanwhile,
					   batch->pass);
	memset(verdicts, 0, count * sizeof(*verdicts));
	return 0;
}

/* Runs the packets that share a link with packet @first. */
static int run_selection(struct capture_batch *batch, size_t first, struct selection *selection)
{
	size_t count = 0;
	int err;

	for (size_t i = first; i < batch->count; i++) {
		selection->places[count] = i;
		count += batch->links[i] == batch->links[first];
	}
	for (size_t i = 0; i < count; i++)
		selection->packets[i] = batch->packets[selection->places[i]];
	err = run_link(batch, batch->links[first], selection->packets, count, selection->verdicts);
	for (size_t i = 0; i < count; i++) {
		u32 place = selection->places[i];

		batch->packets[place] = selection->packets[i];
		batch->verdicts[place] = selection->verdicts[i];
		selection->taken[place] = true;
	}
	return err;
}

static int run_links(struct capture_batch *batch)
{
	struct selection *selection = must_resize(NULL, 1, sizeof(*selection));
	int result = 0;

	memset(selection->taken, 0, batch->count);
	for (size_t first = 0; first < batch->count; first++) {
		const int err =
			selection->taken[first] ? 0 : run_selection(batch, first, selection);

		result = result < 0 || !err ? result : err;
	}
	free(selection);
	return result;
}

int capture_note_pause(struct capture_batch *batch, int result)
{
	for (size_t i = 0; result > 0 && i < batch->count; i++)
		if (batch->links[i]->kelp && batch->packets[i].status == KELP_STATUS_NOT_RUN)
			batch->count = i;
	return MIN(result, 0);
}

int capture_run_batch(struct capture_batch *batch)
{
	int result;

	if (batch->twin || !batch->count)
		return batch->twin_result;
	result = batch->one_link ? run_link(batch, batch->links[0], batch->packets, batch->count,
					    batch->verdicts) :
				   run_links(batch);
	result = capture_note_pause(batch, result);
	if (!batch->one_link || !batch->links[0]->kelp)
		for (size_t i = 0; i < batch->count; i++)
			batch->links[i]->skipped += !batch->links[i]->kelp;
	return result;
}

/* The end of the stretch from @start in which every packet that runs has the same link. */
static size_t stretch_end(const struct capture_batch *batch, size_t start, size_t end)
{
	const struct capture_link *link = NULL;

	for (size_t i = start; !batch->one_link && i < end; i++) {
		if (batch->links[i]->kelp && link && batch->links[i] != link)
			return i;
		if (batch->links[i]->kelp)
			link = batch->links[i];
	}
	return end;
}

int capture_run_in_order(struct capture_batch *batch, size_t start, size_t end)
{
	struct capture_batch part = *batch;
	int err = 0;

	for (size_t wanted; start < MIN(end, batch->count); start += wanted) {
		part.count = wanted = stretch_end(batch, start, end) - start;
		part.packets = batch->packets + start;
		part.verdicts = batch->verdicts + start;
		part.links = batch->links + start;
		err = capture_run_batch(&part) ?: err;
		if (part.count < wanted)
			batch->count = start + part.count;
	}
	return err;
}
