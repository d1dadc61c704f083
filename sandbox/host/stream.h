/*
 * Stores that go straight to memory.
 *
 * An ordinary store to a line that the worker has read must first take it out of that core's
 * cache, which between distant cores costs three times as much. Lines must be filled whole,
 * and one after another.
 */
#pragma once

#include <string.h>

#include "base/types.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

enum { STREAM_UNIT = 16 };

/* @to and @size are multiples of the unit. */
static inline void stream_copy(void *to, const void *from, size_t size)
{
#pragma GCC unroll 4
	for (size_t i = 0; i < size / STREAM_UNIT; i++)
#ifdef __x86_64__
		_mm_stream_si128((__m128i *)to + i, _mm_loadu_si128((const __m128i_u *)from + i));
#else
		memcpy((u8 *)to + i * STREAM_UNIT, (const u8 *)from + i * STREAM_UNIT, STREAM_UNIT);
#endif
}

/* Puts what has been streamed before any later store. */
static inline void stream_finish(void)
{
#ifdef __x86_64__
	_mm_sfence();
#endif
}
