/* Loading a program: taking it from the caller, naming its maps by id, and verifying it. */
#include "server/programs.h"

#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"

enum {
	LINUX_MAX_INSNS = 1000000,
	LINUX_MAX_MAPS = 64,
	LAST_LINUX_TYPE = 32, /* netfilter */
	MAX_RECORD_BYTES = 252,
	PROBE_INSNS = 16, /* loaders try programs this short to see what a kernel has */
};

struct loading {
	struct bpf_call *call;
	struct served_program *program;
	struct kelp_error error; /* its message goes to the log */
};

static void mark_others(struct server *server, struct asset *asset)
{
	const struct served_program *program = (struct served_program *)asset;

	asset_mark(server, program->types);
	list_for_each(map, &program->maps)
		asset_mark(server, map);
}

static void release(struct server *server UNUSED, struct asset *asset)
{
	struct served_program *program = (struct served_program *)asset;

	free(program->insns);
	free(program->functions);
	free(program->lines);
	free(program->externs);
	free((void *)program->maps.at);
}

const struct asset_class program_class = { "anon_inode:bpf-prog", sizeof(struct served_program),
					   mark_others, release };

const char *program_title(const struct served_program *program)
{
	const struct btf *btf = program->record.function_count ? &program->types->btf : NULL;

	if (btf && program->functions[0].type_id < btf->types.count)
		return btf->types.at[program->functions[0].type_id].name;
	return *program->record.name ? program->record.name : "main";
}

static enum kelp_type type_for(u32 linux_type)
{
	switch (linux_type) {
	case BPF_PROG_TYPE_XDP:
		return KELP_TYPE_XDP;
	case BPF_PROG_TYPE_SCHED_CLS:
	case BPF_PROG_TYPE_SCHED_ACT:
		return KELP_TYPE_TC;
	case BPF_PROG_TYPE_SOCKET_FILTER:
		return KELP_TYPE_SOCKET;
	default:
		return KELP_TYPE_AUTO;
	}
}

/* Records may be longer than those that are known, which are then packed together. */
static int take_records(const struct loading *l, void *records, u64 address, u32 count, u32 size,
			size_t known)
{
	u8 *bytes;

	if (!count)
		return 0;
	if (size < known || size > MAX_RECORD_BYTES || count > l->program->record.insn_count)
		return -EINVAL;
	bytes = *(u8 **)records = caller_fetch(l->call->caller, address, (size_t)count * size);
	if (!bytes)
		return -errno;
	for (size_t i = 0; i < count; i++)
		memmove(bytes + i * known, bytes + i * size, known);
	return 0;
}

static int take_types(const struct loading *l)
{
	const union bpf_attr *attr = &l->call->attr;
	struct served_program *program = l->program;
	int err;

	if (!attr->func_info_cnt && !attr->line_info_cnt)
		return 0;
	program->types =
		asset_of(l->call->server, l->call->caller, (int)attr->prog_btf_fd, ASSET_TYPES);
	if (!program->types)
		return -errno;
	err = take_records(l, (void *)&program->functions, attr->func_info, attr->func_info_cnt, attr->func_info_rec_size, sizeof(*program->functions)) ?:
		      take_records(l, (void *)&program->lines, attr->line_info, attr->line_info_cnt,
				   attr->line_info_rec_size, sizeof(*program->lines));
	if (err)
		return err;
	program->record.types = program->types->asset.id;
	program->record.function_count = attr->func_info_cnt;
	program->record.line_count = attr->line_info_cnt;
	return 0;
}

static int include_map(struct loading *l, struct served_map *map)
{
	struct served_program *program = l->program;

	if (map_has_trait(map, MAP_OF_PROGRAMS) && !slots_admit(map, program))
		return error_input(&l->error, "map '%s' is for programs of another type",
				   map->record.name);
	if (!list_include(&program->maps, map))
		return -ENOMEM;
	program->named_maps = program->maps.count;
	if (program->named_maps > LINUX_MAX_MAPS)
		return error_limit(&l->error, "a program may use at most %d maps", LINUX_MAX_MAPS);
	return 0;
}

