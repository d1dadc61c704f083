/*
 * The bodies of the external functions. One that allocates takes its roots as
 * two more arguments: the array of words in r4, and the stack map in r5.
 */
#pragma once

#include "bytecode/abi/externs.h"
#include "runtime/helpers/helpers.h"

#define DEFINE_EXTERN(name, ...) DEFINE_HELPER(kelp_##name, __VA_ARGS__)

static inline struct roots passed_roots(u64 words, u64 map)
{
	return (struct roots){ as_pointer(words), as_pointer(map) };
}

/* heap_allocate() for a program, which pays for what the heap then has to do. */
u64 run_allocate(struct instance *instance, u32 class_id, u64 size, struct roots roots);
