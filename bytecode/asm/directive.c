/* The table of directives, and those that clang prints: sections, data and symbols. */
#include "bytecode/asm/assembler.h"

#include <string.h>

#include "bytecode/text.h"

enum { MAX_ALIGNMENT_BITS = 12 };

static void skip_rest(struct assembler *as, u32 unused UNUSED)
{
	as->at += strlen(as->at);
}

static void do_file(struct assembler *as, u32 unused)
{
	as->loader->is_compiled = true;
	skip_rest(as, unused);
}

static void do_section(struct assembler *as, u32 unused)
{
	struct operand_value name = { .name = skip_space(as->at) }, flags = { .name = "" };

	if (*name.name == '"' || !*name.name) {
		name = expect_name(as);
	} else {
		name.length = strcspn(name.name, ", \t");
		as->at = name.name + name.length;
	}
	if (scan_text(&as->at, ","))
		scan_name(&as->at, &flags);
	switch_section(as, copy_name(as, name), memchr(flags.name, 'x', flags.length));
	if (current_section(as)->role == ROLE_OTHER && flags.length) {
		current_section(as)->is_read_only = !memchr(flags.name, 'w', flags.length);
		if (memchr(flags.name, 'd', flags.length))
			current_section(as)->role = ROLE_DATA;
	}
	skip_rest(as, unused);
}

static void do_integers(struct assembler *as, u32 width)
{
	do {
		struct operand_value value;

		if (!scan_value(&as->at, &value))
			fail_expecting(as, "a number or a name");
		if (!fits_bits(value.number, width * 8))
			asm_fail(as, "the number does not fit in %u bits", width * 8);
		if (value.name)
			add_use(as, USE_IN_DATA, value, width);
		/* A jump table's entry is a label less its section, which is the label's offset. */
		if (value.name && !strcmp(current_section(as)->name, JUMP_TABLE_SECTION) &&
		    scan_text(&as->at, "-"))
			as->at += strcspn(as->at, ",");
		emit_bytes(as, &value.number, width);
	} while (scan_text(&as->at, ","));
}

static void do_zeros(struct assembler *as, u32 unused UNUSED)
{
	const u32 count = expect_count(as);
	const u8 fill = scan_text(&as->at, ",") ? expect_count(as) : 0;

	for (u32 i = 0; fill && i < count; i++)
		emit_bytes(as, &fill, 1);
	emit_bytes(as, NULL, fill ? 0 : count);
}

static u8 scan_escape(struct assembler *as)
{
	static const char letters[] = "abfnrtv\\\"'", meanings[] = "\a\b\f\n\r\t\v\\\"'";
	const char *letter = *as->at ? strchr(letters, *as->at) : NULL;
	const bool is_hex = *as->at == 'x';
	char digits[4] = { 0 };
	size_t count;

	if (letter) {
		as->at++;
		return meanings[letter - letters];
	}
	count = is_hex ? MIN(strspn(as->at + 1, "0123456789abcdefABCDEF"), 2) :
			 MIN(strspn(as->at, "01234567"), 3);
	if (!count)
		fail_expecting(as, "an escape such as \\n");
	memcpy(digits, as->at + is_hex, count);
	as->at += is_hex + count;
	return strtoul(digits, NULL, is_hex ? 16 : 8);
}

static void do_strings(struct assembler *as, u32 terminators)
{
	do {
		if (!scan_text(&as->at, "\""))
			fail_expecting(as, "a string");
		while (*as->at != '"') {
			u8 byte = *as->at;

			if (!byte)
				fail_expecting(as, "a closing quote");
			as->at++;
			if (byte == '\\')
				byte = scan_escape(as);
			emit_bytes(as, &byte, 1);
		}
		as->at++;
		emit_bytes(as, NULL, terminators);
	} while (scan_text(&as->at, ","));
}

/* Code is always aligned, and zeros would not be instructions. */
static void align_to(struct assembler *as, u32 bytes)
{
	const struct section *section = current_section(as);

	if (!bytes || bytes > BIT(MAX_ALIGNMENT_BITS))
		asm_fail(as, "an alignment must be from 1 to %llu bytes", BIT(MAX_ALIGNMENT_BITS));
	if (section->role != ROLE_CODE)
		emit_bytes(as, NULL, ALIGN_UP(section->size, bytes) - section->size);
}

