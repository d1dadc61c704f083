/*
 * bytecode/abi/: what a program may count on, as tables of calls, kinds of value, resources,
 * contexts and kinds of map. It may include base/, include/ and the top of bytecode/.
 *
 * What a row of calls.h says of a call. The verifier and the engines know a call by this alone.
 */
#pragma once

#include "bytecode/abi/value_kinds.h"
#include "bytecode/insn.h"

enum __attribute__((packed)) helper_arg {
	ARG_NONE,
	ARG_NUMBER,
	ARG_CONTEXT,
	ARG_MAP,
	ARG_KEY,	  /* reads key_size bytes of the ARG_MAP */
	ARG_VALUE,	  /* reads value_size bytes */
	ARG_VALUE_OUT,	  /* fills value_size bytes */
	ARG_READ,	  /* reads as many bytes as the next size among the arguments says */
	ARG_READ_OR_NULL, /* likewise, or NULL with a size of 0 */
	ARG_FILL,	  /* writes all of that many bytes, even when it fails */
	ARG_UPDATE,	  /* reads and may write that many bytes */
	ARG_SIZE,	  /* at least 1 */
	ARG_SIZE_OR_ZERO,
	ARG_CONSTANT_SIZE, /* of what is returned */
	ARG_POINTER,	   /* to the start of what the helper takes */
	ARG_LOCK,
	ARG_UNLOCK,
	ARG_CALLBACK,
	ARG_CALLBACK_DATA,
	ARG_TAGGED, /* any value of the heap */
	ARG_CLASS,  /* the constant id of a class */
	ARG_ARRAY,
	ARG_BYTES,
	ARG_FORMATTED, /* a printk argument: a number, or anything that the format leaves unused */
	ARG_UPDATE_OR_NULL, /* as ARG_UPDATE, or NULL with a size of 0 */
	ARG_STRING,	    /* a constant one, with its terminator */
	ARG_PROBED,	    /* anything: the helper reads what is the program's own */
	ARG_IGNORED,
	ARG_TIMER,	    /* in a value of any ARG_MAP that follows */
	ARG_TIMER_CALLBACK, /* a function that runs later, and in no frame of the caller's */
	ARG_ITERATOR,
	ARG_DYNPTR,
	ARG_NEW_DYNPTR,
};

enum arg_trait {
	ARG_READS = 1 << 0, /* a buffer has one of these two, or both */
	ARG_WRITES = 1 << 1,
	ARG_SIZED_BY_MAP = 1 << 2,
	ARG_MEASURES = 1 << 3,	  /* the buffers before it */
	ARG_MAY_BE_NULL = 1 << 4, /* if its size is 0 */
};

enum __attribute__((packed)) helper_result {
	RESULT_NONE,
	RESULT_NUMBER,
	RESULT_VALUE_OR_NULL,	/* of the ARG_MAP; an inner map for a map of maps */
	RESULT_POINTER_OR_NULL, /* of the kind that the helper gives */
	RESULT_TAGGED,
	RESULT_INTEGER, /* tagged: its argument, which takes no object if it is small */
	RESULT_OBJECT,	/* or NULL */
	RESULT_SLICE,	/* a pointer to some of an array, or NULL */
	RESULT_CONTEXT_OR_NULL,
	RESULT_DESTINATION,  /* r1, which it fills with r3 bytes from r2: a buffer, or one byte */
	RESULT_ITEM_OR_NULL, /* a pointer into its ARG_ITERATOR */
};

enum helper_flags {
	HELPER_NEEDS_RUN = 1 << 0,     /* uses state that run_enter() sets up */
	HELPER_READS_PACKET = 1 << 1,  /* beyond what its arguments point at */
	HELPER_WRITES_PACKET = 1 << 2, /* likewise */
	HELPER_MOVES_PACKET = 1 << 3,  /* packet pointers die */
	HELPER_WRITES_MAP = 1 << 4,
	HELPER_ACQUIRES = 1 << 5,    /* its result, unless that is null, until a call releases it */
	HELPER_RELEASES = 1 << 6,    /* its ARG_POINTER */
	HELPER_SPENDS_FUEL = 1 << 7, /* for work that only it can measure, through run_charge() */
	HELPER_USES_HEAP = 1 << 8,
	HELPER_ALLOCATES = 1 << 9, /* so objects may move */
	HELPER_OF_FLOWS = 1 << 10,
	HELPER_FINDS_PORT =
		1 << 11, /* it may choose where the packet goes, but not as FORM_REDIRECT */
	HELPER_LOCKS = 1 << 21,
	HELPER_PAYS_FOR_BUFFERS = 1 << 13, /* what it spends stands for their sizes too */
	HELPER_CASTS =
		1 << 14, /* its result is its ARG_POINTER in another shape, and dies with it */
	HELPER_OF_HOST = 1 << 15,
	HELPER_WRITES_DYNPTR = 1 << 20, /* or lets the program; that may be of the packet */
};

