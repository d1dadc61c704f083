/* A worker that is started ahead of its use, and waits between a report and an open. */
#pragma once

#include "api/handle.h"

/* Gives a new handle the worker of @spare. False if that is NULL, or has none. */
bool spare_lend(struct kelp_spare *spare, struct kelp *kelp);

/* Takes it back from a handle that has only reported, unless it is lost. */
void spare_reclaim(struct kelp_spare *spare, struct kelp *kelp);
