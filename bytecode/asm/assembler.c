/* Assembly text to sections: lines, statements, labels, and the decorations of llvm-objdump. */
#include "bytecode/asm/assembler.h"

#include <string.h>

#include "bytecode/text.h"

#define HEX_DIGITS "0123456789abcdef"

enum { QUOTED_LENGTH = 120 };

static bool scan_label(struct assembler *as)
{
	const char *at = as->at;
	struct operand_value name;

	if (!scan_name(&at, &name) || !scan_text(&at, ":"))
		return false;
	define_symbol(as, copy_name(as, name), as->section, current_section(as)->size);
	as->at = at;
	return true;
}

/* Skips llvm-objdump's "12: b7 00 ..." and returns whether the instruction's bytes were there. */
static bool scan_dump_columns(struct assembler *as, struct insn dumped[2])
{
	const size_t digits = strspn(as->at, HEX_DIGITS);
	u8 bytes[2 * sizeof(struct insn)] = { 0 };
	size_t count = 0;

	if (*as->at > '9' || !digits || as->at[digits] != ':')
		return false;
	as->at = skip_space(as->at + digits + 1);
	if (text_starts_with(as->at, "R_BPF_"))
		asm_fail(as, "this listing has relocations; load the object that it came from");
	for (; count < sizeof(bytes) && strspn(as->at, HEX_DIGITS) == 2 && !is_name_char(as->at[2]);
	     as->at = skip_space(as->at + 2))
		bytes[count++] = strtoul(as->at, NULL, 16);
	memcpy(dumped, bytes, sizeof(bytes));
	return count == insn_slots(dumped[0]) * sizeof(struct insn);
}

/* The text wins where it has a say, so that a listing can be edited. */
static void restore_dropped_fields(struct insn insn[2], const struct insn dumped[2])
{
	const u8 atomic32 = CLASS_STX | MODE_ATOMIC | SIZE_W;

	if (insn->code != dumped->code)
		return;
	if (insn->code == (CLASS_JMP | JMP_CALL) &&
	    (dumped->src == CALL_LOCAL || insn->imm == dumped->imm))
		insn->src = dumped->src;
	else if (insn->code == CODE_WIDE && insn->src == WIDE_MAP_VALUE)
		insn[1].imm = insn[1].imm ?: dumped[1].imm;
	else if ((insn->code == atomic32 && insn->imm == ALU_ADD) ||
		 (insn_class(*insn) == CLASS_LD && insn_mode(*insn) == MODE_IND && !insn->imm))
		insn->imm = dumped->imm;
}

static void assemble_insn(struct assembler *as, const struct insn *dumped)
{
	struct section *section = current_section(as);
	struct parsed_insn parsed = { 0 };
	const char *rest = as->at, *problem = NULL;

	if (dumped && !strcmp(as->at, "<unknown>"))
		memcpy(parsed.slots, dumped, sizeof(parsed.slots));
	else
		problem = parse_insn(&rest, &parsed);
	if (problem)
		asm_fail(as, "%.*s: %s%s%.*s%s", QUOTED_LENGTH, as->at, problem, *rest ? " \"" : "",
			 QUOTED_LENGTH, rest, *rest ? "\"" : "");
	if (dumped && !parsed.target.name)
		restore_dropped_fields(parsed.slots, dumped);
	if (section->role != ROLE_CODE && section->role != ROLE_OTHER)
		asm_fail(as, "an instruction in section %s, which holds data; put .text before it",
			 section->name);
	if (section->size % sizeof(struct insn))
		asm_fail(as, "the data before this instruction is not a multiple of 8 bytes");
	if (++as->insn_count > MAX_INSNS)
		load_limit(as->loader, "more than %d instructions", MAX_INSNS);
	section->role = ROLE_CODE;
	if (parsed.target.name)
		add_use(as, USE_IN_INSN, parsed.target, 0);
	vec_push(as->arena, &section->lines,
		 { .pc = section->size / sizeof(struct insn),
		   .line = as->loader->line,
		   .file = as->loader->object->name,
		   .text = text_copy(as->arena, as->at, strlen(as->at)) });
	emit_bytes(as, parsed.slots, insn_slots(parsed.slots[0]) * sizeof(struct insn));
}

/* Handles the lines that llvm-objdump prints between instructions. */
static bool scan_dump_heading(struct assembler *as)
{
	static const char section_heading[] = "Disassembly of section ";
	const size_t length = strlen(as->at), digits = strspn(as->at, HEX_DIGITS);
	const bool is_section = text_starts_with(as->at, section_heading);
	const char *name = as->at + (is_section ? strlen(section_heading) : digits);
	const char *end = as->at + length - 1;

	if (strstr(as->at, "file format elf64-bpf"))
		return true;
	if (is_section && *end == ':') {
		switch_section(as, copy_name(as, (struct operand_value){ name, end - name, 0 }),
			       true);
		return true;
	}
	name = skip_space(name);
	if (*name != '<' || end - name < 3 || strcmp(end - 1, ">:") != 0)
		return false;
	vec_push(as->arena, &as->headings, as->loader->symbols.count);
	define_symbol(as, copy_name(as, (struct operand_value){ name + 1, end - name - 2, 0 }),
		      as->section, current_section(as)->size);
	return true;
}

static void assemble_statement(struct assembler *as, const char *statement)
{
	struct insn dumped[2];
	bool has_bytes;

	as->at = skip_space(statement);
	if (!*as->at || scan_dump_heading(as))
		return;
	has_bytes = scan_dump_columns(as, dumped);
	while (scan_label(as))
		as->at = skip_space(as->at);
	if (*as->at == '.')
		assemble_directive(as);
	else if (*as->at)
		assemble_insn(as, has_bytes ? dumped : NULL);
}

/* Ends the statement at @start with a NUL. Returns the one after it on its line, or NULL. */
static char *cut_statement(struct assembler *as, char *start)
{
	char *end = find_unquoted(start, "#;/"), *next = NULL;
	struct parsed_insn parsed;

	while (end[0] == '/' && end[1] != '/')
		end = find_unquoted(end + 1, "#;/");
	if (*end == ';' && end != skip_space(start)) {
		const char *comment = end + 1;

		if (end == skip_space(end - 1)) {
			*find_unquoted(end + 1, "#;") = '\0';
			if (!parse_insn(&comment, &parsed))
				asm_fail(
					as,
					"\";%.*s\" could be a comment or an instruction; use # or a new line",
					QUOTED_LENGTH, end + 1);
		} else {
			next = end + 1;
		}
	}
	while (end > start && (end[-1] == ' ' || end[-1] == '\t'))
		end--;
	*end = '\0';
	return next;
}

void read_assembly(struct loader *loader, const u8 *bytes, size_t size)
{
	struct assembler as = { .loader = loader, .arena = loader->arena };
	char *rest = decode_source(loader, bytes, size);

	as.capacity = arena_new(as.arena, u32, MAX_SECTIONS);
	switch_section(&as, ".text", true);
	for (loader->line = 1; rest; loader->line++) {
		for (char *statement = strsep(&rest, "\n"), *next; statement; statement = next) {
			next = cut_statement(&as, statement);
			assemble_statement(&as, statement);
		}
	}
	resolve_symbols(&as);
	loader->line = 0;
}
