/*
 * Functions that a program calls by name. Each is a struct helper whose id, which
 * a CALL_EXTERN carries in imm, lies above all of the kernel's numbers.
 */
#pragma once

#include "bytecode/abi/calls.h"
#include "bytecode/abi/helpers.h"
#include "bytecode/abi/network_calls.h"
#include "bytecode/abi/state_calls.h"

#define AS_EXTERN_ID(id, ...) EXTERN_##id,
enum extern_id {
	EXTERN_NONE = 1 << 16,
	EXTERNS(AS_EXTERN_ID) NETWORK_EXTERNS(AS_EXTERN_ID) STATE_EXTERNS(AS_EXTERN_ID)
		IDLE_EXTERNS(AS_EXTERN_ID) EXTERN_END
};

/* The one NaN that operations on doubles give, so that all engines agree. */
#define CANONICAL_NAN 0x7ff8000000000000ULL

/* These give NULL if kelp has no such function. */
const struct helper *extern_by_id(u64 id);
const struct helper *extern_by_name(const char *name);

/* The helper or external function that the call @insn names by its imm, or NULL. */
const struct helper *helper_called_by(struct insn insn);

static inline bool helper_is_extern(const struct helper *helper)
{
	return helper->id > EXTERN_NONE;
}
