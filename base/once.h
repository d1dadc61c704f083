/* Accesses to plain variables that another CPU may use meanwhile. Each is made once, and whole. */
#pragma once

#include "base/sanitizers.h"
#include "base/types.h"

/* Processors fetch lines in pairs. */
#define OWN_LINES _Alignas(2 * CACHE_LINE)

#define LOAD_ONCE(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define LOAD_ACQUIRE(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE_ONCE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)
#define STORE_RELEASE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

/*
 * A load from which later addresses are computed. Both targets order those for free, so a map
 * that is not shared pays nothing. ThreadSanitizer has to be told.
 */
#ifdef __SANITIZE_THREAD__
#define LOAD_LINK(place) LOAD_ACQUIRE(place)
#else
#define LOAD_LINK(place) LOAD_ONCE(place)
#endif

typedef u16 __attribute__((may_alias)) any_u16;
typedef u32 __attribute__((may_alias)) any_u32;
typedef u64 __attribute__((may_alias)) any_u64;

/* Each round of a wait for another CPU. */
static inline void cpu_relax(void)
{
#if defined(__x86_64__)
	__builtin_ia32_pause();
#else
	__asm__ volatile("isb");
#endif
}
