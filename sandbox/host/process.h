/* The worker as a process: starting it with nothing of the host's, and ending it. */
#pragma once

#include <signal.h>

#include "sandbox/host/image_file.h"

/* Ends the message for a system that has no room for a sandbox. */
#define SANDBOX_WAY_OUT "A program that you trust can run with --no-sandbox (KELP_IN_PROCESS)"

/* Each descriptor is -1 while it is not open. */
struct process {
	int pidfd, socket;
	int lifeline; /* never written: the kernel kills the worker and its twin when it closes */
	pid_t pid;    /* and that of its group. It may be reused, so no signal goes by it */
	bool may_have_twin, has_twin;
	bool is_forking; /* as far as the host knows */
	bool follows;	 /* KELP_ONE_CORE, for as long as the system allows it */
	bool is_pinned;	 /* by the host, which no hint may undo */
	int place;	 /* 1 plus the processor that it is then kept to, or 0 */
	struct image_file *image;
};

/* The static executable that is built into the library. */
static inline struct span worker_image(void)
{
	extern const u8 worker_image_begin[];
	extern const u64 worker_image_size;

	return (struct span){ worker_image_begin, worker_image_size };
}

int process_start(struct process *process, struct span image, int channel_fd,
		  struct kelp_error *error);
bool process_is_stopped(const struct process *process);

/* Kills and reaps the worker and its twin. @end stays zeroed if the host has let someone else reap
 * it. */
void process_end(struct process *process, siginfo_t *end);

/* Closes the descriptors and leaves the worker alone. */
void process_forget(struct process *process);
