/* One element of a map of any kind, as the host's operations see it, with what they hide. */
#pragma once

#include "engine/saved/saved.h"
#include "runtime/maps/impl.h"

/* The element that a walk or a reader has come to. Release it with free(element.key). */
struct held_element {
	struct map *map;
	u64 cursor;
	u8 *key, *values; /* of all CPUs */
	struct timer_record timer;
};

/* False without memory. */
bool element_init(struct held_element *element, struct map *map);
/* Steps to the next that the map has; in an array, to the next that is not blank. */
bool element_next(struct held_element *element);
/* Takes the references and the timer from the value as it lies in the map. */
void element_complete(struct held_element *element, u8 *stored);
/* Makes zeros of it, in an array. */
void element_blank(struct held_element *element);

void element_save(struct saving *saving, const struct held_element *element);
/* All that are left, each after a word that is not 0, and then a 0. */
void save_elements(struct saving *saving, struct held_element *element);
/* Reads one, with its references and links made real again. */
bool element_read(struct restoring *restoring, struct held_element *element);
/* Puts the one that has been read in its map. */
void element_restore(struct restoring *restoring, struct held_element *element);
/* Gives its timer to the value at @stored. */
void element_restore_timer(struct restoring *restoring, const struct held_element *element,
			   u8 *stored);

/* pools.c: maps whose elements have numbers, which decide walks, evictions and addresses. */

bool map_is_pooled(struct map *map);
void save_pool(struct saving *saving, struct held_element *element);
/* For a map whose elements have all been removed. */
void reset_pool(struct map *map);
void restore_pool(struct restoring *restoring, struct held_element *element);
