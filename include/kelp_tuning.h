/* SPDX-License-Identifier: MIT */
/* Part of kelp.h: calls that only make a host faster. */
#ifndef KELP_TUNING_H
#define KELP_TUNING_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct kelp;
struct kelp_error;
struct kelp_packet;
struct kelp_spare;

#define KELP_MAX_ALLOCS 16
#define KELP_MAX_ALLOC_SIZE (1U << 31)

/*
 * Starts a worker and does not wait for it, or returns NULL. In the options of a report it
 * is borrowed, and in those of an open it is taken, after which they start their own as usual.
 * Use it for one program only, on one thread at a time. Freeing takes NULL too.
 */
struct kelp_spare *kelp_spare_start(struct kelp_error *error);
void kelp_spare_free(struct kelp_spare *spare);

/*
 * As kelp_run(), but calls @meanwhile, unless NULL, once and on this thread while the worker
 * has the last packets. It must touch neither the handle nor these packets and verdicts.
 */
int kelp_run_overlapped(struct kelp *kelp, struct kelp_packet *packets, size_t n,
			uint32_t *verdicts, void (*meanwhile)(void *context), void *context);

/*
 * For spreading Ethernet frames over handles: the same number for both directions of a
 * flow, and 0 for a frame with no flow. As in RSS, IP fragments go by their addresses alone.
 */
uint32_t kelp_flow_hash(const struct kelp_packet *packet, uint64_t seed);

/*
 * Zeroed, page-aligned memory in which this handle runs packets with no copy,
 * or NULL. The worker sees all of it at all times, and may write it if the
 * program writes packets: keep only packets there. A handle has at most
 * KELP_MAX_ALLOCS such blocks, and kelp_close() frees those that remain.
 */
void *kelp_alloc(struct kelp *kelp, size_t size);
void kelp_free(struct kelp *kelp, void *memory);

#ifdef __cplusplus
}
#endif

#endif
