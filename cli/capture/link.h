/* Link types: how files number them, and the pseudo-headers that follow a file's byte order. */
#pragma once

#include <pthread.h>

#include "cli/capture/capture.h"

/* The snap length that libpcap assumes, and the longest packet it allows, on most links. */
#define DEFAULT_SNAP_LENGTH 262144

#define MAX_LINKS 64 /* types */

/* The links of all that a pass reads. Any thread may look for one, and none ever moves. */
struct links {
	pthread_mutex_t lock;
	struct capture_link at[2 * MAX_LINKS]; /* each type in either byte order */
	size_t count;
};

/* Finds or adds a link. Returns NULL if there are too many. */
struct capture_link *links_find(struct links *links, int dlt, bool swapped);

static inline struct capture_link *links_in_other_order(struct links *links,
							const struct capture_link *link)
{
	return &links->at[(link - links->at) ^ 1];
}

int link_dlt_of_type(u32 link_type);
u32 link_type_of_dlt(int dlt);

/* A header's snap length, with 0 and nonsense replaced as libpcap replaces them. */
u32 link_snap_length(int dlt, u32 declared);

/* A captured length above this can only be damage. */
u32 link_longest_packet(int dlt, u32 snap_length);

/* The packets begin with an address family in the file's byte order, which is never swapped. */
bool link_has_native_family(int dlt);

/* Turns that round, if @packet has one. */
void link_swap_family(int dlt, const struct kelp_packet *packet);

/* Whether link_import() may change one of this link's packets. */
bool link_needs_import(const struct capture_link *link);

/* Makes a packet what libpcap would hand to a filter. */
void link_import(const struct capture_link *link, struct kelp_packet *packet);

/* Puts an imported packet's pseudo-header back in the file's byte order. */
void link_export(const struct capture_link *link, const struct kelp_packet *packet);
