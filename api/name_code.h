#pragma once

#include "api/handle.h"

/* Writes the files from which perf and gdb learn the names of compiled code. */
int name_code(struct kelp *kelp);

/* For code that is made later, in this process. A failure leaves it without a name. */
void name_second_tier(const char *program, const struct jit_code *code);
