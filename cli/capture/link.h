/* Link types: how files number them, and the pseudo-headers that follow a file's byte order. */
#pragma once

#include "cli/capture/capture.h"

/* The snap length that libpcap assumes, and the longest packet it allows, on most links. */
#define DEFAULT_SNAP_LENGTH 262144

int link_dlt_of_type(u32 link_type);
u32 link_type_of_dlt(int dlt);

/* A header's snap length, with 0 and nonsense replaced as libpcap replaces them. */
u32 link_snap_length(int dlt, u32 declared);

/* A captured length above this can only be damage. */
u32 link_longest_packet(int dlt, u32 snap_length);

/* The packets begin with an address family in the file's byte order, which is never swapped. */
bool link_has_native_family(int dlt);

/* Whether link_import() may change one of this link's packets. */
bool link_needs_import(const struct capture_link *link);

/* Makes a packet what libpcap would hand to a filter. */
void link_import(const struct capture_link *link, struct kelp_packet *packet);

/* Puts an imported packet's pseudo-header back in the file's byte order. */
void link_export(const struct capture_link *link, const struct kelp_packet *packet);
