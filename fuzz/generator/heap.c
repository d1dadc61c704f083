/*
 * Statements on the heap. A node's plain part and a slice of bytes become areas, so
 * all other statements use them, and hold pointers into them across allocations.
 */
#include <linux/bpf.h>

#include "bytecode/abi/classes.h"
#include "bytecode/abi/externs.h"
#include "fuzz/generator/generator.h"

enum {
	/* A node and the globals both start with a node and some values. */
	NEXT_AT = 0,
	VALUES_AT = 8,
	VALUE_COUNT = 2,
	NUMBERS_AT = VALUES_AT + VALUE_COUNT * WORD_SIZE,
	NODE_SIZE = NUMBERS_AT + 24,
	SLICE_SIZE = 16,
};

/* Calls leave no numbers in registers, so a statement first saves some in slots. */
struct operands {
	s16 slots[2];
};

void declare_heap(FILE *out)
{
	fprintf(out,
		".class node, %d\n.ref node, %d, node\n.ref node, %d, kelp_value, %d\n"
		".class large, 264\n.ref large, 256, kelp_value\n"
		".map held, hash, key=4, value=16, entries=3\n.root held, 0, kelp_value\n"
		".bss\nroots:\t.zero %d\n.root roots, %d, node\n.root roots, %d, kelp_value, %d\n",
		NODE_SIZE, NEXT_AT, VALUES_AT, VALUE_COUNT, NUMBERS_AT, NEXT_AT, VALUES_AT,
		VALUE_COUNT);
}

static void call(struct generator *g, enum extern_id id)
{
	emit_text(g, "call kelp_%s", extern_by_id(id)->name);
}

static void load_number(struct generator *g, u8 dst, const struct operands *operands)
{
	if (one_in(g, 3))
		emit_constant(g, dst, any_constant(g));
	else
		emit_load(g, 8, dst, REG_FP, operands->slots[choose(g, 2)]);
}

static void load_small(struct generator *g, u8 dst, const struct operands *operands, s32 mask)
{
	load_number(g, dst, operands);
	emit_alu(g, 64, ALU_AND, dst, mask);
}

/* Points @dst at one of the nodes that enclosing statements keep, or at the globals. */
static void load_holder(struct generator *g, u8 dst)
{
	const u32 choice = choose(g, g->body->scope.node_count + 1);

	if (choice)
		fetch_into(g, dst, g->body->nodes[choice - 1]);
	else
		emit_text(g, "r%d = roots ll", dst);
}

static s32 any_value_offset(struct generator *g)
{
	return VALUES_AT + WORD_SIZE * (s32)choose(g, VALUE_COUNT);
}

/* A value that takes no call. */
static void load_value(struct generator *g, u8 dst)
{
	const u32 count = g->body->scope.node_count;

	if (count && one_in(g, 4)) {
		fetch_into(g, dst, g->body->nodes[choose(g, count)]);
		return;
	}
	load_holder(g, dst);
	emit_load(g, 8, dst, dst, one_in(g, 4) ? NEXT_AT : any_value_offset(g));
}

/* Leaves a value in r0. */
static void make_value(struct generator *g, const struct operands *operands)
{
	const enum extern_id id =
		pick(g, EXTERN_NEW_OBJECT, EXTERN_NEW_OBJECT, EXTERN_NEW_OBJECT, EXTERN_INT,
		     EXTERN_INT, EXTERN_BOX, EXTERN_NEW_ARRAY, EXTERN_NEW_BYTES, EXTERN_ADD,
		     EXTERN_SUB, EXTERN_MUL, EXTERN_NONE, EXTERN_NONE);

	if (id == EXTERN_NONE) {
		load_value(g, 0);
		return;
	}
	if (id == EXTERN_NEW_OBJECT)
		emit_text(g, "r1 = %s ll", one_in(g, 6) ? "large" : "node");
	else if (id == EXTERN_NEW_ARRAY || id == EXTERN_NEW_BYTES)
		load_small(g, 1, operands, id == EXTERN_NEW_ARRAY ? 7 : 63);
	else
		load_number(g, 1, operands);
	if (extern_by_id(id)->args[0] == ARG_TAGGED) {
		call(g, EXTERN_INT);
		emit_move(g, 1, 0);
		emit_move(g, 2, 0);
		if (!one_in(g, 3))
			load_value(g, 1 + choose(g, 2));
	}
	call(g, id);
}

static void store_value(struct generator *g, const struct operands *operands)
{
	const u32 chosen = new_label(g);

	make_value(g, operands);
	load_holder(g, 1);
	if (one_in(g, 4)) {
		load_number(g, 2, operands);
		emit_if(g, 64, 2, JMP_JSET, 1, chosen);
		load_holder(g, 1);
		emit_label(g, chosen);
	}
	emit_store(g, 8, 1, any_value_offset(g), 0);
}

/* Leaves a number in r0. */
static void examine(struct generator *g, const struct operands *operands)
{
	const enum extern_id id =
		pick(g, EXTERN_TO_INT, EXTERN_TO_INT, EXTERN_IS_INT, EXTERN_IS_BIG, EXTERN_INT_WORD,
		     EXTERN_COMPARE, EXTERN_UNBOX, EXTERN_IS_DOUBLE);

	make_value(g, operands);
	emit_move(g, 1, 0);
	if (id == EXTERN_COMPARE)
		load_value(g, 2);
	else
		load_small(g, 2, operands, 3);
	call(g, id);
	g->body->scope.numbers |= BIT(0);
}

