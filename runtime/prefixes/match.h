/* The comparisons that searches make, without a branch. */
#pragma once

#include "runtime/prefixes/trie.h"

/* The entries of a line that match, as a set of bits. The cover is always among them. */
#ifdef __x86_64__
#include <emmintrin.h>

typedef u32 entry_set; /* two bits for each */
#define ONLY_COVER (3U << 2 * COVER)

static inline entry_set line_matches(const struct line *line, u16 stride)
{
	const __m128i masked = _mm_set1_epi16((s16)stride) & *(const __m128i *)line->masks;

	return _mm_movemask_epi8(_mm_cmpeq_epi16(masked, *(const __m128i *)line->values));
}

static inline entry_set without_first(entry_set set)
{
	set &= set - 1;
	return set & (set - 1);
}

/* Where the first one's reference lies among the line's. */
static inline size_t first_offset(entry_set set)
{
	return (size_t)(u32)__builtin_ctz(set) * 2;
}
#else
#include <arm_neon.h>

typedef u64 entry_set; /* the low bit of a byte for each */
#define ONLY_COVER BIT(8 * COVER)

static inline entry_set line_matches(const struct line *line, u16 stride)
{
	const uint16x8_t masked = vdupq_n_u16(stride) & vld1q_u16(line->masks);
	const uint8x8_t same = vmovn_u16(vceqq_u16(masked, vld1q_u16(line->values)));

	return vget_lane_u64(vreinterpret_u64_u8(same), 0) & 0x0101010101010101;
}

static inline entry_set without_first(entry_set set)
{
	return set & (set - 1);
}

static inline size_t first_offset(entry_set set)
{
	return (size_t)__builtin_ctzll(set) / 2;
}
#endif

static inline u32 first_of(const struct line *line, entry_set set)
{
	return LOAD_LINK(*(const u32 *)((const u8 *)line->references + first_offset(set)));
}

/* If the first is an edge, this is the line's best answer. */
static inline u32 second_of(const struct line *line, entry_set set)
{
	return first_of(line, without_first(set) | ONLY_COVER);
}

/* A choice that no compiler turns into a branch. */
static inline u32 either(bool first, u32 a, u32 b)
{
	return b ^ ((a ^ b) & -(u32)first);
}

/* The @answer that a search has just found, or if that is none its @best so far. */
static inline u32 better(u32 answer, u32 best)
{
	__asm__("" : "+r"(best)); /* loaded either way, so this is a conditional move */
	return answer ?: best;
}

/* Read by words: a wider load would straddle the stores that made the key, and wait for them. */
static inline u64 difference_at(const struct prefix *a, const struct prefix *b, u32 at)
{
	return __builtin_bswap32(load_u32(a->bytes + at) ^ load_u32(b->bytes + at));
}

/* Whether the prefix of a @tail covers a whole address of @size bytes. */
SPECIALISED bool tail_matches(const struct trie *trie, u32 tail, const struct prefix *key, u32 size)
{
	const struct prefix *prefix = prefix_at(trie, tail);
	const u32 host_bits = -prefix->length % (8 * size);
	unsigned __int128 difference;

	if (size == 4)
		return !(difference_at(prefix, key, 0) >> host_bits);
	if (size != 16)
		return bits_agree(prefix, key, MIN(prefix->length, 8 * size));
	difference = difference_at(prefix, key, 0) << 32 | difference_at(prefix, key, 4);
	difference = difference << 64 | difference_at(prefix, key, 8) << 32 |
		     difference_at(prefix, key, 12);
	return !(difference >> host_bits);
}
