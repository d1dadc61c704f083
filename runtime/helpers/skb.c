/* The helpers that read and write a socket buffer without resizing it. It is always linear. */
#include <linux/if_packet.h>

#include "runtime/packet.h"

enum { CLOCK_KIND_REALTIME, CLOCK_KIND_MONOTONIC, CLOCK_KIND_TAI };
enum { ECN_NOT_CAPABLE = 0, ECN_CONGESTED = 3 };

static u64 load_bytes(const struct instance *instance, u64 offset, u64 buffer, u32 size)
{
	if (!packet_holds(instance, offset, size))
		return fail_to_fill(buffer, size, -EFAULT);
	memmove(as_pointer(buffer), instance->packet->data + offset, size);
	return 0;
}

DEFINE_HELPER(skb_load_bytes, context, offset, buffer, size)
{
	return load_bytes(instance, (u32)offset, buffer, size);
}

DEFINE_HELPER(skb_load_bytes_relative, context, offset, buffer, size, header)
{
	const u32 start = (u32)header == BPF_HDR_START_NET ? instance->state.network_offset : 0;

	if ((u32)offset > UINT16_MAX || (u32)header > BPF_HDR_START_NET)
		return fail_to_fill(buffer, size, -EFAULT);
	return load_bytes(instance, start + (u32)offset, buffer, size);
}

DEFINE_HELPER(skb_store_bytes, context, offset, buffer, size, flags)
{
	if (flags & ~(u64)(BPF_F_RECOMPUTE_CSUM | BPF_F_INVALIDATE_HASH))
		return -EINVAL;
	if (!packet_holds(instance, (u32)offset, (u32)size))
		return -EFAULT;
	memmove(instance->packet->data + (u32)offset, as_pointer(buffer), (u32)size);
	if (flags & BPF_F_INVALIDATE_HASH)
		skb_forget_hash(instance);
	return 0;
}

DEFINE_HELPER(skb_pull_data, context, size)
{
	return packet_holds(instance, 0, (u32)size) ? 0 : -ENOMEM;
}

DEFINE_HELPER(skb_change_type, context, type)
{
	if ((u32)type > PACKET_OTHERHOST)
		return -EINVAL;
	instance->context.skb.pkt_type = type;
	return 0;
}

DEFINE_HELPER(skb_set_tstamp, context, time, clock)
{
	struct __sk_buff *skb = &instance->context.skb;

	if (!ip_header_size(skb->protocol))
		return -EOPNOTSUPP;
	if ((u32)clock > CLOCK_KIND_TAI || ((u32)clock != CLOCK_KIND_REALTIME && !time))
		return -EINVAL;
	skb->tstamp = time;
	skb->tstamp_type = clock;
	return 0;
}

/* An IP header that lies whole in the packet. */
struct ip_header {
	u8 *bytes; /* NULL if there is none */
	u32 size;  /* without options */
	u32 available;
};

static struct ip_header find_ip_header(const struct instance *instance)
{
	u8 *data = instance->packet->data;
	u32 offset = instance->state.network_offset, size;
	u16 protocol = instance->context.skb.protocol;

	/* The kernel also gives up after eight tags. */
	for (u32 tags = 0; tags < 8 && protocol_is_vlan(protocol); tags++) {
		if (!packet_holds(instance, offset, VLAN_TAG_SIZE))
			break;
		protocol = load_u16(data + offset + 2);
		offset += VLAN_TAG_SIZE;
	}
	size = ip_header_size(protocol);
	if (!size || !packet_holds(instance, offset, size))
		return (struct ip_header){ 0 };
	return (struct ip_header){ data + offset, size, instance->packet->len - offset };
}

DEFINE_HELPER(skb_ecn_set_ce, context)
{
	const struct ip_header ip = find_ip_header(instance);
	const u32 shift = ip.size == IPV6_HEADER_SIZE ? 4 : 0;
	const u32 ecn = ip.bytes ? ip.bytes[1] >> shift & ECN_CONGESTED : ECN_NOT_CAPABLE;

	if (ecn == ECN_NOT_CAPABLE)
		return 0;
	ip.bytes[1] |= ECN_CONGESTED << shift;
	if (ip.size == IPV4_HEADER_SIZE && ecn != ECN_CONGESTED)
		store_u16(ip.bytes + 10,
			  checksum_add(load_u16(ip.bytes + 10), htons(~(ECN_CONGESTED - ecn))));
	return 1;
}

static u64 mix(u64 state, u64 word)
{
	state = (state ^ word) * 0x9e3779b97f4a7c15;
	return state ^ state >> 29;
}

static u64 hash_endpoint(const u8 *address, u32 size, u16 port)
{
	u64 state = mix(size, port);

	for (u32 i = 0; i < size; i += 4)
		state = mix(state, load_u32(address + i));
	return state;
}

/* Like the kernel's, it is the same in both directions; unlike it, it is the same on every run. */
static u32 hash_flow(const struct ip_header *ip)
{
	const bool is_ipv4 = ip->size == IPV4_HEADER_SIZE;
	const u32 address_size = is_ipv4 ? 4 : 16;
	const u8 *source = ip->bytes + (is_ipv4 ? 12 : 8);
	const u32 ports = is_ipv4 ? 4 * (ip->bytes[0] & 0xf) : IPV6_HEADER_SIZE;
	const u8 protocol = ip->bytes[is_ipv4 ? 9 : 6];
	const bool is_fragment = is_ipv4 && (ntohs(load_u16(ip->bytes + 6)) & 0x3fff);
	const bool has_ports =
		(protocol == IPPROTO_TCP || protocol == IPPROTO_UDP || protocol == IPPROTO_SCTP) &&
		!is_fragment && ports + 4 <= ip->available;
	const u64 from =
		hash_endpoint(source, address_size, has_ports ? load_u16(ip->bytes + ports) : 0);
	const u64 to = hash_endpoint(source + address_size, address_size,
				     has_ports ? load_u16(ip->bytes + ports + 2) : 0);

	return mix(from + to, protocol) >> 32;
}

DEFINE_HELPER(get_hash_recalc, context)
{
	struct __sk_buff *skb = &instance->context.skb;

	if (!instance->state.has_hash) {
		const struct ip_header ip = find_ip_header(instance);
		const u32 hash = ip.bytes ? hash_flow(&ip) : mix(1, skb->protocol) >> 32;

		skb->hash = MAX(hash, 1);
		instance->state.has_hash = true;
	}
	return skb->hash;
}

DEFINE_HELPER(set_hash, context, hash)
{
	instance->context.skb.hash = hash;
	instance->state.has_hash = true;
	return 0;
}

DEFINE_HELPER(set_hash_invalid, context)
{
	skb_forget_hash(instance);
	return 0;
}
