#include "cli/run/crew.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/report.h"
#include "cli/watch.h"

/* A lone packet may hide a pause, so batches that go in step are short. */
enum { MOST_IN_STEP = 256 };

/* Saved flows must find their CPU again, so it is fixed. It is not the seed of --shard. */
#define CPU_SEED 0x6b656c70

void seat_begin(struct seat *seat)
{
	seat->ran_before += seat->done;
	seat->queued = seat->done = 0;
	seat->has_places = true;
}

void seat_peek(struct seat *seat)
{
	int found;

	if (seat->holds_event || seat->err || !(seat->stage->info->flags & KELP_INFO_EMITS_EVENTS))
		return;
	found = kelp_next_event(seat->kelp, &seat->event);
	seat->holds_event = found > 0;
	seat->err = MIN(found, 0);
}

int seat_trace(struct seat *seat, u32 place, struct kelp_packet *packet, u32 *verdict)
{
	const struct verdict_scheme *scheme = &seat->stage->scheme;
	struct story story = { .place = place, .len = packet->len, .outcome = "no verdict" };
	u64 result = seat->stage->info->drop_verdict;
	struct kelp_buffer trace = { 0 };
	const int err = kelp_run_one(seat->kelp, packet, &result, &trace);

	*verdict = result;
	if (err)
		return err;
	if (!packet->status)
		story.outcome = scheme->outcomes[verdict_classify(scheme, *verdict)].name;
	story.text = trace.data;
	seat->stories[seat->story_count++] = story;
	return 0;
}

static void enqueue(struct seat *seat, u32 place, const struct kelp_packet *packet)
{
	seat->places[seat->queued] = place;
	seat->packets[seat->queued++] = *packet;
}

void crew_deal(struct crew *crew, struct capture_batch *batch)
{
	enum { AHEAD = 8 };
	const u64 width = crew->width;

	crew->batch = batch;
	if (crew->is_in_step)
		batch->count = MIN(batch->count, MOST_IN_STEP);
	for_each_seat(seat, crew)
		seat_begin(seat);
	memset(crew->reached, 0, batch->count);
	for (u32 i = 0; i < batch->count; i++) {
		const struct kelp_packet *packet = &batch->packets[i];
		const u32 cpu = width > 1 ? kelp_flow_hash(packet, CPU_SEED) * width >> 32 : 0;

		if (i + AHEAD < batch->count)
			__builtin_prefetch(packet[AHEAD].data + 12);
		if (batch->links[i]->kelp)
			enqueue(crew->cpus[cpu].seats, i, packet);
	}
}

/* How many of a seat's packets may run in one call. A traced one runs alone. */
static u32 next_count(const struct crew *crew, const struct seat *seat)
{
	const u32 count = crew->is_in_step ? 1 : seat->queued - seat->done;

	for (u32 i = 0; crew->has_traced_packets && i < count; i++)
		if (crew->is_traced[seat->places[seat->done + i]])
			return MAX(i, 1);
	return count;
}

static int run_packets(const struct cpu *cpu, struct seat *seat, u32 count)
{
	const struct crew *crew = cpu->crew;
	struct kelp_packet *packets = seat->packets + seat->done;
	u32 *verdicts = seat->verdicts + seat->done;

	if (crew->has_traced_packets && crew->is_traced[seat->places[seat->done]])
		return seat_trace(seat, seat->places[seat->done], packets, verdicts);
	return kelp_run_overlapped(seat->kelp, packets, count, verdicts,
				   cpu == crew->cpus ? crew->batch->meanwhile : NULL,
				   crew->batch->pass);
}

static void hand_on(const struct seat *seat, u32 first, struct seat *next)
{
	for (u32 i = first; i < seat->done; i++)
		if (!seat->packets[i].status && seat->verdicts[i] == seat->stage->scheme.goes_on)
			enqueue(next, seat->places[i], &seat->packets[i]);
}

static void advance(struct cpu *cpu, struct seat *seat)
{
	const u32 first = seat->done, count = next_count(cpu->crew, seat);
	const int result = run_packets(cpu, seat, count);

	seat->done += count;
	while (result > 0 && seat->done > first &&
	       seat->packets[seat->done - 1].status == KELP_STATUS_NOT_RUN)
		seat->done--;
	seat->err = seat->err ?: MIN(result, 0);
	if (seat + 1 < cpu->seats + cpu->crew->stage_count)
		hand_on(seat, first, seat + 1);
	seat_peek(seat);
	cpu->has_paused = result > 0 || (cpu->crew->is_in_step && !seat->err && watch_signal());
}

/* The last program that has packets has the CPU's earliest ones. */
static struct seat *seat_to_run(const struct cpu *cpu)
{
	for (u32 stage = cpu->crew->stage_count; stage--;) {
		struct seat *seat = &cpu->seats[stage];

		if (seat->done < seat->queued)
			return seat->holds_event ? NULL : seat;
	}
	return NULL;
}

