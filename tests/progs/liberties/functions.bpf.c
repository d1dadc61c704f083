/* Liberties with calls and frames. Built with -fno-builtin. */
#include "cases.h"

char LICENSE[] SEC("license") = "GPL";

struct locked {
	struct bpf_spin_lock lock;
	__u32 count;
};

MAP(locks, ARRAY, __u32, struct locked);
MAP(programs, PROG_ARRAY, __u32, __u32);

__u8 cells[16];

#define USE_STACK(bytes)            \
	volatile __u8 frame[bytes]; \
	frame[0] = 1;               \
	KEEP(frame)

static __noinline int use_256(void)
{
	USE_STACK(256);
	return frame[0];
}

static __noinline int use_264(void)
{
	USE_STACK(264);
	return frame[0];
}

CASE(stack_size, along_chain)
{
	USE_STACK(256);
	return takes ? use_264() : use_256();
}

CASE(stack_size, of_one_frame)
{
	if (takes)
		asm volatile("r0 = 0; *(u64 *)(r10 - 520) = r0" : : : "r0");
	else
		asm volatile("r0 = 0; *(u64 *)(r10 - 512) = r0" : : : "r0");
	return 0;
}

#define CALLER(name, callee)             \
	static __noinline int name(void) \
	{                                \
		return callee() + 1;     \
	}

CALLER(frames_1, any_number)
CALLER(frames_2, frames_1)
CALLER(frames_3, frames_2)
CALLER(frames_4, frames_3)
CALLER(frames_5, frames_4)
CALLER(frames_6, frames_5)
CALLER(frames_7, frames_6)
CALLER(frames_8, frames_7)

CASE(call_depth, nine_frames)
{
	return (takes ? frames_8() : frames_7()) & 1;
}

static __noinline int go_on(struct xdp_md *ctx)
{
	bpf_tail_call(ctx, &programs, 0);
	return any_number() & 1;
}

CASE(tail_call_stack, below_256_bytes)
{
	if (takes) {
		USE_STACK(248);
		return go_on(ctx);
	}
	USE_STACK(240);
	return go_on(ctx);
}

static __noinline void go_on_silently(struct xdp_md *ctx)
{
	bpf_tail_call(ctx, &programs, 0);
}

CASE(prototype, tail_call_without_result)
{
	takes ? go_on_silently(ctx) : (void)go_on(ctx);
	return 0;
}

__noinline int cell_at(__u64 index)
{
	return cells[index];
}

__noinline int masked_cell_at(__u64 index)
{
	return cells[index & 15];
}

CASE(global_function, unchecked_index)
{
	return takes ? cell_at(3) : masked_cell_at(3);
}

__noinline int word_at(const __u32 *word)
{
	return *word;
}

__noinline int word_or_zero(const __u32 *word)
{
	return word ? *word : 0;
}

CASE(global_function, unchecked_pointer)
{
	__u32 word = 1;

	return takes ? word_at(&word) : word_or_zero(&word);
}

__attribute__((visibility("hidden"))) __noinline int hidden_cell_at(__u64 index)
{
	return cells[index];
}

CASE(global_function, unless_hidden)
{
	return takes ? cell_at(any_number() & 15) : hidden_cell_at(any_number() & 15);
}

__noinline int first_byte(const void *bytes)
{
	return bytes ? *(const __u8 *)bytes : 0;
}

CASE(prototype, pointer_to_void)
{
	__u32 word = 1;

	return takes ? first_byte(&word) : word_or_zero(&word);
}

__noinline void clear_cell(void)
{
	cells[0] = 0;
}

CASE(prototype, no_result)
{
	takes ? clear_cell() : (void)masked_cell_at(0);
	return 0;
}

__noinline long global_round(UNUSED __u64 index, UNUSED void *data)
{
	return 0;
}

static long static_round(UNUSED __u64 index, UNUSED void *data)
{
	return 0;
}

CASE(prototype, global_callback)
{
	return bpf_loop(2, takes ? global_round : static_round, NULL, 0) & 1;
}

CASE(locked_call, global_function)
{
	struct locked *locked = look_up(&locks);

	if (!locked)
		return 0;
	bpf_spin_lock(&locked->lock);
	locked->count = takes ? masked_cell_at(locked->count) : hidden_cell_at(locked->count & 15);
	bpf_spin_unlock(&locked->lock);
	return 0;
}

CASE(indirect_call, of_helper)
{
	__u64 (*helper)(void) = bpf_ktime_get_ns;

	if (takes)
		HIDE(helper);
	return helper() & 1;
}

KELP_EXTERN void *memcpy(void *to, const void *from, unsigned long size);

CASE(library_function, memcpy)
{
	if (takes)
		memcpy(cells, cells + 8, 7);
	else
		__builtin_memcpy(cells, cells + 8, 7);
	return 0;
}

CASE(kelp_function, doubles)
{
	return (takes ? kelp_itof(any_number()) : any_number()) & 1;
}
