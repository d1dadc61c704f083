#include "fuzz/choices.h"

u64 choose_number(struct choices *choices)
{
	static const u8 edges[] = { 7, 8, 12, 15, 16, 31, 32, 63 };
	const u8 kind = choose_byte(choices), detail = choose_byte(choices);
	const u64 nudge = (u64)(detail >> 6) - 2, sign = kind & 0x80 ? -1 : 1;

	switch (kind % 8) {
	case 0:
	case 1:
		return detail % 9;
	case 2:
		return -(u64)(detail % 9);
	case 3:
		return detail;
	case 4:
	case 5:
		return sign * BIT(edges[detail % ARRAY_SIZE(edges)]) + nudge;
	case 6:
		return sign * BIT(detail % 64) + nudge;
	default:
		return random_u64(&choices->filler) >> (detail & 0x80 ? detail % 64 : 0);
	}
}
