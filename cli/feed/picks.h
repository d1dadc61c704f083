/*
 * One call of kelp_skim(), and the records that it picks. Those are fetched from the file, so that
 * nothing is written which a worker has made up. This needs no reader, so any thread may do it.
 */
#pragma once

#include "cli/capture/bytes.h"

/* Of the page cache. Mapping small ones costs twice as much as copying them, and huge ones a tenth.
 */
enum pages { PAGES_SMALL, PAGES_LARGE, PAGES_HUGE };

struct picks {
	struct kelp_stretch stretch;
	enum pages pages;
	struct kelp_skimmed *skimmed;
	struct bytes records; /* side by side; not all of them, if the file has lost some */
	struct bytes run;     /* several, with what lies between them */
};

/* What the cache has the file in around @offset, which depends on how it was written or read. */
enum pages pages_at(int fd, u64 offset, u64 file_size);

/* Skims the stretch, which the caller has set with its pages. Returns whether that was done. */
bool picks_take(struct picks *picks, struct kelp *kelp);
void picks_release(struct picks *picks);

/* Whether reading and running every packet would have cost no more. */
bool picks_were_in_vain(const struct picks *picks);
