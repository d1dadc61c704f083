/* Looking at a handle's tiers of code, and hurrying them. */
#include "api/turn.h"

static bool is_possible(const struct kelp_tier *tier)
{
	return tier->tier <= 2 && tier->flags < 2 * KELP_TIER_OUTRUN &&
	       tier->constant_maps <= MAX_MAPS &&
	       bytes_are_zero(tier->reserved, sizeof(tier->reserved));
}

int kelp_tune(struct kelp *kelp, uint32_t steps, struct kelp_tier *tier)
{
	TAKE_TURN(kelp);
	struct request request = { .args = { .op = REQUEST_TUNE, .mode = steps } };
	struct kelp_tier answer;
	int err;

	if (steps & ~(KELP_TUNE_COMPILE | KELP_TUNE_WAIT | KELP_TUNE_SAMPLE))
		return handle_check(kelp) ?:
			       error_input(&kelp->error, "a step is one that kelp " KELP_VERSION
							 " does not know");
	err = handle_fetch(kelp, &request, &answer, sizeof(answer));
	if (err)
		return err;
	if (!is_possible(&answer))
		return handle_distrust(kelp);
	if (tier)
		*tier = answer;
	return 0;
}
