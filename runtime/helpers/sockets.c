/*
 * The helpers that find sockets and look into them. The table cannot change while a packet
 * runs, so a reference keeps nothing alive, and releasing one does nothing.
 */
#include "runtime/tables/sockets.h"

#include "runtime/packet.h"
#include "runtime/tables/tables.h"

enum { OVERFLOW_UID = 65534, MAX_WINDOW_SCALE = 14, LEAST_MSS4 = 536, LEAST_MSS6 = 1220 };

/* What bpf_sk_assign_tcp_reqsk() takes. */
struct request_attributes {
	u32 rcv_tsval, rcv_tsecr;
	u16 mss;
	u8 rcv_wscale, snd_wscale, ecn_ok, wscale_ok, sack_ok, tstamp_ok, usec_ts_ok, reserved[3];
};

static struct socket_view *view_of(u64 pointer)
{
	return socket_view_of(as_pointer(pointer));
}

static u64 lend(struct socket_view *socket)
{
	return (uintptr_t)socket_as_lent(socket);
}

static struct socket_view *if_full(struct socket_view *socket)
{
	return socket && socket_is_full(socket) ? socket : NULL;
}

static struct socket_view *full_socket_for(struct instance *instance, struct socket_view *socket)
{
	return socket ? if_full(socket_answering_for(instance, socket)) : NULL;
}

/* There is one network namespace, which every negative number names. */
static struct socket_view *look_up(struct instance *instance, u8 protocol, u64 given, u32 size,
				   u64 namespace, u64 flags)
{
	struct kelp_tuple tuple;

	if (flags || (s32) namespace >= 0 ||
	    !tuple_from_program(&tuple, as_pointer(given), size, protocol))
		return NULL;
	return socket_receiving(instance, &tuple);
}

DEFINE_HELPER(skc_lookup_tcp, context, tuple, size, namespace, flags)
{
	return lend(look_up(instance, IPPROTO_TCP, tuple, size, namespace, flags));
}

DEFINE_HELPER(sk_lookup_tcp, context, tuple, size, namespace, flags)
{
	return lend(full_socket_for(instance,
				    look_up(instance, IPPROTO_TCP, tuple, size, namespace, flags)));
}

DEFINE_HELPER(sk_lookup_udp, context, tuple, size, namespace, flags)
{
	return lend(look_up(instance, IPPROTO_UDP, tuple, size, namespace, flags));
}

DEFINE_HELPER(sk_assign, context, socket, flags)
{
	if (flags)
		return -EINVAL;
	instance->context.skb.sk = &view_of(socket)->sock;
	return 0;
}

static bool suits_request(const struct request_attributes *attributes, u16 protocol)
{
	if (!ip_header_size(protocol) ||
	    !bytes_are_zero(attributes->reserved, sizeof(attributes->reserved)))
		return false;
	return attributes->mss >= (protocol == htons(ETH_P_IP) ? LEAST_MSS4 : LEAST_MSS6) &&
	       (!attributes->wscale_ok ||
		MAX(attributes->rcv_wscale, attributes->snd_wscale) <= MAX_WINDOW_SCALE);
}

/* No request is made for the connection, so the packet goes to the listener itself. */
DEFINE_HELPER(bpf_sk_assign_tcp_reqsk, context, listener, given, size)
{
	struct request_attributes attributes;

	if ((u32)size != sizeof(attributes))
		return -EINVAL;
	memcpy(&attributes, as_pointer(given), sizeof(attributes));
	if (view_of(listener)->given.state != BPF_TCP_LISTEN ||
	    !suits_request(&attributes, instance->context.skb.protocol))
		return -EINVAL;
	return helper_sk_assign(context, listener, 0, 0, 0, instance);
}

/* As a helper that answers from it must, this counts a question to an empty table. */
static struct socket_view *packets_socket(struct instance *instance)
{
	table_consult(instance, TABLE_SOCKETS);
	return instance->context.skb.sk ? socket_view_of(instance->context.skb.sk) : NULL;
}

DEFINE_HELPER(get_socket_cookie, context)
{
	const struct socket_view *socket = packets_socket(instance);

	return socket ? socket->given.cookie : 0;
}

DEFINE_HELPER(get_socket_uid, context)
{
	const struct socket_view *socket = full_socket_for(instance, packets_socket(instance));

	return socket ? socket->given.uid : OVERFLOW_UID;
}

DEFINE_HELPER(sk_fullsock, socket)
{
	return lend(if_full(view_of(socket)));
}

DEFINE_HELPER(get_listener_sock, socket)
{
	struct socket_view *full = full_socket_for(instance, view_of(socket));

	return full && full->given.state == BPF_TCP_LISTEN ? lend(full) : 0;
}

static bool is_full_of(u64 socket, u8 protocol)
{
	return socket_is_full(view_of(socket)) && view_of(socket)->key.protocol == protocol;
}

DEFINE_HELPER(tcp_sock, socket)
{
	return is_full_of(socket, IPPROTO_TCP) ? (uintptr_t)&view_of(socket)->tcp : 0;
}

static u64 cast_if(u64 socket, bool is_such)
{
	return is_such ? (uintptr_t)&view_of(socket)->kernel : 0;
}

DEFINE_HELPER(skc_to_tcp_sock, socket)
{
	return cast_if(socket, is_full_of(socket, IPPROTO_TCP));
}

DEFINE_HELPER(skc_to_tcp6_sock, socket)
{
	return cast_if(socket, is_full_of(socket, IPPROTO_TCP) && view_of(socket)->key.is_ipv6);
}

DEFINE_HELPER(skc_to_udp6_sock, socket)
{
	return cast_if(socket, is_full_of(socket, IPPROTO_UDP) && view_of(socket)->key.is_ipv6);
}

DEFINE_HELPER(skc_to_tcp_timewait_sock, socket)
{
	return cast_if(socket, view_of(socket)->given.state == BPF_TCP_TIME_WAIT);
}

DEFINE_HELPER(skc_to_tcp_request_sock, socket)
{
	return cast_if(socket, view_of(socket)->given.state == BPF_TCP_NEW_SYN_RECV);
}

/* A map of sockets holds cookies, so a socket that leaves the table is gone from it too. */
DEFINE_HELPER(find_socket, handle, key)
{
	struct map *map = as_pointer(handle);
	u64 cookie = 0;

	if (map_host_lookup(map, as_pointer(key), &cookie))
		return 0;
	return lend(if_full(socket_with_cookie(instance, cookie)));
}

DEFINE_HELPER(store_socket, handle, key, pointer, flags)
{
	const struct map *map = as_pointer(handle);
	const struct socket_view *socket = view_of(pointer);
	const u32 state = socket->given.state;

	if (!socket_is_full(socket))
		return -EINVAL;
	if (socket->key.protocol == IPPROTO_TCP && state != BPF_TCP_ESTABLISHED &&
	    state != BPF_TCP_LISTEN)
		return -EOPNOTSUPP;
	if (socket->given.cookie > low_mask(8 * map->def->value_size))
		return -EOVERFLOW;
	return helper_map_update_elem(handle, key, (uintptr_t)&socket->given.cookie, flags, 0,
				      instance);
}
