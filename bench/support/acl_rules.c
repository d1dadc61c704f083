#include "bench/support/acl_rules.h"

#include <arpa/inet.h>
#include <err.h>
#include <stdlib.h>

#include "tests/support/traffic.h"

enum { TEXT_BYTES = 128, ETHERNET = 14 };

const char *const acl_style_names[ACL_STYLES] = { "scattered", "campus", "firewall", "wide" };

static u32 host_bits(u32 length)
{
	return (u32)(BIT(32 - length) - 1);
}

static struct acl_net net_within(struct random *random, struct acl_net outer, u32 least, u32 most)
{
	const u32 length = least + (u32)random_below(random, most - least + 1);
	const u32 address = outer.address | ((u32)random_u64(random) & host_bits(outer.length));

	return (struct acl_net){ address & ~host_bits(length), length };
}

/* A site, one of its subnets or one of their hosts. Each is made from its number. */
static struct acl_net net_of_pool(struct random *random, size_t rules, u64 seed)
{
	static const u32 lengths[] = { 16, 24, 32 };
	const u64 depth = random_below(random, 6);
	struct random path = { seed + random_below(random, 4 + rules / 50) };
	struct acl_net net = { 0 };

	for (u32 level = 0; level <= depth && level < ARRAY_SIZE(lengths); level++) {
		net = net_within(&path, net, lengths[level], lengths[level]);
		path.state += random_below(random, 6);
	}
	return net;
}

static struct acl_net make_net(struct random *random, enum acl_style style, size_t rules, u64 seed)
{
	static const struct acl_net any, campus = { 10U << 24, 8 };

	switch (style) {
	case ACL_SCATTERED:
		return net_within(random, any, 8, 32);
	case ACL_CAMPUS:
		return net_within(random, campus, 16, 28);
	case ACL_FIREWALL:
		return random_percent(random, 33) ? any : net_of_pool(random, rules, seed);
	default:
		return net_within(random, any, 1, 6);
	}
}

static void choose_ports(struct random *random, enum acl_style style, struct acl_rule *rule)
{
	static const u16 services[] = { 22, 25, 53, 80, 123, 443, 993, 3306, 5432, 8080 };
	const u32 first = (u32)random_below(random, BIT(16));
	u32 width = (u32)random_below(random, style == ACL_SCATTERED ? 1000 : BIT(16) - first);

	rule->first_port = (u16)first;
	if (style == ACL_FIREWALL && random_percent(random, 85)) {
		width = 0;
		if (rule->source.length + rule->destination.length && random_percent(random, 70))
			rule->first_port = random_pick(random, services);
	} else if (style == ACL_FIREWALL) {
		width %= 100;
	}
	rule->last_port = (u16)MIN(rule->first_port + width, UINT16_MAX);
}

static void *must_have(void *memory)
{
	if (!memory)
		err(1, "rules");
	return memory;
}

struct acl_rule *acl_make_rules(enum acl_style style, size_t count, u64 seed)
{
	struct acl_rule *rules = must_have(calloc(count, sizeof(*rules)));
	struct random random = { seed };

	for (struct acl_rule *rule = rules; rule < rules + count; rule++) {
		rule->source = make_net(&random, style, count, seed);
		rule->destination = make_net(&random, style, count, seed);
		rule->protocol = random_percent(&random, 70) ? IPPROTO_TCP : IPPROTO_UDP;
		choose_ports(&random, style, rule);
	}
	return rules;
}

static char *print_net(char *text, const char *side, struct acl_net net)
{
	if (!net.length)
		return text;
	return text + sprintf(text, "%s net %s/%u and ", side,
			      inet_ntoa((struct in_addr){ htonl(net.address) }), net.length);
}

const char **acl_expressions(const struct acl_rule *rules, size_t count)
{
	const char **texts = (const char **)must_have(calloc(count, sizeof(char *) + TEXT_BYTES));

	for (size_t i = 0; i < count; i++) {
		const struct acl_rule *rule = &rules[i];
		char *text = (char *)(texts + count) + i * TEXT_BYTES;

		texts[i] = text;
		text = print_net(print_net(text, "src", rule->source), "dst", rule->destination);
		sprintf(text, "%s%s dst portrange %u-%u",
			rule->source.length + rule->destination.length ? "" : "ip and ",
			rule->protocol == IPPROTO_TCP ? "tcp" : "udp", rule->first_port,
			rule->last_port);
	}
	return texts;
}

static void aim(struct random *random, const struct acl_rule *rule, u8 *ip)
{
	const u32 addresses[] = { htonl(net_within(random, rule->source, 32, 32).address),
				  htonl(net_within(random, rule->destination, 32, 32).address) };
	const u16 port =
		htons((u16)(rule->first_port +
			    random_below(random, rule->last_port - rule->first_port + 1U)));

	ip[9] = rule->protocol;
	memcpy(ip + 12, addresses, sizeof(addresses));
	memcpy(ip + (size_t)(ip[0] & 15) * 4 + 2, &port, sizeof(port));
}

struct kelp_packet *acl_make_packets(const struct acl_rule *rules, size_t rule_count, size_t count)
{
	struct kelp_packet *packets = must_have(traffic_packets(count));
	struct random random = { count };

	for (size_t i = 0; i < count; i++) {
		u8 *ip = packets[i].data + ETHERNET;

		if (!memcmp(ip - 2, "\x08", 2) && ip[9] != IPPROTO_ICMP &&
		    random_percent(&random, 50))
			aim(&random, &rules[random_below(&random, rule_count)], ip);
	}
	return packets;
}
