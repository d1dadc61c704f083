/* Fixed-width names and the small macros that every folder uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;
typedef __int128 s128;

enum { CACHE_LINE = 64 };

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define BIT(n) (1ULL << (n))
#define ALIGN_UP(value, unit) (((value) + (unit) - 1) / (unit) * (unit))

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
#define UNUSED __attribute__((unused))

/* These evaluate an argument twice, and in return work in constant expressions. */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ORDER(a, b) (((a) > (b)) - ((a) < (b))) /* as qsort() wants it */

#define SWAP(a, b)                            \
	do {                                  \
		__typeof__(a) swapped_ = (a); \
		(a) = (b);                    \
		(b) = swapped_;               \
	} while (0)

/* The low @bits bits set, for 1 to 64 bits. */
static inline u64 low_mask(unsigned bits)
{
	return ~0ULL >> (64 - bits);
}

/* The least n for which 2^n is @value or more. */
static inline u32 log2_up(u32 value)
{
	return value > 1 ? 32 - (u32)__builtin_clz(value - 1) : 0;
}

/* The low @bits bits of @value as a signed number, for 1 to 64 bits. */
static inline s64 sign_extend(u64 value, unsigned bits)
{
	return (s64)(value << (64 - bits)) >> (64 - bits);
}

static inline bool bytes_are_zero(const void *bytes, size_t size)
{
	return !size || (!*(const u8 *)bytes && !memcmp(bytes, (const u8 *)bytes + 1, size - 1));
}
