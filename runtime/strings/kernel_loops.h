/*
 * The kernels, written once with the compilers' vector types. Whoever includes this has defined:
 *
 *	TARGET		the attribute that allows its instructions
 *	bytes		a vector of u8
 *	spread()	16 bytes as a table for look_up()
 *	look_up()	each byte, which is below 16, in such a table
 *	nonzero_bytes()	a bit for each byte that is not 0, and
 *	zero_words()	a bit for each 32-bit word that is
 */
#pragma once

#include "runtime/strings/kernels.h"

#define IN_LINE static inline __attribute__((always_inline)) TARGET

enum { WIDTH = sizeof(bytes), LANES = WIDTH / sizeof(u32), FIRST_PROBES = 2 };

typedef u32 words __attribute__((vector_size(WIDTH)));

IN_LINE bytes load(const void *from)
{
	bytes vector;

	memcpy(&vector, from, WIDTH);
	return vector;
}

/* For a constant @size. memset() would become a string instruction, which is slow to start. */
IN_LINE void clear(u8 *to, size_t size)
{
#pragma GCC unroll 32
	for (size_t at = 0; at < size; at += WIDTH)
		memcpy(to + at, &(bytes){ 0 }, WIDTH);
}

IN_LINE void copy_vector(u8 *to, const u8 *from, bool lowers_case)
{
	bytes vector = load(from);

	if (lowers_case)
		vector |= (bytes)(vector - 'A' <= 'Z' - 'A') & CASE_BIT;
	memcpy(to, &vector, WIDTH);
}

IN_LINE void copy_vectors(u8 *to, const u8 *from, u32 size, bool lowers_case)
{
#pragma GCC unroll 2
	for (size_t at = 0; at < size - WIDTH; at += WIDTH)
		copy_vector(to + at, from + at, lowers_case);
	copy_vector(to + size - WIDTH, from + size - WIDTH, lowers_case);
}

IN_LINE void copy(u8 *to, const u8 *from, u32 size, bool lowers_case)
{
	if (size < WIDTH) {
		memcpy(to, from, size);
		copy_vector(to, to, lowers_case);
	} else if (lowers_case) {
		copy_vectors(to, from, size, true);
	} else {
		copy_vectors(to, from, size, false);
	}
}

/* A bit for each of MARK_BITS places at which the @count @probes all find their bytes. */
IN_LINE u64 probe_bytes(const struct byte_probe *probes, u32 count, const u8 *text)
{
	u64 misses = 0;

#pragma GCC unroll 4
	for (u32 at = 0; at < MARK_BITS; at += WIDTH) {
		bytes unlike = { 0 };

#pragma GCC unroll 4
		for (u32 i = 0; i < count; i++)
			unlike |= load(text + at - probes[i].distance) ^ probes[i].byte;
		misses |= nonzero_bytes(unlike) << at;
	}
	return ~misses;
}

/* A load that straddles two cache lines is most of the cost, so the first probes go alone. */
IN_LINE bool sift_by_bytes(const struct byte_probe *restrict probes, const u8 *text, u32 size,
			   u64 *restrict marks)
{
	u64 any = 0;

#pragma GCC unroll 2
	for (const u8 *const end = text + size; text < end; text += MARK_BITS, marks++) {
		u64 word = probe_bytes(probes, FIRST_PROBES, text);

		if (likely(!word))
			continue;
		word &= probe_bytes(probes + FIRST_PROBES, BYTE_PROBES - FIRST_PROBES, text);
		*marks |= word;
		any |= word;
	}
	return any;
}

/* Each byte has the groups of which a string may end there. */
IN_LINE bytes probe_nibbles(const struct nibble_probe *probes, const u8 *text)
{
	bytes groups = ~(bytes){ 0 };

#pragma GCC unroll 4
	for (u32 i = 0; i < NIBBLE_PROBES; i++) {
		const bytes some = load(text - probes[i].distance);

		groups &= look_up(spread(probes[i].low), some & 0xf) &
			  look_up(spread(probes[i].high), some >> 4);
	}
	return groups;
}

IN_LINE bool sift_by_nibbles(const struct nibble_probe *restrict probes, const u8 *text, u32 size,
			     u64 *restrict marks)
{
	u64 any = 0;

	for (const u8 *const end = text + size; text < end; text += MARK_BITS) {
		u64 word = 0;

#pragma GCC unroll 4
		for (u32 at = 0; at < MARK_BITS; at += WIDTH)
			word |= nonzero_bytes(probe_nibbles(probes, text + at)) << at;
		*marks++ |= word;
		any |= word;
	}
	return any;
}

/* The grams of one pass over a stretch, which lie four or eight bytes apart. */
enum { MAX_SAMPLES = (MAX_STRETCH + SIEVE_MARGIN) / sizeof(u32) };

struct samples {
	_Alignas(WIDTH) u32 slots[MAX_SAMPLES], rehashes[MAX_SAMPLES], found[MAX_SAMPLES];
};

IN_LINE words words_every(const u8 *text, u32 step)
{
	const words near = (words)load(text);

	return step == sizeof(u32) ? near : EVEN_WORDS(near, (words)load(text + WIDTH));
}

