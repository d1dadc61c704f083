/* What Linux refuses by a look at the instructions and the maps, before it follows any path. */
#include <linux/bpf.h>

#include "bytecode/abi/context.h"
#include "bytecode/abi/externs.h"
#include "bytecode/abi/map_kinds.h"
#include "verifier/linux/prototype.h"

enum {
	LINUX_MAX_INSNS = 1000000,
	LINUX_MAX_FUNCTIONS = 256,
	LINUX_MAX_MAPS = 64,
	LINUX_MAX_PER_CPU_VALUE = 32 << 10,
	LINUX_MAX_HASH_ELEMENT = 4 << 20,
};

bool linux_has(const struct helper *helper)
{
	return !(helper->flags & HELPER_OF_HOST) && !strcmp(helper->prefix, "bpf_");
}

bool licence_is_gpl(const struct object *object)
{
	static const char *const compatible[] = {
		"GPL",		"GPL v2",	"GPL and additional rights",
		"Dual BSD/GPL", "Dual MIT/GPL", "Dual MPL/GPL",
	};

	for (size_t i = 0; object->licence && i < ARRAY_SIZE(compatible); i++)
		if (!strcmp(object->licence, compatible[i]))
			return true;
	return !object->licence;
}

/* Other formats may get theirs from a loader. */
static bool lacks_btf(const struct object *object)
{
	return object->format == FORMAT_ELF && !object->btf;
}

static void review_type(struct review *review)
{
	const struct program *program = review->program;

	if (program->is_flow)
		name_liberty(review, 0, LIBERTY_PROGRAM_TYPE, "Linux has no flow programs");
	else if (!program_type(program->type)->context_name)
		name_liberty(review, 0, LIBERTY_PROGRAM_TYPE, "Linux has no programs of type %s",
			     program_type(program->type)->name);
}

static void review_count(struct review *review, const char *things, u32 count, u32 most)
{
	if (count > most)
		name_liberty(review, 0, LIBERTY_TOO_MANY, "the program has %u %s; Linux allows %u",
			     count, things, most);
}

/* Why Linux would not make the map, or NULL. */
static const char *map_fault(const struct map_def *def)
{
	const struct map_kind *kind = map_kind(def->kind);

	if (kind->traits & MAP_OF_STRINGS)
		return "is a set of strings, which Linux lacks";
	if (kind->storage == STORAGE_TRIE && !(def->flags & BPF_F_NO_PREALLOC))
		return "is a trie without BPF_F_NO_PREALLOC, which Linux demands";
	if (kind->traits & MAP_PER_CPU && def->value_size > LINUX_MAX_PER_CPU_VALUE)
		return "has per-CPU values over Linux's 32 KiB";
	if (kind->storage == STORAGE_HASH &&
	    (u64)def->key_size + def->value_size >= LINUX_MAX_HASH_ELEMENT)
		return "has elements that reach Linux's limit of 4 MiB";
	if (def->lock_offset >= 0 && def->kind != BPF_MAP_TYPE_ARRAY &&
	    def->kind != BPF_MAP_TYPE_HASH)
		return "has a lock, which Linux allows only in a plain array or hash";
	return def->inner ? map_fault(def->inner) : NULL;
}

static void review_map(struct review *review, u32 pc, const struct map_def *def)
{
	const char *fault = map_fault(def);

	if (fault)
		name_liberty(review, pc, LIBERTY_MAP, "map '%s' %s", def->name, fault);
	if (def->lock_offset >= 0 && review->program->type == KELP_TYPE_SOCKET)
		name_liberty(review, pc, LIBERTY_MAP,
			     "map '%s' has a lock, which Linux denies to socket filters",
			     def->name);
}

/* A loader must find every function that is called by name, whether the call can run or not. */
static void review_extern(struct review *review, u32 pc, const struct helper *helper)
{
	const bool is_own = helper->flags & HELPER_OF_HOST || !strcmp(helper->prefix, "kelp_");

	if (!linux_has(helper))
		name_liberty(review, pc, is_own ? LIBERTY_OWN_FUNCTION : LIBERTY_LIBRARY_FUNCTION,
			     "calls %s%s(), which Linux lacks", helper->prefix, helper->name);
	else if (!licence_is_gpl(review->program->object))
		name_liberty(review, pc, LIBERTY_LICENCE,
			     "calls %s%s(), which Linux keeps for programs under the GPL",
			     helper->prefix, helper->name);
}

