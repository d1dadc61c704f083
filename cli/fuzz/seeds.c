/* What a job starts from. */
#include <stdlib.h>

#include "cli/capture/framing.h"
#include "cli/fuzz/job.h"
#include "cli/mutator/mutate.h"
#include "cli/watch.h"

enum { MADE_UP_SEEDS = 2000 };

/* Of a capture, each of the first packets is tried alone, and the start of some flows together. */
enum { MOST_CAPTURED = 20000, FLOWS = 1024, PACKETS_OF_A_FLOW = 16 };

struct flow {
	u32 hash, count;
	u64 last_ns;
	struct bytes encoded;
};

struct sowing {
	struct job *job;
	u32 packets;
	struct flow flows[FLOWS];
	struct sequence sequence;
	u8 encoded[MAX_ENCODED];
};

/* Even --first goes through them all, or findings and coverage of earlier runs would seem gone. */
static int try_earlier(void *job, const u8 *bytes, size_t size)
{
	if (!watch_signal())
		return job_try(job, bytes, size);
	report("stopped before the inputs of earlier runs were through");
	return STATUS_SIGNAL + watch_signal();
}

static int try_unless_over(struct job *job, const u8 *bytes, size_t size)
{
	return job_is_over(job) ? STATUS_DONE : job_try(job, bytes, size);
}

static int open_link(void *context, struct capture_link *link)
{
	const struct subject *program = &((struct sowing *)context)->job->harness.subjects[PROGRAM];

	if (framing_fits(link->dlt) || !program->scheme.needs_ethernet)
		link->kelp = program->kelp;
	return STATUS_DONE;
}

static int take_packet(struct sowing *sowing, const struct kelp_packet *packet)
{
	const u32 hash = kelp_flow_hash(packet, 0);
	struct flow *flow = &sowing->flows[hash % FLOWS];
	struct step *step = sowing->sequence.steps;
	size_t size;

	sowing->packets++;
	sowing->sequence.count = step->copies = 1;
	step->gap_ns = step->frame.len = 0;
	frame_append(&step->frame, packet->data, packet->len);
	if (!flow->count)
		*flow = (struct flow){ hash, .last_ns = packet->time_ns };
	if (flow->hash == hash && flow->count < PACKETS_OF_A_FLOW) {
		step->gap_ns = packet->time_ns - MIN(flow->last_ns, packet->time_ns);
		flow->last_ns = packet->time_ns;
		flow->count++;
		bytes_append(&flow->encoded, sowing->encoded,
			     sequence_encode(&sowing->sequence, sowing->encoded));
	}
	size = sequence_encode(&sowing->sequence, sowing->encoded);
	return try_unless_over(sowing->job, sowing->encoded, size);
}

static int take_batch(void *context, struct capture_batch *batch)
{
	struct sowing *sowing = context;
	int status = STATUS_DONE;

	memset(batch->routes, CAPTURE_NOWHERE, batch->count);
	for (size_t i = 0; i < batch->count && sowing->packets < MOST_CAPTURED && !status; i++)
		if (batch->links[i]->kelp)
			status = take_packet(sowing, &batch->packets[i]);
	batch->stop = sowing->packets == MOST_CAPTURED || job_is_over(sowing->job);
	return status;
}

static int try_captures(struct sowing *sowing, const struct inputs *captures)
{
	const struct verdict_scheme *scheme = &sowing->job->harness.subjects[PROGRAM].scheme;
	const struct capture_job pass = { .inputs = captures,
					  .wants_ethernet = scheme->needs_ethernet,
					  .context = sowing,
					  .open_link = open_link,
					  .route_batch = take_batch };
	int status = capture_pass(&pass);

	if (!status && !sowing->packets)
		status = report_usage("%s has no packet that %s programs can take", captures->name,
				      scheme->type_name);
	status = status > STATUS_SIGNAL ? STATUS_DONE : status;
	for (struct flow *flow = sowing->flows; flow < sowing->flows + FLOWS; flow++) {
		if (!status && flow->count > 1)
			status = try_unless_over(sowing->job, flow->encoded.data,
						 flow->encoded.size);
		free(flow->encoded.data);
	}
	return status;
}

/* They are the same in every run, and one in four is changed a little. */
static int try_made_up(struct sowing *sowing)
{
	static struct sequence none; /* not const, which would take room in the file */
	struct chooser chooser = { .dictionary = &sowing->job->dictionary };
	int status = STATUS_DONE;

	for (u32 i = 0; i < MADE_UP_SEEDS && !status; i++) {
		mutate_make(&chooser, &sowing->sequence);
		if (i > MADE_UP_SEEDS / 4 * 3)
			mutate(&chooser, &sowing->sequence, &none);
		status = try_unless_over(sowing->job, sowing->encoded,
					 sequence_encode(&sowing->sequence, sowing->encoded));
	}
	return status;
}

/* AFL++ needs a seed whatever the program does, so it gets one without packets. */
int seeds_try(struct job *job, const struct inputs *captures)
{
	struct sowing *sowing = must_zero(1, sizeof(*sowing));
	int status = folder_keep(&job->folder, "afl/seeds", (const u8 *)"none", 4) ?:
			     folder_read_inputs(&job->folder, try_earlier, job);

	sowing->job = job;
	if (!status && job->inputs)
		report("going on from the %llu inputs in %s", (unsigned long long)job->inputs,
		       job->folder.name);
	if (!status && captures->count && !job_is_over(job))
		status = try_captures(sowing, captures);
	status = status ?: try_made_up(sowing);
	free(sowing);
	return status;
}
