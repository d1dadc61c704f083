/*
 * Long frames, for a program in section xdp.frags. Linux keeps such a frame in pages: the program
 * can point only into the first, and helpers reach the rest. Here the frame stays in one piece,
 * and its descriptor is cut to the first buffer while it runs.
 */
#pragma once

#include "runtime/instance.h"

enum {
	FRAG_BYTES = 4096,
	FIRST_BUFFER_BYTES = FRAG_BYTES - 256 - 320, /* less the head room and skb_shared_info */
};

static inline bool frame_needs_frags(const struct kelp_packet *packet)
{
	return packet->len > FIRST_BUFFER_BYTES && packet->len <= KELP_MAX_PACKET;
}

static inline void frags_hide(struct instance *instance, struct kelp_packet *packet, u32 first_len)
{
	instance->frags_len = packet->len - first_len;
	packet->len = first_len;
}

static inline void frags_restore(struct instance *instance, struct kelp_packet *packet)
{
	packet->len += instance->frags_len;
	instance->frags_len = 0;
}
