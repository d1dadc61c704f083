/*
 * An XDP program in the machine's kernel, as a rival. It only ever gets test runs,
 * behind bench/map_progs/feeder.bpf.c. Any failure ends the program.
 */
#pragma once

#include <sched.h>

#include "bench/map_progs/feeder.h"
#include "tests/support/kernel.h"

enum feeder_target { FEED_EMPTY, FEED_PROGRAM };

struct kernel_side {
	struct object object, feeder_object;
	struct kernel maps, feeder_maps;
	int feeder_fd;
	u32 count;	/* of packets */
	cpu_set_t cpus; /* the thread's own */
};

void must_load_object(struct object *object, const char *path);

/* Loads what @kelp was opened from, with the same @options, and copies its maps and globals. */
void kernel_side_open(struct kernel_side *side, const char *path,
		      const struct kelp_options *options, struct kelp *kelp,
		      const struct kelp_packet *packets, u32 count);
void kernel_side_close(struct kernel_side *side);

/* Makes one pass over the packets, and gives the verdicts of the first @count. */
void kernel_side_run(const struct kernel_side *side, u32 *verdicts, u32 count);

/* The seconds that one pass over the packets takes by the kernel's own clock, feeding included. */
double kernel_side_time(const struct kernel_side *side, enum feeder_target target);
