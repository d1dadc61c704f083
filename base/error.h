/* Filling in a struct kelp_error. Each call returns the negative errno that it stored. */
#pragma once

#include <errno.h>

#include "base/types.h"
#include "kelp.h"

/* @error may be NULL. A message that does not fit is cut. */
int error_set(struct kelp_error *error, enum kelp_error_kind kind, int code, const char *format,
	      ...) PRINTF_LIKE(4, 5);

/* Adds to the message that error_set() began. */
int error_append(struct kelp_error *error, const char *format, ...) PRINTF_LIKE(2, 3);

#define error_copy(error, from) error_set(error, (from)->kind, (from)->code, "%s", (from)->message)
#define error_input(error, ...) error_set(error, KELP_ERROR_INPUT, -EINVAL, __VA_ARGS__)
#define error_limit(error, ...) error_set(error, KELP_ERROR_INPUT, -E2BIG, __VA_ARGS__)
#define error_refused(error, ...) error_set(error, KELP_ERROR_REFUSED, -EACCES, __VA_ARGS__)
#define error_unsupported(error, ...) \
	error_set(error, KELP_ERROR_UNSUPPORTED, -EOPNOTSUPP, __VA_ARGS__)
#define error_errno(error, what, ...) \
	error_set(error, KELP_ERROR_SYSTEM, -errno, what ": %m", ##__VA_ARGS__)
#define error_no_memory(error) error_set(error, KELP_ERROR_SYSTEM, -ENOMEM, "out of memory")
