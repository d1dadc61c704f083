/* The kernel's functions for connection tracking, and for its table of offloaded flows. */
#include "runtime/packet.h"
#include "runtime/tables/connections.h"

enum {
	FIRST_TIMEOUT_MS = 10000,
	SHORT_OPTIONS_SIZE = 12, /* from before there were zones */
	TRANSLATES_SOURCE = 0,
	TRANSLATES_DESTINATION = 1,
};

/* struct bpf_ct_opts */
struct options {
	s32 namespace, error;
	u8 protocol, direction;
	u16 zone;
	u8 zone_directions, reserved[3];
};

/* A call's options, and the place that they go back to. */
struct query {
	struct options options;
	void *given;
	u32 size;
	struct kelp_tuple tuple;
};

static int read_query(struct query *query, u64 tuple, u32 tuple_size, bool is_lookup)
{
	struct options *options = &query->options;

	memcpy(options, query->given, MIN(query->size, sizeof(*options)));
	if (!tuple)
		return -EINVAL;
	if (query->size == SHORT_OPTIONS_SIZE ?
		    options->zone :
		    query->size != sizeof(*options) ||
			    !bytes_are_zero(options->reserved, sizeof(options->reserved)))
		return -EINVAL;
	if (options->namespace < BPF_F_CURRENT_NETNS && !is_lookup)
		return -EINVAL;
	if (options->protocol != IPPROTO_TCP && options->protocol != IPPROTO_UDP)
		return -EPROTO;
	if (options->namespace < BPF_F_CURRENT_NETNS)
		return -EINVAL;
	if (!tuple_from_program(&query->tuple, as_pointer(tuple), tuple_size, options->protocol))
		return -EAFNOSUPPORT;
	if (options->namespace >= 0)
		return -ENONET;
	options->zone_directions = options->zone_directions ?: BOTH_DIRECTIONS;
	query->tuple.zone = options->zone;
	return 0;
}

static u64 answer(struct query *query, const struct connection_view *view, int err)
{
	if (!view && query->size >= offsetof(struct options, protocol))
		query->options.error = err;
	memcpy(query->given, &query->options, MIN(query->size, sizeof(query->options)));
	return (uintptr_t)view;
}

DEFINE_HELPER(bpf_xdp_ct_lookup, context, tuple, tuple_size, options, options_size)
{
	struct query query = { .given = as_pointer(options), .size = options_size };
	const int err = read_query(&query, tuple, tuple_size, true);
	enum direction direction;
	const struct connection_view *view =
		err ? NULL :
		      connection_find(instance, &query.tuple, query.options.zone_directions,
				      &direction);

	if (view)
		query.options.direction = direction;
	return answer(&query, view, err ?: -ENOENT);
}

DEFINE_HELPER(bpf_skb_ct_lookup, context, tuple, tuple_size, options, options_size)
{
	return helper_bpf_xdp_ct_lookup(context, tuple, tuple_size, options, options_size,
					instance);
}

static struct connection_view *take_draft(struct instance *instance)
{
	const u32 index = __builtin_ctz(~instance->state.held_drafts);

	if (index >= MAX_DRAFTS)
		return NULL;
	instance->state.held_drafts |= BIT(index);
	return memset(&instance->drafts[index], 0, sizeof(*instance->drafts));
}

DEFINE_HELPER(bpf_xdp_ct_alloc, context, tuple, tuple_size, options, options_size)
{
	struct query query = { .given = as_pointer(options), .size = options_size };
	const int err = read_query(&query, tuple, tuple_size, false);
	struct connection_view *draft = err ? NULL : take_draft(instance);

	if (draft) {
		const u32 zoned = query.options.zone_directions & BOTH_DIRECTIONS;

		draft->key = tuple_in_zone(query.tuple, zoned, DIRECTION_ORIGINAL);
		draft->conn.given.reply =
			tuple_in_zone(tuple_reversed(&query.tuple), zoned, DIRECTION_REPLY);
		draft->conn.given.zone_directions = zoned;
		connection_set_timeout(instance, draft, FIRST_TIMEOUT_MS);
		connection_show(draft);
	}
	return answer(&query, draft, err ?: -ENOMEM);
}

DEFINE_HELPER(bpf_skb_ct_alloc, context, tuple, tuple_size, options, options_size)
{
	return helper_bpf_xdp_ct_alloc(context, tuple, tuple_size, options, options_size, instance);
}

DEFINE_HELPER(bpf_ct_release, pointer)
{
	const struct connection_view *view = as_pointer(pointer);

	if (!(view->conn.given.status & IPS_CONFIRMED))
		instance->state.held_drafts &= ~BIT(view - instance->drafts);
	return 0;
}

