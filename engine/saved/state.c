/* The two requests: the parts in their order, and what a failure leaves. */
#include "engine/saved/saved.h"

void save_clocks(struct saving *saving)
{
	const struct instance *instance = saving->instance;

	put_word(&saving->out, instance->random);
	put_word(&saving->out, instance->timers.starts);
	put_word(&saving->out, instance->timers.clock);
	put_word(&saving->out, instance->timers.gap_fuel);
}

void restore_clocks(struct restoring *restoring)
{
	struct instance *instance = restoring->instance;

	instance->random = take_word(&restoring->in);
	instance->timers.starts = take_word(&restoring->in);
	instance->timers.clock = take_word(&restoring->in);
	instance->timers.gap_fuel = take_word(&restoring->in);
}

int serve_save(const struct call *call)
{
	struct saving saving = { .out = { call->reply, .error = call->error },
				 .engine = call->engine,
				 .instance = call->engine->instance,
				 .scope = call->args->mode };

	save_identity(&saving);
	save_clocks(&saving);
	if (saving.instance->heap)
		save_heap(&saving);
	save_maps(&saving);
	if (saving.instance->flows)
		save_flows(&saving);
	if (saving.out.err)
		reply_release(call->reply);
	return saving.out.err;
}

/* The heap is first, so that it takes no note of the references that the others let go of. */
static void empty_all(struct instance *instance, enum saved_scope scope)
{
	if (instance->heap)
		empty_heap(instance->heap);
	empty_maps(instance, scope);
	if (instance->flows)
		empty_flows(instance->flows);
	instance->snapshot_before = 0;
}

/* References need the heap, and frozen frames may point into maps. */
static void restore_all(struct restoring *restoring)
{
	struct word_reader *in = &restoring->in;

	restore_clocks(restoring);
	if (!in->err && restoring->instance->heap)
		restore_heap(restoring);
	if (!in->err)
		restore_maps(restoring);
	if (!in->err && restoring->instance->flows)
		restore_flows(restoring);
	if (expect(in, !restoring->unclaimed_frames, "the heap has frames of no flow"))
		(void)expect(in, in->at == in->end, "it goes on past its end");
}

int serve_restore(const struct call *call)
{
	const u64 *words = call->request->data.bytes;
	const bool is_undoing = call->args->count;
	struct restoring restoring = {
		.in = { words, words + call->request->data.size / sizeof(u64),
			.error = call->error },
		.engine = call->engine,
		.instance = call->engine->instance,
		.scope = call->args->mode,
	};

	check_identity(&restoring);
	if (restoring.in.err)
		return restoring.in.err;
	call->reply->count = true;
	empty_all(restoring.instance, restoring.scope);
	restore_all(&restoring);
	if (restoring.in.err)
		empty_all(restoring.instance, restoring.scope);
	else if (is_undoing)
		drop_later_maps(&restoring);
	free((void *)restoring.maps);
	free(restoring.referable);
	return restoring.in.err;
}
