/*
 * CO-RE: an object says which member, type or enumerator an instruction means,
 * and the loader puts in what the target has for it. The rules are libbpf's.
 *
 * The target is kelp's own definitions of Linux's types, and for other types
 * those of a BTF file. All of this lives in the loader's scratch arena.
 */
#pragma once

#include <linux/bpf.h>

#include "bytecode/btf.h"
#include "bytecode/load/loader.h"

/* Types, with those that have a name chained by its hash. */
struct type_source {
	struct btf btf;
	u32 *first; /* by bucket */
	u32 *next;  /* by id */
	u32 mask;
};

/* A type of the target that one of the object's may stand for. */
struct candidate {
	const struct btf *btf;
	u32 id;
};

struct candidates {
	VEC(struct candidate) list; /* the built-in ones first */
	bool is_known;
};

struct core {
	struct loader *loader;
	const struct btf *local;
	struct type_source built_in, file;
	struct candidates *candidates; /* by the object's type id */
	s64 work_left;
};

/* The object's types beside those of one source. */
struct comparison {
	struct core *core;
	const struct btf *local, *target;
};

/* What a relocation asks about: a type, and the way from it to a member or an enumerator. */
struct access {
	enum bpf_core_relo_kind kind;
	u32 root;
	u32 count;
	struct access_step {
		const struct type_member
			*member; /* NULL for an index; anonymous ones are left out */
		u32 index;
	} steps[BTF_MAX_DEPTH];
};

/* Where an access leads. */
struct place {
	const struct btf *btf;
	u32 type;			  /* of what is there */
	const struct type_member *member; /* or the enumerator; NULL for a type or an element */
	u64 bit_offset;
	bool is_last; /* the member ends its structure, so it may be a flexible array */
};

/* The first call reads the built-in types, so an object that asks nothing pays nothing. */
struct core *core_open(struct loader *loader);

/* Ends the load if relocating has taken more than the object's size can justify. */
void core_spend(struct core *core, u64 work);

/* Of @name without its flavour: the last "___" and what follows. */
size_t core_name_length(const char *name);
bool core_names_agree(struct core *core, const char *a, const char *b);

/* Whether a member of the object can stand for the target's member of that name. */
bool core_members_agree(const struct comparison *types, u32 local, u32 target);

/* What bpf_core_type_exists() and bpf_core_type_matches() ask of a candidate. */
bool core_types_agree(const struct comparison *types, u32 local, u32 target);
bool core_types_match(const struct comparison *types, u32 local, u32 target);

/* The candidates for the object's type @id. The caller may narrow the list. */
struct candidates *core_candidates(struct core *core, u32 id);

/* The id of a candidate: the file's if that has the type, so that ids are the kernel's. */
u32 core_target_id(struct core *core, struct candidate candidate);

/* Reads an access string, such as "0:3:1", and follows it in the object's types. */
bool core_read_access(const struct btf *btf, const char *text, struct access *access,
		      struct place *local);

/* Whether @candidate has what @access asks about. */
bool core_follow(struct core *core, const struct access *access, struct candidate candidate,
		 struct place *place);

/* Such as "addrs.saddr in struct iphdr", in the object's arena. */
const char *core_describe(const struct core *core, const struct access *access);

static inline bool core_asks_of_member(enum bpf_core_relo_kind kind)
{
	return kind <= BPF_CORE_FIELD_RSHIFT_U64;
}

static inline bool core_asks_of_enumerator(enum bpf_core_relo_kind kind)
{
	return kind == BPF_CORE_ENUMVAL_EXISTS || kind == BPF_CORE_ENUMVAL_VALUE;
}
