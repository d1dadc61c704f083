/* Timing rivals side by side, and summing up their ratios. */
#pragma once

#include "base/types.h"
#include "kelp.h"

#define MAX_ROUNDS 64

struct rival {
	void (*run)(void *context); /* NULL if it takes no part */
	void *context;
	void (*prepare)(void *context); /* optional; before each run, and not timed */
	const double *own_seconds; /* optional; where a run leaves a time to use, not the clock's */
	struct kelp *kelp;	   /* optional; the handle that it runs, for settle() */
	double seconds;		   /* out: the median run */
};

double now_seconds(void);
double thread_seconds(void); /* of processor time */
double resident_bytes(void);

/* Sorts @times. */
double median(double *times, size_t count);

struct kelp_tier tier_of(struct kelp *kelp);

/*
 * Brings each handle to the code that it would have after a long run, without waiting for it to
 * begin. All rivals run equally often, so their states stay alike.
 */
void settle(const struct rival *rivals, size_t count);

/* They settle and then take turns, so that a slow spell of the machine falls on all alike. */
void race(struct rival *rivals, size_t count, unsigned rounds);

struct geomean {
	double log_sum;
	unsigned count;
	double least;
};

void geomean_add(struct geomean *mean, double value);

/* Each is NAN if nothing was added. */
double geomean_value(const struct geomean *mean);
double geomean_least(const struct geomean *mean);

/* One column of a table, or a dash for NAN. @unit is empty or one character. */
void print_cell(double value, const char *unit);

/* Whether a benchmark's arguments name @name, or name nothing. */
bool is_chosen(const char *name, int argc, char **argv);
