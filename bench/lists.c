/*
 * Expressions with 10,000 members: the time to open one, and to run it beside a single member.
 * Then lists in files and long ors of clauses, at growing sizes, in the sandbox too.
 */
#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bench/support/drive.h"
#include "bench/support/targets.h"
#include "tests/support/traffic.h"

enum { MEMBERS = 10000, MILLION = 1000000, CLAUSES = 20000, PACKETS = 65536, ROUNDS = 15 };

struct list {
	const char *name, *start, *joiner;
	void (*write)(FILE *out, u64 random);
};

struct runner {
	struct kelp *kelp;
	struct kelp_packet *packets;
};

static void write_prefix(FILE *out, u32 address, u32 length)
{
	address &= UINT32_MAX << (32 - length);
	fprintf(out, "%u.%u.%u.%u", address >> 24, address >> 16 & 0xff, address >> 8 & 0xff,
		address & 0xff);
}

/* A few of each kind are addresses that the traffic has. */
static void write_host(FILE *out, u64 random)
{
	write_prefix(out, random >> 56 ? (u32)random : 0x0a000000 | (u8)random, 32);
}

static void write_net(FILE *out, u64 random)
{
	const u32 length = 16 + (random >> 32) % 17;

	write_prefix(out, (u32)random, length);
	fprintf(out, "/%u", length);
}

static void write_host6(FILE *out, u64 random)
{
	if (random >> 56)
		fprintf(out, "2001:db8:%x:%x::%x", (u16)random, (u16)(random >> 16),
			(u16)(random >> 32));
	else
		fprintf(out, "2001:db8::%x", (u8)random);
}

static void write_net6(FILE *out, u64 random)
{
	const u32 length = 32 + (u8)random % 9 * 4;
	const u64 prefix = (random >> 8 | 1ULL << 61) & UINT64_MAX << (64 - length);

	fprintf(out, "%x:%x:%x:%x::/%u", (u16)(prefix >> 48), (u16)(prefix >> 32),
		(u16)(prefix >> 16), (u16)prefix, length);
}

static void write_either_host(FILE *out, u64 random)
{
	(random >> 48 & 1 ? write_host : write_host6)(out, random);
}

static void write_either_net(FILE *out, u64 random)
{
	(random >> 48 & 1 ? write_net : write_net6)(out, random);
}

static void write_ether(FILE *out, u64 random)
{
	fprintf(out, "%012llx", random >> 56 ? random & (BIT(48) - 1) : BIT(41) | (u8)random);
}

static void write_port(FILE *out, u64 random)
{
	fprintf(out, "%u", (u16)random);
}

static void write_range(FILE *out, u64 random)
{
	fprintf(out, "%u-%u", (u16)random, (u16)random | 3);
}

static const struct list lists[] = {
	{ "IPv4 hosts", "host ", " or ", write_host },
	{ "IPv4 sources, excluded", "tcp and not src host ", " and not ", write_host },
	{ "IPv4 nets, /16 to /32", "net ", " or ", write_net },
	{ "IPv6 hosts", "host ", " or ", write_host6 },
	{ "IPv6 nets, /32 to /64", "net ", " or ", write_net6 },
	{ "IPv4 and IPv6 hosts", "host ", " or ", write_either_host },
	{ "IPv4 and IPv6 nets", "net ", " or ", write_either_net },
	{ "Ethernet hosts", "ether host ", " or ", write_ether },
	{ "ports", "port ", " or ", write_port },
	{ "TCP port ranges", "tcp dst portrange ", " or ", write_range },
};

static char *write_list(const struct list *list, u32 members)
{
	struct random random = { 1 };
	size_t size;
	char *text;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		err(1, "%s", list->name);
	for (u32 i = 0; i < members; i++) {
		fputs(i ? list->joiner : list->start, out);
		list->write(out, random_u64(&random));
	}
	fclose(out);
	return text;
}

static struct kelp *open_list(const struct list *list, u32 members, double *seconds)
{
	char *text = write_list(list, members);
	struct kelp *kelp;

	*seconds = now_seconds();
	kelp = must_open_expression(text, KELP_IN_PROCESS);
	*seconds = now_seconds() - *seconds;
	free(text);
	return kelp;
}

static void run(void *context)
{
	const struct runner *runner = context;
	u32 verdicts[USUAL_BATCH];

	for (size_t i = 0; i < PACKETS; i += USUAL_BATCH)
		run_in_batches(runner->kelp, runner->packets + i, USUAL_BATCH, USUAL_BATCH,
			       verdicts);
}

struct worst {
	double opening, slowdown;
};

