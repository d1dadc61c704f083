/* What becomes of each packet that has run: which file it goes to, and what is counted. */
#include "cli/run/replay.h"

static void note(struct incident *incident, u64 number)
{
	if (unlikely(!incident->count++))
		incident->first = number;
}

void replay_note_snapped(struct replay *replay, const struct capture_batch *batch)
{
	for (size_t i = 0; batch->may_be_snapped && i < batch->count; i++)
		replay->was_snapped[i] =
			batch->links[i]->kelp && batch->packets[i].len < batch->packets[i].wire_len;
}

static struct incident *failure_of(struct tally *tally, enum kelp_status status)
{
	if (status == KELP_STATUS_OUT_OF_FUEL)
		return &tally->out_of_fuel;
	if (status == KELP_STATUS_GUARD)
		return &tally->guarded;
	if (status == KELP_STATUS_NOT_RUN)
		return &tally->not_run;
	if (status == KELP_STATUS_HEAP_FULL)
		return &tally->heap_full;
	return status == KELP_STATUS_BAD_LENGTH ? &tally->too_long : &tally->worker_lost;
}

static void note_target(struct tally *tally, u32 id)
{
	for (struct target *target = tally->targets; target < tally->targets + MAX_TARGETS;
	     target++) {
		if (!target->count || target->id == id) {
			*target = (struct target){ id, target->count + 1 };
			return;
		}
	}
	tally->to_other_targets++;
}

/* Counts the verdicts of the stages that handed a packet on, and gives the one that did not. */
static struct stage *pass_stages(struct replay *replay, u32 reached, u64 number)
{
	struct stage *stage = replay->stages;

	for (; stage < replay->stages + reached; stage++) {
		note(&stage->verdicts[verdict_classify(&stage->scheme, stage->scheme.goes_on)],
		     number);
		stage[1].packets++;
	}
	return stage;
}

static u8 route_packet(struct replay *replay, struct stage *stage, struct kelp_packet *packet,
		       u32 verdict, u64 number)
{
	const struct verdict_scheme *scheme = &stage->scheme;
	u32 class = verdict_classify(scheme, verdict);

	if (unlikely(packet->status)) {
		note(failure_of(&replay->tally, packet->status), number);
		return packet->status == KELP_STATUS_NOT_RUN ? CAPTURE_NOWHERE : ROUTE_DROPPED;
	}
	note(&stage->verdicts[class], number);
	if (scheme->outcomes[class].flags & KELP_OUTCOME_REDIRECTS)
		note_target(&replay->tally, packet->redirect);
	if (scheme->trims && verdict && verdict < packet->len) {
		note(&replay->tally.trimmed, number);
		packet->len = verdict;
	}
	return scheme->outcomes[class].flags & KELP_OUTCOME_PASSES ? ROUTE_PASSED : ROUTE_DROPPED;
}

/*
 * Most packets need only counting, so those that follow packet @i with its verdict are
 * routed at once if it was such a one. Returns how many they are.
 */
static size_t route_repeats(struct replay *replay, const struct capture_batch *batch, size_t i)
{
	const struct verdict_scheme *scheme = &replay->stages->scheme;
	const u32 verdict = batch->verdicts[i], class = verdict_classify(scheme, verdict);
	size_t end = i + 1;

	if (verdict == replay->stages->info->drop_verdict ||
	    scheme->outcomes[class].flags & KELP_OUTCOME_REDIRECTS || scheme->trims ||
	    !batch->one_link || replay->stage_count > 1)
		return 0;
	while (end < batch->count && batch->verdicts[end] == verdict)
		end++;
	memset(batch->routes + i, batch->routes[i], end - i);
	replay->stages->verdicts[class].count += end - i - 1;
	return end - i - 1;
}

/* The last count is for all high verdicts. Where those differ in class, the first is a fault. */
u32 replay_quiet_verdicts(const struct replay *replay)
{
	const struct verdict_scheme *scheme = &replay->stages->scheme;
	const char *const *option = replay->args->option;
	u32 quiet = 0;

	for (u32 verdict = 0; verdict < KELP_SKIM_VERDICTS; verdict++) {
		const struct kelp_outcome *class =
			&scheme->outcomes[verdict_classify(scheme, verdict)];

		if (!(class->flags & (KELP_OUTCOME_FAULT | KELP_OUTCOME_REDIRECTS)) &&
		    !option[class->flags & KELP_OUTCOME_PASSES ? OPT_WRITE : OPT_DROPPED])
			quiet |= BIT(verdict);
	}
	return quiet;
}

static void count_quiet(struct replay *replay, const struct capture_skimmed *skimmed)
{
	for (u32 verdict = 0; verdict < KELP_SKIM_VERDICTS; verdict++)
		replay->stages->verdicts[verdict_classify(&replay->stages->scheme, verdict)]
			.count += skimmed->counts[verdict];
}

void replay_route(struct replay *replay, const struct capture_batch *batch)
{
	for (size_t i = 0; i < batch->count; i++) {
		if (likely(batch->links[i]->kelp)) {
			const u64 number = capture_number(batch, i);

			batch->routes[i] = route_packet(
				replay, pass_stages(replay, replay->crew.reached[i], number),
				&batch->packets[i], batch->verdicts[i], number);
			i += route_repeats(replay, batch, i);
		} else {
			batch->routes[i] = CAPTURE_NOWHERE;
			batch->verdicts[i] = replay->stages->info->drop_verdict;
		}
	}
	for (size_t i = 0; batch->may_be_snapped && i < batch->count; i++)
		if (replay->was_snapped[i])
			note(&replay->tally.snapped, capture_number(batch, i));
	if (batch->skimmed)
		count_quiet(replay, batch->skimmed);
	replay->stages->packets = replay->tally.packets = replay->picker.picked;
}
