#include "bytecode/inspect/listing.h"

#include <inttypes.h>
#include <string.h>

#include "base/bitset.h"
#include "bytecode/asm/assembler.h"
#include "bytecode/abi/context.h"
#include "bytecode/abi/externs.h"
#include "bytecode/abi/map_kinds.h"

struct lister {
	const struct program *program;
	const struct object *object;
	FILE *out;
	struct arena arena;
	u64 *starts;  /* the slots where an instruction starts */
	u64 *targets; /* those of them that a jump leads to */
};

static void print_name(const struct lister *lister, const char *before, const char *name,
		       const char *after)
{
	struct operand_value scanned;
	const char *end = name;
	const char *quote = scan_name(&end, &scanned) && !*end ? "" : "\"";

	fprintf(lister->out, "%s%s%s%s%s", before, quote, name, quote, after);
}

static void list_shape(const struct lister *lister, const char *directive,
		       const struct map_def *def)
{
	const char *kind = map_kind(def->kind)->name;

	print_name(lister, directive, def->name, ", ");
	if (strcmp(kind, map_kind(0)->name) != 0)
		fputs(kind, lister->out);
	else
		fprintf(lister->out, "%u", def->kind);
	fprintf(lister->out, ", key=%u, value=%u, entries=%u", def->key_size, def->value_size,
		def->max_entries);
	if (def->flags)
		fprintf(lister->out, ", flags=%#x", def->flags);
	if (def->lock_offset >= 0)
		fprintf(lister->out, ", lock=%d", def->lock_offset);
	if (def->has_timer)
		fprintf(lister->out, ", timer=%u", def->timer_offset);
	if (def->extra)
		fprintf(lister->out, ", extra=%u", def->extra);
}

/* Other programs are not in the listing, so slots that hold them are comments. */
static void list_map(const struct lister *lister, const struct map_def *def)
{
	if (def->inner) {
		list_shape(lister, ".shape ", def->inner);
		fputc('\n', lister->out);
	}
	list_shape(lister, ".map ", def);
	if (def->inner)
		print_name(lister, ", inner=", def->inner->name, "");
	fputc('\n', lister->out);
	vec_for_each(slot, &def->slots) {
		const char *target = map_def_holds_maps(def) ?
					     lister->object->maps.at[slot->target].name :
					     lister->object->entries.at[slot->target].name;

		print_name(lister,
			   map_def_holds_maps(def) || target == lister->program->name ? ".slot " :
											"# .slot ",
			   def->name, ", ");
		fprintf(lister->out, "%u", slot->key);
		print_name(lister, ", ", target, "\n");
	}
}

static void list_refs(const struct lister *lister, const char *directive, const char *owner,
		      const ref_layout *refs)
{
	vec_for_each(run, refs) {
		print_name(lister, directive, owner, ", ");
		fprintf(lister->out, "%u", run->offset);
		print_name(lister, ", ", lister->object->classes.at[run->class_id].name, "");
		if (run->count > 1)
			fprintf(lister->out, ", %u", run->count);
		fputc('\n', lister->out);
	}
}

/* Instructions name a class by its id, which the order keeps. */
static void list_classes(const struct lister *lister)
{
	for (u32 id = CLS_FIRST_DECLARED; id < lister->object->classes.count; id++) {
		const struct class_def *def = &lister->object->classes.at[id];

		print_name(lister, ".class ", def->name, ", ");
		fprintf(lister->out, "%u # id %u\n", def->size, id);
		list_refs(lister, ".ref ", def->name, &def->refs);
	}
	vec_for_each(map, &lister->object->maps)
		list_refs(lister, ".root ", map->name, &map->refs);
}

