/*
 * One entry and the functions that it reaches, copied into a program. They keep
 * their order, so plain assembly and bare instructions keep their numbering.
 */
#include "bytecode/code.h"

#include <stdio.h>
#include <string.h>

#include "base/bitset.h"
#include "base/error.h"
#include "bytecode/abi/helpers.h"
#include "bytecode/abi/map_kinds.h"

enum {
	MAX_LINK_WORK = 8 * MAX_INSNS, /* bounds the memory of many programs that share much code */
	MAX_MISSING = 64,
};

struct linker {
	struct object *object;
	struct arena *arena;
	struct code *code;
	const struct entry_point *entry;
	struct program *program;
	struct kelp_error *error;
	u64 *reached; /* by function */
	u32 *starts;  /* by function: where it is in the program */
};

/* Returns how many slots the functions reached from the entry have. */
static u32 mark_reached(struct linker *linker)
{
	const struct code *code = linker->code;
	VEC(u32) pending = { 0 };
	u32 slots = 0;

	if (code->is_one_program) {
		memset(linker->reached, 0xff, BITSET_WORDS(code->functions.count) * sizeof(u64));
		return code->insns.count;
	}
	bitset_add(linker->reached, linker->entry->function);
	vec_push(linker->arena, &pending, linker->entry->function);
	while (pending.count) {
		const struct function *function = &code->functions.at[vec_pop(&pending)];

		slots += function->count;
		for (u32 pc = function->start; pc < function->start + function->count; pc++) {
			const u64 target = insn_target(code->insns.at[pc], pc);
			u32 callee;

			if (!insn_names_function(code->insns.at[pc]) || target >= code->insns.count)
				continue;
			callee = code_function_at(code, target);
			if (!bitset_has(linker->reached, callee))
				vec_push(linker->arena, &pending, callee);
			bitset_add(linker->reached, callee);
		}
	}
	return slots;
}

static void add_missing(struct linker *linker, const char *what, const char *name,
			bool is_avoidable)
{
	struct program *program = linker->program;
	const size_t length = strlen(what);

	program->may_avoid_missing =
		is_avoidable && (program->may_avoid_missing || !program->missing.count);
	if (program->missing.count == MAX_MISSING)
		return;
	vec_for_each(text, &program->missing)
		if (!strncmp(*text, what, length) && !strcmp(*text + length, name))
			return;
	vec_push(linker->arena, &program->missing, arena_printf(linker->arena, "%s%s", what, name));
}

static void copy_lines(struct linker *linker, const struct function *function, u32 start)
{
	const struct code *code = linker->code;
	struct program *program = linker->program;
	u32 at = vec_partition(line, &code->lines, line->pc < function->start);

	/* Line 0 ends the previous function's last line. */
	if (program->lines.count &&
	    (at == code->lines.count || code->lines.at[at].pc != function->start))
		vec_push(linker->arena, &program->lines, { .pc = start, .file = "", .text = "" });
	for (; at < code->lines.count && code->lines.at[at].pc - function->start < function->count;
	     at++) {
		vec_push(linker->arena, &program->lines, code->lines.at[at]);
		vec_last(&program->lines).pc += start - function->start;
	}
}

static void copy_unresolved(struct linker *linker, const struct function *function, u32 start)
{
	const struct code *code = linker->code;
	struct program *program = linker->program;

	for (u32 at = vec_partition(item, &code->unresolved, item->pc < function->start);
	     at < code->unresolved.count &&
	     code->unresolved.at[at].pc - function->start < function->count;
	     at++) {
		vec_push(linker->arena, &program->unresolved, code->unresolved.at[at]);
		vec_last(&program->unresolved).pc += start - function->start;
	}
}

static bool is_met(const struct object *object, const struct need *need)
{
	for (u32 i = 0; need->is_setting && i < object->globals.count; i++)
		if (!strcmp(object->globals.at[i].name, need->name))
			return !object->globals.at[i].lacks_value;
	return need->is_lifted;
}

