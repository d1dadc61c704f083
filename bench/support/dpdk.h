/* DPDK's classic BPF converter and JIT, as a rival. Without DPDK, dpdk_open() returns NULL. */
#pragma once

#include <pcap/pcap.h>

#include "base/types.h"
#include "kelp.h"

struct dpdk;

/* Wraps each packet in an mbuf. At most once in a process. */
struct dpdk *dpdk_open(const struct kelp_packet *packets, size_t count);
void dpdk_close(struct dpdk *dpdk);

/* Replaces the filter. Returns false if DPDK refuses it. */
bool dpdk_compile(struct dpdk *dpdk, const struct bpf_program *program);

void dpdk_run(const struct dpdk *dpdk, size_t first, size_t count, u32 *verdicts);
