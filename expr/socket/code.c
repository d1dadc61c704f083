#include "expr/socket/code.h"

/* Code that is taken back has cost time all the same. */
enum { MAX_STEPS = 100000 };

static label push(struct socket_code *s, struct sock_filter insn)
{
	vec_push(&s->c->arena, &s->insns, insn);
	s->steps++;
	return s->insns.count;
}

label socket_goto(struct socket_code *s, label to)
{
	return push(s, (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, s->insns.count - to));
}

label socket_put(struct socket_code *s, u16 code, u32 k, label next)
{
	if (next != s->insns.count)
		socket_goto(s, next);
	return push(s, (struct sock_filter)BPF_STMT(code, k));
}

/* A branch skips 255 instructions at most, one of which may be a goto for its other target. */
static label within_reach(struct socket_code *s, label to)
{
	const u32 count = s->insns.count;

	if (count - to < UINT8_MAX)
		return to;
	for (label at = count; count - at < UINT8_MAX; at--) {
		const struct sock_filter *insn = &s->insns.at[at - 1];

		if (insn->code == (BPF_JMP | BPF_JA) && at - 1 - insn->k == to)
			return at;
	}
	return socket_goto(s, to);
}

label socket_branch(struct socket_code *s, u16 code, u32 k, label yes, label no)
{
	if (yes == no)
		return yes;
	yes = within_reach(s, yes);
	no = within_reach(s, no);
	return push(s, (struct sock_filter)BPF_JUMP(BPF_JMP | code, k, s->insns.count - yes,
						    s->insns.count - no));
}

bool socket_enter(struct socket_code *s)
{
	if (s->nesting == MAX_NESTING || s->steps > MAX_STEPS)
		return false;
	s->steps++;
	s->nesting++;
	return true;
}
