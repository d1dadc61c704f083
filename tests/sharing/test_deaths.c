/* Workers that are killed at any moment, and what they are shown of the shared state. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "api/handle.h"
#include "tests/support/emulator.h"
#include "tests/support/handles.h"
#include "tests/support/orders.h"
#include "tests/support/random.h"

enum { KEYS = 8, KILLS = 16 };

struct victim {
	struct kelp *kelp;
	struct order order;
	int err;
};

static void *run_until_lost(void *argument)
{
	struct victim *victim = argument;

	while (!(victim->err = give_orders(victim->kelp, &victim->order, 1, 0)))
		continue;
	return NULL;
}

static void kill_at_work(struct victim *victim, u32 after_us)
{
	const pid_t pid = victim->kelp->sandbox.process.pid;
	pthread_t thread;

	assert_int_equal(pthread_create(&thread, NULL, run_until_lost, victim), 0);
	usleep(after_us);
	assert_int_equal(kill(pid, SIGKILL), 0);
	pthread_join(thread, NULL);
	assert_int_equal(victim->err, -EPIPE);
}

static void a_spin_lock_dies_with_its_holder(UNUSED void **state)
{
	struct victim victim = { .order = { .deed = DO_TRANSFER, .key = UINT32_MAX } };
	struct kelp *team[TEAM];

	require_real_kernel("a sandbox");
	team_open(team, (struct kelp_options){ .fuel = BIT(40) }, false);
	victim.kelp = team[0];
	kill_at_work(&victim, 200000);
	/* Its seat has a new tenant, who must not be taken for the holder. */
	kelp_close(team[0]);
	team[0] = kelp_clone(team[1], NULL);
	assert_int_equal(OBEY(team[1], .deed = DO_TRANSFER), 1);
	team_close(team);
}

/* Every key can be put and taken again, and then the map is as roomy as ever. */
static void check_whole(struct kelp *kelp, enum subject subject)
{
	for (u32 key = 0; key < KEYS; key++) {
		const s64 found = OBEY(kelp, subject, DO_LOOKUP, .length = 32, .key = key);
		const s64 deleted = OBEY(kelp, subject, DO_DELETE, .length = 32, .key = key);

		assert_true(found == -ENOENT || found == 1 + key);
		assert_true(!deleted || deleted == -ENOENT);
		assert_int_equal(OBEY(kelp, subject, DO_LOOKUP, .length = 32, .key = key), -ENOENT);
	}
	for (u32 key = 0; key <= SMALL; key++)
		assert_int_equal(
			!OBEY(kelp, subject, DO_UPDATE, .length = 32, .key = key, .value = 1 + key),
			key < SMALL);
}

static void a_map_outlives_a_writer_that_dies_in_it(UNUSED void **state)
{
	struct random random = { 1 };
	struct kelp *team[TEAM];

	require_real_kernel("a sandbox");
	team_open(team, (struct kelp_options){ .fuel = BIT(40) }, true);
	for (u32 round = 0; round < KILLS; round++) {
		struct victim victim = { team[1], .order = { round % 2 ? ON_TRIE : ON_HASH,
							     DO_CHURN, .length = 32 } };

		kill_at_work(&victim, 5000 + random_below(&random, 2000));
		check_whole(team[0], victim.order.subject);
		kelp_close(team[1]);
		team[1] = kelp_clone(team[0], NULL);
	}
	team_close(team);
}

static void a_lost_handle_leaves_its_maps_to_a_successor(UNUSED void **state)
{
	struct victim victim = { 0 };
	struct kelp *next;

	require_real_kernel("a sandbox");
	victim.kelp = open_obeying((struct kelp_options){ .flags = KELP_SHARE_MAPS });
	OBEY(victim.kelp, ON_HASH, DO_UPDATE, .key = 1, .value = 5);
	kill_at_work(&victim, 0);
	next = open_obeying((struct kelp_options){ .share_with = victim.kelp });
	kelp_close(victim.kelp);
	assert_int_equal(OBEY(next, ON_HASH, DO_LOOKUP, .key = 1), 5);
	kelp_close(next);
}

static void the_host_never_maps_the_shared_state(UNUSED void **state)
{
	struct kelp *team[TEAM];
	char *mappings;

	require_real_kernel("a sandbox");
	team_open(team, (struct kelp_options){ 0 }, false);
	mappings = read_whole_file("/proc/self/maps", NULL);
	assert_contains(mappings, "kelp-channel");
	assert_null(strstr(mappings, "kelp-maps"));
	free(mappings);
	team_close(team);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_spin_lock_dies_with_its_holder),
		cmocka_unit_test(a_map_outlives_a_writer_that_dies_in_it),
		cmocka_unit_test(a_lost_handle_leaves_its_maps_to_a_successor),
		cmocka_unit_test(the_host_never_maps_the_shared_state),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
