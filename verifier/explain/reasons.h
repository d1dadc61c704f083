/*
 * Why a check may fail. A check names the reason and gives its operands, and the row has the words.
 * What stands in braces is filled in from the operands: see reasons.c.
 */
#pragma once

/* clang-format off */
/* Each has what is to blame, the problem, and a hint or NULL. */
#define REASONS(X) \
	/* Instructions. */ \
	X(NO_INSTRUCTIONS, NOTHING, "the program has no instructions", NULL) \
	X(EMPTY_FUNCTION, NOTHING, "a function has no instructions", NULL) \
	X(MALFORMED, NOTHING, "malformed instruction: {name}", NULL) \
	X(WRITES_FRAME_POINTER, NOTHING, "writes r10, which is read-only", \
	  "copy r10 to another register and change that") \
	X(NO_SUCH_FUNCTION, NOTHING, "names instruction {number}, where no function starts", \
	  NULL) \
	X(KERNEL_ADDRESS, NOTHING, "loads an address of kind {number}, which only Linux has", \
	  NULL) \
	X(NO_SUCH_MAP, NOTHING, "names map {number}; the object has {limit}", NULL) \
	X(NO_SECTION, NOTHING, \
	  "takes the address of a value of map {map}, which is no data section", \
	  "look the value up with bpf_map_lookup_elem()") \
	X(JUMPS_OUT, NOTHING, "jumps to instruction {number}, outside its function", NULL) \
	X(JUMPS_TO_NO_LABEL, NOTHING, \
	  "jumps through a register that may hold no label of its function", \
	  "load it from a jump table, at an index that is proved to be in the table") \
	X(NO_SUCH_ARGUMENT, NOTHING, \
	  "uses r11 for no argument of a call, or r10 as a number in a function that uses r11", \
	  "the sixth is stored at r11 - 8 and loaded from r11 + 8, and there may be {limit}") \
	X(JUMPS_INTO_LOAD, NOTHING, "jumps into the middle of a two-slot load", NULL) \
	X(NO_LEGACY_LOADS, NOTHING, "a {type} program has no legacy packet loads", \
	  "read the packet through a pointer") \
	X(COMPARES_ADDRESS, EITHER, \
	  "compares {value} with {other}, so the outcome could depend on an address", \
	  "a pointer may be tested against 0, or compared as 64 bits with one into the same region") \
	X(COMPARES_HALF_ADDRESS, EITHER, \
	  "compares 32 bits of {value} with {other}, so the outcome could depend on an address", \
	  "a pointer may be tested against 0, or compared as 64 bits with one into the same region") \
	X(COMPARISONS_DIFFER, NOTHING, "compares pointers on one path and numbers on another", \
	  "give each kind of path a comparison of its own") \
	/* Accesses. */ \
	X(BEFORE_PACKET, BOUNDS, "{extent}, before its start", \
	  "check the offset against 0, or the packet's length before counting back from its end") \
	X(PACKET_IS_READ_ONLY, NOTHING, "{extent}, which a {type} program may only read", NULL) \
	X(CONTEXT_AS_BUFFER, NOTHING, "{extent}, which is no buffer", \
	  "copy the field to the stack first") \
	X(VARIABLE_FIELD, POINTER, "{extent}, which needs a constant offset", NULL) \
	X(NO_SUCH_FIELD, NOTHING, "{extent}, where a {type} program has no field", \
	  "check that the program has the type that was meant") \
	X(MISFITS_FIELD, NOTHING, "{extent}, which does not fit the field {name}", NULL) \
	X(FIELD_IS_READ_ONLY, NOTHING, "{extent}, but the field {name} is read-only", NULL) \
	X(FIELDS_DIFFER, NOTHING, \
	  "reaches one field of the context on one path, and something else on another", \
	  "read the field into a variable on each path, before they meet") \
	X(READ_ONLY, NOTHING, "{extent}, which is read-only", NULL) \
	X(OTHER_LAYOUT, NOTHING, "{extent}, which kelp does not lay out as this kernel does", \
	  "kelp run can run it, since it resolves CO-RE itself") \
	X(MEMBER_MAY_BE_ABSENT, NOTHING, "{extent}, which only a full socket has", \
	  "read type, protocol, mark and priority from what bpf_sk_fullsock() gives") \
	X(WRITE_ONLY, NOTHING, "{extent}, which is write-only", NULL) \
	X(TOUCHES_LOCK, POINTER, "{extent}, where its lock is", \
	  "only bpf_spin_lock() and bpf_spin_unlock() may touch it") \
	X(TOUCHES_TIMER, POINTER, "{extent}, where its timer is", \
	  "only the bpf_timer helpers may touch it") \
	X(LEAKS_ADDRESS, BOUNDS, "{extent}, and byte {number} may be part of an address", \
	  "keep pointers out of keys, values and events, and clear a structure before filling it") \
	X(REFERENCE_IN_BUFFER, POINTER, "{extent}, where a reference is", \
	  "pass only the members that are numbers") \
	X(ATOMIC_ON_REFERENCE, POINTER, "{extent} atomically, where a reference is", \
	  "use a plain load and store") \
	X(SPLITS_REFERENCE, POINTER, \
	  "{extent}, which is neither plain data nor one whole reference of one class", \
	  "load and store a reference whole; in an array of structures with references, make their size a power of two") \
	X(NO_ATOMICS, NOTHING, "atomic operations are not allowed on {region}", \
	  "use a plain load and store") \
	X(UNALIGNED_ATOMIC, VALUE, \
	  "an atomic operation on {number} bytes needs an offset that is a multiple of {number}", \
	  NULL) \
	X(ATOMIC_ON_ADDRESS, NOTHING, \
	  "an atomic operation on a stack slot that holds an address", NULL) \
	/* Guards. */ \
	X(GUARDS_DIFFER, NOTHING, \
	  "needs a guard on r{number}, which points into one region on one path and elsewhere on another", \
	  "test the bounds on each path, before they meet") \
	X(OFFSET_IS_LOST, NOTHING, \
	  "needs a guard on r{number}, but the start of what it points into cannot be told at run time", \
	  "keep the start and an index across a sleep, a tail call or a table of pointers, and add them after it") \
	/* Calls. */ \
	X(CALLS_TOO_DEEP, NOTHING, "calls are nested more than {number} deep", \
	  "inline some of the functions") \
	X(STACK_TOO_LARGE, NOTHING, \
	  "calls are nested so deep that frames of {number} bytes take more than the {limit} of the stack", \
	  "keep large buffers in a per-CPU array") \
	X(UNKNOWN_EXTERN, NOTHING, "calls a kernel function, which only Linux has", NULL) \
	X(LACKS_HELPER, NOTHING, "calls bpf_{name}(), which kelp lacks", NULL) \
	X(NO_SUCH_HELPER, NOTHING, "calls helper {unsigned}, which does not exist", NULL) \
	X(HELPER_OF_OTHER_TYPE, NOTHING, "a {type} program may not call {helper}()", \
	  "check that the program has the type that was meant") \
	X(HELPER_OF_FLOWS, NOTHING, "calls {helper}(), which only a flow program may", \
	  "put the program in SEC(\"kelp/flow\")") \
	X(HELPERS_DIFFER, NOTHING, "calls one helper on one path, and another on another", \
	  "give each path a call of its own") \
	X(WRONG_MAP_KIND, NOTHING, "{helper}() does not work on map {map}, whose kind is {name}", \
	  NULL) \
	X(MAP_IS_READ_ONLY, NOTHING, "{helper}() changes map {map}, which is read-only", NULL) \
	X(UNKNOWN_INNER_MAPS, NOTHING, "the shape of the maps in map {map} is not known", \
	  "declare them with __array(values, ...)") \
	X(UNBOUNDED_SIZE, VALUE, "the size in r{number} for {helper}() may be negative or huge", \
	  "bound the size on both sides first; an unsigned type saves one test") \
	X(ZERO_SIZE, VALUE, "the size in r{number} for {helper}() may be 0", \
	  "skip the call when the size is 0") \
	X(TOO_MUCH_FOR_HOST, NOTHING, "the buffers for {helper}() may have over {limit} bytes", \
	  "bound their sizes first") \
	X(TAIL_CALL_IN_CALLBACK, NOTHING, "makes a tail call from a callback", \
	  "make it after the loop") \
	X(SLEEP_IN_CALLBACK, NOTHING, "sleeps inside a callback", \
	  "write a plain loop, which needs no bound in kelp") \
	X(PRINTS_ADDRESS, NOTHING, \
	  "{helper}() prints argument {number}, which may be an address", \
	  "only %s, %pI4 and %pI6 take a pointer") \
	X(WRONG_CLASS, NOTHING, "{helper}() does not take the class {name}", \
	  "name a structure of the program's own, and compile with -g; arrays come from kelp_new_array() and kelp_new_bytes()") \
	X(ENDLESS_STRING, NOTHING, "the string in r{number} for {helper}() has no terminator", NULL) \
	X(PROBES_DIFFER, NOTHING, \
	  "{helper}() reads another kind of memory on one path than on another", \
	  "give each path a call of its own") \
	X(NO_TIMER_THERE, NOTHING, "r{number} does not point at a timer of map {map}", \
	  "pass the address of the value's struct bpf_timer member, and compile with -g") \
	X(TIMER_OF_OTHER_MAP, NOTHING, "passes {other} for a timer that lies in {region}", NULL) \
	X(FLOW_IN_TIMER, NOTHING, "calls {helper}() from a timer's callback, which has no flow", \
	  NULL) \
	X(NO_DYNPTR, VALUE, "r{number} for {helper}() does not point at a dynptr", \
	  "make it on every path, write nothing over it, and do not use it after a submit, a discard or a sleep") \
	X(DYNPTR_OF_NO_RING, NOTHING, "{helper}() releases a dynptr that is not a ring's", NULL) \
	/* Resources. */ \
	X(NO_LOCK_THERE, NOTHING, "r{number} does not point at a lock of map {map}", \
	  "pass the address of the value's struct bpf_spin_lock member") \
	X(NOT_LOCKED, NOTHING, "unlocks while it holds no lock", NULL) \
	X(OTHER_LOCK, LOCK, "unlocks what may be another lock than the one that it holds", \
	  "unlock through the pointer that locked") \
	X(NOT_ACQUIRED, NOTHING, \
	  "{helper}() releases {region} that the program has not acquired", NULL)

