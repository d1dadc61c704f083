/* CPUs at work on the same state, with nothing to order them. CI also runs this under
 * ThreadSanitizer. */
#include <errno.h>
#include <linux/bpf.h>
#include <stdatomic.h>

#include "tests/support/handles.h"
#include "tests/support/orders.h"
#include "tests/support/random.h"

enum { BATCH = 64, ROUNDS = 300, STAYING = 16, KEYS = 200, CAPACITY = 256 };

struct racer {
	struct kelp *kelp;
	struct order order; /* the model for its own */
	u32 number, faults;
	atomic_uint *running;
};

static u32 race(void *(*work)(void *), struct kelp *team[TEAM], struct order order)
{
	struct racer racers[TEAM];
	atomic_uint running = TEAM - 1;
	u32 faults = 0;

	for (u32 i = 0; i < TEAM; i++)
		racers[i] = (struct racer){ team[i], order, i, 0, &running };
	team_work(work, racers, sizeof(*racers));
	for (u32 i = 0; i < TEAM; i++)
		faults += racers[i].faults;
	return faults;
}

/* Each result should be 0. */
static void *repeat(void *argument)
{
	struct racer *racer = argument;
	struct order orders[BATCH];

	for (u32 round = 0; round < ROUNDS; round++) {
		for (u32 i = 0; i < BATCH; i++)
			orders[i] = racer->order;
		racer->faults += !!give_orders(racer->kelp, orders, BATCH, 0);
		for (u32 i = 0; i < BATCH; i++)
			racer->faults += orders[i].result != 0;
	}
	return NULL;
}

static void no_atomic_loses_an_update(UNUSED void **state)
{
	const u32 total = TEAM * ROUNDS * BATCH;
	struct kelp *team[TEAM];
	u64 wide[4];
	u32 narrow[4];

	team_open(team, (struct kelp_options){ 0 }, false);
	assert_int_equal(race(repeat, team, (struct order){ .deed = DO_ALL_ATOMICS }), 0);
	assert_int_equal(kelp_global_get(team[1], "wide", wide, sizeof(wide)), 0);
	assert_int_equal(kelp_global_get(team[2], "narrow", narrow, sizeof(narrow)), 0);
	assert_memory_equal(wide, ((u64[]){ total, 2ULL * total, 0, 0 }), sizeof(wide));
	assert_memory_equal(narrow, ((u32[]){ total, 2 * total, 0, 0 }), sizeof(narrow));
	team_close(team);
}

static struct account read_account(struct kelp *kelp)
{
	struct account account = { .lock = 1 };

	kelp_map_lookup(kelp, "accounts", &(u32){ 0 }, sizeof(u32), &account, sizeof(account));
	return account;
}

static void *transfer_or_audit(void *argument)
{
	struct racer *racer = argument;

	if (racer->number) {
		repeat(racer);
		atomic_fetch_sub_explicit(racer->running, 1, memory_order_relaxed);
	}
	while (!racer->number && atomic_load_explicit(racer->running, memory_order_relaxed)) {
		const struct account account = read_account(racer->kelp);

		racer->faults += account.lock || account.debit != account.credit;
	}
	return NULL;
}

static void a_spin_lock_keeps_programs_and_the_host_out(UNUSED void **state)
{
	struct kelp *team[TEAM];

	team_open(team, (struct kelp_options){ 0 }, false);
	assert_int_equal(
		race(transfer_or_audit, team, (struct order){ .deed = DO_TRANSFER, .key = 4 }), 0);
	assert_int_equal(read_account(team[0]).credit, (TEAM - 1) * ROUNDS * BATCH);
	team_close(team);
}

/* The first keys are replaced but never deleted. A value names its key. */
static struct order churn(struct random *random, enum subject subject, u32 lookups)
{
	const u32 key = random_below(random, random_percent(random, 50) ? STAYING : KEYS);
	const bool deletes = key >= STAYING && random_percent(random, 50);

	return (struct order){ .subject = subject,
			       .deed = random_percent(random, lookups) ? DO_LOOKUP :
				       deletes			       ? DO_DELETE :
									 DO_UPDATE,
			       .length = 32,
			       .key = key,
			       .value = (u64)key << 32 | random_below(random, 1000) };
}

static bool is_wrong(const struct order *order)
{
	const bool may_lack = order->key >= STAYING || order->subject == ON_LRU;

	if (order->result == -ENOENT)
		return !may_lack || order->deed == DO_UPDATE;
	return order->deed == DO_LOOKUP ? order->result >> 32 != order->key : order->result;
}

static bool walk_is_wrong(struct kelp *kelp, enum subject subject)
{
	struct twins values[BATCH];
	u32 keys[BATCH], met[KEYS] = { 0 };
	struct kelp_elements lot = { keys, values, sizeof(u32), sizeof(*values), BATCH };
	bool is_wrong = false;

	for (u64 cursor = 0; lot.count;) {
		lot.count = 5;
		is_wrong |= kelp_map_read(kelp, subject == ON_LRU ? "lru" : "hash", &cursor, &lot);
		for (size_t i = 0; i < lot.count; i++) {
			is_wrong |= values[i].first >> 32 != keys[i] ||
				    values[i].first != values[i].second;
			met[keys[i] % KEYS]++;
		}
	}
	for (u32 key = 0; subject != ON_LRU && key < STAYING; key++)
		is_wrong |= met[key] != 1;
	return is_wrong;
}

