#include "runtime/tables/sockets.h"

#include "runtime/flows/key.h"
#include "runtime/tables/tables.h"

_Static_assert(sizeof(struct socket_view) <= MAX_VIEW_SIZE, "a view is built on the stack");

static bool has_peer(const struct kelp_tuple *key)
{
	return key->destination_port;
}

static u32 usual_state(const struct kelp_tuple *key)
{
	if (has_peer(key))
		return BPF_TCP_ESTABLISHED;
	return key->protocol == IPPROTO_TCP ? BPF_TCP_LISTEN : BPF_TCP_CLOSE;
}

static bool state_suits(const struct kelp_tuple *key, u32 state)
{
	return state == usual_state(key) ||
	       (key->protocol == IPPROTO_TCP && has_peer(key) && state != BPF_TCP_LISTEN &&
		state <= BPF_TCP_NEW_SYN_RECV);
}

/* A socket that is given again keeps its cookie. */
static u64 choose_cookie(struct viewed_table *table, const struct kelp_tuple *key)
{
	const struct socket_view *old = table->map.ops->find(&table->map, key);

	if (old)
		return old->given.cookie;
	do
		table->cursor++;
	while (viewed_find_alias(&table->map, &table->cursor));
	return table->cursor;
}

static void show_addresses(struct bpf_sock *sock, const struct kelp_tuple *key)
{
	sock->src_port = key->source_port;
	sock->dst_port = htons(key->destination_port);
	if (key->is_ipv6) {
		/* Linux keeps this mark in the IPv4 address that an IPv6 socket has no use for.
		 */
		const u32 unused = htonl(0x7f000006);

		memcpy(sock->src_ip6, key->source, sizeof(sock->src_ip6));
		memcpy(sock->dst_ip6, key->destination, sizeof(sock->dst_ip6));
		sock->src_ip4 = bytes_are_zero(key->source, sizeof(key->source)) ? 0 : unused;
	} else {
		sock->src_ip4 = load_u32(key->source);
		sock->dst_ip4 = load_u32(key->destination);
	}
}

/* The IPv6 addresses of a TCP connection over IPv4 are the mapped ones. */
static void show_mapped(struct bpf_sock *sock)
{
	sock->src_ip6[2] = sock->dst_ip6[2] = htonl(0xffff);
	sock->src_ip6[3] = sock->src_ip4;
	sock->dst_ip6[3] = sock->dst_ip4;
}

static void show_as_kernels(struct linux_sock *kernel, const struct bpf_sock *sock, u64 cookie)
{
	*kernel = (struct linux_sock){
		.daddr = sock->dst_ip4,
		.rcv_saddr = sock->src_ip4,
		.dport = sock->dst_port,
		.num = sock->src_port,
		.family = sock->family,
		.state = sock->state,
		.bound_dev_if = sock->bound_dev_if,
		.cookie = cookie,
		.mark = sock->mark,
		.priority = sock->priority,
		.type = sock->type,
		.protocol = sock->protocol,
	};
	memcpy(kernel->v6_daddr, sock->dst_ip6, sizeof(kernel->v6_daddr));
	memcpy(kernel->v6_rcv_saddr, sock->src_ip6, sizeof(kernel->v6_rcv_saddr));
}

static void show(struct socket_view *socket)
{
	const struct kelp_socket *given = &socket->given;
	const struct kelp_tuple *key = &socket->key;

	socket->sock_offset = offsetof(struct socket_view, sock);
	socket->tcp_offset = offsetof(struct socket_view, tcp);
	socket->kernel_offset = offsetof(struct socket_view, kernel);
	socket->sock.bound_dev_if = given->ifindex;
	socket->sock.family = key->is_ipv6 ? AF_INET6 : AF_INET;
	socket->sock.type = key->protocol == IPPROTO_TCP ? SOCK_STREAM : SOCK_DGRAM;
	socket->sock.protocol = key->protocol;
	socket->sock.mark = given->mark;
	socket->sock.priority = given->priority;
	socket->sock.state = given->state;
	socket->sock.rx_queue_mapping = -1;
	show_addresses(&socket->sock, key);
	if (!key->is_ipv6 && key->protocol == IPPROTO_TCP && has_peer(key))
		show_mapped(&socket->sock);
	memcpy(&socket->tcp, &given->tcp, sizeof(given->tcp));
	show_as_kernels(&socket->kernel, &socket->sock, given->cookie);
	socket->kernel.tcp = given->tcp;
}

