/* For each place and way of a branch, the smallest input that takes it; and those as one capture.
 */
#pragma once

#include "cli/fuzz/folder.h"
#include "cli/fuzz/harness.h"

struct corpus {
	struct member *members;
	u32 member_count;
	u32 *witnesses; /* by way_of(): a member's number from 1, or 0 */
	u32 way_count;
};

void corpus_open(struct corpus *corpus, const struct harness *harness);
void corpus_close(struct corpus *corpus);

/* Offers the input of the harness's last trial. */
void corpus_offer(struct corpus *corpus, const struct harness *harness, const u8 *bytes,
		  size_t size);

/*
 * Writes the capture, and leaves the counts of a run of it in the program's handle.
 * Returns an enum exit_status.
 */
int corpus_write(const struct corpus *corpus, struct harness *harness, const char *path,
		 u64 *packets);
