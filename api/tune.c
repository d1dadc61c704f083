/* Looking at a handle's tiers of code, and hurrying them. */
#include "api/turn.h"

int kelp_tune(struct kelp *kelp, uint32_t steps, struct kelp_tier *tier)
{
	TAKE_TURN(kelp);
	struct request request = { .args = { .op = REQUEST_TUNE, .mode = steps } };
	struct kelp_tier unwanted;

	if (steps & ~(KELP_TUNE_COMPILE | KELP_TUNE_WAIT | KELP_TUNE_SAMPLE))
		return handle_check(kelp) ?:
			       error_input(&kelp->error, "a step is one that kelp " KELP_VERSION
							 " does not know");
	return handle_fetch(kelp, &request, tier ?: &unwanted, sizeof(*tier));
}
