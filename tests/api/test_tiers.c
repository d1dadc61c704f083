/* Code is replaced as a handle runs, and no result shows it. */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/handle.h"
#include "tests/support/emulator.h"
#include "tests/support/handles.h"
#include "tests/support/stateful.h"
#include "tests/support/test.h"

enum { NOW = KELP_TUNE_COMPILE | KELP_TUNE_WAIT, SHORT_TICK = 16, BATCH = 200 };

static const u32 modes[] = { KELP_IN_PROCESS, 0 };

#define for_each_mode(mode) for (const u32 *mode = modes; mode < modes + ARRAY_SIZE(modes); mode++)

/* The verdict is the sum of what the host has put in four places, and of a packet's odd byte. */
static const char summer[] = ".map table, array, key=4, value=4, entries=2\n"
			     ".map listed, hash, key=4, value=4, entries=2\n"
			     ".map routes, lpm_trie, key=8, value=4, entries=2, flags=1\n"
			     ".map counts, array, key=4, value=8, entries=1\n"
			     ".map outer, hash_of_maps, key=4, value=4, entries=2, inner=listed\n"
			     ".data\nbias: .long 1\n"
			     ".text\n"
			     "r6 = 0; if r2 == 0 goto look; r2 = *(u8 *)(r1 + 0)\n"
			     "if r2 & 1 goto +1; goto look; r6 = r2\n"
			     "look: r1 = bias ll; r1 = *(u32 *)(r1 + 0); r6 += r1\n"
			     "*(u64 *)(r10 - 8) = 0; r7 = r10; r7 += -8\n"
			     "r1 = table ll; r2 = r7; call map_lookup_elem\n"
			     "if r0 == 0 goto +2; r0 = *(u32 *)(r0 + 0); r6 += r0\n"
			     "r1 = listed ll; r2 = r7; call map_lookup_elem\n"
			     "if r0 == 0 goto +2; r0 = *(u32 *)(r0 + 0); r6 += r0\n"
			     "r1 = routes ll; r2 = r7; call map_lookup_elem\n"
			     "if r0 == 0 goto +2; r0 = *(u32 *)(r0 + 0); r6 += r0\n"
			     "r1 = counts ll; r2 = r7; call map_lookup_elem\n"
			     "if r0 == 0 goto +2; r1 = 1; lock *(u64 *)(r0 + 0) += r1\n"
			     "r0 = r6; exit\n";

/* What becomes of a second tier's compilation in this process. */
static _Atomic enum { GOES_AHEAD, HANGS, FAILS } fate;
static _Atomic bool heeds_signals;

__typeof__(jit_compile) __real_jit_compile, __wrap_jit_compile;

int __wrap_jit_compile(const struct facts *facts, struct instance *instance,
		       const struct jit_options *options, struct jit_code *code,
		       struct kelp_error *error)
{
	sigset_t blocked;

	if (!options->is_cancelled)
		return __real_jit_compile(facts, instance, options, code, error);
	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	heeds_signals |= !sigismember(&blocked, SIGINT);
	while (fate == HANGS && !*options->is_cancelled)
		sched_yield();
	for (u32 i = 0; i < instance->object->maps.count; i++)
		options->relies_on[i] =
			options->feedback.maps[i].is_empty || options->feedback.maps[i].values;
	return fate == FAILS ? -ENOMEM : __real_jit_compile(facts, instance, options, code, error);
}

static struct kelp *open_text(const char *text, u32 flags)
{
	struct kelp *kelp =
		must_open(assembly_source(text), &(struct kelp_options){ .flags = flags });

	require_second_tier(kelp);
	return kelp;
}

/* All its periods are shorter than a user's. */
static struct kelp *open_hasty(const char *text)
{
	struct kelp *kelp = open_text(text, KELP_IN_PROCESS);
	struct tiers *tiers = &kelp->engine.tiers;

	tiers->due = tiers->due / tiers->tick * SHORT_TICK;
	tiers->tick = SHORT_TICK;
	engine_use_code(&kelp->engine);
	return kelp;
}

/* Runs @count packets of one @byte, in batches of @size, which must all give @sum. */
static void run_many(struct kelp *kelp, u32 count, u32 size, u8 byte, u32 sum)
{
	struct kelp_packet packets[BATCH];
	u32 verdicts[BATCH], wrong = 0;

	for (u32 i = 0; i < size; i++)
		packets[i] = (struct kelp_packet){ .data = &byte, .len = 1 };
	for (u32 done = 0; done < count; done += size) {
		wrong |= (u32)kelp_run(kelp, packets, size, verdicts);
		for (u32 i = 0; i < size; i++)
			wrong |= verdicts[i] ^ sum;
	}
	assert_int_equal(wrong, 0);
}

