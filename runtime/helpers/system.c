/*
 * The helpers that ask the system about routes, interfaces, tunnels and cgroups. They answer
 * from the host's tables, and with the kernel's "not found" where those do not.
 */
#include "runtime/packet.h"
#include "runtime/tables/tables.h"

/* The flags of bpf_fib_lookup; most are newer than some kernel headers. */
enum {
	FIB_SKIP_NEIGHBOUR = 1 << 2,
	FIB_TABLE_ID = 1 << 3,
	FIB_WANTS_SOURCE = 1 << 4,
	FIB_FLAGS = (1 << 6) - 1,
	FIB_NO_SOURCE = BPF_FIB_LKUP_RET_FRAG_NEEDED + 1,
	MAIN_TABLE = 254,
};

enum {
	TUNNEL_NO_KEY = 1 << 4, /* likewise */
	TUNNEL_SET_FLAGS = BPF_F_TUNINFO_IPV6 | BPF_F_ZERO_CSUM_TX | BPF_F_DONT_FRAGMENT |
			   BPF_F_SEQ_NUMBER | TUNNEL_NO_KEY,
	TUNNEL_KEY_PRESENT = 0x04,
	MAX_TUNNEL_OPTIONS = 255,
	IPV4_ONLY_KEY_SIZE = offsetof(struct bpf_tunnel_key, remote_ipv6[1]),
	FLOW_LABEL_MASK = 0xfffff,
};

static bool is_zero(const u8 *bytes, u32 size)
{
	static const u8 zeros[16];

	return !memcmp(bytes, zeros, size);
}

/* Link-local, multicast and loopback addresses are never forwarded. */
static bool is_scoped(const u32 words[4])
{
	struct in6_addr address;

	memcpy(&address, words, sizeof(address));
	return IN6_IS_ADDR_LINKLOCAL(&address) || IN6_IS_ADDR_MULTICAST(&address) ||
	       IN6_IS_ADDR_LOOPBACK(&address);
}

static const struct kelp_route *find_route(struct instance *instance, struct bpf_fib_lookup *query,
					   u32 flags)
{
	const bool is_ipv6 = query->family == AF_INET6;
	struct {
		u32 length;
		u8 address[16];
	} key = { .length = is_ipv6 ? 128 : 32 };

	if (is_ipv6 && (is_scoped(query->ipv6_dst) || is_scoped(query->ipv6_src)))
		return NULL;
	/* The table's number shares its place with the VLAN of the answer. */
	if ((flags & BPF_FIB_LOOKUP_DIRECT) && (flags & FIB_TABLE_ID)) {
		const u32 table = query->h_vlan_proto | (u32)query->h_vlan_TCI << 16;

		query->h_vlan_proto = query->h_vlan_TCI = 0;
		if (table && table != MAIN_TABLE)
			return NULL;
	}
	memcpy(key.address, query->ipv6_dst, sizeof(key.address));
	return table_ask(instance, is_ipv6 ? TABLE_ROUTES6 : TABLE_ROUTES4, &key);
}

static int follow_route(const struct kelp_route *route, struct bpf_fib_lookup *query, u32 flags)
{
	const u32 size = query->family == AF_INET6 ? 16 : 4;

	query->rt_metric = route->metric;
	query->ifindex = route->ifindex;
	if (!is_zero(route->gateway, size))
		memcpy(query->ipv6_dst, route->gateway, size);
	if (flags & FIB_WANTS_SOURCE) {
		if (is_zero(route->source, size))
			return FIB_NO_SOURCE;
		memcpy(query->ipv6_src, route->source, size);
	}
	if (!(flags & FIB_SKIP_NEIGHBOUR)) {
		if (is_zero(route->dmac, ETH_ALEN))
			return BPF_FIB_LKUP_RET_NO_NEIGH;
		memcpy(query->dmac, route->dmac, ETH_ALEN);
		memcpy(query->smac, route->smac, ETH_ALEN);
	}
	query->h_vlan_proto = query->h_vlan_TCI = 0;
	return BPF_FIB_LKUP_RET_SUCCESS;
}

static int route_query(struct instance *instance, struct bpf_fib_lookup *query, u32 flags)
{
	const struct kelp_route *route = find_route(instance, query, flags);
	/* A tc program that gives no length has its packet measured, with room for one tag. */
	const bool measures = instance->type == KELP_TYPE_TC && !query->tot_len;
	int result = BPF_FIB_LKUP_RET_FRAG_NEEDED;

	if (!route)
		return BPF_FIB_LKUP_RET_NOT_FWDED;
	if (route->result)
		return (int)route->result;
	if (!route->mtu)
		return follow_route(route, query, flags);
	if (query->tot_len <= route->mtu)
		result = follow_route(route, query, flags);
	if (!result && measures &&
	    instance->packet->len > (u64)route->mtu + ETH_HLEN + VLAN_TAG_SIZE)
		result = BPF_FIB_LKUP_RET_FRAG_NEEDED;
	if (!result || result == BPF_FIB_LKUP_RET_FRAG_NEEDED)
		query->mtu_result = route->mtu;
	return result;
}

