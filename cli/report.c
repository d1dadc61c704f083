#include "cli/report.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static atomic_bool progress_is_shown;
static atomic_int stdout_errno;

/* The length of the printable character at @text, or 0 if there is none. */
static int printable_length(const u8 *text)
{
	static const u32 lowest[] = { [2] = 0xa0, [3] = 0x800, [4] = 0x10000 };
	int length;
	u32 code;

	if (*text < 0x80)
		return (*text >= ' ' && *text != 0x7f) || *text == '\n' || *text == '\t';
	if (*text < 0xc0 || *text > 0xf4)
		return 0;
	length = 2 + (*text >= 0xe0) + (*text >= 0xf0);
	code = *text & (0x7f >> length);
	for (int i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	/* These reorder the text around them. */
	if ((code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069))
		return 0;
	return code >= lowest[length] ? length : 0;
}

void print_safely(FILE *stream, const char *text)
{
	while (*text) {
		int length = printable_length((const u8 *)text);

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
	report_progress(NULL);
	flush_stdout();
	fputs("kelp: ", stderr);
	print_safely(stderr, text);
	if (!*text || text[strlen(text) - 1] != '\n')
		fputc('\n', stderr);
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

void report_progress(const char *text)
{
	if (text || progress_is_shown) {
		fprintf(stderr, "\r%s\033[K", text ? text : "");
		fflush(stderr);
	}
	progress_is_shown = text != NULL;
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
