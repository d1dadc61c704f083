/*
 * A refusal as a compiler would print it, and as JSON. Names, files and source
 * text come from the object, so all of them pass through printable().
 */
#include <jansson.h>
#include <string.h>

#include "base/characters.h"
#include "base/error.h"
#include "verifier/explain/refusal.h"

enum { NAME_SIZE = 160, SOURCE_SIZE = 160, SHORT_SOURCE = 72, SHOWN_CALLS = 4 };

const char *printable(const char *text, char *out, size_t size)
{
	static const char cut[] = "...";
	size_t used = 0;

	for (text = text ? text + strspn(text, " \t") : ""; text[strspn(text, "\r\n")];) {
		const size_t length = printable_length(text);

		if (used + length + sizeof(cut) >= size) {
			memcpy(out + used, cut, sizeof(cut));
			return out;
		}
		memcpy(out + used, length ? text : *text == '\t' ? " " : "?", MAX(length, 1));
		used += MAX(length, 1);
		text += MAX(length, 1);
	}
	while (used && out[used - 1] == ' ')
		used--;
	out[used] = '\0';
	return out;
}

/* An instruction's place in the source, ready to print. */
struct location {
	u32 pc, line, column; /* the line is 0 if the object has none */
	char file[NAME_SIZE], source[SOURCE_SIZE], insn[INSN_TEXT_SIZE];
};

static void locate(const struct program *program, u32 pc, struct location *location)
{
	const struct source_line *line = program_line(program, pc);
	const size_t available = pc < program->insns.count ? program->insns.count - pc : 0;

	*location = (struct location){ .pc = pc };
	printable(line ? line->file : program->object->name, location->file, NAME_SIZE);
	if (line) {
		location->line = line->line;
		location->column = line->column;
		printable(line->text, location->source, SOURCE_SIZE);
	}
	if (available && !insn_malformed(&program->insns.at[pc], available))
		insn_print(&program->insns.at[pc], location->insn);
}

static void append_position(struct kelp_error *error, const struct location *location)
{
	error_append(error, "%s:", location->file);
	if (!location->line)
		error_append(error, " instruction %u:", location->pc);
	else if (!location->column)
		error_append(error, "%u:", location->line);
	else
		error_append(error, "%u:%u:", location->line, location->column);
}

static void append_diagnostic(struct kelp_error *error, const struct program *program, u32 pc,
			      const char *severity, const char *text)
{
	struct location location;

	locate(program, pc, &location);
	append_position(error, &location);
	error_append(error, " %s: %s", severity, text);
	if (location.source[0])
		error_append(error, "\n%6u | %s", location.line, location.source);
	/* In assembly the source is the instruction. */
	if (location.insn[0] && (!location.source[0] || program->object->format != FORMAT_ASSEMBLY))
		error_append(error, "\n       | %u: %s", pc, location.insn);
}

static void append_branches(struct kelp_error *error, const struct program *program,
			    const struct refusal *refusal)
{
	const u32 shown = MIN(refusal->branch_count, SHOWN_BRANCHES);

	if (shown < refusal->branch_count)
		error_append(error, "\nthe last %u of %u branches that lead there:", shown,
			     refusal->branch_count);
	else if (shown)
		error_append(error, "\nthe branches that lead there:");
	for (u32 i = shown; i--;) {
		char source[SHORT_SOURCE];
		struct location location;
		const char *name;

		locate(program, refusal->branches[i].pc, &location);
		name = strrchr(location.file, '/');
		error_append(error, "\n  ");
		if (location.line)
			error_append(error, "%.48s:%u: ", name ? name + 1 : location.file,
				     location.line);
		if (location.source[0] && program->object->format != FORMAT_ASSEMBLY)
			error_append(error, "%s\n    ",
				     printable(location.source, source, sizeof(source)));
		error_append(error, "%u: %s (%s)", location.pc, location.insn,
			     refusal->branches[i].taken ? "taken" : "not taken");
	}
}

int report_refusal(const struct program *program, const struct refusal *refusal,
		   struct kelp_error *error)
{
	const int code = error_refused(error, "%s", "");
	char problem[PROBLEM_SIZE];

	append_diagnostic(error, program, refusal->pc, "error",
			  printable(refusal->problem, problem, sizeof(problem)));
	if (refusal->note) {
		error_append(error, "\n");
		append_diagnostic(error, program, refusal->note_pc, "note", refusal->note);
	}
	for (u32 i = 0; i < MIN(refusal->call_count, SHOWN_CALLS); i++) {
		struct location location;

		locate(program, refusal->calls[i], &location);
		error_append(error, "\n");
		append_position(error, &location);
		error_append(error, " note: called from here");
	}
	append_branches(error, program, refusal);
	if (refusal->hint)
		error_append(error, "\nhint: %s", refusal->hint);
	if (refusal->guards_would_do)
		error_append(error, "\nhint: with --guard (KELP_GUARD) it runs, and what is not "
				    "proved is tested for each packet");
	return code;
}

void describe_guard(const struct program *program, const struct guard_site *site,
		    struct kelp_guard *guard)
{
	struct location location;
	char test[PROBLEM_SIZE];

