#include "cli/capture/framing.h"

#include <net/ethernet.h>
#include <pcap/pcap.h>
#include <pcap/nflog.h>
#include <pcap/sll.h>
#include <sys/socket.h>

#include "base/encapsulations.h"

#define TYPE_AT offsetof(struct ether_header, ether_type)

enum { TAG_SIZE = 4, FRAME_RELAY_SIZE = 4, FRAME_RELAY_UI = 0x03 };

struct framing {
	int dlt;
	struct link_header (*read)(const struct framing *framing, const struct kelp_packet *packet);
	u8 size, type_at; /* of a header that has an EtherType */
	u8 ipv4, ipv6;	  /* in any other, the byte that stands for each */
};

static struct link_header without_type(u32 size)
{
	return (struct link_header){ .size = size, .type = FRAMING_NO_TYPE };
}

static struct link_header read_ether_type(const struct framing *framing,
					  const struct kelp_packet *packet)
{
	u16 type;

	if (packet->len < framing->size)
		return without_type(packet->len);
	type = load_be16(packet->data + framing->type_at);
	if (type < ETH_P_802_3_MIN && framing->dlt != DLT_EN10MB)
		type = FRAMING_NO_TYPE;
	return (struct link_header){ framing->size, type, framing->type_at };
}

/* Where Linux has numbers of its own for 802.3 frames, Ethernet has their length. */
static struct link_header read_cooked(const struct framing *framing,
				      const struct kelp_packet *packet)
{
	struct link_header header = read_ether_type(framing, packet);
	const u16 protocol =
		header.size == framing->size ? load_be16(packet->data + header.type_at) : 0;

	if (protocol == LINUX_SLL_P_802_2 || protocol == LINUX_SLL_P_802_3)
		header.type = MIN(MAX(packet->wire_len, packet->len) - header.size, ETH_DATA_LEN);
	return header;
}

static struct link_header walk_to_type(u32 key, const struct kelp_packet *packet)
{
	struct packet_walk walk = { .key = key };

	while (key_space(walk.key) != KEY_TYPE)
		if (!encapsulation_step(&walk, packet->data, packet->len))
			return without_type(walk.offset);
	return (struct link_header){ walk.offset, walk.key, walk.offset - !!walk.offset };
}

static struct link_header read_by_table(const struct framing *framing,
					const struct kelp_packet *packet)
{
	return walk_to_type(key_of_link(framing->dlt), packet);
}

static struct link_header read_loopback(const struct framing *framing,
					const struct kelp_packet *packet)
{
	struct link_header header = read_by_table(framing, packet);

	if (header.size && packet->data[0])
		header.type_at = 0;
	return header;
}

static struct link_header read_ppp(UNUSED const struct framing *framing,
				   const struct kelp_packet *packet)
{
	return walk_to_type(KEY_PPP, packet);
}

static struct link_header by_code(const struct framing *framing, const struct kelp_packet *packet,
				  u32 size, u32 type_at)
{
	const u8 code = packet->data[type_at];

	if (code != framing->ipv4 && code != framing->ipv6)
		return without_type(size);
	return (struct link_header){ size, code == framing->ipv4 ? ETHER_IPV4 : ETHER_IPV6,
				     type_at };
}

/* After an address of two bytes comes RFC 2427's control byte and NLPID, or Cisco's EtherType. */
static struct link_header read_frame_relay(const struct framing *framing,
					   const struct kelp_packet *packet)
{
	u16 type;

	if (packet->len < FRAME_RELAY_SIZE || !(packet->data[1] & 1))
		return without_type(0);
	type = load_be16(packet->data + 2);
	if (type >> 8 == FRAME_RELAY_UI)
		return by_code(framing, packet, FRAME_RELAY_SIZE, 3);
	return (struct link_header){ FRAME_RELAY_SIZE,
				     type >= ETH_P_802_3_MIN ? type : FRAMING_NO_TYPE, 0 };
}

