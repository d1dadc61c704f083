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
#include "tests/support/vectors.h"

enum { MOST_GENES = 24 };

static u64 first_seed, seed_count = 1000;

/* Shared with the child that runs the programs, so that a crash leaves its input behind. */
static struct progress {
	u64 seed;
	size_t size;
	u8 genes[MOST_GENES * GENE_SIZE];
	u64 programs[BIT(TRAIT_COUNT)]; /* by their traits */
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
	progress->programs[traits]++;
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
	print_error("seed %llu fails; shrinking it\n", (unsigned long long)progress->seed);
	if (!shrink_to_assembly(target_named("program"), progress->genes, progress->size, stderr))
		generate_program(progress->genes, progress->size, stderr);
	fail_msg("the program above fails");
}

static u32 percent_with(u32 wanted)
{
	u64 count = 0;

	for (u32 traits = 0; traits < ARRAY_SIZE(progress->programs); traits++)
		count += wanted & ~traits ? 0 : progress->programs[traits];
	return 100 * count / seed_count;
}

/* The oracles see only what the verifier accepts, and what then really runs. */
static void the_programs_are_varied(void **state UNUSED)
{
	const bool has_lanes = has_vectors();
	const struct share {
		const char *name;
		u32 traits, least, most;
	} shares[] = {
		{ "accepted", BIT(TRAIT_ACCEPTED), 60, 99 },
		{ "guarded", BIT(TRAIT_GUARDED), 5, 40 },
		{ "lanes", BIT(TRAIT_LANES), has_lanes ? 15 : 0, has_lanes ? 50 : 0 },
		{ "loops", BIT(TRAIT_LOOPS), 50, 100 },
		{ "calls", BIT(TRAIT_CALLS), 50, 100 },
		{ "maps", BIT(TRAIT_MAPS), 50, 100 },
		{ "packets", BIT(TRAIT_PACKETS), 50, 100 },
		{ "all four",
		  BIT(TRAIT_LOOPS) | BIT(TRAIT_CALLS) | BIT(TRAIT_MAPS) | BIT(TRAIT_PACKETS), 50,
		  100 },
		{ "resizes", BIT(TRAIT_RESIZES), 10, 100 },
		{ "heap", BIT(TRAIT_HEAP), 8, 100 },
		{ "sleeps", BIT(TRAIT_SLEEPS), 10, 100 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(shares); i++)
		print_message("%s: %u%%\n", shares[i].name, percent_with(shares[i].traits));
	for (size_t i = 0; i < ARRAY_SIZE(shares); i++)
		assert_in_range(percent_with(shares[i].traits), shares[i].least, shares[i].most);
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
