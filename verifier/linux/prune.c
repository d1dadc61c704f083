/*
 * Checkpoints, which later paths are compared with. Linux's count of instructions depends on
 * where it leaves them and when it drops them, so the numbers here are Linux's.
 */
#include "verifier/linux/cover.h"

enum {
	LEAST_JUMPS = 2, /* between two checkpoints */
	LEAST_STEPS = 8,
	LOOP_JUMPS = 20, /* in a loop, one of these two must have passed as well */
	LOOP_STEPS = 100,
	MOST_HISTORY = 40,
	MISSES_PER_HIT = 3,
	MISSES_PER_TURN = 64,
};

struct checkpoint {
	struct checkpoint *older;    /* at the same instruction */
	struct checkpoint *previous; /* on the path */
	struct snapshot *snapshot;
	u32 open_paths; /* while there are any, the current path stems from it */
	u32 hits, misses;
};

/* Linux compares a register that any path from here reads, whether it has followed that or not. */
static void mark_live_registers(struct model *model)
{
	const struct position *at = &model->at;

	for (u32 depth = 0; depth <= at->depth; depth++) {
		const u32 pc = depth == at->depth ? at->pc : at->frames[depth + 1].call_pc;

		for_each_bit(reg, model->sites[pc].live)
			origin_mark(model, model->cells[depth][reg].origin, MARK_READ);
	}
}

static void leave_checkpoint(struct model *model, struct site *site)
{
	struct checkpoint *checkpoint = arena_new(model->arena, struct checkpoint, 1);

	for_each_cell(cell, model)
		if (cell->type != CELL_UNSET || cell->zeros)
			cell->origin =
				origin_add(model, (struct origin){ .from = { cell->origin } });
	mark_live_registers(model);
	*checkpoint = (struct checkpoint){ .older = site->checkpoints,
					   .previous = model->at.checkpoint,
					   .snapshot = path_save(model),
					   .open_paths = 1 };
	model->at.checkpoint = site->checkpoints = checkpoint;
	model->at.history = 0;
	model->checkpoint_steps = model->steps;
	model->checkpoint_jumps = model->jumps;
}

/* What the rest of the earlier path used, this one would have used too. */
static void take_hit(struct model *model, struct checkpoint *checkpoint)
{
	for_each_pair(old, now, checkpoint->snapshot, model)
		if (old->origin)
			origin_mark(model, now->origin, mark_of(model, old->origin));
	checkpoint->hits++;
	model->has_ended = true;
}

static void compare(struct model *model, const struct site *site, struct checkpoint *checkpoint)
{
	const struct snapshot *snapshot = checkpoint->snapshot;

	if (!checkpoint->open_paths) {
		if (snapshot_covers(model, snapshot, LIKE_WHERE_NEEDED))
			take_hit(model, checkpoint);
	} else if (site->flags & SITE_TURNS) {
		if (snapshot_covers(model, snapshot, LIKE_WHERE_READ))
			take_hit(model, checkpoint);
	} else if (snapshot->at.turns == model->at.turns &&
		   snapshot_covers(model, snapshot, LIKE_EXACTLY)) {
		path_refuse(
			model, LIBERTY_ENDLESS_LOOP,
			"Linux sees no end to this loop: a round may change nothing that it knows");
	}
}

static bool is_spent(const struct site *site, const struct checkpoint *checkpoint)
{
	const bool is_turn = site->flags & SITE_TURNS && checkpoint->open_paths;

	return checkpoint->misses >
	       (checkpoint->hits + 1) * (is_turn ? MISSES_PER_TURN : MISSES_PER_HIT);
}

static u32 call_site(const struct position *at)
{
	return at->frames[at->depth].call_pc;
}

void path_prune(struct model *model)
{
	struct site *site = &model->sites[model->at.pc];
	const u32 jumps = model->jumps - model->checkpoint_jumps;
	const u32 steps = model->steps - model->checkpoint_steps;
	const bool is_forced = site->flags & SITE_TURNS || model->at.history > MOST_HISTORY;
	bool is_due = is_forced || (jumps >= LEAST_JUMPS && steps >= LEAST_STEPS);

	for (struct checkpoint **link = &site->checkpoints, *each; (each = *link);) {
		model->work++;
		if (call_site(&each->snapshot->at) == call_site(&model->at)) {
			compare(model, site, each);
			if (model->has_ended)
				return;
			if (each->open_paths && !is_forced && jumps < LOOP_JUMPS &&
			    steps < LOOP_STEPS)
				is_due = false;
			each->misses += is_due;
		}
		if (is_spent(site, each)) {
			path_discard(model, each->snapshot);
			*link = each->older;
		} else {
			link = &each->older;
		}
	}
	if (is_due)
		leave_checkpoint(model, site);
}

void path_branch_off(struct model *model)
{
	if (model->at.checkpoint)
		model->at.checkpoint->open_paths++;
}

void path_finish(struct model *model)
{
	struct checkpoint *checkpoint = model->at.checkpoint;

	while (checkpoint && !--checkpoint->open_paths)
		checkpoint = checkpoint->previous;
}

/* The checkpoint that the current instruction has just left does not count. */
static const struct snapshot *last_turn(const struct model *model, u32 pc)
{
	for (const struct checkpoint *each = model->sites[pc].checkpoints; each; each = each->older)
		if (each->open_paths && (pc != model->at.pc || each != model->at.checkpoint) &&
		    have_same_callers(&each->snapshot->at, &model->at))
			return each->snapshot;
	return NULL;
}

void path_widen(struct model *model, u32 pc)
{
	const struct snapshot *snapshot = last_turn(model, pc);

	if (!snapshot)
		return;
	for_each_pair(old, now, snapshot, model) {
		if (old->type != CELL_NUMBER || now->type != CELL_NUMBER ||
		    mark_of(model, old->origin) == MARK_NEEDED ||
		    !memcmp(&old->scalar, &now->scalar, sizeof(old->scalar)))
			continue;
		now->scalar = scalar_any(64);
		now->zeros = 0;
		cell_unlink(now);
	}
}
