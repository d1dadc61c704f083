/*
 * What a host cannot copy from one engine to the next, since it never sees it: the heap, the flows,
 * and the references and timers in maps. It goes between two engines that run the same code, in the
 * words of saved state and with all its checks, so neither trusts the other.
 *
 * Their constants and their maps' sizes may differ. Each frozen frame must then still lie within
 * what the taker has proved at its sleep. Elements are added to the taker's, as a host's copies
 * are.
 */
#pragma once

#include "engine/operations.h"
#include "runtime/maps/map.h"

/* Whether a handover has all the elements of @map; of a section, the globals with references. */
static inline bool map_is_handed_over(const struct map *map)
{
	return !map->is_shared && (map->def->refs.count || map->def->has_timer);
}

/* Whether the bytes @begin..@end of a @value of @def hold a reference that is not nil. */
bool value_refers(const struct map_def *def, const u8 *value, u32 begin, u32 end);

int serve_kinship(const struct call *call);
int serve_hand_over(const struct call *call);
int serve_take_on(const struct call *call);
