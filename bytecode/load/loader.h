/*
 * Loading, in two halves. A reader turns its format into sections, symbols and
 * relocations, as ELF has them. The passes then turn those into the object's
 * maps, globals and code, so that every format gets the same treatment.
 *
 * All of it runs inside arena_try() on the object's arena, and a failure
 * unwinds to there.
 */
#pragma once

#include "base/error.h"
#include "bytecode/code.h"
#include "bytecode/abi/map_kinds.h"

struct bpf_core_relo;
struct bpf_line_info;

enum {
	MAX_SECTIONS = 4096,
	MAX_SYMBOLS = 2 * MAX_INSNS,
	MAX_SLOTS = 1 << 16,
	SECTION_UNDEFINED = 0,
	SECTION_DECLARED_MAP = MAX_SECTIONS, /* of a symbol whose offset is a map's index */
};

#define KCONFIG_SECTION ".kconfig"
#define COMMENT_SECTION ".comment"
#define JUMP_TABLE_SECTION ".jumptables"

/* As in ELF's REL, the instruction holds an addend of its own. */
struct relocation {
	u32 offset, symbol;
	s32 addend;
};

enum section_role { ROLE_OTHER, ROLE_CODE, ROLE_DATA, ROLE_LEGACY_MAPS, ROLE_BTF_MAPS };

struct section {
	const char *name;
	enum section_role role;
	bool is_read_only;
	u8 *bytes; /* NULL for zeros */
	u32 size;
	VEC(struct relocation) relocations;
	VEC(struct source_line) lines;	   /* with pc counted in this section */
	VEC(struct unresolved) unresolved; /* likewise */
	u32 first;			   /* its first slot in the code, or its first map */
};

struct symbol {
	const char *name;
	u32 section;
	u32 offset, size;
	bool is_function, is_global, is_weak;
	bool is_hidden;	   /* libbpf then tells Linux that the function is static */
	bool lacks_value;  /* a .kconfig variable that only a setting can give one */
	bool is_temporary; /* a section's own symbol or a compiler's label, which names nothing */
	u32 type;	   /* BTF id of a variable's type or a function's prototype, or 0 */
	u32 declaration;   /* BTF id of a function itself, or 0 */
	u32 map;	   /* the one that it defines, in a section of maps */
};

/* An initial slot whose target is still a symbol. */
struct pending_slot {
	u32 map, key, symbol;
	s64 addend;
};

/* A program array with the id that iproute2's "ID/KEY" sections refer to. */
struct numbered_array {
	u32 id, map;
};

/* An instruction that loads the BTF id of a type, or something else about it. */
struct type_use {
	u32 section, slot, type;
};

/* A .ref or a .root of assembly, whose names may be defined later. */
struct declared_ref {
	const char *owner, *class_name;
	u32 offset, count, line;
	bool is_root;
};

/* An instruction that loads the address of what may be a table of labels. */
struct table_use {
	u32 pc, code_section;
	u32 section, offset, size; /* of the table */
	u32 into;		   /* how far into it the address is */
};

struct loader {
	struct object *object;
	struct arena *arena;
	struct arena *scratch; /* for what the object does not keep */
	struct core *core;     /* or NULL, until something needs it */
	struct kelp_error *error;
	u32 line;		      /* of assembly, for messages; else 0 */
	VEC(struct section) sections; /* the first is SECTION_UNDEFINED */
	VEC(struct symbol) symbols;
	/* Symbols with a name and a section, by section and offset; globals first at a tie. */
	VEC(struct symbol *) placed;
	VEC(struct symbol *) named; /* the same, by name */
	VEC(struct pending_slot) slots;
	VEC(struct numbered_array) numbered_arrays;
	VEC(const struct symbol *) legacy_maps;
	VEC(struct type_use) type_uses;
	VEC(struct declared_ref) declared_refs;
	VEC(struct type_use) wide_answers; /* two-slot loads that CO-RE relocates */
	VEC(struct table_use) table_uses;
	bool is_compiled; /* an object, or a compiler's text */
	bool has_callx;
};

