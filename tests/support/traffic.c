#include "tests/support/traffic.h"

#include <net/ethernet.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pcap/dlt.h>
#include <stdlib.h>
#include <string.h>

#define SEED 1
#define FIRST_SECOND 1700000000
#define MICROSECONDS_APART 7
#define UNIFORM_LENGTH 500
#define SNAP_LENGTH 262144

struct frame {
	struct random *random;
	u8 *start, *at;
};

static void put(struct frame *frame, u64 value, size_t size)
{
	while (size--)
		*frame->at++ = value >> (8 * size);
}

static void put_random(struct frame *frame, size_t size)
{
	put(frame, random_u64(frame->random), size);
}

static bool chance(const struct frame *frame, unsigned percent)
{
	return random_percent(frame->random, percent);
}

static void put_ipv4_address(struct frame *frame)
{
	static const u32 prefixes[] = { 0xc0a8, 0xac10, 0x0a14, 0xc612, 0x6440 };

	if (chance(frame, 50)) {
		put(frame, 0x0a000001 + random_below(frame->random, 32), 4);
	} else {
		put(frame, random_pick(frame->random, prefixes), 2);
		put_random(frame, 2);
	}
}

static void put_ipv6_address(struct frame *frame)
{
	put(frame, 0x20010db8, 4);
	if (chance(frame, 50)) {
		put(frame, 0, 4);
		put(frame, 1 + random_below(frame->random, 32), 8);
	} else {
		put_random(frame, 4);
		put_random(frame, 8);
	}
}

static void put_ports(struct frame *frame, u16 service)
{
	u32 client = 32768 + random_below(frame->random, 28000);

	put(frame, chance(frame, 50) ? client << 16 | service : (u32)service << 16 | client, 4);
}

static void put_tcp(struct frame *frame)
{
	static const u16 services[] = { 443, 443, 443, 443, 80, 80, 22, 25, 8080, 3306 };
	static const u8 flags[] = {
		TH_ACK,		  TH_ACK, TH_ACK,	   TH_ACK,	    TH_ACK | TH_PUSH,
		TH_ACK | TH_PUSH, TH_SYN, TH_SYN | TH_ACK, TH_FIN | TH_ACK, TH_RST,
	};

	put_ports(frame, random_pick(frame->random, services));
	put_random(frame, 8); /* sequence numbers */
	put(frame, 0x50, 1);
	put(frame, random_pick(frame->random, flags), 1);
	put_random(frame, 2); /* window */
	put(frame, 0, 4);
}

static void put_transport(struct frame *frame, u8 protocol, u32 size)
{
	static const u16 services[] = { 53, 53, 53, 443, 443, 123, 5060, 4500 };

	if (protocol == IPPROTO_TCP) {
		put_tcp(frame);
	} else if (protocol == IPPROTO_UDP) {
		put_ports(frame, random_pick(frame->random, services));
		put(frame, size << 16, 4);
	} else {
		u32 request = protocol == IPPROTO_ICMP ? 8 : 128;
		u32 reply = protocol == IPPROTO_ICMP ? 0 : 129;

		put(frame, (chance(frame, 50) ? request : reply) << 24, 4);
		put_random(frame, 4);
	}
}

/* The transport's part of a frame that should be @length long, after @header more bytes. */
static u32 transport_size(const struct frame *frame, u8 protocol, u32 header, u32 length)
{
	s64 left = (s64)length - (frame->at - frame->start) - header;

	return MAX(left, protocol == IPPROTO_TCP ? 20 : 8);
}

static void put_ipv4(struct frame *frame, u8 protocol, u32 length)
{
	u32 header = chance(frame, 1) ? 24 : 20;
	u32 size = transport_size(frame, protocol, header, length);

	put(frame, 0x4000 | header / 4 << 8, 2);
	put(frame, header + size, 2);
	put_random(frame, 2);
	put(frame, chance(frame, 1) ? 185 : 0x4000, 2); /* a later fragment, or "don't fragment" */
	put(frame, 1 + random_below(frame->random, 128), 1);
	put(frame, protocol << 16, 3);
	put_ipv4_address(frame);
	put_ipv4_address(frame);
	put(frame, 0x94040000, header - 20); /* router alert */
	put_transport(frame, protocol, size);
}

static void put_ipv6(struct frame *frame, u8 protocol, u32 length)
{
	u32 size = transport_size(frame, protocol, 40, length);

	protocol = protocol == IPPROTO_ICMP ? IPPROTO_ICMPV6 : protocol;
	put(frame, 0x60000000 | random_below(frame->random, 1 << 20), 4);
	put(frame, size << 16 | protocol << 8 | 64, 4);
	put_ipv6_address(frame);
	put_ipv6_address(frame);
	put_transport(frame, protocol, size);
}

static void put_arp(struct frame *frame)
{
	put(frame, 0x000108000604, 6);
	put(frame, 1 + chance(frame, 50), 2);
	for (int party = 0; party < 2; party++) {
		put_random(frame, ETH_ALEN);
		put_ipv4_address(frame);
	}
}

static u32 choose_length(struct random *random, enum traffic_sizes sizes)
{
	u64 draw = random_below(random, 100);

	/* Most IPv6 headers do not fit the minimum, so this comes to a quarter with ARP. */
	if (sizes == TRAFFIC_SMALL || draw < 29)
		return ETH_ZLEN;
	if (draw < 50)
		return TRAFFIC_MAX_FRAME;
	return ETH_ZLEN + 1 + random_below(random, draw < 85 ? 200 : 1400);
}

