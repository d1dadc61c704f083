/* What a flow program may ask about its flow, its packet and that packet's payload. */
#include "runtime/flows/tcp.h"
#include "runtime/flows/flows.h"
#include "runtime/heap/externs.h"

enum { UDP_HEADER_SIZE = 8, SCTP_HEADER_SIZE = 12 };

/* kelp_prog.h has this as struct kelp_endpoints. */
struct endpoints {
	struct in6_addr addresses[2];
	u16 ports[2];
	u8 version, protocol;
	u16 reserved;
};

_Static_assert(sizeof(struct endpoints) == ENDPOINTS_SIZE &&
		       sizeof(struct transport) == TRANSPORT_SIZE,
	       "the verifier proves room for these");

#define DEFINE_VIEW(id, name, member)           \
	DEFINE_EXTERN(name, unused)             \
	{                                       \
		return instance->flows->member; \
	}

FLOW_VIEWS(DEFINE_VIEW)

DEFINE_EXTERN(wire_length, unused)
{
	return instance->packet->wire_len ?: instance->packet->len;
}

static struct in6_addr address_of(const struct flow *flow, u32 side)
{
	struct in6_addr address = { .s6_addr = { [10] = 0xff, 0xff } };

	if (flow->head & HEAD_IPV6)
		memcpy(&address, &flow->addresses[2 * side], sizeof(address));
	else
		address.s6_addr32[3] = (u32)(flow->addresses[0] >> 32 * side);
	return address;
}

DEFINE_EXTERN(get_endpoints, to)
{
	const struct flow *flow = instance->flows->current;
	struct endpoints endpoints = { .protocol = head_protocol(flow->head) };

	for (u32 role = 0; flow->head && role < 2; role++) {
		const u32 side = role ^ !!(flow->flags & FLOW_CLIENT_1);

		endpoints.version = flow->head & HEAD_IPV6 ? 6 : 4;
		endpoints.addresses[role] = address_of(flow, side);
		endpoints.ports[role] = ntohs((u16)(flow->head >> 16 * side));
	}
	memcpy(as_pointer(to), &endpoints, sizeof(endpoints));
	return endpoints.version;
}

static u32 fixed_header_size(u8 protocol)
{
	if (protocol == IPPROTO_UDP || protocol == IPPROTO_UDPLITE)
		return UDP_HEADER_SIZE;
	return protocol == IPPROTO_SCTP ? SCTP_HEADER_SIZE : 0;
}

/* The program may have changed the bytes, but the view bounds the result. */
static inline struct transport read_transport(const u8 *bytes, const struct flow_view *view)
{
	struct transport transport = { 0 };
	u32 start = view->transport + fixed_header_size(view->protocol);
	struct tcp_segment segment;

	if (tcp_read(bytes, view, 0, &segment)) {
		start = view->sent_end - segment.length;
		transport.sequence = segment.sequence;
		transport.acknowledged = segment.acknowledged;
		transport.flags |= TRANSPORT_SEGMENT | segment.flags;
	}
	transport.offset = MIN(start, view->end);
	transport.length = view->end - transport.offset;
	transport.missing = view->sent_end - MIN(MAX(start, view->end), view->sent_end);
	return transport;
}

/* Returns the bytes that the offset counts from. */
static const u8 *transport_of_fragment(const struct flows *flows, struct transport *transport)
{
	const struct of_fragment *fragment = &flows->fragment;

	if (fragment->whole.bytes)
		*transport = read_transport(fragment->whole.bytes, &fragment->whole.view);
	else if (flows->view.transport)
		*transport = read_transport(flows->bytes, &flows->view);
	else
		*transport = (struct transport){ .offset = fragment->data,
						 .length = fragment->end - fragment->data };
	if (!fragment->whole.bytes)
		transport->flags = TRANSPORT_PART;
	transport->flags |= fragment->has_conflict ? TRANSPORT_CONFLICT : 0;
	transport->datagram = fragment->datagram;
	return fragment->whole.bytes ?: flows->bytes;
}

static inline const u8 *current_transport(const struct flows *flows, struct transport *transport)
{
	struct transport of_fragment; /* so that the usual case stays in registers */
	const u8 *bytes;

	if (likely(flows->view.piece == PIECE_WHOLE)) {
		*transport = read_transport(flows->bytes, &flows->view);
		return flows->bytes;
	}
	bytes = transport_of_fragment(flows, &of_fragment);
	*transport = of_fragment;
	return bytes;
}

/* memcpy() would load in vectors what has just been stored in words, and wait for those. */
static inline void give_transport(void *to, struct transport transport)
{
	struct __attribute__((packed, may_alias)) {
		struct transport at;
	} *given = to;

	given->at.offset = transport.offset;
	given->at.length = transport.length;
	given->at.missing = transport.missing;
	given->at.sequence = transport.sequence;
	given->at.acknowledged = transport.acknowledged;
	given->at.datagram = transport.datagram;
	given->at.flags = transport.flags;
}

DEFINE_EXTERN(get_transport, to)
{
	struct transport transport;

	if (current_transport(instance->flows, &transport) != instance->flows->bytes)
		transport.offset = 0;
	transport.flags |= instance->flows->is_stray ? TRANSPORT_STRAY : 0;
	give_transport(as_pointer(to), transport);
	return transport.flags;
}

/* The address of the payload's @size bytes at @offset, or 0 if it has none such. */
static u64 payload_at(const struct flows *flows, u64 offset, u64 size)
{
	struct transport transport;
	const u8 *bytes = current_transport(flows, &transport);

	if (!bytes || offset > transport.length || size > transport.length - offset)
		return 0;
	return (uintptr_t)bytes + transport.offset + offset;
}

DEFINE_EXTERN(payload_read, offset, to, size)
{
	const u64 from = payload_at(instance->flows, offset, size);

	if (!from)
		return size ? fail_to_fill(to, (u32)size, -ERANGE) : (u64)-ERANGE;
	if (size)
		memmove(as_pointer(to), as_pointer(from), size);
	return 0;
}

DEFINE_EXTERN(payload_to_bytes, offset, bytes, bytes_offset, size)
{
	const u64 from = payload_at(instance->flows, offset, size);

	run_charge(instance, from ? size / WORD_SIZE : 0);
	return from ? helper_kelp_bytes_write(bytes, bytes_offset, from, size, 0, instance) :
		      (u64)-ERANGE;
}

DEFINE_EXTERN(payload_differs, offset, bytes, bytes_offset, size)
{
	const u64 own = payload_at(instance->flows, offset, size);
	const u64 other = helper_kelp_bytes_at(bytes, bytes_offset, size, 0, 0, instance);

	run_charge(instance, own ? size / WORD_SIZE : 0);
	return !own || !other || memcmp(as_pointer(own), as_pointer(other), size) != 0;
}

DEFINE_EXTERN(strings_find_in_payload, set, search, offset, size)
{
	const u64 from = payload_at(instance->flows, offset, size);

	return helper_kelp_strings_find(set, search, from ?: search, from ? size : 0, 0, instance);
}

DEFINE_EXTERN(count_stream, news)
{
	if (news < STREAM_NEWS_COUNT)
		instance->flows->counters.streams[news]++;
	return 0;
}
