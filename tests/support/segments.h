/* Lists of frames. */
#pragma once

#include "tests/support/frames.h"

/* Packets that own their bytes. Zeroed, it is empty. */
struct packet_list {
	struct kelp_packet *packets;
	size_t count, capacity;
};

/* Returns the packet, which lasts until the next call. */
struct kelp_packet *packets_add(struct packet_list *list, struct segment segment);
void packets_release(struct packet_list *list);

/* Writes a capture to the scratch folder, and empties @list. */
void packets_save(struct packet_list *list, const char *name);
