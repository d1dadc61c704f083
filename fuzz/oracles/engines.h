/* One way to run a trial's subject: in the watched interpreter, or compiled with some flags. */
#pragma once

#include "fuzz/oracles/counts.h"
#include "fuzz/oracles/usage.h"
#include "jit/jit.h"

enum { MAX_HEAP_BYTES = 1 << 14 }; /* of a program that does not sleep */

enum { MAX_CALLBACKS = 8 }; /* that are compiled */

struct engine {
	struct trial *trial;
	u32 flags;		     /* enum jit_flags */
	struct soundness *soundness; /* for the interpreter, else NULL */
	struct counts counts;	     /* likewise */
	const struct usage *usage;   /* of all its runs, if it gets feedback */
	bool is_sliced;
	u32 compilations;
	struct instance *instance;
	struct commons *commons; /* if its maps are shared ones */
	struct jit_code code, tail_codes[MAX_PROGRAMS];
	struct tail_target targets[MAX_PROGRAMS];
	struct jit_code callback_codes[MAX_CALLBACKS];
	u32 callback_count;
};

/* False if the program cannot run. Stop @engine either way. */
bool engine_start(struct engine *engine);
void engine_stop(struct engine *engine);

/* For an engine that gets feedback: compiles the subject again, with other. False as above. */
bool engine_replace_code(struct engine *engine);

void engine_run_batch(struct engine *engine, struct kelp_packet *packets, u32 n, u32 *verdicts);

/* Code for the other kind of machine cannot run here, but making it must not fail. */
void engine_compile_for_others(struct engine *engine);