/* Ends the load with a message that starts with the file's name. */
_Noreturn void load_stop(struct loader *loader, int code, const char *format, ...)
	PRINTF_LIKE(3, 4);

#define load_fail(loader, ...) load_stop(loader, -EINVAL, __VA_ARGS__)
#define load_limit(loader, ...) load_stop(loader, -E2BIG, __VA_ARGS__)

/* Adds an empty section, with the role that its name gives unless it @is_code. */
struct section *section_add(struct loader *loader, const char *name, bool is_code);
bool names_data_section(const char *name);

/* Whether it is a data section, or becomes one if code refers to it. */
bool may_hold_data(const struct section *section);
struct section *section_find(const struct loader *loader, const char *name);

void symbols_index(struct loader *loader);
struct symbol *symbol_named(const struct loader *loader, const char *name);

/* The symbols of @section at or after @offset start at this index of loader->placed. */
u32 symbols_from(const struct loader *loader, u32 section, u64 offset);

/* The symbol at exactly this place, or NULL. */
struct symbol *symbol_at(const struct loader *loader, u32 section, u64 offset);

/* The last symbol of @section at or before @offset, or NULL. */
struct symbol *symbol_before(const struct loader *loader, u32 section, u64 offset);

/* The size of a placed symbol. One that has none, as in early objects, reaches to the next. */
u32 symbol_extent(struct loader *loader, const struct symbol *symbol);

#define for_each_symbol(symbol, loader, index)                                     \
	for (struct symbol * symbol,                                               \
	     **symbol##_at = (loader)->placed.at + symbols_from(loader, index, 0); \
	     symbol##_at < (loader)->placed.at + (loader)->placed.count &&         \
	     (symbol = *symbol##_at)->section == (index);                          \
	     symbol##_at++)

/* Readers. */
void read_elf(struct loader *loader, const u8 *bytes, size_t size);
void mend_old_gas(struct loader *loader);
void read_assembly(struct loader *loader, const u8 *bytes, size_t size);
void read_classic(struct loader *loader, const u8 *bytes, size_t size);
void read_compiled(struct loader *loader, const u8 *bytes, size_t size);

/* A bundle's reader runs the passes that it needs itself. */
void load_bundle(struct loader *loader, const u8 *bytes, size_t size);

/* Passes, in order. */
void load_types(struct loader *loader);
void load_target(struct loader *loader, const u8 *bytes, size_t size);
void load_kconfig(struct loader *loader);
void load_maps(struct loader *loader);
void load_data(struct loader *loader);
void load_btf_ext(struct loader *loader);
void load_code(struct loader *loader);
void load_classes(struct loader *loader);
void load_entries(struct loader *loader);
void load_slots(struct loader *loader);
void load_unoptimised(struct loader *loader);
/* These two move instructions, so that sections and symbols no longer say where any is. */
void load_jump_tables(struct loader *loader);
void load_arguments(struct loader *loader);

/* Applies a CO-RE relocation to the instruction at @slot. False if it makes no sense there. */
bool load_relocation(struct loader *loader, struct section *section, u32 slot,
		     const struct bpf_core_relo *relocation, const char *access_text);

/* Gives the instruction at @slot its line. False if the strings are not those of @btf. */
bool section_add_line(struct loader *loader, struct section *section, u32 slot,
		      const struct btf *btf, const struct bpf_line_info *info);

/* Adds @def to the object and returns its index. */
u32 map_add(struct loader *loader, struct map_def def);
u32 section_map_add(struct loader *loader, const char *name, u8 *bytes, u32 size, bool is_constant);
void slot_add(struct loader *loader, struct pending_slot slot);

/* Adds @def to the object and returns its id. */
u32 class_add(struct loader *loader, struct class_def def);

/* The id of a declared or built-in class, or -1. */
int class_named(const struct object *object, const char *name);
