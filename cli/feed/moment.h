/* Times as people give them. */
#pragma once

#include "base/types.h"

/*
 * Takes seconds since 1970, or a date and time of ISO 8601, which is local unless it has a zone.
 * Returns NULL, or what is wrong with @text. A time before 1970 gives 0.
 */
const char *moment_parse(const char *text, u64 *ns);