static void review_callback(struct review *review, u32 pc, const struct function *callback)
{
	if (lacks_btf(review->program->object))
		name_liberty(review, pc, LIBERTY_NO_BTF, "Linux needs BTF for a callback");
	else if (callback->is_global)
		name_liberty(review, pc, LIBERTY_PROTOTYPE,
			     "Linux wants the callback %s() to be static", callback->name);
}

/* A legacy load or a tail call, either of which may end the function with a result. */
static void review_early_exit(struct review *review, u32 pc, const struct function *function)
{
	const struct object *object = review->program->object;

	if (lacks_btf(object))
		name_liberty(review, pc, LIBERTY_NO_BTF,
			     "Linux needs BTF for this outside the program's own function");
	else if (function->declaration && !returns_number(object, function))
		name_liberty(review, pc, LIBERTY_PROTOTYPE,
			     "Linux allows this only in a function that returns an integer");
}

static bool may_exit_early(struct insn insn)
{
	const struct helper *helper = helper_called_by(insn);

	return helper ? helper->form == FORM_TAIL_CALL :
			insn_class(insn) == CLASS_LD && insn.code != CODE_WIDE;
}

static void review_insn(struct review *review, u32 pc, const struct function *function)
{
	const struct object *object = review->program->object;
	const struct insn insn = review->program->insns.at[pc];

	if (insn.code == CODE_CALLX)
		name_liberty(review, pc, LIBERTY_INDIRECT_CALL,
			     "calls through a register, which Linux cannot");
	else if (insn_calls_extern(insn) && object_helper_called_by(object, insn))
		review_extern(review, pc, object_helper_called_by(object, insn));
	else if (insn_names_map(insn))
		review_map(review, pc, &object->maps.at[insn.imm]);
	else if (insn.code == CODE_WIDE && insn_names_function(insn))
		review_callback(review, pc,
				program_function(review->program, insn_target(insn, pc)));
	else if (function->start && may_exit_early(insn))
		review_early_exit(review, pc, function);
}

static void review_function(struct review *review, const struct function *function)
{
	if (function->had_jump_table)
		name_liberty(review, function->start, LIBERTY_JUMP_TABLE,
			     "%s() jumps through a register, which Linux 6.18 cannot",
			     function->name);
	if (function->had_wide_convention)
		name_liberty(review, function->start, LIBERTY_CONVENTION,
			     "%s() has more than Linux's five arguments, or a result of 16 bytes",
			     function->name);
	for_each_insn(pc, review->program, function)
		review_insn(review, pc, function);
}

/* Both ways of every jump count, whatever it compares. */
static const u64 *find_reachable(struct review *review)
{
	const struct program *program = review->program;
	u64 *reached = arena_new(&review->arena, u64, BITSET_WORDS(program->insns.count));
	VEC(u32) pending = { 0 };

	vec_push(&review->arena, &pending, 0);
	while (pending.count) {
		const u32 pc = vec_pop(&pending);
		struct insn insn;

		if (pc >= program->insns.count || bitset_has(reached, pc))
			continue;
		bitset_add(reached, pc);
		insn = program->insns.at[pc];
		if (insn_branches(insn) || insn_names_function(insn))
			vec_push(&review->arena, &pending, (u32)insn_target(insn, pc));
		if (!insn_is_jump_class(insn) ||
		    (insn_op(insn) != JMP_JA && insn_op(insn) != JMP_EXIT))
			vec_push(&review->arena, &pending, pc + insn_slots(insn));
	}
	return reached;
}

static void review_reach(struct review *review, const u64 *reached, const struct function *function)
{
	bool was_reached = true;

	for_each_insn(pc, review->program, function) {
		if (was_reached && !bitset_has(reached, pc))
			name_liberty(review, pc, LIBERTY_UNREACHABLE,
				     "no jump leads here, and Linux allows no such code");
		was_reached = bitset_has(reached, pc);
	}
}

bool review_shape(struct review *review)
{
	const struct program *program = review->program;
	const u64 *reached = find_reachable(review);
	bool is_rewritten = false;

	review_type(review);
	review_count(review, "instructions", program->insns.count, LINUX_MAX_INSNS);
	review_count(review, "functions", program->functions.count, LINUX_MAX_FUNCTIONS);
	review_count(review, "maps and data sections", program->maps.count, LINUX_MAX_MAPS);
	if (review->facts->liberties.count)
		return false;
	vec_for_each(function, &program->functions) {
		review_function(review, function);
		is_rewritten |= function->had_jump_table || function->had_wide_convention;
		if (!function->had_jump_table)
			review_reach(review, reached, function);
	}
	return !is_rewritten;
}
