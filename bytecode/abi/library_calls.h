/* More rows like those of calls.h: what compilers expect of C's library, and GCC of its own. */
#pragma once

/* clang-format off */
#define LIBRARY_EXTERNS(X) \
	X(MEMCPY, , memcpy, EVERY, 0, DESTINATION, (ARG_FILL, IN_OR_EMPTY)) \
	X(MEMMOVE, , memmove, EVERY, 0, DESTINATION, (ARG_FILL, IN_OR_EMPTY)) \
	X(MEMSET, , memset, EVERY, 0, DESTINATION, (ARG_FILL, NUM, ARG_SIZE_OR_ZERO)) \
	X(MEMCMP, , memcmp, EVERY, 0, NUMBER, (ARG_READ, IN_OR_EMPTY)) \
	X(BCMP, , bcmp, EVERY, 0, NUMBER, (ARG_READ, IN_OR_EMPTY)) \
	X(BSWAP32, __, bswapsi2, EVERY, 0, NUMBER, (NUM)) \
	X(BSWAP64, __, bswapdi2, EVERY, 0, NUMBER, (NUM)) \
	X(DIVIDE, __, divdi3, EVERY, 0, NUMBER, (NUM, NUM)) \
	X(MODULO, __, moddi3, EVERY, 0, NUMBER, (NUM, NUM)) \
	X(LEADING_ZEROS, __, clzdi2, EVERY, 0, NUMBER, (NUM), .limit = 65) \
	X(TRAILING_ZEROS, __, ctzdi2, EVERY, 0, NUMBER, (NUM), .limit = 65) \
	X(COUNT_ONES, __, popcountdi2, EVERY, 0, NUMBER, (NUM), .limit = 65)
/* clang-format on */
