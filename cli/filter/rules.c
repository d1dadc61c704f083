#include "cli/filter/rules.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/characters.h"
#include "cli/capture/bytes.h"
#include "cli/input.h"
#include "cli/report.h"

#define PLACEHOLDER "{rule}"

enum { MAX_FILE_SIZE = 64 << 20 };

static bool is_printable(const char *text)
{
	while (*text && printable_length(text))
		text += printable_length(text);
	return !*text;
}

static int add_line(struct rules *rules, char *line, u32 number)
{
	const char *file = input_name(rules->path);
	char *name, *colon;

	line[strcspn(line, "#")] = '\0';
	name = input_trim(line);
	if (!*name || *name == ';')
		return STATUS_DONE;
	colon = strchr(name, ':');
	if (!colon || colon == name)
		return report_usage("%s:%u: a rule is written NAME: EXPRESSION", file, number);
	*colon = '\0';
	if (!is_printable(input_trim(name)))
		return report_usage("%s:%u: the name '%s' is not printable UTF-8", file, number,
				    name);
	if (rules->count == KELP_MAX_RULES)
		return report_usage("%s: there may be up to %d rules", file, KELP_MAX_RULES);
	rules->expressions[rules->count] = input_trim(colon + 1);
	rules->at[rules->count] =
		(struct rule){ name, number,
			       .column = (u32)(rules->expressions[rules->count] - line) + 1 };
	rules->count++;
	return STATUS_DONE;
}

static int by_name(const void *left, const void *right)
{
	const struct rule *a = left, *b = right;

	return strcmp(a->name, b->name) ?: ORDER(a->line, b->line);
}

static int check_names_differ(const struct rules *rules)
{
	struct rule *sorted = must_resize(NULL, rules->count, sizeof(*sorted));
	int status = STATUS_DONE;

	qsort(memcpy(sorted, rules->at, rules->count * sizeof(*sorted)), rules->count,
	      sizeof(*sorted), by_name);
	for (size_t i = 1; i < rules->count && !status; i++)
		if (!strcmp(sorted[i - 1].name, sorted[i].name))
			status = report_usage(
				"%s:%u: the name '%s' is taken by line %u; join the two with or",
				input_name(rules->path), sorted[i].line, sorted[i].name,
				sorted[i - 1].line);
	free(sorted);
	return status;
}

int rules_read(struct rules *rules, const char *path)
{
	struct kelp_buffer text;
	int status = input_read(path, MAX_FILE_SIZE, &text);
	u32 number = 1;

	if (status)
		return status;
	*rules = (struct rules){ path, .text = text.data };
	if (strlen(text.data) != text.size)
		return report_usage("%s is not ASCII or UTF-8 text", input_name(path));
	rules->at = must_resize(NULL, KELP_MAX_RULES, sizeof(*rules->at));
	rules->expressions = (const char **)must_resize(NULL, KELP_MAX_RULES, sizeof(char *));
	if (!strncmp(text.data, UTF8_MARK, strlen(UTF8_MARK)))
		text.data += strlen(UTF8_MARK);
	for (char *line = text.data, *next; *line && !status; line = next) {
		char *end = line + strcspn(line, "\r\n");

		next = end + (*end != '\0') + (*end == '\r' && end[1] == '\n');
		*end = '\0';
		status = add_line(rules, line, number++);
	}
	if (!status && !rules->count)
		return report_usage("%s has no rules", input_name(path));
	return status ?: check_names_differ(rules);
}

void rules_release(struct rules *rules)
{
	for (size_t i = 0; rules->outputs && i < rules->count; i++)
		free(rules->outputs[i]);
	free((void *)rules->outputs);
	free((void *)rules->expressions);
	free(rules->at);
	free(rules->text);
}

