#include "bench/support/dpdk.h"

#ifdef HAVE_DPDK

#define ALLOW_EXPERIMENTAL_API
#include <err.h>
#include <rte_bpf.h>
#include <rte_eal.h>
#include <rte_malloc.h>
#include <rte_mbuf.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20, HEAP_PAGES = 3072 };

struct dpdk {
	struct rte_bpf *filter;
	struct rte_bpf_jit code;
	struct rte_mbuf mbufs[];
};

bool dpdk_start(void)
{
	char *argv[] = { "bench",
			 "--no-huge",
			 "--no-pci",
			 "--no-shconf",
			 "--no-telemetry",
			 "-m",
			 "64",
			 "--force-max-simd-bitwidth=512",
			 "--log-level=*:emergency" };
	cpu_set_t cpus;
	bool started;

	sched_getaffinity(0, sizeof(cpus), &cpus);
	started = rte_eal_init(ARRAY_SIZE(argv), argv) >= 0;
	sched_setaffinity(0, sizeof(cpus), &cpus);
	return started;
}

int dpdk_socket(void)
{
	const size_t size = (size_t)HEAP_PAGES * HUGE_PAGE;

	if (!rte_malloc_heap_create("huge")) {
		void *memory = aligned_alloc(HUGE_PAGE, size);

		if (!memory || madvise(memory, size, MADV_HUGEPAGE) ||
		    rte_malloc_heap_memory_add("huge", memory, size, NULL, 0, HUGE_PAGE))
			errx(1, "DPDK: making a heap failed");
	}
	return rte_malloc_heap_get_socket("huge");
}

struct dpdk *dpdk_open(size_t count)
{
	size_t size = sizeof(struct dpdk) + count * sizeof(struct rte_mbuf);
	struct dpdk *dpdk = dpdk_start() ? aligned_alloc(_Alignof(struct dpdk), size) : NULL;

	if (dpdk)
		dpdk->filter = NULL;
	return dpdk;
}

void dpdk_wrap(struct dpdk *dpdk, const struct kelp_packet *packets, size_t count)
{
	for (size_t i = 0; i < count; i++)
		dpdk->mbufs[i] = (struct rte_mbuf){
			.buf_addr = packets[i].data,
			.nb_segs = 1,
			.pkt_len = packets[i].len,
			.data_len = packets[i].len,
			.buf_len = packets[i].len,
		};
}

void dpdk_close(struct dpdk *dpdk)
{
	if (!dpdk)
		return;
	rte_bpf_destroy(dpdk->filter);
	free(dpdk);
	rte_eal_cleanup();
}

bool dpdk_compile(struct dpdk *dpdk, const struct bpf_program *program)
{
	struct rte_bpf_prm *converted = rte_bpf_convert(program);

	rte_bpf_destroy(dpdk->filter);
	dpdk->filter = converted ? rte_bpf_load(converted) : NULL;
	rte_free(converted);
	return dpdk->filter && !rte_bpf_get_jit(dpdk->filter, &dpdk->code) && dpdk->code.func;
}

void dpdk_run(const struct dpdk *dpdk, size_t first, size_t count, u32 *verdicts)
{
	uint64_t (*filter)(void *) = dpdk->code.func;

	for (size_t i = 0; i < count; i++)
		verdicts[i] = filter((void *)&dpdk->mbufs[first + i]);
}

#else

bool dpdk_start(void)
{
	return false;
}

int dpdk_socket(void)
{
	return -1;
}

struct dpdk *dpdk_open(UNUSED size_t count)
{
	return NULL;
}

void dpdk_wrap(UNUSED struct dpdk *dpdk, UNUSED const struct kelp_packet *packets,
	       UNUSED size_t count)
{
}

void dpdk_close(UNUSED struct dpdk *dpdk)
{
}

bool dpdk_compile(UNUSED struct dpdk *dpdk, UNUSED const struct bpf_program *program)
{
	return false;
}

void dpdk_run(UNUSED const struct dpdk *dpdk, UNUSED size_t first, UNUSED size_t count,
	      UNUSED u32 *verdicts)
{
}

#endif
