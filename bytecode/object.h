/*
 * A loaded object and its programs: the same shape whether the bytes were ELF,
 * assembly text, bare instructions or classic BPF. Everything lives in the
 * object's arena. Nothing here is trusted until the verifier has passed it.
 */
#pragma once

#include "base/arena.h"
#include "base/bitset.h"
#include "bytecode/abi/classes.h"
#include "bytecode/abi/helpers.h"
#include "kelp.h"

struct btf;
struct code;

enum {
	MAX_SOURCE_BYTES = 256 << 20, /* of a file in any format */
	MAX_INSNS = CONFIG_MAX_INSNS, /* slots in all of an object's code */
	MAX_ENTRIES = 1024,
	MAX_MAPS = 4096,	    /* data sections included */
	MAX_DATA_BYTES = 256 << 20, /* in all data sections */
	MAX_NAME = 512,		    /* bytes in the name of a symbol, section or type */
};

enum source_format {
	FORMAT_ELF,
	FORMAT_ASSEMBLY,
	FORMAT_INSTRUCTIONS,
	FORMAT_CLASSIC,	 /* an array of libpcap's struct bpf_insn */
	FORMAT_COMPILED, /* see compiled.h */
	FORMAT_BUNDLE,	 /* see bundle.h */
};

/* Whether its one program is of type classic. */
static inline bool format_is_filter(enum source_format format)
{
	return format == FORMAT_CLASSIC || format == FORMAT_COMPILED;
}

/* An initial entry of a program array or a map of maps. */
struct map_slot {
	u32 key;
	u32 target; /* index of a program or a map in the object */
};

struct map_def {
	const char *name;
	const char *shared_as; /* a name that no other map has, for a map of a bundle; or NULL */
	u32 kind;	       /* enum bpf_map_type */
	u32 key_size, value_size, max_entries;
	u32 flags;		  /* BPF_F_* */
	u32 key_type, value_type; /* BTF ids, or 0 */
	s32 lock_offset;	  /* of the value's bpf_spin_lock, or -1 */
	u32 timer_offset;	  /* of its bpf_timer, if it @has_timer */
	bool has_timer;
	u32 extra;		     /* a Bloom filter's hashes, or 0 for the usual number */
	const struct map_def *inner; /* the shape of the maps in a map of maps */
	VEC(struct map_slot) slots;
	ref_layout refs; /* in each value */

	/* A data section is an array with one value; .rodata has BPF_F_RDONLY_PROG. */
	bool is_section;
	bool is_constant;  /* never changes after loading, so the verifier may read it */
	bool holds_labels; /* a constant one of 8-byte numbers, whose range the verifier should know
			    */
	u8 *initial;	   /* value_size bytes, or NULL for zeros */
};

struct global {
	const char *name;
	u32 map; /* the section that holds it */
	u32 offset, size;
	u32 type;	  /* BTF id, or 0 */
	bool lacks_value; /* until a setting gives it one */
	bool is_assigned; /* by the host since the open, if only to what it held */
};

struct function {
	const char *name;
	u32 start, count; /* in instruction slots */
	/* The rest only tells what Linux would make of it. */
	u32 declaration; /* the id of its BTF_KIND_FUNC, or 0 */
	bool is_global;	 /* by that, and not hidden: Linux verifies it once, for any arguments */
	bool had_jump_table, had_wide_convention; /* which the loader has rewritten */
};

struct source_line {
	u32 pc; /* applies from here to the next entry */
	u32 line, column;
	const char *file, *text;
};

/* A CO-RE relocation that has no answer. Its instruction is one that the verifier refuses. */
struct unresolved {
	u32 pc;
	const char *subject, *problem;
};

#define FLOW_SECTION "kelp/flow"

/* An entry function followed by all that it can call, relocated. */
struct program {
	const struct object *object;
	const char *name;
	u32 entry;	     /* of the object */
	enum kelp_type type; /* never KELP_TYPE_AUTO */
	bool is_flow;	     /* it runs once for each flow, and is of type XDP */
	VEC(struct insn) insns;
	VEC(struct function) functions;	   /* in order, covering insns; the first is the entry */
	VEC(struct source_line) lines;	   /* sorted by pc; may be empty */
	VEC(u32) maps;			   /* those that its instructions name, in order */
	VEC(struct unresolved) unresolved; /* sorted by pc */
	VEC(const char *) missing;	   /* what it needs and kelp lacks */
	u64 *ordered;		/* a bit for each plain access that acquires or releases; or NULL */
	bool may_avoid_missing; /* if it verifies, it never runs into any of that */
};

/* A program as the object lists it, before linking. */
struct entry_point {
	const char *name, *section;
	enum kelp_type type;	  /* KELP_TYPE_AUTO if the object does not say */
	const char *foreign_type; /* the kernel's type for it, if that is one that kelp lacks */
	bool is_flow;
	bool is_static; /* so it yields to the others when no name chooses */
	bool in_slot;	/* an initial entry of a program array */
	u32 function;	/* in the object's code */
};

/* How far these clocks are ahead of a packet's time. Only a bundle's are. */
struct clock_leads {
	u64 boot, tai;
};

struct object {
	struct arena arena;
	const char *name;    /* for messages */
	const char *licence; /* its section "license"; without one, "" for ELF and else NULL */
	enum source_format format;
	VEC(struct entry_point) entries;
	VEC(struct map_def) maps;
	VEC(struct global) globals;
	VEC(struct class_def) classes; /* by id; empty unless it uses the heap */
	VEC(struct helper) host_helpers;
	struct clock_leads leads;
	const struct btf *btf; /* or NULL */
	struct code *code;     /* what object_link() draws on */
};

struct object_source {
	enum source_format format;
	const char *name;
	const void *bytes;
	size_t size;
	const void *btf; /* raw or in an ELF file: more types for CO-RE relocations */
	size_t btf_size;
};

/* Copies what it keeps of @source. Release @object afterwards even if this fails. */
int object_load_source(struct object *object, const struct object_source *source,
		       struct kelp_error *error);

/* The same, with no BTF beside the object's own. */
int object_load(struct object *object, enum source_format format, const char *name,
		const void *bytes, size_t size, struct kelp_error *error);
void object_release(struct object *object);

/* Resizes a map or sets a global. Call it before linking. */
int object_apply(struct object *object, const struct kelp_setting *setting,
		 struct kelp_error *error);

/* The index of the entry called @name, or of the only one for NULL; else a negative errno. */
int object_find_entry(const struct object *object, const char *name, struct kelp_error *error);

/* Links one entry as @type, or its own for KELP_TYPE_AUTO. -EOPNOTSUPP still gives @program. */
int object_link(struct object *object, u32 entry, enum kelp_type type,
		const struct program **program, struct kelp_error *error);

/* For listings: links an entry whatever it needs, and as raw if its type is unknown. */
int object_link_unchecked(struct object *object, u32 entry, const struct program **program,
			  struct kelp_error *error);

/* The function that starts at @pc, or NULL. */
const struct function *program_function(const struct program *program, s64 pc);

static inline bool program_orders(const struct program *program, u32 pc)
{
	return program->ordered && bitset_has(program->ordered, pc);
}

/* The source line of the instruction at @pc, or NULL. */
const struct source_line *program_line(const struct program *program, u32 pc);

/* The relocation that left the instruction at @pc unresolved, or NULL. */
const struct unresolved *program_unresolved(const struct program *program, u32 pc);
