/* What the host does to a source before an engine sees it: reading files, compiling expressions. */
#pragma once

#include "bytecode/object.h"
#include "engine/request.h"

struct source {
	const char *name;
	enum source_format format;
	struct span bytes;
	void *owned; /* for the caller to free, whether or not preparing worked */
};

int source_prepare(struct source *source, const struct kelp_source *given,
		   const struct kelp_options *options, struct kelp_error *error);
