/* The state of `kelp filter`, which filter.c and searching.c share. */
#pragma once

#include "cli/capture/live.h"
#include "cli/filter/deep_hint.h"
#include "cli/filter/printer.h"
#include "cli/filter/rules.h"
#include "cli/search/search.h"

struct filter {
	const struct args *args;
	struct kelp_options options; /* with a spare worker, for the first link */
	char *expression;	     /* with --rules, one for all that any of them selects */
	struct rules rules;
	struct output_rules output_rules;
	u64 limit;
	bool prints_lines;
	struct printer printer;
	const struct inputs *inputs;
	struct live live;
	struct deep_hint hint;
	struct search *search; /* or NULL */

	bool fits_a_link;
	bool may_be_undecided;	  /* on some packet of the links so far */
	struct kelp_error misfit; /* why it does not fit the first link that it does not */
	u64 seen, matched, undecided;
	bool has_told_of_fuel, has_printed_code;
};

/* Counts, routes and prints the packets whose verdicts are not 0, up to the limit. */
void filter_take_verdicts(struct filter *filter, struct capture_batch *batch);

/* Runs @job with the search in place of the expression's handles. Gives an enum exit_status. */
int filter_search(struct filter *filter, struct capture_job job);
