/*
 * The speed targets. A benchmark reports each ratio that it has measured, and
 * `make bench` closes with all of them, in this order.
 */
#pragma once

#include "bench/support/measure.h"

enum target {
	TARGET_HEADERS,
	TARGET_LOOPS,
	TARGET_WORST_LOOP,
	TARGET_HASH,
	TARGET_LRU,
	TARGET_LPM,
	TARGET_REAL_PROGRAMS,
	TARGET_LIBPCAP,
	TARGET_DPDK,
	TARGET_DEEP,
	TARGET_LIST_OPEN,
	TARGET_LIST_RUN,
	TARGET_LONG_LIST_OPEN,
	TARGET_CLAUSES_OPEN,
	TARGET_RULES,
	TARGET_MANY_RULES,
	TARGET_RULES_OPEN,
	TARGET_EXPRESSION_CALLS,
	TARGET_EXPRESSION_UNIFORM,
	TARGET_PROGRAM_CALLS,
	TARGET_PROGRAM_UNIFORM,
	TARGET_OPEN,
	TARGET_OPEN_GROWTH,
	TARGET_FILTER,
	TARGET_FIREWALL,
	TARGET_SHORT_FILTER,
	TARGET_SHORT_FIREWALL,
	TARGET_ONE_STRING,
	TARGET_MANY_STRINGS,
	TARGET_STRINGS_OPEN,
	TARGET_COUNT
};

/*
 * Prints the target's row, or appends it with its number to the file that
 * $BENCH_TARGETS names. A @ratio of NAN says that it could not be measured.
 */
void target_report(enum target target, double ratio);
