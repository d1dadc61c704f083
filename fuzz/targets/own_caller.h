/* A bpf(2) server in this process, which is its caller too. Addresses are offsets in one buffer. */
#pragma once

#include <linux/bpf.h>

#include "server/server.h"

enum { CALLER_BYTES = 1 << 14, CALLER_CPUS = 3, MOST_GIVEN = 1024 };

struct own_caller {
	struct caller caller;
	struct server *server;
	u8 memory[CALLER_BYTES];
	u32 used;	       /* by the call that is being prepared */
	int given[MOST_GIVEN]; /* the descriptors that are open, and -1 for the others so far */
	u32 given_count;
};

void own_caller_open(struct own_caller *own, u32 flags);
void own_caller_close(struct own_caller *own);

/* Copies @size bytes, or zeros for NULL, to where the next call can reach them. */
u64 own_caller_place(struct own_caller *own, const void *bytes, size_t size);

/* What was placed lasts until the next placing. @attr gets what the server wrote to it. */
long own_caller_bpf(struct own_caller *own, enum bpf_cmd command, union bpf_attr *attr);

void own_caller_drop(struct own_caller *own, int fd);
