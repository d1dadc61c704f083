/* The table of tracked connections, which are found in either direction until they expire. */
#pragma once

#include <linux/netfilter/nf_conntrack_common.h>

#include "runtime/tables/viewed.h"

enum { BOTH_DIRECTIONS = 3 }; /* of a zone */
enum direction { DIRECTION_ORIGINAL, DIRECTION_REPLY };

extern const struct viewing connection_viewing;

/* Makes all of @view follow from its key and the host's value. */
void connection_show(struct connection_view *view);

/* @tuple as it is for @direction, if its zone holds only in @zone_directions. */
static inline struct kelp_tuple tuple_in_zone(struct kelp_tuple tuple, u32 zone_directions,
					      enum direction direction)
{
	tuple.zone = zone_directions & BIT(direction) ? tuple.zone : 0;
	return tuple;
}

/* NULL if there is none. */
struct connection_view *connection_find(struct instance *instance, const struct kelp_tuple *tuple,
					u32 zone_directions, enum direction *direction);

/* Adds a copy of @draft. NULL if either of its tuples is taken, or there is no room. */
struct connection_view *connection_insert(struct instance *instance,
					  const struct connection_view *draft);

void connection_set_timeout(const struct instance *instance, struct connection_view *view, u32 ms);
