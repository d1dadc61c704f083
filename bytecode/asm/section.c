/* The section that is being assembled, and its bytes. */
#include "bytecode/asm/assembler.h"

#include <string.h>

enum { MAX_SECTION_SWITCHES = 1 << 16 };

void switch_section(struct assembler *as, const char *name, bool is_code)
{
	const struct section *section = section_find(as->loader, name);

	if (++as->section_switches > MAX_SECTION_SWITCHES)
		load_limit(as->loader, "more than %d changes of section", MAX_SECTION_SWITCHES);
	section = section ?: section_add(as->loader, name, is_code);
	as->section = section - as->loader->sections.at;
}

void emit_bytes(struct assembler *as, const void *bytes, u64 size)
{
	struct section *section = current_section(as);
	u32 *capacity = &as->capacity[as->section];

	if (size > MAX_DATA_BYTES - as->emitted)
		load_limit(as->loader, "more than %d MiB of code and data", MAX_DATA_BYTES >> 20);
	as->emitted += size;
	if ((bytes || section->bytes || section->role != ROLE_DATA) &&
	    section->size + size > *capacity) {
		u8 *grown;

		*capacity = MAX(section->size + size, 2 * *capacity);
		grown = arena_alloc(as->arena, *capacity, 1);
		section->bytes =
			section->bytes ? memcpy(grown, section->bytes, section->size) : grown;
	}
	if (bytes && size)
		memcpy(section->bytes + section->size, bytes, size);
	section->size += size;
}
