#include "bench/support/measure.h"

#include <assert.h>
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static double read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec + now.tv_nsec * 1e-9;
}

double now_seconds(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

double thread_seconds(void)
{
	return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

double resident_bytes(void)
{
	FILE *file = fopen("/proc/self/statm", "re");
	char line[128], *second;

	if (!file || !fgets(line, sizeof(line), file))
		err(1, "/proc/self/statm");
	fclose(file);
	strtod(line, &second);
	return strtod(second, NULL) * getpagesize();
}

static int compare_times(const void *a, const void *b)
{
	return ORDER(*(const double *)a, *(const double *)b);
}

double median(double *times, size_t count)
{
	qsort(times, count, sizeof(*times), compare_times);
	return times[count / 2];
}

static double time_once(const struct rival *rival)
{
	double start;

	if (rival->prepare)
		rival->prepare(rival->context);
	start = now_seconds();
	rival->run(rival->context);
	return rival->own_seconds ? *rival->own_seconds : now_seconds() - start;
}

struct kelp_tier tier_of(struct kelp *kelp)
{
	struct kelp_tier tier = { 0 };

	if (kelp && kelp_tune(kelp, 0, &tier))
		errx(1, "%s", kelp_last_error(kelp)->message);
	return tier;
}

void settle(const struct rival *rivals, size_t count)
{
	/* Maps fill before the sample, and at the end the handle tries its ways of running. */
	static const u32 steps[] = { 0, KELP_TUNE_SAMPLE, KELP_TUNE_COMPILE | KELP_TUNE_WAIT, 0 };
	u32 flags = 0;

	for (size_t i = 0; i < count; i++)
		flags |= tier_of(rivals[i].kelp).flags;
	for (size_t step = 0; flags & KELP_TIER_FOLLOWS && step < ARRAY_SIZE(steps); step++) {
		for (const struct rival *rival = rivals; rival < rivals + count; rival++) {
			if (rival->kelp && kelp_tune(rival->kelp, steps[step], NULL))
				errx(1, "%s", kelp_last_error(rival->kelp)->message);
			if (rival->run)
				time_once(rival);
		}
	}
	for (size_t i = 0; i < count; i++) {
		const struct kelp_tier tier = tier_of(rivals[i].kelp);

		if (tier.flags & KELP_TIER_FOLLOWS && !tier.replacements)
			warnx("rival %zu has got no second tier", i + 1);
	}
}

void race(struct rival *rivals, size_t count, unsigned rounds)
{
	double(*times)[MAX_ROUNDS] = calloc(count, sizeof(*times));

	assert(rounds <= MAX_ROUNDS);
	if (!times)
		err(1, "race");
	settle(rivals, count);
	for (unsigned round = 0; round < rounds; round++)
		for (size_t i = 0; i < count; i++)
			times[i][round] = rivals[i].run ? time_once(&rivals[i]) : NAN;
	for (size_t i = 0; i < count; i++)
		rivals[i].seconds = median(times[i], rounds);
	free(times);
}

void geomean_add(struct geomean *mean, double value)
{
	if (isnan(value))
		return;
	mean->least = fmin(geomean_least(mean), value);
	mean->log_sum += log(value);
	mean->count++;
}

double geomean_value(const struct geomean *mean)
{
	return mean->count ? exp(mean->log_sum / mean->count) : NAN;
}

double geomean_least(const struct geomean *mean)
{
	return mean->count ? mean->least : NAN;
}

void print_cell(double value, const char *unit)
{
	if (isnan(value))
		printf(" %9s", "-");
	else
		printf(" %*.2f%s", *unit ? 8 : 9, value, unit);
}

bool is_chosen(const char *name, int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		if (!strcmp(argv[i], name))
			return true;
	return argc == 1;
}
