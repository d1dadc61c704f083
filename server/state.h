/* A server's state, a call while it is served, and the commands that serve one. */
#pragma once

#include "api/handle.h"
#include "bytecode/btf.h"
#include "runtime/maps/impl.h"
#include "server/assets.h"
#include "server/pins.h"
#include "server/trace_pipe.h"

enum {
	ATTR_BYTES = 256,
	LOOPBACK = 1,	      /* the interface of test runs */
	PATIENCE_MS = 600000, /* with a worker, which fuel alone limits */
};

struct bpf_call {
	struct server *server;
	const struct caller *caller;
	u32 command; /* enum bpf_cmd */
	u64 address; /* of the caller's attr */
	u32 size;
	/* Members that the headers may lack are read from the bytes. */
	union {
		union bpf_attr attr;
		u32 words[ATTR_BYTES / sizeof(u32)];
	};
};

/* Sets a member of the caller's attr. */
#define ANSWER(call, member, value)                                                      \
	caller_write((call)->caller, (call)->address + offsetof(union bpf_attr, member), \
		     &(__typeof__((call)->attr.member)){ value }, sizeof((call)->attr.member))

struct types {
	struct asset asset;
	u8 *bytes;
	u32 size;
	struct arena arena;
	struct btf btf;
};

struct server {
	struct server_options options;
	struct assets assets;
	struct pins pins;
	struct trace_pipe trace_pipe;
	struct kelp *keeper;	      /* of the maps, or NULL until there is one */
	struct kelp_spare *spare;     /* that verifies, likewise */
	LIST(struct served_map) kept; /* by their number among the shared; NULL for none */
	LIST(struct runner) runners;  /* the one that was used last comes last */
	LIST(struct stream) ringing;  /* whose descriptors are readable */
	LIST(char) said;
	struct types kernel; /* empty until a program names a symbol */
	u64 inner_changes;   /* grows when a map first goes into a slot */
	u64 test_runs;
	u64 next_timer; /* when one may be due, or 0 */
	u32 stream_count;
	bool will_try_again;	      /* if the call finds no room, so that is not told */
	struct kelp *_Atomic at_work; /* the handle that runs a program, or NULL */
};

/* The worker that verifies programs, until one that runs takes it. NULL if there is none. */
struct kelp_spare *server_spare(struct server *server);

/* Tells the owner, unless it has heard the same before. Returns @result. */
int server_say(struct server *server, int result, const char *format, ...) PRINTF_LIKE(3, 4);

/* The errno for a failure of @kelp. One that is no fault of the call's is told too. */
int server_explain(struct server *server, const struct kelp *kelp, int err);

/* Whether @name is one that Linux takes for a map or a program. */
bool name_is_valid(const char name[BPF_OBJ_NAME_LEN]);

/* A copy of @size bytes of the caller's, to free; or NULL with errno set. */
void *caller_fetch(const struct caller *caller, u64 address, size_t size);

/* 0 if the caller has only zeros from @known bytes to @size, as Linux asks of any structure. */
int caller_check_tail(const struct caller *caller, u64 address, size_t known, u32 size);

/* Where the caller wants the words of a refusal. */
struct log {
	u64 address;
	u32 size, level;
	u32 true_size_at; /* in its attr */
};

bool log_is_valid(struct log log);

/* Returns @result, unless the log is too small or no memory. */
int log_write(const struct bpf_call *call, struct log log, const char *text, int result);

/* The name of the kernel's symbol with a BTF id, or NULL. */
const char *kernel_symbol(struct server *server, u32 id);

/* Closes the handles that have a program or a map which is about to go. */
void runners_forget_unmarked(struct server *server);

/* Fires those that are due. */
void timers_attend(struct server *server);

/* As in Linux, a timer holds the program that has its callback. */
void timers_mark_programs(struct server *server);

typedef long bpf_command(struct bpf_call *call);

bpf_command types_load, map_create_asked, map_freeze, element_lookup, element_update,
	element_delete, element_take, element_next_key, batch_lookup, batch_change, program_load,
	program_bind_map, test_run, stats_enable, info_get, info_next_id, info_fd_by_id, pin_add,
	pin_get, attach_refuse, attach_query;
