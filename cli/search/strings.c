#include "cli/search/strings.h"

#include <stdlib.h>

#include "cli/input.h"
#include "cli/report.h"
#include "shapes/string_key.h"

enum { MAX_STRINGS = 100000, MAX_FILE_SIZE = 128 << 20 };

/* Returns NULL, or what is wrong. */
static const char *add(struct strings *strings, char *text)
{
	struct kelp_string *string;
	s64 length;

	if (strings->count == MAX_STRINGS)
		return "there may be up to 100,000 strings";
	if (!(strings->count & (strings->count + 1)))
		strings->at =
			must_resize(strings->at, 2 * strings->count + 1, sizeof(*strings->at));
	string = memset(&strings->at[strings->count++], 0, sizeof(*string));
	length = string_key_from_text(text, strlen(text), (u8 *)string, KELP_MAX_STRING);
	if (length < 0)
		return BAD_HEX_STRING;
	return length && length <= KELP_MAX_STRING ? NULL : "a string has 1 to 255 bytes";
}

static int add_lines(struct strings *strings, const char *name, char *text)
{
	const size_t before = strings->count;

	for (u32 number = 1; *text; number++) {
		char *line = text, *end = text + strcspn(text, "\r\n");
		const char *problem;

		text = end + !!*end + (end[0] == '\r' && end[1] == '\n');
		*end = '\0';
		line = input_trim(line);
		problem = *line && *line != '#' ? add(strings, line) : NULL;
		if (problem)
			return report_usage("%s:%u: %s", name, number, problem);
	}
	return strings->count > before ? STATUS_DONE : report_usage("%s has no strings", name);
}

static int add_file(struct strings *strings, const char *path)
{
	struct kelp_buffer file;
	int status = input_read(path, MAX_FILE_SIZE, &file);

	if (!status && strlen(file.data) != file.size)
		status = report_usage("%s has NUL bytes, as UTF-16 has. Save it as UTF-8, "
				      "and write binary strings as hex(00 01)",
				      input_name(path));
	status = status ?: add_lines(strings, input_name(path), file.data);
	free(file.data);
	return status;
}

static int add_word(struct strings *strings, const char *word)
{
	char *copy = must_copy(word);
	const char *problem = add(strings, copy);

	free(copy);
	return problem ? report_usage("--contains: %s", problem) : STATUS_DONE;
}

int strings_read(struct strings *strings, const struct args *args)
{
	int status = STATUS_DONE;

	for (int i = 0; !status && i < args->times[OPT_CONTAINS]; i++)
		status = add_word(strings, args->values[OPT_CONTAINS][i]);
	if (!status && args->option[OPT_STRINGS])
		status = add_file(strings, args->option[OPT_STRINGS]);
	return status;
}
