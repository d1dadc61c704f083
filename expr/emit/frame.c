/* The program's stack, its tables and its start. */
#include "bytecode/object.h"
#include "expr/emit/emit.h"

enum { TABLE_ALIGNMENT = 64 };

s16 emit_stack(struct compiler *c, u32 bytes)
{
	c->stack_bytes += ALIGN_UP(bytes, 8);
	if (c->stack_bytes > FRAME_SIZE)
		compiler_limit(c, "its arithmetic or its tunnels are nested too deeply");
	return (s16)(0 - c->stack_bytes);
}

u32 emit_table(struct compiler *c, const void *bytes, size_t size)
{
	const u32 offset = c->table_bytes;

	if (size > MAX_DATA_BYTES - offset)
		compiler_limit(c, "its tables need more than %d MiB", MAX_DATA_BYTES >> 20);
	vec_push(&c->arena, &c->tables, { bytes, offset, (u32)size });
	c->table_bytes += ALIGN_UP((u32)size, TABLE_ALIGNMENT);
	return offset;
}

void emit_table_address(struct compiler *c, u8 reg, u32 offset)
{
	put(&c->w, CODE_WIDE, reg, WIDE_MAP_VALUE, 0, offset);
	put(&c->w, 0, 0, 0, 0, 0);
}

void emit_begin(struct compiler *c)
{
	emit_saved(c, 0);
	if (c->first_key)
		emit_walk(c);
}
