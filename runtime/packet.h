/*
 * The current packet as helpers see it: its shape, and the ways to change that.
 *
 * Room that a packet grows into reads as zero, unless the packet held it
 * earlier in the same run, so a host's stale bytes never reach a program.
 */
#pragma once

#include <arpa/inet.h>
#include <linux/if_ether.h>

#include "runtime/helpers/helpers.h"

enum {
	ETHERTYPE_OFFSET = 2 * ETH_ALEN,
	VLAN_TAG_SIZE = 4,
	IPV4_HEADER_SIZE = 20,
	IPV6_HEADER_SIZE = 40,
};

/* As the bytes lie, so in network order. */
static inline u16 load_u16(const void *bytes)
{
	u16 value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

static inline void store_u16(void *bytes, u16 value)
{
	memcpy(bytes, &value, sizeof(value));
}

static inline bool packet_holds(const struct instance *instance, u64 offset, u64 size)
{
	return offset + size <= instance->packet->len;
}

static inline u32 packet_full_len(const struct instance *instance)
{
	return instance->packet->len + instance->frags_len;
}

/* A @protocol is an EtherType in network order, as in a socket buffer. */
static inline bool protocol_is_vlan(u16 protocol)
{
	return protocol == htons(ETH_P_8021Q) || protocol == htons(ETH_P_8021AD);
}

/* The size of an IP header without options; 0 for another protocol. */
static inline u32 ip_header_size(u16 protocol)
{
	if (protocol == htons(ETH_P_IP))
		return IPV4_HEADER_SIZE;
	return protocol == htons(ETH_P_IPV6) ? IPV6_HEADER_SIZE : 0;
}

static inline void skb_forget_hash(struct instance *instance)
{
	instance->context.skb.hash = 0;
	instance->state.has_hash = false;
}

/* What the kernel takes as the protocol of a frame with a whole Ethernet header. */
u16 packet_protocol(const struct kelp_packet *packet);

/* A PACKET_*. The interface has no address of its own, so every unicast frame is for it. */
u32 packet_type(const u8 *destination);

/* Whether the packet can grow by @size bytes at that end. A refusal is counted. */
bool packet_has_headroom(struct instance *instance, u64 size);
bool packet_has_tailroom(struct instance *instance, u64 size);

/* The caller has checked the room, and the packet's length, for each of these. */
void packet_set_meta(struct instance *instance, u32 size);
void packet_move_head(struct instance *instance, s32 offset); /* the metadata moves along */
void packet_move_tail(struct instance *instance, s32 offset);
void packet_insert(struct instance *instance, u32 offset, u32 size); /* zeros, by moving the head */
void packet_remove(struct instance *instance, u32 offset, u32 size);

/*
 * Like the kernel, a socket buffer holds a pushed VLAN tag in its context, and
 * head room is kept back for it. It goes into the frame when that leaves, unless
 * the host takes it in a struct kelp_context.
 */
void packet_write_tag(const struct instance *instance, u8 tag[VLAN_TAG_SIZE]);
void packet_insert_tag(struct instance *instance);
