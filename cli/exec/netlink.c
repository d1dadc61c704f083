/* Finds the requests over netlink that would attach a program to an interface, as XDP or to tc. */
#include <linux/if_link.h>
#include <linux/pkt_cls.h>
#include <linux/rtnetlink.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "cli/exec/traps.h"

enum { LONGEST_REQUEST = 1024 };

struct attributes {
	const u8 *at;
	size_t size;
};

/* Empty if there is none. */
static struct attributes find(struct attributes list, u16 type)
{
	for (struct rtattr head; list.size >= sizeof(head);) {
		size_t step;

		memcpy(&head, list.at, sizeof(head));
		if (head.rta_len < sizeof(head) || head.rta_len > list.size)
			break;
		if ((head.rta_type & NLA_TYPE_MASK) == type)
			return (struct attributes){ list.at + sizeof(head),
						    head.rta_len - sizeof(head) };
		step = MIN(RTA_ALIGN(head.rta_len), list.size);
		list = (struct attributes){ list.at + step, list.size - step };
	}
	return (struct attributes){ 0 };
}

static struct attributes after(const u8 *request, size_t size, size_t header_size)
{
	const size_t start = MIN(NLMSG_SPACE(header_size), size);

	return (struct attributes){ request + start, size - start };
}

static struct attributes find_program(const u8 *request, size_t size, u16 type)
{
	const struct attributes of_filter = after(request, size, sizeof(struct tcmsg));
	const struct attributes kind = find(of_filter, TCA_KIND);

	if (type != RTM_NEWTFILTER)
		return find(find(after(request, size, sizeof(struct ifinfomsg)), IFLA_XDP),
			    IFLA_XDP_FD);
	if (kind.size < strlen("bpf") || strncmp((const char *)kind.at, "bpf", kind.size) != 0)
		return (struct attributes){ 0 };
	return find(find(of_filter, TCA_OPTIONS), TCA_BPF_FD);
}

static long look_at(struct trapped *call, u64 address, size_t size)
{
	u8 request[LONGEST_REQUEST];
	struct attributes program;
	struct nlmsghdr head;
	int fd;

	if (size < sizeof(head) || size > sizeof(request) ||
	    caller_read(&call->caller, request, address, size))
		return TRAP_PASSES;
	memcpy(&head, request, sizeof(head));
	if (NLMSG_ALIGN(head.nlmsg_len) != NLMSG_ALIGN(size) ||
	    (head.nlmsg_type != RTM_SETLINK && head.nlmsg_type != RTM_NEWLINK &&
	     head.nlmsg_type != RTM_NEWTFILTER))
		return TRAP_PASSES;
	program = find_program(request, size, head.nlmsg_type);
	if (program.size != sizeof(fd))
		return TRAP_PASSES;
	if (!call->server)
		return TRAP_WAITS;
	memcpy(&fd, program.at, sizeof(fd));
	return unless_passed(server_attach(call->server, &call->caller, fd, "an interface"));
}

long trap_sendto(struct trapped *call, const struct trap *trap UNUSED)
{
	return look_at(call, argument(call, 1), argument(call, 2));
}

long trap_sendmsg(struct trapped *call, const struct trap *trap UNUSED)
{
	struct msghdr message;
	struct iovec first;

	if (caller_read(&call->caller, &message, argument(call, 1), sizeof(message)) ||
	    message.msg_iovlen != 1 ||
	    caller_read(&call->caller, &first, (uintptr_t)message.msg_iov, sizeof(first)))
		return TRAP_PASSES;
	return look_at(call, (uintptr_t)first.iov_base, first.iov_len);
}
