/*
 * Packets that are cut at any points give the results of one run, though each piece runs in another
 * handle and engine. `test_cuts FIRST COUNT` tries other seeds.
 */
#include "tests/saved/states.h"

enum { PACKETS = 240 };

static u64 first_seed, seed_count = 4;

static const u32 modes[] = { 0, KELP_INTERPRET, KELP_IN_PROCESS,
			     KELP_IN_PROCESS | KELP_INTERPRET | KELP_CHECK_HEAP };

static void move_state(struct kelp *to, struct kelp *from)
{
	const struct kelp_buffer state = saved_by(from);

	must(to, kelp_restore_bytes(&to, 1, state.data, state.size));
	assert_holds(to, state);
	free(state.data);
}

/* It starts in a new handle. Each of the @others still has the state of some earlier moment. */
static char *play(const struct stateful *subject, u64 seed, struct kelp *const *others)
{
	struct kelp *first =
		open_filled(subject, (struct kelp_options){ .flags = KELP_IN_PROCESS });
	struct conversations talk = { .random = { seed } };
	struct random cuts = { ~seed };
	struct kelp *kelp = first;
	struct log log;

	log_open(&log);
	for (u32 left = PACKETS, piece; left; left -= piece) {
		struct kelp *next = others ? others[random_below(&cuts, ARRAY_SIZE(modes))] : kelp;

		piece = 1 + (u32)random_below(&cuts, seed % 2 ? 4 : 40);
		piece = MIN(piece, left);
		talk_to(kelp, &talk, piece, log.file);
		if (others)
			move_state(next, kelp);
		kelp = next;
	}
	must(kelp, stateful_dump(kelp, log.file) ?: stateful_flush(kelp, log.file));
	kelp_close(first);
	return log_close(&log);
}

static void cuts_change_no_result(void **state UNUSED)
{
	for (const struct stateful *subject = statefuls; subject < statefuls + STATEFUL_COUNT;
	     subject++) {
		struct kelp *others[ARRAY_SIZE(modes)];

		print_message("%s %s\n", subject->path, subject->program ?: "");
		for (size_t i = 0; i < ARRAY_SIZE(modes); i++)
			others[i] = open_empty(subject, (struct kelp_options){ .flags = modes[i] });
		for (u64 seed = first_seed; seed < first_seed + seed_count; seed++)
			assert_same_lines(play(subject, seed, others), play(subject, seed, NULL));
		for (size_t i = 0; i < ARRAY_SIZE(modes); i++)
			kelp_close(others[i]);
	}
}

enum { CPUS = 3 };

static void open_cpus(struct kelp *cpus[CPUS], const struct stateful *subject, u32 flags,
		      bool is_filled)
{
	struct kelp_error error;

	cpus[0] = (is_filled ? open_filled : open_empty)(
		subject, (struct kelp_options){ .flags = flags, .cpus = CPUS });
	for (u32 i = 1; i < CPUS; i++) {
		cpus[i] = kelp_clone(cpus[0], &error);
		assert_non_null(cpus[i]);
	}
}

static void close_cpus(struct kelp *cpus[CPUS])
{
	for (u32 i = 0; i < CPUS; i++)
		kelp_close(cpus[i]);
}

static void move_cpus(struct kelp *to[CPUS], struct kelp *from[CPUS])
{
	struct kelp_buffer state;

	must(from[0], kelp_save_bytes(from, CPUS, &state));
	must(to[0], kelp_restore_bytes(to, CPUS, state.data, state.size));
	free(state.data);
}

static void talk_to_cpus(struct kelp *cpus[CPUS], struct conversations *talk, FILE *log)
{
	for (u32 i = 0; i < PACKETS / 2; i++) {
		const struct segment segment = conversations_next(talk);
		struct kelp *kelp = cpus[segment.flow % CPUS];

		must(kelp, stateful_run(kelp, &segment, log));
	}
}

static char *go_on(struct kelp *cpus[CPUS], struct conversations talk)
{
	struct log log;

	log_open(&log);
	talk_to_cpus(cpus, &talk, log.file);
	for (u32 i = 0; i < CPUS; i++)
		must(cpus[i], stateful_flush(cpus[i], log.file));
	return log_close(&log);
}

static u64 pending_timers(struct kelp *kelp)
{
	struct kelp_counters counters;

	must(kelp, kelp_get_counters(kelp, &counters));
	return counters.pending_timers;
}

/* Shared maps keep their contents and their order, but not the numbers that new elements get. */
static void check_cpus(const struct stateful *subject, u32 flags, u32 other_flags)
{
	struct conversations talk = { .random = { first_seed } };
	struct kelp *old[CPUS], *new[CPUS];
	struct log log;

	open_cpus(old, subject, flags, true);
	open_cpus(new, subject, other_flags,
		  subject == MAPS); /* so that inner maps get equal indices */
	give_history(new[1], 99, 30);
	log_open(&log);
	talk_to_cpus(old, &talk, log.file);
	free(log_close(&log));
	move_cpus(new, old);
	assert_same_lines(dump_of(new[0]), dump_of(old[0]));
	assert_int_equal(pending_timers(new[2]), pending_timers(old[2]));
	if (subject == MAPS) {
		assert_int_not_equal(pending_timers(new[2]), 0);
		free(go_on(new, talk));
	} else {
		assert_same_lines(go_on(new, talk), go_on(old, talk));
	}
	close_cpus(old);
	close_cpus(new);
}

static void several_cpus_go_on_from_one_file(void **state UNUSED)
{
	check_cpus(MAPS, 0, KELP_IN_PROCESS);
	check_cpus(MAPS, KELP_IN_PROCESS, KELP_INTERPRET);
	check_cpus(SLEEPS, 0, KELP_IN_PROCESS | KELP_CHECK_HEAP);
	check_cpus(SLEEPS, KELP_IN_PROCESS | KELP_INTERPRET, 0);
}

static void state_moves_between_shared_and_private_maps(void **state UNUSED)
{
	const u32 flags[] = { KELP_IN_PROCESS, KELP_SHARE_MAPS, 0 };
	struct kelp *kelp = open_filled(MAPS, (struct kelp_options){ .flags = flags[0] });

	for (size_t i = 1; i < ARRAY_SIZE(flags); i++) {
		struct kelp *next = open_empty(MAPS, (struct kelp_options){ .flags = flags[i] });
		struct kelp_buffer saved;
		u64 old, new;

		give_history(kelp, i, 100);
		saved = saved_by(kelp);
		must(next, kelp_restore_bytes(&next, 1, saved.data, saved.size));
		assert_int_equal(pending_timers(next), pending_timers(kelp));
		must(kelp, kelp_map_count(kelp, "later", &old));
		must(next, kelp_map_count(next, "later", &new));
		assert_int_equal(new, old);
		assert_int_not_equal(new, 0);
		free(saved.data);
		kelp_close(kelp);
		kelp = next;
	}
	kelp_close(kelp);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cuts_change_no_result),
		cmocka_unit_test(several_cpus_go_on_from_one_file),
		cmocka_unit_test(state_moves_between_shared_and_private_maps),
	};

	if (argc == 3) {
		first_seed = strtoull(argv[1], NULL, 0);
		seed_count = strtoull(argv[2], NULL, 0);
	}
	return cmocka_run_group_tests(tests, NULL, NULL);
}
