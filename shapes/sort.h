#pragma once

#include "base/types.h"

/*
 * Returns the indexes of @count records of @size bytes, in the order of memcmp() and with
 * equal ones as they were; or NULL for lack of memory. The caller frees them.
 */
u32 *sort_records(const u8 *records, size_t count, size_t size);
