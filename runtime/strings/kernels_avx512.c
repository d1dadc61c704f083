/* The kernels for x86-64 with AVX-512. */
#include "runtime/strings/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("avx512bw,avx512vbmi2,bmi,bmi2")))
#define EVEN_WORDS(a, b) \
	__builtin_shufflevector(a, b, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30)

typedef u8 bytes __attribute__((vector_size(64)));

static inline TARGET bytes spread(const u8 *table)
{
	return (bytes)_mm512_broadcast_i32x4(_mm_loadu_si128((const void *)table));
}

static inline TARGET bytes look_up(bytes table, bytes indices)
{
	return (bytes)_mm512_shuffle_epi8((__m512i)table, (__m512i)indices);
}

static inline TARGET u64 nonzero_bytes(bytes vector)
{
	return _mm512_test_epi8_mask((__m512i)vector, (__m512i)vector);
}

static inline TARGET u64 zero_words(bytes vector)
{
	return _mm512_testn_epi32_mask((__m512i)vector, (__m512i)vector);
}

#include "runtime/strings/kernel_loops.h"

static bool is_usable(void)
{
	return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vbmi2") &&
	       __builtin_cpu_supports("bmi2");
}

const struct kernels avx512_kernels = { is_usable, sift };
#endif
