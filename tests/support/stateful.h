/* Programs that between them have every kind of state, for tests and fuzzers of saving it. */
#pragma once

#include <stdio.h>

#include "tests/support/conversations.h"

struct stateful {
	const char *path; /* in the build folder */
	const char *program;
	u32 heap_limit, flow_limit;	/* so low that they are met */
	int (*fill)(struct kelp *kelp); /* what the host does before the first packet, or NULL */
	u32 flags;
};

enum { STATEFUL_COUNT = 15 };

/* The first has every kind of map and no heap. The second sleeps with every kind of pointer. */
extern const struct stateful statefuls[STATEFUL_COUNT];

/* It is not filled. */
struct kelp *stateful_open(const struct stateful *subject, const char *build,
			   struct kelp_options options, struct kelp_error *error);

/* Each of these writes what it sees to @log, and returns 0 or a negative errno. */
int stateful_run(struct kelp *kelp, const struct segment *segment, FILE *log);
int stateful_dump(struct kelp *kelp, FILE *log);
int stateful_flush(struct kelp *kelp, FILE *log);
