/*
 * The host's record of handles that share state. It hands out the numbers of programs and CPUs,
 * and keeps what a clone is made from. Handles on any thread hold it, so it changes only by
 * atomics.
 */
#pragma once

#include "api/source.h"
#include "base/bitset.h"

/* The handles of one commons. */
struct circle {
	_Atomic u32 holders, programs_made;
	u32 cpus;
	struct commons *commons; /* in process */
	int fd;			 /* otherwise */
	u64 secret[SECRET_WORDS];
};

/* A handle that was opened, and its clones. */
struct family {
	_Atomic u32 holders;
	struct circle *circle;
	u32 program;
	u64 identity;
	_Atomic u64 cpus_taken[BITSET_WORDS(KELP_MAX_CPUS)];
	/* What it was opened with, if it can have clones. */
	struct kelp_options options;
	struct source source;
	struct span image;
	struct arena arena;
};

/* A handle's part. Zeroed, it shares nothing. */
struct sharing {
	struct family *family;
	u32 cpu;
	u32 sponsor; /* see struct membership */
};

/* Does nothing unless the @options ask for sharing. @host is that of their share_with, or NULL. */
int sharing_open(struct sharing *sharing, const struct sharing *host, const struct source *source,
		 const struct kelp_options *options, struct span image, struct kelp_error *error);
int sharing_clone(struct sharing *sharing, const struct sharing *original,
		  struct kelp_error *error);

/* Comes after the handle's engine has ended. */
void sharing_close(struct sharing *sharing);

struct membership sharing_membership(const struct sharing *sharing);

static inline struct circle *circle_of(const struct sharing *sharing)
{
	return sharing->family ? sharing->family->circle : NULL;
}
