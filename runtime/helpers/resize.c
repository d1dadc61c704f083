/*
 * The helpers that resize a socket buffer. Where the kernel would reallocate
 * one that lacks room, these give -ENOMEM.
 */
#include "runtime/packet.h"

enum {
	MAX_SKB_LENGTH = 16064, /* the kernel's, with 4 KB pages */
	MAX_ROOM_CHANGE = 0xfff,
	HEADER_GROWTH = IPV6_HEADER_SIZE - IPV4_HEADER_SIZE,
};

/* The flags of bpf_skb_adjust_room; the last two are newer than some kernel headers. */
enum {
	ANY_DIRECTION = BPF_F_ADJ_ROOM_FIXED_GSO | BPF_F_ADJ_ROOM_NO_CSUM_RESET,
	ENCAP_L3 = BPF_F_ADJ_ROOM_ENCAP_L3_IPV4 | BPF_F_ADJ_ROOM_ENCAP_L3_IPV6,
	ENCAP_L4 = BPF_F_ADJ_ROOM_ENCAP_L4_GRE | BPF_F_ADJ_ROOM_ENCAP_L4_UDP,
	DECAP_IPV4 = 1 << 7,
	DECAP_IPV6 = 1 << 8,
	DECAP_L3 = DECAP_IPV4 | DECAP_IPV6,
};

/* A packet that is already longer was merged by an offload, and the kernel lets those grow. */
static bool is_too_long(const struct run *run, u64 growth)
{
	return run->packet->len <= MAX_SKB_LENGTH && run->packet->len + growth > MAX_SKB_LENGTH;
}

static int insert_bytes(struct run *run, u32 offset, u32 size)
{
	if (!packet_holds(run, 0, offset) || !packet_has_headroom(run, size))
		return -ENOMEM;
	packet_insert(run, offset, size);
	return 0;
}

static int remove_bytes(struct run *run, u32 offset, u32 size)
{
	if (!packet_holds(run, offset, size))
		return -ENOMEM;
	packet_remove(run, offset, size);
	return 0;
}

DEFINE_HELPER(skb_change_head, context, size, flags)
{
	int err;

	if (flags || (s32)size < 0 || is_too_long(run, (u32)size))
		return -EINVAL;
	err = insert_bytes(run, 0, size);
	if (!err)
		run->state.network_offset += size;
	return err;
}

DEFINE_HELPER(skb_change_tail, context, length, flags)
{
	const s64 change = (s64)(u32)length - run->packet->len;

	if (flags || (u32)length > MAX_SKB_LENGTH || (u32)length < run->state.network_offset)
		return -EINVAL;
	if (run->state.is_encapsulated)
		return -KERNEL_ENOTSUPP;
	if (change > 0 && !packet_has_tailroom(run, change))
		return -ENOMEM;
	packet_move_tail(run, (s32)change);
	return 0;
}

DEFINE_HELPER(skb_change_proto, context, protocol, flags)
{
	const u32 from = ip_header_size(run->context.skb.protocol), to = ip_header_size(protocol);
	const u32 offset = run->state.network_offset;
	int err;

	if (flags)
		return -EINVAL;
	if (!from || !to || from == to)
		return -KERNEL_ENOTSUPP;
	err = to > from ? insert_bytes(run, offset, HEADER_GROWTH) :
			  remove_bytes(run, offset, HEADER_GROWTH);
	if (err)
		return err;
	run->context.skb.protocol = (u16)protocol;
	skb_forget_hash(run);
	return 0;
}

static int check_encapsulation(const struct run *run, u32 size, u64 flags)
{
	const u32 inner_mac_size = flags >> BPF_ADJ_ROOM_ENCAP_L2_SHIFT;

	if ((flags & ENCAP_L3) == ENCAP_L3 || (flags & ENCAP_L4) == ENCAP_L4 ||
	    ((flags & BPF_F_ADJ_ROOM_ENCAP_L2_ETH) && inner_mac_size < ETH_HLEN))
		return -EINVAL;
	if (run->state.is_encapsulated)
		return -EALREADY;
	return inner_mac_size > size ? -EINVAL : 0;
}

