/* A verified program to machine code. */
#pragma once

#include <stdio.h>

#include "jit/build/feedback.h"
#include "jit/build/tables.h"
#include "runtime/instance.h"

#ifdef __aarch64__
#define HOST_TARGET KELP_TARGET_ARM64
#else
#define HOST_TARGET KELP_TARGET_X86_64
#endif

enum jit_flags {
	JIT_NO_LANES = 1 << 0,
	JIT_TAIL_TARGET = 1 << 1, /* compile a tail_target's call, not a batch loop */
	JIT_FIRST_TIER = 1 << 6, /* leave out what is dear and needs feedback: see wants_feedback */
	/* For tests and fuzzers. */
	JIT_NO_OPTIMISE = 1 << 2,
	JIT_FORCE_LANES = 1 << 3, /* wherever they are possible, whatever they cost */
	JIT_FAR_BRANCHES = 1 << 4,
	JIT_FORCE_CALLS = 1 << 5, /* of all shared frames; verify with must_share */
};

struct jit_options {
	u32 flags; /* enum jit_flags */
	enum kelp_target target;
	FILE *ir; /* if set, gets the optimised IR */
	struct feedback feedback;
	bool *relies_on; /* as feedback.maps: it is set for each that the code takes as constant */
	const struct code_space *space;	  /* or NULL, for memory of its own */
	const _Atomic bool *is_cancelled; /* or NULL. Once it is set, the result is -ECANCELED. */
};

/* Returns 0, so that kelp_run() can end by jumping to it. */
typedef int batch_fn(struct kelp_packet *packets, size_t n, u32 *verdicts);

/* Code for one struct instance: it holds the addresses of that run and its maps. */
struct jit_code {
	u8 *bytes; /* instructions from the entry point on; then constants, in pages of their own */
	size_t text_size; /* of the instructions */
	size_t size;	  /* of the mapping */
	struct jit_tables tables;
	bool has_lanes;
	bool heeds_pauses;   /* or else it is soon done, and asks for none */
	bool wants_feedback; /* compiling it again with some may gain */
	size_t batch_offset; /* of run_batch; the scalar function comes first */
	/* Set by jit_seal(); JIT_TAIL_TARGET decides which. A flow program is the second. */
	union {
		batch_fn *run_scalar;
		u64 (*tail_call)(struct instance *instance, const struct tail_target *target);
	};
	batch_fn *run_batch; /* in lanes if there are any, and otherwise run_scalar */
};

/* Leaves the code writable and not executable. @instance's maps and fuel_budget must be set. */
int jit_compile(const struct facts *facts, struct instance *instance,
		const struct jit_options *options, struct jit_code *code, struct kelp_error *error);

/* Makes code for this machine read-only, and its instructions alone executable.
   In a space, that is left to the owner. */
int jit_seal(struct jit_code *code, struct kelp_error *error);

/* Comes before a thread runs code that another has made. */
void jit_adopt(const struct jit_code *code);

/* Both are safe on a zeroed @code. The first gives the memory that it holds. */
size_t jit_bytes(const struct jit_code *code);
void jit_release(struct jit_code *code);
