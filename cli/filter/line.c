#include "cli/filter/line.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <netinet/if_ether.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <pcap/pcap.h>
#include <pcap/sll.h>

#include "base/encapsulations.h"
#include "cli/capture/framing.h"
#include "cli/filter/hex.h"

enum { PORTS_SIZE = 4, TCP_FLAGS_AT = 13 };

struct line {
	struct writer *out;
	struct line_style *style;
	const u8 *data;
	u32 len;
	/* An IP header is written once the walk has shown what it carries. */
	const u8 *ip;
	bool is_ipv6;
	struct packet_walk payload; /* of that header */
};

static const char *const protocol_names[256] = {
	[IPPROTO_ICMP] = "ICMP",     [IPPROTO_IGMP] = "IGMP", [IPPROTO_IPIP] = "IP",
	[IPPROTO_TCP] = "TCP",	     [IPPROTO_UDP] = "UDP",   [IPPROTO_IPV6] = "IP",
	[IPPROTO_GRE] = "GRE",	     [IPPROTO_ESP] = "ESP",   [IPPROTO_AH] = "AH",
	[IPPROTO_ICMPV6] = "ICMPv6", [IPPROTO_SCTP] = "SCTP",
};

/* NULL unless @size bytes at @offset were captured. */
static const u8 *captured(const struct line *line, u32 offset, u32 size)
{
	return offset <= line->len && size <= line->len - offset ? line->data + offset : NULL;
}

static void put_word(struct writer *out, const char *word)
{
	writer_putc(out, ' ');
	writer_puts(out, word);
}

static void put_number(struct writer *out, const char *word, u32 number)
{
	put_word(out, word);
	writer_putc(out, ' ');
	writer_decimal(out, number);
}

static void put_mac(struct writer *out, const u8 *address)
{
	for (int i = 0; i < ETH_ALEN; i++) {
		writer_putc(out, i ? ':' : ' ');
		hex_put_byte(writer_extend(out, 2), address[i]);
	}
}

static void put_ipv4(struct writer *out, const u8 *address)
{
	for (size_t i = 0; i < sizeof(struct in_addr); i++) {
		writer_putc(out, i ? '.' : ' ');
		writer_decimal(out, address[i]);
	}
}

static void put_endpoint(const struct line *line, const u8 *address, const u8 *port)
{
	char text[INET6_ADDRSTRLEN];

	if (line->is_ipv6) {
		writer_puts(line->out, port ? " [" : " ");
		writer_puts(line->out, inet_ntop(AF_INET6, address, text, sizeof(text)));
		writer_puts(line->out, port ? "]" : "");
	} else {
		put_ipv4(line->out, address);
	}
	if (port) {
		writer_putc(line->out, ':');
		writer_decimal(line->out, load_be16(port));
	}
}

/* In tcpdump's letters. */
static void put_tcp_flags(struct writer *out, u8 flags)
{
	static const char letters[] = "FSRP.UEW";

	writer_puts(out, flags ? ", Flags [" : ", Flags [none");
	for (; flags; flags &= flags - 1)
		writer_putc(out, letters[__builtin_ctz(flags)]);
	writer_putc(out, ']');
}

static void put_ip(struct line *line)
{
	const u8 protocol = (u8)line->payload.key, *flags;
	const bool is_first = key_space(line->payload.key) == KEY_PROTOCOL;
	const bool has_ports = is_first && (protocol == IPPROTO_TCP || protocol == IPPROTO_UDP ||
					    protocol == IPPROTO_SCTP);
	const u8 *ports = has_ports ? captured(line, line->payload.offset, PORTS_SIZE) : NULL;
	const u8 *source = line->ip + (line->is_ipv6 ? offsetof(struct ip6_hdr, ip6_src) :
						       offsetof(struct ip, ip_src));

	if (protocol_names[protocol])
		put_word(line->out, protocol_names[protocol]);
	else
		put_number(line->out, "proto", protocol);
	put_endpoint(line, source, ports);
	put_word(line->out, ">");
	put_endpoint(line,
		     source + (line->is_ipv6 ? sizeof(struct in6_addr) : sizeof(struct in_addr)),
		     ports ? ports + sizeof(u16) : NULL);
	if (!is_first)
		put_word(line->out, "fragment");
	flags = ports ? captured(line, line->payload.offset + TCP_FLAGS_AT, 1) : NULL;
	if (flags && protocol == IPPROTO_TCP && !line->style->is_quiet)
		put_tcp_flags(line->out, *flags);
	line->ip = NULL;
}

static void put_arp(const struct line *line, u32 offset)
{
	const u8 *bytes = captured(line, offset, sizeof(struct ether_arp));
	struct ether_arp arp;

	put_word(line->out, "ARP");
	if (!bytes || line->style->is_quiet)
		return;
	memcpy(&arp, bytes, sizeof(arp));
	if (ntohs(arp.arp_pro) != ETHER_IPV4 || arp.arp_hln != ETH_ALEN ||
	    arp.arp_pln != sizeof(struct in_addr))
		return;
	if (ntohs(arp.arp_op) == ARPOP_REQUEST) {
		put_word(line->out, "who-has");
		put_ipv4(line->out, arp.arp_tpa);
		put_word(line->out, "tell");
		put_ipv4(line->out, arp.arp_spa);
	} else if (ntohs(arp.arp_op) == ARPOP_REPLY) {
		put_ipv4(line->out, arp.arp_spa);
		put_word(line->out, "is-at");
		put_mac(line->out, arp.arp_sha);
	}
}

