/* How an oracle says that kelp is wrong: as a crash does, so that every driver notices. */
#pragma once

#include "base/types.h"

/* Prints the message on standard error and aborts. */
_Noreturn void finding(const char *format, ...) PRINTF_LIKE(1, 2);

#define require(condition, ...) (likely(condition) ? (void)0 : finding(__VA_ARGS__))
