/* What passes between an engine and the compiler that works for it in the background. */
#pragma once

#include "engine/request.h"
#include "engine/tiers/host_maps.h"
#include "jit/jit.h"

/* Feedback in one piece. It holds no address, size or index, so any bytes make a valid one. */
struct code_order {
	u32 has_profile;
	u8 is_known[MAX_MAPS];	     /* by the place among the host's maps */
	struct insn_profile insns[]; /* the copies of arrays follow */
};

enum {
	MAX_ORDER_BYTES = sizeof(struct code_order) + MAX_INSNS * sizeof(struct insn_profile) +
			  MAX_KNOWN_BYTES
};

struct product {
	int err; /* otherwise the code is ready to run, and is the receiver's */
	struct jit_code code;
	bool relies_on[MAX_MAPS]; /* as the object numbers them */
};

/* An engine's owner gives it one, which has one order at a time. */
struct recompiler {
	/* The @order stays as it is until its product has been collected. 0 or an errno. */
	int (*start)(struct recompiler *recompiler, const struct engine *engine,
		     const struct code_order *order);
	/* NULL while it is at work, unless the caller @waits. It lasts until the next start. */
	struct product *(*collect)(struct recompiler *recompiler, bool waits);
	/* Returns once it has stopped reading the engine. The product may then be -ECANCELED. */
	void (*interrupt)(struct recompiler *recompiler);
	struct span range; /* in which all its code will lie, if that is known */
};

static inline size_t order_size(const struct program *program, size_t copied_bytes)
{
	return sizeof(struct code_order) + program->insns.count * sizeof(struct insn_profile) +
	       copied_bytes;
}

/* The place of the copy of @map, from the start of an order. */
static inline size_t order_copy_offset(const struct program *program, const struct host_map *map)
{
	return order_size(program, map->offset);
}

/*
 * Compiles an @order, with what the caller has set in @options, and leaves the code unsealed.
 * It reads only those parts of the engine that runs leave alone, and instance->maps.
 */
void order_compile(const struct code_order *order, const struct engine *engine,
		   const struct host_maps *maps, struct jit_options options,
		   struct product *product);
