/*
 * The rules of --rules FILE: their names, their counts and their files.
 * Functions that return an int report their errors and give an enum exit_status.
 */
#pragma once

#include <stdio.h>

#include "cli/files.h"
#include "kelp.h"

struct rule {
	const char *name;
	u32 line, column; /* where its expression starts */
	u64 packets;
};

struct rules {
	const char *path; /* NULL if there are none */
	char *text;
	size_t count;
	struct rule *at;
	const char **expressions;
	char **outputs; /* NULL unless each rule has a file */
};

int rules_read(struct rules *rules, const char *path);
void rules_release(struct rules *rules);

/* The or of them all, which is exact with --deep, where no word shifts offsets. To be freed. */
char *rules_as_one_expression(const struct rules *rules);

/* Whether -w @pattern asks for a file for each rule. */
bool rules_are_in_pattern(const char *pattern);

/* Names those files, and checks each against the @count @inputs. */
int rules_name_outputs(struct rules *rules, const char *pattern, const struct file_use *inputs,
		       size_t count);
int rules_try_outputs(const struct rules *rules);

/* As kelp_compile_rules(), with the file's line and column in an error. */
int rules_compile_for(const struct rules *rules, int dlt, const struct kelp_options *options,
		      struct kelp_buffer *compiled, struct kelp_error *error);

/* A verdict that is no rule's number, which only a broken worker gives, is made 0. */
void rules_count(struct rules *rules, u32 *verdicts, size_t count);
void rules_print_counts(const struct rules *rules, FILE *out);
