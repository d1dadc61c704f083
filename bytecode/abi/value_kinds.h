/*
 * The kinds of thing that a register may hold, and the resources that a program must give back.
 *
 * A pointer to a structure that a call or a field of the context hands out is one row of
 * VALUE_KINDS with the traits KIND_LENT, and one of RESOURCES if it must be released. The structure
 * holds only numbers, and stays in place until it is released, or else until the run ends.
 */
#pragma once

#include "base/types.h"

enum region {
	REGION_STACK = 1 << 0,
	REGION_CONTEXT = 1 << 1, /* never mixed with another region at one instruction */
	REGION_PACKET = 1 << 2,	 /* metadata included */
	REGION_MAP = 1 << 3,	 /* a map itself, as a helper's argument */
	REGION_MAP_VALUE = 1 << 4,
	REGION_MEMORY = 1 << 5, /* what a call lends, such as a ring reservation or a key */
	REGION_HEAP = 1 << 6,
};

enum kind_trait {
	KIND_POINTER = 1 << 0, /* may be null, and tested for that */
	KIND_MEMORY = 1 << 1,  /* may be followed */
	KIND_READ_ONLY = 1 << 2,
	KIND_NO_ATOMICS = 1 << 3,
	KIND_IN_HEAP = 1 << 4,
	KIND_ONE_OF_MANY = 1 << 5, /* two have the same base only if they name the same object */
	KIND_TRANSIENT = 1 << 6,   /* does not outlast a sleep */
	KIND_ALIASES = 1 << 7,	   /* may point into a value of any map */

	KIND_ADDRESS = KIND_POINTER | KIND_MEMORY,
	KIND_LENT = KIND_ADDRESS | KIND_ONE_OF_MANY | KIND_TRANSIENT,
	KIND_OF_KERNEL = KIND_LENT | KIND_READ_ONLY | KIND_NO_ATOMICS,
};

/* clang-format off */
/*
 * Each has a name, traits, a region, and any further members of struct kind_row. The comments
 * say what a struct value's target and index are. Where they do not, the target of a pointer
 * is its size, and the index is the place of the resource that keeps it alive, or 0.
 */
#define VALUE_KINDS(X) \
	X(NUMBER, "", 0, 0) \
	/* index: the frame's depth; offsets count from its r10 */ \
	X(STACK, "stack", KIND_ADDRESS, REGION_STACK, .noun = "the stack frame") \
	X(CONTEXT, "context", KIND_ADDRESS | KIND_NO_ATOMICS | KIND_TRANSIENT, REGION_CONTEXT, \
	  .noun = "the context") \
	/* Offsets count from data, so metadata is below 0. index: 0 or EARLIER_PACKET */ \
	X(PACKET, "packet", KIND_ADDRESS | KIND_NO_ATOMICS, REGION_PACKET, .noun = "the packet") \
	/* A map's value. target: the map; index: 1 for its inner map */ \
	X(ELEMENT, "value", KIND_ADDRESS | KIND_ONE_OF_MANY, REGION_MAP_VALUE) \
	X(RESERVATION, "reservation", KIND_ADDRESS | KIND_TRANSIENT, REGION_MEMORY, \
	  .noun = "a ring reservation", .resource = RESOURCE_RESERVATION) \
	/* Perhaps one that is not yet accepted, or in TIME_WAIT. */ \
	X(ANY_SOCKET, "sock_common", KIND_OF_KERNEL, REGION_MEMORY, .noun = "a socket", \
	  .resource = RESOURCE_SOCKET, .size = sizeof(struct bpf_sock), \
	  .absent = MEMBERS(bpf_sock, type, priority)) \
	X(SOCKET, "sock", KIND_OF_KERNEL, REGION_MEMORY, .noun = "a full socket", \
	  .resource = RESOURCE_SOCKET, .size = sizeof(struct bpf_sock), .is_a = VALUE_ANY_SOCKET) \
	X(TCP_SOCKET, "tcp_sock", KIND_OF_KERNEL, REGION_MEMORY, .noun = "a TCP socket", \
	  .resource = RESOURCE_SOCKET, .size = sizeof(struct bpf_tcp_sock), \
	  .is_a = VALUE_ANY_SOCKET) \
	X(KERNEL_SOCKET, "kernel_sock", KIND_OF_KERNEL, REGION_MEMORY, \
	  .noun = "a socket of the kernel's", .resource = RESOURCE_SOCKET, \
	  .size = sizeof(struct linux_sock), .is_a = VALUE_ANY_SOCKET, .has_own_layout = true) \
	X(CONNECTION, "nf_conn", KIND_OF_KERNEL, REGION_MEMORY, .noun = "a connection", \
	  .resource = RESOURCE_CONNECTION, .size = sizeof(struct linux_nf_conn), \
	  .writable = MEMBERS(kelp_connection, mark, mark), .has_own_layout = true) \
	X(DRAFT, "new_nf_conn", KIND_OF_KERNEL, REGION_MEMORY, \
	  .noun = "a connection that is not yet inserted", .resource = RESOURCE_CONNECTION, \
	  .size = sizeof(struct linux_nf_conn), .writable = MEMBERS(kelp_connection, mark, mark), \
	  .is_a = VALUE_CONNECTION, .has_own_layout = true) \
	/* Either of its two tuples. */ \
	X(OFFLOADED, "flow_offload", KIND_OF_KERNEL, REGION_MEMORY, .noun = "an offloaded flow", \
	  .size = sizeof(struct linux_flow_offload), .before = sizeof(struct linux_flow_tuple), \
	  .has_own_layout = true) \
	/* target: its class */ \
	X(OBJECT, "object", KIND_ADDRESS | KIND_IN_HEAP | KIND_ONE_OF_MANY, REGION_HEAP) \
	/* Some of an array. index: 1 for a reference slot */ \
	X(SLICE, "slice", KIND_ADDRESS | KIND_IN_HEAP | KIND_ONE_OF_MANY, REGION_HEAP) \
	/* index: the callback's depth */ \
	X(KEY, "key", KIND_ADDRESS | KIND_READ_ONLY | KIND_TRANSIENT, REGION_MEMORY, \
	  .noun = "the callback's key") \
	/* Half of one; its offset says which. index: 0, DYNPTR_OF_PACKET or its resource's place */ \
	X(DYNPTR, "dynptr", KIND_TRANSIENT, 0, .noun = "half of a dynptr", \
	  .resource = RESOURCE_DYNPTR) \
	/* Slices of a dynptr, with its index. */ \
	X(SPAN, "span", KIND_LENT | KIND_NO_ATOMICS | KIND_ALIASES, REGION_MEMORY, .noun = "a dynptr's slice", \
	  .resource = RESOURCE_DYNPTR) \
	X(VIEW, "view", KIND_LENT | KIND_NO_ATOMICS | KIND_READ_ONLY | KIND_ALIASES, REGION_MEMORY, \
	  .noun = "a dynptr's slice", .resource = RESOURCE_DYNPTR) \
	/* A value of the heap. target: enum tagged */ \
	X(TAGGED, "tagged", KIND_POINTER | KIND_IN_HEAP, 0, .noun = "a kelp_value") \
	/* target and index as for an element */ \
	X(MAP, "map", KIND_POINTER, REGION_MAP) \
	/* target: its first instruction */ \
	X(FUNCTION, "function", 0, 0, .noun = "a function") \
	/* Good for subtracting. */ \
	X(PACKET_LOW, "packet32", 0, 0, .noun = "the low half of a pointer into the packet") \
	/* Good for a test against zero. */ \
	X(EITHER, "either", 0, 0, .noun = "an OR of pointers") \
	/* Depends on an address. Never followed; a number if it has no secret bytes. */ \
	X(SPOILED, "unusable", 0, 0)