DEFINE_HELPER(bpf_ct_insert_entry, draft)
{
	helper_bpf_ct_release(draft, 0, 0, 0, 0, instance);
	return (uintptr_t)connection_insert(instance, as_pointer(draft));
}

DEFINE_HELPER(bpf_ct_set_timeout, draft, ms)
{
	connection_set_timeout(instance, as_pointer(draft), ms);
	return 0;
}

DEFINE_HELPER(bpf_ct_change_timeout, pointer, ms)
{
	struct connection_view *view = as_pointer(pointer);

	if (view->conn.given.status & IPS_FIXED_TIMEOUT)
		return -EPERM;
	connection_set_timeout(instance, view, ms);
	return view->conn.given.status & IPS_DYING ? -ETIME : 0;
}

/* Bits can only be set, and asking for anything else of the important ones is an error. */
DEFINE_HELPER(bpf_ct_change_status, pointer, wanted)
{
	u64 *status = &((struct connection_view *)as_pointer(pointer))->conn.given.status;

	if ((*status ^ wanted) & (IPS_EXPECTED | IPS_CONFIRMED | IPS_DYING) ||
	    *status & ~wanted & (IPS_SEEN_REPLY | IPS_ASSURED))
		return -EBUSY;
	wanted &= IPS_SEEN_REPLY | IPS_ASSURED | IPS_FIXED_TIMEOUT | IPS_HELPER;
	if (wanted & ~*status)
		__sync_fetch_and_or(status, wanted);
	return 0;
}

DEFINE_HELPER(bpf_ct_set_status, draft, wanted)
{
	return helper_bpf_ct_change_status(draft, wanted, 0, 0, 0, instance);
}

/* The reply comes from the translated destination, and goes to the translated source. */
DEFINE_HELPER(bpf_ct_set_nat_info, pointer, address, port, side)
{
	struct connection_view *draft = as_pointer(pointer);
	struct kelp_connection *given = &draft->conn.given;
	const bool is_source = (u32)side == TRANSLATES_SOURCE;
	const u64 done = is_source ? IPS_SRC_NAT_DONE : IPS_DST_NAT_DONE;
	struct kelp_tuple reply = given->reply;

	if (!is_source && (u32)side != TRANSLATES_DESTINATION)
		return -EINVAL;
	if (given->status & done)
		return -ENOMEM;
	memcpy(is_source ? reply.destination : reply.source, as_pointer(address),
	       reply.is_ipv6 ? sizeof(struct in6_addr) : sizeof(struct in_addr));
	if ((s32)port > 0)
		*(is_source ? &reply.destination_port : &reply.source_port) = port;
	if (memcmp(&reply, &given->reply, sizeof(reply)) != 0)
		given->status |= is_source ? IPS_SRC_NAT : IPS_DST_NAT;
	given->status |= done;
	given->reply = reply;
	connection_show(draft);
	return 0;
}

static int find_flow(struct instance *instance, const struct bpf_fib_lookup *query,
		     const struct linux_flow_tuple **found)
{
	const size_t size = query->family == AF_INET6 ? sizeof(struct in6_addr) : sizeof(u32);
	struct kelp_tuple tuple = { .source_port = ntohs(query->sport),
				    .destination_port = ntohs(query->dport),
				    .protocol = query->l4_protocol,
				    .is_ipv6 = query->family == AF_INET6 };
	const struct connection_view *view;
	enum direction direction;

	if (query->family != AF_INET && query->family != AF_INET6)
		return -EAFNOSUPPORT;
	memcpy(tuple.source, query->ipv6_src, size);
	memcpy(tuple.destination, query->ipv6_dst, size);
	view = connection_find(instance, &tuple, BOTH_DIRECTIONS, &direction);
	if (!view || !(view->conn.given.status & IPS_OFFLOAD))
		return -ENOENT;
	*found = &view->flow.tuples[direction];
	return 0;
}

/* The flow table is those connections whose status has IPS_OFFLOAD. */
DEFINE_HELPER(bpf_xdp_flow_lookup, context, given, error, error_size)
{
	const struct linux_flow_tuple *found = NULL;
	struct bpf_fib_lookup query;
	int err = -EINVAL;

	memcpy(&query, as_pointer(given), sizeof(query));
	if ((u32)error_size == sizeof(err))
		err = find_flow(instance, &query, &found);
	if (err)
		memcpy(as_pointer(error), &err, sizeof(err));
	return (uintptr_t)found;
}
