/* What kelp does not know goes to libpcap, one primitive at a time. */
#include <linux/bpf.h>

#include "expr/intern.h"
#include "expr/libpcap.h"
#include "expr/lower/lower.h"

enum {
	MAX_FOREIGN_INSNS = 1 << 20,
	/* libpcap recurses for each, on the caller's stack. */
	MAX_FOREIGN_SHIFTS = 256,
	MAX_FOREIGN_TOKENS = 1024,
	ETHERNET_SIZE = 14,
};

/* Words shift libpcap's offsets even where they are never tested. */
static const char *after_shifts(struct view *v, const char *text)
{
	const struct foreign_link *link = &v->foreign;
	size_t size = sizeof("(greater 0) and ") + strlen(text);
	char *whole, *end;

	if (!link->shifts.count)
		return text;
	if (link->shifts.count > MAX_FOREIGN_SHIFTS)
		compiler_limit(v->c, "this may follow up to %d words that shift offsets",
			       MAX_FOREIGN_SHIFTS);
	vec_for_each(word, &link->shifts)
		size += strlen(" or ") + strlen(*word);
	whole = arena_new(&v->c->arena, char, size);
	end = stpcpy(whole, "(greater 0");
	vec_for_each(word, &link->shifts)
		end = stpcpy(stpcpy(end, " or "), *word);
	stpcpy(stpcpy(end, ") and "), text);
	return whole;
}

static struct classic_program compile(struct view *v, const char *text)
{
	const struct classic_program program =
		libpcap_compile(v->c, v->foreign.dlt, after_shifts(v, text));

	v->c->foreign_insns += program.count;
	if (v->c->foreign_insns > MAX_FOREIGN_INSNS)
		compiler_limit(v->c,
			       "the primitives that libpcap compiles may take up to %d "
			       "instructions",
			       MAX_FOREIGN_INSNS);
	return program;
}

static const struct value *result_of(struct compiler *c, struct classic_program program,
				     const struct value *base)
{
	program.insns = intern(c, program.insns, program.count * sizeof(*program.insns));
	return value_make(c, (struct value){ .kind = VALUE_CLASSIC,
					     .left = base,
					     .program = intern(c, &program, sizeof(program)) });
}

static const struct test *is_not_zero(struct compiler *c, const struct value *value)
{
	return test_range(c, value, (struct range){ UINT32_MAX, 1, UINT32_MAX });
}

/* Behind a tag, too, the type is in the two bytes before what it names. */
static const struct test *in_any_frame(struct view *v, struct classic_program program)
{
	struct compiler *c = v->c;
	const struct value *frame =
		value_alu(c, v->network.base, ALU_SUB, value_number(c, ETHERNET_SIZE));
	const struct test *parts[] = {
		test_compare(c, value_load(c, frame, ETHERNET_SIZE - 2, 2), JMP_JEQ, v->layer_type),
		is_not_zero(c, result_of(c, program, frame)),
	};

	return test_any_layer(c, test_join(c, TEST_AND, parts, ARRAY_SIZE(parts)));
}

const struct test *foreign_test(struct view *v, const char *text)
{
	const struct classic_program program = compile(v, text);

	if (v->depth == DEPTH_LAYERS && key_of_link(v->foreign.dlt) == KEY_ETHERNET)
		return in_any_frame(v, program);
	return test_and(v->c, v->foreign.is_there,
			is_not_zero(v->c, result_of(v->c, program, v->foreign.base)));
}

const struct test *foreign_node(struct view *v, const struct syntax_node *node)
{
	const struct qualifiers *q = &node->qualifiers;
	struct compiler *c = v->c;

	if (node->last - node->first > MAX_FOREIGN_TOKENS)
		compiler_limit(c, "this primitive may have up to %d words", MAX_FOREIGN_TOKENS);
	return foreign_test(v, arena_printf(&c->arena, "%s %s",
					    q->first ? tokens_text(c, q->first, q->last) : "",
					    tokens_text(c, node->first, node->last)));
}

/*
 * The last load in the code for such a relation is of the header's first byte, and the code is
 * made to return that byte's offset instead. It checks no protocol for a right operand.
 */
static const struct value *find_offset(struct view *v, const char *word)
{
	struct compiler *c = v->c;
	const struct classic_program program =
		compile(v, arena_printf(&c->arena, "0 + %s[0] = 0", word));
	struct sock_filter *insns =
		arena_copy(&c->arena, program.insns, program.count * sizeof(*insns));

	for (size_t i = program.count - 3; i--;) {
		const u32 offset = MIN(insns[i].k, KELP_MAX_PACKET);

		if (insns[i].code != (BPF_LD | BPF_B | BPF_IND))
			continue;
		insns[i] = (struct sock_filter)BPF_STMT(BPF_MISC | BPF_TXA, 0);
		insns[i + 1] = (struct sock_filter)BPF_STMT(BPF_ALU | BPF_ADD, offset);
		insns[i + 2] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_A, 0);
		return result_of(c, (struct classic_program){ insns, program.count },
				 v->foreign.base);
	}
	compiler_stop(c, -EOPNOTSUPP, "libpcap does not show where the %s header is", word);
}

struct header foreign_header(struct view *v, enum protocol_word protocol)
{
	const bool is_network = protocols[protocol].type;
	struct header *header = &v->cache.headers[protocol];
	struct compiler *c = v->c;
	const struct value *offset;

	if (header->is_there)
		return *header;
	if (is_network) {
		const struct value *result =
			result_of(c, compile(v, protocols[protocol].word), v->foreign.base);

		header->is_there = is_not_zero(c, value_saved(c, result));
	} else {
		header->is_there = &test_true;
	}
	offset = find_offset(v, protocols[is_network ? PROTO_IP : protocol].word);
	header->offset.base = value_saved(
		c, v->foreign.base ? value_alu(c, offset, ALU_ADD, v->foreign.base) : offset);
	return *header;
}
