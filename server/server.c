/* A server's life, and finding the command for a call. */
#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "server/state.h"

enum { MOST_SAID = 4096, TOKEN_CREATE = 36 };

static long find_nothing(struct bpf_call *call UNUSED)
{
	return -ENOENT;
}

#define END_OF(member) (offsetof(union bpf_attr, member) + sizeof(((union bpf_attr *)0)->member))

/* The bytes of attr that follow those of a command must be zero. Some end as in Linux 6.13. */
static const struct command_row {
	bpf_command *serve;
	u32 attr_bytes;
	bool makes; /* an asset */
} commands[] = {
	[BPF_MAP_CREATE] = { map_create_asked, .attr_bytes = END_OF(map_extra) + 8, .makes = true },
	[BPF_MAP_FREEZE] = { map_freeze, .attr_bytes = END_OF(map_fd) },
	[BPF_MAP_LOOKUP_ELEM] = { element_lookup, .attr_bytes = END_OF(flags) },
	[BPF_MAP_UPDATE_ELEM] = { element_update, .attr_bytes = END_OF(flags) },
	[BPF_MAP_DELETE_ELEM] = { element_delete, .attr_bytes = END_OF(key) },
	[BPF_MAP_LOOKUP_AND_DELETE_ELEM] = { element_take, .attr_bytes = END_OF(flags) },
	[BPF_MAP_GET_NEXT_KEY] = { element_next_key, .attr_bytes = END_OF(next_key) },
	[BPF_MAP_LOOKUP_BATCH] = { batch_lookup, .attr_bytes = END_OF(batch.flags) },
	[BPF_MAP_LOOKUP_AND_DELETE_BATCH] = { batch_lookup, .attr_bytes = END_OF(batch.flags) },
	[BPF_MAP_UPDATE_BATCH] = { batch_change, .attr_bytes = END_OF(batch.flags) },
	[BPF_MAP_DELETE_BATCH] = { batch_change, .attr_bytes = END_OF(batch.flags) },
	[BPF_BTF_LOAD] = { types_load, .attr_bytes = END_OF(btf_log_level) + 12, .makes = true },
	[BPF_PROG_LOAD] = { program_load, .attr_bytes = END_OF(core_relo_rec_size) + 12,
			    .makes = true },
	[BPF_PROG_BIND_MAP] = { program_bind_map, .attr_bytes = END_OF(prog_bind_map.flags) },
	[BPF_PROG_TEST_RUN] = { test_run, .attr_bytes = END_OF(test.batch_size) },
	[BPF_ENABLE_STATS] = { stats_enable, .attr_bytes = END_OF(enable_stats.type) },
	[BPF_OBJ_PIN] = { pin_add, .attr_bytes = END_OF(file_flags) + 4 },
	[BPF_OBJ_GET] = { pin_get, .attr_bytes = END_OF(file_flags) + 4 },
	[BPF_OBJ_GET_INFO_BY_FD] = { info_get, .attr_bytes = END_OF(info.info) },
	[BPF_PROG_GET_NEXT_ID] = { info_next_id, .attr_bytes = END_OF(next_id) },
	[BPF_MAP_GET_NEXT_ID] = { info_next_id, .attr_bytes = END_OF(next_id) },
	[BPF_BTF_GET_NEXT_ID] = { info_next_id, .attr_bytes = END_OF(next_id) },
	[BPF_PROG_GET_FD_BY_ID] = { info_fd_by_id, .attr_bytes = END_OF(prog_id) },
	[BPF_MAP_GET_FD_BY_ID] = { info_fd_by_id, .attr_bytes = END_OF(open_flags) },
	[BPF_BTF_GET_FD_BY_ID] = { info_fd_by_id, .attr_bytes = END_OF(btf_id) },
	[BPF_PROG_ATTACH] = { attach_refuse, .attr_bytes = ATTR_BYTES },
	[BPF_LINK_CREATE] = { attach_refuse, .attr_bytes = ATTR_BYTES },
	[BPF_RAW_TRACEPOINT_OPEN] = { attach_refuse, .attr_bytes = ATTR_BYTES },
	[BPF_PROG_QUERY] = { attach_query, .attr_bytes = ATTR_BYTES },
	[BPF_PROG_DETACH] = { find_nothing, .attr_bytes = ATTR_BYTES },
	[BPF_TASK_FD_QUERY] = { find_nothing, .attr_bytes = ATTR_BYTES },
	[BPF_LINK_GET_NEXT_ID] = { find_nothing, .attr_bytes = ATTR_BYTES },
	[BPF_LINK_GET_FD_BY_ID] = { find_nothing, .attr_bytes = ATTR_BYTES },
	[TOKEN_CREATE] = { find_nothing, .attr_bytes = ATTR_BYTES },
};

