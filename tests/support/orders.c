#include "tests/support/orders.h"

#include <arpa/inet.h>

#include "api/handle.h"
#include "tests/support/emulator.h"
#include "tests/support/handles.h"

enum { BATCH = 64 };

const u32 order_modes[4] = { KELP_IN_PROCESS | KELP_INTERPRET, KELP_IN_PROCESS, KELP_INTERPRET, 0 };
u32 order_mode;

int run_in_each_mode(const struct CMUnitTest *tests, size_t count)
{
	int failures = 0;

	for (size_t i = 0; i < ARRAY_SIZE(order_modes); i++) {
		order_mode = order_modes[i];
		if (order_mode & KELP_IN_PROCESS || !is_emulated())
			failures += _cmocka_run_group_tests("sharing", tests, count, NULL, NULL);
	}
	return failures;
}

struct kelp *open_obeying(struct kelp_options options)
{
	options.flags |= order_mode;
	options.program = options.program ?: "obey";
	return must_open((struct kelp_source){ .name = TEST_PROG("sharing") }, &options);
}

void team_open(struct kelp *team[TEAM], struct kelp_options options, bool collides)
{
	const struct kelp_options founding = { .flags = order_mode, .cpus = TEAM };
	struct kelp *founder =
		collides ? must_open(assembly_source("r0 = 0; exit"), &founding) : NULL;
	struct kelp_error error;

	if (founder && circle_of(&founder->sharing))
		memset(circle_of(&founder->sharing)->secret, 0, SECRET_WORDS * sizeof(u64));
	options.cpus = TEAM;
	options.share_with = founder;
	team[0] = open_obeying(options);
	kelp_close(founder);
	for (u32 i = 1; i < TEAM; i++) {
		team[i] = kelp_clone(team[i - 1], &error);
		if (!team[i])
			fail_msg("%s", error.message);
	}
}

void team_close(struct kelp *team[TEAM])
{
	for (u32 i = 0; i < TEAM; i++)
		kelp_close(team[i]);
}

void team_work(void *(*work)(void *item), void *items, size_t size)
{
	pthread_t threads[TEAM];

	for (u32 i = 0; i < TEAM; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, work, (u8 *)items + i * size),
				 0);
	for (u32 i = 0; i < TEAM; i++)
		pthread_join(threads[i], NULL);
}

int give_orders(struct kelp *kelp, struct order *orders, size_t n, u64 time_ns)
{
	struct kelp_packet packets[BATCH];
	u32 verdicts[BATCH];
	int err = 0;

	for (size_t done = 0, count; !err && done < n; done += count) {
		count = MIN(n - done, BATCH);
		for (size_t i = 0; i < count; i++)
			packets[i] = (struct kelp_packet){ .data = (u8 *)&orders[done + i],
							   .len = sizeof(*orders),
							   .time_ns = time_ns };
		err = kelp_run(kelp, packets, count, verdicts);
		for (size_t i = 0; !err && i < count; i++)
			err = packets[i].status ? -EIO : 0;
	}
	return err;
}

s64 obey_at(struct kelp *kelp, u64 time_ns, struct order order)
{
	assert_int_equal(give_orders(kelp, &order, 1, time_ns), 0);
	return order.result;
}

void obey_as_host(struct kelp *kelp, struct order *order)
{
	static const char *const names[] = {
		[ON_HASH] = "hash",	  [ON_LRU] = "lru",	[ON_TRIE] = "trie",
		[ON_QUEUE] = "queue",	  [ON_STACK] = "stack", [ON_PER_CPU_HASH] = "per_cpu_hash",
		[ON_PER_CPU] = "per_cpu",
	};
	const bool is_keyless = order->subject == ON_QUEUE || order->subject == ON_STACK;
	struct prefix_key prefix = { order->length, htonl(order->key) };
	struct twins value = { order->value, order->value };
	struct kelp_elements one = { &order->key, &value, is_keyless ? 0 : sizeof(u32),
				     sizeof(value), 1 };
	const char *name = names[order->subject];

	if (order->subject == ON_TRIE)
		one.keys = &prefix, one.key_size = sizeof(prefix);
	if (order->deed == DO_UPDATE)
		order->result = kelp_map_write(kelp, name, &one, order->flags);
	else if (order->deed == DO_DELETE)
		order->result = kelp_map_delete(kelp, name, one.keys, one.key_size);
	else
		order->result =
			kelp_map_lookup(kelp, name, one.keys, one.key_size, &value, sizeof(value)) ?:
				value.first == value.second ? (s64)value.first :
							      TORN;
}

u64 global_of(struct kelp *kelp, const char *name)
{
	u64 value;

	assert_int_equal(kelp_global_get(kelp, name, &value, sizeof(value)), 0);
	return value;
}
