#include "tests/support/segments.h"

#include <net/ethernet.h>
#include <pcap/pcap.h>

#include "tests/support/test.h"

enum { MAX_HEADERS = 160, PADDING_BYTE = 0xee };

static u8 *put(u8 *at, u64 number, u32 bytes)
{
	while (bytes--)
		*at++ = bytes < sizeof(number) ? number >> 8 * bytes : 0;
	return at;
}

static u8 *put_addresses(u8 *at, const struct segment *segment)
{
	const u32 client = 0x0a000001 + segment->flow / 16;
	const u32 server = segment->is_loopback ? client : 0x0a000100;
	const u32 ends[2] = { client, server };

	for (int i = 0; i < 2; i++) {
		if (segment->is_ipv6)
			at = put(put(at, 0x20010db8, 4), 0, 8);
		at = put(at, ends[i ^ segment->is_reply], 4);
	}
	return at;
}

static u8 protocol_of(const struct segment *segment)
{
	return segment->is_udp ? IPPROTO_UDP : IPPROTO_TCP;
}

static u8 *put_ipv4(u8 *at, const struct segment *segment, u32 carried)
{
	const u32 options = segment->has_options ? 8 : 0;

	at = put(put(at, ETHERTYPE_IP, 2), 0x4500 + (options / 4 << 8), 2);
	at = put(put(at, 20 + options + carried, 2), segment->datagram, 2);
	at = put(at, segment->later_offset ?: segment->datagram ? 0x2000 : 0, 2);
	at = put(put(put(at, 64, 1), protocol_of(segment), 1), 0, 2);
	return put(put_addresses(at, segment), 0x0101010101010101, options);
}

static u8 *put_ipv6(u8 *at, const struct segment *segment, u32 carried)
{
	const u8 after_options = segment->datagram ? IPPROTO_FRAGMENT : protocol_of(segment);

	at = put(put(at, ETHERTYPE_IPV6, 2), 0x60000000, 4);
	at = put(at, carried + (segment->has_options ? 24 : 0) + (segment->datagram ? 8 : 0), 2);
	at = put(put(at, segment->has_options ? IPPROTO_HOPOPTS : after_options, 1), 64, 1);
	at = put_addresses(at, segment);
	if (segment->has_options) {
		at = put(put(at, IPPROTO_DSTOPTS << 24 | 0x000104, 4), 0, 4);
		at = put(put(at, (u32)after_options << 24 | 0x01010c, 4), 0, 12);
	}
	if (!segment->datagram)
		return at;
	at = put(at, protocol_of(segment) << 8, 2);
	return put(put(at, segment->later_offset << 3 | !segment->later_offset, 2),
		   segment->datagram, 4);
}

static u8 *put_transport(u8 *at, const struct segment *segment)
{
	const u16 ports[2] = { CLIENT_PORT + segment->flow % 16, SERVER_PORT };

	at = put(put(at, ports[segment->is_reply], 2), ports[!segment->is_reply], 2);
	if (segment->is_udp)
		return put(put(at, 8 + segment->size, 2), 0, 2);
	at = put(put(at, segment->sequence, 4), segment->acknowledged, 4);
	return put(put(put(at, 0x5000 | segment->flags, 2), UINT16_MAX, 2), 0, 4);
}

struct kelp_packet *packets_add(struct packet_list *list, struct segment segment)
{
	const u32 transport = segment.later_offset ? 0 : segment.is_udp ? 8 : 20;
	u8 *data = malloc(MAX_HEADERS + segment.size), *at;

	if (list->count == list->capacity) {
		list->capacity = 2 * list->capacity + 16;
		list->packets = reallocarray(list->packets, list->capacity, sizeof(*list->packets));
	}
	assert_true(data && list->packets);
	memset(data, PADDING_BYTE, MAX_HEADERS);
	at = put(data, 2, 2 * ETH_ALEN);
	for (size_t i = 0; i < ARRAY_SIZE(segment.vlans) && segment.vlans[i]; i++)
		at = put(put(at, ETHERTYPE_VLAN, 2), segment.vlans[i], 2);
	at = (segment.is_ipv6 ? put_ipv6 : put_ipv4)(at, &segment, transport + segment.size);
	if (transport)
		at = put_transport(at, &segment);
	if (segment.payload)
		memcpy(at, segment.payload, segment.size);
	list->packets[list->count] =
		(struct kelp_packet){ .data = data,
				      .len = MAX(at + segment.size - data, ETH_ZLEN),
				      .time_ns = segment.time_ms * NS_PER_MS };
	return &list->packets[list->count++];
}

void packets_release(struct packet_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->packets[i].data);
	free(list->packets);
	*list = (struct packet_list){ 0 };
}

void packets_save(struct packet_list *list, const char *name)
{
	pcap_t *pcap = pcap_open_dead(DLT_EN10MB, UINT16_MAX);
	pcap_dumper_t *file = pcap_dump_open(pcap, scratch_path(name));

	assert_non_null(file);
	for (size_t i = 0; i < list->count; i++) {
		const struct kelp_packet *packet = &list->packets[i];
		const time_t us = (time_t)(packet->time_ns / 1000);
		const struct pcap_pkthdr header = { { us / 1000000, us % 1000000 },
						    packet->len,
						    packet->len };

		pcap_dump((u8 *)file, &header, packet->data);
	}
	pcap_dump_close(file);
	pcap_close(pcap);
	packets_release(list);
}