static void compute_double(struct generator *g, const struct operands *operands)
{
	load_number(g, 1, operands);
	for (u32 steps = 1 + choose(g, 3); steps; steps--) {
		load_number(g, 2, operands);
		call(g, EXTERN_FADD + choose(g, EXTERN_FTOI - EXTERN_FADD + 1));
		emit_move(g, 1, 0);
	}
	g->body->scope.numbers |= BIT(0);
}

/* Leaves an object of @class in r0, or goes to @missing. */
static void cast(struct generator *g, const char *class, u32 missing)
{
	emit_move(g, 1, 0);
	emit_text(g, "r2 = %s ll", class);
	call(g, EXTERN_AS_CLASS);
	emit_if(g, 64, 0, JMP_JEQ, 0, missing);
}

static void new_node(struct generator *g, u32 refused)
{
	spoil(g, CALL_CLOBBERS);
	emit_text(g, "r1 = node ll");
	call(g, EXTERN_NEW_OBJECT);
	emit_if(g, 64, 0, JMP_JEQ, 0, refused);
}

/* By the second sleep the frozen frames may be old, and the node at @home is young. */
static void renew_between_sleeps(struct generator *g, struct home home, u32 refused)
{
	statement_with(g, USES_SLEEP);
	new_node(g, refused);
	put_back(g, home, 0);
	statement_with(g, USES_SLEEP);
}

static void keep_node(struct generator *g, const struct operands *operands)
{
	struct body *body = g->body;
	const u32 done = new_label(g);
	struct home home;

	if (one_in(g, 2)) {
		new_node(g, done);
	} else {
		make_value(g, operands);
		cast(g, "node", done);
	}
	if (!one_in(g, 3)) {
		load_holder(g, 1);
		emit_load(g, 8, 2, 1, NEXT_AT);
		emit_store(g, 8, 0, NEXT_AT, 2);
		emit_store(g, 8, 1, NEXT_AT, 0);
	}
	home = keep(g, 0);
	body->nodes[body->scope.node_count++] = home;
	add_area(g, (struct area){ home, NUMBERS_AT, NODE_SIZE, true, 0 });
	block(g, done);
	if (g->features & USES_SLEEP && !body->scope.holds_lock && one_in(g, 2))
		renew_between_sleeps(g, home, done);
	if (!one_in(g, 4))
		gen_load(g);
	emit_label(g, done);
}

/* Keeps a pointer into an array across a block, or for an element across an allocation. */
static void use_array(struct generator *g, const struct operands *operands)
{
	const bool has_bytes = one_in(g, 2);
	const u32 done = new_label(g);
	struct home home;

	if (one_in(g, 2)) {
		load_value(g, 0);
	} else {
		emit_constant(g, 1, has_bytes ? 2 * SLICE_SIZE - 1 : 3);
		call(g, has_bytes ? EXTERN_NEW_BYTES : EXTERN_NEW_ARRAY);
		load_holder(g, 1);
		emit_store(g, 8, 1, any_value_offset(g), 0);
	}
	cast(g, builtin_class_name(has_bytes ? CLS_BYTES : CLS_ARRAY), done);
	emit_move(g, 1, 0);
	load_small(g, 2, operands, has_bytes ? SLICE_SIZE + 3 : 3);
	emit_constant(g, 3, SLICE_SIZE);
	call(g, has_bytes ? EXTERN_BYTES_AT : EXTERN_ARRAY_AT);
	emit_if(g, 64, 0, JMP_JEQ, 0, done);
	home = keep(g, 0);
	if (has_bytes) {
		add_area(g, (struct area){ home, 0, SLICE_SIZE, true, 0 });
		block(g, done);
	} else {
		make_value(g, operands);
		emit_store(g, 8, fetch(g, home, 1), 0, 0);
	}
	emit_label(g, done);
}

/* The operands' slots become the key and the value. */
static void use_map(struct generator *g, const struct operands *operands)
{
	const s16 key = operands->slots[0], value = new_slot(g);
	const u32 done = new_label(g);
	const char *helper = one_in(g, 2) ? "update" : one_in(g, 3) ? "delete" : "lookup";

	make_value(g, operands);
	emit_store(g, 8, REG_FP, value, 0);
	load_small(g, 1, operands, 3);
	emit_store(g, 8, REG_FP, key, 1);
	emit_text(g, "r1 = held ll");
	for (u8 reg = 2; reg <= 3; reg++) {
		emit_move(g, reg, REG_FP);
		emit_alu(g, 64, ALU_ADD, reg, reg == 2 ? key : value);
	}
	emit_constant(g, 4, BPF_ANY);
	emit_text(g, "call map_%s_elem", helper);
	if (*helper == 'l') {
		emit_if(g, 64, 0, JMP_JEQ, 0, done);
		emit_load(g, 8, 1, 0, 0);
		emit_load(g, 8, 2, REG_FP, value);
		emit_store(g, 8, 0, 0, 2);
		load_holder(g, 2);
		emit_store(g, 8, 2, any_value_offset(g), 1);
	}
	emit_label(g, done);
}

void gen_heap(struct generator *g)
{
	static void (*const kinds[])(struct generator *, const struct operands *) = {
		keep_node, keep_node, keep_node, store_value, store_value,    store_value,
		examine,   examine,   use_array, use_map,     compute_double,
	};
	struct operands operands;

	for (size_t i = 0; i < ARRAY_SIZE(operands.slots); i++) {
		operands.slots[i] = new_slot(g);
		emit_store(g, 8, REG_FP, operands.slots[i], any_number(g));
	}
	spoil(g, CALL_CLOBBERS);
	kinds[choose(g, ARRAY_SIZE(kinds))](g, &operands);
}
