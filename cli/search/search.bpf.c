/* The flow program behind --contains, --strings and --whole-flows. */
#include "kelp_scanner.h"
#include "verdict.h"

#define STRING_SET(name, flags)                      \
	struct {                                     \
		__uint(type, KELP_MAP_TYPE_STRINGS); \
		__uint(max_entries, 1);              \
		__uint(map_flags, flags);            \
		__type(key, struct kelp_string);     \
		__type(value, __u32);                \
	} name SEC(".maps")

STRING_SET(exact, 0);
STRING_SET(any_case, KELP_F_NO_CASE);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 20);
} links SEC(".maps");

const volatile __u32 task;
__u32 flows;

static __always_inline __u32 numbered(__u32 number, __u32 bits)
{
	return number > SEARCH_MAX_NUMBER ? SEARCH_OUT_OF_NUMBERS :
					    number << SEARCH_NUMBER_SHIFT | bits;
}

/* A fragment that comes before its first is a flow of its own, which the datagram is no part of. */
static __noinline __u32 judge_fragment(const struct kelp_transport *transport, __u32 flow,
				       int is_first_packet, __u32 match)
{
	struct search_link link = { transport->datagram, flow };

	if (flow &&
	    (!is_first_packet || kelp_transport_offset() || !(transport->flags & KELP_IS_PART)))
		bpf_ringbuf_output(&links, &link, sizeof(link), 0);
	return numbered(transport->datagram, SEARCH_FRAGMENT | match);
}

SEC("kelp/flow") int search(void)
{
	const __u32 flow = task & (SEARCH_NUMBERS_MATCHES | SEARCH_NUMBERS_ALL) ? ++flows : 0;
	struct kelp_scanner scanner = { 0 };
	struct kelp_transport transport;
	int is_first_packet = 1;
	__u32 verdict;

	do {
		void *set = task & SEARCH_IN_ANY_CASE ? (void *)&any_case : (void *)&exact;
		__u32 match;

		kelp_get_transport(&transport);
		match = task & (SEARCH_EXACTLY | SEARCH_IN_ANY_CASE) &&
			kelp_scanner_add(&scanner, set, &transport);
		if (transport.datagram)
			verdict = judge_fragment(&transport, flow, is_first_packet, match);
		else
			verdict = match || task & SEARCH_NUMBERS_ALL ? numbered(flow, match) : 0;
		is_first_packet = 0;
	} while (kelp_next(verdict));
	return XDP_PASS;
}
