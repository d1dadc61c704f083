/* What the steps of a replay need in common. */
#include "cli/run/replay.h"

#include "cli/report.h"

int replay_describe(struct replay *replay)
{
	struct kelp_options options = replay->args->kelp;

	options.spare = replay->options.spare;
	if (replay->maps.catalog.description)
		return STATUS_DONE;
	return catalog_inspect(&replay->maps.catalog, &replay->source, &options);
}
