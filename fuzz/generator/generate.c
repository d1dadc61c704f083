/* A program's first gene, and the order of its text. */
#include <stdlib.h>

#include "fuzz/generator/generator.h"
#include "fuzz/oracles/trial.h"

enum {
	SCALAR = USES_EFFECTS | USES_DIVISION,
	EVERYTHING = SCALAR | USES_LOOPS | USES_CALLS | USES_HELPERS,
};

static void choose_kind(struct generator *g)
{
	g->features = pick(g, 0, 0, 0, 0, USES_CALLS, SCALAR, SCALAR | USES_LOOPS, USES_LOOPS,
			   SCALAR | USES_LOOPS | USES_CALLS, SCALAR | USES_HELPERS, EVERYTHING,
			   EVERYTHING, EVERYTHING, EVERYTHING, EVERYTHING, EVERYTHING);
	if (g->features & USES_HELPERS)
		g->type = pick(g, KELP_TYPE_XDP, KELP_TYPE_XDP, KELP_TYPE_XDP, KELP_TYPE_TC,
			       KELP_TYPE_TC, KELP_TYPE_TC, KELP_TYPE_SOCKET, KELP_TYPE_RAW);
	else
		g->type = pick(g, KELP_TYPE_RAW, KELP_TYPE_RAW, KELP_TYPE_XDP, KELP_TYPE_XDP,
			       KELP_TYPE_TC, KELP_TYPE_CLASSIC);
	g->key_size = pick(g, 4, 8, 13, 16);
	g->value_size = pick(g, 8, 16, 1, 13, 24, 40);
	if (g->features & USES_HELPERS && one_in(g, 3))
		g->features |= USES_HEAP;
	if (g->features & USES_HELPERS && g->type == KELP_TYPE_XDP && one_in(g, 2))
		g->features |= USES_SLEEP | (one_in(g, 2) ? USES_HEAP : 0);
}

static void write_settings(struct generator *g, FILE *out)
{
	struct trial_settings settings = { .type = g->type };

	settings.fuel = pick(g, 600, 600, 1500, 3000, 100, 20);
	settings.length = one_in(g, 10) ? pick(g, 0, 15, 16, 64, 100) : -1;
	settings.seed = choose(g, 256);
	trial_write(&settings, out);
}

void generate_program(const u8 *genes, size_t size, FILE *out)
{
	const size_t first = MIN(size, GENE_SIZE);
	struct generator generator = {
		.genes = choices_of(genes + first, MIN(size, MAX_GENES * GENE_SIZE) - first),
		.gene = { .choices = choices_of(genes, first), .until_bend = -1 },
		.packet_epoch = 1,
	};
	struct generator *g = &generator;

	choose_kind(g);
	write_settings(g, out);
	write_function(g, FUNCTION_PROGRAM, 0);
	declare_data(g, out);
	if (g->features & USES_HEAP)
		declare_heap(out);
	for (u32 i = 0; i < g->function_count; i++) {
		fputs(g->functions[i].text, out);
		free(g->functions[i].text);
	}
}