static bool lacks_room(long result)
{
	return result == -ENOMEM || result == -EMFILE || result == -ENFILE;
}

/* What callers have closed may be in the way. */
static long make(struct bpf_call *call, bpf_command *serve)
{
	struct server *server = call->server;
	long result;

	server->will_try_again = true;
	result = serve(call);
	server->will_try_again = false;
	if (!lacks_room(result))
		return result;
	assets_sweep(server);
	result = serve(call);
	if (result == -EMFILE)
		server_say(server, 0,
			   "out of descriptors: each map and program takes one of kelp's too");
	return result;
}

long server_bpf(struct server *server, const struct caller *caller, u32 command, u64 attr, u32 size)
{
	const struct command_row *row = command < ARRAY_SIZE(commands) ? &commands[command] : NULL;
	struct bpf_call call = { server, caller, command, attr, size, .words = { 0 } };
	const int err = caller_check_tail(caller, attr, ATTR_BYTES, size) ?:
				caller_read(caller, call.words, attr, MIN(size, ATTR_BYTES));

	if (err)
		return err;
	if (!row || !row->serve ||
	    !bytes_are_zero((u8 *)call.words + row->attr_bytes, ATTR_BYTES - row->attr_bytes))
		return -EINVAL;
	assets_tidy(server);
	return row->makes ? make(&call, row->serve) : row->serve(&call);
}

void server_interrupt(struct server *server)
{
	struct kelp *kelp = server->at_work;

	if (kelp)
		kelp_pause(kelp, KELP_PAUSE_AT_ONCE);
}

int server_attend(struct server *server)
{
	u64 now;

	if (!server->assets.faces)
		return -1;
	timers_attend(server);
	assets_tidy(server);
	if (!server->next_timer)
		return SWEEP_MS;
	now = monotonic_ns();
	return server->next_timer > now ?
		       (int)MIN((server->next_timer - now) / NS_PER_MS + 1, SWEEP_MS) :
		       0;
}

struct server *server_open(const struct server_options *options)
{
	struct server *server = calloc(1, sizeof(*server));

	if (!server)
		return NULL;
	server->options = *options;
	server->options.kelp.cpus = MAX(options->kelp.cpus, 1);
	return server;
}

void server_close(struct server *server)
{
	pins_release(&server->pins);
	assets_release(server);
	trace_pipe_close(&server->trace_pipe);
	kelp_close(server->keeper);
	kelp_spare_free(server->spare);
	types_class.release(server, &server->kernel.asset);
	list_for_each(text, &server->said)
		free(text);
	free((void *)server->said.at);
	free((void *)server->kept.at);
	free((void *)server->runners.at);
	free((void *)server->ringing.at);
	free(server);
}

struct kelp_spare *server_spare(struct server *server)
{
	if (!server->spare && !(server->options.kelp.flags & KELP_IN_PROCESS))
		server->spare = kelp_spare_start(NULL);
	return server->spare;
}

int server_say(struct server *server, int result, const char *format, ...)
{
	va_list args;
	char *text;
	int length;

	if (server->will_try_again && lacks_room(result))
		return result;
	va_start(args, format);
	length = vasprintf(&text, format, args);
	va_end(args);
	if (length < 0)
		return result;
	list_for_each(earlier, &server->said)
		if (!strcmp(earlier, text))
			length = 0;
	if (length)
		server->options.hooks->say(server->options.context, text);
	if (!length || server->said.count == MOST_SAID || !list_add(&server->said, text))
		free(text);
	return result;
}

int server_explain(struct server *server, const struct kelp *kelp, int err)
{
	const struct kelp_error *error = kelp_last_error(kelp);

	if (err < 0 && error->kind == KELP_ERROR_SYSTEM)
		server_say(server, err, "%s", error->message);
	return err == -EOPNOTSUPP ? -KERNEL_ENOTSUPP : err;
}
