#include "cli/output/rotation.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "cli/output/sink.h"
#include "cli/report.h"

/* Millions of bytes or, as in newer tcpdumps, a number of KiB, MiB or GiB. */
static int parse_size(const char *text, u64 *bytes)
{
	static const char units[] = "kmg";
	char *end;
	const u64 number = strtoull(text, &end, 10);
	const char *unit = *end && !end[1] ? strchr(units, tolower((u8)*end)) : NULL;

	if (!isdigit((u8)*text) || !number || number > UINT32_MAX || (*end && !unit))
		return report_usage("-C needs millions of bytes, or a size such as 500k, not '%s'",
				    text);
	*bytes = unit ? number << 10 * (unit - units + 1) : number * 1000 * 1000;
	return STATUS_DONE;
}

int rotation_parse(const struct args *args, struct rotation_rule *rule)
{
	const char *size = args->option[OPT_FILE_SIZE];

	if ((size && parse_size(size, &rule->bytes)) ||
	    args_number(args, OPT_FILE_SECONDS, 0, INT32_MAX, &rule->seconds) ||
	    args_number(args, OPT_FILE_COUNT, 1, INT32_MAX, &rule->count))
		return STATUS_BAD_INPUT;
	if (rule->count && !rotation_is_wanted(rule))
		return report_usage("-W needs -C or -G");
	return STATUS_DONE;
}

/* Enough for the numbers below @count, so that the names sort. */
static int digits_for(u64 count)
{
	return count > 1 ? snprintf(NULL, 0, "%" PRIu64, count - 1) : 0;
}

static bool put_time(const char *pattern, time_t second, char name[PATH_MAX])
{
	struct tm local;

	return localtime_r(&second, &local) && strftime(name, PATH_MAX, pattern, &local);
}

/* A number comes before an ending such as ".gz", as it does with tcpdump's -z gzip. */
int rotation_name(const struct rotation_rule *rule, const struct rotation *rotation,
		  const char *pattern, char path[PATH_MAX])
{
	const int digits = rule->bytes ? digits_for(rule->count) : 0;
	char timed[PATH_MAX];
	const char *name = rule->seconds ? timed : pattern;
	int stem;

	if (rule->seconds && !put_time(pattern, (time_t)rotation->period_start, timed))
		return report_usage("%s gives no name that a file can have", pattern);
	stem = (int)(strlen(name) - sink_suffix_length(name));
	/* With a precision of 0, the number 0 has no digits. */
	if (snprintf(path, PATH_MAX, "%.*s%.*" PRIu64 "%s", stem, name, digits, rotation->number,
		     name + stem) >= PATH_MAX)
		return report_usage("%s gives too long a name", pattern);
	return STATUS_DONE;
}

static bool is_period_over(const struct rotation_rule *rule, const struct rotation *rotation,
			   u64 second)
{
	return rule->seconds && second >= rotation->period_start + rule->seconds;
}

bool rotation_has_ended(const struct rotation_rule *rule, const struct rotation *rotation,
			u64 second)
{
	return !rule->bytes && rotation->periods_over + 1 == rule->count &&
	       is_period_over(rule, rotation, second);
}

static bool names_differ(const char *pattern, time_t one, time_t other)
{
	char first[PATH_MAX], second[PATH_MAX];

	return !put_time(pattern, one, first) || !put_time(pattern, other, second) ||
	       strcmp(first, second) != 0;
}

enum rotation_step rotation_advance(const struct rotation_rule *rule, struct rotation *rotation,
				    const char *pattern, u64 second, u64 size)
{
	const u64 start = rotation->period_start;

	if (rotation_has_ended(rule, rotation, second))
		return ROTATION_ENDS;
	if (is_period_over(rule, rotation, second)) {
		rotation->period_start = second;
		rotation->periods_over++;
		/* tcpdump would write over the file that it has just closed; here that goes on. */
		if (names_differ(pattern, (time_t)start, (time_t)second)) {
			rotation->number = 0;
			return ROTATION_MOVES_ON;
		}
	}
	if (!rule->bytes || size <= rule->bytes)
		return ROTATION_STAYS;
	if (++rotation->number == rule->count && !rule->seconds)
		rotation->number = 0;
	return ROTATION_MOVES_ON;
}
