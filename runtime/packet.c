/* A packet's way into and out of a run, and the changes of shape in between. */
#include "runtime/packet.h"

#include <linux/filter.h>
#include <linux/if_packet.h>
#include <linux/pkt_cls.h>

u16 packet_protocol(const struct kelp_packet *packet)
{
	const u16 type = load_u16(packet->data + ETHERTYPE_OFFSET);

	if (ntohs(type) >= ETH_P_802_3_MIN)
		return type;
	/* The field is a length. Raw IPX, which has no LLC header, starts with all ones. */
	if (packet->len >= ETH_HLEN + 2 && load_u16(packet->data + ETH_HLEN) == 0xffff)
		return htons(ETH_P_802_3);
	return htons(ETH_P_802_2);
}

/* The interface has no address of its own, so every unicast frame is for it. */
static u32 packet_type(const u8 *destination)
{
	if (!(destination[0] & 1))
		return PACKET_HOST;
	return memcmp(destination, "\xff\xff\xff\xff\xff\xff", ETH_ALEN) ? PACKET_MULTICAST :
									   PACKET_BROADCAST;
}

static void enter_socket_buffer(struct run *run, const struct kelp_packet *packet)
{
	struct __sk_buff *skb = &run->context.skb;

	*skb = (struct __sk_buff){
		.len = packet->len,
		.wire_len = MAX(packet->wire_len, packet->len),
		.ingress_ifindex = packet->ingress,
		.ifindex = packet->ingress,
		.tstamp = packet->time_ns,
	};
	run->state.network_offset = MIN(packet->len, ETH_HLEN);
	if (packet->len >= ETH_HLEN) {
		skb->protocol = packet_protocol(packet);
		skb->pkt_type = packet_type(packet->data);
	}
}

void run_enter(struct run *run, struct kelp_packet *packet)
{
	run->packet = packet;
	run->meta_len = 0;
	run->state = (struct packet_state){ 0 };
	if (run_has_socket_buffer(run))
		enter_socket_buffer(run, packet);
	else
		run->context.xdp.ingress_ifindex = packet->ingress;
}

static void leave_tc(struct run *run)
{
	if (run->context.skb.vlan_present)
		packet_insert_tag(run);
	if (run->state.has_tunnel) {
		struct event *event = run_emit(run, EVENT_TUNNEL, NULL, sizeof(run->tunnel));

		if (event)
			memcpy(event->data, &run->tunnel, sizeof(run->tunnel));
	}
}

void run_leave(struct run *run, u32 verdict)
{
	const bool is_tc = run->type == KELP_TYPE_TC;

	if (is_tc)
		leave_tc(run);
	if (is_tc ? verdict == TC_ACT_REDIRECT :
		    run->type == KELP_TYPE_XDP && verdict == XDP_REDIRECT)
		run->packet->redirect = run->state.redirect;
}

s64 run_legacy_load(struct run *run, u64 offset, u64 bytes)
{
	s64 start = (s32)offset, value = 0;

	if (start < SKF_LL_OFF)
		return -1;
	if (start < SKF_NET_OFF)
		start -= SKF_LL_OFF;
	else if (start < 0)
		start += (s64)run->state.network_offset - SKF_NET_OFF;
	if (!packet_holds(run, start, bytes))
		return -1;
	for (u32 i = 0; i < bytes; i++)
		value = value << 8 | run->packet->data[start + i];
	return value;
}

static bool has_room(struct run *run, u64 size, u32 room)
{
	if (size <= room && run->packet->len + size <= KELP_MAX_PACKET - VLAN_TAG_SIZE)
		return true;
	run->counters.failed_resizes++;
	return false;
}

bool packet_has_headroom(struct run *run, u64 size)
{
	const bool holds_tag = run_has_socket_buffer(run) && run->context.skb.vlan_present;

	return has_room(run, size + run->meta_len + (holds_tag ? VLAN_TAG_SIZE : 0),
			run->packet->headroom);
}

bool packet_has_tailroom(struct run *run, u64 size)
{
	return has_room(run, size, run->packet->tailroom);
}

/* Makes the @size bytes before the packet fit to be seen. */
static void expose_headroom(struct run *run, u32 size)
{
	if (size <= run->state.known_headroom)
		return;
	memset(run->packet->data - size, 0, size - run->state.known_headroom);
	run->state.known_headroom = size;
}

/* Room past what the packet can record is given up. */
static u16 add_room(u16 room, s32 change)
{
	return MIN((s64)room + change, UINT16_MAX);
}

static void add_length(struct run *run, s32 change)
{
	struct kelp_packet *packet = run->packet;

	if (packet->wire_len)
		packet->wire_len = MAX(packet->wire_len, packet->len) + change;
	packet->len += change;
	if (run_has_socket_buffer(run))
		run->context.skb.len = packet->len;
}

void packet_set_meta(struct run *run, u32 size)
{
	expose_headroom(run, size);
	run->meta_len = size;
	if (run->options.host.meta_lengths)
		run->options.host.meta_lengths[run->packet - run->batch] = (u8)size;
}

void packet_move_head(struct run *run, s32 offset)
{
	struct kelp_packet *packet = run->packet;
	const u32 meta = run->meta_len;

	if (offset < 0)
		expose_headroom(run, meta - offset);
	if (meta)
		memmove(packet->data + offset - meta, packet->data - meta, meta);
	packet->data += offset;
	packet->headroom = add_room(packet->headroom, offset);
	run->state.known_headroom += offset;
	add_length(run, -offset);
}

void packet_move_tail(struct run *run, s32 offset)
{
	enum { FREE_GROWTH = 512, CLEARED_BYTES_PER_FUEL = 64 };
	struct kelp_packet *packet = run->packet;

	if (offset > 0)
		memset(packet->data + packet->len, 0, offset);
	if (offset > FREE_GROWTH)
		run_charge(run, (u32)offset / CLEARED_BYTES_PER_FUEL);
	packet->tailroom = add_room(packet->tailroom, -offset);
	add_length(run, offset);
}

void packet_insert(struct run *run, u32 offset, u32 size)
{
	packet_move_head(run, -(s32)size);
	memmove(run->packet->data, run->packet->data + size, offset);
	memset(run->packet->data + offset, 0, size);
}

void packet_remove(struct run *run, u32 offset, u32 size)
{
	memmove(run->packet->data + size, run->packet->data, offset);
	packet_move_head(run, (s32)size);
}

void packet_write_tag(const struct run *run, u8 tag[VLAN_TAG_SIZE])
{
	store_u16(tag, run->context.skb.vlan_proto);
	store_u16(tag + 2, htons(run->context.skb.vlan_tci));
}

void packet_insert_tag(struct run *run)
{
	/* A frame that was cut to less than its addresses has no place for a tag. */
	if (!packet_holds(run, 0, ETHERTYPE_OFFSET))
		return;
	packet_insert(run, ETHERTYPE_OFFSET, VLAN_TAG_SIZE);
	packet_write_tag(run, run->packet->data + ETHERTYPE_OFFSET);
}
