/* A packet's way into and out of a run, and the changes of shape in between. */
#include "runtime/packet.h"

#include <linux/filter.h>
#include <linux/if_packet.h>
#include <linux/pkt_cls.h>

#include "bytecode/abi/context.h"
#include "runtime/tables/sockets.h"
#include "runtime/tables/tables.h"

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

u32 packet_type(const u8 *destination)
{
	if (!(destination[0] & 1))
		return PACKET_HOST;
	return memcmp(destination, "\xff\xff\xff\xff\xff\xff", ETH_ALEN) ? PACKET_MULTICAST :
									   PACKET_BROADCAST;
}

static void enter_socket_buffer(struct instance *instance, const struct kelp_packet *packet)
{
	struct __sk_buff *skb = &instance->context.skb;

	*skb = (struct __sk_buff){
		.len = packet->len,
		.wire_len = MAX(packet->wire_len, packet->len),
		.ingress_ifindex = packet->ingress,
		.ifindex = packet->ingress,
		.tstamp = packet->time_ns,
	};
	instance->state.network_offset = MIN(packet->len, ETH_HLEN);
	if (packet->len >= ETH_HLEN) {
		skb->protocol = packet_protocol(packet);
		skb->pkt_type = packet_type(packet->data);
	}
	if (unlikely(table_if_made(instance, TABLE_SOCKETS)) && instance->options.has_whole_packets)
		skb->sk = socket_as_lent(socket_sending(instance));
}

static void load_context(struct instance *instance, const struct kelp_context *context)
{
	struct __sk_buff *skb = &instance->context.skb;

	instance->meta_len = instance->state.known_headroom = context->meta_len;
	if (!run_has_socket_buffer(instance)) {
		instance->context.xdp.rx_queue_index = context->queue;
		return;
	}
	skb->mark = context->mark;
	skb->priority = context->priority;
	memcpy(skb->cb, context->cb, sizeof(skb->cb));
	skb->hash = context->hash;
	instance->state.has_hash = context->hash;
	skb->queue_mapping = context->queue;
	skb->vlan_present = !!context->vlan_proto;
	skb->vlan_proto = htons(context->vlan_proto);
	skb->vlan_tci = context->vlan_proto ? context->vlan_tci : 0;
}

static void store_context(const struct __sk_buff *skb, struct kelp_context *context)
{
	context->mark = skb->mark;
	context->priority = skb->priority;
	memcpy(context->cb, skb->cb, sizeof(context->cb));
	context->hash = skb->hash;
	context->queue = skb->queue_mapping;
	context->vlan_proto = ntohs((u16)skb->vlan_proto);
	context->vlan_tci = (u16)skb->vlan_tci;
}

void run_enter(struct instance *instance, struct kelp_packet *packet)
{
	const struct packet_state *last = &instance->state;

	instance->packet = packet;
	if (unlikely(instance->keeps_context)) {
		instance->state = (struct packet_state){ .network_offset = last->network_offset,
							 .known_headroom = last->known_headroom,
							 .has_hash = last->has_hash };
		return;
	}
	instance->meta_len = 0;
	instance->state = (struct packet_state){ 0 };
	if (run_has_socket_buffer(instance)) {
		enter_socket_buffer(instance, packet);
	} else {
		instance->context.xdp.ingress_ifindex = packet->ingress;
		instance->context.xdp.rx_queue_index = 0;
	}
	if (unlikely(packet->context))
		load_context(instance, packet->context);
}

static void leave_tc(struct instance *instance)
{
	if (instance->context.skb.vlan_present && !instance->packet->context)
		packet_insert_tag(instance);
	if (instance->state.has_tunnel) {
		struct event *event =
			run_emit(instance, EVENT_TUNNEL, NULL, sizeof(instance->tunnel));

		if (event)
			memcpy(event->data, &instance->tunnel, sizeof(instance->tunnel));
	}
}

void run_leave(struct instance *instance, u32 verdict)
{
	const bool is_tc = instance->type == KELP_TYPE_TC;

	if (is_tc)
		leave_tc(instance);
	if (unlikely(instance->packet->context) && run_has_socket_buffer(instance))
		store_context(&instance->context.skb, instance->packet->context);
	if (is_tc ? verdict == TC_ACT_REDIRECT :
		    instance->type == KELP_TYPE_XDP && verdict == XDP_REDIRECT)
		instance->packet->redirect = instance->state.redirect;
}

void run_skip_packets(const struct instance *instance, struct kelp_packet *packets, size_t n,
		      u32 *verdicts)
{
	for (size_t i = 0; i < n; i++) {
		packets[i].redirect = 0;
		packets[i].status = KELP_STATUS_NOT_RUN;
		verdicts[i] = program_type(instance->type)->drop_verdict;
	}
}

