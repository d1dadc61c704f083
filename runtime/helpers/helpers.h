/*
 * runtime/helpers/: a function for each row of bytecode/abi/calls.h, but for those of the heap
 * and of flows. It may include bytecode/ and all of runtime/.
 *
 * The helpers' bodies. Each takes registers as the program left them, so it
 * narrows a number to the kernel's type for it. The verifier has proved its
 * buffers valid, but they may be unaligned and may overlap the packet.
 */
#pragma once

#include "bytecode/abi/calls.h"
#include "bytecode/abi/network_calls.h"
#include "bytecode/abi/state_calls.h"
#include "runtime/maps/impl.h"

#define AS_NOTHING(...)
#define AS_HELPER_DECLARATION(name, ...) helper_fn helper_##name;
#define AS_EXTERN_DECLARATION(id, prefix, name, ...) helper_fn helper_##prefix##name;
HELPERS(AS_HELPER_DECLARATION, AS_NOTHING)
NETWORK_HELPERS(AS_HELPER_DECLARATION, AS_NOTHING)
EXTERNS(AS_EXTERN_DECLARATION)
NETWORK_EXTERNS(AS_EXTERN_DECLARATION)
STATE_HELPERS(AS_HELPER_DECLARATION)
STATE_EXTERNS(AS_EXTERN_DECLARATION)
helper_fn helper_find_socket, helper_store_socket;
helper_fn helper_trace_printk_pointers, helper_trace_vprintk_pointers, helper_snprintf_pointers;
helper_fn *host_helper_function(const struct helper *helper);

/* DEFINE_HELPER(name, parameters...) begins a helper_fn, which also has `instance`. */
#define DEFINE_HELPER(...) HELPER_HEAD(__VA_ARGS__, unused1, unused2, unused3, unused4, unused5)
#define HELPER_HEAD(name, a, b, c, d, e, ...)                                                   \
	u64 helper_##name(u64 a UNUSED, u64 b UNUSED, u64 c UNUSED, u64 d UNUSED, u64 e UNUSED, \
			  struct instance *instance UNUSED)

/* What a helper that must fill @buffer does in place of that. */
static inline u64 fail_to_fill(u64 buffer, u32 size, int err)
{
	memset(as_pointer(buffer), 0, size);
	return err;
}

/* Queues an event of the current packet, for the caller to fill; NULL if it is lost. */
struct event *run_emit(struct instance *instance, enum event_kind kind, struct map *map, u64 size);

/* One's-complement addition, for checksums. */
static inline u16 checksum_add(u16 a, u16 b)
{
	const u32 sum = (u32)a + b;

	return sum + (sum >> 16);
}
