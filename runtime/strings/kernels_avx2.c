/* The kernels for x86-64 with AVX2. */
#include "runtime/strings/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("avx2,bmi,bmi2")))
#define EVEN_WORDS(a, b) __builtin_shufflevector(a, b, 0, 2, 4, 6, 8, 10, 12, 14)

typedef u8 bytes __attribute__((vector_size(32)));

static inline TARGET bytes spread(const u8 *table)
{
	return (bytes)_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table));
}

static inline TARGET bytes look_up(bytes table, bytes indices)
{
	return (bytes)_mm256_shuffle_epi8((__m256i)table, (__m256i)indices);
}

static inline TARGET u64 nonzero_bytes(bytes vector)
{
	return ~(u32)_mm256_movemask_epi8((__m256i)(vector == 0));
}

static inline TARGET u64 zero_words(bytes vector)
{
	return (u32)_mm256_movemask_ps((__m256)((__v8si)vector == 0));
}

#include "runtime/strings/kernel_loops.h"

static bool is_usable(void)
{
	return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
	       __builtin_cpu_supports("bmi2");
}

const struct kernels avx2_kernels = { is_usable, sift };
#endif