/* Likewise, but it waits for each compilation that the handle starts. */
static struct kelp_tier run_ticks(struct kelp *kelp, u32 ticks, u8 byte, u32 sum)
{
	for (u32 done = 0; done < ticks * SHORT_TICK; done += BATCH) {
		run_many(kelp, BATCH, BATCH, byte, sum);
		must_tune(kelp, KELP_TUNE_WAIT);
	}
	return must_tune(kelp, 0);
}

static void put(struct kelp *kelp, const char *map, u32 value)
{
	const u64 key = 0;

	assert_int_equal(kelp_map_update(kelp, map, &key, strcmp(map, "routes") ? 4 : 8, &value, 4),
			 0);
}

static void a_long_run_gets_a_second_tier_by_itself(UNUSED void **state)
{
	static const u32 sizes[] = { 1, BATCH };

	for_each_mode(mode)
		for (size_t i = *mode ? 0 : 1; i < ARRAY_SIZE(sizes); i++) {
			struct kelp *kelp = open_text(summer, *mode);
			const u32 key = 0;
			u64 count, total = 10000;

			run_many(kelp, total, sizes[i], 2, 1);
			assert_int_equal(must_tune(kelp, 0).flags, KELP_TIER_FOLLOWS);
			for (; must_tune(kelp, 0).tier == 1; total += 10000)
				run_many(kelp, 10000, sizes[i], 2, 1);
			assert_int_equal(must_tune(kelp, 0).constant_maps, 4);
			assert_int_equal(kelp_map_lookup(kelp, "counts", &key, 4, &count, 8), 0);
			assert_int_equal(count, total);
			kelp_close(kelp);
		}
	assert_false(heeds_signals);
}

static void some_handles_are_compiled_once(UNUSED void **state)
{
	const struct kelp_options options[] = { { .flags = KELP_NO_FEEDBACK },
						{ .flags = KELP_NO_FEEDBACK | KELP_IN_PROCESS },
						{ .flags = KELP_IN_PROCESS, .memory_limit_mb = 8 },
						{ .flags = KELP_INTERPRET } };

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		struct kelp *kelp = must_open(assembly_source(summer), &options[i]);
		const struct kelp_tier tier = must_tune(kelp, NOW | KELP_TUNE_SAMPLE);

		assert_int_equal(tier.tier, !!(kelp_get_info(kelp)->flags & KELP_INFO_COMPILED));
		assert_false(tier.flags & (KELP_TIER_FOLLOWS | KELP_TIER_SAMPLING));
		assert_int_equal(kelp_tune(kelp, 8, NULL), -EINVAL);
		kelp_close(kelp);
	}
}

static void update_array(struct kelp *kelp)
{
	put(kelp, "table", 10);
}

static void update_hash(struct kelp *kelp)
{
	put(kelp, "listed", 10);
}

static void update_trie(struct kelp *kelp)
{
	put(kelp, "routes", 10);
}

static void set_global(struct kelp *kelp)
{
	assert_int_equal(kelp_global_set(kelp, "bias", &(u32){ 11 }, 4), 0);
}

static struct kelp *open_changed(void)
{
	struct kelp *other = open_text(summer, KELP_IN_PROCESS);

	update_array(other);
	return other;
}

static void restore(struct kelp *kelp)
{
	struct kelp *other = open_changed();
	struct kelp_buffer saved;

	assert_int_equal(kelp_save_bytes(&other, 1, &saved), 0);
	assert_int_equal(kelp_restore_bytes(&kelp, 1, saved.data, saved.size), 0);
	free(saved.data);
	kelp_close(other);
}

static void take_over(struct kelp *kelp)
{
	struct kelp *other = open_changed();

	assert_int_equal(kelp_take_over(kelp, other, NULL), 0);
	kelp_close(other);
}

static void (*const changes[])(struct kelp *) = { update_array, update_hash, update_trie,
						  set_global,	restore,     take_over };