static int name_map(struct loading *l, struct insn *insn)
{
	const bool is_indexed = insn->src >= BPF_PSEUDO_MAP_IDX;
	const bool is_value =
		insn->src == BPF_PSEUDO_MAP_VALUE || insn->src == BPF_PSEUDO_MAP_IDX_VALUE;
	struct served_map *map;
	int fd = insn->imm;

	if (is_indexed &&
	    caller_read(l->call->caller, &fd, l->call->attr.fd_array + (u32)insn->imm * sizeof(fd),
			sizeof(fd)))
		return -EFAULT;
	map = asset_of(l->call->server, l->call->caller, fd, ASSET_MAP);
	if (!map)
		return error_set(&l->error, KELP_ERROR_INPUT, -errno,
				 "descriptor %d is not that of a map", fd);
	insn->src = is_value ? BPF_PSEUDO_MAP_VALUE : BPF_PSEUDO_MAP_FD;
	insn->imm = (s32)map->asset.id;
	return include_map(l, map);
}

/* An id of 0 stands for a weak symbol that the kernel lacks. */
static int name_symbol(struct loading *l, u32 pc, bool is_in_module)
{
	struct served_program *program = l->program;
	const u32 id = (u32)program->insns[pc].imm;
	const char *name = id && !is_in_module ? kernel_symbol(l->call->server, id) : "(unknown)";
	struct bundle_extern *symbol;

	if (!name)
		return error_input(&l->error, "instruction %u names no symbol of the kernel's", pc);
	if (!array_grow((void *)&program->externs, program->record.extern_count, sizeof(*symbol)))
		return -ENOMEM;
	symbol = &program->externs[program->record.extern_count++];
	*symbol = (struct bundle_extern){ .pc = pc };
	snprintf(symbol->name, sizeof(symbol->name), "%s", name);
	return 0;
}

static int name_references(struct loading *l)
{
	struct served_program *program = l->program;
	const u32 count = program->record.insn_count;
	int err = 0;

	for (u32 pc = 0; !err && pc < count; pc += insn_slots(program->insns[pc])) {
		struct insn *insn = &program->insns[pc];
		const bool is_wide = insn->code == CODE_WIDE && pc + 1 < count;

		program->sets_callbacks |=
			insn_calls_helper(*insn) && insn->imm == BPF_FUNC_timer_set_callback;
		if (is_wide &&
		    (insn->src == BPF_PSEUDO_MAP_FD || insn->src == BPF_PSEUDO_MAP_VALUE ||
		     insn->src == BPF_PSEUDO_MAP_IDX || insn->src == BPF_PSEUDO_MAP_IDX_VALUE))
			err = name_map(l, insn);
		else if (!program->record.type)
			continue;
		else if (is_wide && insn->src == BPF_PSEUDO_BTF_ID)
			err = name_symbol(l, pc, insn[1].imm);
		else if (insn_calls_extern(*insn))
			err = name_symbol(l, pc, insn->off);
	}
	return err;
}

static u32 uid_of(const struct caller *caller)
{
	struct stat status = { 0 };
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", caller->pid);
	stat(path, &status);
	return status.st_uid;
}

/* It errs on the low side, so that no program sees a time that has yet to come. */
static u64 lead_of(clockid_t clock)
{
	const u64 time = clock_ns(clock);

	return time - monotonic_ns();
}

static int take_program(struct loading *l)
{
	const union bpf_attr *attr = &l->call->attr;
	struct served_program *program = l->program;
	struct bundle_program *record = &program->record;

	program->load_time = clock_ns(CLOCK_BOOTTIME);
	program->uid = uid_of(l->call->caller);
	program->linux_type = attr->prog_type;
	program->attach_type = attr->expected_attach_type;
	*record = (struct bundle_program){ .type = type_for(attr->prog_type),
					   .has_frags = attr->prog_type == BPF_PROG_TYPE_XDP &&
							attr->prog_flags & BPF_F_XDP_HAS_FRAGS,
					   .insn_count = attr->insn_cnt };
	record->leads = (struct clock_leads){ lead_of(CLOCK_BOOTTIME), lead_of(CLOCK_TAI) };
	memcpy(record->name, attr->prog_name, strlen(attr->prog_name));
	if (caller_read_text(l->call->caller, attr->license, record->licence,
			     sizeof(record->licence) - 1) == -EFAULT)
		return -EFAULT;
	program->insns =
		caller_fetch(l->call->caller, attr->insns, attr->insn_cnt * sizeof(struct insn));
	if (!program->insns)
		return -errno;
	if (attr->core_relo_cnt)
		return error_input(&l->error, "kelp exec leaves CO-RE relocations to the loader");
	return take_types(l) ?: name_references(l);
}

