/* The story of one packet, as the interpreter tells it. It never shows an address. */
#pragma once

#include "runtime/instance.h"

struct trace {
	FILE *out;
	const struct instance *instance; /* which has an atlas */
	const struct program *program;
	const struct source_line *line; /* the last one shown */
	u64 steps;			/* lines of output, shown or not */
};

/* Before each instruction. */
void trace_step(struct trace *trace, const struct program *program, u32 pc);

/* In place of trace_step(), for an instruction whose guard has failed. */
void trace_guard(struct trace *trace, const struct program *program, u32 pc);

/* After a conditional jump that compared @a with @b. */
void trace_branch(struct trace *trace, u32 pc, const struct insn_facts *facts, u64 a, u64 b,
		  bool is_taken);

/* After a helper, with its result in @regs[0] and its arguments still behind that. */
void trace_helper(struct trace *trace, u32 pc, const struct helper *helper, const u64 *regs);

void trace_end(const struct trace *trace, const struct kelp_packet *packet, u32 verdict);
