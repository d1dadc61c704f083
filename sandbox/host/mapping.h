/* Finding out what part of a file the host has mapped, so that a worker can map the same. */
#pragma once

#include "base/error.h"
#include "sandbox/channel.h"

struct mapping {
	struct shared_block pages; /* all that hold a byte of the memory */
	u64 offset;		   /* of those in the file */
	bool is_whole_file, is_writable;
};

/* Fails unless all of @memory is a shared mapping of consecutive bytes of the file @fd. */
int mapping_find(struct mapping *mapping, struct span memory, int fd, struct kelp_error *error);

/* A new descriptor of that file, which shares no rights, locks or position with @fd. */
int mapping_reopen(int fd, bool is_writable, struct kelp_error *error);
