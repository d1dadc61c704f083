#include "fuzz/oracles/three_valued.h"

#include <stdlib.h>

#include "fuzz/finding.h"

/* Numbers have 32 bits, so these are none. */
#define UNKNOWN BIT(32)
#define UNSET BIT(33)

enum { STEPS_FOR_EACH = 2000 };

struct path {
	u32 pc;
	u64 a, x, scratch[BPF_MEMWORDS];
};

struct evaluation {
	const u8 *packet;
	u32 len, wire_len;
	struct judgement judgement;
	struct path *forks; /* that are yet to be followed */
	u32 fork_count;
	bool *has_forked; /* by instruction */
};

static u64 load(const struct evaluation *e, u64 offset, u16 code)
{
	const u32 size = BPF_SIZE(code) == BPF_W ? 4 : BPF_SIZE(code) == BPF_H ? 2 : 1;
	u64 value = 0;

	if (offset + size > e->len)
		return UNKNOWN;
	for (u32 i = 0; i < size; i++)
		value = value << 8 | e->packet[offset + i];
	return value;
}

static u64 fetch(struct evaluation *e, const struct path *p, struct bpf_insn insn)
{
	u64 byte;

	switch (BPF_MODE(insn.code)) {
	case BPF_IMM:
		return insn.k;
	case BPF_LEN:
		return e->wire_len;
	case BPF_MEM:
		e->judgement.is_undefined |= p->scratch[insn.k] == UNSET;
		return MIN(p->scratch[insn.k], UNKNOWN);
	case BPF_MSH:
		byte = load(e, insn.k, insn.code);
		return byte == UNKNOWN ? UNKNOWN : byte % 16 * 4;
	default:
		return load(e, insn.k + (BPF_MODE(insn.code) == BPF_IND ? p->x : 0), insn.code);
	}
}

/* libpcap's own interpreter does the arithmetic. A net's mask of 0 needs no bytes. */
static u64 calculate(const struct path *p, struct bpf_insn insn)
{
	const u64 operand = BPF_SRC(insn.code) == BPF_X ? p->x : insn.k;
	const struct bpf_insn code[] = {
		BPF_STMT(BPF_LD | BPF_IMM, (u32)p->a),
		BPF_STMT(BPF_LDX | BPF_IMM, (u32)operand),
		insn,
		BPF_STMT(BPF_RET | BPF_A, 0),
	};

	if (insn.code == (BPF_ALU | BPF_AND | BPF_K) && !insn.k)
		return 0;
	if (p->a == UNKNOWN || operand == UNKNOWN ||
	    (!operand && (BPF_OP(insn.code) == BPF_DIV || BPF_OP(insn.code) == BPF_MOD)))
		return UNKNOWN;
	return bpf_filter(code, (const u8 *)"", 0, 0);
}

/* False if this path has nothing more to tell. */
static bool branch(struct evaluation *e, struct path *p, struct bpf_insn insn)
{
	const u64 operand = BPF_SRC(insn.code) == BPF_X ? p->x : insn.k;
	const u32 op = BPF_OP(insn.code);

	if (op == BPF_JA) {
		p->pc += insn.k;
	} else if (p->a != UNKNOWN && operand != UNKNOWN) {
		const bool holds = op == BPF_JEQ ? p->a == operand :
				   op == BPF_JGT ? p->a > operand :
				   op == BPF_JGE ? p->a >= operand :
						   p->a & operand;

		p->pc += holds ? insn.jt : insn.jf;
	} else {
		if (e->has_forked[p->pc])
			return false;
		e->has_forked[p->pc] = true;
		e->forks[e->fork_count] = *p;
		e->forks[e->fork_count++].pc += insn.jt;
		p->pc += insn.jf;
	}
	return true;
}

static bool step(struct evaluation *e, struct path *p, struct bpf_insn insn)
{
	switch (BPF_CLASS(insn.code)) {
	case BPF_LD:
		p->a = fetch(e, p, insn);
		break;
	case BPF_LDX:
		p->x = fetch(e, p, insn);
		break;
	case BPF_ST:
	case BPF_STX:
		p->scratch[insn.k] = insn.code == BPF_ST ? p->a : p->x;
		break;
	case BPF_ALU:
		e->judgement.has_all_fields &= p->a != UNKNOWN;
		p->a = calculate(p, insn);
		break;
	case BPF_JMP:
		return branch(e, p, insn);
	case BPF_RET:
		e->judgement.truth |= insn.k ? IS_TRUE : IS_FALSE;
		return false;
	default:
		p->a = p->x = BPF_MISCOP(insn.code) == BPF_TAX ? p->a : p->x;
	}
	e->judgement.has_all_fields &= p->a != UNKNOWN && p->x != UNKNOWN;
	return true;
}

struct judgement three_valued_run(const struct bpf_program *program, const u8 *packet, u32 len,
				  u32 wire_len)
{
	struct evaluation e = {
		packet,
		len,
		wire_len,
		{ .has_all_fields = true },
		.forks = reallocarray(NULL, program->bf_len + 1, sizeof(struct path)),
		.fork_count = 1,
		.has_forked = calloc(program->bf_len + 1, sizeof(bool)),
	};
	u64 steps = (u64)program->bf_len * STEPS_FOR_EACH;

	require(e.forks && e.has_forked, "out of memory");
	e.forks[0] = (struct path){ 0 };
	for (u32 i = 0; i < BPF_MEMWORDS; i++)
		e.forks[0].scratch[i] = UNSET;
	while (e.fork_count && steps) {
		struct path p = e.forks[--e.fork_count];

		while (--steps && step(&e, &p, program->bf_insns[p.pc++]))
			;
	}
	e.judgement.is_undefined |= !steps;
	free(e.forks);
	free(e.has_forked);
	return e.judgement;
}