DEFINE_HELPER(fib_lookup, context, parameters, size, flags)
{
	struct bpf_fib_lookup query;
	int result;

	if ((u32)size < sizeof(query) || (u32)flags & ~FIB_FLAGS)
		return -EINVAL;
	memcpy(&query, as_pointer(parameters), sizeof(query));
	if (query.family != AF_INET && query.family != AF_INET6)
		return -EAFNOSUPPORT;
	result = route_query(instance, &query, flags);
	memcpy(as_pointer(parameters), &query, sizeof(query));
	return result;
}

/* The packet's own interface always exists, and so does any other while none is listed. */
static s64 find_mtu(struct instance *instance, u32 ifindex)
{
	struct map *table = table_consult(instance, TABLE_INTERFACES);
	const u32 own = instance->packet->ingress, key = ifindex ?: own;
	const struct kelp_interface *interface = table ? table->ops->find(table, &key) : NULL;

	if (interface)
		return interface->mtu;
	return table && key != own ? -ENODEV : ETH_DATA_LEN;
}

/* No packet is made of segments, so BPF_MTU_CHK_SEGS only forbids the other two inputs. */
DEFINE_HELPER(check_mtu, context, ifindex, length, change, flags)
{
	const u32 given = load_u32(as_pointer(length));
	const u32 len = (given ? given + ETH_HLEN : instance->packet->len) + (u32)change;
	s64 mtu;

	if (flags &&
	    (flags != BPF_MTU_CHK_SEGS || instance->type == KELP_TYPE_XDP || given || (u32)change))
		return -EINVAL;
	mtu = find_mtu(instance, ifindex);
	if (mtu < 0)
		return mtu;
	memcpy(as_pointer(length), &(u32){ mtu }, sizeof(u32));
	return (s32)len > mtu + ETH_HLEN ? BPF_MTU_CHK_RET_FRAG_NEEDED : BPF_MTU_CHK_RET_SUCCESS;
}

/* No packet has been through IPsec. */
DEFINE_HELPER(skb_get_xfrm_state, context, index, buffer, size)
{
	return fail_to_fill(buffer, size, -EINVAL);
}

static const struct kelp_tunnel *current_tunnel(struct instance *instance)
{
	if (instance->state.has_tunnel)
		return &instance->tunnel;
	return table_ask(instance, TABLE_TUNNELS, &instance->packet->ingress);
}

/* The structure has grown over the years, and each of its sizes is still taken. */
static bool is_key_size(u32 size)
{
	return size == sizeof(struct bpf_tunnel_key) || size == IPV4_ONLY_KEY_SIZE ||
	       size == offsetof(struct bpf_tunnel_key, tunnel_ext) ||
	       size == offsetof(struct bpf_tunnel_key, tunnel_label) ||
	       size == offsetof(struct bpf_tunnel_key, local_ipv6);
}

/* In a tunnel key, IPv4 addresses alone are in host order. */
static void convert_address(void *to, const void *from, bool is_ipv6)
{
	const u32 ipv4 = ntohl(load_u32(from));

	if (is_ipv6)
		memcpy(to, from, 16);
	else
		memcpy(to, &ipv4, sizeof(ipv4));
}

DEFINE_HELPER(skb_get_tunnel_key, context, buffer, size, flags)
{
	const struct kelp_tunnel *tunnel = current_tunnel(instance);
	/* The kernel reads a key as if it had arrived, so one that was just set comes back
	 * reversed. */
	const bool is_reversed = instance->state.has_tunnel, is_ipv6 = flags & BPF_F_TUNINFO_IPV6;
	struct bpf_tunnel_key key = { 0 };

	if (!tunnel || flags & ~(u64)(BPF_F_TUNINFO_IPV6 | BPF_F_TUNINFO_FLAGS))
		return fail_to_fill(buffer, size, -EINVAL);
	if (!!tunnel->is_ipv6 != is_ipv6)
		return fail_to_fill(buffer, size, -EPROTO);
	if (!is_key_size(size) || (is_ipv6 && (u32)size == IPV4_ONLY_KEY_SIZE))
		return fail_to_fill(buffer, size, -EINVAL);
	key.tunnel_id = tunnel->id;
	key.tunnel_tos = tunnel->tos;
	key.tunnel_ttl = tunnel->ttl;
	key.tunnel_label = is_ipv6 ? tunnel->label : 0;
	key.tunnel_flags = flags & BPF_F_TUNINFO_FLAGS ? htons(TUNNEL_KEY_PRESENT) : 0;
	convert_address(key.remote_ipv6, is_reversed ? tunnel->local : tunnel->remote, is_ipv6);
	convert_address(key.local_ipv6, is_reversed ? tunnel->remote : tunnel->local, is_ipv6);
	memcpy(as_pointer(buffer), &key, (u32)size);
	return 0;
}

