/* What programs and hosts do to the words of values that other CPUs use meanwhile. */
#pragma once

#include "base/types.h"

/* Does an atomic instruction at the @address and gives the old value. Only one needs @expected. */
typedef u64 atomic_fn(u64 address, u64 operand, u64 expected);

/* For the instruction with this @imm, on 4 or 8 @bytes. As in Linux, a fetch orders all else. */
atomic_fn *atomic_function(s32 imm, u32 bytes);

/* Of 1, 2, 4 or 8 @bytes. One that is not aligned keeps its order, but may tear. */
u64 word_acquire(u64 address, u64 bytes);
void word_release(u64 address, u64 bytes, u64 value);

/* Copies that tear no aligned number on their @shared side. The first takes an overlap, or NULL for
 * zeros. */
void words_store(void *shared, const void *from, size_t size);
void words_load(void *to, const void *shared, size_t size);
