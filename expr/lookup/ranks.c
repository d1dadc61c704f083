#include "expr/lookup/ranks.h"

enum { ROW_KEYS = 4, FAN_OUT = ROW_KEYS + 1 };
enum { FREE_CELLS = 1 << 16, CELLS_PER_START = 8, MAX_CELLS = 1 << 22 };

/* A node is its first cell, and below that the shift to the bits that choose among its cells. */
enum { NODE_SHIFT_BITS = 5, LEAST_NODE_BITS = 8, MOST_NODE_BITS = 16, NODE_BITS_STEP = 4 };

/* Keys are stored with this bit turned, since vectors compare only signed numbers. */
#define BIAS 0x80000000U

/* The starts that the search begins among. One cell may hold @reach of them after its own start. */
struct top_level {
	const u32 *starts;
	u32 count, stride, reach, bits;
};

static u32 start_at(const struct top_level *top, u32 index)
{
	return top->starts[(size_t)index * top->stride];
}

/* The largest shift at which start @index, from 1, and the last out of its reach are not crowded.
 */
static u32 shift_needed(const struct top_level *top, u32 index)
{
	return 31 -
	       (u32)__builtin_clz((start_at(top, index) - 1) ^ start_at(top, index + top->reach));
}

static u32 shift_for_all(const struct top_level *top)
{
	u32 shift = top->bits;

	for (u32 i = 1; i + top->reach < top->count; i++)
		shift = MIN(shift, shift_needed(top, i));
	return shift;
}

/* Leaves in @shifts, unless NULL, what each node needs, and returns how many cells they all have.
 */
static u64 size_nodes(const struct top_level *top, u32 shift, u32 *shifts)
{
	u64 cells = 0;

	for (u32 node = 0, i = 1; node < BIT(top->bits - shift); node++) {
		u32 own = shift;

		for (; i + top->reach < top->count && start_at(top, i) >> shift == node; i++)
			own = MIN(own, shift_needed(top, i));
		cells += BIT(shift - own);
		if (shifts)
			shifts[node] = own;
	}
	return cells;
}

static bool choose_tables(struct ranks *ranks, const struct top_level *top, u64 budget)
{
	u64 least = budget;

	ranks->shift = shift_for_all(top);
	ranks->has_cells = ranks->shift < top->bits;
	ranks->first_cell = 0;
	ranks->last_cell = (u32)(BIT(top->bits - ranks->shift) - 1);
	if (ranks->last_cell < budget)
		return true;
	/* Starts often lie in one small part of the space, and all that is outside needs two cells.
	 */
	ranks->first_cell = (start_at(top, 1) - 1) >> ranks->shift;
	ranks->last_cell =
		(u32)MIN((start_at(top, top->count - 1) >> ranks->shift) + 1ULL, ranks->last_cell);
	ranks->is_clamped = ranks->shift && ranks->last_cell - ranks->first_cell < budget;
	if (ranks->is_clamped)
		return true;
	for (u32 bits = LEAST_NODE_BITS; bits <= MOST_NODE_BITS && bits < top->bits;
	     bits += NODE_BITS_STEP) {
		const u64 size = BIT(bits) + size_nodes(top, top->bits - bits, NULL);

		if (size <= least) {
			least = size;
			ranks->shift = top->bits - bits;
			ranks->has_nodes = true;
		}
	}
	return ranks->has_nodes;
}

struct cell_filler {
	const struct top_level *top;
	const struct array *array;
	void *cells;
	u32 filled, rank;
};

/* Adds the @count cells for the words from @first on. */
static void fill_cells(struct cell_filler *f, u32 first, u32 shift, u32 count)
{
	for (u32 cell = 0, end; cell < count; cell = end) {
		u64 next = UINT32_MAX + BIT(32);

		while (f->rank + 1 < f->top->count &&
		       start_at(f->top, f->rank + 1) <= first + (cell << shift))
			f->rank++;
		if (f->rank + 1 < f->top->count)
			next = start_at(f->top, f->rank + 1);
		end = (u32)MIN(((next - first - 1) >> shift) + 1, count);
		array_fill(f->array, f->cells, f->filled + cell, f->filled + end, f->rank);
	}
	f->filled += count;
}

static void add_cells(struct compiler *c, struct ranks *ranks, const struct top_level *top)
{
	const u32 shift = ranks->shift;
	const u32 count = ranks->has_nodes ? BIT(top->bits - shift) :
					     ranks->last_cell - ranks->first_cell + 1;
	u32 *nodes = ranks->has_nodes ? array_add(c, &ranks->nodes, count, sizeof(u32)) : NULL;
	struct cell_filler filler = { .top = top, .array = &ranks->cells };

	filler.cells = array_add_numbers(
		c, &ranks->cells, nodes ? size_nodes(top, shift, nodes) : count, top->count - 1);
	if (!nodes)
		fill_cells(&filler, ranks->first_cell << shift, shift, count);
	for (u32 node = 0; nodes && node < count; node++) {
		const u32 own = nodes[node];

		nodes[node] |= filler.filled << NODE_SHIFT_BITS;
		fill_cells(&filler, node << shift, own, BIT(shift - own));
	}
}

