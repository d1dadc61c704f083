/* The host's requests on maps and globals: finding them by name, and putting errors in words. */
#include <string.h>

#include "bytecode/abi/map_kinds.h"
#include "engine/operations.h"
#include "runtime/pages.h"
#include "runtime/tables/tables.h"

static int find_map(const struct call *call, struct map **map)
{
	const struct object *object = &call->engine->object;

	*map = instance_find_map(call->engine->instance, call->name);
	if (*map)
		return 0;
	if (table_named(call->name) < TABLE_COUNT) {
		error_no_space(call->error, "map '%s'", call->name);
		return -ENOMEM;
	}
	vec_for_each(def, &object->maps)
		if (!strcmp(def->name, call->name) && map_def_check(def, call->error))
			return call->error->code;
	error_set(call->error, KELP_ERROR_INPUT, -ESRCH, "%s has no map '%s'", object->name,
		  call->name);
	return -ESRCH;
}

u32 index_of_named_map(const struct call *call)
{
	const struct map *map = instance_find_map(call->engine->instance, call->name);

	return map ? map->index : MAX_INSTANCE_MAPS;
}

static bool is_for_all_cpus(const struct call *call, const struct map *map)
{
	return map_cpus(map) && call->args->value_size == (u64)map_cpus(map) * map->def->value_size;
}

static int find_map_of_shape(const struct call *call, struct map **map)
{
	const struct request_args *args = call->args;
	const int err = find_map(call, map);
	const struct map_def *def;

	if (err)
		return err;
	def = (*map)->def;
	if (args->key_size != def->key_size)
		return error_input(call->error, "the keys of map '%s' have %u bytes, not %llu",
				   def->name, def->key_size, (unsigned long long)args->key_size);
	if (args->op == REQUEST_MAP_DELETE || args->op == REQUEST_MAP_DELETE_EACH ||
	    args->value_size == def->value_size || is_for_all_cpus(call, *map))
		return 0;
	error_input(call->error, "the values of map '%s' have %u bytes", def->name,
		    def->value_size);
	if (map_cpus(*map))
		error_append(call->error, " for each of %u CPUs", map_cpus(*map));
	return error_append(call->error, ", not %llu", (unsigned long long)args->value_size);
}

static const char *element_problem(int err)
{
	switch (err) {
	case -ENOENT:
		return "there is no such element";
	case -EEXIST:
		return "the element exists already";
	case -E2BIG:
	case -ENOSPC:
		return "it has no room for the element";
	case -EPERM:
		return "it is constant once the program is verified";
	case -EBADF:
		return "the value names no map or program that it can hold";
	case -EINVAL:
		return "the key, the value or the operation does not suit it";
	default:
		return NULL;
	}
}

static int explain(const struct call *call, const struct map *map, int err)
{
	if (!err)
		return 0;
	if (err == -ENOMEM)
		return error_no_space(call->error, "map '%s'", map->def->name);
	if (!element_problem(err))
		return error_set(call->error, KELP_ERROR_INPUT, -EOPNOTSUPP,
				 "map '%s': a %s does not allow this", map->def->name,
				 map_kind(map->def->kind)->name);
	return error_set(call->error, KELP_ERROR_INPUT, err, "map '%s': %s", map->def->name,
			 element_problem(err));
}

int serve_map_info(const struct call *call)
{
	struct kelp_map_info info;
	struct map *map;
	const int err = find_map(call, &map);

	if (err)
		return err;
	info = (struct kelp_map_info){
		.index = map->index,
		.kind = map->def->kind,
		.key_size = map->def->key_size,
		.value_size = map->def->value_size,
		.max_entries = map->def->max_entries,
		.flags = map->def->flags,
		.cpus = MAX(map_cpus(map), 1),
		.failed_updates = map->failed_updates,
		.evictions = map->evictions,
		.lost_events = map->lost_events,
	};
	return reply_add(call->reply, &info, sizeof(info), call->error);
}

static int look_up(const struct call *call, struct map *map, const void *key, void *value)
{
	return (is_for_all_cpus(call, map) ? map_host_lookup_all : map_host_lookup)(map, key,
										    value);
}

int serve_map_lookup(const struct call *call)
{
	struct map *map;
	const int err = find_map_of_shape(call, &map);
	void *value;

	if (err)
		return err;
	value = reply_extend(call->reply, call->args->value_size);
	if (!value)
		return explain(call, map, -ENOMEM);
	return explain(call, map, look_up(call, map, call->request->keys.bytes, value));
}

int serve_map_delete(const struct call *call)
{
	struct map *map;
	const int err = find_map_of_shape(call, &map);

	return err ?: explain(call, map, map_host_delete(map, call->request->keys.bytes));
}

static int delete_key(UNUSED const struct call *call, struct map *map, const void *key,
		      UNUSED void *value)
{
	return map_host_delete(map, key);
}

