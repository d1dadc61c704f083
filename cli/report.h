/* Messages on standard error, and the exit statuses that go with them. */
#pragma once

#include <stdio.h>

#include "base/types.h"
#include "kelp.h"

enum exit_status {
	STATUS_DONE,
	STATUS_REFUSED,	     /* by the verifier */
	STATUS_BAD_INPUT,    /* bad usage, a bad file, or I/O failed */
	STATUS_UNSUPPORTED,  /* the program needs something that kelp lacks */
	STATUS_NO_VERDICT,   /* some packets got no verdict from the program */
	STATUS_FOUND,	     /* by `kelp fuzz` */
	STATUS_SIGNAL = 128, /* plus the signal that kept the capture from being read to its end */
};

/*
 * Writes text that came from a file or a user. Newlines, tabs and well-formed
 * UTF-8 pass; control characters and other bytes are written as \xNN.
 */
void print_safely(FILE *stream, const char *text);

/* One line, "kelp: ...", safe on a terminal. */
void report(const char *format, ...) PRINTF_LIKE(1, 2);

/* These report, and return the exit status that fits. */
#define report_usage(...) (report(__VA_ARGS__), STATUS_BAD_INPUT)
int report_errno(const char *path);
int report_error(const struct kelp_error *error);

/* As reallocarray(), but ends the command with a report if memory has run out. */
void *must_resize(void *memory, size_t count, size_t size);
void *must_zero(size_t count, size_t size); /* as calloc() */
char *must_copy(const char *text);

/* Returns false once standard output has failed, which finish_stdout() will explain. */
bool flush_stdout(void);

/* Flushes standard output and reports any failure. A closed pipe is no failure. */
int finish_stdout(void);
