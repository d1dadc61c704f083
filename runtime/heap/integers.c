/*
 * Integers as values. One that fits in 63 bits is always tagged, and any other is
 * boxed. Nil counts as 0, so that a zeroed counter needs no setting up.
 */
#include "runtime/heap/externs.h"

enum { WIDE_WORDS = 2 * BIG_WORDS }; /* hold any product */
enum { WIDE_PRODUCT_FUEL = 32 };

struct wide {
	u64 words[WIDE_WORDS];
};

static u64 sign_word(u64 word)
{
	return (u64)((s64)word >> 63);
}

static struct wide extend(const u64 *words, u32 count)
{
	struct wide wide;

	for (u32 i = 0; i < WIDE_WORDS; i++)
		wide.words[i] = i < count ? words[i] : sign_word(words[count - 1]);
	return wide;
}

static bool is_integer(u64 value)
{
	return !value || is_small_int(value) || has_class(value, CLS_BIG);
}

/* What is no integer gives 0. */
static struct wide unpack(u64 value)
{
	const u64 small = is_small_int(value) ? (u64)((s64)value >> 1) : 0;

	return has_class(value, CLS_BIG) ? extend(as_pointer(value), BIG_WORDS) : extend(&small, 1);
}

/* Clamps @wide to a number of @count words, and says whether it was one. */
static bool saturate(struct wide *wide, u32 count)
{
	const struct wide kept = extend(wide->words, count);
	const u64 sign = sign_word(wide->words[WIDE_WORDS - 1]);

	if (!memcmp(&kept, wide, sizeof(kept)))
		return true;
	for (u32 i = 0; i < count; i++)
		wide->words[i] = ~sign;
	wide->words[count - 1] ^= BIT(63);
	return false;
}

static u64 pack(struct wide wide, struct roots roots, struct instance *instance)
{
	const u32 size = instance->heap->classes[CLS_BIG].size;
	const s64 low = (s64)wide.words[0];
	struct wide narrowed = wide;
	u64 big;

	if (saturate(&narrowed, 1) && low >= MIN_SMALL_INT && low <= MAX_SMALL_INT)
		return (u64)low << 1 | 1;
	saturate(&wide, BIG_WORDS);
	big = run_allocate(instance, CLS_BIG, size, roots);
	if (big)
		memcpy(as_pointer(big), wide.words, size);
	return big;
}

/* @a + @b, or @a - @b as a + ~b + 1. */
static struct wide sum(struct wide a, struct wide b, bool subtracts)
{
	unsigned __int128 carry = subtracts;

	for (u32 i = 0; i < WIDE_WORDS; i++, carry >>= 64) {
		carry += (unsigned __int128)a.words[i] + (subtracts ? ~b.words[i] : b.words[i]);
		a.words[i] = (u64)carry;
	}
	return a;
}

static struct wide product(struct wide a, struct wide b)
{
	struct wide result = { 0 };

	for (u32 i = 0; i < WIDE_WORDS; i++) {
		unsigned __int128 carry = 0;

		for (u32 j = 0; i + j < WIDE_WORDS; j++, carry >>= 64) {
			carry += (unsigned __int128)a.words[i] * b.words[j] + result.words[i + j];
			result.words[i + j] = (u64)carry;
		}
	}
	return result;
}

DEFINE_EXTERN(int, number, r2, r3, words, map)
{
	return pack(extend(&number, 1), passed_roots(words, map), instance);
}

DEFINE_EXTERN(is_int, value)
{
	return is_small_int(value);
}

DEFINE_EXTERN(is_big, value)
{
	return has_class(value, CLS_BIG);
}

DEFINE_EXTERN(to_int, value)
{
	struct wide wide = unpack(value);

	saturate(&wide, 1);
	return wide.words[0];
}

DEFINE_EXTERN(int_word, value, index)
{
	return unpack(value).words[MIN(index, WIDE_WORDS - 1)];
}

DEFINE_EXTERN(compare, a, b)
{
	const struct wide difference = sum(unpack(a), unpack(b), true), zero = { 0 };

	return sign_word(difference.words[WIDE_WORDS - 1]) ?:
		       memcmp(&difference, &zero, sizeof(zero)) != 0;
}

DEFINE_EXTERN(add, a, b, r3, words, map)
{
	if (!is_integer(a) || !is_integer(b))
		return 0;
	return pack(sum(unpack(a), unpack(b), false), passed_roots(words, map), instance);
}

DEFINE_EXTERN(sub, a, b, r3, words, map)
{
	if (!is_integer(a) || !is_integer(b))
		return 0;
	return pack(sum(unpack(a), unpack(b), true), passed_roots(words, map), instance);
}

DEFINE_EXTERN(mul, a, b, r3, words, map)
{
	s64 small;

	if (is_small_int(a & b) && !__builtin_mul_overflow((s64)a >> 1, (s64)(b - 1), &small))
		return (u64)small | 1;
	if (!is_integer(a) || !is_integer(b))
		return 0;
	run_charge(instance, WIDE_PRODUCT_FUEL);
	return pack(product(unpack(a), unpack(b)), passed_roots(words, map), instance);
}
