/* Made-up routing tables with the Internet's spread of lengths, and packets for them. */
#pragma once

#include "base/types.h"
#include "kelp.h"

enum family { FAMILY_IPV4 = 4, FAMILY_IPV6 = 16 }; /* the bytes in an address */

/* It starts as the key of a prefix map. */
struct route {
	u32 length;
	u8 address[FAMILY_IPV6];
	u32 hop;
};

/* No two are for the same prefix, and their order is random. The caller frees them. */
struct route *routes_make(enum family family, size_t count);

/* Mixed traffic, mostly of the @family, in which four destinations in five lie in some route. */
struct kelp_packet *routes_make_packets(enum family family, const struct route *routes,
					size_t route_count, size_t count);

/* What follows the tags of a frame of mixed traffic, or NULL if that is not of the @family. */
u8 *network_header(const struct kelp_packet *packet, enum family family);