/* What an instruction does with a register, or may not do while a resource is held. */
#define VERBS(X) \
	X(READS, "reads") \
	X(READS_THROUGH, "reads through") \
	X(WRITES_THROUGH, "writes through") \
	X(STORES, "stores") \
	X(COMPARES, "compares") \
	X(PASSES, "passes") \
	X(RESERVES, "reserves") \
	X(RELEASES, "releases") \
	X(PRINTS, "prints") \
	X(RETURNS, "returns") \
	X(CALLS, "calls") \
	X(CALLS_BACK, "calls back") \
	X(WALKS, "walks") \
	X(LOADS_PACKET, "loads from the packet of") \
	X(INDEXES_PACKET, "indexes the packet with") \
	X(ENDS, "ends") \
	X(MAY_END, "may end, on a packet that is too short,") \
	X(SLEEPS, "sleeps") \
	X(CALLS_HELPER, "calls a helper") \
	X(MAKES_TAIL_CALL, "makes a tail call")

/* What a register must hold. */
#define WANTS(X) \
	X(ANYTHING, "set and usable") \
	X(NUMBER, "a number") \
	X(VALUE, "a kelp_value") \
	X(MEMORY, "a pointer to memory") \
	X(THIS_PACKET, "a pointer into this packet") \
	X(CONTEXT, "the context") \
	X(WHOLE_CONTEXT, "the context as the program got it") \
	X(MAP, "a map") \
	X(FUNCTION, "a function") \
	X(HELPER, "one helper's number") \
	X(CONSTANT_SIZE, "a constant size of at most 1 GiB") \
	X(LOCK, "the lock in a map's value") \
	X(TIMER, "the timer in a map's value") \
	X(ELEMENT, "a pointer into a map's value or a global") \
	X(SLOT, "the aligned address of one variable on the stack") \
	X(STRING, "a constant string") \
	X(CLASS, "one class") \
	X(ARRAY, "a struct kelp_array") \
	X(BYTES, "a struct kelp_bytes")
/* clang-format on */

#define AS_REASON(id, ...) REASON_##id,
enum reason { REASONS(AS_REASON) };

#define AS_VERB(id, words) VERB_##id,
enum verb { VERBS(AS_VERB) };

#define AS_WANT(id, words) WANT_##id,
enum wanted { WANTS(AS_WANT) };
