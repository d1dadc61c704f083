/*
 * The rest of the command's work, each at a usual size and at ten times that, to
 * show anything that is out of proportion. Arguments, if any, choose among the jobs.
 */
#include <err.h>
#include <string.h>

#include "bench/support/listening.h"
#include "tests/support/network.h"
#include "tests/support/traffic.h"

enum { USUAL = 100000, GROWTH = 10, ROUNDS = 3 };

#define INPUT "in"
#define MAP_FILE(...) KELP_ARGV("run", EXAMPLE("flow_counter"), "--maps", INPUT, __VA_ARGS__)
#define COUNT(file) KELP_ARGV("filter", "-r", file, "--count", "tcp port 443")

static void write_capture(u64 packets)
{
	FILE *file = file_begin(INPUT);

	traffic_write(file, TRAFFIC_PCAP, TRAFFIC_SMALL, UINT64_MAX, packets);
	file_end(file);
}

static void write_gzip(u64 packets)
{
	write_capture(packets);
	process_run(&(struct process){ .argv = ARGV("gzip", "-1c", INPUT), .output = "in.gz" });
}

static void write_zstd(u64 packets)
{
	write_capture(packets);
	process_run(&(struct process){ .argv = ARGV("zstd", "-c", INPUT), .output = "in.zst" });
}

static void write_flows(u64 count)
{
	FILE *file = file_begin(INPUT);

	fputs("{\"flows\": [\n", file);
	for (u32 i = 0; i < count; i++)
		fprintf(file,
			"{\"key\": {\"source\": {\"ipv4\": \"10.%u.%u.%u\"}, \"destination_port\": 443},"
			" \"value\": {\"packets\": %u}},\n",
			i % 256, i / 256 % 256, i / 65536, i);
	fputs("]}\n", file);
	file_end(file);
}

static const struct job {
	const char *name, *work;
	void (*write_input)(u64 count); /* NULL if the packets are sent to it live */
	const char *const *argv;
} jobs[] = {
	{ "load", "map entries from JSON", write_flows, MAP_FILE("-r", "empty") },
	{ "dump", "map entries from JSON and back", write_flows, MAP_FILE("--dump", "-") },
	{ "events", "packets with an event each, to JSON", write_capture,
	  KELP_ARGV("run", (BUILD_DIR "/bench/map_progs/events.bpf.o"), "-r", INPUT, "--events",
		    "-") },
	{ "gzip", "packets from gzip", write_gzip, COUNT("in.gz") },
	{ "zstd", "packets from zstd", write_zstd, COUNT("in.zst") },
	{ "interp", "packets through the interpreted firewall", write_capture,
	  KELP_ARGV("run", EXAMPLE("firewall"), "-r", INPUT, "--engine", "interp", "--maps",
		    (SOURCE_DIR "/examples/firewall.json")) },
	{ "live", "packets from an interface, in processor time", NULL,
	  KELP_ARGV("filter", "-i", "far", "-w", "-", "tcp port 443") },
};

/* A capture that is fed by this process, which is slower than the one that it times. */
struct listener {
	struct process *process;
	u64 count;
	double cpu_seconds; /* of its last run */
};

static void listen_once(void *context)
{
	struct listener *listener = context;
	const struct listening result =
		listen_to_traffic(listener->process, listener->count, false);

	if (result.dropped)
		errx(1, "the kernel dropped %llu packets", (unsigned long long)result.dropped);
	listener->cpu_seconds = result.cpu_seconds;
}

static double measure(const struct job *job, u64 count)
{
	struct process process = { .argv = job->argv };
	struct listener listener = { .process = &process, .count = count };
	struct rival rival = { .run = listen_once,
			       .context = &listener,
			       .own_seconds = &listener.cpu_seconds };

	if (job->write_input) {
		job->write_input(count);
		rival = process_rival(&process);
	}
	race(&rival, 1, ROUNDS);
	print_cell(rival.seconds * 1e3, "");
	printf(" %7.1f", process.peak_kib / 1024.0);
	return rival.seconds;
}

int main(int argc, char **argv)
{
	FILE *empty;

	enter_scratch_folder();
	empty = file_begin("empty");
	traffic_write(empty, TRAFFIC_PCAP, TRAFFIC_SMALL, 0, 0);
	file_end(empty);
	printf("The command at two sizes, sandbox on: ms, median of %d\n", ROUNDS);
	printf(" %9d %7s %9d %7s %9s\n", USUAL, "peak MB", GROWTH * USUAL, "peak MB", "growth");
	for (const struct job *job = jobs; job < jobs + ARRAY_SIZE(jobs); job++) {
		double usual;

		if (!is_chosen(job->name, argc, argv))
			continue;
		if (!job->write_input && !enter_private_network()) {
			printf("%s is skipped: it needs user namespaces, veth and ip\n", job->name);
			continue;
		}
		usual = measure(job, USUAL);
		print_cell(measure(job, (u64)GROWTH * USUAL) / usual, "x");
		printf("  %s: %s\n", job->name, job->work);
	}
	return 0;
}
