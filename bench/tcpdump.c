/*
 * `kelp filter` in tcpdump's place, sandbox on: printing packets, and capturing with a narrow
 * filter. The arguments "print" and "live" choose one.
 */
#include <err.h>
#include <stdlib.h>

#include "bench/support/listening.h"
#include "tests/support/network.h"
#include "tests/support/traffic.h"

enum { DISTINCT = 1000, PRINTED = 100000, SENT = 1000000, ROUNDS = 3 };

#define INPUT "in"
#define CAPTURE(expression) "-i", "far", "-B", "2048", "-Z", "root", "-w", "-", expression

/* The packets come again, since tcpdump is many times slower if each has new addresses. */
static void write_input(void)
{
	enum { HEADER_SIZE = 24 };
	FILE *file = file_begin(INPUT), *once;
	char *bytes;
	size_t size;

	once = open_memstream(&bytes, &size);
	if (!once)
		err(1, "open_memstream");
	traffic_write(once, TRAFFIC_PCAP, TRAFFIC_MIXED, UINT64_MAX, DISTINCT);
	fclose(once);
	fwrite(bytes, 1, HEADER_SIZE, file);
	for (int i = 0; i < PRINTED / DISTINCT; i++)
		fwrite(bytes + HEADER_SIZE, 1, size - HEADER_SIZE, file);
	file_end(file);
	free(bytes);
}

static void measure_printing(void)
{
	static const char *const flags[] = { "-n", "-nq", "-ne", "-nA", "-nX" };

	write_input();
	printf("Printing %d mixed packets: ms, median of %d\n", PRINTED, ROUNDS);
	printf("%-5s %9s %9s %9s\n", "flags", "tcpdump", "kelp", "gain");
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		struct process tcpdump = { .argv = ARGV("tcpdump", "-r", INPUT, flags[i]) };
		struct process kelp = { .argv = KELP_ARGV("filter", "-r", INPUT, flags[i]) };
		struct rival rivals[] = { process_rival(&tcpdump), process_rival(&kelp) };

		race(rivals, ARRAY_SIZE(rivals), ROUNDS);
		printf("%-5s", flags[i]);
		print_cell(rivals[0].seconds * 1e3, "");
		print_cell(rivals[1].seconds * 1e3, "");
		print_cell(rivals[0].seconds / rivals[1].seconds, "x");
		putchar('\n');
		fflush(stdout);
	}
}

static void measure_capture(const char *name, struct process process, const char *expression)
{
	const struct listening running = listen_to_traffic(&process, SENT, false);
	const struct listening stalled = listen_to_traffic(&process, SENT, true);

	printf("%-8s %9llu %9llu", name, (unsigned long long)running.dropped,
	       (unsigned long long)stalled.dropped);
	print_cell(running.cpu_seconds * 1e3, "");
	print_cell(running.sending_seconds * 1e9 / SENT, "");
	printf("  %s\n", expression);
	fflush(stdout);
}

static void measure_capturing(void)
{
	static const char *const expressions[] = { "host 10.0.0.7 and tcp port 443",
						   "udp port 53" };

	if (!enter_private_network_as_root()) {
		puts("Capturing is skipped: it needs root, veth and ip");
		return;
	}
	printf("Capturing from %d packets into 2 MiB; a stalled command reads none until the end\n",
	       SENT);
	printf("%-8s %9s %9s %9s %9s\n", "", "dropped", "stalled", "CPU ms", "sender ns");
	for (size_t i = 0; i < ARRAY_SIZE(expressions); i++) {
		measure_capture(
			"tcpdump",
			(struct process){ .argv = ARGV("tcpdump", CAPTURE(expressions[i])) },
			expressions[i]);
		measure_capture(
			"kelp",
			(struct process){ .argv = KELP_ARGV("filter", CAPTURE(expressions[i])) },
			expressions[i]);
	}
}

int main(int argc, char **argv)
{
	enter_scratch_folder();
	if (is_chosen("print", argc, argv))
		measure_printing();
	if (is_chosen("live", argc, argv))
		measure_capturing();
	return 0;
}
