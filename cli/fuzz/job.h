/* One `kelp fuzz`. Functions that return an int report their errors and give an enum exit_status.
 */
#pragma once

#include "cli/feed/inputs.h"
#include "cli/fuzz/afl.h"
#include "cli/fuzz/core.h"
#include "cli/fuzz/corpus.h"
#include "cli/fuzz/features.h"
#include "cli/fuzz/findings.h"

struct job {
	const struct args *args;
	struct harness harness;
	struct folder folder;
	struct dictionary dictionary;
	struct features features;
	struct corpus corpus;
	struct findings findings;
	struct afl afl;
	struct core core;
	u64 inputs, packets, repeats, kept;
	bool was_slow; /* the last input ran out of fuel */
	struct sequence sequence;
	u8 encoded[MAX_ENCODED];
};

/* job.c. Runs an input and judges it. If it does something new it is kept. */
int job_try(struct job *job, const u8 *bytes, size_t size);

/* Whether a signal or the findings have ended it. */
bool job_is_over(const struct job *job);

/* seeds.c: tries the inputs of earlier runs, the packets of -r, and made-up ones. */
int seeds_try(struct job *job, const struct inputs *captures);