/* A program's update never waits for a reader, so these make fewer than the map has spares. */
static void *churn_as_cpu(struct racer *racer, struct random *random)
{
	struct order orders[BATCH];

	for (u32 round = 0; round < 4 * ROUNDS; round++) {
		for (u32 i = 0; i < BATCH; i++)
			orders[i] = churn(random, racer->order.subject, i ? 100 : 0);
		racer->faults += !!give_orders(racer->kelp, orders, BATCH, 0);
		for (u32 i = 0; i < BATCH; i++)
			racer->faults += is_wrong(&orders[i]);
	}
	atomic_fetch_sub_explicit(racer->running, 1, memory_order_relaxed);
	return NULL;
}

static void *churn_or_control(void *argument)
{
	struct racer *racer = argument;
	struct random random = { racer->number };
	const enum subject subject = racer->order.subject;

	if (racer->number)
		return churn_as_cpu(racer, &random);
	for (u32 i = 0; atomic_load_explicit(racer->running, memory_order_relaxed); i++) {
		struct order order = churn(&random, subject, 20);

		obey_as_host(racer->kelp, &order);
		racer->faults += is_wrong(&order);
		if (subject != ON_TRIE && i % 256 == 0)
			racer->faults += walk_is_wrong(racer->kelp, subject);
	}
	return NULL;
}

static void keys_that_stay_are_always_found_whole(UNUSED void **state)
{
	static const struct kelp_setting sizes[] = { { "hash", NULL, CAPACITY },
						     { "trie", NULL, CAPACITY } };

	for (enum subject subject = ON_HASH; subject <= ON_TRIE; subject++) {
		struct kelp *team[TEAM];

		team_open(team, (struct kelp_options){ .settings = sizes, .setting_count = 2 },
			  true);
		for (u32 key = 0; key < STAYING; key++)
			OBEY(team[0], subject, DO_UPDATE, .length = 32, .key = key,
			     .value = (u64)key << 32);
		if (race(churn_or_control, team, (struct order){ .subject = subject }))
			fail_msg("subject %d gave a wrong answer", subject);
		team_close(team);
	}
}

/* Each starts timers of its own, and fires whichever are due. */
static void *set_alarms(void *argument)
{
	struct racer *racer = argument;
	struct kelp_event event;

	for (u32 i = 0; i < 1000; i++) {
		struct order order = { .deed = DO_START_TIMER,
				       .key = i * TEAM + racer->number,
				       .value = i % 7 };

		racer->faults += give_orders(racer->kelp, &order, 1, i) || order.result;
		while (kelp_next_event(racer->kelp, &event) > 0)
			continue;
	}
	return NULL;
}

static void each_timer_fires_once(UNUSED void **state)
{
	struct kelp *team[TEAM];

	team_open(team, (struct kelp_options){ 0 }, false);
	assert_int_equal(race(set_alarms, team, (struct order){ 0 }), 0);
	obey_at(team[0], 2000, (struct order){ .deed = DO_ASK_CPU });
	assert_int_equal(global_of(team[0], "fired"), TEAM * 1000);
	team_close(team);
}

static void *come_and_go(void *argument)
{
	struct racer *racer = argument;

	for (u32 i = 0; i < 3; i++) {
		struct kelp *clone = kelp_clone(racer->kelp, NULL);
		struct order order = { .deed = DO_ADD, .value = 1 };

		racer->faults += !clone || give_orders(clone, &order, 1, 0);
		kelp_close(clone);
	}
	return NULL;
}

static void clones_come_and_go_on_any_thread(UNUSED void **state)
{
	struct kelp *first = open_obeying((struct kelp_options){ .cpus = 1 + TEAM });
	struct kelp *team[TEAM] = { first, first, first };

	assert_int_equal(race(come_and_go, team, (struct order){ 0 }), 0);
	assert_int_equal(global_of(first, "word"), 3 * TEAM);
	kelp_close(first);
}

/* CPU 0 writes a number and then releases it; the others must never see the second without the
 * first. */
static const char publisher[] =
	".bss\ndata: .quad 0\nflag: .quad 0\n.text\n"
	"call get_smp_processor_id; r1 = data ll; r2 = flag ll\n"
	"if r0 != 0 goto read\n"
	"r3 = load_acquire((u64 *)(r2 + 0)); if r3 != 0 goto out\n"
	"r3 = 42; *(u64 *)(r1 + 0) = r3; store_release((u64 *)(r2 + 0), r3); exit\n"
	"read: r0 = load_acquire((u64 *)(r2 + 0)); if r0 == 0 goto out\n"
	"r3 = *(u64 *)(r1 + 0); r0 -= r3\n"
	"out: exit\n";

static void *publish_or_read(void *argument)
{
	struct racer *racer = argument;

	for (u32 i = 0; i < 200; i++) {
		u64 result = 1;

		kelp_run_one(racer->kelp, &(struct kelp_packet){ 0 }, &result, NULL);
		racer->faults += result != 0;
	}
	return NULL;
}

static void an_acquire_sees_what_came_before_the_release(UNUSED void **state)
{
	struct kelp *team[TEAM] = { must_open(
		assembly_source(publisher),
		&(struct kelp_options){ .flags = order_mode, .cpus = TEAM }) };

	for (u32 i = 1; i < TEAM; i++)
		team[i] = kelp_clone(team[0], NULL);
	assert_int_equal(race(publish_or_read, team, (struct order){ 0 }), 0);
	assert_int_equal(global_of(team[2], "data"), 42);
	team_close(team);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_atomic_loses_an_update),
		cmocka_unit_test(a_spin_lock_keeps_programs_and_the_host_out),
		cmocka_unit_test(keys_that_stay_are_always_found_whole),
		cmocka_unit_test(each_timer_fires_once),
		cmocka_unit_test(clones_come_and_go_on_any_thread),
		cmocka_unit_test(an_acquire_sees_what_came_before_the_release),
	};

	return run_in_each_mode(tests, ARRAY_SIZE(tests));
}
