/* One look at a program through Linux's eyes, and the liberties that it may find. */
#pragma once

#include "bytecode/abi/host_helpers.h"
#include "verifier/facts.h"

/* clang-format off */
/* Each has a name, under which docs/verifier.md lists it, and a hint. */
#define LIBERTIES(X) \
	X(PROGRAM_TYPE, "program-type", "write an xdp, tc or socket program") \
	X(OWN_FUNCTION, "kelp-function", "keep the heap, flows, strings and a host's helpers out of it") \
	X(LIBRARY_FUNCTION, "library-function", \
	  "give __builtin_memcpy and its like a small constant size, or write the loop") \
	X(INDIRECT_CALL, "indirect-call", "build with -O2, and call helpers by name") \
	X(JUMP_TABLE, "jump-table", "build with -fno-jump-tables, and use no computed goto") \
	X(CONVENTION, "calling-convention", "pass a pointer to a structure, or inline the function") \
	X(UNREACHABLE, "unreachable-code", "remove it") \
	X(TOO_MANY, "too-many", "split the program, and join its parts by tail calls") \
	X(MAP, "map-definition", "change the map's definition") \
	X(LICENCE, "licence", "add: char LICENSE[] SEC(\"license\") = \"GPL\"; if that is true") \
	X(NO_BTF, "no-btf", "build with -g") \
	X(PROTOTYPE, "prototype", "change its prototype, or make the function static") \
	X(GLOBAL, "global-function", "test the arguments in the function, or make it static") \
	X(STACK_SIZE, "stack-size", "keep large variables in a per-CPU array") \
	X(CALL_DEPTH, "call-depth", "inline some of the functions") \
	X(TAIL_CALL_STACK, "tail-call-stack", "make the tail call from the program's own function") \
	X(ENDLESS_LOOP, "endless-loop", "count the rounds up to a constant, or use bpf_loop()") \
	X(COMPLEXITY, "complexity", \
	  "give loops a small constant bound, or use bpf_loop(), bpf_for or global functions") \
	X(PACKET_BOUNDS, "packet-bounds", \
	  "compare this very pointer, plus the size, with data_end just before the access") \
	X(PACKET_OFFSET, "packet-offset", "bound the offset well below 65,536 before adding it") \
	X(BOUNDS, "bounds", "compare the index itself with a constant just before the access") \
	X(SIZE, "size", "compare the size itself with constants just before the call") \
	X(ZERO_SIZE, "zero-size", "skip the call if the size is 0") \
	X(NULL_POINTER, "null-pointer", "test the pointer itself against NULL first") \
	X(ARITHMETIC, "pointer-arithmetic", \
	  "only add bounded numbers to a pointer, and only after its null test") \
	X(CONTEXT_POINTER, "context-pointer", "read each field into a variable, and then choose") \
	X(CONTEXT_FIELD, "context-field", "read the whole field, in a program that has it") \
	X(STACK_ALIGNMENT, "stack-alignment", "align the variable, or copy it by bytes") \
	X(STACK_POINTER, "stack-pointer", "keep pointers whole, and in the frame that made them") \
	X(ARGUMENT, "argument", "copy the data to where the helper takes it from") \
	X(LOCKED_CALL, "locked-call", "make the call before the lock or after it") \
	X(UNBALANCED, "unbalanced", "end on every path what was begun, and only that") \
	X(CALLBACK_RESULT, "callback-result", "return a constant") \
	X(WRONG_KIND, "wrong-kind", "test again what earlier branches imply, or load the pointer afresh")
/* clang-format on */

#define AS_LIBERTY_KIND(id, ...) LIBERTY_##id,
enum liberty_kind { LIBERTIES(AS_LIBERTY_KIND) };

struct review {
	struct arena arena; /* for all but the liberties */
	struct facts *facts;
	const struct program *program;
	u64 budget; /* in instructions followed, and in cells copied or compared */
};

/* Only the first of a kind on each source line is kept. */
void name_liberty(struct review *review, u32 pc, enum liberty_kind kind, const char *format, ...)
	PRINTF_LIKE(4, 5);

/* The index of the function that holds @pc. */
static inline u32 function_index(const struct program *program, u32 pc)
{
	return vec_partition(function, &program->functions, function->start <= pc) - 1;
}

#define for_each_insn(pc, program, function)                                         \
	for (u32 pc = (function)->start; pc < (function)->start + (function)->count; \
	     pc += insn_slots((program)->insns.at[pc]))

/* search.c */
void review_paths(struct review *review);

/* shape.c. Returns whether the instructions are still those that Linux would follow. */
bool review_shape(struct review *review);
/* Whether Linux has anything like @helper. */
bool linux_has(const struct helper *helper);
bool licence_is_gpl(const struct object *object);
