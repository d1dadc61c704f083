#include "cli/filter/expression.h"

#include <stdlib.h>

#include "cli/capture/bytes.h"
#include "cli/input.h"
#include "cli/report.h"

#define MAX_FILE_SIZE (16 << 20)

char *expression_from_words(char *const *words, int count)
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

char *expression_from_file(const char *path)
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
