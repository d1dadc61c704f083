#include "fuzz/targets/list_maker.h"

#include <arpa/inet.h>
#include <pcap/dlt.h>
#include <stdlib.h>
#include <string.h>

#define ETHERTYPES 0x0800, 0x86dd, 0x0806
#define IPV6_ADDRESSES "20010db800000000000000000000000120010db8000000000000000000000002"
#define WLAN "0000MMM0000aaaa03000000T"

const struct link list_links[] = {
	{ DLT_EN10MB, "", "MMT", ETHERTYPES },
	{ DLT_EN10MB, "vlan and ", "MM81000005T", ETHERTYPES },
	{ DLT_EN10MB, "mpls and ", "MM884700001140", 0, 0, 0 },
	{ DLT_EN10MB, "pppoes and ", "MM8864110000010040T", 0x21, 0x57, 0 },
	{ DLT_EN10MB, "geneve and ",
	  "MM08004500000000000000401100000102030405060708000117c1000000000000655800000100MMT",
	  ETHERTYPES },
	{ DLT_EN10MB, "vlan and pppoes and mpls and ", "MM88a800058864110000010040028100001140", 0,
	  0, 0 },
	{ DLT_EN10MB, "geneve 1 and ",
	  "MM86dd6000000000001140" IPV6_ADDRESSES "000117c1000000000100T0000010000000000",
	  ETHERTYPES },
	{ DLT_EN10MB, "", "MM0030aaaa03000000T", 0x0800, 0x809b, 0x80f3 },
	{ DLT_IPV4, "", "", 0, 0, 0 },
	{ DLT_NULL, "", "T0000", 0x0200, 0x1c00, 0 },
	{ DLT_LINUX_SLL2, "", "T00000000000200010406M0000", ETHERTYPES },
	{ DLT_PPP, "", "ff03T", 0x21, 0x57, 0x0806 },
	{ DLT_C_HDLC, "mpls and ", "0f00884700001140", 0, 0, 0 },
	{ DLT_IEEE802_11, "vlan and ", "08020000MMM0000aaaa0300000081000005T", ETHERTYPES },
	{ DLT_PPI, "",
	  "00000800690000000803"
	  "0000MMM0000Maaaa03000000T",
	  ETHERTYPES },
	{ DLT_RAW, "", "", 0, 0, 0 },
	{ DLT_LOOP, "", "0000T", 2, 30, 0 },
	{ DLT_LINUX_SLL, "", "000000010006M0000T", ETHERTYPES },
	{ DLT_FDDI, "", "50MMaaaa03000000T", ETHERTYPES },
	{ DLT_IEEE802_11, "", "0802" WLAN, ETHERTYPES },
	{ DLT_IEEE802_11, "", "c4000000MM", 0, 0, 0 },
	{ DLT_IEEE802_11_RADIO, "", "00000800000000000801" WLAN, ETHERTYPES },
};

const size_t list_link_count = ARRAY_SIZE(list_links);

static u32 field_bytes(enum member_kind field)
{
	static const u8 bytes[MEMBER_COUNT] = { 2, 4, 6, 16 };

	return bytes[field];
}

struct list_style list_choose_style(struct choices *choices)
{
	static const char *const protocols[MEMBER_COUNT][4] = {
		[MEMBER_PORT] = { "", "tcp ", "udp ", "sctp " },
		[MEMBER_IPV4] = { "", "", "ip ", "arp " },
		[MEMBER_ETHER] = { "ether ", "ether ", "link ", "wlan " },
		[MEMBER_IPV6] = { "", "", "ip6 ", "ip6 " },
	};
	static const char *const directions[] = {
		"", "", "src ", "dst ", "src or dst ", "dst and src "
	};
	struct list_style kind = { .field = choose_below(choices, MEMBER_COUNT) };

	kind.is_wide = kind.field != MEMBER_ETHER && choose_below(choices, 2);
	kind.protocol = choose_from(choices, protocols[kind.field]);
	kind.direction = choose_from(choices, directions);
	return kind;
}

void list_write_qualifiers(struct list_maker *maker, const struct list_style *kind)
{
	static const char *const types[2][2] = { { "host", "net" }, { "port", "portrange" } };

	fprintf(maker->out, "%s%s%s ", kind->protocol, kind->direction,
		types[kind->field == MEMBER_PORT][kind->is_wide]);
}

