/* Byte arithmetic. A relation is false for a packet of another protocol than its loads name. */
#include "expr/lower/lower.h"

/* Adding an index up to this to a header's offset cannot wrap round. */
enum { SMALL_INDEX = 1 << 30, ADDRESSES_SIZE = 12 };

struct operand {
	const struct value *value;
	const struct test *guard;
};

struct arithmetic {
	struct view *v;
	bool reads_packet;
	struct operand *top;
};

/* As in libpcap, the index and the variable part of an offset add up in 32 bits. */
static const struct value *indexed(struct view *v, struct offset offset, const struct value *index,
				   u32 bytes)
{
	if (index->kind == VALUE_CONSTANT && index->number < SMALL_INDEX)
		return load_at(v, offset, index->number, bytes);
	return value_load(v->c, offset.base ? value_alu(v->c, index, ALU_ADD, offset.base) : index,
			  offset.at, bytes);
}

/* A byte of the frame as Linux shows it to a filter: without the outer tag. */
static const struct value *untagged_byte(struct view *v, const struct value *index, u32 at)
{
	struct compiler *c = v->c;
	const struct test *is_address =
		test_range(c, index, (struct range){ UINT32_MAX, 0, ADDRESSES_SIZE - 1 - at });
	const struct value *skipped =
		value_choice(c, is_address, value_number(c, 0), v->removed_tag);

	return value_load(c, value_alu(c, index, ALU_ADD, skipped), at, 1);
}

const struct value *link_bytes(struct view *v, struct offset link, const struct value *index,
			       u32 bytes)
{
	struct compiler *c = v->c;
	const struct value *value;

	if (!v->removed_tag || v->depth != DEPTH_SHIFTING || link.base || link.at)
		return indexed(v, link, index, bytes);
	index = index->kind == VALUE_CONSTANT ? index : value_saved(c, index);
	value = untagged_byte(v, index, 0);
	for (u32 at = 1; at < bytes; at++)
		value = value_alu(c, value_alu(c, value, ALU_LSH, value_number(c, 8)), ALU_OR,
				  untagged_byte(v, index, at));
	return value;
}

static struct header transport_header(struct arithmetic *a, const struct protocol *protocol)
{
	struct compiler *c = a->v->c;
	/* Only in a deep expression do tcp[] and the like cover IPv6. */
	const bool is_only_ipv4 = protocol->families == FAMILY_ANY && a->v->depth == DEPTH_SHIFTING;
	struct transport t[2];

	view_transports(a->v, is_only_ipv4 ? FAMILY_IPV4 : protocol->families, t);
	return (struct header){
		test_and(c, test_and(c, t->is_ip, test_equal(c, t->protocol, protocol->number)),
			 t->is_first_fragment),
		t->offset,
	};
}

static void lower_load(struct arithmetic *a, const struct syntax_node *node)
{
	const enum protocol_word word = node->first->value;
	const struct protocol *protocol = &protocols[word];
	struct view *v = a->v;
	struct header header;

	if (!protocol->has_index)
		compiler_fail(v->c, "%s cannot be indexed", token_quote(v->c, node->first));
	header = protocol->number ? transport_header(a, protocol) :
		 protocol->type	  ? view_network(v, word) :
				    view_link(v, word);
	a->top->value = (word == PROTO_LINK ? link_bytes : indexed)(v, header.offset, a->top->value,
								    node->number);
	a->top->guard = test_and(v->c, a->top->guard, header.is_there);
	a->reads_packet = true;
}

/* tcpdump checks only the protocols of a left operand, and filters in use depend on that. */
static void lower_alu(struct arithmetic *a, const struct syntax_node *node)
{
	const struct operand right = *a->top--;
	const enum alu_op op = node->first->value;
	struct compiler *c = a->v->c;

	if (node[-1].kind == SYNTAX_NUMBER && !right.value->number &&
	    (op == ALU_DIV || op == ALU_MOD))
		compiler_fail(c, "%s by zero", op == ALU_DIV ? "division" : "modulus");
	if (node[-1].kind == SYNTAX_NUMBER && right.value->number > 31 &&
	    (op == ALU_LSH || op == ALU_RSH))
		compiler_fail(c, "shift by more than 31 bits");
	a->top->value = value_alu(c, a->top->value, op, right.value);
	if (a->v->depth != DEPTH_SHIFTING)
		a->top->guard = test_and(c, a->top->guard, right.guard);
}

static void lower_step(struct arithmetic *a, const struct syntax_node *node)
{
	struct compiler *c = a->v->c;

	token_blame(c, node->first);
	if (node->kind == SYNTAX_NUMBER)
		*++a->top = (struct operand){ value_number(c, node->first->value), &test_true };
	else if (node->kind == SYNTAX_LENGTH)
		*++a->top = (struct operand){ view_length(a->v), &test_true };
	else if (node->kind == SYNTAX_NEGATE)
		a->top->value = value_alu(c, a->top->value, ALU_MUL, value_number(c, UINT32_MAX));
	else if (node->kind == SYNTAX_LOAD)
		lower_load(a, node);
	else
		lower_alu(a, node);
}

/* False if the values that stand in @op to @number are not one range. */
static bool range_of(enum jmp_op op, u32 number, struct range *range)
{
	const bool is_empty = (op == JMP_JLT && !number) || (op == JMP_JGT && number == UINT32_MAX);

	*range = (struct range){ UINT32_MAX, number, number };
	if (op == JMP_JLT || op == JMP_JLE)
		*range = (struct range){ UINT32_MAX, 0, number - (op == JMP_JLT) };
	else if (op != JMP_JEQ)
		*range = (struct range){ UINT32_MAX, number + (op != JMP_JGE), UINT32_MAX };
	return !is_empty && (op != JMP_JNE || !number);
}

static const struct test *compare(struct arithmetic *a, struct operand left, enum jmp_op op,
				  struct operand right)
{
	struct compiler *c = a->v->c;
	const struct test *guard = test_and(c, left.guard, right.guard), *test;
	const struct value *value = left.value;
	struct range range;

	if (right.value->kind != VALUE_CONSTANT || !range_of(op, right.value->number, &range)) {
		test = test_and(c, guard, test_compare(c, value, op, right.value));
		return a->reads_packet ? view_anywhere(a->v, test) : test;
	}
	if (value->kind == VALUE_ALU && value->op == ALU_AND &&
	    value->right->kind == VALUE_CONSTANT && value->right->number) {
		range.mask = value->right->number;
		value = value->left;
	}
	return test_number(a->v, guard, value, range);
}

static bool is_load_of_ipv4(const struct syntax_node *node)
{
	return node->kind == SYNTAX_LOAD && (node->first->value == PROTO_IP ||
					     protocols[node->first->value].families & FAMILY_IPV4);
}

const struct test *lower_relation(struct view *v, const struct syntax_node *relation)
{
	struct operand *stack = arena_new(&v->c->arena, struct operand, relation->number + 1);
	const struct syntax_node *first = relation - relation->number;
	struct arithmetic a = { .v = v, .top = stack };

	/* The first operand's protocol is always tested. */
	v->reads_any_protocol = !is_load_of_ipv4(first + 1);
	for (const struct syntax_node *node = first; node < relation; node++)
		lower_step(&a, node);
	v->reads_any_protocol = false;
	return compare(&a, stack[1], relation->first->value, stack[2]);
}
