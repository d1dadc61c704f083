/* Finding records in the middle of a file, by their looks. */
#pragma once

#include "cli/capture/reader.h"

/* Moves @at to where several packets' records follow one another. Fails if there is no such place.
 */
bool guess_record(const struct reader *reader, u8 *bytes, size_t size, size_t *at);
