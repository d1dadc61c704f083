/* Arrays that callers can map. No caller ever touches the memory of a worker. */
#include <sys/mman.h>
#include <unistd.h>

#include "server/maps.h"
#include "server/streams.h"

static size_t stride_of(const struct served_map *map)
{
	return ALIGN_UP((size_t)shape_of_map(map)->value_size, sizeof(u64));
}

int mirror_create(struct served_map *map)
{
	struct mirror *mirror = &map->mirror;

	mirror->size =
		ALIGN_UP(stride_of(map) * shape_of_map(map)->max_entries, (size_t)getpagesize());
	mirror->known = calloc(1, mirror->size);
	if (mirror->known)
		mirror->mapped = asset_map_file(&map->asset, mirror->size);
	return mirror->mapped ? 0 : -errno;
}

void mirror_release(const struct mirror *mirror)
{
	if (mirror->mapped)
		munmap(mirror->mapped, mirror->size);
	free(mirror->known);
}

u8 *mirror_value(const struct served_map *map, u32 index)
{
	return index < shape_of_map(map)->max_entries ?
		       map->mirror.mapped + index * stride_of(map) :
		       NULL;
}

int mirror_allow_mapping(struct served_map *map, u64 offset, u64 size, bool is_writable)
{
	struct mirror *mirror = &map->mirror;

	if (!mirror->mapped)
		return shape_of_map(map)->kind == BPF_MAP_TYPE_ARRAY &&
				       !(shape_of_map(map)->flags & BPF_F_MMAPABLE) ?
			       -EINVAL :
			       -KERNEL_ENOTSUPP;
	if (is_writable && map->is_frozen)
		return -EPERM;
	if (is_writable && shape_of_map(map)->flags & BPF_F_RDONLY_PROG)
		return -EACCES;
	if (offset > mirror->size || size > mirror->size - offset)
		return -EINVAL;
	mirror->was_mapped_early |= !map->is_frozen;
	return 0;
}

static int flush(struct kelp *kelp, const struct served_map *map, struct kelp_elements *changed)
{
	const int err =
		changed->count ? kelp_map_write(kelp, map->name.text, changed, KELP_UPDATE_ANY) : 0;

	changed->count = 0;
	return err;
}

/* Callers may write meanwhile, so what is sent is the copy that becomes known. */
int mirror_push(struct server *server, struct kelp *kelp, const struct served_map *map)
{
	const struct flat_shape *shape = shape_of_map(map);
	const struct mirror *mirror = &map->mirror;
	struct kelp_elements changed;
	size_t room;
	int err = 0;

	if (!memcmp(mirror->mapped, mirror->known, mirror->size))
		return 0;
	if (!elements_create(server, map, shape->max_entries, &changed))
		return -ENOMEM;
	room = changed.count;
	changed.count = 0;
	for (u32 i = 0; !err && i < shape->max_entries; i++) {
		u8 *known = mirror->known + i * stride_of(map);

		if (!memcmp(known, mirror_value(map, i), shape->value_size))
			continue;
		memcpy(known, mirror_value(map, i), shape->value_size);
		memcpy((u8 *)changed.values + changed.count * shape->value_size, known,
		       shape->value_size);
		((u32 *)changed.keys)[changed.count++] = i;
		err = changed.count == room ? flush(kelp, map, &changed) : 0;
	}
	err = err ?: flush(kelp, map, &changed);
	elements_release(&changed);
	return err;
}

/* Only the bytes that a program has changed are stored, a whole word at a time. */
static void take_changes(u8 *mapped, u8 *known, const u8 *value, u32 size)
{
	for (u32 at = 0; at < size; at += sizeof(u64)) {
		u64 old, now, mask = 0, seen;

		memcpy(&old, known + at, sizeof(old));
		memcpy(known + at, value + at, MIN(sizeof(u64), size - at));
		memcpy(&now, known + at, sizeof(now));
		for (u32 bit = 0; old != now && bit < 64; bit += 8)
			mask |= (old ^ now) >> bit & UINT8_MAX ? (u64)UINT8_MAX << bit : 0;
		if (!mask)
			continue;
		do
			seen = LOAD_ONCE(*(u64 *)(mapped + at));
		while (!__sync_bool_compare_and_swap((u64 *)(mapped + at), seen,
						     (seen & ~mask) | (now & mask)));
	}
}

int mirror_pull(struct server *server, struct kelp *kelp, const struct served_map *map)
{
	const struct flat_shape *shape = shape_of_map(map);
	struct kelp_elements read;
	u64 cursor = 0;
	int err = 0;

	if (shape->flags & BPF_F_RDONLY_PROG)
		return 0;
	if (!elements_create(server, map, shape->max_entries, &read))
		return -ENOMEM;
	for (u32 index = 0; !err && read.count && index < shape->max_entries;) {
		err = kelp_map_read(kelp, map->name.text, &cursor, &read);
		for (size_t i = 0; !err && i < read.count && index < shape->max_entries;
		     i++, index++) {
			const u8 *value = (const u8 *)read.values + i * shape->value_size;
			u8 *known = map->mirror.known + index * stride_of(map);

			if (memcmp(known, value, shape->value_size) != 0)
				take_changes(mirror_value(map, index), known, value,
					     shape->value_size);
		}
	}
	elements_release(&read);
	return err;
}