/* Key i is the last word before start i + 1, so that no word is above the padding. */
static void add_level(struct compiler *c, struct array *level, const u32 *starts, u32 count,
		      u64 stride)
{
	const u32 size = (u32)((count - 1) / stride) + ROW_KEYS;
	u32 *keys = array_add(c, level, size, sizeof(u32));

	for (u32 i = 0; i < size; i++)
		keys[i] = ((i + 1) * stride < count ? starts[(i + 1) * stride] - 1 : UINT32_MAX) ^
			  BIAS;
}

void ranks_build(struct compiler *c, struct ranks *ranks, const u32 *starts, u32 count, u32 bits,
		 u32 spare_cells)
{
	const u64 budget = MIN(
		(has_room_to_spare(c) ? FREE_CELLS : 0) + (u64)count * CELLS_PER_START, MAX_CELLS);
	const struct top_level all = { starts, count, .stride = 1, .bits = bits };
	struct top_level top = all;
	struct ranks unsearched = { 0 };

	*ranks = unsearched;
	/* One row of keys is a few constants, which cost less than any table. */
	while ((count <= FAN_OUT && !top.reach) || !choose_tables(ranks, &top, budget)) {
		top.stride *= top.reach ? FAN_OUT : 1;
		top.count = (count - 1) / top.stride + 1;
		top.reach = ROW_KEYS;
		ranks->level_count++;
	}
	if (spare_cells && has_room_to_spare(c) && ranks->has_nodes + ranks->level_count > 1 &&
	    choose_tables(&unsearched, &all, spare_cells)) {
		*ranks = unsearched;
		top = all;
	}
	for (u32 level = 0, stride = 1; level < ranks->level_count; level++, stride *= FAN_OUT)
		add_level(c, &ranks->levels[level], starts, count, stride);
	if (ranks->has_cells)
		add_cells(c, ranks, &top);
}

static void emit_clamp(struct writer *w, enum jmp_op is_within, u32 bound)
{
	const u32 within = writer_label(w);

	put_if_imm(w, R_VALUE, is_within, bound, within);
	put_imm(w, ALU_MOV, R_VALUE, bound);
	writer_place(w, within);
}

static void emit_cell(struct compiler *c, const struct ranks *ranks)
{
	struct writer *w = &c->w;

	put_reg(w, ALU_MOV, R_INDEX, R_VALUE);
	put_imm(w, ALU_RSH, R_VALUE, ranks->shift);
	if (ranks->is_clamped) {
		put_imm(w, ALU_SUB, R_VALUE, ranks->first_cell);
		emit_clamp(w, JMP_JSGT, 0);
		emit_clamp(w, JMP_JSLE, ranks->last_cell - ranks->first_cell);
	}
	if (ranks->has_nodes) {
		array_load(c, &ranks->nodes);
		put_imm(w, ALU_AND, R_INDEX, (u32)(BIT(ranks->shift) - 1));
		put_reg(w, ALU_RSH, R_INDEX, R_VALUE);
		put_imm(w, ALU_RSH, R_VALUE, NODE_SHIFT_BITS);
		put_reg(w, ALU_ADD, R_VALUE, R_INDEX);
	}
	array_load(c, &ranks->cells);
}

/* Adds to R_VALUE how many keys of the row there are below @key. */
static void emit_level(struct compiler *c, const struct array *level, struct variable key)
{
	const u32 stack = c->stack_bytes;
	const struct variable row = variable_new(c, sizeof(u32)),
			      below = variable_new(c, sizeof(u32));
	struct writer *w = &c->w;

	variable_store(c, row, R_VALUE);
	array_point(c, level);
	variable_load(c, R_VALUE, key);
	variable_set(c, below, 0);
	for (u32 i = 0; i < ROW_KEYS; i++) {
		const u32 counted = writer_label(w);

		put_load(w, sizeof(u32), R_INDEX, R_TEMP, (s16)(i * sizeof(u32)));
		put_if_reg(w, R_VALUE, JMP_JSLE, R_INDEX, counted);
		variable_set(c, below, i + 1);
		writer_place(w, counted);
	}
	variable_load(c, R_VALUE, row);
	apply_variable(c, ALU_ADD, below);
	c->stack_bytes = stack;
}

void ranks_emit(struct compiler *c, const struct ranks *ranks)
{
	const u32 stack = c->stack_bytes;
	const struct variable key = variable_new(c, sizeof(u32));
	struct writer *w = &c->w;

	put_reg(w, ALU_MOV, R_INDEX, R_VALUE);
	put_imm(w, ALU_XOR, R_INDEX, BIAS);
	variable_store(c, key, R_INDEX);
	if (ranks->has_cells)
		emit_cell(c, ranks);
	else
		put_imm(w, ALU_MOV, R_VALUE, 0);
	for (u32 level = ranks->level_count; level--;) {
		emit_level(c, &ranks->levels[level], key);
		if (level)
			put_imm(w, ALU_MUL, R_VALUE, FAN_OUT);
	}
	c->stack_bytes = stack;
}