static void put_ethernet(struct frame *frame, u16 type)
{
	put(frame, type == ETH_P_ARP ? UINT64_MAX : 2ULL << 40 | random_below(frame->random, 16),
	    6);
	put(frame, 2ULL << 40 | random_below(frame->random, 16), 6);
	if (chance(frame, 10))
		put(frame, (u32)ETH_P_8021Q << 16 | (100 + random_below(frame->random, 4)), 4);
	put(frame, type, 2);
}

u32 traffic_frame(struct random *random, enum traffic_sizes sizes, u8 bytes[TRAFFIC_MAX_FRAME])
{
	struct frame frame = { .random = random };
	u64 network = random_below(random, 100), transport = random_below(random, 100);
	u8 protocol = transport < 95 ? IPPROTO_UDP : IPPROTO_ICMP;
	u32 length = choose_length(random, sizes);

	frame.start = frame.at = bytes;
	if (transport < 65)
		protocol = IPPROTO_TCP;
	if (network < 70) {
		put_ethernet(&frame, ETH_P_IP);
		put_ipv4(&frame, protocol, length);
	} else if (network < 95) {
		put_ethernet(&frame, ETH_P_IPV6);
		put_ipv6(&frame, protocol, length);
	} else {
		put_ethernet(&frame, ETH_P_ARP);
		put_arp(&frame);
		length = ETH_ZLEN;
	}
	for (u8 *end = bytes + length; frame.at < end;) {
		u64 word = random_u64(random);

		frame.at = mempcpy(frame.at, &word, MIN(sizeof(word), (size_t)(end - frame.at)));
	}
	return frame.at - bytes;
}

static u32 mixed_frame(struct random *random, u8 *bytes)
{
	return traffic_frame(random, TRAFFIC_MIXED, bytes);
}

static u32 uniform_frame(UNUSED struct random *random, u8 *bytes)
{
	static const u8 headers[] = { 2,    0,	 0,    0,	    0,	  1,	2,    0,     0, 0,
				      0,    2,	 0x08, 0,	    0x45, 0,	0x01, 0xe6,  0, 1,
				      0x40, 0,	 64,   IPPROTO_TCP, 0,	  0,	10,   0,     0, 7,
				      192,  168, 0,    1,	    0x9c, 0x40, 0x01, 0xbb,  0, 0,
				      0,    1,	 0,    0,	    0,	  1,	0x50, TH_ACK };

	random_fill(&(struct random){ SEED }, bytes, UNIFORM_LENGTH);
	memcpy(bytes, headers, sizeof(headers));
	return UNIFORM_LENGTH;
}

static struct kelp_packet *make_packets(size_t count, u32 (*make_frame)(struct random *, u8 *))
{
	size_t table_size = ALIGN_UP(count * sizeof(struct kelp_packet), CACHE_LINE);
	struct kelp_packet *packets = aligned_alloc(
		CACHE_LINE, table_size + count * ALIGN_UP(TRAFFIC_MAX_FRAME, CACHE_LINE));
	struct random random = { SEED };
	size_t offset = table_size;

	for (size_t i = 0; packets && i < count; i++) {
		u8 *data = (u8 *)packets + offset;
		u32 length = make_frame(&random, data);

		packets[i] = (struct kelp_packet){
			.data = data,
			.len = length,
			.wire_len = length,
			.time_ns = (FIRST_SECOND * 1000000ULL + i * MICROSECONDS_APART) * 1000,
		};
		offset += ALIGN_UP(length, CACHE_LINE);
	}
	return packets;
}

struct kelp_packet *traffic_packets(size_t count)
{
	return make_packets(count, mixed_frame);
}

struct kelp_packet *traffic_uniform_packets(size_t count)
{
	return make_packets(count, uniform_frame);
}

#define WRITE_WORDS(file, ...) \
	fwrite((const u32[]){ __VA_ARGS__ }, 1, sizeof((const u32[]){ __VA_ARGS__ }), file)

/* Versions and the link type are pairs of 16-bit numbers, here in little-endian order. */
static u64 write_header(FILE *file, enum traffic_format format)
{
	u64 size;

	if (format == TRAFFIC_PCAP)
		return WRITE_WORDS(file, 0xa1b2c3d4, 2 | 4 << 16, 0, 0, SNAP_LENGTH, DLT_EN10MB);
	size = WRITE_WORDS(file, 0x0a0d0d0a, 28, 0x1a2b3c4d, 1, UINT32_MAX, UINT32_MAX, 28);
	return size + WRITE_WORDS(file, 1, 20, DLT_EN10MB, SNAP_LENGTH, 20);
}

/* @frame has room for padding. */
static u64 write_record(FILE *file, enum traffic_format format, u64 microseconds, u8 *frame,
			u32 length)
{
	const u32 padded = ALIGN_UP(length, 4), block_size = 32 + padded;
	u64 size;

	if (format == TRAFFIC_PCAP) {
		size = WRITE_WORDS(file, microseconds / 1000000, microseconds % 1000000, length,
				   length);
		return size + fwrite(frame, 1, length, file);
	}
	memset(frame + length, 0, padded - length);
	WRITE_WORDS(file, 6, block_size, 0, microseconds >> 32, (u32)microseconds, length, length);
	fwrite(frame, 1, padded, file);
	WRITE_WORDS(file, block_size);
	return block_size;
}

u64 traffic_write(FILE *file, enum traffic_format format, enum traffic_sizes sizes, u64 size,
		  u64 limit)
{
	struct random random = { SEED };
	u64 written = write_header(file, format), count = 0;

	for (; written < size && count < limit && !ferror(file); count++) {
		u8 frame[TRAFFIC_MAX_FRAME + 3];
		const u32 length = traffic_frame(&random, sizes, frame);

		written += write_record(file, format,
					FIRST_SECOND * 1000000ULL + count * MICROSECONDS_APART,
					frame, length);
	}
	return count;
}
