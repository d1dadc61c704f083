/* An object's own BTF, in a form that the kernel takes. */
#pragma once

#include "bytecode/object.h"

/*
 * Finds the BTF in @elf, from which @program's object was loaded, and changes it there as a loader
 * would. Returns its start and sets @size, which is that of the file at first; or returns NULL.
 */
void *prepare_types(const struct program *program, void *elf, size_t *size);
