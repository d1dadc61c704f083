/* A command that captures on "far", in a private network, while this process sends on "near". */
#pragma once

#include "bench/support/commands.h"

struct listening {
	u64 dropped; /* by the kernel, as the command tells it */
	double cpu_seconds, sending_seconds;
};

/* Sends @count small frames. With @is_stalled, the command is stopped until the last has gone. */
struct listening listen_to_traffic(struct process *process, u64 count, bool is_stalled);
