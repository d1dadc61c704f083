/*
 * The code of a classifier. Classes are found once, and each shelf is then *probed*. It is all
 * straight code, which can run in lanes, but for layers, open anchors and lists of matches.
 */
#include "expr/lookup/places.h"
#include "expr/lookup/shelves.h"

enum { HALVES = 2 };

struct vector {
	struct variable halves[HALVES];
};

struct prober {
	struct compiler *c;
	const struct classifier *classifier;
	const struct outcome *outcome;
	s16 classes[MAX_COLUMNS]; /* as for word_variable(): by turn, and then by word */
	struct variable plane;
	u32 done;

	const struct shelf *shelf;
	struct variable page;
	struct vector passed;
};

static struct vector vector_new(struct compiler *c)
{
	return (struct vector){ { variable_new(c, sizeof(u64)), variable_new(c, sizeof(u64)) } };
}

static void vector_fill(struct compiler *c, struct vector vector, bool bit)
{
	for (int half = 0; half < HALVES; half++)
		variable_set(c, vector.halves[half], bit ? UINT32_MAX : 0);
}

static void vector_combine(struct compiler *c, struct vector into, enum alu_op op,
			   struct vector other, bool is_negated)
{
	for (int half = 0; half < HALVES; half++) {
		variable_load(c, R_VALUE, other.halves[half]);
		if (is_negated)
			put_imm64(&c->w, ALU_XOR, R_VALUE, -1);
		apply_variable(c, op, into.halves[half]);
		variable_store(c, into.halves[half], R_VALUE);
	}
}

/* The row's index is in R_VALUE. */
static void vector_and_row(struct compiler *c, struct vector vector, const struct array *rows)
{
	array_point(c, rows);
	for (int half = 0; half < HALVES; half++) {
		put_load(&c->w, sizeof(u64), R_VALUE, R_TEMP, (s16)(half * sizeof(u64)));
		apply_variable(c, ALU_AND, vector.halves[half]);
		variable_store(c, vector.halves[half], R_VALUE);
	}
}

static const struct axis *axis_of(const struct prober *p, const struct column *column, u32 word)
{
	return &p->classifier->axes[column->first_axis + word];
}

static struct variable class_variable(const struct prober *p, const struct axis *axis, u32 turn)
{
	const struct column *column = axis->column;

	return word_variable(p->classes[column - p->classifier->columns],
			     turn % stored_turns(column->field) * column->axis_count + axis->word);
}

static bool is_hopeful(const struct prober *p, const struct column *column)
{
	return p->outcome->is_hopeful != column->is_negated;
}

/* From @label, gives the words from @first on the class @other, and goes to @next. */
static void emit_other_class(struct prober *p, const struct axis *first, u32 turn, u32 other,
			     u32 label, u32 next)
{
	writer_place(&p->c->w, label);
	for (const struct axis *axis = first;
	     axis < first - first->word + first->column->axis_count; axis++)
		variable_set(p->c, class_variable(p, axis, turn),
			     axis->plane_step ? 0 : axis->value_classes + other);
	put_goto(&p->c->w, next);
}

static void emit_minor_class(struct compiler *c, const struct axis *axis)
{
	put_reg(&c->w, ALU_MOV, R_INDEX, R_VALUE);
	put_imm(&c->w, ALU_MOV, R_VALUE, 0);
	for (u32 class = 1; class < axis->value_classes; class ++) {
		const u32 other = writer_label(&c->w);

		put_if_imm(&c->w, R_INDEX, JMP_JNE, axis->values[class - 1], other);
		put_imm(&c->w, ALU_MOV, R_VALUE, class);
		writer_place(&c->w, other);
	}
}

