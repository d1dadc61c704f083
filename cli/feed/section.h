/*
 * Writing the one section of pcapng that blend.h makes of several files. Each function appends
 * to a chunk that has room, and notes what it appends unless that is a packet.
 */
#pragma once

#include "cli/capture/pcapng_block.h"
#include "cli/capture/reader.h"

struct section {
	/* Every interface gets at least this, since libpcap reads none that differ in it. */
	u32 snap_length;
	void *interfaces; /* a tree of their descriptions */
	u32 interface_count;
};

void section_release(struct section *section);

void section_put_header(struct chunk *to);

/*
 * These return the interface's number, and append nothing if an earlier @part, which is one
 * file's section or header, has described its like.
 */
u32 section_put_interface(struct section *section, u64 part, const struct pcapng_block *block,
			  struct chunk *to);
u32 section_put_pcap_interface(struct section *section, u64 part, struct pcap_header header,
			       struct chunk *to);

bool section_changes_snap_length(const struct section *section, const struct pcapng_block *block);

/*
 * Any other block but a packet, from a part whose interfaces have these @numbers, each a u32.
 * It is left out if it is swapped and of an unknown kind, or speaks of an unknown interface.
 */
void section_put_block(const struct pcapng_block *block, const struct bytes *numbers,
		       struct chunk *to);

/* These return where the packet's bytes lie. The second takes an enhanced or obsolete block. */
u8 *section_put_packet(u32 interface, u64 ticks, const struct kelp_packet *packet, u32 length,
		       struct chunk *to);
u8 *section_put_packet_block(u32 interface, const struct pcapng_block *block, struct chunk *to);
