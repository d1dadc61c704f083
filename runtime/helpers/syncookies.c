/*
 * SYN cookies. The top byte of one is the minute in which it was made. The rest is a keyed hash
 * of that minute, the addresses, the ports and the client's sequence number, plus the index of
 * a segment size. The key is the handle's seed, so that runs repeat.
 */
#include "base/siphash.h"
#include "runtime/flows/key.h"
#include "runtime/tables/sockets.h"

enum {
	HASH_BITS = 24,
	MINUTES_VALID = 2, /* the current one included */
	SIZE_COUNT = 4,
	SEQUENCE_OFFSET = 4,
	ACKNOWLEDGEMENT_OFFSET = 8,
	LENGTH_OFFSET = 12,
};

#define NS_PER_MINUTE 60000000000ULL

struct family {
	u32 addresses_offset, addresses_size;
	u16 sizes[SIZE_COUNT]; /* that a cookie can hold. The first is also for a SYN with none. */
};

static const struct family ipv4 = { 12, 8, { 536, 1300, 1440, 1460 } };
static const struct family ipv6 = { 8, 32, { 1220, 1420, 1440, 8940 } };

struct segment {
	const struct family *family;
	const u8 *ip, *tcp;
};

static u32 hash_of(const struct instance *instance, const struct segment *segment, u32 sequence,
		   u64 minute)
{
	const struct family *family = segment->family;
	u64 words[6] = { minute, load_u32(segment->tcp) | (u64)sequence << 32 };

	memcpy(&words[2], segment->ip + family->addresses_offset, family->addresses_size);
	return siphash_words(instance->options.seed, 0, words,
			     2 + family->addresses_size / sizeof(u64));
}

/* That of the last such option before any that is malformed, or 0. */
static u16 offered_size(const u8 *tcp, u32 size)
{
	u16 offered = 0;

	for (u32 at = TCP_HEADER_SIZE, length; at < size && tcp[at] != TCPOPT_EOL; at += length) {
		length = 1;
		if (tcp[at] == TCPOPT_NOP)
			continue;
		length = at + 1 < size ? tcp[at + 1] : 0;
		if (length < 2 || at + length > size)
			break;
		if (tcp[at] == TCPOPT_MAXSEG && length == TCPOLEN_MAXSEG)
			offered = ntohs(load_u16(tcp + at + 2)) ?: offered;
	}
	return offered;
}

static bool is_whole_header(const u8 *tcp, u32 size)
{
	return size >= TCP_HEADER_SIZE && size == (tcp[LENGTH_OFFSET] >> 4) * 4U;
}

static u64 make_cookie(const struct instance *instance, struct segment syn, u32 size)
{
	const u64 minute = instance->packet->time_ns / NS_PER_MINUTE;
	u32 index = SIZE_COUNT - 1, hash;
	u16 offered;

	if (!is_whole_header(syn.tcp, size))
		return -EINVAL;
	offered = offered_size(syn.tcp, size);
	while (index && offered < syn.family->sizes[index])
		index--;
	hash = hash_of(instance, &syn, ntohl(load_u32(syn.tcp + SEQUENCE_OFFSET)), minute);
	return (u64)syn.family->sizes[index] << 32 | (u32)minute << HASH_BITS |
	       ((hash + index) & low_mask(HASH_BITS));
}

static bool returns_cookie(const struct instance *instance, struct segment ack)
{
	const u64 now = instance->packet->time_ns / NS_PER_MINUTE;
	const u32 cookie = ntohl(load_u32(ack.tcp + ACKNOWLEDGEMENT_OFFSET)) - 1;
	const u32 sequence = ntohl(load_u32(ack.tcp + SEQUENCE_OFFSET)) - 1;
	const u8 age = now - (cookie >> HASH_BITS);

	return age < MINUTES_VALID && ((cookie - hash_of(instance, &ack, sequence, now - age)) &
				       low_mask(HASH_BITS)) < SIZE_COUNT;
}

static struct segment segment_of(const struct family *family, u64 ip, u64 tcp)
{
	return (struct segment){ family, as_pointer(ip), as_pointer(tcp) };
}

DEFINE_HELPER(tcp_raw_gen_syncookie_ipv4, ip, tcp, size)
{
	return make_cookie(instance, segment_of(&ipv4, ip, tcp), size);
}

DEFINE_HELPER(tcp_raw_gen_syncookie_ipv6, ip, tcp, size)
{
	return make_cookie(instance, segment_of(&ipv6, ip, tcp), size);
}

DEFINE_HELPER(tcp_raw_check_syncookie_ipv4, ip, tcp)
{
	return returns_cookie(instance, segment_of(&ipv4, ip, tcp)) ? 0 : -EACCES;
}

DEFINE_HELPER(tcp_raw_check_syncookie_ipv6, ip, tcp)
{
	return returns_cookie(instance, segment_of(&ipv6, ip, tcp)) ? 0 : -EACCES;
}

/* Sets the family from the IP header, which has at least the size of IPv4's. */
static int choose_family(const struct socket_view *listener, struct segment *segment, u32 ip_size)
{
	switch (*segment->ip >> 4) {
	case 4:
		segment->family = &ipv4;
		return listener->key.is_ipv6 && listener->given.is_ipv6_only ? -EINVAL : 0;
	case 6:
		segment->family = &ipv6;
		return listener->key.is_ipv6 && ip_size >= IPV6_HEADER_SIZE ? 0 : -EINVAL;
	default:
		return -EPROTONOSUPPORT;
	}
}

DEFINE_HELPER(tcp_gen_syncookie, socket, ip, ip_size, tcp, tcp_size)
{
	const struct socket_view *listener = socket_view_of(as_pointer(socket));
	struct segment syn = segment_of(NULL, ip, tcp);
	int err;

	if (!is_whole_header(syn.tcp, tcp_size) || listener->given.state != BPF_TCP_LISTEN ||
	    (syn.tcp[TCP_FLAGS_OFFSET] & (TH_SYN | TH_ACK | TH_FIN | TH_RST)) != TH_SYN ||
	    (u32)ip_size < IPV4_HEADER_SIZE)
		return -EINVAL;
	err = choose_family(listener, &syn, ip_size);
	if (err)
		return err;
	return listener->given.uses_syncookies ? make_cookie(instance, syn, tcp_size) :
						 (u64)-ENOENT;
}

DEFINE_HELPER(tcp_check_syncookie, socket, ip, ip_size, tcp, tcp_size)
{
	const struct socket_view *listener = socket_view_of(as_pointer(socket));
	struct segment ack = segment_of(NULL, ip, tcp);

	if ((u32)tcp_size < TCP_HEADER_SIZE || listener->given.state != BPF_TCP_LISTEN)
		return -EINVAL;
	if ((ack.tcp[TCP_FLAGS_OFFSET] & (TH_SYN | TH_ACK | TH_RST)) != TH_ACK)
		return -ENOENT;
	if ((u32)ip_size < IPV4_HEADER_SIZE)
		return -EINVAL;
	if (!listener->given.uses_syncookies)
		return -ENOENT;
	return choose_family(listener, &ack, ip_size) ?:
		       returns_cookie(instance, ack)  ? 0 :
							-ENOENT;
}
