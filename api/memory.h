/* The memory in which packets run with no copy: the handle's own blocks, and the host's. */
#pragma once

struct kelp;

/* Unmaps the handle's own, once its worker has ended. */
void memory_release(struct kelp *kelp);
