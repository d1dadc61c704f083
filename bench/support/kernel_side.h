/*
 * An XDP program in the machine's kernel, as a rival. It only ever gets test runs,
 * behind bench/map_progs/feeder.bpf.c. Any failure ends the program.
 */
#pragma once

#include "bench/map_progs/feeder.h"
#include "tests/support/kernel.h"

enum feeder_target { FEED_EMPTY, FEED_PROGRAM };

struct kernel_side {
	struct object object, feeder_object;
	struct kernel maps, feeder_maps;
	int feeder_fd;
	u32 count; /* of packets */
};

void must_load_object(struct object *object, const char *path);

/* Loads what @kelp was opened from, with the same @options, and copies @kelp's maps. */
void kernel_side_open(struct kernel_side *side, const char *path,
		      const struct kelp_options *options, struct kelp *kelp,
		      const struct kelp_packet *packets, u32 count);
void kernel_side_close(struct kernel_side *side);

/* Gives the program the next packet. */
u32 kernel_side_step(const struct kernel_side *side);

/* The seconds that one pass over the packets takes by the kernel's own clock, feeding included. */
double kernel_side_time(const struct kernel_side *side, enum feeder_target target);
