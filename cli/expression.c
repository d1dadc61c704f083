#include "cli/expression.h"

#include <stdlib.h>

#include "cli/capture/bytes.h"
#include "cli/input.h"
#include "cli/report.h"

#define MAX_FILE_SIZE (16 << 20)

static char *from_words(char *const *words, int count)
{
	struct bytes text = { 0 };

	for (int i = 0; i < count; i++) {
		bytes_append(&text, " ", i > 0);
		bytes_append(&text, words[i], strlen(words[i]));
	}
	bytes_append(&text, "", 1);
	return (char *)text.data;
}

static void blank_comments(char *text)
{
	if (!strncmp(text, UTF8_MARK, strlen(UTF8_MARK)))
		memset(text, ' ', strlen(UTF8_MARK));
	while ((text = strchr(text, '#')))
		memset(text, ' ', strcspn(text, "\r\n"));
}

static char *from_file(const char *path)
{
	struct kelp_buffer text;

	if (input_read(path, MAX_FILE_SIZE, &text))
		return NULL;
	if (strlen(text.data) != text.size) {
		report("%s is not ASCII or UTF-8 text", input_name(path));
		free(text.data);
		return NULL;
	}
	blank_comments(text.data);
	return text.data;
}

char *expression_choose(const struct args *args, int first)
{
	const char *path = args->option[OPT_EXPR_FILE];

	if (!path)
		return from_words(args->operands + first, args->operand_count - first);
	if (args->operand_count > first)
		report("the expression comes from %s; the one on the command line is ignored",
		       path);
	return from_file(path);
}

struct kelp_source expression_source(const struct args *args, const char *text)
{
	const char *path = args->option[OPT_EXPR_FILE];

	return (struct kelp_source){ .name = path ? input_name(path) : "expression",
				     .bytes = text,
				     .size = strlen(text),
				     .format = KELP_FORMAT_EXPRESSION };
}

struct kelp *expression_open(const struct kelp_buffer *code, const struct kelp_options *options,
			     struct kelp_error *error)
{
	const struct kelp_source source = { .name = "expression",
					    .bytes = code->data,
					    .size = code->size,
					    .format = KELP_FORMAT_COMPILED };

	return kelp_open(&source, options, error);
}
