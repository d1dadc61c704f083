/* What the host does to a source before an engine sees it: reading files, compiling expressions. */
#pragma once

#include "bytecode/compiled.h"
#include "bytecode/object.h"
#include "engine/request.h"

struct source {
	const char *name;
	enum source_format format;
	struct span bytes;
	struct window window; /* all zero, unless it is an expression that reads little */
	void *owned;	      /* for the caller to free, whether or not preparing worked */
};

int source_prepare(struct source *source, const struct kelp_source *given,
		   const struct kelp_options *options, struct kelp_error *error);

/* Makes KELP_REPORT_CLASSIC or KELP_REPORT_COMPILED of an expression. */
int source_translate(const struct kelp_source *given, const struct kelp_options *options,
		     enum kelp_report report, struct kelp_buffer *output, struct kelp_error *error);

/* Makes KELP_REPORT_SOCKET_FILTER. */
int source_socket_filter(const struct kelp_source *given, struct kelp_buffer *output,
			 struct kelp_error *error);