static void a_change_holds_from_the_next_packet(UNUSED void **state)
{
	for_each_mode(mode)
		for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
			struct kelp *kelp = open_text(summer, *mode);

			assert_int_equal(must_tune(kelp, NOW).constant_maps, 4);
			changes[i](kelp);
			run_many(kelp, 1, 1, 0, 11);
			assert_int_equal(must_tune(kelp, 0).retirements, 1);
			assert_int_equal(must_tune(kelp, NOW).tier, 2);
			run_many(kelp, BATCH, BATCH, 0, 11);
			kelp_close(kelp);
		}
}

static void a_change_voids_what_is_being_compiled(UNUSED void **state)
{
	for_each_mode(mode)
		for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
			struct kelp *kelp = open_text(summer, *mode);

			assert_true(must_tune(kelp, KELP_TUNE_COMPILE).flags & KELP_TIER_COMPILING);
			changes[i](kelp);
			assert_int_equal(must_tune(kelp, KELP_TUNE_WAIT).replacements, 0);
			run_many(kelp, BATCH, BATCH, 0, 11);
			kelp_close(kelp);
		}
}

static void other_changes_leave_the_code_alone(UNUSED void **state)
{
	for_each_mode(mode) {
		struct kelp *kelp = open_text(summer, *mode);
		struct kelp_buffer saved;
		const u64 zero = 0;

		put(kelp, "listed", 2);
		must_tune(kelp, KELP_TUNE_COMPILE);
		put(kelp, "listed", 3);
		assert_int_equal(must_tune(kelp, KELP_TUNE_WAIT).constant_maps, 3);
		put(kelp, "listed", 4);
		assert_int_equal(kelp_map_update(kelp, "counts", &zero, 4, &zero, 8), 0);
		assert_true(kelp_map_create(kelp, "outer", "made") >= 0);
		put(kelp, "made", 1);
		assert_int_equal(kelp_save_bytes(&kelp, 1, &saved), 0);
		free(saved.data);
		run_many(kelp, BATCH, BATCH, 0, 5);
		assert_int_equal(must_tune(kelp, 0).tier, 2);
		kelp_close(kelp);
	}
}

static void a_map_that_keeps_changing_is_left_general(UNUSED void **state)
{
	struct kelp *kelp = open_hasty(summer);
	struct kelp_tier tier;

	for (u32 round = 1; round <= 30; round++) {
		put(kelp, "table", round);
		tier = run_ticks(kelp, 500, 0, 1 + round);
	}
	assert_in_range(tier.retirements, 1, 2);
	assert_in_range(tier.replacements, 2, 6);
	assert_int_equal(tier.constant_maps, 3);
	assert_int_equal(run_ticks(kelp, 10000, 0, 31).constant_maps, 4);
	kelp_close(kelp);
}

static void only_new_traffic_is_compiled_for(UNUSED void **state)
{
	struct kelp *kelp = open_hasty(summer);

	assert_int_equal(run_ticks(kelp, 100, 2, 1).replacements, 1);
	assert_int_equal(run_ticks(kelp, 4500, 2, 1).replacements, 2);
	assert_int_equal(run_ticks(kelp, 5000, 3, 4).replacements, 3);
	for (u8 byte = 2; byte < 10; byte++) {
		must_tune(kelp, KELP_TUNE_SAMPLE);
		assert_int_equal(run_ticks(kelp, 100, byte, byte % 2 * byte + 1).replacements, 3);
	}
	kelp_close(kelp);
}

static void a_sample_counts_branches_and_masks(UNUSED void **state)
{
	struct kelp *kelp = open_text(".data\nword: .long 0\n.text\n"
				      "r3 = word ll; r0 = *(u32 *)(r3 + 0); r0 += 1\n"
				      "*(u32 *)(r3 + 0) = r0; r0 |= 8; r0 &= 11\n"
				      "if r0 > 8 goto +1; r0 = 9; r0 = 0; exit\n",
				      KELP_IN_PROCESS);
	const struct insn_profile *insns;

	fate = FAILS;
	must_tune(kelp, KELP_TUNE_SAMPLE);
	run_many(kelp, 10 * BATCH, BATCH, 0, 0);
	insns = kelp->engine.tiers.sampler.insns;
	assert_int_equal(insns[0].runs, 1024);
	assert_memory_equal(&insns[6], (&(struct insn_profile){ 1024, 0, 8, 11 }), sizeof(*insns));
	assert_memory_equal(&insns[7], (&(struct insn_profile){ 1024, 768, 0, 0 }), sizeof(*insns));
	assert_int_equal(insns[8].runs, 256);
	kelp_close(kelp);
}

#define FIND(map) "r1 = " map " ll; r2 = r7; call map_lookup_elem; if r0 == 0 goto out\n"

