/* The line that a symptom is put down to, and so its name. */
#include <ctype.h>

#include "cli/fuzz/harness.h"
#include "cli/report.h"

static const struct kelp_place *deciding_place(const struct subject *program, u32 outcome)
{
	for_each_count(count, program)
		if (count->kind == KELP_COUNT_VERDICTS + outcome)
			return &program->places[count->place];
	return NULL;
}

/* Of the lines that run in nearly every round, the first. Which is hottest is a matter of luck. */
static const struct kelp_place *looping_place(const struct subject *program)
{
	const struct kelp_place *first = NULL;
	u64 most = 0;

	for_each_count(count, program)
		most = MAX(most, count->count);
	for_each_count(count, program) {
		const struct kelp_place *place = &program->places[count->place];

		if (count->count >= most - most / 8 &&
		    (!first || (!place->line == !first->line ? place < first : !!place->line)))
			first = place;
	}
	return first;
}

/* Finds the last guard that has stopped a packet since the call before. */
static int look_at_guards(struct harness *harness)
{
	const struct subject *program = &harness->subjects[PROGRAM];

	for (u32 i = 0; i < harness->guard_count; i++) {
		struct kelp_guard guard;

		if (kelp_get_guard(program->kelp, i, &guard))
			return subject_report_failure(program);
		if (guard.stopped != harness->guard_stops[i])
			harness->last_guard = guard;
		harness->guard_stops[i] = guard.stopped;
	}
	harness->guard_place = (struct kelp_place){ .program = harness->last_guard.program,
						    .file = harness->last_guard.file,
						    .text = "",
						    .instruction = harness->last_guard.instruction,
						    .line = harness->last_guard.line };
	return STATUS_DONE;
}

static int run_and_look(struct harness *harness, const struct symptom *symptom, u32 start, u32 end)
{
	struct subject *program = &harness->subjects[PROGRAM];
	const int status = subject_run(program, &harness->arrivals, start, end) ?:
				   subject_take_counts(program);

	return status || symptom->kind != FOUND_GUARD ? status : look_at_guards(harness);
}

int symptom_blame(struct harness *harness, struct symptom *symptom)
{
	struct subject *program = &harness->subjects[PROGRAM];
	const u32 packet = symptom->packet;
	int status;

	if (packet == NO_PACKET)
		return STATUS_DONE;
	status = subject_rewind(program) ?: run_and_look(harness, symptom, 0, packet);
	status = status							    ?:
			 run_and_look(harness, symptom, packet, packet + 1) ?:
			 harness_count_wakings(harness);
	if (status)
		return status;
	if (symptom->kind == FOUND_GUARD)
		symptom->place = &harness->guard_place;
	else if (symptom->kind == FOUND_FUEL)
		symptom->place = looping_place(program);
	else
		symptom->place = deciding_place(program, symptom->outcome);
	return STATUS_DONE;
}

static void add_part(struct finding_name *name, const char *part, size_t most)
{
	char *end = name->text + strlen(name->text);

	if (end > name->text)
		*end++ = '-';
	for (size_t i = 0; part[i] && i < most; i++)
		*end++ = isalnum((u8)part[i]) || part[i] == '.' || part[i] == '-' ? part[i] : '_';
}

struct finding_name symptom_name(const struct symptom *symptom)
{
	enum { WORD = 24, FILE_NAME = 64 };
	const struct kelp_place *place = symptom->place;
	struct finding_name name = { 0 };
	char number[WORD];

	add_part(&name, finding_kind_names[symptom->kind], WORD);
	for (size_t i = 0; i < ARRAY_SIZE(symptom->details) && symptom->details[i]; i++)
		add_part(&name, symptom->details[i], WORD);
	if (!place)
		return name;
	snprintf(number, sizeof(number), "%u", place->line ?: place->instruction);
	add_part(&name, place->line ? basename(place->file) : place->program, FILE_NAME);
	add_part(&name, number, WORD);
	return name;
}

bool symptom_is_known(const struct harness *harness, const struct symptom *symptom,
		      bool (*is_known)(const void *context, const struct finding_name *name),
		      const void *context)
{
	const struct subject *program = &harness->subjects[PROGRAM];
	struct finding_name name = symptom_name(symptom);
	struct symptom blamed = *symptom;

	if (symptom->packet == NO_PACKET)
		return is_known(context, &name);
	if (symptom->kind == FOUND_FUEL) {
		blamed.place = looping_place(program);
		name = symptom_name(&blamed);
		return is_known(context, &name);
	}
	if (program->packets[symptom->packet].status)
		return false;
	for_each_count(count, program) {
		if (count->kind != KELP_COUNT_VERDICTS + symptom->outcome)
			continue;
		blamed.place = &program->places[count->place];
		name = symptom_name(&blamed);
		if (!is_known(context, &name))
			return false;
	}
	return is_known(context, &name);
}
