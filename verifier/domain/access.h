/* A use of memory, by an instruction or a helper. */
#pragma once

#include "bytecode/abi/helpers.h"
#include "verifier/domain/value.h"

struct access {
	u32 reg; /* holds the pointer */
	s32 offset;
	const struct value *size;
	bool reads, writes;
	const struct helper *helper; /* or NULL for the program itself */
	bool may_have_guard;	     /* it is what a guard on its register would test */
};

/* An access, once its pointer is known: at most it touches the bytes @begin..@end. */
struct extent {
	const struct access *access;
	const struct value *pointer;
	s64 begin, end;
};