/* Of the array and the hash map, a bit for each that is left to the host. */
static const struct writer {
	const char *text;
	u32 left;
} writers[] = {
	{ "", 3 },
	{ FIND("array") "r1 = r0; r2 = 4; r3 = r0; r4 = 4; r5 = 0; call csum_diff\n", 3 },
	{ FIND("array") "*(u8 *)(r0 + 0) = 1\n", 2 },
	{ FIND("array") "r1 = 1; lock *(u32 *)(r0 + 0) += w1\n", 2 },
	{ FIND("array") "r3 = r0; r1 = r6; r2 = 0; r4 = 4; call xdp_load_bytes\n", 2 },
	{ FIND("array") "r1 = r0; call poke\n", 2 },
	{ FIND("hash") "*(u8 *)(r0 + 0) = 1\n", 3 },
	{ FIND("outer") "r1 = r0; r2 = r7; call map_lookup_elem; if r0 == 0 goto out\n"
			"*(u8 *)(r0 + 0) = 1\n",
	  2 },
	{ FIND("outer") "r1 = r0; r2 = r7; r3 = r7; r4 = 0; call map_update_elem\n", 2 },
	{ "r1 = array ll; r2 = r7; r3 = r7; r4 = 0; call map_update_elem\n", 2 },
	{ "r1 = hash ll; r2 = r7; r3 = r7; r4 = 0; call map_update_elem\n", 1 },
	{ "r1 = hash ll; r2 = *(u32 *)(r6 + 12); if r2 == 0 goto +2; r1 = array ll\n"
	  "r2 = r7; r3 = r7; r4 = 0; call map_update_elem\n",
	  0 },
	{ "r1 = array ll; r2 = visit ll; r3 = 0; r4 = 0; call for_each_map_elem\n", 2 },
	{ "r1 = r6; r2 = programs ll; r3 = 0; call tail_call\n", 2 },
};

static void a_map_that_a_program_may_write_is_never_known(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(writers); i++) {
		const struct kelp_options options = { .flags = KELP_IN_PROCESS,
						      .program = "entry" };
		struct host_maps found;
		struct kelp *kelp;
		char text[2048];
		u32 left = 0;

		snprintf(text, sizeof(text),
			 ".map array, array, key=4, value=4, entries=2\n"
			 ".map hash, hash, key=4, value=4, entries=2\n"
			 ".map outer, array_of_maps, key=4, value=4, entries=2, inner=array\n"
			 ".map programs, prog_array, key=4, value=4, entries=2\n"
			 ".section xdp\n.globl entry\nentry:\n"
			 "r6 = r1; r7 = r10; r7 += -4; r1 = array ll; r1 = hash ll\n"
			 "%s out: r0 = 0; exit\n"
			 "poke: *(u8 *)(r1 + 0) = 1; r0 = 0; exit\n"
			 "visit: *(u8 *)(r3 + 0) = 1; r0 = 0; exit\n"
			 ".globl sibling\nsibling: r1 = array ll; r2 = r10; r2 += -4; r3 = r2\n"
			 "r4 = 0; call map_update_elem; r0 = 0; exit\n",
			 writers[i].text);
		kelp = must_open(assembly_source(text), &options);
		assert_true(find_host_maps(&kelp->engine, &found));
		vec_for_each(map, &found)
			left |= 1U << map->index;
		if (left != writers[i].left)
			fail_msg("%u are left by %s", left, writers[i].text);
		free(found.at);
		kelp_close(kelp);
	}
}

static void maps_that_are_shared_are_never_known(UNUSED void **state)
{
	for_each_mode(mode) {
		struct kelp *kelp = open_text(summer, *mode | KELP_SHARE_MAPS);
		struct kelp *other =
			must_open(assembly_source(summer),
				  &(struct kelp_options){ .flags = *mode, .share_with = kelp });

		assert_int_equal(must_tune(kelp, NOW).tier, 2);
		update_array(other);
		run_many(kelp, BATCH, BATCH, 0, 11);
		kelp_close(other);
		kelp_close(kelp);
	}
}

