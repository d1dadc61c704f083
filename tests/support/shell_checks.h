/* Running a shell line, and checking how it ends. */
#pragma once

#include "tests/support/command.h"
#include "tests/support/test.h"

#define HINT "kelp: --deep "

/* The made-up traffic has tags, so there is often a line about --deep. */
static inline const char *after_hint(const char *messages)
{
	return strncmp(messages, HINT, strlen(HINT)) ? messages : strchr(messages, '\n') + 1;
}

#define assert_prints(text, ...)                              \
	do {                                                  \
		struct outcome got = run_shell(__VA_ARGS__);  \
		assert_string_equal(after_hint(got.err), ""); \
		assert_string_equal(got.out, text);           \
		assert_int_equal(got.status, 0);              \
	} while (0)

#define assert_fails(message, ...)                           \
	do {                                                 \
		struct outcome got = run_shell(__VA_ARGS__); \
		assert_contains(got.err, message);           \
		assert_int_equal(got.status, 2);             \
	} while (0)

/* The line's messages must hold @message. */
#define assert_ends(wanted, text, message, ...)              \
	do {                                                 \
		struct outcome got = run_shell(__VA_ARGS__); \
		assert_contains(got.err, message);           \
		assert_string_equal(got.out, text);          \
		assert_int_equal(got.status, wanted);        \
	} while (0)

#define require_command(package, name) \
	require_package(package, !run_shell("command -v " name).status)
