#include "cli/fuzz/goals.h"

#include <ctype.h>
#include <stdlib.h>

#include "cli/report.h"

/* Whether the shorter is the end of the longer, from a slash on. */
static bool paths_agree(const char *a, const char *b)
{
	size_t extra;

	if (strlen(a) < strlen(b))
		SWAP(a, b);
	while (!strncmp(b, "./", 2))
		b += 2;
	extra = strlen(a) - strlen(b);
	return !strcmp(a + extra, b) && (!extra || a[extra - 1] == '/');
}

static int report_no_code(const char *goal, const char *file, u32 before, u32 after)
{
	if (!before && !after)
		return report_usage("--reach %s: the program has no code from a file %s", goal,
				    file);
	if (before && after)
		return report_usage("--reach %s: that line has no code of its own; the nearest "
				    "that have are %u and %u",
				    goal, before, after);
	return report_usage(
		"--reach %s: that line has no code of its own; the nearest that has is %u", goal,
		before ?: after);
}

static int mark_line(const struct subject *subject, const char *goal, const char *file, u32 line,
		     bool *is_goal)
{
	u32 before = 0, after = 0;
	bool is_found = false;

	for (size_t i = 0; i < subject->place_count; i++) {
		const struct kelp_place *place = &subject->places[i];

		if (!place->line || !paths_agree(place->file, file))
			continue;
		if (place->line == line)
			is_found = is_goal[i] = true;
		else if (place->line < line)
			before = MAX(before, place->line);
		else if (!after || place->line < after)
			after = place->line;
	}
	return is_found ? STATUS_DONE : report_no_code(goal, file, before, after);
}

/* That of the program's first line, or NULL. */
static const char *main_file(const struct subject *subject)
{
	for (size_t i = 0; i < subject->place_count; i++)
		if (subject->places[i].line)
			return subject->places[i].file;
	return NULL;
}

static int choose(const struct subject *subject, const char *goal, bool *is_goal)
{
	const char *colon = strrchr(goal, ':'), *digits = colon ? colon + 1 : goal;
	char *end, *file;
	const u64 line = strtoull(digits, &end, 10);
	int status;

	if (!isdigit((u8)*digits) || *end || line - 1 >= UINT32_MAX || colon == goal)
		return report_usage("--reach needs LINE or FILE:LINE, not '%s'", goal);
	if (!main_file(subject))
		return report_usage(
			"--reach needs line numbers, which %s lacks; compile it with -g",
			subject->path);
	file = must_copy(colon ? goal : main_file(subject));
	if (colon)
		file[colon - goal] = '\0';
	status = mark_line(subject, goal, file, (u32)line, is_goal);
	free(file);
	return status;
}

int goals_choose(const struct args *args, const struct subject *subject, bool *is_goal)
{
	int status = STATUS_DONE;

	for (int i = 0; i < args->times[OPT_REACH] && !status; i++)
		status = choose(subject, args->values[OPT_REACH][i], is_goal);
	return status;
}
