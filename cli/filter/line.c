#include "cli/filter/line.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <pcap/pcap.h>
#include <pcap/sll.h>

#include "cli/capture/bytes.h"

#define VLAN_TAG_SIZE 4
#define FAMILY_SIZE 4
#define PORTS_SIZE 4
#define EXTENSION_UNIT 8

/* The captured bytes that are still to be described. */
struct rest {
	const u8 *data;
	size_t size;
};

struct ip_summary {
	int family;
	const u8 *source, *destination;
	u8 protocol;
	bool is_later_fragment;
};

static const char *const protocol_names[256] = {
	[IPPROTO_ICMP] = "ICMP", [IPPROTO_IGMP] = "IGMP", [IPPROTO_TCP] = "TCP",
	[IPPROTO_UDP] = "UDP",	 [IPPROTO_GRE] = "GRE",	  [IPPROTO_ESP] = "ESP",
	[IPPROTO_AH] = "AH",	 [IPPROTO_SCTP] = "SCTP", [IPPROTO_ICMPV6] = "ICMPv6",
};

static void advance(struct rest *rest, size_t size)
{
	size = MIN(size, rest->size);
	rest->data += size;
	rest->size -= size;
}

static bool is_vlan(u16 type)
{
	return type == ETH_P_8021Q || type == ETH_P_8021AD || type == ETH_P_QINQ1;
}

static u16 take_type(struct rest *rest, size_t type_offset, size_t header_size)
{
	u16 type = rest->size >= header_size ? load_be16(rest->data + type_offset) : 0;

	advance(rest, header_size);
	return type;
}

static u16 type_from_ip_version(const struct rest *rest)
{
	u8 version = rest->size ? rest->data[0] >> 4 : 0;

	if (version == 4)
		return ETH_P_IP;
	return version == 6 ? ETH_P_IPV6 : 0;
}

/* Moves past the link's header and returns the EtherType of what follows, or 0. */
static u16 take_link_header(int dlt, struct rest *rest)
{
	switch (dlt) {
	case DLT_EN10MB:
		return take_type(rest, offsetof(struct ether_header, ether_type), ETH_HLEN);
	case DLT_LINUX_SLL:
		return take_type(rest, offsetof(struct sll_header, sll_protocol), SLL_HDR_LEN);
	case DLT_LINUX_SLL2:
		return take_type(rest, offsetof(struct sll2_header, sll2_protocol), SLL2_HDR_LEN);
	case DLT_NULL:
	case DLT_LOOP:
		advance(rest, FAMILY_SIZE);
		return type_from_ip_version(rest);
	case DLT_RAW:
	case DLT_IPV4:
	case DLT_IPV6:
		return type_from_ip_version(rest);
	default:
		return 0;
	}
}

static struct ip_summary take_ipv4(struct rest *rest)
{
	const u8 *header = rest->data;

	advance(rest, MAX((header[0] & 0xfU) * 4, sizeof(struct ip)));
	return (struct ip_summary){
		.family = AF_INET,
		.source = header + offsetof(struct ip, ip_src),
		.destination = header + offsetof(struct ip, ip_dst),
		.protocol = header[offsetof(struct ip, ip_p)],
		.is_later_fragment = load_be16(header + offsetof(struct ip, ip_off)) & IP_OFFMASK,
	};
}

static struct ip_summary take_ipv6(struct rest *rest)
{
	struct ip_summary ip = {
		.family = AF_INET6,
		.source = rest->data + offsetof(struct ip6_hdr, ip6_src),
		.destination = rest->data + offsetof(struct ip6_hdr, ip6_dst),
		.protocol = rest->data[offsetof(struct ip6_hdr, ip6_nxt)],
	};

	advance(rest, sizeof(struct ip6_hdr));
	while (rest->size >= EXTENSION_UNIT && !ip.is_later_fragment) {
		size_t units = 1;

		if (ip.protocol == IPPROTO_FRAGMENT)
			ip.is_later_fragment =
				load16(rest->data + offsetof(struct ip6_frag, ip6f_offlg), false) &
				IP6F_OFF_MASK;
		else if (ip.protocol == IPPROTO_HOPOPTS || ip.protocol == IPPROTO_ROUTING ||
			 ip.protocol == IPPROTO_DSTOPTS)
			units += rest->data[offsetof(struct ip6_ext, ip6e_len)];
		else
			break;
		ip.protocol = rest->data[offsetof(struct ip6_ext, ip6e_nxt)];
		advance(rest, units * EXTENSION_UNIT);
	}
	return ip;
}

static void print_endpoint(int family, const u8 *address, const u8 *port)
{
	char text[INET6_ADDRSTRLEN];

	inet_ntop(family, address, text, sizeof(text));
	if (!port)
		fputs(text, stdout);
	else
		printf(family == AF_INET ? "%s:%u" : "[%s]:%u", text, load_be16(port));
}

static void print_ip(struct ip_summary ip, const struct rest *payload)
{
	bool has_ports = !ip.is_later_fragment && payload->size >= PORTS_SIZE &&
			 (ip.protocol == IPPROTO_TCP || ip.protocol == IPPROTO_UDP ||
			  ip.protocol == IPPROTO_SCTP);

	if (protocol_names[ip.protocol])
		printf("%s ", protocol_names[ip.protocol]);
	else
		printf("proto %u ", ip.protocol);
	print_endpoint(ip.family, ip.source, has_ports ? payload->data : NULL);
	fputs(" > ", stdout);
	print_endpoint(ip.family, ip.destination, has_ports ? payload->data + sizeof(u16) : NULL);
	if (ip.is_later_fragment)
		fputs(" fragment", stdout);
}

static void print_contents(const struct capture_link *link, struct rest rest)
{
	u16 type = take_link_header(link->dlt, &rest);

	for (int tags = 0; tags < 4 && is_vlan(type) && rest.size >= VLAN_TAG_SIZE; tags++) {
		printf("vlan %u ", load_be16(rest.data) & 0xfff);
		type = take_type(&rest, sizeof(u16), VLAN_TAG_SIZE);
	}
	if (type == ETH_P_IP && rest.size >= sizeof(struct ip))
		print_ip(take_ipv4(&rest), &rest);
	else if (type == ETH_P_IPV6 && rest.size >= sizeof(struct ip6_hdr))
		print_ip(take_ipv6(&rest), &rest);
	else if (type == ETH_P_ARP)
		fputs("ARP", stdout);
	else if (type >= ETH_P_802_3_MIN)
		printf("ethertype 0x%04x", type);
	else
		fputs(LINK_NAME(link), stdout);
}

void line_print(struct line_printer *printer, u64 number, const struct capture_link *link,
		const struct kelp_packet *packet)
{
	time_t second = packet->time_ns / NS_PER_SECOND;
	u32 fraction = packet->time_ns % NS_PER_SECOND;
	struct tm local;

	if (second != printer->second || !printer->second_text[0]) {
		printer->second = second;
		strftime(printer->second_text, sizeof(printer->second_text), "%F %T",
			 localtime_r(&second, &local));
	}
	printf("%" PRIu64 " %s.%0*u ", number, printer->second_text, printer->nano ? 9 : 6,
	       printer->nano ? fraction : fraction / 1000);
	print_contents(link, (struct rest){ packet->data, packet->len });
	printf(", length %u\n", packet->wire_len);
}
