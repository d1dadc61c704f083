#include "runtime/trace.h"

#include <inttypes.h>
#include <string.h>

#include "bytecode/abi/map_kinds.h"
#include "runtime/coverage/places.h"

enum {
	MAX_STEPS = 10000,
	MAX_BYTES_SHOWN = 512,
};

/* Counts a line of output, and says whether to write it. */
static bool begin_step(struct trace *trace)
{
	return trace->steps++ < MAX_STEPS;
}

/* Names and source text come from the object, and must not drive a terminal. */
static void put_text(FILE *out, const char *text)
{
	for (; *text; text++) {
		if (*text == '\t')
			fputc(' ', out);
		else if (*text >= ' ' && *text <= '~')
			fputc(*text, out);
		else
			fprintf(out, "\\x%02x", (u8)*text);
	}
}

static void put_bytes(FILE *out, const char *label, const u8 *bytes, u32 size)
{
	fputs(label, out);
	for (u32 i = 0; i < MIN(size, MAX_BYTES_SHOWN); i++)
		fprintf(out, "%02x", bytes[i]);
	if (size > MAX_BYTES_SHOWN)
		fputs("...", out);
}

static void put_line(FILE *out, const struct source_line *line)
{
	const char *slash = strrchr(line->file, '/');

	put_text(out, slash ? slash + 1 : line->file);
	fprintf(out, ":%u: ", line->line);
	put_text(out, line->text + strspn(line->text, " \t"));
	fputc('\n', out);
}

static bool is_new_line(const struct source_line *line, const struct source_line *last)
{
	/* Line 0 marks code that belongs to no line. */
	return line && line->line &&
	       (!last || line->line != last->line || strcmp(line->file, last->file) != 0);
}

static void show_program(struct trace *trace, const struct program *program)
{
	if (program != trace->program && begin_step(trace)) {
		fputs("program ", trace->out);
		put_text(trace->out, program->name);
		fputc('\n', trace->out);
	}
	trace->program = program;
}

static void show_line(struct trace *trace, const struct source_line *line)
{
	if (!is_new_line(line, trace->line))
		return;
	trace->line = line;
	if (begin_step(trace))
		put_line(trace->out, line);
}

void trace_step(struct trace *trace, const struct program *program, u32 pc)
{
	const struct atlas *atlas = trace->instance->atlas;

	show_program(trace, program);
	show_line(trace, atlas->places.at[atlas_places_of(atlas, program)[pc]].line);
}

void trace_guard(struct trace *trace, const struct program *program, u32 pc)
{
	show_program(trace, program);
	show_line(trace, program_line(program, pc));
}

void trace_branch(struct trace *trace, u32 pc, const struct insn_facts *facts, u64 a, u64 b,
		  bool is_taken)
{
	const struct insn *insn = &trace->program->insns.at[pc];
	const u64 mask = low_mask(insn_class(*insn) == CLASS_JMP ? 64 : 32);
	char text[INSN_TEXT_SIZE];

	if (!begin_step(trace))
		return;
	fprintf(trace->out, "%8u: %s: %s", pc, insn_print(insn, text),
		is_taken ? "taken" : "not taken");
	/* Only operands that are proved small are sure not to be addresses. */
	if ((facts->flags & (FACT_FITS_U32 | FACT_FITS_S32)) && !(facts->flags & FACT_POINTERS))
		fprintf(trace->out, " (%#" PRIx64 " against %#" PRIx64 ")", a & mask, b & mask);
	fputc('\n', trace->out);
}

/* The bytes of a reference are an address. */
static bool shows_values(const struct map *map)
{
	return !map->area;
}

/* Returns the map among the arguments, if there is one. */
static const struct map *put_map_arguments(FILE *out, const struct helper *helper, const u64 *args)
{
	const struct map *map = NULL;

	for (u32 i = 0; i < ARG_COUNT; i++) {
		if (helper->args[i] == ARG_MAP) {
			map = as_pointer(args[i]);
			put_text(out, map->def->name);
		} else if (map && helper->args[i] == ARG_KEY) {
			put_bytes(out, ", key ", as_pointer(args[i]), map->def->key_size);
		} else if (map && helper->args[i] == ARG_VALUE && shows_values(map)) {
			put_bytes(out, ", value ", as_pointer(args[i]), map->def->value_size);
		} else if (map && helper->form == FORM_TAIL_CALL) {
			fprintf(out, ", index %u", (u32)args[i]);
			break;
		}
	}
	return map;
}

static void put_hit(FILE *out, const struct map *map, const void *found)
{
	if (map_kind(map->def->kind)->content == CONTENT_MAP) {
		fputs(": hit, map ", out);
		put_text(out, ((const struct map *)found)->def->name);
	} else if (!shows_values(map)) {
		fputs(": hit", out);
	} else {
		put_bytes(out, ": hit, value ", found, map->def->value_size);
	}
}

/* Only one that has failed comes back to be shown. */
static const char *tail_call_failure(const struct instance *instance, const struct map *map,
				     u32 index)
{
	if (index >= map->def->max_entries)
		return ": past the last slot";
	return instance->state.tail_calls == MAX_TAIL_CALLS ? ": too many tail calls" :
							      ": empty slot";
}

void trace_helper(struct trace *trace, u32 pc, const struct helper *helper, const u64 *regs)
{
	FILE *out = trace->out;
	const struct map *map;

	if (!begin_step(trace))
		return;
	fprintf(out, "%8u: %s%s(", pc, helper->prefix, helper->name);
	map = put_map_arguments(out, helper, &regs[1]);
	fputc(')', out);
	if (map && helper->form == FORM_TAIL_CALL)
		fputs(tail_call_failure(trace->instance, map, (u32)regs[3]), out);
	else if (helper->result == RESULT_NUMBER)
		fprintf(out, " = %" PRId64, (s64)regs[0]);
	else if (helper->result == RESULT_POINTER_OR_NULL && helper->map & MAP_OF_RECORDS)
		fputs(regs[0] ? ": reserved" : ": full", out);
	else if (!map && helper->result != RESULT_NONE && !regs[0])
		fputs(": nil", out);
	else if (map && regs[0] && helper->result == RESULT_VALUE_OR_NULL)
		put_hit(out, map, as_pointer(regs[0]));
	else if (map)
		fputs(regs[0] ? ": hit" : ": miss", out);
	fputc('\n', out);
}

void trace_end(const struct trace *trace, const struct kelp_packet *packet, u32 verdict)
{
	if (trace->steps > MAX_STEPS)
		fprintf(trace->out, "... and %" PRIu64 " more steps\n", trace->steps - MAX_STEPS);
	if (packet->status == KELP_STATUS_OUT_OF_FUEL)
		fputs("out of fuel\n", trace->out);
	else if (packet->status == KELP_STATUS_GUARD)
		fputs("stopped by a guard\n", trace->out);
	else if (packet->status == KELP_STATUS_BAD_LENGTH)
		fputs("not run: bad length\n", trace->out);
	fprintf(trace->out, "verdict %u\n", verdict);
}
