/* Doubles, which programs hold as their bits. Compiled code gives the same bits. */
#include <math.h>

#include "runtime/heap/externs.h"

union double_bits {
	u64 bits;
	double number;
};

static double as_double(u64 bits)
{
	return (union double_bits){ .bits = bits }.number;
}

static u64 as_bits(double number)
{
	return isnan(number) ? CANONICAL_NAN : (union double_bits){ .number = number }.bits;
}

DEFINE_EXTERN(box, bits, r2, r3, words, map)
{
	const u64 box = run_allocate(instance, CLS_DOUBLE, sizeof(bits), passed_roots(words, map));

	if (box)
		memcpy(as_pointer(box), &bits, sizeof(bits));
	return box;
}

DEFINE_EXTERN(is_double, value)
{
	return has_class(value, CLS_DOUBLE);
}

DEFINE_EXTERN(unbox, value)
{
	return has_class(value, CLS_DOUBLE) ? load_u64(as_pointer(value)) : CANONICAL_NAN;
}

DEFINE_EXTERN(fadd, a, b)
{
	return as_bits(as_double(a) + as_double(b));
}

DEFINE_EXTERN(fsub, a, b)
{
	return as_bits(as_double(a) - as_double(b));
}

DEFINE_EXTERN(fmul, a, b)
{
	return as_bits(as_double(a) * as_double(b));
}

DEFINE_EXTERN(fdiv, a, b)
{
	return as_bits(as_double(a) / as_double(b));
}

DEFINE_EXTERN(fsqrt, a)
{
	return as_bits(sqrt(as_double(a)));
}

DEFINE_EXTERN(fless, a, b)
{
	return as_double(a) < as_double(b);
}

DEFINE_EXTERN(fequal, a, b)
{
	return as_double(a) == as_double(b);
}

DEFINE_EXTERN(itof, number)
{
	return as_bits((double)(s64)number);
}

DEFINE_EXTERN(ftoi, a)
{
	const double number = as_double(a);

	if (isnan(number))
		return 0;
	if (fabs(number) >= 0x1p63)
		return number < 0 ? (u64)INT64_MIN : INT64_MAX;
	return (u64)(s64)number;
}
