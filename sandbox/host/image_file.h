/* The file that workers run from. Those of one host share it, for as long as any of them lives. */
#pragma once

#include "base/error.h"
#include "engine/request.h"

struct image_file {
	int fd; /* sealed, so no worker can change another's code */
	u32 holders;
	const void *bytes; /* that it is a copy of */
};

/* Returns NULL with @error filled in. */
struct image_file *image_file_hold(const char *name, struct span image, struct kelp_error *error);

/* Takes NULL too. */
void image_file_release(struct image_file *file);
