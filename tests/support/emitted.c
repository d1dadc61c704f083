#include "tests/support/emitted.h"

#include "tests/support/disassemble.h"

enum { PAGE = 4096 };

struct code *fresh_code(void)
{
	static struct arena arena;
	static struct code code;

	arena_release(&arena);
	code = (struct code){ .arena = &arena, .pool_alignment = 64 };
	return &code;
}

const u8 *emitted_bytes(struct code *code)
{
	u8 *memory = arena_alloc(code->arena, 1, code_layout(code) + PAGE);
	u8 *out = memory + -(uintptr_t)memory % PAGE;

	code_write(code, out);
	return out;
}

const char *emitted_text(struct code *code, enum kelp_target target)
{
	const u8 *bytes = emitted_bytes(code);

	return disassemble(target, bytes, code->text_size, 0);
}

void emit_filler(struct code *code, size_t size)
{
	if (size)
		code_bytes(code, arena_alloc(code->arena, 1, size), size);
}
