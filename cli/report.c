#include "cli/report.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/characters.h"
#include "cli/progress.h"

static atomic_int stdout_errno;

void print_safely(FILE *stream, const char *text)
{
	while (*text) {
		const size_t length = *text == '\n' || *text == '\t' ? 1 : printable_length(text);

		if (length)
			fwrite(text, 1, length, stream);
		else
			fprintf(stream, "\\x%02x", (u8)*text);
		text += MAX(length, 1);
	}
}

bool flush_stdout(void)
{
	if (fflush(stdout))
		stdout_errno = errno;
	return !ferror(stdout);
}

void report(const char *format, ...)
{
	char text[2 * sizeof(struct kelp_error)];
	va_list values;

	va_start(values, format);
	vsnprintf(text, sizeof(text), format, values);
	va_end(values);
	progress_hold();
	flush_stdout();
	fputs("kelp: ", stderr);
	print_safely(stderr, text);
	if (!*text || text[strlen(text) - 1] != '\n')
		fputc('\n', stderr);
	progress_release();
}

int report_errno(const char *path)
{
	return report_usage("%s: %s", path, strerror(errno));
}

int report_error(const struct kelp_error *error)
{
	report("%s", error->message);
	switch (error->kind) {
	case KELP_ERROR_REFUSED:
		return STATUS_REFUSED;
	case KELP_ERROR_UNSUPPORTED:
		return STATUS_UNSUPPORTED;
	default:
		return STATUS_BAD_INPUT;
	}
}

static void *must_have(void *memory)
{
	if (!memory)
		exit(report_usage("out of memory"));
	return memory;
}

void *must_resize(void *memory, size_t count, size_t size)
{
	return must_have(reallocarray(memory, MAX(count, 1), size));
}

void *must_zero(size_t count, size_t size)
{
	return must_have(calloc(MAX(count, 1), MAX(size, 1)));
}

int finish_stdout(void)
{
	/* stdio drops what it could not write, so only another write tells why. */
	if (ferror(stdout) && !stdout_errno)
		putchar('\n');
	flush_stdout();
	if (!ferror(stdout) || stdout_errno == EPIPE)
		return STATUS_DONE;
	return report_usage("standard output: %s", strerror(stdout_errno ?: EIO));
}

char *must_copy(const char *text)
{
	return memcpy(must_resize(NULL, strlen(text) + 1, 1), text, strlen(text) + 1);
}
