#include "expr/lower/names.h"

#include <netdb.h>
#include <netinet/ether.h>
#include <pcap/pcap.h>

#include <pcap/namedb.h> /* which needs the types of pcap.h */

#include "base/characters.h"

enum { MAX_HOST_NAMES = 4096, MAX_HOST_NAME = 253, MAX_LABEL = 63, ENTRY_BYTES = 4096 };

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

static char *text_of(struct compiler *c, const struct token *name)
{
	return arena_printf(&c->arena, "%.*s", (int)(name->size - name->value),
			    c->text->bytes + name->at + name->value);
}

static _Noreturn void fail_unknown(struct compiler *c, const char *what, const struct token *name)
{
	compiler_fail(c, "unknown %s %s", what, token_quote(c, name));
}

u32 resolve_by_system(const char *name, struct host_address *addresses, u32 room)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_protocol = IPPROTO_TCP };
	struct addrinfo *found;
	u32 count = 0;

	if (getaddrinfo(name, NULL, &hints, &found))
		return 0;
	for (const struct addrinfo *at = found; at && count < room; at = at->ai_next) {
		const void *address = at->ai_addr;

		addresses[count].is_ipv6 = at->ai_family == AF_INET6;
		if (at->ai_family == AF_INET6)
			memcpy(addresses[count++].bytes,
			       &((const struct sockaddr_in6 *)address)->sin6_addr, 16);
		else if (at->ai_family == AF_INET)
			memcpy(addresses[count++].bytes,
			       &((const struct sockaddr_in *)address)->sin_addr, 4);
	}
	freeaddrinfo(found);
	return count;
}

/* Whether @name is @least or more short groups of @digits, and then one of anything. */
static bool starts_with_groups(const char *name, const char *digits, size_t width, u32 least)
{
	u32 groups = 0;

	for (size_t size; (size = strspn(name, digits)) && size <= width && name[size] &&
			  strchr(".-", name[size]);
	     name += size + 1)
		groups++;
	return groups >= least && !strpbrk(name, ".-");
}

/* A mistyped address must not leave the machine as a query. No top-level domain is a number. */
static bool is_plainly_a_name(const char *name)
{
	const char *label = name;

	if (strlen(name) > MAX_HOST_NAME || starts_with_groups(name, DIGITS, 3, 3) ||
	    starts_with_groups(name, HEX_DIGITS, 2, 4))
		return false;
	for (const char *at = name;; at++) {
		if (ascii_is_letter(*at) || ascii_is_digit(*at) || *at == '-' || *at == '_')
			continue;
		if ((*at && *at != '.') || at == label || at - label > MAX_LABEL)
			return false;
		if (!*at || !at[1])
			return ascii_is_letter(*label);
		label = at + 1;
	}
}

bool names_host(const struct syntax_node *node)
{
	const struct qualifiers *q = &node->qualifiers;

	return node->kind == SYNTAX_ID && node->first->kind == TOKEN_NAME &&
	       (q->type == ID_GATEWAY ||
		(q->type == ID_HOST && q->protocol != PROTO_LINK && q->protocol != PROTO_DECNET));
}

const struct resolved *name_of_host(struct compiler *c, struct syntax_node *node)
{
	struct host_address addresses[MAX_HOST_ADDRESSES];
	const char *name = text_of(c, node->first);
	struct resolved *resolved;
	u32 count;

	vec_for_each(host, &c->hosts)
		if (!strcmp((*host)->name, name))
			return node->resolved = *host;
	if (!is_plainly_a_name(name))
		compiler_fail(c, "%s is neither an address nor the name of a host",
			      token_quote(c, node->first));
	if (c->hosts.count == MAX_HOST_NAMES)
		compiler_limit(c, "there may be up to %d names of hosts", MAX_HOST_NAMES);
	count = c->request.resolve ? c->request.resolve(name, addresses, ARRAY_SIZE(addresses)) : 0;
	if (!count)
		fail_unknown(c, "host", node->first);
	resolved = arena_alloc(&c->arena, 1, sizeof(*resolved) + count * sizeof(*addresses));
	*resolved = (struct resolved){ name, count };
	vec_push(&c->arena, &c->hosts, resolved);
	memcpy(resolved->addresses, addresses, count * sizeof(*addresses));
	return node->resolved = resolved;
}

