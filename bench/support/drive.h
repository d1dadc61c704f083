/* Using kelp.h in a benchmark, where any failure ends the program. */
#pragma once

#include "base/types.h"
#include "kelp.h"

enum { USUAL_BATCH = 256 };

struct kelp *must_open(const struct kelp_source *source, const struct kelp_options *options);

/* In process, with the rest of @options. */
struct kelp *must_open_file(const char *path, struct kelp_options options);

/* Filled as by --maps from the file @maps, unless that is NULL. */
struct kelp *must_open_with_maps(const char *path, const char *maps,
				 const struct kelp_options *options);

/* On Ethernet. */
struct kelp *must_open_expression(const char *expression, u32 flags);

/* @batch divides @count. */
void run_in_batches(struct kelp *kelp, struct kelp_packet *packets, size_t count, size_t batch,
		    u32 *verdicts);

/* A way of feeding packets to an engine. */
struct regime {
	const char *name;
	struct kelp_packet *(*make_packets)(size_t count);
	size_t batch;
};

enum { REGIME_USUAL, REGIME_CALLS, REGIME_UNIFORM, REGIME_COUNT };

extern const struct regime regimes[REGIME_COUNT];
