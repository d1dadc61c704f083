/* DPDK's classic BPF converter and JIT, as a rival. Without DPDK, dpdk_open() returns NULL. */
#pragma once

#include <pcap/pcap.h>

#include "base/types.h"
#include "kelp.h"

/* How many packets ahead a rival prefetches. Fewer are slower out of the cache. */
enum { DPDK_PREFETCH = 48 };

struct dpdk;

/* Its libraries allocate from its own heap, so its runtime must be up, but with no devices. */
bool dpdk_start(void);

/* DPDK is meant for huge pages. This socket's heap has transparent ones, which need no privilege.
 */
int dpdk_socket(void);

/* With room for @count packets. It starts the runtime, so at most once in a process. */
struct dpdk *dpdk_open(size_t count);
void dpdk_close(struct dpdk *dpdk);

/* Wraps each packet in an mbuf. */
void dpdk_wrap(struct dpdk *dpdk, const struct kelp_packet *packets, size_t count);

/* Replaces the filter. Returns false if DPDK refuses it. */
bool dpdk_compile(struct dpdk *dpdk, const struct bpf_program *program);

void dpdk_run(const struct dpdk *dpdk, size_t first, size_t count, u32 *verdicts);
