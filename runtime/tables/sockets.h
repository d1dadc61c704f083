/* The table of sockets, and the kernel's ways of finding one in it. */
#pragma once

#include "bytecode/abi/lent.h"
#include "runtime/tables/viewed.h"

/* A program may hold any of the last three. The word before each is its offset in here. */
struct socket_view {
	struct kelp_socket given; /* with its defaults filled in */
	struct kelp_tuple key;
	u64 sock_offset;
	struct bpf_sock sock;
	u64 tcp_offset;
	struct bpf_tcp_sock tcp;
	u64 kernel_offset;
	struct linux_sock kernel;
};

extern const struct viewing socket_viewing;

static inline struct socket_view *socket_view_of(void *lent)
{
	return (struct socket_view *)((u8 *)lent - ((const u64 *)lent)[-1]);
}

static inline struct bpf_sock *socket_as_lent(struct socket_view *socket)
{
	return socket ? &socket->sock : NULL;
}

/* A connection that is not yet accepted, or is in TIME_WAIT, has only its addresses and state. */
static inline bool socket_is_full(const struct socket_view *socket)
{
	return socket->given.state != BPF_TCP_NEW_SYN_RECV &&
	       socket->given.state != BPF_TCP_TIME_WAIT;
}

/* These give NULL if there is none. */

/* The one that would receive the current packet, if that had the addresses of @packet. */
struct socket_view *socket_receiving(struct instance *instance, const struct kelp_tuple *packet);

/* The one that has sent the current packet, as the packet is now. The table must be made. */
struct socket_view *socket_sending(struct instance *instance);

struct socket_view *socket_with_cookie(struct instance *instance, u64 cookie);

/* For a connection that is not yet accepted, its listener; for any other socket, itself. */
struct socket_view *socket_answering_for(struct instance *instance, struct socket_view *socket);
