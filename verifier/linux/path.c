/* The path that is being followed: its registers, its snapshots and its forks. */
#include <stdarg.h>
#include <stdio.h>

#include "verifier/explain/refusal.h"
#include "verifier/linux/origin.h"

static bool may_stem_from_arguments(enum liberty_kind kind)
{
	return kind == LIBERTY_BOUNDS || kind == LIBERTY_SIZE || kind == LIBERTY_NULL_POINTER ||
	       kind == LIBERTY_WRONG_KIND || kind == LIBERTY_PACKET_BOUNDS ||
	       kind == LIBERTY_PACKET_OFFSET;
}

void path_object(struct model *model, enum liberty_kind kind, const char *format, ...)
{
	char problem[PROBLEM_SIZE];
	va_list args;

	if (model->has_ended)
		return;
	va_start(args, format);
	vsnprintf(problem, sizeof(problem), format, args);
	va_end(args);
	model->work += PROBLEM_SIZE;
	if (model->root.kind == ROOT_GLOBAL && may_stem_from_arguments(kind))
		name_liberty(model->review, model->at.pc, LIBERTY_GLOBAL,
			     "%s, as it verifies %s() for any arguments", problem,
			     model->program->functions.at[model->root.function].name);
	else
		name_liberty(model->review, model->at.pc, kind, "%s", problem);
}

struct cell *path_read(struct model *model, u32 reg)
{
	struct cell *cell = &model_registers(model)[reg];

	if (cell->type == CELL_UNSET) {
		path_refuse(model, LIBERTY_WRONG_KIND,
			    "reads r%u, which is unset on a path that Linux cannot rule out", reg);
		*cell = cell_number(scalar_any(64));
	}
	origin_mark(model, cell->origin, MARK_READ);
	return cell;
}

void path_link(struct model *model, struct cell *cell)
{
	if (cell->type != CELL_NUMBER)
		return;
	if (cell->is_shifted)
		cell_unlink(cell);
	if (!cell->id && !cell_is_constant(cell))
		cell->id = ++model->last_id;
}

void path_return(struct model *model, struct cell result)
{
	struct cell *registers = model_registers(model);

	memset(&registers[1], 0, ARG_COUNT * sizeof(*registers));
	registers[0] = result;
	if (result.may_be_null)
		registers[0].id = ++model->last_id;
}

void path_forget_packet(struct model *model)
{
	for_each_cell(cell, model) {
		if (!cell_is_in_packet(cell) && cell->type != CELL_PACKET_END)
			continue;
		*cell = cell_number(scalar_any(64));
		cell->bytes = LINUX_SLOT;
	}
}

struct snapshot *path_save(struct model *model)
{
	const struct position *at = &model->at;
	struct snapshot *snapshot;
	struct cell *cells;
	u32 count = 0;

	for (u32 depth = 0; depth <= at->depth; depth++)
		count += at->frames[depth].cell_count;
	snapshot = model->spare[count] ?:
			   arena_alloc(model->arena, 1, sizeof(*snapshot) + count * sizeof(*cells));
	model->spare[count] = snapshot->next;
	snapshot->cell_count = count;
	snapshot->at = *at;
	cells = snapshot->cells;
	for (u32 depth = 0; depth <= at->depth; depth++)
		cells = mempcpy(cells, model->cells[depth],
				at->frames[depth].cell_count * sizeof(*cells));
	model->work += count;
	return snapshot;
}

void path_restore(struct model *model, const struct snapshot *snapshot)
{
	const struct cell *cells = snapshot->cells;

	model->at = snapshot->at;
	for (u32 depth = 0; depth <= model->at.depth; depth++) {
		const u32 count = model->at.frames[depth].cell_count;

		memcpy(model->cells[depth], cells, count * sizeof(*cells));
		cells += count;
	}
	model->has_ended = false;
}

void path_discard(struct model *model, struct snapshot *snapshot)
{
	snapshot->next = model->spare[snapshot->cell_count];
	model->spare[snapshot->cell_count] = snapshot;
}

void path_postpone(struct model *model, struct snapshot *fork, u32 pc)
{
	if (!model->has_ended) {
		struct snapshot *branch = path_save(model);

		branch->at.pc = pc;
		branch->next = model->branches;
		model->branches = branch;
		model->branch_count++;
		path_branch_off(model);
	}
	path_restore(model, fork);
	path_discard(model, fork);
}
