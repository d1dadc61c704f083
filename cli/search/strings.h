/* The strings of --contains and --strings. */
#pragma once

#include "cli/args.h"

/* Zeroed, it is empty. */
struct strings {
	struct kelp_string *at;
	size_t count;
};

/* Returns an enum exit_status. Free strings->at even after a failure. */
int strings_read(struct strings *strings, const struct args *args);