/* The packet is the last attribute. link_import() has put their headers in our byte order. */
static struct link_header read_nflog(const struct framing *framing,
				     const struct kelp_packet *packet)
{
	nflog_tlv_t attribute;

	for (size_t at = sizeof(nflog_hdr_t); at + sizeof(attribute) <= packet->len;
	     at += ALIGN_UP(MAX(attribute.tlv_length, sizeof(attribute)), sizeof(attribute))) {
		memcpy(&attribute, packet->data + at, sizeof(attribute));
		if (attribute.tlv_type == NFULA_PAYLOAD)
			return by_code(framing, packet, at + sizeof(attribute), 0);
	}
	return without_type(packet->len);
}

static const struct framing framings[] = {
	{ DLT_EN10MB, read_ether_type, .size = ETH_HLEN, .type_at = TYPE_AT },
	{ DLT_LINUX_SLL2, read_cooked, .size = SLL2_HDR_LEN,
	  .type_at = offsetof(struct sll2_header, sll2_protocol) },
	{ DLT_LINUX_SLL, read_cooked, .size = SLL_HDR_LEN,
	  .type_at = offsetof(struct sll_header, sll_protocol) },
	{ DLT_RAW, .read = read_by_table },
	{ DLT_IPV4, .read = read_by_table },
	{ DLT_IPV6, .read = read_by_table },
	{ DLT_NULL, read_loopback, .ipv4 = 2, .ipv6 = 24 },
	{ DLT_LOOP, read_loopback, .ipv4 = 2, .ipv6 = 24 },
	{ DLT_PPP, read_ppp, .ipv4 = 0x21, .ipv6 = 0x57 },
	{ DLT_PPP_SERIAL, read_ppp, .ipv4 = 0x21, .ipv6 = 0x57 },
	{ DLT_C_HDLC, read_ether_type, .size = 4, .type_at = 2 },
	{ DLT_FRELAY, read_frame_relay, .ipv4 = 0xcc, .ipv6 = 0x8e },
	{ DLT_IPOIB, read_ether_type, .size = 44, .type_at = 40 },
	{ DLT_NFLOG, read_nflog, .ipv4 = AF_INET, .ipv6 = AF_INET6 },
};

static const struct framing *framing_of(int dlt)
{
	for (size_t i = 0; i < ARRAY_SIZE(framings); i++)
		if (framings[i].dlt == dlt)
			return &framings[i];
	return NULL;
}

bool framing_fits(int dlt)
{
	return framing_of(dlt);
}

struct link_header framing_read_header(int dlt, const struct kelp_packet *packet)
{
	const struct framing *framing = framing_of(dlt);

	return framing ? framing->read(framing, packet) : without_type(0);
}

bool framing_read_cooked(int dlt, const struct kelp_packet *packet, struct cooked *cooked)
{
	const u8 *data = packet->data;

	if (dlt == DLT_LINUX_SLL2 && packet->len >= SLL2_HDR_LEN)
		*cooked = (struct cooked){
			.direction = data[offsetof(struct sll2_header, sll2_pkttype)],
			.interface = load_be32(data + offsetof(struct sll2_header, sll2_if_index)),
			.source_at = offsetof(struct sll2_header, sll2_addr),
			.has_source = data[offsetof(struct sll2_header, sll2_halen)] == ETH_ALEN,
		};
	else if (dlt == DLT_LINUX_SLL && packet->len >= SLL_HDR_LEN)
		*cooked = (struct cooked){
			.direction = load_be16(data + offsetof(struct sll_header, sll_pkttype)),
			.source_at = offsetof(struct sll_header, sll_addr),
			.has_source = load_be16(data + offsetof(struct sll_header, sll_halen)) ==
				      ETH_ALEN,
		};
	else
		return false;
	return true;
}

static void make_up_addresses(int dlt, const struct kelp_packet *packet, u8 *to)
{
	struct cooked cooked;

	memset(to, 0, TYPE_AT);
	if (!framing_read_cooked(dlt, packet, &cooked))
		return;
	if (cooked.direction == LINUX_SLL_BROADCAST)
		memset(to, 0xff, ETH_ALEN);
	else if (cooked.direction == LINUX_SLL_MULTICAST)
		to[0] = 1;
	if (cooked.has_source)
		memcpy(to + ETH_ALEN, packet->data + cooked.source_at, ETH_ALEN);
}

