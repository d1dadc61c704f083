/* Giving up the calling thread's capabilities, for the worker and for the command. */
#pragma once

#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Returns 0 or a negative errno. It asks first, since a service's filter may kill for capset(). */
static inline int drop_capabilities(void)
{
	struct __user_cap_header_struct self = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3];

	if (syscall(SYS_capget, &self, held))
		return -errno;
	if (!held[0].permitted && !held[1].permitted)
		return 0;
	return syscall(SYS_capset, &self, memset(held, 0, sizeof(held))) ? -errno : 0;
}
