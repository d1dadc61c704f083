#include "bench/support/map_files.h"

#include "bench/dpdk_jobs/jobs.h"
#include "bench/support/commands.h"

#define DOTTED "%u.%u.%u.%u"
#define OCTETS(address) \
	(address) >> 24, (address) >> 16 & 0xff, (address) >> 8 & 0xff, (address) & 0xff

enum { LISTED = 4096, BUSY_HOSTS = 32, BACKENDS = 64 };

struct route {
	u32 address, length;
};

/* Eight routes share a /16, and one in four such blocks is itself the first of them. */
static struct route route_numbered(u32 number)
{
	static const u8 lengths[] = {
		19, 20, 21, 22, 22, 22, 23, 24, 24, 24, 24, 24, 24, 24, 28, 32
	};
	struct random random = { number };
	const u32 length = number % 32 ? random_pick(&random, lengths) : 16;
	const u32 address =
		number / 8 * 40503 << 16 | number % 8 << 13 | random_below(&random, 1 << 13);

	return (struct route){ address & -(1U << (32 - length)), length };
}

void write_routes(const char *path, u32 count)
{
	FILE *file = file_begin(path);

	fputs("{\"lpm_table\": [\n", file);
	for (u32 i = 0; i < count; i++) {
		const struct route route = route_numbered(i);

		fprintf(file, "{\"key\": \"" DOTTED "/%u\", \"value\": %u},\n",
			OCTETS(route.address), route.length, 10 + i);
	}
	fputs("]}\n", file);
	file_end(file);
}

u32 draw_routed_address(struct random *random, u32 count)
{
	const struct route route = route_numbered(random_below(random, count));

	if (random_percent(random, 20))
		return random_u64(random);
	return route.address | random_below(random, 1U << (32 - route.length));
}

/* The window never ends, because Linux's clock is not the packets'. */
void write_firewall_rules(const char *path)
{
	FILE *file = file_begin(path);

	fputs("{\"window_ns\": \"0xffffffffffffffff\", \"rules4\": [\n"
	      "{\"key\": \"10.0.0.0/28\", \"value\": {\"action\": \"LIMIT\", \"limit\": 500}},\n",
	      file);
	for (u32 i = 0; i < LISTED; i++)
		fprintf(file, "{\"key\": \"172.%u.%u.0/24\", \"value\": {\"action\": \"DENY\"}},\n",
			i / 128, i % 128);
	fputs("], \"rules6\": [\n", file);
	for (u32 i = 1; i <= LISTED; i++)
		fprintf(file,
			"{\"key\": \"2001:db8:%x::/48\", \"value\": {\"action\": \"DENY\"}},\n",
			15 * i);
	fputs("]}\n", file);
	file_end(file);
}

void write_services(const char *path)
{
	FILE *file = file_begin(path);

	fputs("{\"own_address\": \"203.0.113.1\", \"services\": [\n", file);
	for (u32 i = 0; i < 2 * BUSY_HOSTS; i++)
		fprintf(file,
			"{\"key\": {\"address\": \"10.0.0.%u\", \"port\": %u, \"protocol\": 6},"
			" \"value\": {\"first\": %u, \"count\": 8}},\n",
			1 + i / 2, i % 2 ? 443 : 80, i % (BACKENDS - 8));
	fputs("], \"backends\": [\n", file);
	for (u32 i = 0; i < BACKENDS; i++)
		fprintf(file, "{\"key\": %u, \"value\": {\"address\": \"203.0.113.%u\"}},\n", i,
			10 + i);
	fputs("]}\n", file);
	file_end(file);
}

static u32 draw_local_address(struct random *random)
{
	static const u32 nets[] = { 0xc0a8, 0xac10, 0x0a14, 0xc612, 0x6440 };

	return random_pick(random, nets) << 16 | (u32)random_below(random, 1 << 16);
}

void write_local_routes(const char *path)
{
	FILE *file = file_begin(path);

	fputs("{\"routes4\": [{\"key\": \"10.0.0.0/28\", \"value\": 10},\n", file);
	for (u32 i = 0; i < LISTED / 2; i++)
		fprintf(file, "{\"key\": \"%s.%u.%u/%u\", \"value\": %u},\n",
			i % 2 ? "172.16" : "100.64", i / 8, i / 2 % 4 * 64, 26 + i % 3,
			10 + i % 250);
	fputs("]}\n", file);
	file_end(file);
}

void write_local_rules(const char *path)
{
	static const u16 ports[] = { 22, 25, 53, 80, 443, 32768 };
	struct random random = { 1 };
	FILE *file = file_begin(path);

	fputs("{\"rules\": [\n", file);
	for (u32 i = 0; i < RULE_COUNT; i++) {
		const u32 source_mask = -(1U << (8 + random_below(&random, 5)));
		const u32 source = draw_local_address(&random) & source_mask;
		const u32 destination_mask = i % 3 ? 0xffff0000 : 0;
		const u32 destination = draw_local_address(&random) & destination_mask;
		const u16 port = random_pick(&random, ports);

		fprintf(file,
			"{\"key\": %u, \"value\": {\"source\": %u, \"source_mask\": %u,"
			" \"destination\": %u, \"destination_mask\": %u,"
			" \"first_port\": %u, \"last_port\": %u, \"protocol\": %u}},\n",
			i, source, source_mask, destination, destination_mask, port,
			port < 1024 ? port : port + 10000, port == 53 ? 17 : 6);
	}
	fputs("]}\n", file);
	file_end(file);
}

/* A value's bits say where to match: 1 source, 2 destination, 4 TCP and 8 UDP. */
void write_xdp_filter_lists(const char *path)
{
	FILE *file = file_begin(path);

	fputs("{\"filter_ports\": [{\"key\": \"htons(22)\", \"value\": 6}, {\"key\": \"htons(123)\", \"value\": 11}],\n"
	      "\"filter_ethernet\": [{\"key\": \"02:00:00:00:00:03\", \"value\": 1}],\n"
	      "\"filter_ipv4\": [{\"key\": \"10.0.0.7\", \"value\": 3},\n",
	      file);
	for (u32 i = 0; i < LISTED; i++)
		fprintf(file, "{\"key\": \"172.16.%u.%u\", \"value\": 3},\n", i / 256, i % 256);
	fputs("], \"filter_ipv6\": [\n", file);
	for (u32 i = 0; i < LISTED; i++)
		fprintf(file, "{\"key\": \"2001:db8::%x\", \"value\": 3},\n", 8 * i);
	fputs("]}\n", file);
	file_end(file);
}
