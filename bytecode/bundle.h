/*
 * FORMAT_BUNDLE: programs as a loader has given them to bpf(2), with the maps and the types that
 * they use. It is a series of records, each a struct bundle_record and what its kind says, in any
 * order. Records name each other by id. The first program is the one to run.
 */
#pragma once

#include <linux/bpf.h>

#include "bytecode/abi/map_kinds.h"

/* For struct kelp_source. It is not one of kelp.h's, since only kelp itself makes bundles. */
enum { SOURCE_BUNDLE = 1 << 16 };

enum bundle_kind { BUNDLE_TYPES, BUNDLE_MAP, BUNDLE_PROGRAM, BUNDLE_KINDS };

/* That of types is followed by raw BTF. */
struct bundle_record {
	u32 kind; /* enum bundle_kind */
	u32 id;
	u32 size; /* of what follows */
};

/* Then come a struct map_slot for each of its programs, with their ids, and a constant's value. */
struct bundle_map {
	char name[BPF_OBJ_NAME_LEN];
	struct flat_shape shape, inner; /* of kind 0 unless it holds maps */
	u32 types;			/* or 0 */
	u32 key_type, value_type;
	u32 slot_count;
	u32 is_constant;
};

enum { BUNDLE_SYMBOL_SIZE = 124 };

/* An instruction that calls a function of the kernel's, or takes the address of a symbol. */
struct bundle_extern {
	u32 pc;
	char name[BUNDLE_SYMBOL_SIZE];
};

/*
 * Then come its instructions, whose wide loads have maps' ids in place of descriptors, and its
 * struct bpf_func_info, struct bpf_line_info and struct bundle_extern.
 */
struct bundle_program {
	struct clock_leads leads;
	char name[BPF_OBJ_NAME_LEN];
	char licence[32];
	u32 type; /* enum kelp_type */
	u32 has_frags;
	u32 types; /* or 0 */
	u32 insn_count, function_count, line_count, extern_count;
};

/* The name by which handles share the map with an id. No map of an object can have it. */
struct bundle_name {
	char text[sizeof("#4294967295")];
};

struct bundle_name bundle_name(u32 id);
