/*
 * Linearizability. Two CPUs and a control thread do seeded operations on one map at once, and note
 * a shared clock before and after each. Some order of them all that agrees with the clock must give
 * the same results in a sequential model.
 */
#include <errno.h>
#include <linux/bpf.h>

#include "tests/support/orders.h"
#include "tests/support/random.h"

/* A round retires fewer elements than a map has spares, so no pointer goes stale. */
enum { KEYS = 8, STEPS = 1200, CONTROL_STEPS = 150, ROUNDS = 12, MOST_WORLDS = 4096 };

/* Nested, side by side, with one home and with several, and the one that has none. */
static const struct prefix_key prefixes[KEYS] = {
	{ 0, 0 },	    { 9, 0x0a000000 },	{ 10, 0x0a400000 }, { 11, 0x0a400000 },
	{ 17, 0x0a400000 }, { 22, 0x0a401000 }, { 32, 0x0a401001 }, { 24, 0x0a401100 },
};
static const u32 addresses[KEYS] = { 0x0b000000, 0x0a000000, 0x0a100000, 0x0a600000,
				     0x0a500000, 0x0a401001, 0x0a401101, 0x0a407000 };

/* 0 is no value. A queue has its oldest first, and a word is the first. */
struct model {
	u64 values[KEYS];
};

struct player {
	struct kelp *kelp;
	pthread_barrier_t *start;
	bool is_control;
	struct order orders[STEPS];
	u32 count;
	int err;
};

/* One way in which things may have gone so far. */
struct world {
	struct model model;
	u32 done[TEAM + 1];
};

static u32 count_of(const struct model *model)
{
	u32 count = 0;

	for (u32 i = 0; i < KEYS; i++)
		count += model->values[i] != 0;
	return count;
}

static u32 place_of(const struct order *order)
{
	u32 place = 0;

	if (order->subject != ON_TRIE)
		return order->key;
	while (prefixes[place].length != order->length || prefixes[place].address != order->key)
		place++;
	return place;
}

static s64 longest_match(const struct model *model, u32 address)
{
	s64 found = -ENOENT, longest = -1;

	for (u32 i = 0; i < KEYS; i++) {
		if (model->values[i] && prefixes[i].length > longest &&
		    !((u64)(address ^ prefixes[i].address) >> (32 - prefixes[i].length))) {
			found = (s64)model->values[i];
			longest = prefixes[i].length;
		}
	}
	return found;
}

static s64 on_keyed(struct model *model, const struct order *order)
{
	u64 *value;

	if (order->deed == DO_LOOKUP && order->subject == ON_TRIE)
		return longest_match(model, order->key);
	value = &model->values[place_of(order)];
	if (!*value && (order->deed != DO_UPDATE || order->flags == BPF_EXIST))
		return -ENOENT;
	if (order->deed == DO_LOOKUP)
		return (s64)*value;
	if (order->deed == DO_UPDATE && *value && order->flags == BPF_NOEXIST)
		return -EEXIST;
	if (!*value && order->subject != ON_LRU && count_of(model) == SMALL)
		return order->subject == ON_TRIE ? -ENOSPC : -E2BIG;
	*value = order->deed == DO_UPDATE ? order->value : 0;
	return 0;
}

static void take_out(struct model *model, u32 place)
{
	memmove(&model->values[place], &model->values[place + 1], (KEYS - 1 - place) * sizeof(u64));
}

static s64 on_keyless(struct model *model, const struct order *order)
{
	const u32 count = count_of(model), next = order->subject == ON_STACK ? count - 1 : 0;
	const s64 found = count ? (s64)model->values[next] : -ENOENT;

	if (order->deed == DO_DELETE && count)
		take_out(model, next);
	if (order->deed != DO_UPDATE)
		return found;
	if (order->flags == BPF_NOEXIST || (count == DEPTH && !order->flags))
		return order->flags ? -EINVAL : -E2BIG;
	if (count == DEPTH)
		take_out(model, 0);
	model->values[count_of(model)] = order->value;
	return 0;
}

static s64 on_word(struct model *model, const struct order *order)
{
	const u64 old = model->values[0];

	if (order->deed != DO_COMPARE || old == order->key)
		model->values[0] = order->value + (order->deed == DO_ADD ? old : 0);
	return (s64)old;
}

static s64 apply(struct model *model, const struct order *order)
{
	if (order->subject == ON_WORD)
		return on_word(model, order);
	return order->subject == ON_QUEUE || order->subject == ON_STACK ? on_keyless(model, order) :
									  on_keyed(model, order);
}

/* No other operation that is still to be done may have returned before this one was called. */
static bool may_be_next(const struct player *players, const struct world *world, u32 who)
{
	if (world->done[who] == players[who].count)
		return false;
	for (u32 other = 0; other < TEAM; other++)
		if (world->done[other] < players[other].count &&
		    players[other].orders[world->done[other]].returned <
			    players[who].orders[world->done[who]].called)
			return false;
	return true;
}

static u32 add_world(struct world *worlds, u32 count, const struct world *world)
{
	for (u32 i = 0; i < count; i++)
		if (!memcmp(&worlds[i], world, sizeof(*world)))
			return count;
	assert_true(count < MOST_WORLDS);
	worlds[count] = *world;
	return count + 1;
}

