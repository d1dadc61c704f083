/*
 * Generated programs against the Soundness and Agreement oracles, with fixed seeds.
 * `test_generated FIRST COUNT` tries other seeds.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz/generator/generate.h"
#include "fuzz/oracles/trial.h"
#include "fuzz/shrink.h"
#include "fuzz/text.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

enum { MOST_GENES = 40 };

static u64 first_seed, seed_count = 1000;

/* Shared with the child that runs the programs, so that a crash leaves its input behind. */
static struct progress {
	u64 seed;
	size_t size;
	u8 genes[MOST_GENES * GENE_SIZE];
	u64 traits[TRAIT_COUNT];
} *progress;

static void try_seed(u64 seed)
{
	struct random random = { seed };
	struct trial_settings settings;
	struct kelp_error error;
	struct text text;
	u32 traits;

	progress->seed = seed;
	progress->size = GENE_SIZE * (1 + random_below(&random, MOST_GENES));
	random_fill(&random, progress->genes, progress->size);
	generate_program(progress->genes, progress->size, text_open(&text));
	fflush(text.stream);
	settings = trial_read((u8 *)text.bytes, text.size);
	limit_processor_time();
	traits = trial_run(FORMAT_ASSEMBLY, (u8 *)text.bytes, text.size, &settings, &error);
	require(traits & BIT(TRAIT_LOADED), "%s", error.message);
	for (u32 trait = 0; trait < TRAIT_COUNT; trait++)
		progress->traits[trait] += traits >> trait & 1;
	text_free(&text);
}

static void try_seeds(void *arg UNUSED)
{
	for (u64 seed = first_seed; seed < first_seed + seed_count; seed++)
		try_seed(seed);
}

static void no_oracle_objects(void **state UNUSED)
{
	progress = mmap(NULL, sizeof(*progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			-1, 0);
	assert_true(progress != MAP_FAILED);
	if (!fails_in_child(try_seeds, NULL, STDERR_FILENO))
		return;
	if (!shrink_to_assembly(target_named("program"), progress->genes, progress->size, stderr))
		generate_program(progress->genes, progress->size, stderr);
	fail_msg("seed %llu fails, as the program above", (unsigned long long)progress->seed);
}

static u64 percent_with(enum trial_trait trait)
{
	return 100 * progress->traits[trait] / seed_count;
}

/* The oracles see only what the verifier accepts, and what the generator puts in. */
static void the_programs_are_varied(void **state UNUSED)
{
	static const char *const names[] = { "loaded", "accepted", "lanes", "loops", "calls",
					     "maps",   "packets",  "heap",  "sleeps" };

	for (u32 trait = TRAIT_ACCEPTED; trait < TRAIT_COUNT; trait++)
		print_message("%s: %d%%\n", names[trait], (int)percent_with(trait));
	assert_in_range(percent_with(TRAIT_ACCEPTED), 60, 97);
	assert_in_range(percent_with(TRAIT_PACKETS), 50, 100);
	assert_in_range(percent_with(TRAIT_HEAP), 5, 100);
	assert_in_range(percent_with(TRAIT_SLEEPS), 2, 100);
	for (u32 trait = TRAIT_LOOPS; trait <= TRAIT_MAPS; trait++)
		assert_in_range(percent_with(trait), 10, 100);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_oracle_objects),
		cmocka_unit_test(the_programs_are_varied),
	};

	if (argc == 3) {
		first_seed = strtoull(argv[1], NULL, 0);
		seed_count = strtoull(argv[2], NULL, 0);
	}
	return cmocka_run_group_tests(tests, NULL, NULL);
}
