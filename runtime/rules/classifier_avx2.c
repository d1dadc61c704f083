/* The kernels for x86-64 with AVX2. */
#include "runtime/rules/classifier.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("avx2,bmi")))

typedef u64 words __attribute__((vector_size(32), may_alias));

static inline TARGET u32 nonzero_words(words vector)
{
	return (u32)_mm256_movemask_pd((__m256d)(vector == 0)) ^ 15;
}

#include "runtime/rules/classifier_loops.h"

static bool is_usable(void)
{
	return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi");
}

const struct classifier_kernels avx2_classifier = { is_usable, KERNELS };
#endif
