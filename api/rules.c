/* Rule sets. A matcher is a handle whose program sends an event for each match. */
#include "expr/lookup/rules.h"

#include <stdlib.h>

#include "api/handle.h"
#include "base/error.h"
#include "expr/expr.h"

enum { SLICE = 1024 /* packets that are run at once */ };

struct kelp_matcher {
	struct kelp *kelp;
	u32 rule_count;
	u64 packets_run;
	struct reply numbers; /* of the rules, for one packet after another */
	u64 last_seen[];      /* by rule: the count of packets when it last matched */
};

static int compile(const struct rule_set *set, int dlt, const struct kelp_options *options,
		   struct kelp_buffer *compiled, struct kelp_error *error)
{
	const struct expr_request request = expr_request_for(dlt, options);
	struct expr_code code = { 0 };
	const int err = rules_compile(set, &request, &code, error);

	*compiled = (struct kelp_buffer){ code.bytes, code.size };
	return err;
}

static struct kelp *open_set(const struct rule_set *set, int dlt,
			     const struct kelp_options *options, struct kelp_error *error)
{
	struct kelp_source source = { .name = "rules", .format = KELP_FORMAT_COMPILED };
	struct kelp_buffer compiled;
	struct kelp *kelp;

	if (compile(set, dlt, options, &compiled, error))
		return NULL;
	source.bytes = compiled.data;
	source.size = compiled.size;
	kelp = kelp_open(&source, options, error);
	free(compiled.data);
	return kelp;
}

struct kelp *kelp_open_rules(const char *const *rules, size_t n, int dlt,
			     const struct kelp_options *options, struct kelp_error *error)
{
	return open_set(&(struct rule_set){ rules, .count = n }, dlt, options, error);
}

int kelp_compile_rules(const char *const *rules, size_t n, int dlt,
		       const struct kelp_options *options, struct kelp_buffer *compiled,
		       struct kelp_error *error)
{
	return compile(&(struct rule_set){ rules, .count = n }, dlt, options, compiled, error);
}

struct kelp_matcher *kelp_matcher_open(const char *const *rules, size_t n, int dlt,
				       const struct kelp_options *options, struct kelp_error *error)
{
	struct kelp_options own = options ? *options : (struct kelp_options){ 0 };
	struct kelp_matcher *matcher;
	struct kelp *kelp;

	own.flags |= KELP_PAUSE_FOR_EVENTS;
	kelp = open_set(&(struct rule_set){ rules, n, .tells_all = true }, dlt, &own, error);
	if (!kelp)
		return NULL;
	matcher = calloc(1, sizeof(*matcher) + (n + 1) * sizeof(u64));
	if (!matcher) {
		kelp_close(kelp);
		error_no_memory(error);
		return NULL;
	}
	matcher->kelp = kelp;
	matcher->rule_count = (u32)n;
	return matcher;
}

void kelp_matcher_close(struct kelp_matcher *matcher)
{
	if (!matcher)
		return;
	kelp_close(matcher->kelp);
	reply_release(&matcher->numbers);
	free(matcher);
}

/* The packets of one run, and how far their events have been taken. */
struct slice {
	const struct kelp_packet *packets;
	struct kelp_matches *matches;
	size_t count, reached;
	u64 events; /* of the packet that has been reached */
};

static int take_event(struct kelp_matcher *matcher, struct slice *slice,
		      const struct kelp_event *event)
{
	const u64 index = event->packet - matcher->packets_run;
	u32 rule = 0, *place;

	if (event->size == sizeof(rule))
		memcpy(&rule, event->data, sizeof(rule));
	slice->events = index == slice->reached ? slice->events + 1 : 1;
	if (!rule || rule > matcher->rule_count || index < slice->reached ||
	    index >= slice->count || slice->events > MAX_EVENT_BYTES / sizeof(struct event))
		return handle_distrust(matcher->kelp);
	slice->reached = index;
	if (slice->packets[index].status || matcher->last_seen[rule] == event->packet + 1)
		return 0;
	matcher->last_seen[rule] = event->packet + 1;
	place = reply_extend(&matcher->numbers, sizeof(rule));
	if (!place)
		return error_no_memory(&matcher->kelp->error);
	*place = rule;
	slice->matches[index].count++;
	return 0;
}

/* Runs up to @count packets, and leaves there how many have run. */
static int run_slice(struct kelp_matcher *matcher, struct kelp_packet *packets, size_t *count,
		     struct kelp_matches *matches)
{
	struct slice slice = { packets, matches, .count = *count };
	struct kelp_event event;
	u32 verdicts[SLICE];
	int found, err = kelp_run(matcher->kelp, packets, slice.count, verdicts);

	if (err < 0)
		return err;
	while (err && slice.count > 1 && packets[slice.count - 1].status == KELP_STATUS_NOT_RUN)
		slice.count--;
	/* Even after a failure, no event may be left for the next run. */
	for (err = 0; (found = kelp_next_event(matcher->kelp, &event)) > 0;)
		err = take_event(matcher, &slice, &event) ?: err;
	matcher->packets_run += slice.count;
	*count = slice.count;
	return found ?: err;
}

static int by_number(const void *left, const void *right)
{
	return ORDER(*(const u32 *)left, *(const u32 *)right);
}

int kelp_matcher_run(struct kelp_matcher *matcher, struct kelp_packet *packets, size_t n,
		     struct kelp_matches *matches, struct kelp_error *error)
{
	size_t taken = 0;
	int err = 0;

	matcher->numbers.size = 0;
	for (size_t i = 0; i < n; i++)
		matches[i] = (struct kelp_matches){ 0 };
	for (size_t done = 0, count; !err && done < n; done += count) {
		count = MIN(n - done, SLICE);
		err = run_slice(matcher, packets + done, &count, matches + done);
	}
	for (size_t i = 0; i < n; taken += matches[i++].count) {
		matches[i].count = err ? 0 : matches[i].count;
		if (matches[i].count)
			matches[i].rules = (u32 *)matcher->numbers.bytes + taken;
		if (matches[i].count > 1)
			qsort((u32 *)matches[i].rules, matches[i].count, sizeof(u32), by_number);
	}
	if (err && error)
		*error = matcher->kelp->error;
	return err;
}
