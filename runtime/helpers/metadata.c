/* What a driver would tell an XDP program of its frame, from the packet's time and context. */
#include "kelp_context.h"
#include "runtime/packet.h"

DEFINE_HELPER(bpf_xdp_metadata_rx_timestamp, context, time)
{
	memcpy(as_pointer(time), &instance->packet->time_ns, sizeof(u64));
	return 0;
}

/* The host does not say what it has hashed, so the type is XDP_RSS_TYPE_NONE. */
DEFINE_HELPER(bpf_xdp_metadata_rx_hash, context, hash, type)
{
	const struct kelp_context *given = instance->packet->context;

	if (!given || !given->hash)
		return -ENODATA;
	memcpy(as_pointer(hash), &given->hash, sizeof(given->hash));
	memset(as_pointer(type), 0, sizeof(u32));
	return 0;
}

DEFINE_HELPER(bpf_xdp_metadata_rx_vlan_tag, context, protocol, tci)
{
	const struct kelp_context *given = instance->packet->context;

	if (!given || !given->vlan_proto)
		return -ENODATA;
	store_u16(as_pointer(tci), given->vlan_tci);
	store_u16(as_pointer(protocol), htons(given->vlan_proto));
	return 0;
}
