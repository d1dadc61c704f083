/* Cutting functions into places, and giving those their lines. */
#include "runtime/coverage/places.h"

#include "runtime/coverage/marks.h"

/* How far back in a block the other pieces of a statement are looked for. */
enum { MOST_INTERLEAVED = 16 };

struct charter {
	struct atlas *atlas;
	struct arena scratch;
	struct kelp_error *error;
	const struct program *program;
	const struct function *function;
	struct marked marked;
	u32 block;			 /* the first place of the current one */
	const struct source_line *entry; /* NULL if control can come here without its start */
	bool is_entry_proved;
};

static void mark_blocks(const struct charter *charter)
{
	const struct marked *marked = &charter->marked;
	const u32 start = charter->function->start;

	marked->marks[0] = marked->marks[marked->count] = MARK_BLOCK;
	for (u32 at = 0; at < marked->count; at += insn_slots(marked->insns[at])) {
		const struct insn insn = marked->insns[at];
		const u64 target = insn_target(insn, at);

		marked->marks[at] |= MARK_INSN;
		if (insn_branches(insn) || insn_is_exit(insn))
			marked->marks[at + 1] |= MARK_BLOCK;
		if (!insn_branches(insn) || target >= marked->count)
			continue;
		marked->marks[target] |= MARK_BLOCK;
		if (program_line(charter->program, start + at) !=
		    program_line(charter->program, start + target))
			marked->marks[target] |= MARK_STRAY;
	}
}

static bool is_same_position(const struct source_line *a, const struct source_line *b)
{
	return a && a->line == b->line && a->column == b->column && !strcmp(a->file, b->file);
}

/* A compiler interleaves statements, so one may have several entries in a block. */
static bool has_been_counted(const struct charter *charter)
{
	const struct atlas *atlas = charter->atlas;
	const u32 last = atlas->places.count - 1;

	for (u32 back = 1; back <= MIN(last - charter->block, MOST_INTERLEAVED); back++)
		if (is_same_position(atlas->places.at[last - back].line, charter->entry))
			return true;
	return false;
}

static void give_line(struct charter *charter, struct code_place *place)
{
	if (place->line || !charter->entry)
		return;
	place->line = charter->entry;
	if (charter->is_entry_proved || has_been_counted(charter))
		place->flags |= KELP_PLACE_CONTINUES;
	charter->is_entry_proved = true;
}

/* Code that several lines share may have no entry, and so seem to be of the one above. */
static bool follow_entries(struct charter *charter, u32 pc, u8 marks)
{
	const struct source_line *line = program_line(charter->program, pc);
	const struct source_line *before = charter->entry;

	if (line && line->pc == pc) {
		charter->entry = line;
		charter->is_entry_proved = false;
	} else if (!line || marks & MARK_STRAY) {
		charter->entry = NULL;
	}
	return charter->entry != before;
}

/* A function whose first instruction has no line of its own gets that of its heading. */
static bool is_heading(const struct source_line *entry, u32 at)
{
	return !at && entry && !entry->column;
}

static u32 flags_of(struct insn insn, u8 marks)
{
	return (insn_is_conditional(insn) ? KELP_PLACE_BRANCHES : 0) |
	       (insn_is_exit(insn) ? KELP_PLACE_RETURNS : 0) |
	       (marks & MARK_DECIDES ? PLACE_DECIDES : 0) |
	       (marks & MARK_DECIDES && insn_calls_function(insn) ? PLACE_DELEGATES : 0) |
	       (marks & MARK_DECIDES_FALLING ? PLACE_DECIDES_FALLING : 0) |
	       (marks & MARK_DECIDES_JUMPING ? PLACE_DECIDES_JUMPING : 0);
}

static void add_instruction(struct charter *charter, u32 at)
{
	struct atlas *atlas = charter->atlas;
	const struct marked *marked = &charter->marked;
	const u32 pc = charter->function->start + at;
	const u8 marks = marked->marks[at];
	struct code_place *place;

	if (marks & MARK_BLOCK)
		charter->block = atlas->places.count;
	if (follow_entries(charter, pc, marks) || marks & MARK_BLOCK ||
	    insn_is_call(marked->insns[at - 1]))
		vec_push(&atlas->arena, &atlas->places,
			 { charter->program, charter->function, NULL, pc, 0,
			   at ? 0 : KELP_PLACE_BEGINS_FUNCTION });
	place = &vec_last(&atlas->places);
	atlas->by_entry[charter->program->entry][pc] = atlas->places.count - 1;
	place->size++;
	/* In assembly, each instruction is a line. */
	if (is_heading(charter->entry, at) || marks & MARK_PROVES || charter->is_entry_proved ||
	    charter->program->object->format == FORMAT_ASSEMBLY)
		give_line(charter, place);
	place->flags |= flags_of(marked->insns[at], marks);
}

static void add_function(struct charter *charter, const struct function *function)
{
	charter->function = function;
	charter->entry = NULL;
	charter->marked = (struct marked){
		.insns = charter->program->insns.at + function->start,
		.marks = arena_new(&charter->scratch, u8, function->count + 1),
		.count = function->count,
	};
	charter->marked.variables = lowest_variable(&charter->marked);
	mark_blocks(charter);
	mark_proofs(&charter->marked);
	mark_deciders(&charter->marked, &charter->scratch);
	for (u32 at = 0; at < function->count; at++)
		if (charter->marked.marks[at] & MARK_INSN)
			add_instruction(charter, at);
}

static int add_program(void *arg)
{
	struct charter *charter = arg;
	const struct program *program = charter->program;
	struct atlas *atlas = charter->atlas;

	if (!atlas->by_entry)
		atlas->by_entry = arena_new(&atlas->arena, u32 *, program->object->entries.count);
	if (atlas->by_entry[program->entry])
		return 0;
	atlas->by_entry[program->entry] = arena_new(&atlas->arena, u32, program->insns.count);
	vec_for_each(function, &program->functions)
		add_function(charter, function);
	return 0;
}

static int add_with_scratch(void *arg)
{
	struct charter *charter = arg;

	return arena_try(&charter->scratch, add_program, charter, charter->error);
}

int atlas_add(struct atlas *atlas, const struct program *program, struct kelp_error *error)
{
	struct charter charter = { .atlas = atlas, .program = program, .error = error };
	const int err = arena_try(&atlas->arena, add_with_scratch, &charter, error);

	arena_release(&charter.scratch);
	return err;
}

void atlas_release(struct atlas *atlas)
{
	arena_release(&atlas->arena);
	*atlas = (struct atlas){ 0 };
}
