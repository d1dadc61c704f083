/*
 * Objects from GNU as up to 2.40, which differ from all others in what a relocated place holds.
 * For a global symbol it is the target's whole offset in its section, so the symbol's own would
 * count twice, and in a call it is in bytes. Each relocation gets an addend that makes up for that.
 */
#include <stdlib.h>
#include <string.h>

#include "bytecode/load/loader.h"
#include "bytecode/text.h"

enum { FIRST_GCC_WITH_NEW_GAS = 14 };

/* The major version in "GCC: (PACKAGE) 12.2.0", or 0 for another compiler. */
static u32 gcc_version(const struct loader *loader)
{
	const struct section *comment = section_find(loader, COMMENT_SECTION);
	const char *text;

	if (!comment || !comment->bytes || !comment->size)
		return 0;
	text = (const char *)comment->bytes + !comment->bytes[0];
	if (!text_starts_with(text, "GCC: (") || !strchr(text, ')'))
		return 0;
	return (u32)strtoul(strrchr(text, ')') + 1, NULL, 10);
}

/* Zeros unless the relocation is of an instruction. */
static struct insn relocated_insn(const struct section *section,
				  const struct relocation *relocation)
{
	struct insn insn = { 0 };

	if (section->role == ROLE_CODE && section->bytes &&
	    section->size - relocation->offset >= sizeof(insn))
		memcpy(&insn, section->bytes + relocation->offset, sizeof(insn));
	return insn;
}

static s64 held_offset(struct insn insn)
{
	return (s64)insn.imm + (insn.code == (CLASS_JMP | JMP_CALL));
}

/* The assembler does not sign its work. Most references are to the start of a symbol, and tell. */
static bool is_from_old_gas(const struct loader *loader)
{
	const u32 version = gcc_version(loader);
	s64 votes = 0;

	if (!version)
		return false;
	vec_for_each(section, &loader->sections) {
		vec_for_each(relocation, &section->relocations) {
			const u32 offset = loader->symbols.at[relocation->symbol].offset;
			const struct insn insn = relocated_insn(section, relocation);

			if (insn.code)
				votes += (held_offset(insn) == offset) - !held_offset(insn);
		}
	}
	return votes ? votes > 0 : version < FIRST_GCC_WITH_NEW_GAS;
}

void mend_old_gas(struct loader *loader)
{
	if (!is_from_old_gas(loader))
		return;
	vec_for_each(section, &loader->sections) {
		vec_for_each(relocation, &section->relocations) {
			const struct insn insn = relocated_insn(section, relocation);
			s64 addend = -(s64)loader->symbols.at[relocation->symbol].offset;

			if (addend && insn.code == (CLASS_JMP | JMP_CALL))
				addend -= held_offset(insn) * (s64)(sizeof(insn) - 1);
			relocation->addend = (s32)MAX(MIN(addend, INT32_MAX), INT32_MIN);
		}
	}
}
