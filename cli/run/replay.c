/* What the steps of a replay need in common. */
#include "cli/run/replay.h"

#include "cli/report.h"

int replay_describe(struct replay *replay)
{
	struct kelp_options options = replay->args->kelp;

	options.spare = replay->options.spare;
	return maps_describe(&replay->maps, NULL, &replay->source, &options);
}
