#include "cli/picker.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/characters.h"
#include "cli/expression.h"
#include "cli/report.h"

/* All machines must agree on it. */
#define SHARD_SEED 0

static int read_shard(struct picker *picker, const char *text)
{
	char *slash, *end = NULL;
	const u64 number = strtoull(text, &slash, 10);
	const u64 count =
		*slash == '/' && ascii_is_digit(slash[1]) ? strtoull(slash + 1, &end, 10) : 0;

	if (!ascii_is_digit(*text) || !end || *end || !number || number > count ||
	    count > UINT32_MAX)
		return report_usage("--shard needs I/N, with I from 1 to N, not '%s'", text);
	picker->shard = number - 1;
	picker->shard_count = count;
	return STATUS_DONE;
}

int picker_open(struct picker *picker, const struct args *args)
{
	picker->args = args;
	picker->limit = UINT64_MAX;
	if (args_number(args, OPT_LIMIT, 1, UINT64_MAX, &picker->limit) ||
	    (args->option[OPT_SHARD] && read_shard(picker, args->option[OPT_SHARD])))
		return STATUS_BAD_INPUT;
	if (args->operand_count == 1 && !args->option[OPT_EXPR_FILE])
		return args_refuse(args, OPTIONS(OPT_DEEP), "needs an expression");
	picker->expression = expression_choose(args, 1);
	return picker->expression ? STATUS_DONE : STATUS_BAD_INPUT;
}

void picker_close(struct picker *picker)
{
	for (size_t i = 0; i < picker->link_count; i++) {
		kelp_close(picker->links[i]->own.kelp);
		free(picker->links[i]);
	}
	free((void *)picker->links);
	free(picker->expression);
}

static struct kelp *open_expression(const struct picker *picker, const struct capture_link *link,
				    const struct live *live, struct kelp_error *error)
{
	const u32 shared_flags = KELP_IN_PROCESS | KELP_INTERPRET | KELP_NO_LANES |
				 KELP_NO_FEEDBACK | KELP_EXPR_DEEP;
	const struct kelp_options options = {
		.flags = (picker->args->kelp.flags & shared_flags) | KELP_EXPR_FILES |
			 KELP_NO_SPIN | (link->swapped ? KELP_EXPR_SWAPPED : 0) |
			 (live->pcap ? KELP_EXPR_SOCKET : 0),
		.interface = live->index,
	};
	struct kelp_source source = expression_source(picker->args, picker->expression);
	struct kelp_buffer code;
	struct kelp *kelp = NULL;

	source.dlt = link->dlt;
	if (!kelp_report(&source, &options, KELP_REPORT_COMPILED, &code, error))
		kelp = expression_open(&code, &options, error);
	if (kelp && live->pcap)
		live_narrow(live, &code);
	free(code.data);
	return kelp;
}

int picker_open_link(struct picker *picker, const struct capture_link *link,
		     const struct live *live)
{
	struct picked_link *picked;
	struct kelp_error error;
	struct kelp *kelp;

	if (!picker->expression)
		return STATUS_DONE;
	kelp = open_expression(picker, link, live, &error);
	if (!kelp && (error.code != -EPROTONOSUPPORT || link->is_only))
		return report_error(&error);
	if (!kelp && !picker->misfit.code)
		picker->misfit = error;
	picker->fits_a_link |= kelp != NULL;
	picked = must_resize(NULL, 1, sizeof(*picked));
	*picked = (struct picked_link){ link, { .dlt = link->dlt, .kelp = kelp } };
	picker->links = (struct picked_link **)must_resize((void *)picker->links,
							   picker->link_count + 1, sizeof(void *));
	picker->links[picker->link_count++] = picked;
	return STATUS_DONE;
}

static struct capture_link *own_link(const struct picker *picker, const struct capture_link *link)
{
	size_t i = 0;

	while (picker->links[i]->link != link)
		i++;
	return &picker->links[i]->own;
}

struct kelp *picker_handle(const struct picker *picker, const struct capture_link *link)
{
	return own_link(picker, link)->kelp;
}

void picker_close_link(struct picker *picker, const struct capture_link *link)
{
	if (picker->fits_a_link && !own_link(picker, link)->kelp)
		report("the expression has no meaning for link type %s, so its packets were left out",
		       LINK_NAME(link));
}

int picker_test(struct picker *picker, const struct capture_batch *batch, u32 *verdicts)
{
	struct capture_batch own = { .count = batch->count,
				     .packets = batch->originals,
				     .verdicts = verdicts,
				     .links = picker->of_batch,
				     .one_link = batch->one_link };

	for (size_t i = 0; i < batch->count; i++)
		picker->of_batch[i] = i && batch->one_link ? picker->of_batch[0] :
							     own_link(picker, batch->links[i]);
	if (capture_run_batch(&own)) {
		report("the expression's worker was lost at packet %" PRIu64, batch->first_number);
		return STATUS_NO_VERDICT;
	}
	return STATUS_DONE;
}

static bool is_narrowing(const struct picker *picker)
{
	return picker->expression || picker->shard_count;
}

/* A packet that no program can take has no flow, and so belongs to the first shard. */
static bool is_of_shard(const struct picker *picker, const struct capture_batch *batch, size_t i)
{
	const u64 hash = batch->links[i]->kelp ? kelp_flow_hash(&batch->packets[i], SHARD_SEED) : 0;

	return hash * picker->shard_count >> 32 == picker->shard;
}

static int narrow(struct picker *picker, struct capture_batch *batch)
{
	bool takes_all = true;

	if (picker->expression && picker_test(picker, batch, batch->verdicts))
		return STATUS_NO_VERDICT;
	for (size_t i = 0; i < batch->count; i++) {
		const bool is_taken = (!picker->expression || batch->verdicts[i]) &&
				      (!picker->shard_count || is_of_shard(picker, batch, i));

		picker->of_batch[i] = is_taken ? batch->links[i] : &picker->nowhere;
		takes_all &= is_taken;
	}
	batch->links = picker->of_batch;
	batch->one_link &= takes_all;
	return STATUS_DONE;
}

int picker_pick(struct picker *picker, struct capture_batch *batch)
{
	const int status = is_narrowing(picker) ? narrow(picker, batch) : STATUS_DONE;
	u64 left = picker->limit - picker->picked;

	for (size_t i = 0; left <= CAPTURE_MAX_BATCH && i < batch->count; i++)
		if (!picker_left_out(picker, batch, i) && !--left)
			batch->count = i + 1;
	return status;
}

bool picker_count(struct picker *picker, const struct capture_batch *batch)
{
	size_t left_out = 0;
	bool is_at_limit;

	for (size_t i = 0; is_narrowing(picker) && i < batch->count; i++) {
		if (picker_left_out(picker, batch, i)) {
			left_out++;
			picker->undecided += batch->originals[i].status != KELP_STATUS_OK;
		}
	}
	picker->picked += capture_span(batch) - left_out;
	is_at_limit = picker->picked == picker->limit;
	if (is_narrowing(picker))
		picker->left_out = (is_at_limit ? capture_number(batch, batch->count - 1) :
						  batch->last_number) -
				   picker->picked;
	return is_at_limit;
}

int picker_finish(const struct picker *picker)
{
	return picker->misfit.code && !picker->fits_a_link ? report_error(&picker->misfit) :
							     STATUS_DONE;
}
