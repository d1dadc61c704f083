/* The programs of bench/progs/, as BPF objects and as clang's own code for this machine. */
#pragma once

#include "base/types.h"
#include "kelp.h"

typedef void native_batch(struct kelp_packet *packets, size_t n, u32 *verdicts);

struct bench_program {
	const char *name;
	const char *object; /* the path */
	u32 (*packet)(u8 *data, u32 len);
	native_batch *batch;
	native_batch *scalar_batch; /* compiled with clang's vectorisers off */
};

/* Those that read only headers come first. The rest are loops. */
enum { BENCH_HEADER_PROGRAMS = 3, BENCH_PROGRAM_COUNT = 8 };

extern const struct bench_program bench_programs[BENCH_PROGRAM_COUNT];
