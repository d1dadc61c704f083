/* The words for a finding, and the commands that replay it. */
#include <ctype.h>
#include <errno.h>

#include "base/characters.h"
#include "cli/fuzz/findings.h"

/* As one word for a shell. What a terminal must not get takes bash's form. */
static void print_word(FILE *out, const char *word)
{
	const char *at = word;

	while (isalnum((u8)*at) || (*at && strchr("%+,-./:=@_", *at)))
		at++;
	if (*word && !*at) {
		fprintf(out, " %s", word);
		return;
	}
	fputs(" '", out);
	for (at = word; *at; at += MAX(printable_length(at), 1)) {
		if (*at == '\'')
			fputs("'\\''", out);
		else if (printable_length(at))
			fwrite(at, 1, printable_length(at), out);
		else
			fprintf(out, "'$'\\x%02x''", (u8)*at);
	}
	fputc('\'', out);
}

static void print_command(FILE *out, const char *command)
{
	fputs("   ", out);
	print_word(out, program_invocation_name);
	print_word(out, command);
}

/* The command that runs a subject on the @capture as the harness does. */
static void print_run(FILE *out, const struct harness *harness, enum subject_role role,
		      const char *capture)
{
	const struct subject *subject = &harness->subjects[role];
	const struct args *args = harness->args;

	print_command(out, "run");
	print_word(out, subject->path);
	fputs(" -r", out);
	print_word(out, capture);
	for (const enum option_id *id = OPTIONS(REPLAYED_OPTIONS); *id != OPTION_COUNT; id++) {
		for (int i = 0; i < args->times[*id]; i++) {
			fprintf(out, " --%s", args_name(*id));
			if (args->values[*id])
				print_word(out, args->values[*id][i]);
		}
	}
	if (!args->option[OPT_FUEL] && subject->info->flags & KELP_INFO_SPENDS_FUEL)
		fprintf(out, " --fuel %d", FUZZING_FUEL);
}

static void print_event(FILE *out, const struct harness *harness, const struct symptom *symptom)
{
	const char *const *details = symptom->details;

	switch (symptom->kind) {
	case FOUND_ABORT:
		fprintf(out, "gets %s", details[0]);
		break;
	case FOUND_FUEL:
		fputs("runs out of fuel", out);
		break;
	case FOUND_GUARD:
		fprintf(out, "fails a guard on %s", harness->last_guard.test);
		break;
	case FOUND_HEAP:
		fputs("finds the heap full", out);
		break;
	case FOUND_WAKING:
		fputs("a timer's callback, or a flow that ends, runs out of fuel or fails a guard",
		      out);
		break;
	case FOUND_CHECKSUM:
		fprintf(out, "arrives with good checksums, and leaves with a bad one for %s",
			details[0]);
		break;
	case FOUND_REACHED:
		fputs("the line is reached", out);
		break;
	case FOUND_VERDICTS:
		if (!strcmp(details[0], details[1]))
			fprintf(out, "gets %s from both versions, with different numbers",
				details[0]);
		else
			fprintf(out, "gets %s, but %s from the other version", details[0],
				details[1]);
		break;
	case FOUND_BYTES:
		fputs("leaves with other bytes than from the other version", out);
		break;
	case FOUND_EVENTS:
		fputs("gives other events than in the other version", out);
		break;
	case FOUND_NOT_DROPPED:
		fprintf(out, "matches the expression, but gets %s", details[0]);
		break;
	case FOUND_DROPPED:
		fprintf(out, "does not match the expression, but gets %s", details[0]);
		break;
	case FINDING_KIND_COUNT:
		break;
	}
}

/* It starts as a compiler's message does, so that editors and CI services find the line. */
static void print_heading(FILE *out, const struct harness *harness, const struct symptom *symptom)
{
	const struct kelp_place *place = symptom->place;
	const struct arrivals *arrivals = &harness->arrivals;

	if (place && place->line)
		fprintf(out, "%s:%u: ", place->file, place->line);
	else if (place)
		fprintf(out, "instruction %u of %s: ", place->instruction, place->program);
	fprintf(out, "%s: ", finding_kind_names[symptom->kind]);
	if (symptom->packet != NO_PACKET)
		fprintf(out, "packet %u of %u, of %u bytes, ", symptom->packet + 1, arrivals->count,
			arrivals->frames[symptom->packet]->len);
	else if (symptom->kind == FOUND_EVENTS)
		fputs("the end of the flows ", out);
	print_event(out, harness, symptom);
	fputc('\n', out);
}

/* A trace shows why, but it takes the place of the events. */
static void print_replay(FILE *out, const struct harness *harness, const struct folder *folder,
			 const struct symptom *symptom, enum subject_role role, const char *capture)
{
	print_run(out, harness, role, capture);
	if (symptom->kind == FOUND_CHECKSUM || symptom->kind == FOUND_BYTES) {
		fputs(" -w", out);
		print_word(out,
			   folder_path(folder, role == PROGRAM ? "left.pcap" : "left-other.pcap")
				   .text);
	}
	if (symptom->kind != FOUND_EVENTS && symptom->kind != FOUND_WAKING &&
	    harness->arrivals.count)
		fprintf(out, " --trace %u", MIN(symptom->packet + 1, harness->arrivals.count));
	fputc('\n', out);
}

void account_print(FILE *out, const struct harness *harness, const struct folder *folder,
		   const struct symptom *symptom, const char *name)
{
	const struct path capture = folder_path(folder, "findings/%s.pcap", name);
	const enum finding_kind kind = symptom->kind;

	print_heading(out, harness, symptom);
	print_replay(out, harness, folder, symptom, PROGRAM, capture.text);
	if (kind == FOUND_VERDICTS || kind == FOUND_BYTES || kind == FOUND_EVENTS)
		print_replay(out, harness, folder, symptom, OTHER_VERSION, capture.text);
	if (kind != FOUND_DROPPED && kind != FOUND_NOT_DROPPED)
		return;
	print_command(out, "filter");
	fputs(harness->args->option[OPT_DEEP] ? " --deep -r" : " -r", out);
	print_word(out, capture.text);
	print_word(out, harness->args->option[OPT_DROPS]);
	fputc('\n', out);
}
