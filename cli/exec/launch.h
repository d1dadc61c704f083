/* Starting a command under the traps. */
#pragma once

#include <signal.h>

struct launch {
	char *const *argv;
	sigset_t signal_mask; /* that the command starts with */
	pid_t pid;
	int listener;
};

/* Fills in the last two. Returns an exit status, once it has reported any failure. */
int launch_command(struct launch *launch);
