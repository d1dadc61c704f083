/* A map's life: making it in the keeper, freezing it, mapping it and dropping it. */
#include "server/maps.h"

#include <unistd.h>

#include "server/streams.h"

enum { F_TOKEN_FD = 1 << 16, TYPE_CGRP_STORAGE = 32 }; /* older headers lack these */

/* Only programs of other types use these, which an object may have beside its own. */
static const u32 idle_kinds[] = {
	BPF_MAP_TYPE_STACK_TRACE,	    BPF_MAP_TYPE_CGROUP_STORAGE,
	BPF_MAP_TYPE_REUSEPORT_SOCKARRAY,   BPF_MAP_TYPE_SK_STORAGE,
	BPF_MAP_TYPE_PERCPU_CGROUP_STORAGE, BPF_MAP_TYPE_INODE_STORAGE,
	BPF_MAP_TYPE_TASK_STORAGE,	    TYPE_CGRP_STORAGE,
};

static bool is_idle(u32 kind)
{
	for (size_t i = 0; i < ARRAY_SIZE(idle_kinds); i++)
		if (idle_kinds[i] == kind)
			return true;
	return false;
}

struct kelp_source server_keeper_source(void)
{
	static const struct insn nothing[] = { { .code = CLASS_ALU64 | ALU_MOV },
					       { .code = CLASS_JMP | JMP_EXIT } };

	return (struct kelp_source){ "kelp exec", nothing, sizeof(nothing),
				     .format = KELP_FORMAT_INSTRUCTIONS };
}

struct kelp *server_keeper(struct server *server)
{
	static const struct kelp_interface loopback = { .mtu = 1 << 16 };
	const struct kelp_source source = server_keeper_source();
	const struct kelp_options options = {
		.flags = (server->options.kelp.flags & KELP_IN_PROCESS) | KELP_INTERPRET |
			 KELP_SHARE_MAPS | KELP_NO_FEEDBACK,
		.cpus = server->options.kelp.cpus,
		.timeout_ms = PATIENCE_MS,
	};
	struct kelp_error error;

	if (server->keeper)
		return server->keeper;
	server->keeper = kelp_open(&source, &options, &error);
	if (server->keeper)
		server_explain(server, server->keeper,
			       kelp_map_update(server->keeper, KELP_INTERFACES, &(u32){ LOOPBACK },
					       sizeof(u32), &loopback, sizeof(loopback)));
	else
		server_say(server, 0, "%s", error.message);
	return server->keeper;
}

struct served_map *map_by_index(const struct server *server, u32 index, u32 declared)
{
	const u32 number = index - declared - KEPT_MAPS_FOLLOW;

	return number < server->kept.count ? server->kept.at[number] : NULL;
}

static int ask_keeper_to_add(struct server *server, const struct served_map *map)
{
	const struct request request = { .args.op = REQUEST_MAP_ADD,
					 .name = span_of_name(map->name.text),
					 .data = { &map->record, sizeof(map->record) } };

	return handle_ask(server->keeper, &request);
}

static int keep(struct server *server, struct served_map *map)
{
	const int err = server_keeper(server) ? ask_keeper_to_add(server, map) : -ENOMEM;
	u64 number;

	if (!server->keeper)
		return err;
	if (err)
		return server_say(server, -ENOMEM, "cannot make map '%s': %s", map->record.name,
				  kelp_last_error(server->keeper)->message);
	number = server->keeper->reply.count - KEPT_MAPS_FOLLOW;
	if (number >= MAX_LOTS || map_by_index(server, (u32)number + KEPT_MAPS_FOLLOW, 0))
		return server_explain(server, server->keeper, handle_distrust(server->keeper));
	while (server->kept.count <= number)
		if (!list_add(&server->kept, NULL))
			return -ENOMEM;
	server->kept.at[number] = map;
	map->number = (u32)number;
	map->is_kept = true;
	return 0;
}