IN_LINE void hash_samples(const struct grams *restrict grams, const u8 *text, u32 step, u32 count,
			  struct samples *restrict samples)
{
	const u8 *last = text + gram_last_word(grams);

	for (size_t i = 0; i < count; i += LANES) {
		const words hash = GRAM_HASH(words_every(text + i * step, step) & grams->mask,
					     words_every(last + i * step, step) & grams->mask);

		*(words *)&samples->slots[i] = hash >> grams->filter_shift;
		*(words *)&samples->rehashes[i] = GRAM_REHASH(hash);
	}
}

/* Plain loads and stores are faster than gathers, and than filling a vector lane by lane. */
IN_LINE void fetch_samples(const u32 *filter, u32 count, struct samples *samples)
{
	volatile u32 *const found = samples->found;

	for (size_t i = 0; i < count; i += LANES) {
#pragma GCC unroll 8
		for (size_t lane = 0; lane < LANES; lane += 2) {
			u64 pair;

			memcpy(&pair, &samples->slots[i + lane], sizeof(pair));
			found[i + lane] = filter[(u32)pair];
			found[i + lane + 1] = filter[pair >> 32];
		}
	}
}

/* A bit for each sample from @first on, up to MARK_BITS of them, that the filter may hold. */
IN_LINE u64 test_samples(const struct samples *samples, u32 first, u32 count)
{
	static const u8 bits[NIBBLE_VALUES] = { 1, 2, 4, 8, 16, 32, 64, 128 };
	const u32 end = MIN(count - first, MARK_BITS);
	u64 hits = 0;

	for (size_t i = 0; i < end; i += LANES) {
		const words numbers = GRAM_BIT_NUMBERS((words)load(&samples->rehashes[first + i]));
		const bytes wanted = look_up(spread(bits), (bytes)numbers);

		hits |= zero_words(wanted & ~load(&samples->found[first + i])) << i;
	}
	return hits;
}

/* Looks at the grams that end at @start and each @step after it, counted from MARK_BITS early. */
IN_LINE bool sift_pass(const struct grams *restrict grams, const u8 *text, u32 start, u32 step,
		       u32 size, u64 *restrict marks)
{
	const u32 count = (MARK_BITS + size - start + step - 1) / step;
	struct samples samples;
	u64 any = 0;

	hash_samples(grams, text - MARK_BITS + start - (grams->length - 1), step, count, &samples);
	fetch_samples(grams->filter, count, &samples);
	for (u32 first = 0; first < count; first += MARK_BITS) {
		u64 hits = test_samples(&samples, first, count);

		if (count - first < MARK_BITS)
			hits &= BIT(count - first) - 1;
		for (; hits; hits &= hits - 1) {
			const u32 i = first + (u32)__builtin_ctzll(hits), at = start + i * step;
			const u64 ends =
				grams->distances[samples.rehashes[i] >> grams->distances_shift];

			(marks - 1)[at / MARK_BITS] |= ends << at % MARK_BITS;
			marks[at / MARK_BITS] |= ends >> 1 >> (MARK_BITS - 1 - at % MARK_BITS);
			any |= ends;
		}
	}
	return any;
}

static TARGET __attribute__((noinline)) bool sift_by_grams(const struct grams *grams,
							   const u8 *text, u32 size, u64 *marks)
{
	const u32 start = MARK_BITS - GRAM_DISTANCES;
	bool any = false;

	if (grams->stride == MAX_STRIDE)
		return sift_pass(grams, text, start, MAX_STRIDE, size, marks);
	for (u32 phase = 0; phase < sizeof(u32); phase += grams->stride)
		any |= sift_pass(grams, text, start + phase, sizeof(u32), size, marks);
	return any;
}

IN_LINE bool sift_by(const struct sieve *sieve, const u8 *text, u32 size, u64 *marks)
{
	if (sieve->kind == SIEVE_BYTES)
		return sift_by_bytes(sieve->bytes, text, size, marks);
	if (sieve->kind == SIEVE_NIBBLES)
		return sift_by_nibbles(sieve->nibbles, text, size, marks);
	return sift_by_grams(&sieve->grams, text, size, marks);
}

static TARGET u64 sift(const struct sieves *sieves, struct stretch *stretch, const u8 *from,
		       u32 size)
{
	u8 *const text = stretch->bytes + STRETCH_START;
	u64 *const marks = stretch->marks + 1, marked = 0;
	bool any = false;

	clear((u8 *)stretch->marks, sizeof(stretch->marks));
	clear(text + size, SIEVE_MARGIN);
	copy(text, from, size, sieves->lowers_case);
	/* What follows is likely to be the next stretch or the next packet. */
	for (size_t at = 0; at < size; at += CACHE_LINE)
		__builtin_prefetch(from + size + at);
	for (u32 i = 0; i < sieves->count; i++)
		any |= sift_by(&sieves->at[i], text, size, marks);
	for (u32 i = 0; any && i * MARK_BITS < size; i++)
		marked |= (u64)(marks[i] != 0) << i;
	return marked;
}
