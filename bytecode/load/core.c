/*
 * Applies CO-RE relocations. An instruction that cannot be resolved becomes a
 * call that the verifier refuses, so it matters only where it can be reached.
 */
#include "bytecode/core/core.h"

enum { WORK_PER_RELOCATION = 1 << 12 };

/* What goes into the instruction, unless there is a problem. */
struct answer {
	u64 value;
	struct place place;
	const char *problem;
};

static const char NOT_BUILT_IN[] =
	"which is not in kelp's definitions of Linux's types; give a kernel's with --btf FILE";
static const char NOT_IN_FILE[] =
	"which is neither in kelp's definitions of Linux's types nor in the file given with --btf";
static const char NO_NAME[] = "but what has no name cannot be looked up, even with --btf";
static const char AMBIGUOUS[] = "on which the types of that name in the --btf file disagree";
static const char NO_SUCH_PROPERTY[] = "but only a member has a sign and shifts";
static const char SCATTERED[] = "a bitfield that no aligned load of 8 bytes covers";
static const char OTHER_SIZE[] = "whose size differs in the target; declare it as the target does";
static const char TOO_FAR[] = "whose value in the target does not fit the instruction";

static struct answer answer_for_member(enum bpf_core_relo_kind kind, struct place place)
{
	const struct type *type = btf_resolve(place.btf, place.type);
	const u64 bitfield = place.member ? place.member->bits : 0;
	const u64 bits = bitfield ?: type->size * 8ULL;
	u64 size = type->size, offset = place.bit_offset / 8;

	if (!place.member && kind > BPF_CORE_FIELD_EXISTS)
		return (struct answer){ .problem = NO_SUCH_PROPERTY };
	/* A bitfield is loaded with the smallest aligned word, of its type's size or more. */
	for (; bitfield; size *= 2) {
		offset = place.bit_offset / 8 / size * size;
		if (place.bit_offset + bits <= (offset + size) * 8)
			break;
		if (size >= sizeof(u64))
			return (struct answer){ .problem = SCATTERED };
	}
	switch (kind) {
	case BPF_CORE_FIELD_BYTE_OFFSET:
		return (struct answer){ .value = offset };
	case BPF_CORE_FIELD_BYTE_SIZE:
		return (struct answer){ .value = size };
	case BPF_CORE_FIELD_SIGNED:
		return (struct answer){ .value = btf_is_signed(type) };
	case BPF_CORE_FIELD_LSHIFT_U64:
		return (struct answer){ .value = (u32)(64 -
						       (place.bit_offset + bits - offset * 8)) };
	default:
		return (struct answer){ .value = (u32)(64 - bits) };
	}
}

/* Programs ask whether a helper or a kind of map exists to learn whether they may use it. */
static bool enumerator_exists(struct core *core, struct place place)
{
	const char *name = btf_resolve(place.btf, place.type)->name;
	const u64 value = place.member->value;
	const bool is_helper = core_names_agree(core, name, "bpf_func_id");

	if (!is_helper && !core_names_agree(core, name, "bpf_map_type"))
		return true;
	if (place.btf != &core->built_in.btf)
		return false;
	/* The first and the last only mark the ends. */
	if (!value || *place.member->name == '_')
		return true;
	return is_helper ? helper_by_id(value) != NULL : map_kind(value)->storage != STORAGE_NONE;
}

static struct answer answer_at(struct core *core, enum bpf_core_relo_kind kind, struct place place)
{
	const struct type *type = btf_resolve(place.btf, place.type);

	switch (kind) {
	case BPF_CORE_FIELD_EXISTS:
	case BPF_CORE_TYPE_EXISTS:
	case BPF_CORE_TYPE_MATCHES:
		return (struct answer){ .value = 1 };
	case BPF_CORE_TYPE_ID_TARGET:
		return (struct answer){
			.value = core_target_id(core, (struct candidate){ place.btf, place.type })
		};
	case BPF_CORE_TYPE_SIZE:
		return (struct answer){ .value = type->size };
	case BPF_CORE_ENUMVAL_EXISTS:
		return (struct answer){ .value = enumerator_exists(core, place) };
	case BPF_CORE_ENUMVAL_VALUE:
		/* libbpf takes every value of 32 bits as signed. */
		return (struct answer){ .value = sign_extend(place.member->value,
							     type->size == 8 ? 64 : 32) };
	default:
		return answer_for_member(kind, place);
	}
}

/* Whatever is asked about a type that the target lacks, the answer is 0. */
static struct answer answer_for_absence(const struct core *core, enum bpf_core_relo_kind kind)
{
	if (kind == BPF_CORE_FIELD_EXISTS ||
	    (!core_asks_of_member(kind) && kind != BPF_CORE_ENUMVAL_VALUE))
		return (struct answer){ 0 };
	return (struct answer){ .problem =
					core->file.btf.types.count ? NOT_IN_FILE : NOT_BUILT_IN };
}

static bool is_known_by_name_only(const struct core *core, struct candidate candidate)
{
	return candidate.btf == &core->built_in.btf && !candidate.btf->types.at[candidate.id].size;
}

/*
 * The built-in types answer if they can. Those of one source that have what is asked must agree,
 * and as in libbpf the file's others are no candidates from then on.
 */
static struct answer resolve(struct core *core, const struct access *access)
{
	struct candidates *candidates = core_candidates(core, access->root);
	struct answer answer = answer_for_absence(core, access->kind);
	u32 kept = 0;

