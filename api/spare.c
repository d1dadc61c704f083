#include "api/spare.h"

#include <stdlib.h>

struct kelp_spare {
	struct sandbox sandbox;
	bool has_worker;
};

struct kelp_spare *kelp_spare_start(struct kelp_error *error)
{
	struct kelp_spare *spare = calloc(1, sizeof(*spare));
	struct kelp_error unwanted;

	if (!spare) {
		error_no_memory(error);
		return NULL;
	}
	spare->has_worker = true;
	if (sandbox_start(&spare->sandbox, worker_image(), true, error ?: &unwanted)) {
		kelp_spare_free(spare);
		return NULL;
	}
	/* The caller was woken on the worker's processor, and would keep it from starting. */
	process_move_away(&spare->sandbox.process);
	return spare;
}

void kelp_spare_free(struct kelp_spare *spare)
{
	if (spare && spare->has_worker)
		sandbox_stop(&spare->sandbox);
	free(spare);
}

bool spare_lend(struct kelp_spare *spare, struct kelp *kelp)
{
	if (!spare || !spare->has_worker)
		return false;
	spare->has_worker = false;
	kelp->sandbox = spare->sandbox;
	kelp->sandbox.error = &kelp->error;
	return true;
}

void spare_reclaim(struct kelp_spare *spare, struct kelp *kelp)
{
	if (kelp->sandbox.is_lost)
		return;
	*spare = (struct kelp_spare){ kelp->sandbox, true };
	kelp->is_sandboxed = false;
}
