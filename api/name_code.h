#pragma once

#include "api/handle.h"

/* Writes the files from which perf and gdb learn the names of compiled code. */
int name_code(struct kelp *kelp);