/* Returns what the program did, and counts the @replacements. */
static char *log_of(const struct stateful *subject, u32 flags, u64 *replacements)
{
	static const u32 steps[] = { KELP_TUNE_SAMPLE, KELP_TUNE_COMPILE, KELP_TUNE_WAIT };
	struct kelp *kelp =
		stateful_open(subject, BUILD_DIR, (struct kelp_options){ .flags = flags }, NULL);
	struct conversations talk = { .random = { 1 } };
	size_t size;
	char *text;
	FILE *log = open_memstream(&text, &size);

	assert_non_null(kelp);
	assert_true(!subject->fill || !subject->fill(kelp));
	for (u32 i = 0; i < 200; i++) {
		const struct segment segment = conversations_next(&talk);

		if (i % 30 == 29)
			must_tune(kelp, steps[i / 30 % ARRAY_SIZE(steps)]);
		assert_int_equal(stateful_run(kelp, &segment, log), 0);
	}
	assert_int_equal(stateful_flush(kelp, log) ?: stateful_dump(kelp, log), 0);
	*replacements += must_tune(kelp, 0).replacements;
	kelp_close(kelp);
	fclose(log);
	return text;
}

static void flows_timers_and_heaps_go_on_in_new_code(UNUSED void **state)
{
	u64 replacements = 0;

	kelp_close(open_text(summer, 0));
	for (size_t i = 0; i < STATEFUL_COUNT; i += is_emulated() ? 6 : 1) {
		char *wanted =
			log_of(&statefuls[i], KELP_IN_PROCESS | KELP_INTERPRET, &replacements);

		for_each_mode(mode) {
			char *got = log_of(&statefuls[i], *mode, &replacements);

			if (strcmp(got, wanted) != 0)
				fail_msg("program %zu differs in mode %u", i, *mode);
			free(got);
		}
		free(wanted);
	}
	assert_true(replacements >= (is_emulated() ? 4 : STATEFUL_COUNT));
}

static const char looper[] = ".data\nrounds: .long 1000\n.text\n"
			     "r1 = rounds ll; r0 = 0\n"
			     "again: r0 += 1; r2 = *(u32 *)(r1 + 0); if r0 < r2 goto again; exit\n";

static void a_frozen_run_keeps_its_code(UNUSED void **state)
{
	for_each_mode(mode) {
		struct kelp *kelp = open_text(looper, *mode | KELP_SLICES);
		struct kelp_packet packet = { 0 };
		u32 verdict;

		must_tune(kelp, NOW);
		must_tune(kelp, KELP_TUNE_COMPILE);
		assert_int_equal(kelp_run_slice(kelp, &packet, 1, &verdict, 100), 1);
		/* Each offer is numbered, so the look at the compiler falls due too. */
		kelp->engine.tiers.due = 0;
		do
			assert_int_equal(must_tune(kelp, KELP_TUNE_WAIT).replacements, 1);
		while (kelp_run_slice(kelp, &packet, 1, &verdict, 100));
		assert_int_equal(verdict, 1000);
		assert_int_equal(must_tune(kelp, KELP_TUNE_WAIT | KELP_TUNE_SAMPLE).replacements,
				 2);
		while (kelp_run_slice(kelp, &packet, 1, &verdict, 100))
			assert_true(must_tune(kelp, NOW).flags & KELP_TIER_SAMPLING);
		assert_int_equal(verdict, 1000);
		kelp_close(kelp);
	}
}

static void a_costly_sample_ends_early_unless_it_was_asked_for(UNUSED void **state)
{
	struct kelp *kelp = open_hasty(looper);
	const struct sampler *sampler = &kelp->engine.tiers.sampler;
	u32 first;

	must_tune(kelp, NOW);
	while (!sampler->insns || sampler->left)
		run_many(kelp, BATCH, BATCH, 0, 1000);
	first = sampler->insns[0].runs;
	assert_in_range(first, 100, 200);
	assert_int_equal(must_tune(kelp, KELP_TUNE_WAIT | KELP_TUNE_SAMPLE).replacements, 2);
	run_many(kelp, 6 * BATCH, BATCH, 0, 1000);
	assert_int_equal(sampler->insns[0].runs, first / 4 + SAMPLE_PACKETS);
	kelp_close(kelp);
}

/* The interpreter heeds a pause that this program's compiled code ignores. */
static void no_packet_runs_after_one_that_paused(UNUSED void **state)
{
	struct kelp *kelp = open_hasty(summer);
	struct kelp_packet packets[BATCH] = { 0 };
	u32 verdicts[BATCH], pauses = 0;
	u64 total = 0, count;

	while (must_tune(kelp, KELP_TUNE_WAIT).replacements < 2) {
		kelp_pause(kelp, KELP_PAUSE_SOON);
		pauses += kelp_run(kelp, packets, BATCH, verdicts);
		for (u32 i = 0; i < BATCH; i++) {
			total += !packets[i].status;
			assert_true(!i || packets[i].status >= packets[i - 1].status);
		}
		run_many(kelp, 50, 50, 0, 1);
		total += 50;
	}
	assert_true(pauses > 10);
	assert_int_equal(kelp_map_lookup(kelp, "counts", &(u32){ 0 }, 4, &count, 8), 0);
	assert_int_equal(count, total);
	assert_int_equal(kelp->engine.instance->batch_end, total);
	kelp_close(kelp);
}