static void do_align(struct assembler *as, u32 is_exponent)
{
	const u32 number = expect_count(as);

	align_to(as, is_exponent ? 1U << MIN(number, 31) : number);
	skip_rest(as, 0);
}

static void do_common(struct assembler *as, u32 unused UNUSED)
{
	struct operand_value name = expect_name(as);
	const u32 resumed = as->section;

	expect_comma(as);
	name.number = expect_count(as);
	switch_section(as, ".bss", false);
	align_to(as, scan_text(&as->at, ",") ? expect_count(as) : sizeof(u64));
	define_symbol(as, copy_name(as, name), as->section, current_section(as)->size);
	add_use(as, USE_SIZE, name, 0);
	emit_bytes(as, NULL, name.number);
	as->section = resumed;
}

static void do_global(struct assembler *as, u32 unused UNUSED)
{
	do
		add_use(as, USE_GLOBAL, expect_name(as), 0);
	while (scan_text(&as->at, ","));
}

/* A function's size is an expression, and is not needed. */
static void do_size_or_type(struct assembler *as, u32 kind)
{
	struct operand_value name = expect_name(as);

	expect_comma(as);
	if (kind == USE_SIZE ? scan_digits(&as->at, &name.number) : scan_text(&as->at, "@function"))
		add_use(as, kind, name, 0);
	skip_rest(as, 0);
}

static const struct directive {
	const char *name;
	void (*run)(struct assembler *as, u32 argument);
	u32 argument;
	bool emits;
} directives[] = {
	{ ".byte", do_integers, 1, true },
	{ ".short", do_integers, 2, true },
	{ ".long", do_integers, 4, true },
	{ ".quad", do_integers, 8, true },
	{ ".zero", do_zeros, 0, true },
	{ ".space", do_zeros, 0, true },
	{ ".ascii", do_strings, 0, true },
	{ ".asciz", do_strings, 1, true },
	{ ".string", do_strings, 1, true },
	{ ".uleb128", NULL, 0, true },
	{ ".sleb128", NULL, 0, true },
	{ ".p2align", do_align, true, false },
	{ ".balign", do_align, false, false },
	{ ".align", do_align, false, false },
	{ ".comm", do_common, 0, false },
	{ ".section", do_section, 0, false },
	{ ".globl", do_global, 0, false },
	{ ".global", do_global, 0, false },
	{ ".weak", do_global, 0, false },
	{ ".size", do_size_or_type, USE_SIZE, false },
	{ ".type", do_size_or_type, USE_FUNCTION, false },
	{ ".map", declare_map, true, false },
	{ ".shape", declare_map, false, false },
	{ ".slot", declare_slot, 0, false },
	{ ".class", declare_class, 0, false },
	{ ".ref", declare_ref, false, false },
	{ ".root", declare_ref, true, false },
	{ ".addrsig", skip_rest, 0, false },
	{ ".addrsig_sym", skip_rest, 0, false },
	{ ".file", do_file, 0, false },
	{ ".hidden", skip_rest, 0, false },
	{ ".ident", skip_rest, 0, false },
	{ ".loc", skip_rest, 0, false },
	{ ".local", skip_rest, 0, false },
};

static bool scan_standard_section(struct assembler *as)
{
	static const char *const names[] = { ".text", ".data", ".rodata", ".bss" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (scan_text(&as->at, names[i])) {
			switch_section(as, names[i], false);
			return true;
		}
	}
	return false;
}

static void run_directive(struct assembler *as)
{
	const char *start = as->at;

	for (size_t i = 0; i < ARRAY_SIZE(directives); i++) {
		if (!scan_text(&as->at, directives[i].name))
			continue;
		/* DWARF is not used, and its expressions are not understood. */
		if (directives[i].emits && text_starts_with(current_section(as)->name, ".debug_"))
			skip_rest(as, 0);
		else if (directives[i].run)
			directives[i].run(as, directives[i].argument);
		else
			break;
		return;
	}
	asm_fail(as, "%.*s: there is no such directive", (int)MIN(strcspn(start, " \t"), 40),
		 start);
}

void assemble_directive(struct assembler *as)
{
	if (text_starts_with(as->at, ".cfi_"))
		return;
	if (!scan_standard_section(as))
		run_directive(as);
	if (*skip_space(as->at))
		fail_expecting(as, "the end of the line");
}
