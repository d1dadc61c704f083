/* The text of a filter expression, as tcpdump takes it. Each returns memory for free(). */
#pragma once

/* The words of a command line, joined by spaces. */
char *expression_from_words(char *const *words, int count);

/* A file's text without its # comments. Returns NULL after reporting why not. */
char *expression_from_file(const char *path);
