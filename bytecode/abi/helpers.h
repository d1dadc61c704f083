/* The signature of every helper: the one table that the verifier and the runtime share. */
#pragma once

#include "bytecode/insn.h"

enum helper_arg {
	ARG_NONE,
	ARG_NUMBER,
	ARG_CONTEXT,
	ARG_MAP,
	ARG_KEY,	  /* reads key_size bytes of the ARG_MAP */
	ARG_VALUE,	  /* reads value_size bytes */
	ARG_VALUE_OUT,	  /* fills value_size bytes */
	ARG_READ,	  /* reads as many bytes as the next argument says */
	ARG_READ_OR_NULL, /* likewise, or NULL with a size of 0 */
	ARG_FILL,	  /* writes all of that many bytes, even when it fails */
	ARG_UPDATE,	  /* reads and may write that many bytes */
	ARG_SIZE,	  /* at least 1 */
	ARG_SIZE_OR_ZERO,
	ARG_CONSTANT_SIZE, /* of the reservation that is returned */
	ARG_RESERVATION,   /* released by the call */
	ARG_LOCK,
	ARG_CALLBACK,
	ARG_CALLBACK_DATA,
	ARG_TAGGED, /* any value of the heap */
	ARG_CLASS,  /* the constant id of a class */
	ARG_ARRAY,
	ARG_BYTES,
	ARG_FORMATTED, /* a printk argument: a number, or anything that the format leaves unused */
};

enum helper_result {
	RESULT_NONE,
	RESULT_NUMBER,
	RESULT_VALUE_OR_NULL, /* of the ARG_MAP; an inner map for a map of maps */
	RESULT_RESERVATION_OR_NULL,
	RESULT_TAGGED,
	RESULT_OBJECT, /* or NULL */
	RESULT_SLICE,  /* a pointer to some of an array, or NULL */
	RESULT_CONTEXT_OR_NULL,
};

enum helper_flags {
	HELPER_NEEDS_RUN = 1 << 0,     /* uses state that run_enter() sets up */
	HELPER_READS_PACKET = 1 << 1,  /* beyond what its arguments point at */
	HELPER_WRITES_PACKET = 1 << 2, /* likewise */
	HELPER_MOVES_PACKET = 1 << 3,  /* packet pointers die */
	HELPER_WRITES_MAP = 1 << 4,
	/* Returns the packet's time_ns as it is. Engines do that in line, without run_enter(). */
	HELPER_PACKET_TIME = 1 << 5,
	/* There is one CPU on one node, so its number is 0 and its locks are never contended. */
	HELPER_GIVES_ZERO = 1 << 6,
	HELPER_SPENDS_FUEL = 1 << 7, /* for work that only it can measure, through run_charge() */
	HELPER_USES_HEAP = 1 << 8,
	HELPER_ALLOCATES = 1 << 9, /* so objects may move */
	HELPER_OF_FLOWS = 1 << 10,
	HELPER_OF_HOST = 1 << 15,
};

struct helper {
	const char *name; /* without "bpf_" */
	u32 id;		  /* enum bpf_func_id */
	enum helper_result result;
	enum helper_arg args[ARG_COUNT];
	u32 flags;     /* enum helper_flags */
	u32 types;     /* a bit for each enum kelp_type that may call it */
	u64 map_kinds; /* a bit for each enum bpf_map_type that its ARG_MAP may be */
};

/* NULL if kelp has no such helper. */
const struct helper *helper_by_id(u64 id);

/*
 * bpf_trace_printk and bpf_trace_vprintk never follow a pointer. These forms of them do, for
 * a call whose format the verifier knows, and whose strings and addresses it has proved
 * readable. In place of the format's size they take the most bytes to read of each argument.
 */
const struct helper *helper_with_pointers(u32 id);

/* The kernel's name for any helper, whether kelp has it or not; NULL if there is none. */
const char *helper_name(u64 id);
