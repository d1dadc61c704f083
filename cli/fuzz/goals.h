/* The lines that --reach names. */
#pragma once

#include "cli/fuzz/subject.h"

/* Sets a byte of @is_goal for each place of those lines. Returns an enum exit_status. */
int goals_choose(const struct args *args, const struct subject *subject, bool *is_goal);
