/* From the loads that are emitted to the window that crosses into the sandbox. */
#pragma once

#include "expr/compiler.h"

void reads_note(struct reads *reads, const struct value *load);
struct window window_of(const struct reads *reads);
