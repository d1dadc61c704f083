/* What clang writes in several steps, and what only linear reasoning proves. */
#include "tests/support/test.h"

#include "tests/support/verdict.h"

#define ANY "call get_prandom_u32; "
#define END "; out: r0 = 0; exit"
/* r0 must be below 5. */
#define INDEX "; r0 += r10; r0 = *(u8 *)(r0 - 5)" END
#define PACKET \
	"r2 = *(u32 *)(r1 + 4); r1 = *(u32 *)(r1 + 0); r3 = r1; r3 += 14; if r3 > r2 goto out; "
#define OFF_PACKET "of the packet"

/* clang-format off */
static const struct verdict_case cases[] = {
	RULE(remainder, XDP, ANY "r1 = r0; r1 /= 5; ", "r1 *= 5", "r1 *= 4", "; r0 -= r1" INDEX, 6, "stack"),
	RULE(remainder_of_half, XDP, ANY "w0 *= 77; w1 = w0; w1 /= 5; w1 *= 5; ", "w0 += 0", "w0 += 1",
	     "; w0 -= w1" INDEX, 8, "stack"),
	RULE(remainder_of_other, XDP, ANY "r6 = r0; " ANY, "r1 = r0", "r1 = r6",
	     "; r1 /= 5; r1 *= 5; r0 -= r1" INDEX, 8, "stack"),
	RULE(remainder_by_shifts, XDP, ANY "r1 = r0; r1 <<= 32; r1 >>= 32; r1 /= 5; r1 *= 5; r0 -= r1; ",
	     "r0 <<= 32; r0 >>= 32", "r0 += 0; r0 += 0", INDEX, 10, "stack"),
	RULE(remainder_is_whole, XDP, ANY "r1 = r0; r1 /= 5; ", "r1 *= 5", "w1 *= 5", "; r0 -= r1" INDEX,
	     6, "stack"),
	RULE(remainder_by_scaling, XDP, ANY "w0 = w0; r1 = r0; ", "w2 = 0xcccccccd", "w2 = 0xccccccce",
	     "; r1 *= r2; r1 >>= 34; w1 *= 5; w0 -= w1" INDEX, 9, "stack"),
	RULE(remainder_by_unknown, XDP, ANY "r6 = r0; r6 &= 3; ", "r6 += 1", "r6 += 0",
	     "; " ANY "r1 = r0; r1 /= r6; r1 *= r6; r0 -= r1" INDEX, 10, "stack"),

	RULE(last_byte, XDP, PACKET "r3 = r1; ", "r3 ^= -1", "r3 ^= -2",
	     "; r2 += r3; r1 += r2; r0 = *(u8 *)(r1 + 0)" END, 9, ""),
	RULE(past_last_byte, XDP, PACKET "r3 = r1; r3 ^= -1; r3 += r2; r1 += r3; ",
	     "r0 = *(u8 *)(r1 + 0)", "r0 = *(u8 *)(r1 + 1)", END, 9, OFF_PACKET),
	RULE(last_byte_by_halves, XDP, PACKET "w3 = w1; w3 ^= -1; ", "w2 += w3", "r2 += r3",
	     "; r1 += r2; r0 = *(u8 *)(r1 + 0)" END, 9, ""),
	RULE(before_the_end, XDP, PACKET, "r3 = -4", "r3 = -3",
	     "; r3 -= r1; r3 += r2; r1 += r3; r0 = *(u32 *)(r1 + 0)" END, 9, OFF_PACKET),

	RULE(masked_twice, XDP, PACKET "r4 = *(u8 *)(r1 + 0); r1 += r4; r4 = *(u32 *)(r3 - 4); r5 = r4; "
	     "r5 &= 0xff; r5 += r1; if r5 >= r2 goto out; ", "w4 &= 0xff", "w4 &= 0x1ff",
	     "; r1 += r4; r0 = *(u8 *)(r1 + 0)" END, 14, OFF_PACKET),

	/* The slot lies below those that the code seems to use, so only the last policy keeps it. */
	RULE(address_in_two_steps, XDP, "r2 = r10; r2 += -8; r2 += -16; ", "*(u64 *)(r2 + 0) = 4",
	     "*(u64 *)(r2 + 0) = 5", "; r0 = *(u64 *)(r2 + 0)" INDEX, 6, "stack"),

	RULE(into_metadata, XDP, "r2 = *(u32 *)(r1 + 0); r3 = *(u32 *)(r1 + 8); r4 = *(u32 *)(r1 + 16); "
	     "r4 &= 12; ", "r3 += r4", "r3 -= r4",
	     "; r4 = r3; r4 += 4; if r4 > r2 goto out; r0 = *(u32 *)(r3 + 0)" END, 8, "before its start"),
	RULE(or_adds, XDP, ANY "r0 &= 15; r1 = r0; r1 <<= 3; " "r2 = r0; r2 &= 1; r1 |= r2; r1 += r10; "
	     "top: r2 = *(u8 *)(r1 - 128); r1 += -8; r0 += -1; ", "if r0 s>= 0 goto top",
	     "if r0 s>= -50 goto top", END, 8, "stack"),
	/* text[i + size - 1] while i + size <= length, in a loop too long to follow. */
	RULE(cursor_follows_counter, XDP, PACKET "r3 = *(u8 *)(r1 + 0); r4 = *(u8 *)(r1 + 1); r1 += r4; "
	     "r3 += 1; r2 -= r1; if r3 s> r2 goto out; r4 = 0; "
	     "top: r0 = r1; r0 += r3; r0 = *(u8 *)(r0 - 1); r4 += 1; ", "r1 += 1", "r1 += 2",
	     "; r5 = r4; r5 += r3; if r5 s<= r2 goto top" END, 14, OFF_PACKET),
};
/* clang-format on */

int main(void)
{
	return run_verdict_cases(cases, ARRAY_SIZE(cases));
}
