/* SPDX-License-Identifier: MIT */
/* Part of kelp.h: for data planes. Batches in flight, the host's own memory, the worker's core. */
#ifndef KELP_BATCHES_H
#define KELP_BATCHES_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct kelp;
struct kelp_packet;

#define KELP_MAX_BATCHES 32 /* that have been submitted and not collected */

/* The arguments of a kelp_run(). */
struct kelp_batch {
	struct kelp_packet *packets;
	size_t count;
	uint32_t *verdicts;
	void *tag; /* the host's own */
};

/*
 * Starts a batch, with the results of a kelp_run() at this point, and does not wait for the worker.
 * The packets, their bytes and contexts, and the verdicts are kelp's until the batch is collected
 * or the handle closed. After a failure they are not: -EAGAIN means that one must be collected.
 *
 * Until all are collected, calls that run packets or flush fail with -EBUSY. Other calls take
 * effect after the batches that were submitted before them, or where those have paused.
 */
int kelp_submit(struct kelp *kelp, const struct kelp_batch *batch);

enum kelp_wait {
	KELP_NO_WAIT,
	KELP_WAIT, /* for the oldest batch, if there is one */
};

/*
 * Gives back the oldest batch, whole, and returns 1. It returns 0 if there is none or that one is
 * not ready, and -EINTR where kelp_run() would pause: the next submit or collect then goes on.
 * If the worker is lost, every batch comes back with its statuses, and only then -EPIPE.
 */
int kelp_collect(struct kelp *kelp, struct kelp_batch *batch, enum kelp_wait wait);

/*
 * A descriptor for poll() or epoll, or a negative errno. When it is readable, collect without
 * waiting until that returns 0, which it may do at once. It is the handle's: never read or close
 * it.
 */
int kelp_get_descriptor(struct kelp *kelp);

/* What a worker may do to registered memory. */
enum kelp_access {
	KELP_READ_ONLY,	 /* a program that writes packets gets copies, as from any other memory */
	KELP_READ_WRITE, /* the memory must be all of its file, and hold nothing but packets */
};

/*
 * Lets packets in the host's own @memory run with no copy. It must be a MAP_SHARED mapping of the
 * file @fd, and stay one until it is unregistered or the handle closed. @fd is not kept.
 * A worker that is taken over can read that whole file, and with KELP_READ_WRITE write it, for as
 * long as it lives. It counts as one of the blocks of kelp_alloc(), and has their limits.
 */
int kelp_register(struct kelp *kelp, void *memory, size_t size, int fd, enum kelp_access access);
int kelp_unregister(struct kelp *kelp, void *memory);

#define KELP_ANY_CORE (-1)

/*
 * Keeps the worker to the processor that Linux numbers @core, which ends KELP_ONE_CORE.
 * KELP_ANY_CORE frees it again. In process there is no worker, and nothing happens.
 */
int kelp_pin_worker(struct kelp *kelp, int core);

#ifdef __cplusplus
}
#endif

#endif
