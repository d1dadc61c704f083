#include "bytecode/writer.h"

/* A far branch becomes itself, a jump over the next, and a long jump. */
enum { FAR_BRANCH_SLOTS = 3 };

struct layout {
	struct writer *w;
	u8 *slots;   /* by item: how many it takes, which is 0 if it is dropped */
	u32 *starts; /* by item, and one for the end */
};

u32 writer_label(struct writer *w)
{
	if (!w->labels.count)
		vec_push(w->arena, &w->labels, 0);
	vec_push(w->arena, &w->labels, UINT32_MAX);
	return w->labels.count - 1;
}

void writer_place(struct writer *w, u32 label)
{
	w->labels.at[label] = w->items.count;
}

static bool is_goto(const struct written *item)
{
	return item->insn.code == (CLASS_JMP | JMP_JA);
}

static bool is_jump(const struct written *item)
{
	return item->label && insn_branches(item->insn);
}

static u32 target(const struct writer *w, u32 index)
{
	return w->labels.at[w->items.at[index].label];
}

/* Going backwards, a later jump already leads to its final place. */
static void skip_gotos(struct writer *w)
{
	for (u32 i = w->items.count; i--;) {
		struct written *item = &w->items.at[i];

		if (is_jump(item) && target(w, i) > i && is_goto(&w->items.at[target(w, i)]))
			item->label = w->items.at[target(w, i)].label;
	}
}

/* Gives each item that can run the most slots that it may need. */
static void mark_reached(struct layout *l)
{
	const struct writer *w = l->w;
	VEC(u32) pending = { 0 };

	vec_push(w->arena, &pending, 0);
	while (pending.count) {
		for (u32 i = vec_pop(&pending); !l->slots[i]; i++) {
			const struct written *item = &w->items.at[i];

			l->slots[i] = is_jump(item) && !is_goto(item) ? FAR_BRANCH_SLOTS : 1;
			if (item->label)
				vec_push(w->arena, &pending, target(w, i));
			if (is_goto(item) || item->insn.code == (CLASS_JMP | JMP_EXIT))
				break;
		}
	}
}

static void drop_idle_jumps(struct layout *l)
{
	u32 next = l->w->items.count;

	for (u32 i = next; i--;) {
		if (l->slots[i] && is_jump(&l->w->items.at[i]) && target(l->w, i) > i &&
		    target(l->w, i) <= next)
			l->slots[i] = 0;
		if (l->slots[i])
			next = i;
	}
}

static void find_starts(struct layout *l)
{
	for (u32 i = 0; i < l->w->items.count; i++)
		l->starts[i + 1] = l->starts[i] + l->slots[i];
}

static s32 distance(const struct layout *l, u32 index)
{
	return (s32)(l->starts[target(l->w, index)] - l->starts[index + 1]);
}

static bool is_near(s32 distance)
{
	return distance == (s16)distance;
}

static void write_item(const struct layout *l, u32 index, struct insn *to)
{
	const struct written *item = &l->w->items.at[index];
	const s32 jump = item->label ? distance(l, index) : 0;
	const struct insn long_jump = { .code = CLASS_JMP32 | JMP_JA, .imm = jump };

	to[0] = item->insn;
	if (l->slots[index] == FAR_BRANCH_SLOTS) {
		to[0].off = 1;
		to[1] = (struct insn){ .code = CLASS_JMP | JMP_JA, .off = 1 };
		to[2] = long_jump;
	} else if (insn_calls_function(item->insn)) {
		to[0].imm = jump;
	} else if (!is_near(jump)) {
		to[0] = long_jump;
	} else if (item->label) {
		to[0].off = (s16)jump;
	}
}

struct insn *writer_finish(struct writer *w, u32 *count)
{
	const u32 items = w->items.count;
	struct layout l = { w, arena_new(w->arena, u8, items),
			    arena_new(w->arena, u32, items + 1) };
	struct insn *insns;

	skip_gotos(w);
	mark_reached(&l);
	drop_idle_jumps(&l);
	find_starts(&l);
	for (u32 i = 0; i < items; i++)
		if (l.slots[i] == FAR_BRANCH_SLOTS && is_near(distance(&l, i)))
			l.slots[i] = 1;
	find_starts(&l);
	*count = l.starts[items];
	insns = arena_new(w->arena, struct insn, *count);
	for (u32 i = 0; i < items; i++)
		if (l.slots[i])
			write_item(&l, i, insns + l.starts[i]);
	return insns;
}
