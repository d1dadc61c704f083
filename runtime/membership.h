/* A run among others that share its state: joining them, and meeting the maps that they made. */
#pragma once

#include "runtime/instance.h"

/* The steps of instance_create() and instance_destroy(). @make_maps runs before others can look. */
int membership_begin(struct instance *instance, struct kelp_error *error);
int membership_join(struct instance *instance, int fd,
		    int (*make_maps)(struct instance *, struct kelp_error *),
		    struct kelp_error *error);
void membership_end(struct instance *instance);

/* The index of a map that the object does not declare. It is the same in every clone. */
u32 membership_index(const struct instance *instance, const struct map *map);

/* Keeps a map for as long as the commons, and returns the number by which a slot names it. */
u32 membership_pin(const struct map *map);

/* Likewise, for a system table. The others then know that there is one. */
void membership_pin_table(const struct map *map, enum system_table table);

/* These give this run's struct map for a pinned map, which they make on first use, or NULL. */
struct map *membership_map_at(struct instance *instance, u32 number);
struct map *membership_map_indexed(struct instance *instance, u32 index);
struct map *membership_map_named(struct instance *instance, const char *name);