/* An earlier member, which @changes one time in that many, from some byte on or in one bit. */
static void draw(struct list_maker *maker, enum member_kind field, u32 changes, u8 *bytes)
{
	struct choices *choices = maker->choices;
	const u32 size = field_bytes(field), known = MIN(maker->written[field], LIST_POOL);
	const u32 at = choose_below(choices, size);

	memcpy(bytes, maker->pools[field][choose_below(choices, known ?: 1)], size);
	if (!choose_rarely(choices, changes))
		return;
	if (choose_below(choices, 2))
		bytes[at] ^= 1 << choose_below(choices, 8);
	else
		choose_fill(choices, bytes + at, size - at);
}

static void write_address(struct list_maker *maker, const struct list_style *kind, const u8 *bytes)
{
	const u32 bits = field_bytes(kind->field) * 8;
	const u32 length = bits - (kind->is_wide ? choose_below(maker->choices, bits * 7 / 8) : 0);
	char text[INET6_ADDRSTRLEN];
	u8 masked[16] = { 0 };

	for (u32 i = 0; i < bits / 8; i++)
		masked[i] = bytes[i] & 0xff00 >> MIN(length - MIN(length, 8 * i), 8);
	fputs(inet_ntop(bits == 32 ? AF_INET : AF_INET6, masked, text, sizeof(text)), maker->out);
	if (kind->is_wide)
		fprintf(maker->out, "/%u", length);
}

void list_write_value(struct list_maker *maker, const struct list_style *kind)
{
	u8 bytes[16] = { 0 };
	u32 port;

	draw(maker, kind->field, 1, bytes);
	memcpy(maker->pools[kind->field][maker->written[kind->field]++ % LIST_POOL], bytes,
	       sizeof(bytes));
	port = bytes[0] << 8 | bytes[1];
	if (kind->field == MEMBER_ETHER)
		fprintf(maker->out, "%x:%02x:%X:%x:%x:%x", bytes[0], bytes[1], bytes[2], bytes[3],
			bytes[4], bytes[5]);
	else if (kind->field != MEMBER_PORT)
		write_address(maker, kind, bytes);
	else if (kind->is_wide)
		fprintf(maker->out, "%u-%u", port, port ^ choose_byte(maker->choices));
	else
		fprintf(maker->out, choose_rarely(maker->choices, 8) ? "%#x" : "%u", port);
}

/* Fills a source and a destination, which are often alike. */
static void draw_pair(struct list_maker *maker, enum member_kind field, u8 *source, u8 *destination)
{
	draw(maker, field, 2, source);
	draw(maker, field, 2, destination);
	if (choose_rarely(maker->choices, 3))
		memcpy(destination, source, field_bytes(field) - choose_below(maker->choices, 2));
}

static u8 *write_link_header(struct list_maker *maker, const char *header, u16 type, u8 *at)
{
	for (; *header; header++) {
		if (*header == 'T') {
			at = mempcpy(at, &(u16){ htons(type) }, sizeof(type));
		} else if (*header != 'M') {
			*at++ = strtoul((char[]){ header[0], header[1], '\0' }, NULL, 16);
			header++;
		} else if (header[1] == 'M') {
			draw_pair(maker, MEMBER_ETHER, at, at + 6);
			at += 12;
			header++;
		} else {
			draw(maker, MEMBER_ETHER, 2, at);
			at += 6;
		}
	}
	return at;
}

u32 list_make_frame(struct list_maker *maker, const struct link *link, u8 frame[LIST_MAX_FRAME])
{
	static const u8 protocols[] = {
		IPPROTO_TCP, IPPROTO_UDP, IPPROTO_SCTP,	  IPPROTO_ICMP,
		IPPROTO_TCP, IPPROTO_UDP, IPPROTO_ICMPV6, IPPROTO_FRAGMENT
	};
	struct choices *choices = maker->choices;
	const u32 family = choose_below(choices, 5) / 2;
	const u16 types[] = { link->ipv4, link->ipv6, link->arp };
	u8 *at = write_link_header(maker, link->header, types[family],
				   memset(frame, 0, LIST_MAX_FRAME));

	if (family == 2) {
		draw_pair(maker, MEMBER_IPV4, at + 14, at + 24);
		return at + 28 - frame;
	}
	if (family == 1) {
		at[0] = 0x60;
		at[6] = choose_from(choices, protocols);
		draw_pair(maker, MEMBER_IPV6, at + 8, at + 24);
		at += 40;
	} else {
		at[0] = 0x45 + choose_rarely(choices, 4);
		at[7] = choose_rarely(choices, 8);
		at[9] = choose_from(choices, protocols);
		draw_pair(maker, MEMBER_IPV4, at + 12, at + 16);
		at += (size_t)at[0] % 16 * 4;
	}
	draw_pair(maker, MEMBER_PORT, at, at + 2);
	choose_fill(choices, at + 4, 12);
	return at + 16 - frame;
}
