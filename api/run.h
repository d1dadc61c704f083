/* What kelp_run() and the queue of batches have in common. */
#pragma once

#include "api/handle.h"

/* For a call that would run a program ahead of the batches that have been submitted, or of a frozen
 * one. */
static inline int batches_forbid(struct kelp *kelp)
{
	if (unlikely(kelp->is_frozen))
		return slices_refuse(kelp);
	return unlikely(kelp->has_batches) ? batches_refuse(kelp) : 0;
}

int check_contexts(struct kelp *kelp, const struct kelp_packet *packets, size_t n);

/* One bad packet keeps all from running. */
static inline int check_packets(struct kelp *kelp, const struct kelp_packet *packets, size_t n)
{
	u64 reserved = 0;

#pragma GCC unroll 8
	for (size_t i = 0; i < n; i++)
		reserved |= packets[i].reserved;
	return unlikely(reserved) ? check_contexts(kelp, packets, n) : 0;
}

/* How many came before a pause. */
static inline size_t count_run(const struct kelp_packet *packets, size_t n)
{
	while (n && packets[n - 1].status == KELP_STATUS_NOT_RUN)
		n--;
	return n;
}

/*
 * Comes when the engine has stopped, which @has_stalled if it ran none of its packets. Returns 1 if
 * the host is to see the pause. For one that does not expect it, the events move here and the run
 * can go on. But if they @are_neglected they are lost, or they would fill that host's memory.
 */
int end_pause(struct kelp *kelp, bool has_stalled, bool are_neglected);
