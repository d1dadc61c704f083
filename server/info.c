/* What callers can learn of assets: their ids, their info, and what Linux has in /proc. */
#include <stdio.h>

#include "server/programs.h"
#include "verifier/linux/review.h"

union info {
	struct bpf_btf_info types;
	struct bpf_map_info map;
	struct bpf_prog_info program;
};

static enum asset_kind kind_asked(const struct bpf_call *call)
{
	if (call->command == BPF_PROG_GET_NEXT_ID || call->command == BPF_PROG_GET_FD_BY_ID)
		return ASSET_PROGRAM;
	return call->command == BPF_MAP_GET_NEXT_ID || call->command == BPF_MAP_GET_FD_BY_ID ?
		       ASSET_MAP :
		       ASSET_TYPES;
}

long info_next_id(struct bpf_call *call)
{
	u32 *listed = &call->server->assets.last_listed[kind_asked(call)];
	const struct asset *asset;

	if (call->attr.start_id >= INT32_MAX)
		return -EINVAL;
	/* A listing sweeps only as it starts. */
	if (!call->attr.start_id || call->attr.start_id != *listed)
		assets_sweep(call->server);
	asset = asset_from_id(call->server, kind_asked(call), call->attr.start_id + 1);
	*listed = asset ? asset->id : 0;
	return asset ? ANSWER(call, next_id, asset->id) : -ENOENT;
}

long info_fd_by_id(struct bpf_call *call)
{
	const enum access access = access_of_flags(call->attr.open_flags);
	const u32 id = call->attr.start_id;
	struct asset *asset = asset_from_id(call->server, kind_asked(call), id);

	if (call->attr.next_id || call->attr.open_flags & ~(u32)(BPF_F_RDONLY | BPF_F_WRONLY) ||
	    !access)
		return -EINVAL;
	if (asset && !asset_is_held(call->server, asset)) {
		assets_sweep(call->server);
		asset = asset_from_id(call->server, kind_asked(call), id);
	}
	return asset && asset->id == id ? asset_give(call->caller, asset, access, ANY_NUMBER) :
					  -ENOENT;
}

/* Gives as many of @count items as the caller has room for, and then their count in @room. */
static int give_array(const struct caller *caller, u64 address, u32 *room, const void *items,
		      u32 count, size_t size)
{
	const u32 fits = MIN(*room, count);

	*room = count;
	return caller_write(caller, address, items, fits * size);
}

static int describe_types(const struct caller *caller, const struct types *types,
			  struct bpf_btf_info *info)
{
	const bool has_room = info->name_len;

	if (!info->name == has_room)
		return -EINVAL;
	info->id = types->asset.id;
	info->name_len = info->kernel_btf = 0;
	return give_array(caller, info->btf, &info->btf_size, types->bytes, types->size, 1) ?:
		       caller_write(caller, info->name, "", has_room);
}

static void describe_map(const struct served_map *map, struct bpf_map_info *info)
{
	const struct flat_shape *shape = shape_of_map(map);

	*info = (struct bpf_map_info){
		.type = shape->kind,
		.id = map->asset.id,
		.key_size = shape->key_size,
		.value_size = shape->value_size,
		.max_entries = shape->max_entries,
		.map_flags = shape->flags,
		.btf_id = map->record.types,
		.btf_key_type_id = map->record.key_type,
		.btf_value_type_id = map->record.value_type,
		.map_extra = shape->extra,
	};
	memcpy(info->name, map->record.name, sizeof(info->name));
}

/* As in Linux, it leaves out which maps the instructions name. The hash is another. */
static u64 tag_of(const struct served_program *program)
{
	u64 hash = 0;

	for (u32 pc = 0; pc < program->record.insn_count; pc++) {
		struct insn insn = program->insns[pc];

		if (insn.code == CODE_WIDE &&
		    (insn.src == BPF_PSEUDO_MAP_FD || insn.src == BPF_PSEUDO_MAP_VALUE))
			insn.imm = 0;
		hash = hash_bytes(hash, &insn, sizeof(insn));
	}
	return hash;
}

static int give_map_ids(const struct caller *caller, const struct served_program *program,
			struct bpf_prog_info *info)
{
	int err = 0;

	for (u32 i = 0; !err && i < MIN(info->nr_map_ids, program->maps.count); i++)
		err = caller_write(caller, info->map_ids + i * sizeof(u32),
				   &program->maps.at[i]->asset.id, sizeof(u32));
	info->nr_map_ids = program->maps.count;
	return err;
}

static bool fits_records(u32 count, u32 size, size_t wanted)
{
	return size == wanted || (!count && !size);
}

static int give_code(const struct caller *caller, const struct served_program *program,
		     struct bpf_prog_info *info)
{
	const struct bundle_program *record = &program->record;

