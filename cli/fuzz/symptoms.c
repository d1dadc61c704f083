/* Judging the results of a trial. */
#include "cli/fuzz/harness.h"
#include "cli/mutator/layers.h"

struct judging {
	const struct harness *harness;
	const struct subject *program;
	struct symptoms *symptoms;
	u32 settled;	  /* a bit for each kind that is ignored, or has been found */
	bool have_parted; /* the two versions, whose states may then differ too */
};

static void note(struct judging *judging, struct symptom symptom)
{
	const struct subject *program = judging->program;
	struct symptoms *symptoms = judging->symptoms;

	if (judging->settled & BIT(symptom.kind) || symptoms->count == MAX_SYMPTOMS)
		return;
	if (symptom.kind != FOUND_REACHED)
		judging->settled |= BIT(symptom.kind);
	if (symptom.packet < judging->harness->arrivals.count)
		symptom.outcome =
			verdict_classify(&program->scheme, program->verdicts[symptom.packet]);
	else
		symptom.packet = NO_PACKET;
	symptoms->of[symptoms->count++] = symptom;
}

static const char *result_name(const struct subject *subject, u32 packet)
{
	return subject->packets[packet].status ? "no verdict" :
						 subject_outcome(subject, packet)->name;
}

static void judge_ending(struct judging *judging, u32 packet)
{
	const struct subject *program = judging->program;
	const u32 status = program->packets[packet].status;

	if (status == KELP_STATUS_OUT_OF_FUEL)
		note(judging, (struct symptom){ FOUND_FUEL, .packet = packet });
	else if (status == KELP_STATUS_GUARD)
		note(judging, (struct symptom){ FOUND_GUARD, .packet = packet });
	else if (status == KELP_STATUS_HEAP_FULL)
		note(judging, (struct symptom){ FOUND_HEAP, .packet = packet });
	else if (subject_outcome(program, packet)->flags & KELP_OUTCOME_FAULT)
		note(judging, (struct symptom){ FOUND_ABORT, packet,
						.details = { result_name(program, packet) } });
}

static bool is_sound(const struct frame *frame)
{
	const struct checksums checksums = checksums_find(frame);

	for (u32 i = 0; i < checksums.count; i++)
		if (!checksum_holds(frame, &checksums.of[i]))
			return false;
	return checksums.count && !checksums.is_malformed;
}

/* A program may uncover a bad one, in a tunnel that kelp does not know. */
static bool arrived_so(const struct frame *arrived, const struct frame *left,
		       const struct checksum *checksum)
{
	const struct checksums before = checksums_find(arrived);
	const u8 *same = memmem(arrived->bytes, arrived->len, left->bytes + checksum->start,
				checksum->end - checksum->start);

	for (u32 i = 0; same && i < before.count; i++)
		if (before.of[i].start == same - arrived->bytes)
			return false;
	return same;
}

static void judge_checksums(struct judging *judging, u32 packet)
{
	const struct kelp_packet *result = &judging->program->packets[packet];
	const struct frame *arrived = judging->harness->arrivals.frames[packet];
	struct checksums checksums;
	struct frame left;

	if (!subject_passes(judging->program, packet) ||
	    (result->len == arrived->len && !memcmp(result->data, arrived->bytes, result->len)))
		return;
	left.len = 0;
	frame_append(&left, result->data, result->len);
	checksums = checksums_find(&left);
	for (const struct checksum *at = checksums.of; at < checksums.of + checksums.count; at++)
		if (!checksum_holds(&left, at) && is_sound(arrived) &&
		    !arrived_so(arrived, &left, at))
			note(judging, (struct symptom){ FOUND_CHECKSUM, packet,
							.details = { checksum_name(at->key) } });
}

static bool have_same_verdict(const struct subject *a, const struct subject *b, u32 packet)
{
	return a->verdicts[packet] == b->verdicts[packet] &&
	       a->packets[packet].status == b->packets[packet].status &&
	       a->packets[packet].redirect == b->packets[packet].redirect;
}

static bool have_same_bytes(const struct kelp_packet *a, const struct kelp_packet *b)
{
	return a->len == b->len && !memcmp(a->data, b->data, a->len);
}

/* After the last packet there are only events. */
static void judge_versions(struct judging *judging, u32 packet)
{
	const struct subject *program = judging->program;
	const struct subject *other = &judging->harness->subjects[OTHER_VERSION];
	const bool has_packet = packet < judging->harness->arrivals.count;
	const u32 count = judging->symptoms->count;

	if (!other->kelp || judging->have_parted)
		return;
	if (has_packet && !have_same_verdict(program, other, packet))
		note(judging, (struct symptom){ FOUND_VERDICTS, packet,
						.details = { result_name(program, packet),
							     result_name(other, packet) } });
	else if (has_packet && subject_passes(program, packet) &&
		 !have_same_bytes(&program->packets[packet], &other->packets[packet]))
		note(judging, (struct symptom){ FOUND_BYTES, .packet = packet });
	else if (program->event_digests[packet] != other->event_digests[packet])
		note(judging, (struct symptom){ FOUND_EVENTS, .packet = packet });
	judging->have_parted = judging->symptoms->count > count;
}

static void judge_dropping(struct judging *judging, u32 packet)
{
	const struct subject *program = judging->program;
	const struct subject *expression = &judging->harness->subjects[EXPRESSION];
	const bool passes = subject_passes(program, packet);

	if (expression->kelp && !program->packets[packet].status &&
	    passes == !!expression->verdicts[packet])
		note(judging, (struct symptom){ passes ? FOUND_NOT_DROPPED : FOUND_DROPPED, packet,
						.details = { result_name(program, packet) } });
}

static void judge_goals(struct judging *judging)
{
	const struct subject *program = judging->program;

	for_each_count(count, program)
		if (count->kind == KELP_COUNT_RUNS && judging->harness->is_goal[count->place])
			note(judging, (struct symptom){ FOUND_REACHED, NO_PACKET,
							.place = &program->places[count->place] });
}

void symptoms_find(const struct harness *harness, struct symptoms *symptoms)
{
	const struct subject *program = &harness->subjects[PROGRAM];
	const bool checks_sums =
		program->scheme.needs_ethernet &&
		program->info->flags & (KELP_INFO_WRITES_PACKETS | KELP_INFO_RESIZES_PACKETS);
	struct judging judging = { harness, program, symptoms, .settled = harness->ignored };

	symptoms->count = 0;
	for (u32 i = 0; i < harness->arrivals.count; i++) {
		judge_ending(&judging, i);
		if (checks_sums)
			judge_checksums(&judging, i);
		judge_versions(&judging, i);
		judge_dropping(&judging, i);
	}
	judge_versions(&judging, harness->arrivals.count);
	if (harness->has_failed_waking && !harness_has_status(harness, ANY_FAILURE))
		note(&judging, (struct symptom){ FOUND_WAKING, .packet = NO_PACKET });
	if (harness->args->option[OPT_REACH])
		judge_goals(&judging);
}
