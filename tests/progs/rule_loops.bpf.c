/* Ways to write a loop over rules. A verdict is the number of a rule, from 1, or 0 for none. */
#define KELP_OPAQUE
#include "rule_loops.h"

#include "../../examples/packet.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, RULE_SLOTS);
	__type(key, __u32);
	__type(value, struct rule);
} rules SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, RULE_SLOTS);
	__type(key, __u32);
	__type(value, __u64);
} hits SEC(".maps");

struct rule table[RULE_SLOTS] SEC(".data.table");
__u32 rules_in_use;

struct search {
	struct ruled_header *header;
	const struct ports *ports; /* or NULL */
	__u32 verdict;
};

static __always_inline int parse(const struct xdp_md *ctx, struct search *s)
{
	struct cursor cursor = packet_start(ctx);

	*s = (struct search){ take(&cursor, sizeof(*s->header)) };
	if (s->header && s->header->type)
		s->ports = take(&cursor, sizeof(*s->ports));
	return !!s->header;
}

static __always_inline int matches(const struct rule *rule, const struct search *s)
{
	const struct ruled_header *header = s->header;

	if (!rule->is_set || (header->source & rule->source_mask) != rule->source ||
	    (rule->type && rule->type != header->type))
		return 0;
	if (rule->length &&
	    bpf_ntohl(header->destination[0] ^ rule->destination[0]) >> (32 - rule->length))
		return 0;
	if (rule->has_flag && rule->flag != (header->flags >> 3 & 1))
		return 0;
	if (rule->has_hops && header->hops < rule->least_hops)
		return 0;
	return !rule->has_ports ||
	       (s->ports && bpf_ntohs(s->ports->destination) >= rule->first_port &&
		bpf_ntohs(s->ports->destination) <= rule->last_port);
}

/* Clang makes arithmetic of some of these tests, and flags of others. */
static __always_inline int matches_at_once(const struct rule *rule, const struct search *s)
{
	const struct ruled_header *header = s->header;
	const __u16 port = s->ports ? bpf_ntohs(s->ports->destination) : 0;
	const __u32 difference =
		((header->source ^ rule->source) & rule->source_mask) |
		(rule->length == 32 ? header->destination[1] ^ rule->destination[1] : 0);

	return rule->is_set & !difference &
	       ((__u16)(port - rule->first_port) <= (__u16)(rule->last_port - rule->first_port));
}

static __always_inline const struct rule *rule_at(__u32 index)
{
	return bpf_map_lookup_elem(&rules, &index);
}

static __always_inline int matches_at(__u32 index, const struct search *s)
{
	const struct rule *rule = rule_at(index);

	return rule && matches(rule, s);
}

#define PROGRAM(name)                                                    \
	static __always_inline int name##_search(struct search *s);      \
	SEC("xdp") int name(struct xdp_md *ctx)                          \
	{                                                                \
		struct search search;                                    \
                                                                         \
		return parse(ctx, &search) ? name##_search(&search) : 0; \
	}                                                                \
	static __always_inline int name##_search(struct search *s)

PROGRAM(upwards)
{
	for (__u32 i = 0; i < RULE_SLOTS; i++)
		if (matches_at(i, s))
			return (int)i + 1;
	return 0;
}

PROGRAM(downwards)
{
	for (int i = RULE_SLOTS - 1; i >= 0; i--)
		if (matches_at(i, s))
			return i + 1;
	return 0;
}

PROGRAM(unrolled)
{
#pragma unroll 4
	for (__u16 i = 0; i < (__u16)RULE_SLOTS; i++)
		if (matches_at(i, s))
			return i + 1;
	return 0;
}

PROGRAM(by_pointer)
{
	for (const struct rule *rule = table; rule < table + RULE_SLOTS && rule->is_set; rule++)
		if (matches_at_once(rule, s))
			return (int)rule->priority;
	return 0;
}

PROGRAM(by_iterator)
{
	int i;

	bpf_for(i, 0, RULE_SLOTS) if (matches_at(i, s)) return i + 1;
	return 0;
}

static long try_rule(__u32 index, void *search)
{
	const struct rule *rule = rule_at(index);
	struct search *s = search;

	if (!rule || !rule->is_set)
		return 1;
	if (!matches(rule, s))
		return 0;
	s->verdict = index + 1;
	return 1;
}

PROGRAM(by_callback)
{
	bpf_loop(RULE_SLOTS, try_rule, s, 0);
	return (int)s->verdict;
}

PROGRAM(up_to_a_variable)
{
	rules_in_use = s->header->rule_count * 5U;
	for (__u32 i = 0; i < RULE_SLOTS && i < *(volatile __u32 *)&rules_in_use; i++)
		if (matches_at(i, s))
			return (int)i + 1;
	return 0;
}

/* The key shares its stack slot with one that is used afterwards. */
PROGRAM(beside_another_key)
{
	struct {
		__u32 rule, other;
	} __attribute__((aligned(8))) keys = { 0, s->header->hops };

	for (__u32 i = 0; i < RULE_SLOTS && !s->verdict; i++) {
		const struct rule *rule;

		keys.rule = i;
		rule = bpf_map_lookup_elem(&rules, &keys.rule);
		if (rule && matches(rule, s))
			s->verdict = i + 1;
	}
	bpf_map_update_elem(&hits, &keys.other, &(__u64){ s->verdict }, BPF_ANY);
	return (int)s->verdict;
}

PROGRAM(best_of_all)
{
	__u32 best = 0;

	for (__u32 i = 0; i < RULE_SLOTS; i++) {
		const struct rule *rule = rule_at(i);

		if (rule && rule->priority > best && matches(rule, s))
			best = rule->priority;
	}
	return (int)best;
}

/* Each match changes what later rules see. */
PROGRAM(rewriting)
{
	for (__u32 i = 0; i < RULE_SLOTS; i++) {
		const __u32 index = i;
		__u64 *count = bpf_map_lookup_elem(&hits, &index);

		if (!count || !matches_at(i, s))
			continue;
		++*count;
		s->header->source ^= bpf_htonl(1 << 24);
		s->verdict = s->verdict ?: i + 1;
	}
	return (int)s->verdict;
}

PROGRAM(totalling)
{
	for (__u32 i = 0; i < RULE_SLOTS; i++) {
		const struct rule *rule = rule_at(i);

		s->verdict += rule ? rule->source ^ s->header->source : 0;
	}
	return (int)s->verdict;
}
