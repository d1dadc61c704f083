/* The loop over a batch, and the short way for a packet that only continues its flow. */
#include "runtime/flows/flows.h"

#include <stdlib.h>

#include "base/error.h"
#include "runtime/flows/arrival.h"
#include "runtime/flows/endings.h"
#include "runtime/flows/plain.h"
#include "runtime/flows/turn.h"

enum {
	LOOKAHEAD = 64,		/* packets whose lookups overlap */
	CACHED_FLOWS = 1 << 13, /* so few need no prefetching */
};

/* What the first passes have found out about some packets. */
struct lookahead {
	struct plain_packet plain[LOOKAHEAD];
	struct dissection walked[LOOKAHEAD]; /* for those that are not */
	u32 listings[LOOKAHEAD];
	struct flow *guesses[LOOKAHEAD]; /* any record, and usually the packet's own */
};

static inline bool is_steady(const struct flows *flows, const struct flow *flow)
{
	return flow->flags & FLOW_STEADY && !is_silent_for(flows, flow, flows->timeout_ns);
}

/* Returns false, and changes nothing, for a segment that is ahead of its turn. */
static inline bool follow_in_turn(struct flow *flow, const struct tcp_segment *segment)
{
	if (unlikely(tcp_is_early(flow, segment)))
		return false;
	tcp_advance(flow, segment, segment->sequence + segment->length);
	return true;
}

static __attribute__((noinline)) u32 run_walked(struct flows *flows, struct kelp_packet *packet,
						struct dissection *found, struct flow *guess)
{
	const struct flow_key *key = &found->key;
	struct tcp_segment segment;

	if (found->view.piece | (found->view.tcp_flags & (TH_SYN | TH_FIN | TH_RST)) ||
	    !is_steady(flows, guess) || !flow_has_endpoints(guess, key) ||
	    !flow_has_path(&flows->table, guess, key->side, key->path) ||
	    (tcp_read(packet->data, &found->view, key->side, &segment) &&
	     !follow_in_turn(guess, &segment)))
		return flows_run_unusual(flows, packet, found);
	return deliver(flows, guess, packet, found->view, key->side, 0);
}

static __attribute__((noinline)) u32 run_plain_slowly(struct flows *flows,
						      struct kelp_packet *packet,
						      const struct plain_packet *plain)
{
	struct dissection found = plain_dissection(packet, plain);

	found.key.hash = flow_key_hash(&found.key, flows->instance->secret);
	return flows_run_unusual(flows, packet, &found);
}

static inline __attribute__((always_inline)) u32 run_plain(struct flows *flows,
							   struct kelp_packet *packet,
							   enum plain_form form,
							   const struct plain_packet *plain,
							   struct flow *guess)
{
	if (unlikely(guess->head != plain->head || guess->addresses[0] != plain->addresses ||
		     !is_steady(flows, guess) ||
		     !flow_has_path(&flows->table, guess, plain->side, plain_path(packet, form))))
		return run_plain_slowly(flows, packet, plain);
	if (likely(head_protocol(plain->head) == IPPROTO_TCP)) {
		const struct tcp_segment segment = plain_segment(packet, form, plain);

		if (!follow_in_turn(guess, &segment))
			return run_plain_slowly(flows, packet, plain);
	}
	return deliver(flows, guess, packet, plain_view(packet, form, plain), plain->side, 0);
}

static inline u32 run_packet(struct flows *flows, struct kelp_packet *packet,
			     struct lookahead *ahead, size_t i)
{
	if (unlikely(!run_begin_packet(flows->instance, flows->facts, packet)))
		return XDP_DROP;
	flows->last_time_ns = packet->time_ns;
	flows->clock = MAX(flows->clock + 1, packet->time_ns & INT64_MAX);
	if (unlikely(flows->clock > flows->next_expiry))
		flows_expire(flows, packet);
	if (likely(ahead->plain[i].form == PLAIN_UNTAGGED))
		return run_plain(flows, packet, PLAIN_UNTAGGED, &ahead->plain[i],
				 ahead->guesses[i]);
	if (ahead->plain[i].form == PLAIN_TAGGED)
		return run_plain(flows, packet, PLAIN_TAGGED, &ahead->plain[i], ahead->guesses[i]);
	return run_walked(flows, packet, &ahead->walked[i], ahead->guesses[i]);
}

