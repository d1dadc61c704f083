/* Counts the primes below a limit of 128 to 255 that the frame sets, by trial division. */
#include "program.h"

static __always_inline int is_odd_prime(__u32 odd)
{
	for (__u32 divisor = 3; divisor * divisor <= odd; divisor += 2)
		if (odd % divisor == 0)
			return 0;
	return 1;
}

static __always_inline __u32 primes(struct cursor cursor)
{
	const struct ethernet *ethernet = take(&cursor, sizeof(*ethernet));
	__u32 count = 1;

	if (!ethernet)
		return 0;
	for (__u32 odd = 3; odd < (ethernet->source.bytes[5] | 128U); odd += 2)
		count += is_odd_prime(odd);
	return count;
}

PROGRAM(primes)
