/*
 * The DPDK example. Port 0 reads one capture and writes another, and port 1 is a ring that gives
 * back what it is sent. So a packet goes out through one core's handle, and back through the
 * other's.
 */
#include <sched.h>
#include <unistd.h>

#include "tests/support/capture_file.h"
#include "tests/support/command.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

#define FORWARDER BUILD_DIR "/examples/dpdk/forward"

enum { PACKETS = 1000, SOURCES = 4, JUMBO = 9000 };

/* Every seventh needs a chain of mbufs. Those from 10.0.0.@blocked are left out. */
static const char *save_packets(const char *name, u32 blocked)
{
	struct capture_file file = { 0 };
	struct random random = { 1 };

	file_pcap_header(&file, PCAP_MICRO, 4, 65535, 1);
	for (u32 i = 0; i < PACKETS; i++) {
		const u32 length = i % 7 ? 60 + random_below(&random, 200) :
					   JUMBO - random_below(&random, 6000);
		u8 frame[JUMBO] = { [12] = 8, [14] = 0x45, [26] = 10, [29] = i % SOURCES };

		random_fill(&random, frame + 34, length - 34);
		if (i % SOURCES != blocked)
			file_pcap_record(&file, 1, frame, length);
	}
	return file_save(&file, name);
}

static struct outcome forward(const char *commands)
{
	const int here = sched_getcpu();
	int other = here;
	cpu_set_t cores;

	if (access(FORWARDER, X_OK))
		skip_because("the forwarder needs libdpdk-dev");
	sched_getaffinity(0, sizeof(cores), &cores);
	for (int core = 0; core < CPU_SETSIZE; core++)
		other = core != here && CPU_ISSET(core, &cores) ? core : other;
	save_packets("in.pcap", SOURCES);
	/* DPDK does not free all that it has. */
	return run_shell(
		"printf '%s' | ASAN_OPTIONS=detect_leaks=0 XDG_RUNTIME_DIR=$PWD "
		"RUNTIME_DIRECTORY=$PWD timeout 120 '" FORWARDER "' --lcores 0@%d,1@%d "
		"--no-huge -m 64 --no-pci --no-shconf --no-telemetry --log-level '*:error' "
		"--vdev net_pcap0,rx_pcap=in.pcap,tx_pcap=out.pcap --vdev net_ring0 -- "
		"'" EXAMPLE_PROG("dpdk/gate") "'",
		commands, here, other);
}

static void assert_counts(struct outcome outcome, const char *counts)
{
	assert_string_equal(outcome.err, "");
	assert_string_equal(outcome.out, counts);
	assert_int_equal(outcome.status, 0);
}

static void all_but_the_blocked_arrive_whole_and_in_order(UNUSED void **state)
{
	struct found got, wanted;

	assert_counts(forward("block 10.0.0.1\\nblock 10.0.0.2\\nunblock 10.0.0.1\\n"
			      "start\\nawait 1750\\ncount\\n"),
		      "1750 received, 1500 sent\n");
	got = read_with_libpcap(scratch_path("out.pcap"));
	wanted = read_with_libpcap(save_packets("wanted.pcap", 2));
	assert_int_equal(got.count, wanted.count);
	for (size_t i = 0; i < got.count; i++)
		got.packets[i].packet.time_ns = wanted.packets[i].packet.time_ns;
	assert_same_packets(&got, &wanted, got.count);
	found_release(&got);
	found_release(&wanted);
}

/* The last packet cannot come back before it has gone out, so it is the one that is too many. */
static void the_cores_share_one_limit(UNUSED void **state)
{
	assert_counts(forward("limit 1999\\nstart\\nawait 2000\\ncount\\n"),
		      "2000 received, 1999 sent\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(all_but_the_blocked_arrive_whole_and_in_order),
		cmocka_unit_test(the_cores_share_one_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
