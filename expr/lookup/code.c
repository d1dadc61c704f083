#include "expr/lookup/code.h"

#include "bytecode/object.h"

enum { ROW_READ = 16 /* bytes that code may read from where an item starts */ };

struct lookups *lookups_of(struct compiler *c)
{
	if (!c->lookups)
		c->lookups = arena_new(&c->arena, struct lookups, 1);
	return c->lookups;
}

/* The limit comes before the memory is taken. */
static void *add_table(struct compiler *c, u64 size, u32 *offset)
{
	void *bytes;

	if (c->table_bytes + size > MAX_DATA_BYTES)
		compiler_limit(c, "the lists and rules need more than %d MiB of tables",
			       MAX_DATA_BYTES >> 20);
	bytes = arena_alloc(&c->arena, size, 1);
	*offset = emit_table(c, bytes, size);
	return bytes;
}

void *array_add(struct compiler *c, struct array *array, u64 count, u32 item_bytes)
{
	void *items = add_table(c, count * item_bytes, &array->offset);
	struct lookups *lookups = lookups_of(c);

	array->index_mask = (u32)(BIT(log2_up((u32)count)) - 1);
	array->item_bytes = item_bytes;
	lookups->array_reach = MAX(lookups->array_reach,
				   array->offset + (u64)array->index_mask * item_bytes + ROW_READ);
	return items;
}

void *array_add_numbers(struct compiler *c, struct array *array, u64 count, u32 most)
{
	return array_add(c, array, count, most <= UINT8_MAX ? 1 : most <= UINT16_MAX ? 2 : 4);
}

void array_fill(const struct array *array, void *items, size_t first, size_t end, u32 number)
{
	if (array->item_bytes == 1)
		memset((u8 *)items + first, (int)number, end - first);
	for (size_t i = first; array->item_bytes == 2 && i < end; i++)
		((u16 *)items)[i] = (u16)number;
	for (size_t i = first; array->item_bytes == 4 && i < end; i++)
		((u32 *)items)[i] = number;
}

void arrays_finish(struct compiler *c)
{
	const u64 reach = lookups_of(c)->array_reach;

	if (reach > c->table_bytes)
		add_table(c, reach - c->table_bytes, &(u32){ 0 });
}

void array_point(struct compiler *c, const struct array *array)
{
	put_imm(&c->w, ALU_AND, R_VALUE, array->index_mask);
	put_imm(&c->w, ALU_LSH, R_VALUE, log2_up(array->item_bytes));
	emit_table_address(c, R_TEMP, array->offset);
	put_reg64(&c->w, ALU_ADD, R_TEMP, R_VALUE);
}

void array_load(struct compiler *c, const struct array *array)
{
	array_point(c, array);
	put_load(&c->w, array->item_bytes, R_VALUE, R_TEMP, 0);
}
