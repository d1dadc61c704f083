/* Values. A load past the end would reject the packet, so each comes after a test of the length. */
#include "bytecode/classic/classic.h"
#include "expr/socket/code.h"

/* Offsets from here on are left to the expression, so that no sum wraps or looks ancillary. */
enum { FAR_OFFSET = 1 << 16 };

const struct value *socket_fold(struct socket_code *s, const struct value *value)
{
	return value == s->c->removed_tag ? value_number(s->c, s->view->removed_tag) : value;
}

static label put_fixed_load(struct socket_code *s, u64 at, u32 bytes, struct exits to)
{
	const struct socket_view *view = s->view;
	label next;

	for (size_t i = 0; i < ARRAY_SIZE(view->fields); i++)
		if (view->fields[i].at == at && view->fields[i].bytes == bytes)
			return socket_put_ancillary(s, view->fields[i].ancillary, to.yes);
	if (at >= FAR_OFFSET)
		return to.unsure;
	if (at >= view->added_at + view->added_size)
		at -= view->added_size;
	else if (at + bytes > view->added_at)
		return to.unsure;
	next = socket_put(s, BPF_LD | size_code(bytes) | BPF_ABS, (u32)at, to.yes);
	next = socket_branch(s, BPF_JGE, (u32)at + bytes, next, to.no);
	return socket_put(s, BPF_LD | BPF_LEN, 0, next);
}

/* The base is in A. */
static label put_indexed_load(struct socket_code *s, u32 at, u32 bytes, struct exits to)
{
	const u32 first_own = s->view->added_at + s->view->added_size;
	label next;

	next = socket_put(s, BPF_LD | size_code(bytes) | BPF_IND, 0, to.yes);
	next = socket_put(s, BPF_MISC | BPF_TAX, 0, next);
	next = socket_put(s, BPF_ALU | BPF_SUB, bytes, next);
	next = socket_branch(s, BPF_JGT | BPF_X, 0, to.no, next);
	next = socket_put(s, BPF_LDX | BPF_LEN, 0, next);
	next = socket_put(s, BPF_ALU | BPF_ADD, at + bytes - s->view->added_size, next);
	if (at < first_own)
		next = socket_branch(s, BPF_JGE, first_own - at, next, to.unsure);
	return socket_branch(s, BPF_JGE, FAR_OFFSET, to.unsure, next);
}

static label put_load_value(struct socket_code *s, const struct value *load, struct exits to)
{
	const struct value *base = socket_fold(s, load->left ?: value_number(s->c, 0));

	if (base->kind == VALUE_CONSTANT)
		return put_fixed_load(s, (u64)base->number + load->number, load->bytes, to);
	if (load->number >= FAR_OFFSET)
		return to.unsure;
	to.yes = put_indexed_load(s, load->number, load->bytes, to);
	return socket_put_value(s, base, to);
}

label socket_put_operands(struct socket_code *s, const struct value *left,
			  const struct value *right, struct exits to)
{
	const u32 word = SAVED_WORDS + s->operands;

	if (socket_fold(s, right)->kind == VALUE_CONSTANT)
		return socket_put_value(s, left, to);
	if (word == BPF_MEMWORDS)
		return to.unsure;
	to.yes = socket_put(s, BPF_LDX | BPF_MEM, word, to.yes);
	s->operands++;
	to.yes = socket_put_value(s, left, to);
	s->operands--;
	to.yes = socket_put(s, BPF_ST, word, to.yes);
	return socket_put_value(s, right, to);
}

/* Linux rejects the packet on a division by zero, and its long shifts depend on the machine. */
static label put_operation(struct socket_code *s, enum alu_op op, const struct value *right,
			   struct exits to)
{
	const bool divides = op == ALU_DIV || op == ALU_MOD;
	const bool shifts = op == ALU_LSH || op == ALU_RSH;

	if (right->kind != VALUE_CONSTANT)
		return divides || shifts ? to.unsure :
					   socket_put(s, BPF_ALU | op | BPF_X, 0, to.yes);
	if ((divides && !right->number) || (shifts && right->number >= 32))
		return to.unsure;
	return socket_put(s, BPF_ALU | op, right->number, to.yes);
}

