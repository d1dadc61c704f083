/* Guards at run time: their plain meaning, and the count of what each has stopped. */
#pragma once

#include "runtime/instance.h"

/* Gives @packet its status, and counts it for the guard @number. */
void guard_stop(struct instance *instance, struct kelp_packet *packet, u32 number);
u64 guard_count(const struct instance *instance, u32 number);

struct guarded_frames {
	u64 *const *regs; /* of each, by depth */
	u32 depth;	  /* of the one that runs */
	bool makes_up_addresses;
};

/* Runs an instruction's guards and the moves that come before it. False if the packet is stopped.
 */
bool run_guards(struct instance *instance, const struct insn_guards *guards,
		const struct guarded_frames *frames);
void run_moves(struct instance *instance, const struct insn_guards *guards, enum move_time time,
	       const u64 *regs);
