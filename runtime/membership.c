#include "runtime/membership.h"

#include <stdlib.h>

#include "base/error.h"
#include "runtime/maps/impl.h"
#include "runtime/sharing/directory.h"

int membership_begin(struct instance *instance, struct kelp_error *error)
{
	const struct membership *is = instance->options.membership;

	instance->member = calloc(1, sizeof(*instance->member));
	instance->views = (struct map **)calloc(MAX_LOTS, sizeof(*instance->views));
	if (!instance->member || !instance->views)
		return error_no_memory(error);
	instance->member->is = *is;
	memcpy(instance->secret, is->secret, sizeof(instance->secret));
	/* Far apart in the generator's one cycle, and CPU 0 draws what it would alone. */
	instance->random += (u64)is->cpu << 56;
	return 0;
}

int membership_join(struct instance *instance, int fd,
		    int (*make_maps)(struct instance *, struct kelp_error *),
		    struct kelp_error *error)
{
	struct member *member = instance->member;
	int err = member_join(member, instance->options.commons, fd, error);

	if (err)
		return err;
	directory_lock(member);
	member_enter(member);
	err = directory_enrol(member, error) ?: make_maps(instance, error);
	member_leave(member);
	directory_unlock(member);
	return err;
}

/* A worker is killed before it could do this, and the next to join sweeps up after it. */
void membership_end(struct instance *instance)
{
	struct member *member = instance->member;

	if (member && member->seat) {
		directory_lock(member);
		STORE_RELEASE(member->seat->program, 0);
		directory_sweep(member, 0);
		directory_unlock(member);
		member_quit(member);
	}
	free(member);
	free((void *)instance->views);
}

static u32 first_index(const struct instance *instance)
{
	return instance->object->maps.count + TABLE_COUNT;
}

u32 membership_index(const struct instance *instance, const struct map *map)
{
	return first_index(instance) + lot_number(instance->member, map->lot);
}

u32 membership_pin(const struct map *map)
{
	STORE_RELEASE(map->lot->is_pinned, true);
	return lot_number(map->instance->member, map->lot);
}

void membership_pin_table(const struct map *map, enum system_table table)
{
	STORE_ONCE(map->lot->is_table, true);
	membership_pin(map);
	__sync_fetch_and_or(&map->instance->member->commons->tables, BIT(table));
}

struct map *membership_map_at(struct instance *instance, u32 number)
{
	struct lot *lot = &instance->member->commons->lots[number];
	struct map_def def;
	struct map *map;

	if (likely(instance->views[number]) || !LOAD_ACQUIRE(lot->is_pinned))
		return instance->views[number];
	def = map_def_of_shape(&lot->shape.plain, lot->name);
	if (map_create_as(&(struct map_order){ instance, &def, .lot = lot }, &map, NULL))
		return NULL;
	instance_adopt(instance, map, membership_index(instance, map));
	return map;
}

/* A system table is pinned too, but is no plain map. */
static struct map *inner_map_at(struct instance *instance, u32 number)
{
	const struct lot *lot = &instance->member->commons->lots[number];

	return LOAD_ACQUIRE(lot->is_pinned) && !LOAD_ONCE(lot->is_table) ?
		       membership_map_at(instance, number) :
		       NULL;
}

struct map *membership_map_indexed(struct instance *instance, u32 index)
{
	const u32 number = index - first_index(instance);

	return number < MAX_LOTS ? inner_map_at(instance, number) : NULL;
}

struct map *membership_map_named(struct instance *instance, const char *name)
{
	const struct commons *commons = instance->member->commons;

	for (u32 number = 0; number < LOAD_ACQUIRE(commons->lot_count); number++)
		if (LOAD_ACQUIRE(commons->lots[number].is_pinned) &&
		    !strcmp(commons->lots[number].name, name))
			return inner_map_at(instance, number);
	return NULL;
}
