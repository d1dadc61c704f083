/* DPDK's rte_acl, with the parsing that it needs, as a rival. Its runtime must have started. */
#pragma once

#include "bench/support/acl_rules.h"

struct dpdk_acl;

/* Returns NULL if DPDK cannot build it. */
struct dpdk_acl *dpdk_acl_open(const struct acl_rule *rules, size_t count);
void dpdk_acl_close(struct dpdk_acl *acl);

/* Takes up DPDK's method number @method and returns true, if this machine has it. */
enum { DPDK_ACL_METHODS = 8 };
bool dpdk_acl_use(struct dpdk_acl *acl, int method);

/* Gives the verdicts of a rule set, in batches of USUAL_BATCH, which divides @count. */
void dpdk_acl_run(const struct dpdk_acl *acl, const struct kelp_packet *packets, size_t count,
		  u32 *verdicts);
