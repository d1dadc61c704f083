/*
 * What the code of all lookups is made of: constant arrays, and variables in the stack, which
 * the JIT keeps in registers. It changes only R_VALUE, R_INDEX and R_TEMP.
 */
#pragma once

#include "expr/emit/emit.h"

enum { ROOMY_TABLE_BYTES = 16 << 20 };

typedef VEC(const struct test *) test_list;

/* What one compilation's lookups share. */
struct lookups {
	u64 array_reach; /* in the tables: no masked index leads further */
	VEC(struct cached_list *) lists;
};

struct lookups *lookups_of(struct compiler *c);

/* Whether tables may be large for the sake of speed. Thousands of lookups cannot all have that. */
static inline bool has_room_to_spare(const struct compiler *c)
{
	return c->table_bytes < ROOMY_TABLE_BYTES;
}

/* An index is masked to a power of two, which proves the load safe and lets it run in lanes. */
struct array {
	u32 offset, index_mask, item_bytes;
};

/* Returns the zeroed items, to be filled in. @item_bytes is a power of two. */
void *array_add(struct compiler *c, struct array *array, u64 count, u32 item_bytes);

/* As array_add(), with items of the fewest bytes that hold @most. */
void *array_add_numbers(struct compiler *c, struct array *array, u64 count, u32 most);
void array_fill(const struct array *array, void *items, size_t first, size_t end, u32 number);

/* Comes after a lookup's last array. A mask may lead into later ones, but not out of the tables. */
void arrays_finish(struct compiler *c);

/* Points R_TEMP at the item whose index is in R_VALUE, which is lost. */
void array_point(struct compiler *c, const struct array *array);

/* Replaces the index in R_VALUE with its item. */
void array_load(struct compiler *c, const struct array *array);

struct variable {
	s16 offset;
	u8 bytes;
};

static inline struct variable variable_new(struct compiler *c, u8 bytes)
{
	return (struct variable){ emit_stack(c, bytes), bytes };
}

static inline void variable_load(struct compiler *c, u8 reg, struct variable variable)
{
	put_load(&c->w, variable.bytes, reg, REG_FP, variable.offset);
}

static inline void variable_store(struct compiler *c, struct variable variable, u8 reg)
{
	put_store(&c->w, variable.bytes, REG_FP, variable.offset, reg);
}

/* @number is sign-extended. */
static inline void variable_set(struct compiler *c, struct variable variable, u32 number)
{
	put(&c->w, CLASS_ST | MODE_MEM | size_code(variable.bytes), REG_FP, 0, variable.offset,
	    number);
}

/* Words side by side, which take half the stack that as many new variables would. */
static inline struct variable word_variable(s16 first, u32 index)
{
	return (struct variable){ (s16)(first + index * sizeof(u32)), sizeof(u32) };
}

/* R_VALUE @op= @variable, by way of R_INDEX. */
static inline void apply_variable(struct compiler *c, enum alu_op op, struct variable variable)
{
	variable_load(c, R_INDEX, variable);
	(variable.bytes == sizeof(u64) ? put_reg64 : put_reg)(&c->w, op, R_VALUE, R_INDEX);
}
