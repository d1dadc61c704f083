#include "bench/support/measure.h"

#include <assert.h>
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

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

static int compare_times(const void *a, const void *b)
{
	double first = *(const double *)a, second = *(const double *)b;

	return (first > second) - (first < second);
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

void race(struct rival *rivals, size_t count, unsigned rounds)
{
	double(*times)[MAX_ROUNDS] = calloc(count, sizeof(*times));

	assert(rounds <= MAX_ROUNDS);
	if (!times)
		err(1, "race");
	for (unsigned round = 0; round < rounds; round++)
		for (size_t i = 0; i < count; i++)
			times[i][round] = rivals[i].run ? time_once(&rivals[i]) : NAN;
	for (size_t i = 0; i < count; i++) {
		qsort(times[i], rounds, sizeof(double), compare_times);
		rivals[i].seconds = times[i][rounds / 2];
	}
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