static label put_length(struct socket_code *s, label next)
{
	return socket_put(s, BPF_LD | BPF_LEN, 0,
			  socket_put(s, BPF_ALU | BPF_ADD, s->view->added_size, next));
}

static label put_choice(struct socket_code *s, const struct value *choice, struct exits to)
{
	const label otherwise = socket_put_value(s, choice->right, to);
	const label if_true = socket_put_value(s, choice->left, to);

	return socket_put_test(s, choice->test, true,
			       (struct exits){ if_true, otherwise, to.unsure });
}

/* @after[n] is where the instruction n further on starts. */
static label put_foreign_insn(struct socket_code *s, struct sock_filter insn, u32 base,
			      const label *after, struct exits to)
{
	if (insn.code == (BPF_RET | BPF_K))
		return socket_put(s, BPF_LD | BPF_IMM, insn.k, to.yes);
	to.yes = after[0];
	switch (insn.code) {
	case BPF_LD | BPF_B | BPF_ABS:
		return put_fixed_load(s, (u64)base + insn.k, sizeof(u8), to);
	case BPF_LD | BPF_H | BPF_ABS:
		return put_fixed_load(s, (u64)base + insn.k, sizeof(u16), to);
	case BPF_LD | BPF_W | BPF_ABS:
		return put_fixed_load(s, (u64)base + insn.k, sizeof(u32), to);
	case BPF_LD | BPF_LEN:
		return put_length(s, to.yes);
	case BPF_ALU | BPF_AND:
		return socket_put(s, insn.code, insn.k, to.yes);
	case BPF_JMP | BPF_JEQ:
	case BPF_JMP | BPF_JGT:
	case BPF_JMP | BPF_JGE:
	case BPF_JMP | BPF_JSET:
		return socket_branch(s, insn.code, insn.k, after[insn.jt], after[insn.jf]);
	default:
		return to.unsure;
	}
}

/* libpcap's code for `inbound`, `stp` and the like only compares fields. */
static label put_foreign(struct socket_code *s, const struct value *value, struct exits to)
{
	const struct value *base = socket_fold(s, value->left ?: value_number(s->c, 0));
	const struct classic_program *program = value->program;
	label starts[2 * UINT8_MAX + 2];

	if (base->kind != VALUE_CONSTANT || program->count > UINT8_MAX)
		return to.unsure;
	for (size_t i = program->count; i < ARRAY_SIZE(starts); i++)
		starts[i] = to.unsure;
	for (size_t i = program->count; i--;)
		starts[i] =
			put_foreign_insn(s, program->insns[i], base->number, starts + i + 1, to);
	return starts[0];
}

static label put_form(struct socket_code *s, const struct value *value, struct exits to)
{
	switch ((enum value_form)value->kind) {
	case VALUE_CONSTANT:
		return socket_put(s, BPF_LD | BPF_IMM, value->number, to.yes);
	case VALUE_WIRE_LENGTH:
		return put_length(s, to.yes);
	case VALUE_LOAD:
		return put_load_value(s, value, to);
	case VALUE_ALU:
		to.yes = put_operation(s, value->op, socket_fold(s, value->right), to);
		return socket_put_operands(s, value->left, value->right, to);
	case VALUE_CHOICE:
		return put_choice(s, value, to);
	case VALUE_CLASSIC:
		return put_foreign(s, value, to);
	case VALUE_SAVED:
		if (value->number < SAVED_WORDS)
			return socket_put(s, BPF_LD | BPF_MEM, value->number, to.yes);
		return socket_put_value(s, value->left,
					(struct exits){ to.yes, to.unsure, to.unsure });
	case VALUE_LAYER:
		break;
	}
	return to.unsure;
}

label socket_put_value(struct socket_code *s, const struct value *value, struct exits to)
{
	label start;

	if (!socket_enter(s))
		return to.unsure;
	start = put_form(s, socket_fold(s, value), to);
	s->nesting--;
	return start;
}
