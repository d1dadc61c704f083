/*
 * The external functions that kelp_prog.h declares. Each is a struct helper whose
 * id, which a CALL_EXTERN carries in imm, lies above all of the kernel's.
 */
#pragma once

#include "bytecode/abi/helpers.h"

/* clang-format off */
/*	  id		 name		 flags	 result		arguments */
#define HEAP_EXTERNS(X)										\
	X(NEW_OBJECT,	 new_object,	 MAKES,	 OBJECT,	ARG_CLASS)			\
	X(AS_CLASS,	 as_class,	 HEAP,	 OBJECT,	ANY, ARG_CLASS)			\
	X(NEW_ARRAY,	 new_array,	 MAKES,	 OBJECT,	NUM)				\
	X(ARRAY_LENGTH,	 array_length,	 HEAP,	 NUMBER,	ARG_ARRAY)			\
	X(ARRAY_AT,	 array_at,	 HEAP,	 SLICE,		ARG_ARRAY, NUM)			\
	X(NEW_BYTES,	 new_bytes,	 MAKES,	 OBJECT,	NUM)				\
	X(BYTES_LENGTH,	 bytes_length,	 HEAP,	 NUMBER,	ARG_BYTES)			\
	X(BYTES_AT,	 bytes_at,	 HEAP,	 SLICE,		ARG_BYTES, NUM, ARG_CONSTANT_SIZE) \
	X(BYTES_READ,	 bytes_read,	 HEAP,	 NUMBER,	ARG_BYTES, NUM, ARG_FILL, SIZE)	\
	X(BYTES_WRITE,	 bytes_write,	 HEAP,	 NUMBER,	ARG_BYTES, NUM, ARG_READ, SIZE)	\
	X(BYTES_COPY,	 bytes_copy,	 HEAP,	 NUMBER,	ARG_BYTES, NUM, ARG_BYTES, NUM, NUM) \
	X(INT,		 int,		 MAKES,	 TAGGED,	NUM)				\
	X(IS_INT,	 is_int,	 HEAP,	 NUMBER,	ANY)				\
	X(IS_BIG,	 is_big,	 HEAP,	 NUMBER,	ANY)				\
	X(TO_INT,	 to_int,	 HEAP,	 NUMBER,	ANY)				\
	X(INT_WORD,	 int_word,	 HEAP,	 NUMBER,	ANY, NUM)			\
	X(COMPARE,	 compare,	 HEAP,	 NUMBER,	ANY, ANY)			\
	X(ADD,		 add,		 MAKES,	 TAGGED,	ANY, ANY)			\
	X(SUB,		 sub,		 MAKES,	 TAGGED,	ANY, ANY)			\
	X(MUL,		 mul,		 MAKES,	 TAGGED,	ANY, ANY)			\
	X(BOX,		 box,		 MAKES,	 OBJECT,	NUM)				\
	X(IS_DOUBLE,	 is_double,	 HEAP,	 NUMBER,	ANY)				\
	X(UNBOX,	 unbox,		 HEAP,	 NUMBER,	ANY)				\
	X(FADD,		 fadd,		 0,	 NUMBER,	NUM, NUM)			\
	X(FSUB,		 fsub,		 0,	 NUMBER,	NUM, NUM)			\
	X(FMUL,		 fmul,		 0,	 NUMBER,	NUM, NUM)			\
	X(FDIV,		 fdiv,		 0,	 NUMBER,	NUM, NUM)			\
	X(FSQRT,	 fsqrt,		 0,	 NUMBER,	NUM)				\
	X(FLESS,	 fless,		 0,	 NUMBER,	NUM, NUM)			\
	X(FEQUAL,	 fequal,	 0,	 NUMBER,	NUM, NUM)			\
	X(ITOF,		 itof,		 0,	 NUMBER,	NUM)				\
	X(FTOI,		 ftoi,		 0,	 NUMBER,	NUM)

#define FLOW_EXTERNS(X)										\
	X(NEXT,		    next,		SLEEPS,	CONTEXT_OR_NULL, NUM)			\
	X(DIRECTION,	    direction,		FLOW,	NUMBER,		 ARG_NONE)		\
	X(PROTOCOL,	    protocol,		FLOW,	NUMBER,		 ARG_NONE)		\
	X(TRANSPORT_OFFSET, transport_offset,	FLOW,	NUMBER,		 ARG_NONE)		\
	X(DATAGRAM_END,	    datagram_end,	FLOW,	NUMBER,		 ARG_NONE)		\
	X(ENDING,	    ending,		FLOW,	NUMBER,		 ARG_NONE)

/* Those that only read a member of struct flow_view. */
#define FLOW_VIEWS(X)							\
	X(DIRECTION,	    direction,		direction)		\
	X(PROTOCOL,	    protocol,		protocol)		\
	X(TRANSPORT_OFFSET, transport_offset,	transport)		\
	X(DATAGRAM_END,	    datagram_end,	end)			\
	X(ENDING,	    ending,		ending)
/* clang-format on */

#define EXTERNS(X) HEAP_EXTERNS(X) FLOW_EXTERNS(X)

#define AS_EXTERN_ID(id, ...) EXTERN_##id,
enum extern_id { EXTERN_NONE = 1 << 16, EXTERNS(AS_EXTERN_ID) EXTERN_END };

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

/* What its name starts with in a program. */
static inline const char *helper_prefix(const struct helper *helper)
{
	if (helper->flags & HELPER_OF_HOST)
		return "";
	return helper_is_extern(helper) ? "kelp_" : "bpf_";
}
