#include "fuzz/oracles/counts.h"

void counts_start(struct counts *counts, const struct trial *trial, struct instance *instance)
{
	require(!atlas_add(&counts->atlas, trial->subject->program, NULL), "out of memory");
	for (const struct facts *facts = trial->facts; facts < trial->facts + MAX_PROGRAMS; facts++)
		require(!facts->program || !atlas_add(&counts->atlas, facts->program, NULL),
			"out of memory");
	require(!cover_init(&counts->cover, &counts->atlas, instance->type), "out of memory");
	instance->atlas = &counts->atlas;
	instance->cover = &counts->cover;
}

void counts_stop(struct counts *counts)
{
	cover_release(&counts->cover);
	atlas_release(&counts->atlas);
}

static u64 counted(const struct counts *counts, u32 place, u32 kind)
{
	return counts->cover.counts[place * COUNT_KINDS + kind];
}

/* A branch ends its place, and each of its ways begins one. */
static void check_branch(const struct counts *counts, u32 index)
{
	const struct code_place *place = &counts->atlas.places.at[index];
	const struct insn *insns = place->program->insns.at;
	const u32 *place_of = atlas_places_of(&counts->atlas, place->program);
	const u64 jumps = counted(counts, index, KELP_COUNT_JUMPS);
	const u64 falls = counted(counts, index, KELP_COUNT_FALLS);
	u32 pc = place->pc;

	for (u32 i = 1; i < place->size; i++)
		pc += insn_slots(insns[pc]);
	require(jumps + falls <= counted(counts, index, KELP_COUNT_RUNS) &&
			(!falls || falls <= counted(counts, place_of[pc + 1], KELP_COUNT_RUNS)) &&
			(!jumps || jumps <= counted(counts, place_of[insn_target(insns[pc], pc)],
						    KELP_COUNT_RUNS)),
		"counts: those of the branch at %u do not fit the places around it", pc);
}

/* A run that fails may stop anywhere, and a flow's has no verdict of its own here. */
static bool is_whole(const struct instance *instance, const struct kelp_packet *packets, u32 n)
{
	for (u32 i = 0; i < n; i++)
		if (packets[i].status)
			return false;
	return !instance->flows && !instance->timers.failed;
}

void counts_check(struct counts *counts, const struct instance *instance,
		  const struct kelp_packet *packets, u32 n, const u32 *verdicts)
{
	struct cover *cover = &counts->cover;
	struct kelp_count *taken = calloc(cover->touched_count + 1, sizeof(*taken));
	const u32 taken_count = cover->touched_count;
	u64 unclaimed[KELP_MAX_OUTCOMES] = { 0 };

	require(taken, "out of memory");
	for (u32 i = 0; i < taken_count && is_whole(instance, packets, n); i++) {
		const u32 place = cover->touched[i] / COUNT_KINDS;
		const u32 kind = cover->touched[i] % COUNT_KINDS;

		if (kind == KELP_COUNT_JUMPS || kind == KELP_COUNT_FALLS)
			check_branch(counts, place);
	}
	cover_take(cover, taken);
	for (u32 i = 0; i < n; i++)
		unclaimed[outcome_index(cover->outcomes, verdicts[i])] += !packets[i].status;
	for (u32 i = 0; i < taken_count; i++)
		if (taken[i].kind >= KELP_COUNT_VERDICTS)
			unclaimed[taken[i].kind - KELP_COUNT_VERDICTS] -= taken[i].count;
	require(instance->flows || bytes_are_zero(unclaimed, sizeof(unclaimed)),
		"counts: places have not decided just the verdicts that were given");
	free(taken);
}
