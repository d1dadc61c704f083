/* What every test includes: cmocka with the headers that it needs, and the shared helpers. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/types.h"

#include <cmocka.h>

/* cmocka leaves a failed test by longjmp(), which the analyser cannot see. */
#ifdef __clang_analyzer__
#undef assert_true
#undef assert_non_null
#undef fail
#undef skip
#define assert_true(condition) ((condition) ? (void)0 : abort())
#define assert_non_null(pointer) assert_true(pointer)
#define fail() abort()
#define skip() abort()
#endif

/* The Makefile defines SOURCE_DIR and BUILD_DIR as absolute paths. */
#define TEST_PROG(name) BUILD_DIR "/tests/progs/" name ".bpf.o"
#define EXAMPLE_PROG(name) BUILD_DIR "/examples/" name ".bpf.o"
#define SHARED_PATH(name) SOURCE_DIR "/../shared/" name

/* `make test` shows the reason. */
#define skip_because(reason)                            \
	do {                                            \
		print_message("skipped: %s\n", reason); \
		skip();                                 \
	} while (0)

#define assert_contains(text, part)                                      \
	do {                                                             \
		if (!strstr(text, part))                                 \
			fail_msg("\"%s\" is not in \"%s\"", part, text); \
	} while (0)

/* Skips the test, saying why, unless @path exists. For what a package holds, see below. */
void require_path(const char *path);

/* Skips the test unless @is_installed, or fails it if CI=true. @package is Debian's name. */
void require_package(const char *package, bool is_installed);

/* The path of @name in a folder that is removed at exit. The string lasts as long. */
const char *scratch_path(const char *name);

/* Writes scratch_path(@name) and returns that path. */
const char *scratch_file(const char *name, const void *bytes, size_t size);

/* A whole file with a NUL after it, for the caller to free. @size may be NULL. */
char *read_whole_file(const char *path, size_t *size);