void framing_wrap(int dlt, const struct kelp_packet *packet, u8 *to, struct kelp_packet *frame)
{
	struct link_header header = { 0 };
	u32 added = 0;

	if (dlt != DLT_EN10MB) {
		header = framing_read_header(dlt, packet);
		added = ETH_HLEN;
		make_up_addresses(dlt, packet, to);
		store_be16(to + TYPE_AT, header.type);
	}
	memcpy(to + added, packet->data + header.size, packet->len - header.size);
	*frame = *packet;
	frame->data = to;
	frame->wire_len =
		MIN((u64)MAX(frame->wire_len, frame->len) - header.size + added, UINT32_MAX);
	frame->len += added - header.size;
}

static bool is_ip(u16 type)
{
	return type == ETHER_IPV4 || type == ETHER_IPV6;
}

/* Makes @bytes, a copy of the header @old, announce @type. */
static bool put_type(const struct framing *framing, struct link_header old, u8 *bytes, u16 type)
{
	const bool is_length = type < ETH_P_802_3_MIN;

	if (type == old.type || (is_length && old.type < ETH_P_802_3_MIN))
		return true;
	if (framing->size) {
		if (old.size < framing->size || (is_length && framing->read != read_cooked))
			return false;
		store_be16(bytes + old.type_at, is_length ? LINUX_SLL_P_802_2 : type);
		return true;
	}
	if (!is_ip(type) || !is_ip(old.type))
		return false;
	if (!framing->ipv4)
		return framing->dlt == DLT_RAW;
	if (framing->dlt == DLT_FRELAY && bytes[2] != FRAME_RELAY_UI)
		store_be16(bytes + 2, type);
	else
		bytes[old.type_at] = type == ETHER_IPV4 ? framing->ipv4 : framing->ipv6;
	return true;
}

/* Returns where the payload starts in @frame, or 0 if the header can announce none of its types. */
static u32 adopt_type(const struct framing *framing, struct link_header old, u8 *bytes,
		      const struct kelp_packet *frame)
{
	for (u32 at = ETH_HLEN; at <= frame->len; at += TAG_SIZE) {
		const u16 type = load_be16(frame->data + at - sizeof(type));

		if (put_type(framing, old, bytes, type))
			return at;
		if (!key_is_vlan(type))
			break;
	}
	return 0;
}

/* The attribute that holds the packet gives its length, and is padded. */
static void resize_nflog(struct bytes *packet, u32 header_size)
{
	const size_t at = header_size - sizeof(nflog_tlv_t);
	const size_t padding = -packet->size % sizeof(nflog_tlv_t);

	store16(packet->data + at, MIN(packet->size - at, UINT16_MAX), false);
	memset(bytes_extend(packet, padding), 0, padding);
}

bool framing_unwrap(int dlt, const struct kelp_packet *original, struct kelp_packet *frame,
		    bool is_trimmed, struct bytes *buffer)
{
	const struct framing *framing = framing_of(dlt);
	const struct link_header old = framing->read(framing, original);
	u32 payload = frame->len;
	struct cooked cooked;

	buffer->size = 0;
	bytes_append(buffer, original->data, old.size);
	/* A socket filter may keep less than a header, but cannot have changed it. */
	if (frame->len >= ETH_HLEN) {
		payload = adopt_type(framing, old, buffer->data, frame);
		if (!payload)
			return false;
		if (framing_read_cooked(dlt, original, &cooked) && cooked.has_source)
			memcpy(buffer->data + cooked.source_at, frame->data + ETH_ALEN, ETH_ALEN);
	}
	bytes_append(buffer, frame->data + payload, frame->len - payload);
	if (dlt == DLT_NFLOG && is_ip(old.type) && buffer->size != original->len && !is_trimmed)
		resize_nflog(buffer, old.size);
	frame->data = buffer->data;
	frame->len = buffer->size;
	return true;
}