	if (!fits_records(info->nr_func_info, info->func_info_rec_size,
			  sizeof(*program->functions)) ||
	    !fits_records(info->nr_line_info, info->line_info_rec_size, sizeof(*program->lines)))
		return -EINVAL;
	info->func_info_rec_size = sizeof(*program->functions);
	info->line_info_rec_size = sizeof(*program->lines);
	info->jited_line_info_rec_size = sizeof(u64);
	info->jited_prog_len = info->nr_jited_ksyms = info->nr_jited_func_lens = 0;
	info->nr_jited_line_info = 0;
	return give_array(caller, info->xlated_prog_insns, &info->xlated_prog_len, program->insns, record->insn_count * (u32)sizeof(*program->insns), 1) ?:
		       give_array(caller, info->func_info, &info->nr_func_info, program->functions, record->function_count, sizeof(*program->functions)) ?:
		       give_array(caller, info->line_info, &info->nr_line_info, program->lines,
				  record->line_count, sizeof(*program->lines));
}

static int describe_program(const struct caller *caller, const struct served_program *program,
			    struct bpf_prog_info *info)
{
	const u64 tag = tag_of(program);

	info->type = program->linux_type;
	info->id = program->asset.id;
	info->load_time = program->load_time;
	info->created_by_uid = program->uid;
	info->gpl_compatible =
		licence_is_gpl(&(struct object){ .licence = program->record.licence });
	info->btf_id = program->record.types;
	info->run_cnt = program->runs;
	info->run_time_ns = program->run_time_ns;
	info->verified_insns = program->record.type ? program->record.insn_count : 0;
	memcpy(info->tag, &tag, sizeof(info->tag));
	memcpy(info->name, program->record.name, sizeof(info->name));
	return give_map_ids(caller, program, info)	?:
		       give_code(caller, program, info) ?:
		       give_array(caller, info->prog_tags, &info->nr_prog_tags, &tag, 1,
				  sizeof(tag));
}

static int describe(const struct caller *caller, const struct asset *asset, union info *info)
{
	if (asset->kind == ASSET_TYPES)
		return describe_types(caller, (const struct types *)asset, &info->types);
	if (asset->kind == ASSET_PROGRAM)
		return describe_program(caller, (const struct served_program *)asset,
					&info->program);
	describe_map((const struct served_map *)asset, &info->map);
	return 0;
}

long info_get(struct bpf_call *call)
{
	static const u32 sizes[ASSET_KINDS] = { [ASSET_TYPES] = sizeof(struct bpf_btf_info),
						[ASSET_MAP] = sizeof(struct bpf_map_info),
						[ASSET_PROGRAM] = sizeof(struct bpf_prog_info) };
	const __auto_type attr = &call->attr.info;
	const struct face *face = face_of(call->server, call->caller->pid, (int)attr->bpf_fd);
	const struct caller *caller = call->caller;
	union info info;
	u32 known, size;

	if (!face)
		return errno == EBADF ? -EBADFD : -errno;
	known = sizes[face->asset->kind];
	size = MIN(attr->info_len, known);
	if (!known)
		return -EINVAL;
	memset(&info, 0, sizeof(info));
	return caller_check_tail(caller, attr->info, known, attr->info_len) ?:
		       caller_read(caller, &info, attr->info, size)	    ?:
		       describe(caller, face->asset, &info)		    ?:
		       caller_write(caller, attr->info, &info, size)	    ?:
		       ANSWER(call, info.info_len, size);
}

static void write_map_info(const struct served_map *map, char *text, size_t size)
{
	const struct flat_shape *shape = shape_of_map(map);
	const int length =
		snprintf(text, size,
			 "map_type:\t%u\nkey_size:\t%u\nvalue_size:\t%u\nmax_entries:\t%u\n"
			 "map_flags:\t%#x\nmap_extra:\t%#x\nmemlock:\t%llu\nmap_id:\t%u\n"
			 "frozen:\t%u\n",
			 shape->kind, shape->key_size, shape->value_size, shape->max_entries,
			 shape->flags, shape->extra,
			 (unsigned long long)shape->max_entries *
				 MAX((u64)shape->key_size + shape->value_size, 1),
			 map->asset.id, map->is_frozen);

	if (map->owner)
		snprintf(text + length, size - (size_t)length,
			 "owner_prog_type:\t%u\nowner_jited:\t0\n", map->owner >> 1);
}

bool server_describe(struct server *server, pid_t pid, int fd, struct description *description)
{
	const struct face *face = server->assets.faces ? face_of(server, pid, fd) : NULL;
	const struct served_program *program;

	if (!face)
		return false;
	*description = (struct description){ .link = asset_link(face->asset) };
	if (face->asset->kind == ASSET_MAP)
		write_map_info((const struct served_map *)face->asset, description->info,
			       sizeof(description->info));
	if (face->asset->kind != ASSET_PROGRAM)
		return true;
	program = (const struct served_program *)face->asset;
	snprintf(
		description->info, sizeof(description->info),
		"prog_type:\t%u\nprog_jited:\t0\nprog_tag:\t%016llx\nmemlock:\t%zu\nprog_id:\t%u\n",
		program->linux_type, (unsigned long long)__builtin_bswap64(tag_of(program)),
		program->record.insn_count * sizeof(*program->insns), program->asset.id);
	return true;
}
