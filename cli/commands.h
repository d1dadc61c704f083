/* The commands of `kelp`. Each is defined in its own file and listed in main.c. */
#pragma once

#include "cli/args.h"

extern const struct command command_filter;
extern const struct command command_run;
extern const struct command command_fuzz;
extern const struct command command_exec;
extern const struct command command_verify;
extern const struct command command_inspect;
extern const struct command command_asm;
extern const struct command command_disasm;
