/* Classic BPF to eBPF, with the meaning that libpcap's bpf_filter() gives it. */
#pragma once

#include <linux/filter.h>

#include "bytecode/writer.h"

/* The registers of a program of type classic. A and X are R_VALUE and R_INDEX. */
enum { R_VALUE, R_PACKET, R_CAPTURED, R_WIRE, R_INDEX, R_TEMP };

enum { NO_INDEX = REG_COUNT, CLASSIC_SCRATCH_BYTES = 8 * BPF_MEMWORDS };

struct classic_program {
	const struct sock_filter *insns; /* the layout of libpcap's struct bpf_insn */
	size_t count;
};

/* How the code fits into a larger program. Slots are offsets from REG_FP. */
struct classic_frame {
	s16 scratch;
	s16 base;      /* unless 0, it holds the offset at which the packet is to start */
	u32 on_return; /* with the result in R_VALUE */
	u32 on_zero;   /* for `ret #0` */
	u32 on_abort;  /* for a load past the end, or a division by zero */
};

/* Writes the code that can be reached. Returns NULL, or what is wrong with it. */
const char *classic_translate(struct writer *w, struct classic_program program,
			      struct classic_frame frame);

/* Loads @dst in network order from @offset plus the register @index, or jumps to @if_short. */
void put_packet_load(struct writer *w, u8 dst, u8 index, u32 offset, u32 bytes, u32 if_short);

/* R_VALUE @op= R_INDEX, or @op= @number, as classic BPF does it. */
void put_classic_alu(struct writer *w, enum alu_op op, u32 if_undefined);
void put_classic_alu_imm(struct writer *w, enum alu_op op, u32 number, u32 if_undefined);
