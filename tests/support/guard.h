/* Copies of packets that touch an unmapped page, so that a read one byte outside them faults. */
#pragma once

#include "base/types.h"

enum guard_side { GUARD_AFTER, GUARD_BEFORE };

u8 *guarded_copy(const void *bytes, size_t size, enum guard_side side);

/* @size is the one that @copy was made with. */
void guarded_free(u8 *copy, size_t size);
