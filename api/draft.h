/* A file that is written beside its place, and takes that at one stroke once it is on the disk. */
#pragma once

#include <limits.h>
#include <stdio.h>

#include "base/error.h"

struct draft {
	FILE *file;
	const char *path; /* as it was given */
	char target[PATH_MAX], name[PATH_MAX];
};

/* A symbolic link stays, and an old file passes on its owner and mode. A new one is private. */
int draft_open(struct draft *draft, const char *path, struct kelp_error *error);

/* If any write has failed, it leaves the old file as it was. */
int draft_close(struct draft *draft, struct kelp_error *error);
