/* The kernels for x86-64 with AVX-512. */
#include "runtime/rules/classifier.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("avx512f,bmi")))

typedef u64 words __attribute__((vector_size(64), may_alias));

static inline TARGET u32 nonzero_words(words vector)
{
	return _mm512_test_epi64_mask((__m512i)vector, (__m512i)vector);
}

#include "runtime/rules/classifier_loops.h"

/* Processors without VBMI slow their clock for these instructions. */
static bool is_usable(void)
{
	return __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("bmi");
}

const struct classifier_kernels avx512_classifier = { is_usable, KERNELS };
#endif
