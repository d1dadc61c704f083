/*
 * Routing and counting by hand on DPDK's bulk libraries, parsing included, as rivals. Its runtime
 * must have started. Packets go in batches of USUAL_BATCH, which divides their count.
 */
#pragma once

#include "bench/dpdk_jobs/jobs.h"
#include "bench/support/routes.h"

struct dpdk_router;
struct dpdk_counter;

/* A verdict is the next hop; or if it @redirects, XDP_REDIRECT with the hop in the packet. */
struct dpdk_router *dpdk_router_open(enum family family, const struct route *routes, size_t count,
				     bool redirects);
void dpdk_router_close(struct dpdk_router *router);

/* Takes up method number @method and returns true, if the router has it. */
bool dpdk_router_use(struct dpdk_router *router, int method);
void dpdk_router_run(const struct dpdk_router *router, struct kelp_packet *packets, size_t count,
		     u32 *verdicts);

/* It starts with the first @known of the @sources, and has room for all. */
struct dpdk_counter *dpdk_counter_open(const u32 *sources, size_t known, size_t count);
void dpdk_counter_close(struct dpdk_counter *counter);
void dpdk_counter_run(struct dpdk_counter *counter, const struct kelp_packet *packets, size_t count,
		      u32 *verdicts);
struct traffic dpdk_counter_read(const struct dpdk_counter *counter, u32 source);
