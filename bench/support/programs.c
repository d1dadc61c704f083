#include "bench/support/programs.h"

/* clang-format off */
#define PROGRAMS(PROGRAM)					\
	PROGRAM(parse) PROGRAM(rules) PROGRAM(flow_hash)	\
	PROGRAM(checksum) PROGRAM(search) PROGRAM(byte_hash) PROGRAM(sort) PROGRAM(primes)
/* clang-format on */

#define AS_PROTOTYPES(name)                   \
	u32 name##_packet(u8 *data, u32 len); \
	native_batch name##_batch, name##_scalar_batch;
#define AS_ROW(name)                                                                    \
	{ #name, BUILD_DIR "/bench/progs/" #name ".bpf.o", name##_packet, name##_batch, \
	  name##_scalar_batch },

PROGRAMS(AS_PROTOTYPES)

const struct bench_program bench_programs[] = { PROGRAMS(AS_ROW) };
