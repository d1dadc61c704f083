/* What the command line says of all the captures that are written. */
#pragma once

#include "cli/output/rotation.h"

#define OUTPUT_OPTIONS OPT_SNAP_LENGTH, ROTATION_OPTIONS

struct output_rules {
	u32 snap_length; /* or 0 */
	struct rotation_rule rotation;
	bool is_urgent; /* nothing may wait in a compressor */
};

/* Reports bad usage, which includes rotating what cannot be. */
int output_rules_parse(const struct args *args, struct output_rules *rules);

/* @pattern, for files_check() and the like, or NULL if not even its folder is known yet. */
const char *output_rules_checkable(const struct output_rules *rules, const char *pattern);