	vec_for_each(candidate, &candidates->list) {
		const bool is_built_in = candidate->btf == &core->built_in.btf;
		struct answer own;
		struct place place;

		kept += is_built_in;
		if (access->kind == BPF_CORE_TYPE_SIZE && is_known_by_name_only(core, *candidate)) {
			answer.problem = answer_for_absence(core, BPF_CORE_FIELD_BYTE_SIZE).problem;
			continue;
		}
		if (!core_follow(core, access, *candidate, &place))
			continue;
		own = answer_at(core, access->kind, place);
		own.place = place;
		if (is_built_in)
			return own;
		if (answer.place.btf &&
		    (own.value != answer.value || place.bit_offset != answer.place.bit_offset))
			own.problem = AMBIGUOUS;
		if (!answer.place.btf || !answer.problem)
			answer = own;
		candidates->list.at[kept++] = *candidate;
	}
	if (answer.place.btf)
		candidates->list.count = kept;
	return answer;
}

/* Of a load or store at @place: an array's innermost element's, and 0 for a bitfield. */
static u32 width_at(struct place place)
{
	const struct type *type = btf_resolve(place.btf, place.type);

	while (type->kind == BTF_KIND_ARRAY)
		type = btf_resolve(place.btf, type->target);
	return place.member && place.member->bits ? 0 : type->size;
}

static bool is_unsigned_at(struct place place)
{
	const struct type *type = btf_resolve(place.btf, place.type);

	return type->kind == BTF_KIND_INT && !btf_is_signed(type);
}

/* Only an unsigned number keeps its meaning in another width. */
static bool resize_access(struct insn *insn, struct place local, struct place target)
{
	static const u8 sizes[] = { SIZE_B, SIZE_H, SIZE_W, SIZE_DW };
	const u32 width = width_at(target);

	if (width == width_at(local))
		return true;
	if (!is_unsigned_at(local) || !is_unsigned_at(target) ||
	    insn_bytes(*insn) != width_at(local) || !width || width > sizeof(u64))
		return false;
	insn->code = (insn->code & ~SIZE_DW) | sizes[log2_up(width)];
	return !insn_malformed(insn, 1);
}

static bool is_memory_access(struct insn insn)
{
	return insn_class(insn) == CLASS_LDX || insn_class(insn) == CLASS_ST ||
	       insn_class(insn) == CLASS_STX;
}

static bool takes_answer(struct insn insn, enum bpf_core_relo_kind kind, u32 slots_left)
{
	if (is_memory_access(insn))
		return kind == BPF_CORE_FIELD_BYTE_OFFSET;
	if (insn.code == CODE_WIDE)
		return insn.src == WIDE_NUMBER && slots_left > 1;
	return (insn_class(insn) == CLASS_ALU32 || insn_class(insn) == CLASS_ALU64) &&
	       !insn_uses_src(insn);
}

/* Returns NULL, or the problem. */
static const char *patch(struct insn *insn, struct place local, struct answer answer)
{
	if (is_memory_access(*insn)) {
		if (answer.value > INT16_MAX)
			return TOO_FAR;
		insn->off = (s16)answer.value;
		return resize_access(insn, local, answer.place) ? NULL : OTHER_SIZE;
	}
	insn->imm = (s32)answer.value;
	if (insn->code == CODE_WIDE)
		insn[1].imm = (s32)(answer.value >> 32);
	else if (answer.value > UINT32_MAX && answer.value != (u64)(s64)insn->imm)
		return TOO_FAR;
	return NULL;
}

static void poison(struct insn *insn, u32 slots)
{
	for (u32 i = 0; i < slots; i++)
		insn[i] = (struct insn){ .code = CLASS_JMP | JMP_CALL, .src = CALL_EXTERN };
}

bool load_relocation(struct loader *loader, struct section *section, u32 slot,
		     const struct bpf_core_relo *relocation, const char *access_text)
{
	struct insn *insn = (struct insn *)section->bytes + slot;
	struct access access;
	struct answer answer = { 0 };
	struct place local;
	struct core *core;

	if (relocation->kind > BPF_CORE_TYPE_MATCHES)
		load_fail(loader, "it has a CO-RE relocation of the unknown kind %u",
			  relocation->kind);
	access.kind = relocation->kind;
	access.root = relocation->type_id;
	if (access.root >= loader->object->btf->types.count ||
	    !takes_answer(*insn, access.kind, section->size / sizeof(*insn) - slot) ||
	    !core_read_access(loader->object->btf, access_text, &access, &local))
		return false;
	if (insn->code == CODE_WIDE)
		vec_push(loader->scratch, &loader->wide_answers,
			 { (u32)(section - loader->sections.at), slot, access.root });
	if (access.kind == BPF_CORE_TYPE_ID_LOCAL) {
		vec_push(loader->arena, &loader->type_uses,
			 { (u32)(section - loader->sections.at), slot, access.root });
		return !patch(insn, local, (struct answer){ .value = access.root });
	}
	core = core_open(loader);
	core->work_left += WORK_PER_RELOCATION;
	if (*core->local->types.at[access.root].name && (!local.member || *local.member->name))
		answer = resolve(core, &access);
	else
		answer.problem = NO_NAME;
	answer.problem = answer.problem ?: patch(insn, local, answer);
	if (answer.problem) {
		vec_push(loader->arena, &section->unresolved,
			 { slot, core_describe(core, &access), answer.problem });
		poison(insn, insn_slots(*insn));
	}
	return true;
}