/* Words are replaced by their classes from the last that is known back to the first. */
static void emit_classes(struct prober *p, const struct column *column, u32 turn)
{
	struct compiler *c = p->c;
	struct writer *w = &c->w;
	const bool ends_all = column->is_needed && column->turns == 1 && !column->field->in_layers;
	struct reading reading = { column->field,
				   turn,
				   column->axis_count,
				   is_hopeful(p, column),
				   class_variable(p, axis_of(p, column, 0), turn).offset,
				   .absent = writer_label(w) };
	u32 known[MAX_FIELD_WORDS + 1] = { writer_label(w) };

	for (u32 word = 0; word < column->axis_count; word++) {
		reading.cut[word] = writer_label(w);
		reading.open[word] = writer_label(w);
		known[word + 1] = writer_label(w);
	}
	emit_reading(c, &reading);
	put_goto(w, known[column->axis_count]);
	emit_other_class(p, axis_of(p, column, 0), turn, CLASS_ABSENT, reading.absent,
			 ends_all ? p->done : known[0]);
	for (u32 word = 0; word < column->axis_count; word++) {
		emit_other_class(p, axis_of(p, column, word), turn, CLASS_CUT, reading.cut[word],
				 ends_all && !word ? p->done : known[word]);
		emit_other_class(p, axis_of(p, column, word), turn, CLASS_OPEN, reading.open[word],
				 known[word]);
	}
	for (u32 word = column->axis_count; word--;) {
		const struct axis *axis = axis_of(p, column, word);

		writer_place(w, known[word + 1]);
		variable_load(c, R_VALUE, class_variable(p, axis, turn));
		put_imm(w, ALU_AND, R_VALUE, column->mask);
		if (axis->plane_step)
			emit_minor_class(c, axis);
		else if (!axis->is_direct)
			ranks_emit(c, &axis->ranks);
		variable_store(c, class_variable(p, axis, turn), R_VALUE);
	}
	writer_place(w, known[0]);
}

static const struct vectors *vectors_of(const struct prober *p, const struct axis *axis)
{
	return &p->shelf->vectors[axis - p->classifier->axes];
}

static void add_times(struct prober *p, struct variable variable, u32 factor)
{
	variable_load(p->c, R_INDEX, variable);
	put_imm(&p->c->w, ALU_MUL, R_INDEX, factor);
	put_reg(&p->c->w, ALU_ADD, R_VALUE, R_INDEX);
}

static void emit_plane(struct prober *p)
{
	put_imm(&p->c->w, ALU_MOV, R_VALUE, 0);
	for (const struct axis *axis = p->classifier->axes;
	     axis < p->classifier->axes + p->classifier->axis_count; axis++)
		if (axis->plane_step)
			add_times(p, class_variable(p, axis, 0), axis->plane_step);
	variable_store(p->c, p->plane, R_VALUE);
}

/* Ands @vector with the row of @axis whose index in a plane is in R_VALUE. */
static void emit_row(struct prober *p, const struct axis *axis, struct vector vector)
{
	if (axis == p->shelf->carrier)
		add_times(p, p->plane, vectors_of(p, axis)->plane_rows);
	vector_and_row(p->c, vector, &vectors_of(p, axis)->rows);
}

/* Keeps in @vector the boxes that pass the words of one turn, other than the anchor. */
static void emit_words(struct prober *p, const struct column *column, u32 turn,
		       struct vector vector)
{
	for (u32 word = 0; word < column->axis_count; word++) {
		const struct axis *axis = axis_of(p, column, word);
		const struct vectors *vectors = vectors_of(p, axis);

		if (!vectors->is_used || axis == p->shelf->anchor)
			continue;
		variable_load(p->c, R_VALUE, class_variable(p, axis, turn));
		add_times(p, p->page, vectors->stride);
		if (vectors->has_indexes)
			array_load(p->c, &vectors->indexes);
		if (vectors->has_indexes && vectors->indexes.item_bytes == 1)
			add_times(p, p->page, PAGE_ROWS);
		emit_row(p, axis, vector);
	}
}

/* Emits @body for each turn of @column, in each layer if it is in layers. */
static void for_each_turn(struct prober *p, const struct column *column,
			  void (*body)(struct prober *, const struct column *, u32, struct vector),
			  struct vector vector)
{
	const bool in_layers = column->field->in_layers;
	const struct layer_loop loop =
		in_layers ? emit_layers_begin(p->c) : (struct layer_loop){ 0 };

	for (u32 turn = 0; turn < column->turns; turn++) {
		if (in_layers)
			emit_classes(p, column, turn);
		body(p, column, turn, vector);
	}
	if (in_layers)
		emit_layers_end(p->c, loop);
}

static void emit_turn(struct prober *p, const struct column *column, u32 turn, struct vector any)
{
	const u32 stack = p->c->stack_bytes;
	const struct vector all = vector_new(p->c);

	vector_fill(p->c, all, true);
	emit_words(p, column, turn, all);
	vector_combine(p->c, any, ALU_OR, all, false);
	p->c->stack_bytes = stack;
}