static void mark_inner_maps(struct server *server, const struct served_map *map)
{
	struct kelp_elements elements;
	u64 cursor = 0;

	if (!elements_create(server, map, shape_of_map(map)->max_entries, &elements))
		goto mark_all;
	while (elements.count && !kelp_map_read(server->keeper, map->name.text, &cursor, &elements))
		for (size_t i = 0; i < elements.count; i++)
			asset_mark(server, map_by_index(server, ((u32 *)elements.values)[i], 0));
	elements_release(&elements);
	if (!elements.count)
		return;
mark_all:
	list_for_each(kept, &server->kept)
		asset_mark(server, kept);
}

static void mark_others(struct server *server, struct asset *asset)
{
	struct served_map *map = (struct served_map *)asset;

	asset_mark(server, map->types);
	slots_drop_if_abandoned(server, map);
	for (u32 i = 0; i < map->slot_count; i++)
		asset_mark(server, map->slots[i].asset);
	if (map->is_kept && kind_of_map(map)->content == CONTENT_MAP)
		mark_inner_maps(server, map);
}

static void release(struct server *server, struct asset *asset)
{
	struct served_map *map = (struct served_map *)asset;
	const struct request drop = { .args.op = REQUEST_MAP_DROP,
				      .name = span_of_name(map->name.text) };

	if (map->is_kept) {
		handle_ask(server->keeper, &drop);
		server->kept.at[map->number] = NULL;
	}
	mirror_release(&map->mirror);
	walk_forget(map);
	free(map->slots);
}

const struct asset_class map_class = { "anon_inode:bpf-map", sizeof(struct served_map), mark_others,
				       release };

static bool has_size(const struct types *types, u32 id, u32 size)
{
	return id < types->btf.types.count && types->btf.types.at[id].size == size;
}

static int take_types(const struct bpf_call *call, struct served_map *map)
{
	const union bpf_attr *attr = &call->attr;
	struct flat_shape *shape = &map->record.shape;
	struct map_def def = { .value_type = attr->btf_value_type_id };

	if (!attr->btf_value_type_id)
		return attr->btf_key_type_id ? -EINVAL : 0;
	map->types = asset_of(call->server, call->caller, (int)attr->btf_fd, ASSET_TYPES);
	if (!map->types)
		return -errno;
	if (!has_size(map->types, attr->btf_value_type_id, shape->value_size) ||
	    (attr->btf_key_type_id &&
	     !has_size(map->types, attr->btf_key_type_id, shape->key_size)))
		return -EINVAL;
	map_def_find_parts(&def, &map->types->btf);
	shape->lock_offset = def.lock_offset;
	shape->timer_offset = def.has_timer ? (s32)def.timer_offset : -1;
	map->record.types = map->types->asset.id;
	map->record.key_type = attr->btf_key_type_id;
	map->record.value_type = attr->btf_value_type_id;
	return 0;
}

static int take_inner(const struct bpf_call *call, struct served_map *map)
{
	const struct served_map *inner;

	if (kind_of_map(map)->content != CONTENT_MAP)
		return 0;
	inner = asset_of(call->server, call->caller, (int)call->attr.inner_map_fd, ASSET_MAP);
	if (!inner)
		return -errno;
	if (inner->record.inner.kind)
		return -EINVAL;
	map->record.inner = inner->record.shape;
	return inner->is_kept ? 0 : -KERNEL_ENOTSUPP;
}

/* Linux's rules, where they are stricter than those for an object's maps. */
static int check_shape(const struct served_map *map)
{
	const struct flat_shape *shape = shape_of_map(map);
	const struct map_def def = map_def_of_shape(shape, "");
	const u32 size = shape->max_entries;

	if (is_idle(shape->kind))
		return 0;
	if (shape->kind == KELP_MAP_TYPE_STRINGS || !size ||
	    (kind_of_map(map)->storage == STORAGE_TRIE && !(shape->flags & BPF_F_NO_PREALLOC)) ||
	    (map_has_trait(map, MAP_OF_RECORDS) &&
	     (size & (size - 1) || size % (u32)getpagesize())))
		return -EINVAL;
	if (shape->lock_offset >= 0 && shape->kind != BPF_MAP_TYPE_HASH &&
	    shape->kind != BPF_MAP_TYPE_ARRAY)
		return -EOPNOTSUPP;
	return kind_of_map(map)->storage == STORAGE_NONE ? -EINVAL : map_def_check(&def, NULL);
}

