#include "expr/emit/hoist.h"

#include "expr/emit/emit.h"

enum { LEAST_USES = 32, MAX_COUNTED = 32, MAX_HOISTED = 6, TURNS = 2 };

/* What a turn's slot holds in place of a number. */
enum { ABSENT = -1, UNKNOWN = -2 };

struct use {
	const struct field *field;
	u32 count;
};

struct hoisted {
	u32 count;
	const struct field *fields[MAX_HOISTED];
	s16 slots[MAX_HOISTED];
};

static u32 turns_of(const struct field *field)
{
	return field->places[field->place_count - 1].turn + 1;
}

static void count_use(struct use uses[MAX_COUNTED], const struct field *field)
{
	if (field->word_count > 1 || field->in_layers || turns_of(field) > TURNS)
		return;
	for (struct use *use = uses; use < uses + MAX_COUNTED; use++) {
		if (!use->field || use->field == field) {
			*use = (struct use){ field, use->count + 1 };
			return;
		}
	}
}

static void count_uses(struct compiler *c, const struct test *test, struct use uses[MAX_COUNTED])
{
	VEC(const struct test *) pending = { 0 };

	vec_push(&c->arena, &pending, test);
	while (pending.count) {
		test = vec_pop(&pending);
		if (test->kind == TEST_FIELD)
			count_use(uses, test->field);
		for (u32 i = 0; i < test->count; i++)
			vec_push(&c->arena, &pending, test->parts[i]);
	}
}

static void read_turn(struct compiler *c, const struct field *field, u32 turn, s16 slot)
{
	struct writer *w = &c->w;
	const u32 unknown = writer_label(w), done = writer_label(w);

	for (const struct place *p = field->places; p < field->places + field->place_count; p++) {
		const u32 next = writer_label(w);

		if (p->turn != turn)
			continue;
		emit_guard(c, p->guard, next, unknown);
		emit_value(c, p->words[0], unknown);
		put_goto(w, done);
		writer_place(w, next);
	}
	put_imm64(w, ALU_MOV, R_VALUE, ABSENT);
	put_goto(w, done);
	writer_place(w, unknown);
	put_imm64(w, ALU_MOV, R_VALUE, UNKNOWN);
	writer_place(w, done);
	put_store(w, sizeof(u64), REG_FP, slot, R_VALUE);
}

void emit_hoisted_fields(struct compiler *c, const struct test *test)
{
	struct hoisted *hoisted = arena_new(&c->arena, struct hoisted, 1);
	struct use uses[MAX_COUNTED] = { 0 };

	count_uses(c, test, uses);
	for (const struct use *use = uses; use < uses + MAX_COUNTED; use++) {
		s16 slots;

		if (use->count < LEAST_USES || hoisted->count == MAX_HOISTED)
			continue;
		slots = emit_stack(c, turns_of(use->field) * sizeof(u64));
		for (u32 turn = 0; turn < turns_of(use->field); turn++)
			read_turn(c, use->field, turn, (s16)(slots + 8 * (s32)turn));
		hoisted->fields[hoisted->count] = use->field;
		hoisted->slots[hoisted->count++] = slots;
	}
	c->hoisted = hoisted;
}

bool emit_hoisted_test(struct compiler *c, struct emission e)
{
	const struct range range = e.test->ranges[0];
	struct writer *w = &c->w;
	u32 i = 0;

	while (c->hoisted && i < c->hoisted->count && c->hoisted->fields[i] != e.test->field)
		i++;
	if (!c->hoisted || i == c->hoisted->count || !range.mask)
		return false;
	for (u32 turn = 0; turn < turns_of(e.test->field); turn++) {
		const u32 next = writer_label(w);

		put_load(w, sizeof(u64), R_VALUE, REG_FP,
			 (s16)(c->hoisted->slots[i] + 8 * (s32)turn));
		if (!e.wanted)
			put_jump(w, CLASS_JMP | JMP_JEQ, R_VALUE, 0, (u32)UNKNOWN, e.no);
		put_jump(w, CLASS_JMP | JMP_JSLT, R_VALUE, 0, 0, next);
		put_range(w, range, next);
		put_goto(w, e.wanted ? e.yes : e.no);
		writer_place(w, next);
	}
	put_goto(w, e.wanted ? e.no : e.yes);
	return true;
}
