/* The helpers that send a packet elsewhere. kelp reports the target; the host does the sending. */
#include <linux/pkt_cls.h>

#include "runtime/packet.h"

enum { FALLBACK_VERDICTS = XDP_ABORTED | XDP_DROP | XDP_PASS | XDP_TX };

DEFINE_HELPER(redirect, ifindex, flags)
{
	const bool is_xdp = instance->type == KELP_TYPE_XDP;

	if (flags & ~(u64)(is_xdp ? 0 : BPF_F_INGRESS))
		return is_xdp ? XDP_ABORTED : TC_ACT_SHOT;
	instance->state.redirect = ifindex;
	return is_xdp ? XDP_REDIRECT : TC_ACT_REDIRECT;
}

DEFINE_HELPER(redirect_peer, ifindex, flags)
{
	return flags ? TC_ACT_SHOT : helper_redirect(ifindex, 0, 0, 0, 0, instance);
}

/* Finding the neighbour, and writing its address into the frame, are part of the sending. */
DEFINE_HELPER(redirect_neigh, ifindex, next_hop, size, flags)
{
	if ((u32)size && (u32)size < sizeof(struct bpf_redir_neigh))
		return TC_ACT_SHOT;
	return helper_redirect_peer(ifindex, flags, 0, 0, 0, instance);
}

DEFINE_HELPER(redirect_map, handle, index, flags)
{
	struct map *map = as_pointer(handle);
	const u32 key = index;
	const bool holds_devices = map_has(map, MAP_OF_DEVICES);
	const u64 broadcast_flags = holds_devices ? BPF_F_BROADCAST | BPF_F_EXCLUDE_INGRESS : 0;
	const void *port = map->ops->find(map, &key);

	if (flags & ~(FALLBACK_VERDICTS | broadcast_flags))
		return XDP_ABORTED;
	if (flags & BPF_F_BROADCAST) {
		instance->state.redirect = KELP_REDIRECT_ALL;
	} else if (port) {
		instance->state.redirect = holds_devices ? load_u32(port) : key;
	} else {
		instance->state.redirect = 0;
		instance->counters.missed_redirects++;
		return flags & FALLBACK_VERDICTS;
	}
	return XDP_REDIRECT;
}

DEFINE_HELPER(clone_redirect, context, ifindex, flags)
{
	const struct kelp_packet *packet = instance->packet;
	const u32 tag_size = instance->context.skb.vlan_present ? VLAN_TAG_SIZE : 0;
	struct event *event;

	if (flags & ~(u64)BPF_F_INGRESS || (s32)ifindex <= 0)
		return -EINVAL;
	if (packet->len < ETH_HLEN)
		return -ERANGE;
	event = run_emit(instance, EVENT_CLONE, NULL, packet->len + tag_size);
	if (!event)
		return -ENOMEM;
	event->source = ifindex;
	memcpy(event->data, packet->data, ETHERTYPE_OFFSET);
	if (tag_size)
		packet_write_tag(instance, event->data + ETHERTYPE_OFFSET);
	memcpy(event->data + ETHERTYPE_OFFSET + tag_size, packet->data + ETHERTYPE_OFFSET,
	       packet->len - ETHERTYPE_OFFSET);
	return 0;
}
