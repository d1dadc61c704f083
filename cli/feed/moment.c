#include "cli/feed/moment.h"

#include <ctype.h>
#include <strings.h>
#include <time.h>

#include "cli/capture/capture.h"

#define NOT_A_TIME "is not a time such as 2023-11-14T22:13:20Z, '2023-11-14 22:13' or 1700000000.5"
#define DIGITS "0123456789"
#define LAST_SECOND ((s64)(UINT64_MAX / NS_PER_SECOND) - 2)

struct moment {
	struct tm fields;
	u64 fraction_ns;
	bool has_zone;
	int zone_seconds; /* east of Greenwich */
};

static bool take(const char **text, const char *any_of)
{
	if (!**text || !strchr(any_of, **text))
		return false;
	++*text;
	return true;
}

static void skip_blanks(const char **text)
{
	while (isspace((unsigned char)**text))
		++*text;
}

/* Takes nothing unless an optional @separator and a number of @digits follow. */
static bool take_number(const char **text, const char *separator, size_t digits, int *value)
{
	const char *at = *text;

	take(&at, separator);
	if (strspn(at, DIGITS) < digits)
		return false;
	for (*value = 0; digits--; at++)
		*value = 10 * *value + (*at - '0');
	*text = at;
	return true;
}

/* It is rounded up, so that it divides packets as the exact time would. */
static u64 take_fraction(const char **text)
{
	u64 ns = 0, unit = NS_PER_SECOND;
	bool has_more = false;

	if (!**text || !isdigit((unsigned char)(*text)[1]) || !take(text, ".,"))
		return 0;
	for (; isdigit((unsigned char)**text); ++*text) {
		unit /= 10;
		ns += unit * (**text - '0');
		has_more |= !unit && **text != '0';
	}
	return ns + has_more;
}

static bool take_date(const char **text, struct tm *fields)
{
	struct tm same;

	if (!take_number(text, "", 4, &fields->tm_year) ||
	    !take_number(text, "-", 2, &fields->tm_mon) ||
	    !take_number(text, "-", 2, &fields->tm_mday))
		return false;
	fields->tm_year -= 1900;
	fields->tm_mon--;
	same = *fields;
	timegm(&same);
	return same.tm_mon == fields->tm_mon && same.tm_mday == fields->tm_mday;
}

/* ISO 8601 has a 24:00 and leap seconds, which here run over into what follows them. */
static bool take_clock(const char **text, struct moment *moment)
{
	struct tm *fields = &moment->fields;

	if (!take_number(text, "Tt", 2, &fields->tm_hour))
		return true;
	if (take_number(text, ":", 2, &fields->tm_min) &&
	    take_number(text, ":", 2, &fields->tm_sec))
		moment->fraction_ns = take_fraction(text);
	if (fields->tm_hour == 24)
		return !fields->tm_min && !fields->tm_sec && !moment->fraction_ns;
	return fields->tm_hour < 24 && fields->tm_min < 60 && fields->tm_sec <= 60;
}

static bool take_zone(const char **text, struct moment *moment)
{
	const int sign = **text == '-' ? -1 : 1;
	int hours = 0, minutes = 0;

	moment->has_zone = **text;
	if (!strncasecmp(*text, "UTC", 3) || !strncasecmp(*text, "GMT", 3))
		*text += 3;
	else if (take(text, "+-") && !take_number(text, "", 2, &hours))
		return false;
	else if (!take(text, "Zz"))
		take_number(text, ":", 2, &minutes);
	moment->zone_seconds = sign * (hours * 60 + minutes) * 60;
	return hours < 24 && minutes < 60;
}

static bool parse_moment(const char *text, struct moment *moment)
{
	if (!take_date(&text, &moment->fields))
		return false;
	skip_blanks(&text);
	if (!take_clock(&text, moment))
		return false;
	skip_blanks(&text);
	if (!take_zone(&text, moment))
		return false;
	skip_blanks(&text);
	return !*text;
}

/* @wall is what the local clock shows, counted as if it were UTC. */
static const char *find_local_time(time_t wall, s64 *seconds)
{
	enum { DAY = 24 * 3600 };
	int found = 0;

	tzset();
	for (time_t near = wall - DAY; near <= wall + DAY; near += 2L * DAY) {
		struct tm around, local;
		const time_t guess = localtime_r(&near, &around) ? wall - around.tm_gmtoff : wall;

		if (!localtime_r(&guess, &local) || guess + local.tm_gmtoff != wall)
			continue;
		if (found++ && guess != *seconds)
			return "came twice, as the clocks went back; add its zone, such as +02:00";
		*seconds = guess;
	}
	return found ? NULL : "never came, as the clocks went forward";
}

static const char *parse_seconds(const char *text, s64 *seconds, u64 *fraction_ns)
{
	const bool may_be_date = strspn(text, DIGITS) == 8 && !text[8] &&
				 (!strncmp(text, "19", 2) || !strncmp(text, "20", 2));

	if (may_be_date && parse_moment(text, &(struct moment){ 0 }))
		return "could be a date or seconds; give a date its dashes, or put @ before seconds";
	take(&text, "@");
	if (!isdigit((unsigned char)*text))
		return NOT_A_TIME;
	for (*seconds = 0; isdigit((unsigned char)*text); text++)
		*seconds = MIN(10 * *seconds + (*text - '0'), LAST_SECOND + 1);
	*fraction_ns = take_fraction(&text);
	skip_blanks(&text);
	return *text ? NOT_A_TIME : NULL;
}

const char *moment_parse(const char *text, u64 *ns)
{
	struct moment moment = { 0 };
	const char *problem = NULL;
	s64 seconds = 0;

	skip_blanks(&text);
	if (!strpbrk(text, "-Tt:"))
		problem = parse_seconds(text, &seconds, &moment.fraction_ns);
	else if (!parse_moment(text, &moment))
		problem = NOT_A_TIME;
	else if (moment.has_zone)
		seconds = timegm(&moment.fields) - moment.zone_seconds;
	else
		problem = find_local_time(timegm(&moment.fields), &seconds);
	if (!problem && seconds > LAST_SECOND)
		return "lies after the year 2554";
	*ns = seconds < 0 ? 0 : seconds * NS_PER_SECOND + moment.fraction_ns;
	return problem;
}
