/* Finding, in a sample of a capture, a packet that only --deep would select. */
#pragma once

#include "cli/capture/capture.h"

enum { MAX_PROBES = 16 };

struct deep_hint {
	struct kelp_source source; /* the expression */
	struct kelp_options options;
	bool is_looking;
	bool has_shifts, has_index; /* words by which the two can differ on unwrapped packets */
	u64 next_sample;	    /* the number of a packet */
	u64 found;		    /* likewise, or 0 */
	/* The deep expression for each link on which a packet has called for it, or NULL if it did
	 * not open. */
	struct {
		const struct capture_link *link;
		struct kelp *kelp;
	} probes[MAX_PROBES];
	u32 probe_count;
};

/* The text of @expression must end in a NUL, and last. */
void deep_hint_start(struct deep_hint *hint, struct kelp_source expression,
		     const struct kelp_options *options);

/* Takes a batch that has its verdicts. */
void deep_hint_look(struct deep_hint *hint, const struct capture_batch *batch);

/* Tells of any such packet. */

/* Otherwise a few whole batches among the skimmed ones will do. */
bool deep_hint_wants_all(const struct deep_hint *hint, u64 packets_so_far);
void deep_hint_finish(struct deep_hint *hint);