/* Takes the @count worlds through the players' history, and returns how many are left. */
static u32 linearize(const struct player *players, struct world *worlds, u32 count)
{
	static struct world before[MOST_WORLDS];
	u32 steps = 0;

	for (u32 who = 0; who < TEAM; who++)
		steps += players[who].count;
	for (u32 i = 0; i < count; i++)
		memset(worlds[i].done, 0, sizeof(worlds[i].done));
	while (steps-- && count) {
		const u32 had = count;

		memcpy(before, worlds, had * sizeof(*worlds));
		count = 0;
		for (u32 i = 0; i < had * TEAM; i++) {
			struct world world = before[i / TEAM];
			const u32 who = i % TEAM;
			const struct order *order = &players[who].orders[world.done[who]];

			if (!may_be_next(players, &world, who) ||
			    apply(&world.model, order) != order->result)
				continue;
			world.done[who]++;
			count = add_world(worlds, count, &world);
		}
	}
	return count;
}

static struct order random_order(struct random *random, enum subject subject, u32 lookups)
{
	const u32 place = random_below(random, KEYS);
	struct order order = { .subject = subject,
			       .deed = random_percent(random, lookups) ? DO_LOOKUP :
				       random_percent(random, 60)      ? DO_UPDATE :
									 DO_DELETE,
			       .flags =
				       random_percent(random, 70) ? 0 : 1 + random_below(random, 2),
			       .is_timed = true,
			       .key = place,
			       .value = 1 + random_below(random, 1 << 30) };

	if (subject == ON_WORD) {
		order.deed = DO_ADD + random_below(random, 3);
		order.value %= KEYS;
	} else if (subject == ON_TRIE) {
		order.length = order.deed == DO_LOOKUP ? 32 : prefixes[place].length;
		order.key = order.deed == DO_LOOKUP ? addresses[place] : prefixes[place].address;
	}
	return order;
}

/* The host only reads the clock, so its operation lies between two of the programs' ticks. */
static int control(struct kelp *kelp, struct order *order)
{
	int err = kelp_global_get(kelp, "clock", &order->called, sizeof(u64));

	obey_as_host(kelp, order);
	return err ?: kelp_global_get(kelp, "clock", &order->returned, sizeof(u64));
}

static void *play(void *argument)
{
	struct player *player = argument;

	pthread_barrier_wait(player->start);
	if (!player->is_control)
		player->err = give_orders(player->kelp, player->orders, player->count, 0);
	for (u32 i = 0; player->is_control && !player->err && i < player->count; i++)
		player->err = control(player->kelp, &player->orders[i]);
	return NULL;
}

/* A host's pop does not say what it took, so the model could not follow it. */
static void deal(struct player *player, struct random *random, enum subject subject)
{
	const bool is_keyless = subject == ON_QUEUE || subject == ON_STACK;
	const u32 lookups = random_percent(random, 50) ? 90 : 20;

	player->count = player->is_control ? CONTROL_STEPS : STEPS;
	for (u32 i = 0; i < player->count; i++) {
		player->orders[i] = random_order(random, subject, lookups);
		if (player->is_control && is_keyless && player->orders[i].deed == DO_DELETE)
			player->orders[i].deed = DO_LOOKUP;
	}
}

static void check_histories(enum subject subject)
{
	static struct world worlds[MOST_WORLDS];
	static struct player players[TEAM];
	struct random random = { subject + 16ULL * order_mode };
	pthread_barrier_t start;
	struct kelp *team[TEAM];
	u32 count = 1;

	team_open(team, (struct kelp_options){ 0 }, true);
	pthread_barrier_init(&start, NULL, TEAM);
	worlds[0] = (struct world){ 0 };
	for (u32 round = 0; round < ROUNDS; round++) {
		for (u32 i = 0; i < TEAM; i++) {
			players[i].kelp = team[i];
			players[i].start = &start;
			players[i].is_control = !i && subject != ON_WORD;
			deal(&players[i], &random, subject);
		}
		team_work(play, players, sizeof(*players));
		for (u32 i = 0; i < TEAM; i++)
			assert_int_equal(players[i].err, 0);
		count = linearize(players, worlds, count);
		if (!count)
			fail_msg("round %u has no sequential order", round);
	}
	team_close(team);
}

#define HISTORIES(name, subject)              \
	static void name(UNUSED void **state) \
	{                                     \
		check_histories(subject);     \
	}

HISTORIES(hashes, ON_HASH)
HISTORIES(lru_hashes, ON_LRU)
HISTORIES(tries, ON_TRIE)
HISTORIES(queues, ON_QUEUE)
HISTORIES(stacks, ON_STACK)
HISTORIES(atomics, ON_WORD)

/* A lookup that misses a key is right only if it may have come before the update. */
static void the_checker_goes_by_the_clock(UNUSED void **state)
{
	static struct player players[TEAM];
	static struct world worlds[MOST_WORLDS];

	players[0].orders[0] =
		(struct order){ .deed = DO_UPDATE, .value = 1, .called = 1, .returned = 3 };
	players[1].orders[0] = (struct order){ .result = -ENOENT, .called = 2, .returned = 5 };
	players[0].count = players[1].count = 1;
	worlds[0] = (struct world){ 0 };
	assert_int_equal(linearize(players, worlds, 1), 1);
	players[1].orders[0].called = 4;
	worlds[0] = (struct world){ 0 };
	assert_int_equal(linearize(players, worlds, 1), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_checker_goes_by_the_clock),
		cmocka_unit_test(hashes),
		cmocka_unit_test(lru_hashes),
		cmocka_unit_test(tries),
		cmocka_unit_test(queues),
		cmocka_unit_test(stacks),
		cmocka_unit_test(atomics),
	};

	return run_in_each_mode(tests, ARRAY_SIZE(tests));
}