static int complete_socket(struct viewed_table *table, const struct kelp_tuple *key, void *view)
{
	struct socket_view *socket = view;
	struct kelp_socket *given = &socket->given;

	given->state = given->state ?: usual_state(key);
	if (key->zone || !state_suits(key, given->state) ||
	    (!has_peer(key) && !bytes_are_zero(key->destination, sizeof(key->destination))))
		return -EINVAL;
	given->cookie = given->cookie ?: choose_cookie(table, key);
	socket->key = *key;
	show(socket);
	return 0;
}

const struct viewing socket_viewing = { VIEWED_CLASS, sizeof(struct socket_view),
					offsetof(struct socket_view, given.cookie), sizeof(u64),
					complete_socket };

static struct socket_view *find_on(struct map *table, const struct kelp_tuple *key, u32 ifindex)
{
	struct socket_view *socket = table->ops->find(table, key);

	return socket && (!socket->given.ifindex || socket->given.ifindex == ifindex) ? socket :
											NULL;
}

static struct kelp_tuple without_peer(struct kelp_tuple key)
{
	memset(key.destination, 0, sizeof(key.destination));
	key.destination_port = 0;
	return key;
}

/* One that is bound to the address comes before one for all, and IPv4's own before IPv6's. */
static struct socket_view *find_listener(struct map *table, const struct kelp_tuple *connection,
					 u32 ifindex)
{
	struct kelp_tuple key = without_peer(*connection);
	struct socket_view *socket = find_on(table, &key, ifindex);

	memset(key.source, 0, sizeof(key.source));
	socket = socket ?: find_on(table, &key, ifindex);
	if (socket || key.is_ipv6)
		return socket;
	key.is_ipv6 = true;
	socket = find_on(table, &key, ifindex);
	return socket && !socket->given.is_ipv6_only ? socket : NULL;
}

struct socket_view *socket_receiving(struct instance *instance, const struct kelp_tuple *packet)
{
	struct map *table = table_consult(instance, TABLE_SOCKETS);
	const struct kelp_tuple key = tuple_reversed(packet);
	const u32 ifindex = instance->packet->ingress;

	if (!table)
		return NULL;
	return (has_peer(&key) ? find_on(table, &key, ifindex) : NULL) ?:
		       find_listener(table, &key, ifindex);
}

/* A flow's key has the lesser endpoint first, and is otherwise a struct bpf_sock_tuple. */
static bool read_tuple(const struct kelp_packet *packet, struct kelp_tuple *tuple)
{
	const struct wire_frame frame = frame_of_packet(packet);
	struct dissection found;
	struct fragment fragment;
	u8 bytes[sizeof(struct bpf_sock_tuple)];
	u32 size;

	dissect_frame(&frame, OUTERMOST, &found, &fragment);
	if (!found.view.transport)
		return false;
	size = found.key.head & HEAD_IPV6 ? 2 * sizeof(struct in6_addr) : 2 * sizeof(u32);
	memcpy(bytes, found.key.addresses, size);
	memcpy(bytes + size, &found.key.head, sizeof(u32));
	tuple_from_program(tuple, bytes, size + sizeof(u32), found.view.protocol);
	if (found.key.side)
		*tuple = tuple_reversed(tuple);
	return true;
}

/* One that is bound to all addresses could not be told from a stranger with the same port. */
struct socket_view *socket_sending(struct instance *instance)
{
	struct map *table = table_if_made(instance, TABLE_SOCKETS);
	struct socket_view *socket;
	struct kelp_tuple key;

	if (!read_tuple(instance->packet, &key) || bytes_are_zero(key.source, sizeof(key.source)))
		return NULL;
	socket = table->ops->find(table, &key);
	key = without_peer(key);
	return socket ?: table->ops->find(table, &key);
}

struct socket_view *socket_with_cookie(struct instance *instance, u64 cookie)
{
	struct map *table = table_consult(instance, TABLE_SOCKETS);

	return table ? viewed_find_alias(table, &cookie) : NULL;
}

struct socket_view *socket_answering_for(struct instance *instance, struct socket_view *socket)
{
	if (socket->given.state != BPF_TCP_NEW_SYN_RECV)
		return socket;
	return find_listener(table_if_made(instance, TABLE_SOCKETS), &socket->key,
			     instance->packet->ingress);
}
