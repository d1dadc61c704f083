/* Running inputs where a failure does no harm, and making a failing program small. */
#pragma once

#include "fuzz/targets/targets.h"

/* Calls @job in a child process with @log as its standard error. True if that fails or hangs. */
bool fails_in_child(void (*job)(void *), void *arg, int log);

/* Ends the process, as hung, if it goes on for long without calling this again. */
void limit_processor_time(void);

/*
 * Writes an input as assembly, without the lines that make no difference to how
 * it fails. False, with nothing written, if it is no program or does not fail as text.
 */
bool shrink_to_assembly(const struct fuzz_target *target, const u8 *bytes, size_t size, FILE *out);