/* What a call is to the verifier and the engines, beyond its arguments, result and flags. */
enum __attribute__((packed)) helper_form {
	FORM_PLAIN, /* nothing more: its function is called */
	FORM_LOOKUP,
	FORM_TAIL_CALL,
	FORM_LOOP, /* these two run their callback */
	FORM_WALK,
	FORM_TIME,	/* the packet's time_ns as it is, which needs no run_enter() */
	FORM_BOOT_TIME, /* the same, plus the object's lead for that clock */
	FORM_TAI_TIME,
	FORM_ZERO,     /* it has nothing to do */
	FORM_LOCK,     /* nor has this, unless state is shared */
	FORM_CPU,      /* Linux bounds the number by its CPUs, so programs index with it */
	FORM_REDIRECT, /* in XDP it only chooses a port, and gives its verdict */
	FORM_PRINT,
	FORM_PRINT_LIST,
	FORM_PRINT_POINTERS, /* these two: see helper_with_pointers() */
	FORM_PRINT_LIST_POINTERS,
	FORM_FIND_SOCKET, /* these two: see helper_for_map() */
	FORM_STORE_SOCKET,
	FORM_FORMAT, /* as a printed list, into a buffer */
	FORM_FORMAT_POINTERS,
	FORM_PROBE,
	FORM_PROBE_STRING,
	FORM_START_COUNT, /* these three: an iterator over numbers */
	FORM_COUNT_ON,
	FORM_END_COUNT,
	FORM_MEMBERSHIP, /* see helper_for_map() */
	FORM_HEAP,
	FORM_DOUBLE,
	FORM_SLEEP,
	FORM_FLOW_VIEW,
	FORM_COUNT,
};

enum { EVERY_PROGRAM_TYPE = UINT8_MAX };

struct helper {
	const char *name; /* without its prefix */
	u32 id;		  /* enum bpf_func_id, enum extern_id, or from FIRST_HOST_HELPER on */
	u32 flags;	  /* enum helper_flags */
	u32 map;	  /* the enum map_trait that its ARG_MAP must have */
	u32 limit;	  /* unless 0, its RESULT_NUMBER is less */
	char prefix[sizeof("kelp_")];
	u8 types; /* a bit for each enum kelp_type that may call it */
	enum helper_form form;
	enum helper_result result;
	enum helper_arg args[ARG_COUNT];
	/* Unless 0, that buffer has so many bytes, and no argument measures it. */
	u16 sizes[ARG_COUNT];
	u8 takes, gives; /* the enum value_kind of its ARG_POINTER, and of its
			    RESULT_POINTER_OR_NULL */
	u8 class_id;	 /* of its RESULT_OBJECT, if it has no ARG_CLASS */
	/* Unless 0: it works on as many words as this register >> length_shift, and pays for them.
	 */
	u8 length_register, length_shift;
	u8 facts_register; /* unless 0, its function gets the struct call_facts in place of this */
};

/* Gives enum arg_trait. */
u32 arg_traits(enum helper_arg arg);

/* Whether it is a buffer that the helper writes all of, and does not read. */
static inline bool arg_is_filled(enum helper_arg arg)
{
	return (arg_traits(arg) & (ARG_READS | ARG_WRITES)) == ARG_WRITES;
}

/* The register of its first such argument, or 0. */
static inline u32 helper_register(const struct helper *helper, enum helper_arg arg)
{
	for (u32 reg = 1; reg <= ARG_COUNT; reg++)
		if (helper->args[reg - 1] == arg)
			return reg;
	return 0;
}

/* The register that measures the buffer in @reg. */
u32 helper_size_register(const struct helper *helper, u32 reg);

/* NULL if kelp has no such helper. */
const struct helper *helper_by_id(u64 id);

/*
 * The helpers that take a format never follow a pointer. These forms of them do, for a call
 * whose format the verifier knows, and whose strings and addresses it has proved readable.
 * Its facts tell them the most bytes to read of each argument.
 */
const struct helper *helper_with_pointers(const struct helper *helper);

/*
 * What @helper is on a map of that @kind. One of sockets gives and takes those in place of values,
 * and a peek into a Bloom filter reads the value that it would otherwise fill.
 */
const struct helper *helper_for_map(const struct helper *helper, u32 kind);

/* The kernel's name for any helper, whether kelp has it or not; NULL if there is none. */
const char *helper_name(u64 id);
