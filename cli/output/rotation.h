/* tcpdump's -C, -G and -W: when an output moves on to its next file, and what that is called. */
#pragma once

#include <limits.h>

#include "cli/args.h"

#define ROTATION_OPTIONS OPT_FILE_SIZE, OPT_FILE_SECONDS, OPT_FILE_COUNT

/* Each is 0 if it was not given. */
struct rotation_rule {
	u64 bytes, seconds, count;
};

/* Where one output stands. Zeroed, it is at the first file of its first period. */
struct rotation {
	u64 period_start; /* in seconds since 1970 */
	u64 periods_over, number;
};

static inline bool rotation_is_wanted(const struct rotation_rule *rule)
{
	return rule->bytes || rule->seconds;
}

/* These two report bad usage. @pattern is what -w, or the like, was given. */
int rotation_parse(const struct args *args, struct rotation_rule *rule);
int rotation_name(const struct rotation_rule *rule, const struct rotation *rotation,
		  const char *pattern, char path[PATH_MAX]);

enum rotation_step { ROTATION_STAYS, ROTATION_MOVES_ON, ROTATION_ENDS };

/* Comes before a packet of time @second. The file has @size bytes, or 0 if it has no packet yet. */
enum rotation_step rotation_advance(const struct rotation_rule *rule, struct rotation *rotation,
				    const char *pattern, u64 second, u64 size);

/* Whether the last period that -W allows is over at @second. */
bool rotation_has_ended(const struct rotation_rule *rule, const struct rotation *rotation,
			u64 second);
