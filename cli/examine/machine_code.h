#pragma once

#include "kelp.h"

/* Lists @code on standard output, an instruction a line. Returns an enum exit_status. */
int machine_code_list(const struct kelp_buffer *code, enum kelp_target target);