static void run_cpu(struct cpu *cpu)
{
	for (struct seat *seat; !cpu->has_paused && (seat = seat_to_run(cpu));)
		advance(cpu, seat);
}

static void *serve(void *argument)
{
	struct cpu *cpu = argument;

	while (!TEMP_FAILURE_RETRY(sem_wait(&cpu->start)) && cpu->crew->batch) {
		run_cpu(cpu);
		sem_post(&cpu->crew->finished);
	}
	return NULL;
}

/* What a CPU has run cannot be taken back, so the others must still catch up with it. */
static void shorten_batch(struct crew *crew)
{
	u32 end = 0;

	for (const struct cpu *cpu = crew->cpus; cpu < crew->cpus + crew->width; cpu++)
		if (cpu->seats->done)
			end = MAX(end, cpu->seats->places[cpu->seats->done - 1] + 1);
	for (const struct cpu *cpu = crew->cpus; cpu < crew->cpus + crew->width; cpu++)
		while (cpu->seats->queued && cpu->seats->places[cpu->seats->queued - 1] >= end)
			cpu->seats->queued--;
	crew->batch->count = end;
}

bool crew_run_round(struct crew *crew)
{
	bool has_paused = false;
	u32 started = 0;

	for (struct cpu *cpu = crew->cpus + crew->width; cpu-- > crew->cpus;) {
		cpu->has_paused = false;
		if (cpu > crew->cpus && seat_to_run(cpu))
			started += !sem_post(&cpu->start);
	}
	run_cpu(crew->cpus);
	while (started--)
		TEMP_FAILURE_RETRY(sem_wait(&crew->finished));
	for (u32 cpu = 0; cpu < crew->width; cpu++)
		has_paused |= crew->cpus[cpu].has_paused;
	if (has_paused)
		shorten_batch(crew);
	return has_paused;
}

u32 crew_frontier(const struct crew *crew)
{
	u32 frontier = NO_PLACE;

	for_each_seat(seat, crew)
		if (seat->done < seat->queued)
			frontier = MIN(frontier, seat->places[seat->done]);
	return frontier;
}

void crew_collect(struct crew *crew)
{
	struct capture_batch *batch = crew->batch;

	for_each_seat(seat, crew) {
		const u8 stage = (seat - crew->seats) % crew->stage_count;

		for (u32 i = seat->done; i < seat->queued; i++) {
			seat->packets[i].status = KELP_STATUS_NOT_RUN;
			seat->verdicts[i] = seat->stage->info->drop_verdict;
		}
		for (u32 i = 0; i < seat->queued; i++) {
			batch->packets[seat->places[i]] = seat->packets[i];
			batch->verdicts[seat->places[i]] = seat->verdicts[i];
			crew->reached[seat->places[i]] = stage;
		}
	}
	for (size_t i = 0; (!batch->one_link || !batch->links[0]->kelp) && i < batch->count; i++)
		batch->links[i]->skipped += !batch->links[i]->kelp;
}

const struct seat *crew_failure(const struct crew *crew)
{
	for_each_seat(seat, crew)
		if (seat->err)
			return seat;
	return NULL;
}

static int start_threads(struct crew *crew)
{
	for (; crew->thread_count + 1 < crew->cpu_count; crew->thread_count++) {
		struct cpu *cpu = &crew->cpus[crew->thread_count + 1];

		sem_init(&cpu->start, 0, 0);
		errno = pthread_create(&cpu->thread, NULL, serve, cpu);
		if (errno)
			return report_errno("cannot start a thread for each CPU");
	}
	return STATUS_DONE;
}

int crew_open(struct crew *crew, const struct stage *stages, u32 stage_count)
{
	const u32 cpu_count = stages->maps.cpu_count;

	crew->seats = calloc((size_t)cpu_count * stage_count, sizeof(*crew->seats));
	crew->cpus = calloc(cpu_count, sizeof(*crew->cpus));
	if (!crew->seats || !crew->cpus)
		return report_usage("out of memory");
	crew->cpu_count = crew->width = cpu_count;
	crew->stage_count = stage_count;
	for (size_t cpu = 0; cpu < cpu_count; cpu++) {
		struct seat *seats = crew->seats + cpu * stage_count;

		crew->cpus[cpu] = (struct cpu){ .crew = crew, .seats = seats };
		for (u32 i = 0; i < stage_count; i++) {
			seats[i].stage = &stages[i];
			seats[i].kelp = stages[i].maps.cpus[cpu];
		}
	}
	sem_init(&crew->finished, 0, 0);
	/* A thread inherits the signals that are blocked. */
	return watch_start() ?: start_threads(crew);
}

void crew_close(struct crew *crew)
{
	crew->batch = NULL;
	for (u32 cpu = 1; cpu <= crew->thread_count; cpu++) {
		sem_post(&crew->cpus[cpu].start);
		pthread_join(crew->cpus[cpu].thread, NULL);
	}
	free(crew->cpus);
	free(crew->seats);
}
