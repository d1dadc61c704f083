/* The kernels for x86-64 with SSE4.1. */
#include "runtime/strings/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("sse4.1")))
#define EVEN_WORDS(a, b) __builtin_shufflevector(a, b, 0, 2, 4, 6)

typedef u8 bytes __attribute__((vector_size(16)));

static inline TARGET bytes spread(const u8 *table)
{
	return (bytes)_mm_loadu_si128((const void *)table);
}

static inline TARGET bytes look_up(bytes table, bytes indices)
{
	return (bytes)_mm_shuffle_epi8((__m128i)table, (__m128i)indices);
}

static inline TARGET u64 nonzero_bytes(bytes vector)
{
	return (u16)~_mm_movemask_epi8((__m128i)(vector == 0));
}

static inline TARGET u64 zero_words(bytes vector)
{
	return (u32)_mm_movemask_ps((__m128)((__v4si)vector == 0));
}

#include "runtime/strings/kernel_loops.h"

static bool is_usable(void)
{
	return __builtin_cpu_supports("sse4.1");
}

const struct kernels sse4_kernels = { is_usable, sift };
#endif