static int grow_room(struct run *run, u32 offset, u32 size, u64 flags)
{
	int err;

	if (flags & DECAP_L3)
		return -EINVAL;
	if (is_too_long(run, size))
		return -KERNEL_ENOTSUPP;
	if (!(flags & ENCAP_L3))
		return insert_bytes(run, offset, size);
	err = check_encapsulation(run, size, flags);
	if (!err)
		err = insert_bytes(run, offset, size);
	if (err)
		return err;
	run->state.is_encapsulated = true;
	run->context.skb.protocol =
		htons(flags & BPF_F_ADJ_ROOM_ENCAP_L3_IPV6 ? ETH_P_IPV6 : ETH_P_IP);
	return 0;
}

static int shrink_room(struct run *run, u32 offset, u32 size, u64 flags)
{
	u16 protocol = run->context.skb.protocol;
	int err;

	if ((flags & DECAP_L3) == DECAP_L3)
		return -EINVAL;
	if (flags & DECAP_L3)
		protocol = htons(flags & DECAP_IPV6 ? ETH_P_IPV6 : ETH_P_IP);
	if (!packet_holds(run, run->state.network_offset, size + ip_header_size(protocol)))
		return -KERNEL_ENOTSUPP;
	if (flags & ~(u64)(ANY_DIRECTION | DECAP_L3))
		return -EINVAL;
	err = remove_bytes(run, offset, size);
	if (!err)
		run->context.skb.protocol = protocol;
	return err;
}

DEFINE_HELPER(skb_adjust_room, context, delta, mode, flags)
{
	const u64 known_flags = ANY_DIRECTION | ENCAP_L3 | ENCAP_L4 | DECAP_L3 |
				BPF_F_ADJ_ROOM_ENCAP_L2_ETH |
				BPF_F_ADJ_ROOM_ENCAP_L2(BPF_ADJ_ROOM_ENCAP_L2_MASK);
	const u32 header_size = ip_header_size(run->context.skb.protocol);
	const u32 offset =
		run->state.network_offset + ((u32)mode == BPF_ADJ_ROOM_NET ? header_size : 0);
	const s32 change = (s32)delta;
	int err;

	if (flags & ~known_flags)
		return -EINVAL;
	if (change < -MAX_ROOM_CHANGE || change > MAX_ROOM_CHANGE)
		return -EFAULT;
	if (!header_size || (u32)mode > BPF_ADJ_ROOM_MAC)
		return -KERNEL_ENOTSUPP;
	err = change < 0 ? shrink_room(run, offset, -change, flags) :
			   grow_room(run, offset, change, flags);
	if (!err && !(flags & BPF_F_ADJ_ROOM_NO_CSUM_RESET))
		run->state.verified_checksums = 0;
	return err;
}

static void hold_tag(struct __sk_buff *skb, u16 protocol, u16 tci)
{
	skb->vlan_present = protocol != 0;
	skb->vlan_proto = protocol;
	skb->vlan_tci = tci;
}

DEFINE_HELPER(skb_vlan_push, context, protocol, tci)
{
	struct __sk_buff *skb = &run->context.skb;

	if (!packet_holds(run, 0, ETH_HLEN) || !packet_has_headroom(run, VLAN_TAG_SIZE))
		return -ENOMEM;
	if (skb->vlan_present) {
		packet_insert_tag(run);
		skb->protocol = skb->vlan_proto;
	}
	hold_tag(skb, protocol_is_vlan(protocol) ? (u16)protocol : htons(ETH_P_8021Q), tci);
	return 0;
}

/* Takes the outermost tag out of the frame, and holds it in the context. */
static int lift_tag(struct run *run)
{
	struct __sk_buff *skb = &run->context.skb;

	if (!packet_holds(run, ETH_HLEN, VLAN_TAG_SIZE))
		return -ENOMEM;
	hold_tag(skb, skb->protocol, ntohs(load_u16(run->packet->data + ETH_HLEN)));
	packet_remove(run, ETHERTYPE_OFFSET, VLAN_TAG_SIZE);
	skb->protocol = packet_protocol(run->packet);
	run->state.network_offset =
		MAX(run->state.network_offset, ETH_HLEN + VLAN_TAG_SIZE) - VLAN_TAG_SIZE;
	return 0;
}

/* The kernel moves the next tag, if there is one, into the place of the one that goes. */
DEFINE_HELPER(skb_vlan_pop, context)
{
	struct __sk_buff *skb = &run->context.skb;

	if (!skb->vlan_present && protocol_is_vlan(skb->protocol) && lift_tag(run))
		return -ENOMEM;
	hold_tag(skb, 0, 0);
	return protocol_is_vlan(skb->protocol) ? lift_tag(run) : 0;
}
