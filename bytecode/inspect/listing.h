/* A whole program as assembly text. */
#pragma once

#include <stdio.h>

#include "bytecode/object.h"

/* Writes @program with labels, names and source lines, in a form that the assembler reads back. */
int program_list(const struct program *program, FILE *out, struct kelp_error *error);
