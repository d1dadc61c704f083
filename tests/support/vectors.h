#pragma once

#include <stdbool.h>

/* Whether code for this machine can have lanes, found without asking the compiler. */
static inline bool has_vectors(void)
{
#if !defined(CONFIG_LANES)
	return false;
#elif defined(__x86_64__)
	return __builtin_cpu_supports("avx2");
#else
	return true;
#endif
}