static void list_bytes(const struct lister *lister, const u8 *bytes, u32 begin, u32 end)
{
	enum { ROW = 16 };

	while (begin < end) {
		u32 zeros = bytes ? 0 : end - begin;

		while (begin + zeros < end && !bytes[begin + zeros])
			zeros++;
		if (zeros >= MIN(ROW, end - begin)) {
			fprintf(lister->out, "\t.zero %u\n", zeros);
			begin += zeros;
			continue;
		}
		for (u32 i = 0; i < ROW && begin < end; i++)
			fprintf(lister->out, "%s0x%02x", i ? ", " : "\t.byte ", bytes[begin++]);
		fputc('\n', lister->out);
	}
}

/* Globals are sorted by section and offset. This counts those that start at or before a place. */
static u32 globals_through(const struct object *object, u32 map, s64 offset)
{
	return vec_partition(global, &object->globals,
			     global->map < map || (global->map == map && global->offset <= offset));
}

/* A section with a name of its own must say that it is data, in case this program uses none. */
static const char *section_flags(const struct map_def *def)
{
	if (names_data_section(def->name))
		return "\n";
	return def->is_constant ? ", \"d\"\n" : ", \"dw\"\n";
}

static void list_data(const struct lister *lister, u32 map)
{
	const struct object *object = lister->object;
	const struct map_def *def = &object->maps.at[map];
	u32 listed = 0;

	print_name(lister, "\n.section ", def->name, section_flags(def));
	fprintf(lister->out, ".Ldata%u:\n", map);
	for (u32 i = globals_through(object, map, -1);
	     i < object->globals.count && object->globals.at[i].map == map; i++) {
		const struct global *global = &object->globals.at[i];

		list_bytes(lister, def->initial, listed, global->offset);
		listed = global->offset;
		print_name(lister, "", global->name, ":\n");
		print_name(lister, "\t.size ", global->name, ", ");
		fprintf(lister->out, "%u\n", global->size);
	}
	list_bytes(lister, def->initial, listed, def->value_size);
}

static void print_data_address(const struct lister *lister, u32 map, s32 offset)
{
	const u32 through = globals_through(lister->object, map, offset);
	const struct global *global = through ? &lister->object->globals.at[through - 1] : NULL;

	if (global && global->map == map && offset - global->offset < global->size) {
		print_name(lister, "", global->name, "");
		offset -= (s32)global->offset;
	} else {
		fprintf(lister->out, ".Ldata%u", map);
	}
	if (offset)
		fprintf(lister->out, "%+d", offset);
}

static bool print_map_load(const struct lister *lister, const struct insn *insn)
{
	const u32 map = insn->imm;

	if (map >= lister->object->maps.count ||
	    lister->object->maps.at[map].is_section != (insn->src == WIDE_MAP_VALUE))
		return false;
	fprintf(lister->out, "r%d = ", insn->dst);
	if (insn->src == WIDE_MAP)
		print_name(lister, "", lister->object->maps.at[map].name, "");
	else
		print_data_address(lister, map, insn[1].imm);
	fputs(" ll", lister->out);
	return true;
}

static bool print_function_use(const struct lister *lister, struct insn insn, s64 target)
{
	const struct function *function = program_function(lister->program, target);

	if (!function)
		return false;
	if (insn.code == CODE_WIDE)
		fprintf(lister->out, "r%d = ", insn.dst);
	print_name(lister, insn.code == CODE_WIDE ? "" : "call ", function->name,
		   insn.code == CODE_WIDE ? " ll" : "");
	return true;
}

static void print_insn(const struct lister *lister, u32 pc)
{
	const struct insn *insn = &lister->program->insns.at[pc];
	const u64 target = insn_target(*insn, pc);
	char text[INSN_TEXT_SIZE];

	if ((insn_names_map(*insn) && print_map_load(lister, insn)) ||
	    (insn_names_function(*insn) && print_function_use(lister, *insn, (s64)target)))
		return;
	insn_print(insn, text);
	if (insn_branches(*insn) && target < lister->program->insns.count &&
	    bitset_has(lister->starts, target))
		fprintf(lister->out, "%.*s .L%" PRIu64, (int)(strrchr(text, ' ') - text), text,
			target);
	else if (insn->src == CALL_EXTERN && helper_called_by(*insn))
		fprintf(lister->out, "call %s%s", helper_called_by(*insn)->prefix,
			helper_called_by(*insn)->name);
	else if (program_unresolved(lister->program, pc))
		fprintf(lister->out, "%s # unresolved: %s", text,
			program_unresolved(lister->program, pc)->subject);
	else if (insn_calls_helper(*insn) && helper_name(insn->imm))
		fprintf(lister->out, "%s # bpf_%s", text, helper_name(insn->imm));
	else
		fputs(text, lister->out);
}