/* Returns what the index lists the packet's flow under. */
static inline u32 find_key(const struct flows *flows, const u64 secret[2],
			   const struct kelp_packet *packet, struct plain_packet *plain,
			   struct dissection *walked)
{
	if (likely(dissect_plain(packet, PLAIN_UNTAGGED, plain)))
		return plain_hash(plain, secret);
	if (dissect_plain(packet, PLAIN_TAGGED, plain))
		return flow_listing(&flows->table, plain_hash(plain, secret),
				    plain_path(packet, PLAIN_TAGGED));
	plain->form = NOT_PLAIN;
	dissect(packet, walked);
	walked->key.hash = flow_key_hash(&walked->key, secret);
	return flow_listing(&flows->table, walked->key.hash, walked->key.path);
}

static inline void prefetch_frozen(u64 state)
{
	enum { SMALL_FRAME = 4 * WORD_SIZE };

	/* No branch: a prefetch of what is no address does no harm. */
	__builtin_prefetch(as_pointer(state - sizeof(struct header)));
	__builtin_prefetch(as_pointer(state + SMALL_FRAME - 1));
}

/* Each pass starts the misses that the next would wait for. */
static inline void guess_flows(const struct flow_table *table, const u32 *listings, size_t n,
			       struct flow **guesses)
{
	for (size_t i = 0; i < n; i++) {
		u32 position = listings[i];

		guesses[i] = &table->records[flow_table_probe(table, &position, listings[i])];
		__builtin_prefetch(guesses[i]);
	}
	for (size_t i = 0; table->count > CACHED_FLOWS && i < n; i++)
		prefetch_frozen(guesses[i]->state);
}

void flows_run(struct flows *flows, const struct tail_target *program, struct kelp_packet *packets,
	       size_t n, u32 *verdicts)
{
	const u64 secret[2] = { flows->instance->secret[0], flows->instance->secret[1] };
	const struct flow_table *table = &flows->table;
	struct lookahead ahead;

	flows->program = program;
	for (size_t count; n; n -= count, packets += count, verdicts += count) {
		count = MIN(n, LOOKAHEAD);
		for (size_t i = 0; i < count; i++) {
			if (i + LOOKAHEAD < n)
				__builtin_prefetch(as_pointer(
					(uintptr_t)packets[i + LOOKAHEAD].data + ETH_HLEN));
			ahead.listings[i] = find_key(flows, secret, &packets[i], &ahead.plain[i],
						     &ahead.walked[i]);
			__builtin_prefetch(index_bucket(&table->index, ahead.listings[i]));
		}
		guess_flows(table, ahead.listings, count, ahead.guesses);
		for (size_t i = 0; i < count; i++)
			verdicts[i] = run_packet(flows, &packets[i], &ahead, i);
	}
}

int flows_create(struct instance *instance, const struct facts *facts, u32 limit, u32 timeout_ms,
		 struct kelp_error *error)
{
	struct flows *flows = calloc(1, sizeof(*flows));

	if (!flows)
		return error_no_memory(error);
	instance->flows = flows;
	flows->instance = instance;
	flows->facts = facts;
	flows->context = (uintptr_t)&instance->context;
	flows->timeout_ns = (u64)(timeout_ms ?: DEFAULT_FLOW_TIMEOUT_MS) * NS_PER_MS;
	if (flow_table_init(&flows->table, limit ?: DEFAULT_FLOW_LIMIT, instance->secret[0],
			    &instance->budget) ||
	    datagrams_init(&flows->datagrams, instance->secret[0]) ||
	    (facts->sleeps.count &&
	     (heap_reserve_classes(instance->heap, facts->sleeps.count) || flows_join_heap(flows))))
		return error_no_space(error, "the flow table");
	return 0;
}

void flows_destroy(struct flows *flows)
{
	if (!flows)
		return;
	flow_table_release(&flows->table);
	datagrams_release(&flows->datagrams);
	free(flows->layouts);
	free(flows);
}
