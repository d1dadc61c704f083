/* SPDX-License-Identifier: MIT */
/* Part of kelp.h: slices of fuel, and what a handle has used. */
#ifndef KELP_LIMITS_H
#define KELP_LIMITS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct kelp;
struct kelp_packet;

/*
 * For a handle with KELP_SLICES: as kelp_run(), but it also pauses once it has spent more than
 * @fuel, unless that is 0. The results are those of a run that never stopped.
 *
 * The program may then be frozen in the first packet that has KELP_STATUS_NOT_RUN. That one is
 * as it was, and must come first, unchanged, in the next call of this function. Until it is done
 * the handle can be read, drained and closed. What would change its state or run it gives -EBUSY.
 */
int kelp_run_slice(struct kelp *kelp, struct kelp_packet *packets, size_t n, uint32_t *verdicts,
		   uint64_t fuel);

/* Likewise for kelp_flush(). While it returns 1, call it again. */
int kelp_flush_slice(struct kelp *kelp, uint64_t fuel);

struct kelp_usage {
	uint64_t fuel; /* that programs have spent since the open; counted only with KELP_SLICES */
	/* In bytes: what counts towards the option memory_limit_mb, and its parts. */
	uint64_t memory;
	uint64_t maps, heap, flows, events, code;
	uint32_t is_frozen; /* between two slices */
	uint32_t reserved[7];
};

int kelp_get_usage(struct kelp *kelp, struct kelp_usage *usage);

#ifdef __cplusplus
}
#endif

#endif