static void copy_function(struct linker *linker, u32 index)
{
	const struct code *code = linker->code;
	const struct function *function = &code->functions.at[index];
	struct program *program = linker->program;
	const u32 start = program->insns.count;

	linker->starts[index] = start;
	memcpy(program->insns.at + start, code->insns.at + function->start,
	       function->count * sizeof(struct insn));
	program->insns.count += function->count;
	vec_push(linker->arena, &program->functions, *function);
	vec_last(&program->functions).start = start;
	copy_lines(linker, function, start);
	copy_unresolved(linker, function, start);
	for (u32 at = vec_partition(need, &code->needs, need->pc < function->start);
	     at < code->needs.count && code->needs.at[at].pc - function->start < function->count;
	     at++)
		if (!is_met(linker->object, &code->needs.at[at]))
			add_missing(linker, code->needs.at[at].what, code->needs.at[at].name,
				    code->needs.at[at].is_avoidable);
}

/* A call that led outside the object's code leads as far outside the program. */
static void retarget_calls(struct linker *linker, u32 index)
{
	const struct code *code = linker->code;
	const struct function *function = &code->functions.at[index];

	for (u32 slot = 0; slot < function->count; slot++) {
		const u32 pc = linker->starts[index] + slot;
		struct insn *insn = &linker->program->insns.at[pc];
		s64 target = insn_target(*insn, function->start + slot);

		if (!insn_names_function(*insn))
			continue;
		if (target >= code->insns.count) {
			target -= code->insns.count - linker->program->insns.count;
		} else if (target >= 0) {
			const u32 callee = code_function_at(code, target);

			target += (s64)linker->starts[callee] - code->functions.at[callee].start;
		}
		insn->imm = (s32)MAX(MIN(target - pc - 1, INT32_MAX), INT32_MIN);
	}
}

static void check_map_kind(struct linker *linker, const struct map_def *map)
{
	const struct map_kind *kind = map_kind(map->kind);
	char name[64];

	if (kind->storage != STORAGE_NONE)
		return;
	snprintf(name, sizeof(name), "%s (%u)", kind->name, map->kind);
	add_missing(linker, "map kind ", name, false);
}

/* A helper number that the kernel lacks too is the verifier's to refuse. */
static void list_helpers_and_maps(struct linker *linker)
{
	const struct object *object = linker->object;
	struct program *program = linker->program;
	u64 used[BITSET_WORDS(MAX_MAPS)] = { 0 };

	vec_for_each(insn, &program->insns) {
		if (insn_calls_helper(*insn) && !helper_by_id(insn->imm) && helper_name(insn->imm))
			add_missing(linker, "helper bpf_", helper_name(insn->imm), true);
		if (insn_names_map(*insn) && (u32)insn->imm < object->maps.count)
			bitset_add(used, insn->imm);
	}
	for (u32 map = 0; map < object->maps.count; map++) {
		if (!bitset_has(used, map))
			continue;
		vec_push(linker->arena, &program->maps, map);
		check_map_kind(linker, &object->maps.at[map]);
		if (object->maps.at[map].inner)
			check_map_kind(linker, object->maps.at[map].inner);
	}
}

static void note_ordered_accesses(struct arena *arena, struct program *program)
{
	for (u32 pc = 0; pc < program->insns.count; pc++) {
		if (!insn_is_ordered(program->insns.at[pc]))
			continue;
		if (!program->ordered)
			program->ordered =
				arena_new(arena, u64, BITSET_WORDS(program->insns.count));
		bitset_add(program->ordered, pc);
	}
}

