/* SPDX-License-Identifier: MIT */
/* Part of kelp.h: finding out what maps there are, and using many elements at once. */
#ifndef KELP_MAPS_H
#define KELP_MAPS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct kelp;
struct kelp_elements;

#define KELP_MAX_NAME 512

/* A map or a global. kelp_map_get_info() has more on a map. */
struct kelp_item {
	uint32_t value_size;
	uint32_t is_constant; /* it cannot be changed once the program is verified */
	uint64_t reserved[3];
	char name[KELP_MAX_NAME + 8];
};

/*
 * These give the item with a @number that counts from 0, or -ENOENT past the last. The maps
 * are the object's, and then those of kelp_tables.h and of kelp_map_create() that are in use.
 */
int kelp_map_at(struct kelp *kelp, uint32_t number, struct kelp_item *item);
int kelp_global_at(struct kelp *kelp, uint32_t number, struct kelp_item *item);

/* How many elements kelp_map_read() would give. */
int kelp_map_count(struct kelp *kelp, const char *map, uint64_t *count);

/*
 * These take the keys in order. One that is missing is no failure, and its value reads as zeros.
 * Unless @found is NULL it gets a 1 or a 0 for each key. Any other error stops the call, which
 * leaves in count how many keys came before. Deleting ignores values and value_size.
 */
int kelp_map_lookup_batch(struct kelp *kelp, const char *map, struct kelp_elements *elements,
			  uint8_t *found);
int kelp_map_delete_batch(struct kelp *kelp, const char *map, struct kelp_elements *elements,
			  uint8_t *found);

#ifdef __cplusplus
}
#endif

#endif
