/* SPDX-License-Identifier: MIT */
/* Part of kelp.h: what Linux keeps beside a packet's bytes. */
#ifndef KELP_CONTEXT_H
#define KELP_CONTEXT_H

#include <stdint.h>

#define KELP_MAX_META 252

/*
 * With KELP_CONTEXTS, a packet may point at one of these. The program starts from its values,
 * and a run leaves in it what the program made of them. An XDP program sees the hash and the tag
 * through its metadata kfuncs, and can change only the metadata.
 */
struct kelp_context {
	uint32_t mark, priority;
	uint32_t cb[5];
	uint32_t hash;	/* 0 if it has none yet */
	uint32_t queue; /* rx_queue_index, or queue_mapping */
	/* A VLAN tag that is not in the frame, in host order. The type is 0 if there is none. */
	uint16_t vlan_proto, vlan_tci;
	uint32_t meta_len; /* the metadata lies just before data, in the head room */
	uint32_t reserved[5];
};

#endif
