/* The running kernel's numbers for the functions that a program calls by name. */
#pragma once

#include "bytecode/object.h"

/* Puts them in a copy of @program's instructions, for the caller to free. */
struct insn *with_kernel_functions(const struct program *program);
