/* Functions of C's library and of GCC's. What C leaves undefined has one result here. */
#include "bytecode/semantics.h"
#include "runtime/helpers/helpers.h"

DEFINE_HELPER(memmove, to, from, size)
{
	return (uintptr_t)memmove(as_pointer(to), as_pointer(from), size);
}

DEFINE_HELPER(memcpy, to, from, size)
{
	return helper_memmove(to, from, size, 0, 0, instance);
}

DEFINE_HELPER(memset, to, byte, size)
{
	return (uintptr_t)memset(as_pointer(to), (u8)byte, size);
}

/* Only the sign is the same in every C library. */
DEFINE_HELPER(memcmp, left, right, size)
{
	const int order = memcmp(as_pointer(left), as_pointer(right), size);

	return (u64)(s64)ORDER(order, 0);
}

DEFINE_HELPER(bcmp, left, right, size)
{
	return helper_memcmp(left, right, size, 0, 0, instance);
}

/* GCC passes and takes a 32-bit number with its sign extended. */
DEFINE_HELPER(__bswapsi2, number)
{
	return (u64)sign_extend(swap_bytes(number, 32), 32);
}

DEFINE_HELPER(__bswapdi2, number)
{
	return swap_bytes(number, 64);
}

DEFINE_HELPER(__divdi3, dividend, divisor)
{
	return alu_compute(ALU_DIV, 1, 64, dividend, divisor);
}

DEFINE_HELPER(__moddi3, dividend, divisor)
{
	return alu_compute(ALU_MOD, 1, 64, dividend, divisor);
}

DEFINE_HELPER(__clzdi2, number)
{
	return number ? __builtin_clzll(number) : 64;
}

DEFINE_HELPER(__ctzdi2, number)
{
	return number ? __builtin_ctzll(number) : 64;
}

DEFINE_HELPER(__popcountdi2, number)
{
	return __builtin_popcountll(number);
}