static void print_bits(const struct lister *lister, u32 pc, u32 slots)
{
	for (u32 i = 0; i < slots; i++) {
		u64 bits;

		memcpy(&bits, &lister->program->insns.at[pc + i], sizeof(bits));
		fprintf(lister->out, "%s 0x%016" PRIx64, i ? "," : ".quad", bits);
	}
}

/* Lists the instruction at @pc, which has @available slots left in its function. */
static void list_insn(const struct lister *lister, u32 pc, u32 available)
{
	const struct insn *insn = &lister->program->insns.at[pc];
	const char *fault = insn_malformed(insn, available);

	if (bitset_has(lister->targets, pc))
		fprintf(lister->out, ".L%u:\n", pc);
	fprintf(lister->out, "%6u:\t", pc);
	if (fault) {
		print_bits(lister, pc, MIN(insn_slots(*insn), available));
		fprintf(lister->out, " # %s", fault);
	} else {
		print_insn(lister, pc);
	}
	fputc('\n', lister->out);
}

static void list_function(const struct lister *lister, const struct function *function)
{
	const struct source_line *shown = NULL;

	print_name(lister, function->start ? "\n" : "", function->name, ":\n");
	for (u32 pc = function->start; pc < function->start + function->count; pc++) {
		const struct source_line *line = program_line(lister->program, pc);

		if (!bitset_has(lister->starts, pc))
			continue;
		if (line && lister->object->format == FORMAT_ELF &&
		    (!shown || shown->line != line->line || shown->file != line->file)) {
			fprintf(lister->out, "# %s:%u: %s\n", basename(line->file), line->line,
				skip_space(line->text));
			shown = line;
		}
		list_insn(lister, pc, function->start + function->count - pc);
	}
}

static void find_labels(struct lister *lister)
{
	const struct program *program = lister->program;

	lister->starts = arena_new(&lister->arena, u64, BITSET_WORDS(program->insns.count));
	lister->targets = arena_new(&lister->arena, u64, BITSET_WORDS(program->insns.count));
	for (u32 pc = 0; pc < program->insns.count; pc += insn_slots(program->insns.at[pc])) {
		const u64 target = insn_target(program->insns.at[pc], pc);

		bitset_add(lister->starts, pc);
		if (insn_branches(program->insns.at[pc]) && target < program->insns.count)
			bitset_add(lister->targets, target);
	}
}

static int list(void *arg)
{
	struct lister *lister = arg;
	const struct program *program = lister->program;

	find_labels(lister);
	list_classes(lister);
	for (u32 map = 0; map < lister->object->maps.count; map++) {
		if (lister->object->maps.at[map].is_section)
			list_data(lister, map);
		else
			list_map(lister, &lister->object->maps.at[map]);
	}
	if (lister->object->maps.count)
		fputc('\n', lister->out);
	if (program->is_flow)
		fputs(".section " FLOW_SECTION "\n", lister->out);
	else if (program_type(program->type)->context_name)
		fprintf(lister->out, ".section %s\n", program_type(program->type)->name);
	else if (lister->object->maps.count)
		fputs(".text\n", lister->out);
	vec_for_each(function, &program->functions)
		list_function(lister, function);
	return 0;
}

int program_list(const struct program *program, FILE *out, struct kelp_error *error)
{
	struct lister lister = { .program = program, .object = program->object, .out = out };
	const int err = arena_try(&lister.arena, list, &lister, error);

	arena_release(&lister.arena);
	return err;
}
