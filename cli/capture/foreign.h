/* Formats of capture that kelp does not read, but that editcap converts. */
#pragma once

#include "base/types.h"

/* If the file at @path, which begins with these @bytes, is of one, tells what to do about it. */
bool foreign_explain(const u8 *bytes, size_t size, const char *path, char *advice,
		     size_t advice_size);
