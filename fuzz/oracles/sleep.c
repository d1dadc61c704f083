/*
 * Flow programs, for the Agreement oracle: a sleep must change nothing.
 *
 * Every sleep ends at once, with the same packet and the fuel that was left. The watched
 * interpreter never leaves its frames, so it owes nothing to the lists of live words. The
 * others do freeze, and each time the interpreter or the compiled code may be the one to thaw.
 */
#include "fuzz/oracles/oracles.h"
#include "runtime/flows/flows.h"
#include "runtime/interp.h"

enum { ENDING_VERDICTS = 16 }; /* one in so many is answered with NULL */

u64 context_after_sleep(struct instance *instance, u32 verdict)
{
	return verdict % ENDING_VERDICTS == ENDING_VERDICTS - 1 ? 0 : (uintptr_t)&instance->context;
}

/* Makes the frozen frames old, so that the next freeze needs its barriers. */
static void collect_asleep(struct heap *heap)
{
	const char *fault = heap_verify(heap, (struct roots){ 0 });

	require(!fault, "heap: %s", fault);
	heap_collect(heap, (struct roots){ 0 });
}

static u32 run_to_end(struct instance *instance, const struct tail_target *compiled,
		      struct random *random)
{
	struct flows *flows = instance->flows;
	u32 verdict;

	flows->current = &flows->table.records[NO_FLOW];
	do {
		const bool interprets = !compiled->call || random_percent(random, 25);

		flows->has_slept = false;
		verdict = (u32)(interprets ? interp_tail_call : compiled->call)(instance, compiled);
		flows->context = context_after_sleep(instance, verdict);
		if (flows->has_slept && !instance->heap->checks && random_percent(random, 50))
			collect_asleep(instance->heap);
	} while (flows->has_slept);
	flows->current->state = 0;
	return instance->packet->status ? XDP_DROP : verdict;
}

void run_sleeper(struct instance *instance, const struct tail_target *compiled,
		 struct kelp_packet *packets, size_t n, u32 *verdicts)
{
	const s64 exact_len = compiled->facts->exact_len;
	struct random random = { instance->batch_start };

	for (size_t i = 0; i < n; i++) {
		const bool fits = exact_len < 0 || packets[i].len == exact_len;

		packets[i].redirect = 0;
		packets[i].status = fits ? KELP_STATUS_OK : KELP_STATUS_BAD_LENGTH;
		instance->fuel = instance->fuel_budget;
		run_enter(instance, &packets[i]);
		verdicts[i] = fits ? run_to_end(instance, compiled, &random) : XDP_DROP;
		run_leave(instance, verdicts[i]);
	}
}
