/* Proves the callbacks of a program's timers, each as a further entry of that program. */
#include <stdlib.h>

#include "base/error.h"
#include "verifier/timers.h"

struct callbacks {
	struct facts *first, *last;
	struct verify_options options; /* with what is left of their one budget */
	FILE *json;
	struct kelp_error *error;
};

/* The program lists its callbacks' guards with its own. */
static int adopt_guards(void *argument)
{
	const struct callbacks *callbacks = argument;

	vec_for_each(guard, &callbacks->last->guards)
		vec_push(&callbacks->first->arena, &callbacks->first->guards, *guard);
	return 0;
}

/* A report has one outcome, so only a refusal is proved again to be written there. */
static int prove(const struct callbacks *callbacks, struct facts *facts)
{
	const struct program *program = callbacks->first->program;
	struct verify_options options = callbacks->options;
	const int err = verify(program, &options, facts, callbacks->error);

	if (err != -EACCES || !callbacks->json)
		return err;
	facts_release(facts);
	options.json = callbacks->json;
	options.states = NULL;
	return verify(program, &options, facts, callbacks->error);
}

static int prove_callback(struct callbacks *callbacks, struct timer_callback *timer)
{
	struct verify_options *options = &callbacks->options;
	struct facts *first = callbacks->first, *facts;
	int err;

	for_each_entry(proved, first->next_entry) if (timer_callbacks_agree(proved->timer, timer))
		timer->facts = proved;
	if (timer->facts)
		return 0;
	timer->facts = facts = calloc(1, sizeof(*facts));
	if (!facts)
		return error_no_memory(callbacks->error);
	callbacks->last = callbacks->last->next_entry = facts;
	options->timer = timer;
	options->first_guard = first->first_guard + first->guards.count;
	err = prove(callbacks, facts);
	first->work += facts->work;
	/* Each proof looks over the whole program first. */
	options->budget -= MIN(facts->work + first->program->insns.count, options->budget - 1);
	return err ?: arena_try(&first->arena, adopt_guards, callbacks, callbacks->error);
}

/* A callback may set further ones, whose facts then join the same list. */
int verify_callbacks(struct facts *facts, const struct verify_options *options, u64 budget,
		     struct kelp_error *error)
{
	struct callbacks callbacks = { facts, facts, *options, options->json, error };
	int err = 0;

	if (options->timer)
		return 0;
	callbacks.options.has_exact_len = false;
	callbacks.options.budget = budget;
	callbacks.options.json = NULL;
	facts->first_guard = options->first_guard;
	for_each_entry(entry, facts) vec_for_each(timer, &entry->timer_callbacks) err =
		err ?: prove_callback(&callbacks, *timer);
	return err;
}

void release_callbacks(struct facts *facts)
{
	for (struct facts *entry = facts->next_entry, *next; entry; entry = next) {
		next = entry->next_entry;
		arena_release(&entry->arena);
		free(entry);
	}
}
