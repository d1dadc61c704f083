#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int error_set(struct kelp_error *error, enum kelp_error_kind kind, int code, const char *format,
	      ...)
{
	va_list args;

	if (!error)
		return code;
	error->code = code;
	error->kind = kind;
	memset(error->reserved, 0, sizeof(error->reserved));
	va_start(args, format);
	vsnprintf(error->message, sizeof(error->message), format, args);
	va_end(args);
	return code;
}

int error_append(struct kelp_error *error, const char *format, ...)
{
	va_list args;
	size_t used;

	if (!error)
		return -EINVAL;
	used = strlen(error->message);
	va_start(args, format);
	vsnprintf(error->message + used, sizeof(error->message) - used, format, args);
	va_end(args);
	return error->code;
}
