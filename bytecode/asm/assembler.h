/*
 * What the assembler's files share. Like the ELF reader, it fills in sections and symbols.
 * Calls go one way: assembler.c, directive.c, declare.c, and then the rest, with scan.c last.
 */
#pragma once

#include "base/characters.h"
#include "bytecode/load/loader.h"

/* A symbol with an offset, or a plain number if name is NULL. */
struct operand_value {
	const char *name; /* in the source, and not terminated */
	u32 length;
	u64 number;
};

struct parsed_insn {
	struct insn slots[2];
	struct operand_value target; /* if it has a name, the field for it is still to fill */
};

enum use_kind { USE_IN_INSN, USE_IN_DATA, USE_GLOBAL, USE_FUNCTION, USE_SIZE, USE_IN_SLOT };

/* A mention of a symbol, settled once all labels are known. */
struct use {
	enum use_kind kind;
	const char *name;
	u32 line;
	u32 section, offset; /* for USE_IN_SLOT, offset indexes the loader's slots */
	u32 width;	     /* of a data item */
	u64 number;	     /* an addend, or a size */
};

struct assembler {
	struct loader *loader;
	struct arena *arena;
	const char *at; /* in the current statement, which ends at a NUL */
	u32 section;
	u32 section_switches, insn_count;
	u64 emitted;   /* bytes, in all sections */
	u32 *capacity; /* by section, of its bytes */
	VEC(struct use) uses;
	VEC(u32) symbol_lines; /* by symbol */
	VEC(u32) headings;     /* the symbols that llvm-objdump printed as "<name>:" */
	VEC(const char *) externals;
	VEC(struct map_def) shapes;
};

#define asm_fail(as, ...) load_fail((as)->loader, __VA_ARGS__)

/* scan.c. Each scan skips leading space, and moves @at only if it succeeds. */
const char *skip_space(const char *at);
bool is_name_char(char c);
bool scan_text(const char **at, const char *text); /* in either case; a word only as a whole */
bool scan_digits(const char **at, u64 *number);
bool scan_number(const char **at, u64 *number); /* with any sign, modulo 2^64 */
bool scan_name(const char **at, struct operand_value *value);
bool scan_value(const char **at, struct operand_value *value);
bool fits_bits(u64 number, unsigned bits); /* signed or unsigned */
/* These take what comes next in the statement, or fail. */
_Noreturn void fail_expecting(struct assembler *as, const char *wanted);
void expect_comma(struct assembler *as);
struct operand_value expect_name(struct assembler *as);
u32 expect_count(struct assembler *as);
/* The file as one UTF-8 string without block comments, with its lines where they were. */
char *decode_source(struct loader *loader, const u8 *bytes, size_t size);
/* The first of @stops in @at outside quotes, or the end. */
char *find_unquoted(char *at, const char *stops);

/* instruction.c. On failure returns what is wrong, with @text moved to the place. */
const char *parse_insn(const char **text, struct parsed_insn *parsed);

/* directive.c */
void assemble_directive(struct assembler *as);

/* declare.c */
void declare_map(struct assembler *as, u32 is_made);
void declare_slot(struct assembler *as, u32 unused);
void declare_class(struct assembler *as, u32 unused);
void declare_ref(struct assembler *as, u32 is_root);

/* symbols.c */
const char *copy_name(struct assembler *as, struct operand_value value);
void define_symbol(struct assembler *as, const char *name, u32 section, u32 offset);
void add_use(struct assembler *as, enum use_kind kind, struct operand_value value, u32 width);
void resolve_symbols(struct assembler *as);

/* section.c */
void switch_section(struct assembler *as, const char *name, bool is_code);
void emit_bytes(struct assembler *as, const void *bytes, u64 size); /* NULL stands for zeros */

static inline struct section *current_section(const struct assembler *as)
{
	return &as->loader->sections.at[as->section];
}
