/* --restore and --save. Functions report their errors and return an enum exit_status. */
#pragma once

#include "cli/args.h"

/* The file of --restore, unless there is none or --save is to replace it. */
const char *saved_input(const struct args *args);

/*
 * The @handles are all that run: each CPU's, and each program's. Both of these do nothing without
 * their option. The first also refuses, before any packet is read, what could not be saved later.
 */
int saved_restore(const struct args *args, struct kelp *const *handles, size_t count);
int saved_write(const struct args *args, struct kelp *const *handles, size_t count,
		bool is_partial);

/* Finds out whether the file of --save could be replaced. Comes after live_open(). */
int saved_try(const struct args *args);
