/* Guessing where a computed address lies in most packets. The code that uses a guess checks it. */
#pragma once

#include "jit/ir/ir.h"

enum { NO_GUESS = -1 };

/* The offset of @address if the low half of any byte that it comes from is an IPv4 header's 5. */
s64 usual_offset(const struct node *address);