static void emit_column(struct prober *p, const struct column *column)
{
	const u32 stack = p->c->stack_bytes;
	struct vector any;

	if (!column->axis_count || !vectors_of(p, axis_of(p, column, 0))->is_used)
		return;
	if (is_simple(column)) {
		emit_words(p, column, 0, p->passed);
		return;
	}
	any = vector_new(p->c);
	vector_fill(p->c, any, false);
	for_each_turn(p, column, emit_turn, any);
	vector_combine(p->c, p->passed, ALU_AND, any, column->is_negated);
	p->c->stack_bytes = stack;
}

/* Leaves in R_VALUE something other than 0 if any box has passed. */
static void emit_any_passed(struct prober *p)
{
	struct writer *w = &p->c->w;

	variable_load(p->c, R_VALUE, p->passed.halves[1]);
	put_imm64(w, ALU_LSH, R_VALUE, PAGE_NUMBER_BITS);
	apply_variable(p->c, ALU_OR, p->passed.halves[0]);
}

static void jump_on_value(struct prober *p, enum jmp_op op, u32 label)
{
	put_jump(&p->c->w, CLASS_JMP | op, R_VALUE, 0, 0, label);
}

/* R_VALUE = the priority of the first box that has passed. The bit above the boxes stands for none.
 */
static void emit_first_passed(struct prober *p)
{
	struct writer *w = &p->c->w;

	for (u32 word = VECTOR_BITS / 32; word--;) {
		const u32 is_empty = writer_label(w);

		variable_load(p->c, R_TEMP, p->passed.halves[word / 2]);
		put_imm64(w, ALU_RSH, R_TEMP, (s32)(word % 2 * 32));
		if (word == PAGE_BOXES / 32)
			put_imm(w, ALU_OR, R_TEMP, BIT(PAGE_BOXES % 32));
		else
			put_if_imm(w, R_TEMP, JMP_JEQ, 0, is_empty);
		put_reg(w, ALU_MOV, R_VALUE, R_TEMP);
		put_imm(w, ALU_MOV, R_INDEX, word * 32);
		writer_place(w, is_empty);
	}
	put_imm(w, ALU_MOV, R_TEMP, 0);
	put_reg(w, ALU_SUB, R_TEMP, R_VALUE);
	put_reg(w, ALU_AND, R_VALUE, R_TEMP);
	put_imm(w, ALU_MUL, R_VALUE, DE_BRUIJN);
	put_imm(w, ALU_RSH, R_VALUE, DE_BRUIJN_SHIFT);
	put_reg(w, ALU_OR, R_VALUE, R_INDEX);
	add_times(p, p->page, VECTOR_BITS);
	array_load(p->c, &p->shelf->priorities);
}

void emit_raise(struct compiler *c, struct variable best)
{
	const u32 is_lower = writer_label(&c->w);

	variable_load(c, R_INDEX, best);
	put_if_reg(&c->w, R_VALUE, JMP_JSLE, R_INDEX, is_lower);
	variable_store(c, best, R_VALUE);
	writer_place(&c->w, is_lower);
}

static void emit_each_passed(struct prober *p)
{
	struct writer *w = &p->c->w;
	const u32 again = writer_label(w), done = writer_label(w);

	writer_place(w, again);
	emit_any_passed(p);
	jump_on_value(p, JMP_JEQ, done);
	emit_first_passed(p);
	emit_match(p->c);
	for (int half = 0; half < HALVES; half++) {
		const u32 is_empty = writer_label(w);

		variable_load(p->c, R_VALUE, p->passed.halves[half]);
		jump_on_value(p, JMP_JEQ, is_empty);
		put_imm64(w, ALU_SUB, R_VALUE, 1);
		apply_variable(p->c, ALU_AND, p->passed.halves[half]);
		variable_store(p->c, p->passed.halves[half], R_VALUE);
		put_goto(w, again);
		writer_place(w, is_empty);
	}
	writer_place(w, done);
}

/* Goes on from the page and the vector that the anchor, if there is one, has given. */
static void emit_page(struct prober *p)
{
	const struct axis *anchor = p->shelf->anchor;

	for (u32 i = 0; i < p->classifier->column_count; i++)
		if (!anchor || anchor->column != &p->classifier->columns[i])
			emit_column(p, &p->classifier->columns[i]);
	if (p->outcome->kind == OUTCOME_ANY) {
		emit_any_passed(p);
		jump_on_value(p, JMP_JNE, p->outcome->found);
	} else if (p->outcome->kind == OUTCOME_FIRST) {
		emit_first_passed(p);
		emit_raise(p->c, p->outcome->best);
	} else {
		emit_each_passed(p);
	}
}

