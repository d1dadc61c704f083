/* Programs as callers have them, and the handles that run them. */
#pragma once

#include "engine/served.h"
#include "server/maps.h"

struct served_program {
	struct asset asset;
	u32 linux_type, attach_type;
	struct bundle_program record; /* its type is 0 if kelp lacks it */
	struct insn *insns;
	struct bpf_func_info *functions;
	struct bpf_line_info *lines;
	struct bundle_extern *externs;
	struct types *types;
	LIST(struct served_map) maps; /* those that its instructions name come first */
	u32 named_maps;
	u64 load_time;
	u32 uid;
	u64 runs, run_time_ns;
	bool sets_callbacks, may_have_timers; /* the second once it has had a handle that ran */
};

/* Its function's name, which is not cut short as its own is. */
const char *program_title(const struct served_program *program);

/* What a bundle has: a program, perhaps all that it can tail-call, and what those use. */
struct linkage {
	LIST(struct served_program) programs;
	LIST(struct served_map) maps;
	LIST(struct types) types;
};

enum reach { THE_PROGRAM_ALONE, WITH_TAIL_CALLS };

/* Release both afterwards, even if this fails. */
int link_bundle(struct server *server, struct served_program *program, enum reach reach,
		struct linkage *linkage, struct reply *bundle);
void linkage_release(const struct linkage *linkage);

static inline struct kelp_source bundle_source(const struct served_program *program,
					       const struct reply *bundle)
{
	return (struct kelp_source){ program_title(program), bundle->bytes, bundle->size,
				     .format = SOURCE_BUNDLE };
}

/* A handle for one program. It lasts until one of its program arrays changes. */
struct runner {
	struct kelp *kelp;
	struct linkage linkage;
	u64 slot_changes; /* of all its maps, when it was opened */
	/* The maps that it can reach, with inner ones after those of its linkage. */
	LIST(struct served_map) reached;
	u64 inner_changes; /* the server's, when those were listed */
};

/* NULL with errno set, once the reason has been told. */
struct runner *runner_for(struct server *server, struct served_program *program);

/*
 * Takes one step of a test run, with what goes before and after: mapped arrays, readers and
 * events. The packet's bytes are left in @packet.
 */
int runner_step(struct server *server, struct runner *runner, enum test_step step, struct span run,
		struct test_result *result, struct reply *packet);

/* Comes after each step, with when the first timer in the @runner's maps is due, or 0. */
void timers_note(struct server *server, const struct runner *runner, u64 due);