/* The words for one, for many, in short and for getting one; the calls that release it, and how. */
#define RESOURCES(X) \
	X(LOCK, "a lock", "locks", "lock", "taken", "bpf_spin_unlock()", "unlock") \
	X(DYNPTR, "a ring's dynptr", "dynptrs of rings", "dynptr", "reserved", \
	  "bpf_ringbuf_submit_dynptr() or bpf_ringbuf_discard_dynptr()", "submit or discard") \
	X(RESERVATION, "a ring reservation", "ring reservations", "reservation", "made", \
	  "bpf_ringbuf_submit() or bpf_ringbuf_discard()", "submit or discard") \
	X(SOCKET, "a socket", "sockets", "socket", "found", "bpf_sk_release()", "release") \
	X(CONNECTION, "a connection", "connections", "connection", "found or made", \
	  "bpf_ct_release()", "release")
/* clang-format on */

#define AS_VALUE_KIND(id, ...) VALUE_##id,
enum value_kind { VALUE_KINDS(AS_VALUE_KIND) };

#define AS_RESOURCE(id, ...) RESOURCE_##id,
enum __attribute__((packed)) resource { RESOURCE_NONE, RESOURCES(AS_RESOURCE) };

/* Some bytes of a structure; none if both are 0. */
struct byte_span {
	u16 begin, end;
};

struct kind_row {
	const char *name; /* in a listing */
	const char
		*noun; /* for it, or for what it points into; NULL if that depends on the value */
	u8 traits;     /* enum kind_trait */
	u8 region;     /* enum region */
	bool has_own_layout;	/* so only kelp's own CO-RE can find its members */
	enum resource resource; /* what acquiring one takes */
	u32 size;		/* of what it points at, unless a call chooses that */
	u8 before;		/* bytes before that which may be read too */
	u8 is_a;		/* unless 0, an enum value_kind in whose place a call takes it */
	struct byte_span absent, writable; /* in spite of its size, and of KIND_READ_ONLY */
};

extern const struct kind_row value_kinds[];

static inline bool kind_passes_for(enum value_kind kind, enum value_kind wanted)
{
	return kind == wanted || value_kinds[kind].is_a == wanted;
}

/* Whether the @kind has any of the @traits. */
static inline bool kind_has(enum value_kind kind, u32 traits)
{
	return value_kinds[kind].traits & traits;
}