static int serve_each_key(const struct call *call,
			  int (*act)(const struct call *, struct map *, const void *, void *))
{
	const struct request_args *args = call->args;
	const u8 *key = call->request->keys.bytes;
	const size_t stride = args->value_size + 1;
	struct reply *reply = call->reply;
	struct map *map;
	int err = find_map_of_shape(call, &map);
	u8 *value;

	if (err)
		return err;
	value = reply_extend(reply, args->count * stride);
	if (!value)
		return error_no_memory(call->error);
	for (; reply->count < args->count; reply->count++, value += stride) {
		err = act(call, map, key + reply->count * args->key_size, value);
		if (err && err != -ENOENT)
			break;
		if (err)
			memset(value, 0, args->value_size);
		value[args->value_size] = !err;
	}
	reply->size = reply->count * stride;
	return err == -ENOENT ? 0 : explain(call, map, err);
}

int serve_map_find_each(const struct call *call)
{
	return serve_each_key(call, look_up);
}

int serve_map_delete_each(const struct call *call)
{
	return serve_each_key(call, delete_key);
}

int serve_map_count(const struct call *call)
{
	struct map *map;
	const int err = find_map(call, &map);

	if (!err)
		call->reply->count = map_host_count(map);
	return err;
}

int serve_map_write(const struct call *call)
{
	const u8 *keys = call->request->keys.bytes, *values = call->request->data.bytes;
	const struct request_args *args = call->args;
	struct engine *engine = call->engine;
	const struct kelp_error *cause;
	struct map *map;
	int err = find_map_of_shape(call, &map);

	if (err)
		return err;
	engine->slot_failure = NULL;
	for (u64 i = 0; !err && i < args->count; i++) {
		err = (is_for_all_cpus(call, map) ? map_host_update_all : map_host_update)(
			map, keys + i * args->key_size, values + i * args->value_size, args->mode);
		call->reply->count += !err;
	}
	cause = engine->slot_failure;
	if (cause)
		return error_set(call->error, cause->kind, cause->code, "%s", cause->message);
	return explain(call, map, err);
}

int serve_map_read(const struct call *call)
{
	const struct request_args *args = call->args;
	const size_t stride = args->key_size + args->value_size;
	struct reply *reply = call->reply;
	struct map *map;
	const int err = find_map_of_shape(call, &map);
	u8 *key;

	if (err)
		return err;
	key = reply_extend(reply, args->count * stride);
	if (!key)
		return error_no_memory(call->error);
	reply->cursor = args->cursor;
	for (; reply->count < args->count; reply->count++, key += stride)
		if ((is_for_all_cpus(call, map) ? map_host_next_all : map_host_next)(
			    map, &reply->cursor, key, key + args->key_size))
			break;
	reply->size = reply->count * stride;
	return 0;
}

int serve_map_create(const struct call *call)
{
	struct map *outer;
	int index = find_map(call, &outer);

	if (!index)
		index = instance_add_inner_map(call->engine->instance, outer,
					       call->request->data.bytes, 0, call->error);
	if (index < 0)
		return index;
	call->reply->count = index;
	return 0;
}

static const struct global *find_global(const struct object *object, const char *name)
{
	vec_for_each(global, &object->globals)
		if (!strcmp(global->name, name))
			return global;
	return NULL;
}

u32 index_of_named_section(const struct call *call)
{
	const struct global *global = find_global(&call->engine->object, call->name);

	return global ? global->map : MAX_INSTANCE_MAPS;
}

static int get_global(const struct call *call, const struct map *section,
		      const struct global *global)
{
	void *value = reply_extend(call->reply, global->size);

	if (!value)
		return error_no_memory(call->error);
	if (section->is_shared)
		share_load(section, value, section->values, global->offset, global->size);
	else
		map_export(section, memcpy(value, section->values + global->offset, global->size),
			   global->offset, global->size);
	return 0;
}

int serve_global(const struct call *call)
{
	const struct object *object = &call->engine->object;
	const struct global *global = find_global(object, call->name);
	const struct map *section;

	if (!global)
		return error_set(call->error, KELP_ERROR_INPUT, -ESRCH, "%s has no global '%s'",
				 object->name, call->name);
	if (call->args->value_size != global->size)
		return error_input(call->error, "global '%s' has %u bytes, not %llu", global->name,
				   global->size, (unsigned long long)call->args->value_size);
	section = call->engine->instance->maps[global->map];
	if (!section)
		return map_def_check(&object->maps.at[global->map], call->error);
	if (call->args->op == REQUEST_GLOBAL_GET)
		return get_global(call, section, global);
	if (section->def->is_constant)
		return error_set(call->error, KELP_ERROR_INPUT, -EPERM,
				 "global '%s' is constant once the program is verified",
				 global->name);
	call->engine->object.globals.at[global - object->globals.at].is_assigned = true;
	if (section->is_shared) {
		share_store(section, section->values, call->request->data.bytes, global->offset,
			    global->size);
		return 0;
	}
	if (section->area)
		heap_note_record(section->instance->heap, &section->def->refs, section->values,
				 NULL, global->offset, global->offset + global->size);
	memcpy(section->values + global->offset, call->request->data.bytes, global->size);
	refs_clear(&section->def->refs, section->values + global->offset, global->offset,
		   global->size);
	return 0;
}
