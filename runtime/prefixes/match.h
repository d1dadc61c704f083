/* The comparisons that searches make, without a branch. */
#pragma once

#include "runtime/prefixes/trie.h"

/* A reader of a shared trie may load a line that is being written, and then discards its result. */
#ifdef __SANITIZE_THREAD__
#define MAY_RACE static __attribute__((no_sanitize("thread"), noinline, unused))
#else
#define MAY_RACE static inline
#endif

/* A set of a line's entries has a bit for each, this far apart. */
#ifdef __x86_64__
#include <emmintrin.h>

enum { ENTRY_SPACING = 2 };

MAY_RACE u64 line_matches(const struct line *line, u16 stride)
{
	const __m128i masked = _mm_set1_epi16((s16)stride) & *(const __m128i *)line->masks;

	return (u32)_mm_movemask_epi8(_mm_cmpeq_epi16(masked, *(const __m128i *)line->values)) &
	       0x5555;
}
#else
#include <arm_neon.h>

enum { ENTRY_SPACING = 8 };

MAY_RACE u64 line_matches(const struct line *line, u16 stride)
{
	const uint16x8_t masked = vdupq_n_u16(stride) & vld1q_u16(line->masks);
	const uint8x8_t same = vmovn_u16(vceqq_u16(masked, vld1q_u16(line->values)));

	return vget_lane_u64(vreinterpret_u64_u8(same), 0) & 0x0101010101010101;
}
#endif

/* The reference of the first of these entries. Even a line that is being written has a cover. */
static inline u32 first_of(const struct line *line, u64 entries)
{
	const u8 *references = (const u8 *)line->references;
	const size_t bit = (u32)__builtin_ctzll(entries);

	return LOAD_LINK(*(const u32 *)(references + bit * sizeof(u32) / ENTRY_SPACING));
}

/* The best answer that a line has apart from the first of these entries. */
static inline u32 second_of(const struct line *line, u64 entries)
{
	return first_of(line, (entries & (entries - 1)) | BIT(COVER * ENTRY_SPACING));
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