s64 run_legacy_load(struct instance *instance, u64 offset, u64 bytes)
{
	s64 start = (s32)offset, value = 0;

	if (start < SKF_LL_OFF)
		return -1;
	if (start < SKF_NET_OFF)
		start -= SKF_LL_OFF;
	else if (start < 0)
		start += (s64)instance->state.network_offset - SKF_NET_OFF;
	if (!packet_holds(instance, start, bytes))
		return -1;
	for (u32 i = 0; i < bytes; i++)
		value = value << 8 | instance->packet->data[start + i];
	return value;
}

static bool has_room(struct instance *instance, u64 size, u32 room)
{
	if (size <= room && packet_full_len(instance) + size <= KELP_MAX_PACKET - VLAN_TAG_SIZE)
		return true;
	instance->counters.failed_resizes++;
	return false;
}

bool packet_has_headroom(struct instance *instance, u64 size)
{
	const bool holds_tag = run_has_socket_buffer(instance) &&
			       instance->context.skb.vlan_present && !instance->packet->context;

	return has_room(instance, size + instance->meta_len + (holds_tag ? VLAN_TAG_SIZE : 0),
			instance->packet->headroom);
}

bool packet_has_tailroom(struct instance *instance, u64 size)
{
	return has_room(instance, size, instance->packet->tailroom);
}

/* Makes the @size bytes before the packet fit to be seen. */
static void expose_headroom(struct instance *instance, u32 size)
{
	if (size <= instance->state.known_headroom)
		return;
	memset(instance->packet->data - size, 0, size - instance->state.known_headroom);
	instance->state.known_headroom = size;
}

/* Room past what the packet can record is given up. */
static u16 add_room(u16 room, s32 change)
{
	return MIN((s64)room + change, UINT16_MAX);
}

static void add_length(struct instance *instance, s32 change)
{
	struct kelp_packet *packet = instance->packet;

	if (packet->wire_len)
		packet->wire_len = MAX(packet->wire_len, packet_full_len(instance)) + change;
	packet->len += change;
	if (run_has_socket_buffer(instance))
		instance->context.skb.len = packet->len;
}

void packet_set_meta(struct instance *instance, u32 size)
{
	expose_headroom(instance, size);
	instance->meta_len = size;
	if (instance->packet->context)
		instance->packet->context->meta_len = size;
	if (instance->options.host.meta_lengths)
		instance->options.host.meta_lengths[instance->packet - instance->batch] = (u8)size;
}

void packet_move_head(struct instance *instance, s32 offset)
{
	struct kelp_packet *packet = instance->packet;
	const u32 meta = instance->meta_len;

	if (offset < 0)
		expose_headroom(instance, meta - offset);
	if (meta)
		memmove(packet->data + offset - meta, packet->data - meta, meta);
	packet->data += offset;
	instance->state.head_moved += offset;
	packet->headroom = add_room(packet->headroom, offset);
	instance->state.known_headroom += offset;
	add_length(instance, -offset);
}

void packet_move_tail(struct instance *instance, s32 offset)
{
	enum { FREE_GROWTH = 512, CLEARED_BYTES_PER_FUEL = 64 };
	struct kelp_packet *packet = instance->packet;

	if (offset > 0)
		memset(packet->data + packet->len, 0, offset);
	if (offset > FREE_GROWTH)
		run_charge(instance, (u32)offset / CLEARED_BYTES_PER_FUEL);
	packet->tailroom = add_room(packet->tailroom, -offset);
	add_length(instance, offset);
}

void packet_insert(struct instance *instance, u32 offset, u32 size)
{
	packet_move_head(instance, -(s32)size);
	memmove(instance->packet->data, instance->packet->data + size, offset);
	memset(instance->packet->data + offset, 0, size);
}

void packet_remove(struct instance *instance, u32 offset, u32 size)
{
	memmove(instance->packet->data + size, instance->packet->data, offset);
	packet_move_head(instance, (s32)size);
}

void packet_write_tag(const struct instance *instance, u8 tag[VLAN_TAG_SIZE])
{
	store_u16(tag, instance->context.skb.vlan_proto);
	store_u16(tag + 2, htons(instance->context.skb.vlan_tci));
}

void packet_insert_tag(struct instance *instance)
{
	/* A frame that was cut to less than its addresses has no place for a tag. */
	if (!packet_holds(instance, 0, ETHERTYPE_OFFSET))
		return;
	packet_insert(instance, ETHERTYPE_OFFSET, VLAN_TAG_SIZE);
	packet_write_tag(instance, instance->packet->data + ETHERTYPE_OFFSET);
}