static int link_entry(void *arg)
{
	struct linker *linker = arg;
	struct code *code = linker->code;
	const u32 functions = code->functions.count;
	struct program *program;

	if (code->link_work > MAX_LINK_WORK)
		return error_limit(linker->error,
				   "%s: its linked programs have more than %d instructions in all",
				   linker->object->name, MAX_LINK_WORK);
	program = linker->program = arena_new(linker->arena, struct program, 1);
	program->object = linker->object;
	program->name = linker->entry->name;
	linker->reached = arena_new(linker->arena, u64, BITSET_WORDS(functions));
	linker->starts = arena_new(linker->arena, u32, functions);
	program->insns.capacity = mark_reached(linker);
	program->insns.at = arena_new(linker->arena, struct insn, program->insns.capacity);
	code->link_work += program->insns.capacity + functions;

	copy_function(linker, linker->entry->function);
	for (u32 i = 0; i < functions; i++)
		if (bitset_has(linker->reached, i) && i != linker->entry->function)
			copy_function(linker, i);
	for (u32 i = 0; i < functions; i++)
		if (bitset_has(linker->reached, i))
			retarget_calls(linker, i);
	list_helpers_and_maps(linker);
	note_ordered_accesses(linker->arena, program);
	return 0;
}

static int link_as(struct object *object, u32 entry, enum kelp_type type,
		   const struct program **program, struct kelp_error *error)
{
	struct linker linker = {
		.object = object, .arena = &object->arena, .code = object->code, .error = error
	};
	int err;

	if (entry >= object->entries.count)
		return error_input(error, "%s has no program number %u", object->name, entry);
	if ((u32)type > KELP_TYPE_CLASSIC)
		return error_input(error, "%s: unknown program type %u", object->name, type);
	linker.entry = &object->entries.at[entry];
	if (linker.entry->is_flow && type && type != KELP_TYPE_XDP)
		return error_input(error, "%s: '%s' is a flow program, so its type can only be xdp",
				   object->name, linker.entry->name);
	err = arena_try(&object->arena, link_entry, &linker, error);
	if (err)
		return err;
	linker.program->entry = entry;
	linker.program->type = type ?: linker.entry->type ?: KELP_TYPE_RAW;
	linker.program->is_flow = linker.entry->is_flow;
	linker.program->may_avoid_missing &=
		type || (linker.entry->type && !linker.entry->foreign_type);
	*program = linker.program;
	return 0;
}

int object_link_unchecked(struct object *object, u32 entry, const struct program **program,
			  struct kelp_error *error)
{
	return link_as(object, entry, KELP_TYPE_AUTO, program, error);
}

static int refuse_missing(const struct program *program, const char *foreign_type,
			  struct kelp_error *error)
{
	const int code = error_unsupported(
		error, "%s: program %s needs what kelp does not support:", program->object->name,
		program->name);

	if (foreign_type)
		error_append(error, "\n  program type %s", foreign_type);
	vec_for_each(text, &program->missing)
		error_append(error, "\n  %s", *text);
	if (program->missing.count == MAX_MISSING)
		error_append(error, "\n  (the list stops at %d)", MAX_MISSING);
	return code;
}

/* To the verifier they are plain. An engine that shares state finds them in program->ordered. */
static void relax_ordered_accesses(const struct program *program)
{
	vec_for_each(insn, &program->insns) {
		if (!insn_is_ordered(*insn))
			continue;
		insn->code = (insn_is_load_acquire(*insn) ? CLASS_LDX : CLASS_STX) | MODE_MEM |
			     (insn->code & SIZE_DW);
		insn->imm = 0;
	}
}

int object_link(struct object *object, u32 entry, enum kelp_type type,
		const struct program **program, struct kelp_error *error)
{
	const int err = link_as(object, entry, type, program, error);
	const struct entry_point *listed;
	const char *foreign_type;

	if (err)
		return err;
	relax_ordered_accesses(*program);
	listed = &object->entries.at[entry];
	foreign_type = type == KELP_TYPE_AUTO ? listed->foreign_type : NULL;
	if (foreign_type || (*program)->missing.count)
		return refuse_missing(*program, foreign_type, error);
	if (type == KELP_TYPE_AUTO && listed->type == KELP_TYPE_AUTO)
		return error_input(
			error,
			"%s: neither its section name (%s) nor the BTF of its argument gives the type of program %s; "
			"say it with --type xdp, tc, socket or raw",
			object->name, listed->section, listed->name);
	return 0;
}