static void put_ethernet(const struct line *line, u32 offset)
{
	const u8 *header = captured(line, offset, ETH_HLEN);

	if (!header || !line->style->shows_link)
		return;
	put_mac(line->out, header + ETH_ALEN);
	put_word(line->out, ">");
	put_mac(line->out, header);
}

/* Linux allows any bytes in a name but spaces, slashes and colons. */
static const char *interface_name(struct line_style *style, u32 index)
{
	__auto_type known = &style->interfaces[index % LINE_KNOWN_INTERFACES];

	if (known->index != index) {
		known->index = index;
		if (!if_indextoname(index, known->name))
			known->name[0] = '\0';
		for (char *c = known->name; *c; c++)
			if (!isgraph((u8)*c))
				*c = '?';
	}
	return known->name;
}

static void put_cooked(const struct line *line, const struct cooked *cooked)
{
	static const char *const directions[] = {
		[LINUX_SLL_HOST] = "In",      [LINUX_SLL_BROADCAST] = "B",
		[LINUX_SLL_MULTICAST] = "M",  [LINUX_SLL_OTHERHOST] = "P",
		[LINUX_SLL_OUTGOING] = "Out",
	};
	const char *name =
		line->style->is_live ? interface_name(line->style, cooked->interface) : "";

	if (*name)
		put_word(line->out, name);
	else if (cooked->interface)
		put_number(line->out, "ifindex", cooked->interface);
	put_word(line->out,
		 cooked->direction < ARRAY_SIZE(directions) ? directions[cooked->direction] : "?");
	if (line->style->shows_link && cooked->has_source)
		put_mac(line->out, line->data + cooked->source_at);
}

static void put_tag_or_tunnel(const struct line *line, const struct encapsulation *row, u32 offset)
{
	const u8 *header = captured(line, offset, bits_end(row->id));

	if (row->id.bytes && header)
		put_number(line->out, row->name, bits_value(row->id, header));
	else
		put_word(line->out, row->name);
}

/* Returns false if @at is an IP header that is cut off, or too short to be one. */
static bool note_ip(struct line *line, struct packet_walk at)
{
	if (at.key != ETHER_IPV4 && at.key != ETHER_IPV6)
		return true;
	line->is_ipv6 = at.key == ETHER_IPV6;
	line->ip = captured(line, at.offset,
			    line->is_ipv6 ? sizeof(struct ip6_hdr) : sizeof(struct ip));
	if (line->ip && !line->is_ipv6 && (*line->ip & 0xfU) * 4 < sizeof(struct ip))
		line->ip = NULL;
	return line->ip;
}

static bool is_in_ip(u32 key)
{
	return key_space(key) == KEY_PROTOCOL || key_space(key) == KEY_FRAGMENT;
}

/* Writes the headers that the table can pass, and returns the place of the first that it cannot. */
static struct packet_walk put_layers(struct line *line, struct packet_walk walk)
{
	for (;;) {
		const struct packet_walk at = walk;
		const struct encapsulation *row = encapsulation_step(&walk, line->data, line->len);

		if (is_in_ip(at.key))
			line->payload = at;
		if (line->ip && (!row || row->name || key_space(at.key) == KEY_TYPE)) {
			put_ip(line);
			if (!row || line->style->is_quiet)
				return (struct packet_walk){ .key = KEY_NOTHING };
		}
		if (!row || !note_ip(line, at))
			return at;
		if (row->name)
			put_tag_or_tunnel(line, row, at.offset);
		else if (at.key == KEY_ETHERNET)
			put_ethernet(line, at.offset);
	}
}

void line_describe(struct writer *out, struct line_style *style, const struct capture_link *link,
		   const struct kelp_packet *packet)
{
	const struct link_header header = framing_read_header(link->dlt, packet);
	struct line line = { .out = out, .style = style, .data = packet->data, .len = packet->len };
	struct packet_walk end;
	struct cooked cooked;

	if (link->dlt == DLT_EN10MB)
		put_ethernet(&line, 0);
	else if (framing_read_cooked(link->dlt, packet, &cooked))
		put_cooked(&line, &cooked);
	if (header.type == FRAMING_NO_TYPE) {
		put_word(out, LINK_NAME(link));
		return;
	}
	end = put_layers(&line, (struct packet_walk){ .key = header.type, .offset = header.size });
	if (end.key == ETHER_ARP)
		put_arp(&line, end.offset);
	else if (end.key < ETH_P_802_3_MIN)
		put_word(out, "802.3");
	else if (key_space(end.key) == KEY_TYPE)
		writer_printf(out, " ethertype 0x%04x", end.key);
}