	locate(program, site->pc, &location);
	*guard = (struct kelp_guard){ .instruction = site->pc,
				      .line = location.line,
				      .column = location.column };
	snprintf(test, sizeof(test), "%s%s%s%s", site->tests_null ? "a null test" : "",
		 site->tests_null && site->region ? " and " : "",
		 site->region ? "the bounds of " : "", site->region ?: "");
	printable(test, guard->test, sizeof(guard->test));
	printable(program->name, guard->program, sizeof(guard->program));
	printable(location.file, guard->file, sizeof(guard->file));
}

void report_guards(FILE *out, const struct facts *facts)
{
	vec_for_each(site, &facts->guards) {
		struct kelp_guard guard;
		struct kelp_error text;

		describe_guard(facts->program, site, &guard);
		text.message[0] = '\0';
		append_diagnostic(&text, facts->program, site->pc, "guard", guard.test);
		fprintf(out, "%s\n", text.message);
	}
}

void report_liberties(FILE *out, const struct facts *facts)
{
	vec_for_each(liberty, &facts->liberties) {
		char problem[2 * PROBLEM_SIZE];
		struct kelp_error text;

		snprintf(problem, sizeof(problem), "%s [%s]", liberty->problem, liberty->name);
		text.message[0] = '\0';
		append_diagnostic(&text, facts->program, liberty->pc, "liberty", problem);
		fprintf(out, "%s\nhint: %s\n", text.message, liberty->hint);
	}
}

/* Jansson's constructors take and give NULL for a failed allocation, so one check ends it all. */
static json_t *with(json_t *object, const char *key, json_t *value)
{
	if (!json_object_set_new(object, key, value))
		return object;
	json_decref(object);
	return NULL;
}

static json_t *appended(json_t *array, json_t *value)
{
	if (!json_array_append_new(array, value))
		return array;
	json_decref(array);
	return NULL;
}

static json_t *location_json(const struct program *program, u32 pc)
{
	struct location location;
	json_t *object;

	locate(program, pc, &location);
	object = with(json_object(), "instruction", json_integer(pc));
	object = with(object, "assembly", json_string(location.insn));
	if (!location.line)
		return object;
	object = with(object, "file", json_string(location.file));
	object = with(object, "line", json_integer(location.line));
	object = with(object, "column", json_integer(location.column));
	return with(object, "source", json_string(location.source));
}

static json_t *refusal_json(const struct program *program, const struct refusal *refusal)
{
	json_t *object = location_json(program, refusal->pc);
	json_t *calls = json_array(), *branches = json_array();
	char problem[PROBLEM_SIZE];

	object = with(object, "message",
		      json_string(printable(refusal->problem, problem, sizeof(problem))));
	if (refusal->note)
		object = with(object, "note",
			      with(location_json(program, refusal->note_pc), "message",
				   json_string(refusal->note)));
	for (u32 i = 0; i < refusal->call_count; i++)
		calls = appended(calls, location_json(program, refusal->calls[i]));
	for (u32 i = MIN(refusal->branch_count, SHOWN_BRANCHES); i--;)
		branches =
			appended(branches, with(location_json(program, refusal->branches[i].pc),
						"taken", json_boolean(refusal->branches[i].taken)));
	object = with(with(object, "calls", calls), "branches", branches);
	object = with(object, "branch_count", json_integer(refusal->branch_count));
	object = with(object, "guards_would_do", json_boolean(refusal->guards_would_do));
	return refusal->hint ? with(object, "hint", json_string(refusal->hint)) : object;
}

static json_t *guards_json(const struct facts *facts)
{
	json_t *guards = json_array();

	vec_for_each(site, &facts->guards) {
		struct kelp_guard guard;

		describe_guard(facts->program, site, &guard);
		guards = appended(guards, with(location_json(facts->program, site->pc), "test",
					       json_string(guard.test)));
	}
	return guards;
}

static json_t *liberties_json(const struct facts *facts)
{
	json_t *liberties = json_array();

	vec_for_each(liberty, &facts->liberties) {
		json_t *object = location_json(facts->program, liberty->pc);

		object = with(object, "name", json_string(liberty->name));
		object = with(object, "message", json_string(liberty->problem));
		liberties = appended(liberties, with(object, "hint", json_string(liberty->hint)));
	}
	return liberties;
}

int report_json(FILE *out, const struct facts *facts, const struct refusal *refusal)
{
	const struct program *program = facts->program;
	char name[MAX_NAME + sizeof("...") + 1];
	json_t *object;
	int result;

	object = with(json_object(), "program",
		      json_string(printable(program->name, name, sizeof(name))));
	object = with(object, "verified", json_boolean(!refusal));
	object = with(object, "instructions", json_integer(program->insns.count));
	object = with(object, "work", json_integer((json_int_t)facts->work));
	if (refusal)
		object = with(object, "refusal", refusal_json(program, refusal));
	else if (facts->guards.count)
		object = with(object, "guards", guards_json(facts));
	if (facts->is_reviewed) {
		object = with(object, "liberties", liberties_json(facts));
		object = with(object, "linux_steps", json_integer(facts->linux_steps));
	}
	result = json_dumpf(object, out, JSON_COMPACT) || fputc('\n', out) == EOF ? -ENOMEM : 0;
	json_decref(object);
	return result;
}
