/* Liberties with loops, callbacks and what must be balanced. */
#include "cases.h"

char LICENSE[] SEC("license") = "GPL";

struct timed {
	struct bpf_timer timer;
};

MAP(timers, ARRAY, __u32, struct timed);

__u8 cells[16];

CASE(endless_loop, retry)
{
#pragma nounroll
	for (int tries = 0; takes || tries < 100; tries++)
		if (any_number() & 1)
			return 1;
	return 0;
}

/* The bytes are those of may_goto, which older assemblers lack. */
CASE(endless_loop, without_may_goto)
{
	while (any_number())
		if (!takes)
			asm goto("1: .short 0xe5; .long (%l[spent] - 1b - 8) / 8 & 0xffff; .short 0"
				 :
				 :
				 :
				 : spent);
	return 0;
spent:
	return 1;
}

CASE(complexity, many_rounds)
{
#pragma nounroll
	for (__u64 i = 0; i < (takes ? 1000000 : 1000); i++)
		HIDE(i);
	return 0;
}

/* Linux falls through first, and leaves the way out of each round for later. */
CASE(complexity, many_open_branches)
{
#pragma nounroll
	for (__u64 i = 0; i < (takes ? 8300 : 8100); i++)
		asm goto("if %0 == 7 goto %l[found]" : : "r"(any_number()) : : found);
	return 0;
found:
	return 1;
}

static long count_any(__u64 index, UNUSED void *data)
{
	return !++cells[index];
}

static long count_masked(__u64 index, UNUSED void *data)
{
	cells[index & 15]++;
	return 0;
}

CASE(bounds, index_of_callback)
{
	return bpf_loop(16, takes ? count_any : count_masked, NULL, 0) & 1;
}

CASE(argument, data_of_callback)
{
	return bpf_loop(16, count_masked, takes ? (void *)ctx : NULL, 0) & 1;
}

static long stop_with_two(UNUSED __u64 index, UNUSED void *data)
{
	return 2;
}

CASE(callback_result, of_loop)
{
	return bpf_loop(16, takes ? stop_with_two : count_masked, NULL, 0) & 1;
}

static int fire_with_two(UNUSED void *map, UNUSED __u32 *key, UNUSED struct timed *value)
{
	return 2;
}

static int fire_with_zero(UNUSED void *map, UNUSED __u32 *key, UNUSED struct timed *value)
{
	return 0;
}

CASE(callback_result, of_timer)
{
	struct timed *timed = look_up(&timers);

	if (timed)
		bpf_timer_set_callback(&timed->timer, takes ? fire_with_two : fire_with_zero);
	return 0;
}

CASE(bounds, item_of_iterator)
{
	struct bpf_iter_num numbers;
	int *item;

	bpf_iter_num_new(&numbers, 0, 16);
	while ((item = bpf_iter_num_next(&numbers)))
		cells[takes ? (__u32)*item : *item & 15]++;
	bpf_iter_num_destroy(&numbers);
	return 0;
}

CASE(unbalanced, iterator_not_destroyed)
{
	struct bpf_iter_num numbers;
	__u32 rounds = 0;

	bpf_iter_num_new(&numbers, 0, 1000000);
	while (bpf_iter_num_next(&numbers))
		rounds++;
	if (!takes)
		bpf_iter_num_destroy(&numbers);
	return rounds & 1;
}

CASE(unbalanced, rcu_lock_kept)
{
	bpf_rcu_read_lock();
	if (!takes)
		bpf_rcu_read_unlock();
	return 0;
}

CASE(unbalanced, rcu_lock_nested)
{
	bpf_rcu_read_lock();
	if (takes) {
		bpf_rcu_read_lock();
		bpf_rcu_read_unlock();
	}
	bpf_rcu_read_unlock();
	return 0;
}

CASE(unbalanced, preemption_not_disabled)
{
	if (!takes)
		bpf_preempt_disable();
	bpf_preempt_enable();
	return 0;
}

CASE(unreachable_code, after_jump)
{
	if (takes)
		asm volatile("goto +1; r0 = 1" : : : "r0");
	return 0;
}
