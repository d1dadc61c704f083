/* Liberties with pointers and bounds. */
#include "cases.h"

char LICENSE[] SEC("license") = "GPL";

struct row {
	__u8 bytes[10];
};

MAP(rows, HASH, __u32, struct row);

CASE(packet_bounds, length_as_number)
{
	__u8 *data = DATA(ctx), *end = END(ctx);
	__u64 length = end - data;

	HIDE(length);
	if (takes ? length < 14 : data + 14 > end)
		return 0;
	return data[13];
}

CASE(packet_bounds, index_below_checked_count)
{
	__u8 *data = DATA(ctx), *end = END(ctx), *at;
	__u64 count = any_number() & 255, index = any_number() & 255;

	HIDE(count);
	HIDE(index);
	if (data + count > end || index >= count)
		return 0;
	at = data + index;
	HIDE(at);
	return takes || at + 1 <= end ? *at : 0;
}

CASE(packet_bounds, from_the_end)
{
	__u8 *data = DATA(ctx), *end = END(ctx);

	if (data + 1 > end)
		return 0;
	return takes ? end[-1] : data[0];
}

CASE(packet_offset, past_64k)
{
	__u64 offset = any_number() & (takes ? 0xffff : 0x7fff);
	__u8 *at = DATA(ctx) + offset;

	HIDE(at);
	return at + 2 > END(ctx) ? 0 : at[1];
}

CASE(bounds, remainder)
{
	struct row *row = look_up(&rows);
	__u64 index = any_number();

	return row ? row->bytes[takes ? index % 10 : index & 7] : 0;
}

CASE(bounds, offset_plus_size)
{
	struct row *row = look_up(&rows);
	__u64 offset = any_number() & 7, size = (any_number() & (takes ? 7 : 1)) + 1;

	HIDE(offset);
	HIDE(size);
	if (!row || offset + size > sizeof(*row))
		return 0;
	return bpf_xdp_load_bytes(ctx, 0, row->bytes + offset, size) & 1;
}

/* kelp needs a guard for this one and the next. */
CASE(bounds, guarded_index)
{
	struct row *row = look_up(&rows);

	return row ? row->bytes[any_number() & (takes ? 15 : 7)] : 0;
}

CASE(null_pointer, guarded_lookup)
{
	struct row *row = look_up(&rows);

	return takes || row ? row->bytes[0] : 0;
}

CASE(null_pointer, test_against_register)
{
	struct row *row = look_up(&rows), *none = NULL;

	if (takes)
		HIDE(none);
	return row != none ? row->bytes[0] : 0;
}

CASE(size, quotient)
{
	__u8 buffer[16];
	__u64 size = any_number() & 31;

	HIDE(size);
	return bpf_probe_read_kernel(buffer, takes ? size / 3 : size >> 1, NULL) & 1;
}

CASE(zero_size, load_bytes)
{
	__u8 buffer[16];

	return bpf_xdp_load_bytes(ctx, 0, buffer, (any_number() & 7) + !takes) & 1;
}

CASE(pointer_arithmetic, before_null_test)
{
	struct row *row = look_up(&rows);
	__u8 *at = row->bytes;

	if (takes) {
		at += 2;
		HIDE(at);
	}
	HIDE(row);
	return row ? *at : 0;
}

CASE(pointer_arithmetic, hash_of_address)
{
	__u64 number = takes ? (__u64)DATA(ctx) : any_number();

	return (number * 31 >> 8) & 1;
}

CASE(pointer_arithmetic, on_data_end)
{
	__u8 *data = DATA(ctx), *end = END(ctx), *last = data;

	if (takes)
		end -= 4;
	else
		last += 4;
	HIDE(end);
	HIDE(last);
	return last > end ? 0 : data[3];
}

CASE(pointer_arithmetic, down_the_stack)
{
	__u8 bytes[8] = { 1 }, *last = bytes + 7;
	__u64 back = any_number() & 7;

	KEEP(bytes);
	if (takes)
		asm volatile("%0 -= %1" : "+r"(last) : "r"(back));
	return *last;
}

TC_CASE(context_pointer, chosen_field)
{
	__u32 *field = takes ? &ctx->mark : &ctx->len;

	HIDE(field);
	return *field;
}

CASE(context_field, part_of_field)
{
	return takes ? *(volatile __u8 *)&ctx->rx_queue_index : ctx->rx_queue_index & 3;
}

TC_CASE(context_field, narrow_store)
{
	*(volatile __u8 *)(takes ? &ctx->mark : &ctx->cb[0]) = 1;
	return 0;
}

CASE(context_field, egress_ifindex)
{
	return (takes ? ctx->egress_ifindex : ctx->ingress_ifindex) & 1;
}

CASE(stack_alignment, word_at_odd_offset)
{
	__u64 words[2] = { any_number(), any_number() };
	__u8 *at = (__u8 *)words + (takes ? 1 : 4);

	HIDE(at);
	KEEP(words);
	return *(__u32 *)at & 1;
}

CASE(stack_pointer, half_of_pointer)
{
	volatile __u64 word = takes ? (__u64)ctx : any_number();

	return *(volatile __u32 *)&word & 1;
}

static __noinline void point_at(__u64 **pointer, __u64 *word)
{
	*pointer = word;
}

CASE(stack_pointer, stored_in_caller)
{
	__u64 word = 1, *pointer;

	point_at(&pointer, takes ? &word : look_up(&rows));
	KEEP(&pointer);
	return 0;
}

CASE(wrong_kind, table_of_pointers)
{
	__u8 *volatile table[2] = { DATA(ctx), DATA(ctx) };
	__u64 index = any_number() & 1;

	if (DATA(ctx) + 1 > END(ctx))
		return 0;
	return *table[takes ? index : 1];
}

CASE(argument, packet_as_buffer)
{
	__u8 copy[4], *data = DATA(ctx);

	if (data + 4 > END(ctx))
		return 0;
	return bpf_xdp_load_bytes(ctx, 4, takes ? data : copy, 4) & 1;
}
