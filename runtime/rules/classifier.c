/* The kernels that any processor of the build's architecture can run, and the list of all. */
#include "runtime/rules/classifier.h"

#define TARGET

typedef u64 words __attribute__((vector_size(16), may_alias));

static inline u32 nonzero_words(words vector)
{
	return (vector[0] != 0) | (vector[1] != 0) << 1;
}

#include "runtime/rules/classifier_loops.h"

static bool is_usable(void)
{
	return true;
}

static const struct classifier_kernels base_classifier = { is_usable, KERNELS };

const struct classifier_kernels *const all_classifier_kernels[] = {
#ifdef __x86_64__
	&avx512_classifier, &avx2_classifier,
#endif
	&base_classifier, NULL
};

const struct classifier_kernels *fastest_classifier_kernels(void)
{
	const struct classifier_kernels *const *kernels = all_classifier_kernels;

	while (kernels[1] && !(*kernels)->is_usable())
		kernels++;
	return *kernels;
}