char *rules_as_one_expression(const struct rules *rules)
{
	struct bytes text = { 0 };

	for (size_t i = 0; i < rules->count; i++) {
		const char *const parts[] = { i ? " or (" : "(",
					      *rules->expressions[i] ? rules->expressions[i] :
								       "len >= 0",
					      ")" };

		for (size_t part = 0; part < ARRAY_SIZE(parts); part++)
			bytes_append(&text, parts[part], strlen(parts[part]));
	}
	bytes_append(&text, "", 1);
	return (char *)text.data;
}

bool rules_are_in_pattern(const char *pattern)
{
	return pattern && strstr(pattern, PLACEHOLDER);
}

static char *fill_pattern(const char *pattern, const char *name)
{
	struct bytes path = { 0 };

	for (const char *place; (place = strstr(pattern, PLACEHOLDER));
	     pattern = place + strlen(PLACEHOLDER)) {
		bytes_append(&path, pattern, (size_t)(place - pattern));
		bytes_append(&path, name, strlen(name));
	}
	bytes_append(&path, pattern, strlen(pattern) + 1);
	return (char *)path.data;
}

int rules_name_outputs(struct rules *rules, const char *pattern, const struct file_use *inputs,
		       size_t count)
{
	/* The counts go to standard output. */
	static const struct file_use counts = { "standard output", "-", true };

	rules->outputs = (char **)must_resize(NULL, rules->count, sizeof(char *));
	for (size_t i = 0; i < rules->count; i++)
		rules->outputs[i] = fill_pattern(pattern, rules->at[i].name);
	for (size_t i = 0; i < rules->count; i++) {
		const struct rule *rule = &rules->at[i];

		if (strchr(rule->name, '/') || strchr(".-", *rule->name))
			return report_usage(
				"%s:%u: '%s' cannot name a file, since it has a slash or "
				"starts with a dot or a dash",
				input_name(rules->path), rule->line, rule->name);
		for (size_t j = 0; j <= count; j++) {
			const struct file_use pair[] = { j < count ? inputs[j] : counts,
							 { "-w", rules->outputs[i], true } };

			if (pair->path && files_check(pair, ARRAY_SIZE(pair)))
				return STATUS_BAD_INPUT;
		}
	}
	return STATUS_DONE;
}

int rules_try_outputs(const struct rules *rules)
{
	int status = STATUS_DONE;

	for (size_t i = 0; rules->outputs && i < rules->count && !status; i++)
		status = files_try_outputs(&(struct file_use){ "-w", rules->outputs[i], true }, 1);
	return status;
}

/* The library's message begins "rule N:" and, if a word is to blame, goes on "1:COLUMN:". */
static void locate(const struct rules *rules, struct kelp_error *error)
{
	const struct kelp_error given = *error;
	const struct rule *rule;
	unsigned long number, column = 1;
	char *rest;

	if (strncmp(given.message, "rule ", strlen("rule ")))
		return;
	number = strtoul(given.message + strlen("rule "), &rest, 10);
	if (!number || number > rules->count)
		return;
	rule = &rules->at[number - 1];
	if (!strncmp(rest, ":1:", strlen(":1:")))
		column = strtoul(rest + strlen(":1:"), &rest, 10);
	snprintf(error->message, sizeof(error->message), "%s:%u:%lu: rule %s%s",
		 input_name(rules->path), rule->line, rule->column + column - 1, rule->name, rest);
}

int rules_compile_for(const struct rules *rules, int dlt, const struct kelp_options *options,
		      struct kelp_buffer *compiled, struct kelp_error *error)
{
	const int err =
		kelp_compile_rules(rules->expressions, rules->count, dlt, options, compiled, error);

	if (err)
		locate(rules, error);
	return err;
}

void rules_count(struct rules *rules, u32 *verdicts, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (verdicts[i] > rules->count)
			verdicts[i] = 0;
		if (verdicts[i])
			rules->at[verdicts[i] - 1].packets++;
	}
}

void rules_print_counts(const struct rules *rules, FILE *out)
{
	for (const struct rule *rule = rules->at; rule < rules->at + rules->count; rule++)
		fprintf(out, "%s: %" PRIu64 " packet%s\n", rule->name, rule->packets,
			rule->packets == 1 ? "" : "s");
}
