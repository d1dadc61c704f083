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
static bool is_too_long(const struct instance *instance, u64 growth)
{
	return instance->packet->len <= MAX_SKB_LENGTH &&
	       instance->packet->len + growth > MAX_SKB_LENGTH;
}

static int insert_bytes(struct instance *instance, u32 offset, u32 size)
{
	if (!packet_holds(instance, 0, offset) || !packet_has_headroom(instance, size))
		return -ENOMEM;
	packet_insert(instance, offset, size);
	return 0;
}

static int remove_bytes(struct instance *instance, u32 offset, u32 size)
{
	if (!packet_holds(instance, offset, size))
		return -ENOMEM;
	packet_remove(instance, offset, size);
	return 0;
}

DEFINE_HELPER(skb_change_head, context, size, flags)
{
	int err;

	if (flags || (s32)size < 0 || is_too_long(instance, (u32)size))
		return -EINVAL;
	err = insert_bytes(instance, 0, size);
	if (!err)
		instance->state.network_offset += size;
	return err;
}

DEFINE_HELPER(skb_change_tail, context, length, flags)
{
	const s64 change = (s64)(u32)length - instance->packet->len;

	if (flags || (u32)length > MAX_SKB_LENGTH || (u32)length < instance->state.network_offset)
		return -EINVAL;
	if (instance->state.is_encapsulated)
		return -KERNEL_ENOTSUPP;
	if (change > 0 && !packet_has_tailroom(instance, change))
		return -ENOMEM;
	packet_move_tail(instance, (s32)change);
	if (instance->context.skb.gso_size)
		instance->context.skb.gso_size = instance->context.skb.gso_segs = 0;
	return 0;
}

DEFINE_HELPER(skb_change_proto, context, protocol, flags)
{
	const u32 from = ip_header_size(instance->context.skb.protocol),
		  to = ip_header_size(protocol);
	const u32 offset = instance->state.network_offset;
	int err;

	if (flags)
		return -EINVAL;
	if (!from || !to || from == to)
		return -KERNEL_ENOTSUPP;
	err = to > from ? insert_bytes(instance, offset, HEADER_GROWTH) :
			  remove_bytes(instance, offset, HEADER_GROWTH);
	if (err)
		return err;
	instance->context.skb.protocol = (u16)protocol;
	skb_forget_hash(instance);
	return 0;
}

static int check_encapsulation(const struct instance *instance, u32 size, u64 flags)
{
	const u32 inner_mac_size = flags >> BPF_ADJ_ROOM_ENCAP_L2_SHIFT;

	if ((flags & ENCAP_L3) == ENCAP_L3 || (flags & ENCAP_L4) == ENCAP_L4 ||
	    ((flags & BPF_F_ADJ_ROOM_ENCAP_L2_ETH) && inner_mac_size < ETH_HLEN))
		return -EINVAL;
	if (instance->state.is_encapsulated)
		return -EALREADY;
	return inner_mac_size > size ? -EINVAL : 0;
}

static int grow_room(struct instance *instance, u32 offset, u32 size, u64 flags)
{
	int err;

	if (flags & DECAP_L3)
		return -EINVAL;
	if (is_too_long(instance, size))
		return -KERNEL_ENOTSUPP;
	if (!(flags & ENCAP_L3))
		return insert_bytes(instance, offset, size);
	err = check_encapsulation(instance, size, flags);
	if (!err)
		err = insert_bytes(instance, offset, size);
	if (err)
		return err;
	instance->state.is_encapsulated = true;
	instance->context.skb.protocol =
		htons(flags & BPF_F_ADJ_ROOM_ENCAP_L3_IPV6 ? ETH_P_IPV6 : ETH_P_IP);
	return 0;
}

static int shrink_room(struct instance *instance, u32 offset, u32 size, u64 flags)
{
	u16 protocol = instance->context.skb.protocol;
	int err;

	if ((flags & DECAP_L3) == DECAP_L3)
		return -EINVAL;
	if (flags & DECAP_L3)
		protocol = htons(flags & DECAP_IPV6 ? ETH_P_IPV6 : ETH_P_IP);
	if (!packet_holds(instance, instance->state.network_offset,
			  size + ip_header_size(protocol)))
		return -KERNEL_ENOTSUPP;
	if (flags & ~(u64)(ANY_DIRECTION | DECAP_L3))
		return -EINVAL;
	err = remove_bytes(instance, offset, size);
	if (!err)
		instance->context.skb.protocol = protocol;
	return err;
}

DEFINE_HELPER(skb_adjust_room, context, delta, mode, flags)
{
	const u64 known_flags = ANY_DIRECTION | ENCAP_L3 | ENCAP_L4 | DECAP_L3 |
				BPF_F_ADJ_ROOM_ENCAP_L2_ETH |
				BPF_F_ADJ_ROOM_ENCAP_L2(BPF_ADJ_ROOM_ENCAP_L2_MASK);
	const u32 header_size = ip_header_size(instance->context.skb.protocol);
	const u32 offset =
		instance->state.network_offset + ((u32)mode == BPF_ADJ_ROOM_NET ? header_size : 0);
	const s32 change = (s32)delta;
	int err;

	if (flags & ~known_flags)
		return -EINVAL;
	if (change < -MAX_ROOM_CHANGE || change > MAX_ROOM_CHANGE)
		return -EFAULT;
	if (!header_size || (u32)mode > BPF_ADJ_ROOM_MAC)
		return -KERNEL_ENOTSUPP;
	err = change < 0 ? shrink_room(instance, offset, -change, flags) :
			   grow_room(instance, offset, change, flags);
	if (!err && !(flags & BPF_F_ADJ_ROOM_NO_CSUM_RESET))
		instance->state.verified_checksums = 0;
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
	struct __sk_buff *skb = &instance->context.skb;

	if (!packet_holds(instance, 0, ETH_HLEN) || !packet_has_headroom(instance, VLAN_TAG_SIZE))
		return -ENOMEM;
	if (skb->vlan_present) {
		packet_insert_tag(instance);
		skb->protocol = skb->vlan_proto;
	}
	hold_tag(skb, protocol_is_vlan(protocol) ? (u16)protocol : htons(ETH_P_8021Q), tci);
	return 0;
}

/* Takes the outermost tag out of the frame, and holds it in the context. */
static int lift_tag(struct instance *instance)
{
	struct __sk_buff *skb = &instance->context.skb;

	if (!packet_holds(instance, ETH_HLEN, VLAN_TAG_SIZE))
		return -ENOMEM;
	hold_tag(skb, skb->protocol, ntohs(load_u16(instance->packet->data + ETH_HLEN)));
	packet_remove(instance, ETHERTYPE_OFFSET, VLAN_TAG_SIZE);
	skb->protocol = packet_protocol(instance->packet);
	instance->state.network_offset =
		MAX(instance->state.network_offset, ETH_HLEN + VLAN_TAG_SIZE) - VLAN_TAG_SIZE;
	return 0;
}

/* The kernel moves the next tag, if there is one, into the place of the one that goes. */
DEFINE_HELPER(skb_vlan_pop, context)
{
	struct __sk_buff *skb = &instance->context.skb;

	if (!skb->vlan_present && protocol_is_vlan(skb->protocol) && lift_tag(instance))
		return -ENOMEM;
	hold_tag(skb, 0, 0);
	return protocol_is_vlan(skb->protocol) ? lift_tag(instance) : 0;
}
