/* Dealing a batch out: most of it to the code that holds, and parts to the sampler and the clock.
 */
#include "base/clock.h"
#include "engine/engine.h"
#include "runtime/flows/flows.h"

static inline void run_way(struct engine *engine, u32 number, struct kelp_packet *packets, size_t n,
			   u32 *verdicts)
{
	const struct way *way = &engine->tiers.ways[number];
	struct flows *flows = engine->instance->flows;

	if (flows)
		flows_run(flows, &(struct tail_target){ way->code->tail_call, &engine->main.facts },
			  packets, n, verdicts);
	else if (way->in_lanes && n >= LEAST_FOR_LANES)
		way->code->run_batch(packets, n, verdicts);
	else
		way->code->run_scalar(packets, n, verdicts);
}

static size_t run_slice(struct engine *engine, u64 now, struct kelp_packet *packets, size_t n,
			u32 *verdicts)
{
	struct chooser *chooser = &engine->tiers.chooser;
	const size_t count = MIN(n, CHOOSER_SLICE);
	const u64 start = monotonic_ns();

	run_way(engine, chooser_on_trial(chooser), packets, count, verdicts);
	if (packets[count - 1].status != KELP_STATUS_NOT_RUN)
		chooser_score(chooser, monotonic_ns() - start, count, now);
	return count;
}

/* Returns how many of the packets it has run. */
static size_t run_part(struct engine *engine, struct kelp_packet *packets, size_t n, u32 *verdicts)
{
	struct instance *instance = engine->instance;
	struct sampler *sampler = &engine->tiers.sampler;
	struct chooser *chooser = &engine->tiers.chooser;
	const u64 now = instance->batch_start + (u64)(packets - instance->batch);

	if (unlikely(sampler->left)) {
		if (now >= sampler->next) {
			sampler_run(sampler, &engine->main.facts, instance, now, packets, verdicts);
			return 1;
		}
		n = MIN(n, sampler->next - now);
	}
	if (unlikely(chooser_wants_slice(chooser, n, now)))
		return run_slice(engine, now, packets, n, verdicts);
	run_way(engine, chooser->holder, packets, n, verdicts);
	return n;
}

/* Some code ignores a pause, and must not run a packet after other code has heeded one. */
void tiers_run(struct engine *engine, struct kelp_packet *packets, size_t n, u32 *verdicts)
{
	struct instance *instance = engine->instance;

	for (size_t count; n; n -= count, packets += count, verdicts += count) {
		if (packets != instance->batch && packets[-1].status == KELP_STATUS_NOT_RUN) {
			run_skip_packets(instance, packets, n, verdicts);
			instance->batch_end -= n;
			return;
		}
		count = run_part(engine, packets, n, verdicts);
	}
}