static void measure(const struct list *list, struct kelp_packet *packets, struct worst *worst)
{
	enum { HOST, MEMBER, LIST, RIVALS };
	struct runner runners[RIVALS];
	struct rival rivals[RIVALS];
	double opening;

	for (int i = 0; i < RIVALS; i++) {
		runners[i].kelp =
			open_list(i == HOST ? lists : list, i == LIST ? MEMBERS : 1, &opening);
		runners[i].packets = packets;
		rivals[i] = (struct rival){
			.run = run, .prepare = run, .context = &runners[i], .kelp = runners[i].kelp
		};
	}
	race(rivals, RIVALS, ROUNDS);
	printf(" %9.1f %9.2f %9.2f %8.2fx  %s\n", opening * 1e3,
	       rivals[MEMBER].seconds * 1e9 / PACKETS, rivals[LIST].seconds * 1e9 / PACKETS,
	       rivals[LIST].seconds / rivals[HOST].seconds, list->name);
	worst->opening = fmax(worst->opening, opening);
	worst->slowdown = fmax(worst->slowdown, rivals[LIST].seconds / rivals[HOST].seconds);
	for (int i = 0; i < RIVALS; i++)
		kelp_close(runners[i].kelp);
}

static void measure_members(struct kelp_packet *packets)
{
	struct worst worst = { 0 };

	printf("Lists of %d in process: ns a packet, %d packets in batches of %d, median of %d\n",
	       MEMBERS, PACKETS, USUAL_BATCH, ROUNDS);
	printf(" %9s %9s %9s %9s\n", "open, ms", "1 member", "the list", "/1 host");
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		measure(&lists[i], packets, &worst);
	target_report(TARGET_LIST_OPEN, worst.opening);
	target_report(TARGET_LIST_RUN, worst.slowdown);
}

static void write_clause(FILE *out, u64 random)
{
	fputs("(host ", out);
	write_host(out, random);
	fprintf(out, " and port %u)", (u16)(random >> 32));
}

static void write_connection(FILE *out, u64 random)
{
	fputs("(src host ", out);
	write_host(out, random);
	fputs(" and dst host ", out);
	write_host(out, random * random);
	fprintf(out, " and tcp src port %u and tcp dst port %u)", (u16)(random >> 32),
		(u16)(random >> 40));
}

/* Prints the times of @expression, and returns the longer one to open it. */
static double measure_large(const char *expression, struct kelp_packet *packets)
{
	static const u32 flags[] = { KELP_EXPR_FILES, KELP_EXPR_FILES | KELP_IN_PROCESS };
	struct runner runner = { .packets = packets };
	struct rival rival = { .run = run, .prepare = run, .context = &runner };
	double longest = 0;

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		double seconds = now_seconds();

		kelp_close(runner.kelp);
		runner.kelp = must_open_expression(expression, flags[i]);
		seconds = now_seconds() - seconds;
		print_cell(seconds * 1e3, "");
		longest = fmax(longest, seconds);
	}
	rival.kelp = runner.kelp;
	race(&rival, 1, ROUNDS);
	print_cell(rival.seconds * 1e9 / PACKETS, "");
	kelp_close(runner.kelp);
	return longest;
}

static double measure_file(const struct list *list, u32 members, struct kelp_packet *packets)
{
	const struct list lines = { .start = "", .joiner = "\n", .write = list->write };
	char *text = write_list(&lines, members), expression[64];
	const int fd = memfd_create("list", MFD_CLOEXEC);
	double seconds;

	if (fd < 0 || write(fd, text, strlen(text)) != (ssize_t)strlen(text))
		err(1, "%s", list->name);
	free(text);
	snprintf(expression, sizeof(expression), "%s@/proc/self/fd/%d", list->start, fd);
	seconds = measure_large(expression, packets);
	printf("  %u %s, in a file\n", members, list->name);
	close(fd);
	return seconds;
}

static double measure_clauses(const struct list *list, u32 members, struct kelp_packet *packets)
{
	char *text = write_list(list, members);
	const double seconds = measure_large(text, packets);

	printf("  %u %s\n", members, list->name);
	free(text);
	return seconds;
}

static void measure_growth(struct kelp_packet *packets)
{
	static const struct list clauses[] = {
		{ "clauses of a host and a port", "", " or ", write_clause },
		{ "connections", "", " or ", write_connection },
		{ "connections, excluded", "not ", " and not ", write_connection },
	};
	double file = 0, clause = 0;

	printf("\n %19s %9s\n %9s %9s %9s\n", "open, ms", "ns a", "sandbox", "process", "packet");
	for (const struct list *list = lists; list < lists + ARRAY_SIZE(lists); list++)
		if (!strcmp(list->start, "host ") || !strcmp(list->start, "net "))
			file = fmax(file, measure_file(list, MILLION, packets));
	measure_file(lists, 10 * MILLION, packets);
	for (size_t i = 0; i < ARRAY_SIZE(clauses); i++) {
		clause = fmax(clause, measure_clauses(&clauses[i], CLAUSES, packets));
		measure_clauses(&clauses[i], 4 * CLAUSES, packets);
	}
	target_report(TARGET_LONG_LIST_OPEN, file);
	target_report(TARGET_CLAUSES_OPEN, clause);
}

int main(int argc, char **argv)
{
	struct kelp_packet *packets = traffic_packets(PACKETS);

	if (!packets)
		err(1, "packets");
	if (is_chosen("members", argc, argv))
		measure_members(packets);
	if (is_chosen("growth", argc, argv))
		measure_growth(packets);
	free(packets);
	return 0;
}