DEFINE_HELPER(skb_set_tunnel_key, context, buffer, size, flags)
{
	const bool is_ipv6 = flags & BPF_F_TUNINFO_IPV6;
	struct bpf_tunnel_key key = { 0 };

	if (flags & ~(u64)TUNNEL_SET_FLAGS || !is_key_size(size))
		return -EINVAL;
	memcpy(&key, as_pointer(buffer), (u32)size);
	if ((!is_ipv6 && key.tunnel_label) || key.tunnel_ext)
		return -EINVAL;
	instance->tunnel = (struct kelp_tunnel){
		.id = key.tunnel_id,
		.label = key.tunnel_label & FLOW_LABEL_MASK,
		.is_ipv6 = is_ipv6,
		.tos = key.tunnel_tos,
		.ttl = key.tunnel_ttl,
	};
	convert_address(instance->tunnel.remote, key.remote_ipv6, is_ipv6);
	convert_address(instance->tunnel.local, key.local_ipv6, is_ipv6);
	instance->state.has_tunnel = true;
	return 0;
}

DEFINE_HELPER(skb_get_tunnel_opt, context, buffer, size)
{
	const struct kelp_tunnel *tunnel = current_tunnel(instance);
	const u32 length = tunnel ? LOAD_ONCE(tunnel->options_len) : 0;

	if (!length)
		return fail_to_fill(buffer, size, -ENOENT);
	if ((u32)size < length)
		return fail_to_fill(buffer, size, -ENOMEM);
	memset(as_pointer(buffer), 0, (u32)size);
	memcpy(as_pointer(buffer), tunnel->options, length);
	return length;
}

DEFINE_HELPER(skb_set_tunnel_opt, context, buffer, size)
{
	if (!instance->state.has_tunnel || size % 4)
		return -EINVAL;
	if ((u32)size > MAX_TUNNEL_OPTIONS)
		return -ENOMEM;
	memset(instance->tunnel.options, 0, sizeof(instance->tunnel.options));
	memcpy(instance->tunnel.options, as_pointer(buffer), (u32)size);
	instance->tunnel.options_len = size;
	return 0;
}

static const struct kelp_cgroup *current_cgroup(struct instance *instance)
{
	return table_ask(instance, TABLE_CGROUPS, &instance->packet->ingress);
}

static u32 cgroup_depth(const struct kelp_cgroup *cgroup)
{
	u32 depth = 0;

	while (cgroup && depth < ARRAY_SIZE(cgroup->path) && cgroup->path[depth])
		depth++;
	return depth;
}

DEFINE_HELPER(skb_under_cgroup, context, handle, index)
{
	const struct kelp_cgroup *cgroup = current_cgroup(instance);
	struct map *map = as_pointer(handle);
	const u32 key = index;
	const void *ancestor = map->ops->find(map, &key);

	if (!cgroup)
		return -ENOENT;
	if (!ancestor)
		return key < map->def->max_entries ? -EAGAIN : -E2BIG;
	for (u32 level = cgroup_depth(cgroup); level--;)
		if (cgroup->path[level] == load_u32(ancestor))
			return 1;
	return 0;
}

DEFINE_HELPER(skb_cgroup_id, context)
{
	const struct kelp_cgroup *cgroup = current_cgroup(instance);
	const u32 depth = cgroup_depth(cgroup);

	return depth ? cgroup->path[depth - 1] : 0;
}

DEFINE_HELPER(skb_ancestor_cgroup_id, context, level)
{
	const struct kelp_cgroup *cgroup = current_cgroup(instance);

	return (u32)level < cgroup_depth(cgroup) ? cgroup->path[(u32)level] : 0;
}

DEFINE_HELPER(get_cgroup_classid, context)
{
	const struct kelp_cgroup *cgroup = current_cgroup(instance);

	return cgroup ? cgroup->classid : 0;
}

DEFINE_HELPER(skb_cgroup_classid, context)
{
	return helper_get_cgroup_classid(context, 0, 0, 0, 0, instance);
}
