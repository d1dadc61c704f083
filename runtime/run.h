/*
 * The state that running code touches, and the contract that both engines keep.
 *
 * For each packet an engine clears redirect and status, and checks the length
 * against KELP_MAX_PACKET and facts->exact_len. If facts->needs_run it calls
 * run_enter() before the program and run_leave() after it. Fuel starts at
 * fuel_budget; compiled code keeps it elsewhere except across a tail call. A
 * run that fails sets the packet's status and gives the type's drop verdict.
 */
#pragma once

#include <linux/bpf.h>

#include "runtime/map.h"
#include "verifier/facts.h"

enum {
	DEFAULT_FUEL = 1 << 26,
	/* may_goto jumps once fuel < fuel_budget >> FUEL_RESERVE_SHIFT, leaving enough to finish.
	 */
	FUEL_RESERVE_SHIFT = 3,
	MAX_LOOP_ROUNDS = 1 << 23, /* of one bpf_loop, as in the kernel */
};

struct run {
	/* First, so that the context's address is the run's. */
	union {
		struct xdp_md xdp;
		struct __sk_buff skb;
	} context;
	struct kelp_packet *packet; /* its data and len are always current */
	u32 meta_len;		    /* data_meta is this far before data */
	/*
	 * bpf_tail_call runs its target to the end and sets this. The caller then
	 * clears it, fails if the packet has a status, and otherwise returns the
	 * helper's result from the current frame.
	 */
	u32 tail_called;
	s64 fuel;
	s64 fuel_budget;
	u64 result; /* all of r0, for the last packet of a raw program */
	enum kelp_type type;
	struct map **maps; /* as the object numbers them */
};

/*
 * A program as a tail call runs it: on run->packet with run->fuel, without the
 * set-up above. It returns r0, or sets the packet's status.
 */
struct tail_target {
	u64 (*call)(struct run *run, const struct tail_target *target);
	const struct facts *facts;
};

void run_enter(struct run *run, struct kelp_packet *packet);

/* Returns the packet's final verdict. Also called for a run that failed. */
u32 run_leave(struct run *run, u32 verdict);

/*
 * A legacy packet load of @bytes bytes at the signed 32-bit @offset, in host
 * order. Negative if it misses the packet; the current frame then returns 0.
 * For offset >= 0 it reads packet->data + offset, so engines may do that in line.
 */
s64 run_legacy_load(struct run *run, u64 offset, u64 bytes);

/*
 * Every helper has this shape. Arguments past its signature are undefined.
 * Engines run bpf_loop and bpf_for_each_map_elem themselves. A callback is
 * passed as the pc of its first instruction.
 */
typedef u64 helper_fn(u64 r1, u64 r2, u64 r3, u64 r4, u64 r5, struct run *run);

helper_fn *helper_function(const struct helper *helper);