/* Loaders learn which helpers there are from these words of Linux's. */
static void name_lacking_helper(struct loading *l)
{
	const struct served_program *program = l->program;

	for (u32 pc = 0; pc < program->record.insn_count; pc++) {
		const struct insn insn = program->insns[pc];
		const struct helper *helper = helper_by_id((u32)insn.imm);

		if (!insn_calls_helper(insn) ||
		    (helper && helper->types & BIT(program->record.type)))
			continue;
		if (program->record.insn_count <= PROBE_INSNS) {
			error_append(&l->error, "\nunknown func bpf_%s#%d",
				     helper_name((u32)insn.imm) ?: "unknown", insn.imm);
			l->error.code = -EINVAL;
		}
		return;
	}
}

static int report_on(struct loading *l, struct kelp_buffer *liberties)
{
	struct server *server = l->call->server;
	struct kelp_options options = server->options.kelp;
	struct linkage linkage = { 0 };
	struct reply bundle = { 0 };
	int err = link_bundle(server, l->program, THE_PROGRAM_ALONE, &linkage, &bundle);
	const struct kelp_source source = bundle_source(l->program, &bundle);

	options.spare = server_spare(server);
	options.flags |= KELP_SHARE_MAPS;
	err = err   ?:
		      kelp_report(&source, &options,
				  server->options.liberties == LIBERTIES_ALLOWED ?
					  KELP_REPORT_VERIFY :
					  KELP_REPORT_LIBERTIES,
				  liberties, &l->error);
	linkage_release(&linkage);
	reply_release(&bundle);
	return err;
}

static int heed_liberties(struct loading *l, char *text, size_t size)
{
	struct server *server = l->call->server;

	if (!size || server->options.liberties == LIBERTIES_ALLOWED)
		return 0;
	text[size - 1] = '\0';
	if (server->options.liberties == LIBERTIES_REFUSED)
		return error_refused(&l->error, "%s", text);
	return server_say(server, 0, "Linux would refuse program '%s':\n%s",
			  program_title(l->program), text);
}

static int verify(struct loading *l)
{
	struct server *server = l->call->server;
	struct kelp_buffer liberties = { 0 };
	int err;

	err = report_on(l, &liberties) ?: heed_liberties(l, liberties.data, liberties.size);
	free(liberties.data);
	if (l->error.kind == KELP_ERROR_SYSTEM)
		return server_say(server, err, "%s", l->error.message);
	if (l->error.kind == KELP_ERROR_UNSUPPORTED)
		l->error.code = -EINVAL;
	if (err)
		name_lacking_helper(l);
	if (!err && server->options.kelp.flags & KELP_COVER && l->program->record.line_count &&
	    !runner_for(server, l->program))
		return -errno;
	return l->error.code ?: err;
}

/* An object is loaded whole, though a test may run only its packet programs. */
static int admit_unverified(const struct loading *l)
{
	const struct served_program *program = l->program;

	if (!program->record.line_count && program->record.insn_count <= PROBE_INSNS)
		return 0;
	return server_say(l->call->server, 0,
			  "program '%s' is of a type that kelp lacks, so it is not verified and "
			  "cannot run",
			  program_title(program));
}

long program_load(struct bpf_call *call)
{
	const union bpf_attr *attr = &call->attr;
	const struct log log = { attr->log_buf, attr->log_size, attr->log_level,
				 offsetof(union bpf_attr, core_relo_rec_size) + sizeof(u32) };
	struct loading l = { .call = call };
	int err;

	if (!attr->insn_cnt || attr->insn_cnt > LINUX_MAX_INSNS)
		return -E2BIG;
	if (!attr->prog_type || attr->prog_type > LAST_LINUX_TYPE || !log_is_valid(log) ||
	    !name_is_valid(attr->prog_name))
		return -EINVAL;
	l.program = asset_create(call->server, ASSET_PROGRAM);
	if (!l.program)
		return -errno;
	err = take_program(&l) ?: l.program->record.type ? verify(&l) : admit_unverified(&l);
	if (!err)
		error_append(&l.error, "kelp %s: processed %u insns",
			     l.program->record.type ? "has verified it" : "lacks its type",
			     attr->insn_cnt);
	if (*l.error.message)
		error_append(&l.error, "\n");
	return log_write(call, log, l.error.message, err) ?:
		       asset_give(call->caller, &l.program->asset, MAY_DO_ALL, ANY_NUMBER);
}

long program_bind_map(struct bpf_call *call)
{
	const __auto_type attr = &call->attr.prog_bind_map;
	struct served_program *program =
		asset_of(call->server, call->caller, (int)attr->prog_fd, ASSET_PROGRAM);
	struct served_map *map = program ? map_for(call, attr->map_fd, 0) : NULL;

	if (!map || attr->flags)
		return attr->flags ? -EINVAL : -errno;
	return list_include(&program->maps, map) ? 0 : -ENOMEM;
}
