#include "tests/support/network.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Without an IPv6 address, the kernel sends nothing of its own. */
static const char make_pair[] =
	"PATH=$PATH:/usr/sbin:/sbin; ip link add name near type veth peer name far &&"
	"for end in near far; do ip link set $end addrgenmode none; ip link set $end up; done &&"
	"ip address add 192.0.2.1/24 dev far &&"
	"until ip link show far | grep -q 'state UP'; do sleep 0.05; done";

static bool write_setting(const char *path, const char *format, unsigned number)
{
	const int fd = open(path, O_WRONLY | O_CLOEXEC);

	return fd >= 0 && dprintf(fd, format, number) > 0 && !close(fd);
}

static bool enter_namespace(void)
{
	const unsigned user = geteuid(), group = getegid();

	return !unshare(CLONE_NEWUSER | CLONE_NEWNET) &&
	       write_setting("/proc/self/uid_map", "0 %u 1", user) &&
	       write_setting("/proc/self/setgroups", "deny", 0) &&
	       write_setting("/proc/self/gid_map", "0 %u 1", group);
}

static bool add_pair(void)
{
	return !system(make_pair); /* NOLINT(cert-env33-c): the line is fixed */
}

bool enter_private_network(void)
{
	return enter_namespace() && add_pair();
}

bool enter_private_network_as_root(void)
{
	return !unshare(CLONE_NEWNET) && add_pair();
}
