/* Files for --maps, whose entries meet some of the traffic of traffic.h. */
#pragma once

#include "tests/support/random.h"

/* For lookups.bpf.c: @count prefixes, of lengths as in a routing table. */
void write_routes(const char *path, u32 count);

/* In host order. Four in five lie in one of those prefixes, and the rest anywhere. */
u32 draw_routed_address(struct random *random, u32 count);

/* For the examples, and for the program of xdp-filter that has every list. */
void write_firewall_rules(const char *path);
void write_services(const char *path);
void write_xdp_filter_lists(const char *path);

/* For bench/dpdk_jobs/, in the nets of mixed traffic. */
void write_local_routes(const char *path);
void write_local_rules(const char *path);
