/*
 * cli/exec/: a command whose bpf(2) calls come to a server in this process.
 *
 * A trap is a system call that seccomp hands over, perhaps only for some arguments. Its handler
 * answers in the kernel's place, or lets the call pass. That is safe though the caller may change
 * its arguments meanwhile, since nothing here keeps it from anything but bpf(2) itself.
 */
#pragma once

#include <limits.h>
#include <linux/seccomp.h>

#include "server/server.h"

/* A call that waits for its answer. */
struct trapped {
	struct caller caller;
	int listener;
	struct seccomp_notif notice;
	struct server *server; /* NULL while that is busy */
	bool is_unreadable;    /* the system has refused us its memory */
};

/* What a handler returns, other than a result. The second is for a call that needs the server. */
#define TRAP_PASSES LONG_MIN
#define TRAP_WAITS (LONG_MIN + 1)

/* It holds if the low half of argument @index has @value in the bits of @mask. Zeroed, it does. */
struct condition {
	u32 index, mask, value;
	bool is_negated;
};

/* The numbers of the arguments that give a path, from 1, or 0 for none. */
struct path_args {
	u8 folder, path;
};

struct trap {
	int number;
	long (*handle)(struct trapped *call, const struct trap *trap);
	struct condition conditions[2];
	struct path_args paths[2];
	u8 output; /* likewise, that which points at what it gives */
	u16 output_size;
};

extern const struct trap traps[];
extern const size_t trap_count;

static inline u64 argument(const struct trapped *call, u32 index)
{
	return call->notice.data.args[index];
}

/* What server.h's calls on descriptors return, as a handler's result. */
static inline long unless_passed(int result)
{
	return result == SERVER_PASSES ? TRAP_PASSES : result;
}

typedef long trap_handler(struct trapped *call, const struct trap *trap);

/* paths.c */
trap_handler trap_path, trap_open, trap_readlink, trap_statfs, trap_mount, trap_mkdir,
	trap_attributes;

/* netlink.c */
trap_handler trap_sendto, trap_sendmsg;
