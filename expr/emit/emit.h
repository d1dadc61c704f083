/* Trees of tests to eBPF, written to c->w with bytecode/writer.h. */
#pragma once

#include "bytecode/classic/classic.h"
#include "expr/compiler.h"

/*
 * The program is of type classic. Tests and values change R_VALUE, R_INDEX and R_TEMP, and
 * keep the three registers from R_KEPT on, which are their caller's.
 */
enum { R_LAYER = R_TEMP + 1, R_KEPT };

/* Starts the code, once all texts are lowered. */
void emit_begin(struct compiler *c);

/* Its first half works out the saved values. Unless @if_unknown is 0, it goes on only with all. */
void emit_saved(struct compiler *c, u32 if_unknown);

/* The second finds the layers of a deep expression. */
void emit_walk(struct compiler *c);

/* Goes on with a part of the current layer in R_VALUE, or jumps. */
void emit_layer_part(struct compiler *c, enum layer_part part, u32 if_unknown);

/* Jumps to @yes if @test is known to be @wanted, and to @no if it is the opposite or unknown. */
void emit_test(struct compiler *c, const struct test *test, bool wanted, u32 yes, u32 no);

/* Goes on if @test is true, and otherwise jumps. It is emitted once if the labels are equal. */
void emit_guard(struct compiler *c, const struct test *test, u32 if_false, u32 if_unknown);

/* Goes on with @value in R_VALUE, or jumps. */
void emit_value(struct compiler *c, const struct value *value, u32 if_unknown);

/* The same, but into R_INDEX, and R_VALUE is kept. */
void emit_second_value(struct compiler *c, const struct value *value, u32 if_unknown);

/* Goes on if R_VALUE, which it changes, lies in @range. */
void put_range(struct writer *w, struct range range, u32 outside);

/*
 * The code between these runs for each layer of the packet. It may jump to the loop's @next,
 * or out of it. Loops do not nest.
 */
struct layer_loop {
	u32 top, next;
};

struct layer_loop emit_layers_begin(struct compiler *c);
void emit_layers_end(struct compiler *c, struct layer_loop loop);

/* Jumps if the current layer is inside a tunnel, where what is unknown counts as absent. */
void emit_if_inner_layer(struct compiler *c, u32 label);

/*
 * Takes @bytes of stack, aligned to 8, and returns their offset from REG_FP. To give them back,
 * restore c->stack_bytes. The layers of a deep expression take about half of the frame.
 */
s16 emit_stack(struct compiler *c, u32 bytes);

/* Adds a constant table, which is not copied until the end. Returns its offset, aligned to 64. */
u32 emit_table(struct compiler *c, const void *bytes, size_t size);

/* Points @reg at @offset in the tables. */
void emit_table_address(struct compiler *c, u8 reg, u32 offset);