/* The other columns have loops over the layers too. Most packets are spared them. */
static void emit_page_in_layer(struct prober *p)
{
	struct compiler *c = p->c;
	const struct variable layer = variable_new(c, sizeof(u64));
	const u32 is_empty = writer_label(&c->w);

	emit_any_passed(p);
	jump_on_value(p, JMP_JEQ, is_empty);
	variable_store(c, layer, R_LAYER);
	emit_page(p);
	variable_load(c, R_LAYER, layer);
	writer_place(&c->w, is_empty);
}

/* If the anchor is open, every page is tried, by way of the rows that follow the classes. */
static void emit_anchored(struct prober *p, const struct column *column, u32 turn,
			  struct vector passed)
{
	struct compiler *c = p->c;
	struct writer *w = &c->w;
	const struct axis *anchor = p->shelf->anchor;
	const u32 stack = c->stack_bytes, again = writer_label(w), done = writer_label(w);
	const struct variable row = variable_new(c, sizeof(u32));

	variable_load(c, R_VALUE, class_variable(p, anchor, turn));
	if (is_hopeful(p, column)) {
		put_if_imm(w, R_VALUE, JMP_JNE, anchor->value_classes + CLASS_OPEN, again);
		put_imm(w, ALU_MOV, R_VALUE, class_count(anchor));
	}
	writer_place(w, again);
	variable_store(c, row, R_VALUE);
	vector_fill(c, passed, true);
	emit_row(p, anchor, passed);
	put_imm64(w, ALU_RSH, R_VALUE, 64 - PAGE_NUMBER_BITS);
	variable_store(c, p->page, R_VALUE);
	emit_words(p, column, turn, passed);
	(column->field->in_layers ? emit_page_in_layer : emit_page)(p);
	if (is_hopeful(p, column)) {
		variable_load(c, R_VALUE, row);
		put_if_imm(w, R_VALUE, JMP_JLT, class_count(anchor), done);
		put_imm(w, ALU_ADD, R_VALUE, 1);
		put_if_imm(w, R_VALUE, JMP_JLT, class_count(anchor) + p->shelf->pages.count, again);
	}
	writer_place(w, done);
	c->stack_bytes = stack;
}

static void emit_unanchored(struct prober *p)
{
	const struct page *page = p->shelf->pages.at;
	const u128 boxes = ((u128)1 << page->count) - 1;
	struct writer *w = &p->c->w;

	/* Where there are many such pages, most packets that match do so early. */
	if (p->outcome->kind == OUTCOME_FIRST && p->shelf > p->classifier->shelves.at &&
	    !p->shelf[-1].anchor) {
		variable_load(p->c, R_VALUE, p->outcome->best);
		put_if_imm(w, R_VALUE, JMP_JSGE,
			   PRIORITY_BASE - p->classifier->rules[page->boxes[0]], p->done);
	}
	variable_set(p->c, p->page, 0);
	for (int half = 0; half < HALVES; half++) {
		put(w, CODE_WIDE, R_VALUE, WIDE_NUMBER, 0, (u32)(boxes >> half * 64));
		put(w, 0, 0, 0, 0, (u32)(boxes >> (half * 64 + 32)));
		variable_store(p->c, p->passed.halves[half], R_VALUE);
	}
	emit_page(p);
}

void classifier_emit(struct compiler *c, const struct classifier *classifier,
		     const struct outcome *outcome)
{
	const u32 stack = c->stack_bytes;
	struct prober p = { c, classifier, outcome, .done = writer_label(&c->w) };

	p.page = variable_new(c, sizeof(u32));
	p.plane = variable_new(c, sizeof(u32));
	p.passed = vector_new(c);
	for (u32 i = 0; i < classifier->column_count; i++) {
		const struct column *column = &classifier->columns[i];
		const u32 turns = stored_turns(column->field);

		p.classes[i] = emit_stack(c, turns * column->axis_count * sizeof(u32));
		for (u32 turn = 0; turn < turns && column->axis_count && !column->field->in_layers;
		     turn++)
			emit_classes(&p, column, turn);
	}
	emit_plane(&p);
	vec_for_each(shelf, &classifier->shelves) {
		p.shelf = shelf;
		if (shelf->anchor)
			for_each_turn(&p, shelf->anchor->column, emit_anchored, p.passed);
		else
			emit_unanchored(&p);
	}
	writer_place(&c->w, p.done);
	c->stack_bytes = stack;
}