/* Most of them skip the engine's dispatch, which must still get its turns. */
static void lone_packets_are_counted_and_sampled(UNUSED void **state)
{
	struct kelp *kelp = open_hasty(".data\nbias: .long 4\n.text\n"
				       "r1 = bias ll; r0 = *(u32 *)(r1 + 0)\n"
				       "*(u32 *)(r1 + 0) = r0; exit\n");
	u64 total = 0, short_cuts = 0;

	for (; must_tune(kelp, KELP_TUNE_WAIT).replacements < 2; total++) {
		assert_true(total < 100000);
		short_cuts += engine_takes_lone(&kelp->engine);
		run_many(kelp, 1, 1, 3, 4);
	}
	assert_in_range(short_cuts, total / 4, total - SAMPLE_PACKETS);
	assert_int_equal(kelp->engine.instance->batch_end, total);
	kelp_close(kelp);
}

static void nothing_waits_for_a_compiler_that_takes_long(UNUSED void **state)
{
	struct kelp *kelp = open_hasty(summer);

	fate = HANGS;
	run_many(kelp, 10000, BATCH, 0, 1);
	assert_true(must_tune(kelp, 0).flags & KELP_TIER_COMPILING);
	assert_true(kelp_map_create(kelp, "outer", "made") >= 0);
	assert_int_equal(must_tune(kelp, KELP_TUNE_WAIT).tier, 1);
	assert_true(must_tune(kelp, KELP_TUNE_COMPILE).flags & KELP_TIER_COMPILING);
	kelp_close(kelp);
}

static void a_compiler_that_fails_is_given_up(UNUSED void **state)
{
	struct kelp *kelp = open_hasty(summer);
	struct kelp_tier tier;

	fate = FAILS;
	tier = run_ticks(kelp, 5000, 0, 1);
	assert_int_equal(tier.tier, 1);
	assert_int_equal(tier.flags, 0);
	kelp_close(kelp);
}

static void a_forked_child_does_not_wait_for_its_parents_thread(UNUSED void **state)
{
	struct kelp *kelp = open_text(summer, KELP_IN_PROCESS);
	int status;
	pid_t child;

	fate = HANGS;
	must_tune(kelp, KELP_TUNE_COMPILE);
	child = fork();
	if (!child) {
		struct kelp_tier tier;
		const int err = kelp_tune(kelp, KELP_TUNE_WAIT, &tier);

		kelp_close(kelp);
		_exit(err || tier.flags != KELP_TIER_FOLLOWS);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	fate = GOES_AHEAD;
	assert_int_equal(must_tune(kelp, KELP_TUNE_WAIT).tier, 2);
	kelp_close(kelp);
}

static int let_compilers_go(UNUSED void **state)
{
	fate = GOES_AHEAD;
	return 0;
}

#define TEST(name) cmocka_unit_test_teardown(name, let_compilers_go)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_long_run_gets_a_second_tier_by_itself),
		TEST(some_handles_are_compiled_once),
		TEST(a_change_holds_from_the_next_packet),
		TEST(a_change_voids_what_is_being_compiled),
		TEST(other_changes_leave_the_code_alone),
		TEST(a_map_that_keeps_changing_is_left_general),
		TEST(only_new_traffic_is_compiled_for),
		TEST(a_sample_counts_branches_and_masks),
		TEST(a_map_that_a_program_may_write_is_never_known),
		TEST(maps_that_are_shared_are_never_known),
		TEST(flows_timers_and_heaps_go_on_in_new_code),
		TEST(a_frozen_run_keeps_its_code),
		TEST(a_costly_sample_ends_early_unless_it_was_asked_for),
		TEST(no_packet_runs_after_one_that_paused),
		TEST(lone_packets_are_counted_and_sampled),
		TEST(nothing_waits_for_a_compiler_that_takes_long),
		TEST(a_compiler_that_fails_is_given_up),
		TEST(a_forked_child_does_not_wait_for_its_parents_thread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
