#include "bench/support/routes.h"

#include <endian.h>
#include <err.h>
#include <stdlib.h>

#include "tests/support/traffic.h"

enum { FIRST_HOP = 10, HOPS = 250, ROUTES_IN_A_BLOCK = 8, IPV6_HEADER = 40, PARTS = 10000 };

struct share {
	u16 length, parts;
};

/* Roughly those of the public tables, with a few longer routes of a network's own. */
static const struct share lengths4[] = {
	{ 8, 1 },    { 11, 1 },	  { 12, 3 },	{ 13, 6 },    { 14, 12 },
	{ 15, 22 },  { 16, 140 }, { 17, 85 },	{ 18, 140 },  { 19, 260 },
	{ 20, 460 }, { 21, 540 }, { 22, 1150 }, { 23, 1030 }, { 24, 6000 },
	{ 26, 30 },  { 28, 30 },  { 30, 30 },	{ 32, 60 },
};
static const struct share lengths6[] = {
	{ 20, 2 },   { 24, 3 },	  { 28, 10 },	{ 29, 230 }, { 30, 35 },  { 32, 1200 }, { 33, 170 },
	{ 34, 170 }, { 36, 380 }, { 38, 120 },	{ 40, 950 }, { 42, 130 }, { 44, 950 },	{ 45, 130 },
	{ 46, 260 }, { 47, 310 }, { 48, 4800 }, { 56, 40 },  { 64, 80 },  { 128, 30 },
};

static u32 draw_length(struct random *random, enum family family)
{
	const struct share *share = family == FAMILY_IPV4 ? lengths4 : lengths6;

	for (u64 part = random_below(random, PARTS); part >= share->parts; share++)
		part -= share->parts;
	return share->length;
}

/* Keeps the first @length bits of an address, and takes the others from @rest. */
static void splice_address(u8 *address, enum family family, u32 length, const u8 *rest)
{
	for (u32 i = length / 8; i < family; i++) {
		const u32 kept = i == length / 8 ? 0xff00 >> length % 8 : 0;

		address[i] = (u8)((address[i] & kept) | (rest[i] & ~kept));
	}
}

/* IPv6 routes gather in the /32 blocks of registries' twelve-bit ranges, near a block's start. */
static void place_ipv6(struct random *random, size_t count, u8 *address)
{
	static const u32 registries[] = { 0x200, 0x240, 0x260, 0x280, 0x2a0, 0x2a1, 0x2c0 };
	struct random of_block = { random_below(random, 1 + count / ROUTES_IN_A_BLOCK) };
	const u32 registry = random_pick(&of_block, registries);
	const u32 block = htobe32(registry << 20 | (u32)random_below(&of_block, BIT(20)));

	if (random_percent(random, 90))
		memcpy(address, &block, sizeof(block));
	else
		memcpy(address, &block, 2);
	if (random_percent(random, 70))
		address[4] = 0;
}

static struct route draw_route(struct random *random, enum family family, size_t count)
{
	struct route route = { draw_length(random, family),
			       .hop = FIRST_HOP + (u32)random_below(random, HOPS) };

	random_fill(random, route.address, family);
	if (family == FAMILY_IPV4)
		route.address[0] = (u8)(1 + random_below(random, 223));
	else
		place_ipv6(random, count, route.address);
	splice_address(route.address, family, route.length, (u8[FAMILY_IPV6]){ 0 });
	return route;
}

/* Its bit is also set by a few other prefixes, which are then left out too. */
static bool mark_as_made(u64 *made, size_t bits, const struct route *route)
{
	struct random hash = { route->length };
	u64 bit;

	for (u32 i = 0; i < FAMILY_IPV6; i++)
		hash.state = random_u64(&hash) + route->address[i];
	bit = random_below(&hash, bits);
	if (made[bit / 64] & 1ULL << bit % 64)
		return false;
	made[bit / 64] |= 1ULL << bit % 64;
	return true;
}

struct route *routes_make(enum family family, size_t count)
{
	struct route *routes = calloc(count, sizeof(*routes));
	u64 *made = calloc(count, sizeof(u64));
	struct random random = { count + family };

	if (!routes || !made)
		err(1, "routes");
	for (size_t i = 0; i < count; i += mark_as_made(made, 64 * count, &routes[i]))
		routes[i] = draw_route(&random, family, count);
	free(made);
	return routes;
}

u8 *network_header(const struct kelp_packet *packet, enum family family)
{
	u8 *type = packet->data + (packet->data[12] == 0x81 ? 16 : 12);

	return memcmp(type, family == FAMILY_IPV4 ? "\x08" : "\x86\xdd", 2) ? NULL : type + 2;
}

/* Only the type changes, since routers here read nothing else but the destination. */
static void turn_to_ipv6(const struct kelp_packet *packet)
{
	u8 *ip = network_header(packet, FAMILY_IPV4);

	if (ip && ip + IPV6_HEADER <= packet->data + packet->len) {
		ip[-2] = 0x86;
		ip[-1] = 0xdd;
	}
}

struct kelp_packet *routes_make_packets(enum family family, const struct route *routes,
					size_t route_count, size_t count)
{
	struct kelp_packet *packets = traffic_packets(count);
	struct random random = { count };

	if (!packets)
		err(1, "packets");
	for (size_t i = 0; i < count; i++) {
		struct route to = routes[random_below(&random, route_count)];
		const u32 astray = family == FAMILY_IPV4 ? 0 : 12;
		u8 rest[FAMILY_IPV6], *ip;

		if (family == FAMILY_IPV6 && random_percent(&random, 85))
			turn_to_ipv6(&packets[i]);
		ip = network_header(&packets[i], family);
		if (!ip)
			continue;
		random_fill(&random, rest, sizeof(rest));
		splice_address(to.address, family, random_percent(&random, 80) ? to.length : astray,
			       rest);
		memcpy(ip + (family == FAMILY_IPV4 ? 16 : 24), to.address, family);
	}
	return packets;
}
