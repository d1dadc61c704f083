/*
 * What a command is to read: the files that -r and -V name, and the times between --from and --to.
 * Functions that return an int report their errors and give an enum exit_status.
 */
#pragma once

#include "cli/args.h"

#define INPUT_OPTIONS OPT_READ, OPT_FILE_LIST, OPT_FROM, OPT_TO

/* Zeroed, it holds all times. */
struct time_window {
	u64 from_ns;
	u64 to_ns; /* which is outside it; 0 is no limit */
};

struct input_file {
	char *path; /* "-" is standard input */
	u64 size;
	bool is_stream;
	bool may_be_stray; /* it lay in a folder, and its name is not a capture's */
};

/* Zeroed, it is empty. */
struct inputs {
	struct input_file *files; /* in the order in which they were named */
	size_t count;
	struct time_window window;
	const char *name; /* of them all, for messages */
	bool has_stdin;
};

/* For a job that reads one file, with no checks. */
#define LONE_INPUT(file)                                                            \
	(&(const struct inputs){ &(struct input_file){ .path = (char *)(file) }, 1, \
				 .name = (file) })

static inline bool window_is_set(struct time_window window)
{
	return window.from_ns || window.to_ns;
}

static inline bool window_holds(struct time_window window, u64 time_ns)
{
	return time_ns >= window.from_ns && (!window.to_ns || time_ns < window.to_ns);
}

/* Whether the command line names any. */
static inline bool inputs_are_given(const struct args *args)
{
	return args->option[OPT_READ] || args->option[OPT_FILE_LIST];
}

/* From then on files_check() refuses each of them as an output. Release them even if this fails. */
int inputs_open(struct inputs *inputs, const struct args *args);
void inputs_release(struct inputs *inputs);

/* Whether a second pass would find the same packets, as none comes from a pipe or an interface. */
bool inputs_can_be_read_again(const struct inputs *inputs);

/* For the table that files_check() takes. */
static inline const char *inputs_standard_path(const struct inputs *inputs)
{
	return inputs->has_stdin ? "-" : NULL;
}
