/* A tile's rows as vectors. On x86-64 that takes AVX2, as compiled lanes do. */
#pragma once

#include "runtime/maps/finder.h"

#ifdef __x86_64__
#include <immintrin.h>

#define ON_ROWS __attribute__((target("avx2,bmi,bmi2")))
#define CAN_USE_ROWS()                                                      \
	(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && \
	 __builtin_cpu_supports("bmi2"))
#define FIRST_LANE(lanes) _tzcnt_u64(lanes)

typedef u32 vector __attribute__((vector_size(32), aligned(16), may_alias));
#else
#include <arm_neon.h>

#define ON_ROWS
#define CAN_USE_ROWS() true
#define FIRST_LANE(lanes) ((u64)__builtin_ctzll(lanes))

typedef u32 vector __attribute__((vector_size(16), may_alias));
#endif

enum { VECTOR_LANES = sizeof(vector) / sizeof(u32), ROW_VECTORS = TILE_PACKETS / VECTOR_LANES };

#define for_each_lane(lane, lanes)                                                 \
	for (u64 left_ = (lanes), lane; left_ && (lane = FIRST_LANE(left_), true); \
	     left_ &= left_ - 1)

/* The lanes that have bit 0 of their words, and those that have bit 1. */
struct low_bits {
	u64 lanes[2];
};

#ifdef __x86_64__
/* For the lanes of four vectors. */
ON_ROWS static inline struct low_bits low_bits_of_four(const vector *v)
{
	const __m256i first = _mm256_packs_epi32((__m256i)(v[0] & 3), (__m256i)(v[1] & 3));
	const __m256i second = _mm256_packs_epi32((__m256i)(v[2] & 3), (__m256i)(v[3] & 3));
	const __m256i bytes = _mm256_permutevar8x32_epi32(
		_mm256_packs_epi16(first, second), _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));

	return (struct low_bits){ { (u32)_mm256_movemask_epi8(_mm256_slli_epi16(bytes, 7)),
				    (u32)_mm256_movemask_epi8(_mm256_slli_epi16(bytes, 6)) } };
}

ON_ROWS static inline bool vector_is_zero(vector v)
{
	return _mm256_testz_si256((__m256i)v, (__m256i)v);
}
#else
static inline u64 bytes_with(uint8x16_t bytes, u8 bit)
{
	const uint8x16_t weights = (uint8x16_t)vdupq_n_u64(0x8040201008040201);
	const uint8x16_t bits = vtstq_u8(bytes, vdupq_n_u8(bit)) & weights;

	return vaddv_u8(vget_low_u8(bits)) | (u32)vaddv_u8(vget_high_u8(bits)) << 8;
}

static inline struct low_bits low_bits_of_four(const vector *v)
{
	const uint8x16_t bytes =
		vuzp1q_u8((uint8x16_t)vuzp1q_u16((uint16x8_t)v[0], (uint16x8_t)v[1]),
			  (uint8x16_t)vuzp1q_u16((uint16x8_t)v[2], (uint16x8_t)v[3]));

	return (struct low_bits){ { bytes_with(bytes, 1), bytes_with(bytes, 2) } };
}

static inline bool vector_is_zero(vector v)
{
	return !vmaxvq_u32((uint32x4_t)v);
}
#endif

ON_ROWS static inline struct low_bits low_bits_of(const tile_row row)
{
	struct low_bits all = { 0 };

#pragma GCC unroll 4
	for (u32 lane = 0; lane < TILE_PACKETS; lane += 4 * VECTOR_LANES) {
		const struct low_bits some = low_bits_of_four((const vector *)&row[lane]);

		all.lanes[0] |= some.lanes[0] << lane;
		all.lanes[1] |= some.lanes[1] << lane;
	}
	return all;
}

/* The lanes whose word is not @usual. It is quick if there are none. */
ON_ROWS static inline u64 lanes_other_than(const tile_row row, u32 usual)
{
	const vector *words = (const vector *)row;
	vector any = { 0 }, differs[ROW_VECTORS];

#pragma GCC unroll 16
	for (u32 i = 0; i < ROW_VECTORS; i++)
		any |= words[i] ^ usual;
	if (likely(vector_is_zero(any)))
		return 0;
	for (u32 i = 0; i < ROW_VECTORS; i++)
		differs[i] = (vector)(words[i] != usual);
	return low_bits_of((const u32 *)differs).lanes[0];
}
