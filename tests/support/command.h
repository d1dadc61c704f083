/* Running the built `kelp`, or a shell line, and collecting what it prints. */
#pragma once

#include "tests/support/emulator.h"

#define KELP_COMMAND command_path()

/* The strings end in a NUL, and last until the next run. */
struct outcome {
	int status; /* the exit status, or 128 plus the signal */
	const char *out, *err;
	size_t out_size;
};

/* @argv ends with NULL. Standard input is empty. */
struct outcome run_program(const char *const argv[]);

#define run_kelp(...) run_program((const char *const[]){ KELP_COMMAND, __VA_ARGS__, NULL })

/* For pipes and redirections. The line runs in the scratch folder, with `kelp` on the PATH. */
struct outcome run_shell(const char *format, ...) PRINTF_LIKE(1, 2);
