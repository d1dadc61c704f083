/*
 * A DPDK forwarder between two ports, with a core and a sandboxed handle for each direction, and
 * a third handle for the control thread. The last arguments, if any, are cores for the two workers.
 *
 *   forward -l 2,3 --single-file-segments -- gate.bpf.o 4 5
 */
#include <pthread.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <stdlib.h>

#include "forward.h"

enum { PORTS = 2, MBUFS = 8191, MBUFS_CACHED = 256, DESCRIPTORS = 1024 };

static struct forwarder forwarder;
static cpu_set_t cores; /* that the process was started with */
static struct kelp *handles[PORTS], *control_handle;

static void check_dpdk(int result, const char *what)
{
	if (result < 0)
		errx(1, "%s: %s", what, rte_strerror(-result));
}

static void start_port(uint16_t port, struct rte_mempool *pool)
{
	struct rte_eth_conf config = { 0 };
	struct rte_eth_dev_info device;

	check_dpdk(rte_eth_dev_info_get(port, &device), "port");
	config.rxmode.offloads = device.rx_offload_capa & RTE_ETH_RX_OFFLOAD_SCATTER;
	config.txmode.offloads = device.tx_offload_capa & RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
	check_dpdk(rte_eth_dev_configure(port, 1, 1, &config), "port");
	check_dpdk(rte_eth_rx_queue_setup(port, 0, DESCRIPTORS, SOCKET_ID_ANY, NULL, pool),
		   "queue");
	check_dpdk(rte_eth_tx_queue_setup(port, 0, DESCRIPTORS, SOCKET_ID_ANY, NULL), "queue");
	check_dpdk(rte_eth_dev_start(port), "port");
	rte_eth_promiscuous_enable(port);
}

/* Only for reading, since mbufs hold pointers. Packets in a part that is refused are copied. */
static void register_part(__rte_unused struct rte_mempool *pool, void *kelp,
			  struct rte_mempool_memhdr *part, __rte_unused unsigned index)
{
	const int fd = rte_memseg_get_fd(rte_mem_virt2memseg(part->addr, NULL));

	if (kelp_register(kelp, part->addr, part->len, fd, KELP_READ_ONLY))
		warnx("packets will be copied: %s", kelp_last_error(kelp)->message);
}

static void open_handles(const char *path)
{
	const struct kelp_options options = { .cpus = PORTS + 1 };
	struct kelp_error error;

	control_handle = kelp_open_file(path, &options, &error);
	for (int port = 0; port < PORTS; port++) {
		handles[port] = control_handle ? kelp_clone(control_handle, &error) : NULL;
		if (!handles[port])
			errx(1, "%s", error.message);
	}
	if (kelp_get_info(control_handle)->flags & KELP_INFO_WRITES_PACKETS)
		errx(1, "%s may write packets, and this forwarder sends them as they came", path);
}

static void *run_control(__rte_unused void *argument)
{
	/* It would otherwise share the core of the lcore that made it. */
	pthread_setaffinity_np(pthread_self(), sizeof(cores), &cores);
	control(&forwarder, control_handle);
	return NULL;
}

static int run_core(__rte_unused void *argument)
{
	const int port = rte_lcore_index(-1);

	forward(&forwarder, handles[port], port);
	return 0;
}

int main(int argc, char **argv)
{
	struct rte_mempool *pool;
	pthread_t thread;
	int taken;

	sched_getaffinity(0, sizeof(cores), &cores);
	taken = rte_eal_init(argc, argv);
	argc -= taken;
	if (taken < 0 || (argc != 2 && argc != 2 + PORTS))
		errx(2, "usage: forward EAL-OPTIONS -- PROGRAM [CORE CORE]");
	argv += taken;
	if (rte_eth_dev_count_avail() != PORTS || rte_lcore_count() != PORTS)
		errx(2, "this needs two ports and two lcores");
	pool = rte_pktmbuf_pool_create("packets", MBUFS, MBUFS_CACHED, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
				       SOCKET_ID_ANY);
	check_dpdk(pool ? 0 : -rte_errno, "pool");
	open_handles(argv[1]);
	for (int port = 0; port < PORTS; port++) {
		const int core = argc > 2 ? (int)strtol(argv[2 + port], NULL, 10) : KELP_ANY_CORE;

		check(handles[port], kelp_pin_worker(handles[port], core));
		rte_mempool_mem_iter(pool, register_part, handles[port]);
		start_port(port, pool);
	}
	check_dpdk(-pthread_create(&thread, NULL, run_control, NULL), "thread");
	rte_eal_mp_remote_launch(run_core, NULL, CALL_MAIN);
	rte_eal_mp_wait_lcore();
	pthread_join(thread, NULL);
	for (int port = 0; port < PORTS; port++) {
		kelp_close(handles[port]);
		rte_eth_dev_stop(port);
		rte_eth_dev_close(port);
	}
	kelp_close(control_handle);
	return rte_eal_cleanup() != 0;
}
