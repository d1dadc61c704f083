/* The lines that --reach names. */
#pragma once

#include "cli/fuzz/subject.h"

/* Sets a byte of @is_goal for each place of those lines. Returns an enum exit_status. */
int goals_choose(const struct args *args, const struct subject *subject, bool *is_goal);

static inline const char *file_without_folder(const struct kelp_place *place)
{
	const char *slash = strrchr(place->file, '/');

	return slash ? slash + 1 : place->file;
}