/* The lists of stations and nets, too, may be on the network. */
static bool may_look_up(const struct compiler *c, const char *name)
{
	return c->request.resolve == resolve_by_system && is_plainly_a_name(name);
}

void name_of_station(struct compiler *c, const struct token *name, u8 address[6])
{
	const char *text = text_of(c, name);
	struct ether_addr found;

	if (!may_look_up(c, text) || ether_hostton(text, &found))
		fail_unknown(c, "ether host", name);
	memcpy(address, found.ether_addr_octet, sizeof(found.ether_addr_octet));
}

u32 name_of_net(struct compiler *c, const struct token *name)
{
	const char *text = text_of(c, name);
	struct netent entry, *found = NULL;
	char buffer[ENTRY_BYTES];
	int failure;

	if (may_look_up(c, text))
		getnetbyname_r(text, &entry, buffer, sizeof(buffer), &found, &failure);
	if (!found || !found->n_net)
		fail_unknown(c, "network", name);
	return found->n_net;
}

static int find_protocol(const char *name)
{
	struct protoent entry, *found = NULL;
	char buffer[ENTRY_BYTES];

	getprotobyname_r(name, &entry, buffer, sizeof(buffer), &found);
	return found ? found->p_proto : -1;
}

u32 name_of_ip_protocol(struct compiler *c, const struct token *name)
{
	const int number = find_protocol(text_of(c, name));

	if (number < 0 && find_protocol("udp") < 0)
		compiler_stop(c, -ENOENT,
			      "names of protocols need /etc/protocols, which cannot be read; "
			      "use their numbers");
	if (number < 0)
		fail_unknown(c, "ip proto", name);
	return (u32)number;
}

u32 name_of_link_protocol(struct compiler *c, const struct token *name)
{
	const char *text = text_of(c, name);
	const int type = pcap_nametoeproto(text);
	const int number = type == PROTO_UNDEF ? pcap_nametollc(text) : type;

	if (number == PROTO_UNDEF)
		fail_unknown(c, "ether proto", name);
	return (u32)number;
}

static s64 find_service(const char *name, const char *protocol)
{
	struct servent entry, *found = NULL;
	char buffer[ENTRY_BYTES];

	if (*name && !name[strspn(name, DIGITS)])
		return (s64)MIN(strtoull(name, NULL, 10), UINT32_MAX);
	getservbyname_r(name, protocol, &entry, buffer, sizeof(buffer), &found);
	return found ? ntohs((u16)found->s_port) : -1;
}

static struct ports find_port(struct compiler *c, const struct token *name, const char *text)
{
	const s64 tcp = find_service(text, "tcp"), udp = find_service(text, "udp");
	const u32 port = (u32)(tcp < 0 ? udp : tcp);

	if (tcp < 0 && udp < 0)
		fail_unknown(c, "port", name);
	return (struct ports){ port, port, tcp == udp ? 0 : tcp < 0 ? IPPROTO_UDP : IPPROTO_TCP };
}

struct ports name_of_ports(struct compiler *c, const struct token *name, bool is_range)
{
	char *text = text_of(c, name), *dash = strchr(text, '-');
	struct ports first, last;

	if (!is_range)
		return find_port(c, name, text);
	if (!dash)
		fail_unknown(c, "port in range", name);
	*dash = '\0';
	first = find_port(c, name, text);
	last = find_port(c, name, dash + 1);
	return (struct ports){ MIN(first.first, last.first), MAX(first.first, last.first),
			       first.protocol == last.protocol ? first.protocol : 0 };
}
