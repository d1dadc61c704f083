/* bpf_iter_num, behind bpf_for and bpf_repeat. Compiled code mostly has these in line. */
#include "bytecode/abi/opaque.h"
#include "runtime/helpers/helpers.h"

static void put_counter(u64 iterator, struct number_iterator counter)
{
	memcpy(as_pointer(iterator), &counter, sizeof(counter));
}

DEFINE_HELPER(bpf_iter_num_new, iterator, start, end)
{
	const s64 rounds = (s64)(s32)end - (s32)start;

	if ((u64)rounds > MAX_LOOP_ROUNDS)
		return fail_to_fill(iterator, sizeof(struct number_iterator),
				    rounds < 0 ? -EINVAL : -E2BIG);
	put_counter(iterator, (struct number_iterator){ (s32)(start - 1), (s32)end });
	return 0;
}

DEFINE_HELPER(bpf_iter_num_next, iterator)
{
	struct number_iterator counter;

	memcpy(&counter, as_pointer(iterator), sizeof(counter));
	counter.current = (s32)((u32)counter.current + 1);
	if (counter.current >= counter.end)
		return fail_to_fill(iterator, sizeof(counter), 0);
	put_counter(iterator, counter);
	return iterator;
}

DEFINE_HELPER(bpf_iter_num_destroy, iterator)
{
	put_counter(iterator, (struct number_iterator){ 0 });
	return 0;
}
