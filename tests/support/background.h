/* A `kelp` that runs while the test talks to it. */
#pragma once

#include <sys/types.h>

#include "base/types.h"

struct background {
	pid_t pid;
	int input;    /* a pipe to its standard input */
	int messages; /* from its standard error */
	char text[4096];
};

/* The shell reads @arguments in the scratch folder. SIGUSR1 may be sent at once. */
void background_start(struct background *command, const char *arguments);

/* The same, with a terminal as standard error. */
void background_start_on_terminal(struct background *command, const char *arguments);

/* Reads messages into the text, up to the byte @last or to their end. */
void background_read(struct background *command, char last);

/* Reads messages up to the line that has @part, which must come. */
void background_await(struct background *command, const char *part);

/* Says whether it had a worker to kill. */
bool background_kill_worker(const struct background *command);

/*
 * Sends @signal, unless it is 0, and leaves the remaining messages in the text. Returns the
 * exit status, or the negated signal that killed the command.
 */
int background_end(struct background *command, int signal);