static int make_room(struct server *server, struct served_map *map)
{
	const struct flat_shape *shape = shape_of_map(map);
	int err;

	if (is_idle(shape->kind) || map_has_trait(map, MAP_OF_PROGRAMS))
		return 0;
	err = keep(server, map);
	if (!err && map_has_trait(map, MAP_OF_RECORDS))
		err = ring_stream_create(server, &map->asset, shape->max_entries);
	if (!err && shape->flags & BPF_F_MMAPABLE && shape->lock_offset < 0 &&
	    shape->timer_offset < 0)
		err = mirror_create(map);
	return err;
}

long map_create_asked(struct bpf_call *call)
{
	const union bpf_attr *attr = &call->attr;
	const enum access access = access_of_flags(attr->map_flags);
	struct served_map *map;
	int err;

	if (!access || !name_is_valid(attr->map_name) || attr->map_ifindex ||
	    attr->btf_vmlinux_value_type_id || attr->map_extra > UINT32_MAX)
		return -EINVAL;
	map = asset_create(call->server, ASSET_MAP);
	if (!map)
		return -errno;
	map->name = bundle_name(map->asset.id);
	memcpy(map->record.name, attr->map_name, strlen(attr->map_name));
	map->record.shape = (struct flat_shape){
		attr->map_type,
		attr->key_size,
		attr->value_size,
		attr->max_entries,
		attr->map_flags & ~(u32)(BPF_F_RDONLY | BPF_F_WRONLY | F_TOKEN_FD),
		(u32)attr->map_extra,
		.lock_offset = -1,
		.timer_offset = -1,
	};
	err = take_types(call, map) ?: check_shape(map) ?: take_inner(call, map);
	err = err ?: make_room(call->server, map);
	return err ?: asset_give(call->caller, &map->asset, access, ANY_NUMBER);
}

struct served_map *map_for(const struct bpf_call *call, u32 fd, enum access access)
{
	struct served_map *map = asset_of(call->server, call->caller, (int)fd, ASSET_MAP);

	if (!map || (!(access & ~access_of(call->caller, (int)fd, &map->asset)) &&
		     !(access & MAY_WRITE && map->is_frozen)))
		return map;
	errno = EPERM;
	return NULL;
}

long map_freeze(struct bpf_call *call)
{
	struct served_map *map = map_for(call, call->attr.map_fd, MAY_WRITE);

	if (!map)
		return -errno;
	if (shape_of_map(map)->lock_offset >= 0 || shape_of_map(map)->timer_offset >= 0)
		return -KERNEL_ENOTSUPP;
	map->is_frozen = true;
	return 0;
}

bool map_is_constant(const struct served_map *map)
{
	const struct flat_shape *shape = shape_of_map(map);

	return map->is_frozen && !map->mirror.was_mapped_early &&
	       shape->kind == BPF_MAP_TYPE_ARRAY && shape->max_entries == 1 &&
	       shape->flags & BPF_F_RDONLY_PROG;
}

int server_mmap(struct server *server, const struct caller *caller, int fd, u64 offset, u64 size,
		bool is_writable)
{
	const struct face *face = server->assets.faces ? face_of(server, caller->pid, fd) : NULL;
	const u64 whole = ALIGN_UP(size, (u64)getpagesize());
	int err = -ENODEV;

	if (!face)
		return SERVER_PASSES;
	if (face->asset->stream)
		err = stream_allow_mapping(face->asset, offset, whole, is_writable);
	else if (face->asset->kind == ASSET_MAP)
		err = mirror_allow_mapping((struct served_map *)face->asset, offset, whole,
					   is_writable);
	if (!err && face != &face->asset->face)
		err = asset_give(caller, face->asset, MAY_DO_ALL, fd);
	return err < 0 ? err : SERVER_PASSES;
}
