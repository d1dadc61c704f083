#include "cli/input.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/files.h"
#include "cli/report.h"

enum { FIRST_CAPACITY = 1 << 16 };

const char *input_name(const char *path)
{
	return is_standard(path) ? "standard input" : path;
}

static int report_too_large(const char *name, u64 limit)
{
	return report_usage("%s: over the limit of %llu MiB", name,
			    (unsigned long long)limit >> 20);
}

static int read_stream(FILE *stream, const char *name, u64 limit, struct kelp_buffer *contents)
{
	struct stat file;

	if (!fstat(fileno(stream), &file) && (u64)file.st_size > limit)
		return report_too_large(name, limit);
	for (size_t capacity = FIRST_CAPACITY;; capacity = MIN(2 * capacity, limit + 1)) {
		char *grown = realloc(contents->data, capacity + 1);

		if (!grown)
			return report_errno(name);
		contents->data = grown;
		contents->size +=
			fread(grown + contents->size, 1, capacity - contents->size, stream);
		grown[contents->size] = '\0';
		if (ferror(stream))
			return report_errno(name);
		if (contents->size > limit)
			return report_too_large(name, limit);
		if (feof(stream))
			return STATUS_DONE;
	}
}

int input_read(const char *path, u64 limit, struct kelp_buffer *contents)
{
	const bool is_stdin = is_standard(path);
	FILE *stream = is_stdin ? stdin : fopen(path, "re");
	int status;

	*contents = (struct kelp_buffer){ 0 };
	if (!stream)
		return report_errno(path);
	status = read_stream(stream, input_name(path), limit, contents);
	if (!is_stdin)
		fclose(stream);
	if (status) {
		free(contents->data);
		*contents = (struct kelp_buffer){ 0 };
	}
	return status;
}

/* The length of a blank that @text starts with, or 0. Pasted text brings the longer ones. */
static size_t blank_length(const char *text)
{
	static const char *const blanks[] = { " ", "\t", "\u00a0", "\u200b", UTF8_MARK, "\x1a" };

	for (size_t i = 0; i < ARRAY_SIZE(blanks); i++)
		if (!strncmp(text, blanks[i], strlen(blanks[i])))
			return strlen(blanks[i]);
	return 0;
}

char *input_trim(char *text)
{
	char *end;

	while (blank_length(text))
		text += blank_length(text);
	end = text;
	for (char *at = text; *at; at += MAX(blank_length(at), 1))
		end = blank_length(at) ? end : at + 1;
	*end = '\0';
	return text;
}
