/* A program's first gene, and the order of its text. */
#include <stdlib.h>

#include "fuzz/generator/generator.h"
#include "fuzz/oracles/trial.h"

enum {
	SCALAR = USES_EFFECTS | USES_DIVISION,
	EVERYTHING = SCALAR | USES_LOOPS | USES_CALLS | USES_HELPERS | USES_MAPS,
	DATA_PLANE = USES_HELPERS | USES_MAPS,
};

static u32 any_features(struct generator *g)
{
	const u32 share = choose(g, 64);

	if (share < 6)
		return DATA_PLANE;
	if (share < 15)
		return share < 12 ? 0 : USES_CALLS;
	if (share == 15)
		return pick(g, SCALAR, USES_LOOPS, SCALAR | USES_LOOPS, SCALAR | USES_HELPERS);
	return EVERYTHING | pick(g, 0, 0, 0, 0, 0, USES_HEAP, USES_SLEEP, USES_SLEEP | USES_HEAP);
}

static enum kelp_type any_type(struct generator *g)
{
	if (g->features & USES_SLEEP || g->features == DATA_PLANE)
		return KELP_TYPE_XDP;
	if (!(g->features & USES_HELPERS))
		return pick(g, KELP_TYPE_RAW, KELP_TYPE_RAW, KELP_TYPE_XDP, KELP_TYPE_XDP,
			    KELP_TYPE_TC, KELP_TYPE_CLASSIC);
	if (one_in(g, 8))
		return pick(g, KELP_TYPE_RAW, KELP_TYPE_RAW, KELP_TYPE_RAW, KELP_TYPE_SOCKET);
	return pick(g, KELP_TYPE_XDP, KELP_TYPE_XDP, KELP_TYPE_XDP, KELP_TYPE_TC, KELP_TYPE_TC);
}

/* Maps are mostly small, so that they fill up. */
static void choose_map_sizes(struct generator *g)
{
	g->key_size = pick(g, 4, 4, 4, 4, 8, 8, 16, 16, 1, 2, 3, 6, 12, 13, 20, 36, 40);
	g->value_size = pick(g, 8, 8, 16, 1, 4, 13, 24, 40);
	g->max_entries = pick(g, 3, 3, 4, 4, 8, 20, 257, 1 << 16);
}

static void write_settings(struct generator *g, FILE *out)
{
	struct trial_settings settings = { .type = g->type };

	settings.fuel = one_in(g, 24) ? pick(g, 20, 100) : pick(g, 600, 1500, 3000);
	settings.length = one_in(g, 16) ? pick(g, 0, 15, 16, 64, 64, 64, 100, 100, 300) : -1;
	settings.seed = choose(g, 256);
	trial_write(&settings, out);
}

void generate_program(const u8 *genes, size_t size, FILE *out)
{
	const size_t first = MIN(size, GENE_SIZE);
	struct generator generator = {
		.genes = choices_of(genes + first, MIN(size, MAX_GENES * GENE_SIZE) - first),
		.gene = { .choices = choices_of(genes, first), .until_bend = -1 },
		.epoch = 1,
	};
	struct generator *g = &generator;

	g->features = any_features(g);
	g->type = any_type(g);
	g->max_loop_depth = pick(g, 1, 1, 2, 2, 3);
	choose_map_sizes(g);
	write_settings(g, out);
	g->genes.filler = g->gene.choices.filler;
	if (g->features == DATA_PLANE)
		write_data_plane(g, out);
	else
		write_function(g, FUNCTION_PROGRAM, 0);
	declare_data(g, out);
	if (g->uses_rules)
		declare_rules(g, out);
	if (g->uses_opaque)
		declare_opaque(out);
	if (g->uses_search)
		declare_search(out);
	if (g->features & USES_HEAP)
		declare_heap(out);
	for (u32 i = 0; i < g->function_count; i++) {
		fputs(g->functions[i].text, out);
		free(g->functions[i].text);
	}
}
