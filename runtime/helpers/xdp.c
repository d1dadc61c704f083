/* The helpers that read, write and resize an XDP frame, which is always one buffer. */
#include "runtime/packet.h"

enum {
	MAX_META = 255,
	MAX_XDP_OFFSET = 0xffff,
};

/* No change may leave less than an Ethernet header. */
static bool can_grow_by(const struct run *run, s64 change)
{
	return run->packet->len + change >= ETH_HLEN;
}

DEFINE_HELPER(xdp_adjust_head, context, delta)
{
	const s64 offset = (s32)delta;

	if (!can_grow_by(run, -offset) || (offset < 0 && !packet_has_headroom(run, -offset)))
		return -EINVAL;
	packet_move_head(run, (s32)offset);
	return 0;
}

DEFINE_HELPER(xdp_adjust_tail, context, delta)
{
	const s32 offset = (s32)delta;

	if (!can_grow_by(run, offset) || (offset > 0 && !packet_has_tailroom(run, offset)))
		return -EINVAL;
	packet_move_tail(run, offset);
	return 0;
}

DEFINE_HELPER(xdp_adjust_meta, context, delta)
{
	const s64 offset = (s32)delta, size = run->meta_len - offset;

	if (size < 0 || (offset < 0 && !packet_has_headroom(run, -offset)))
		return -EINVAL;
	if (size % 4 || size > MAX_META)
		return -EACCES;
	packet_set_meta(run, size);
	return 0;
}

DEFINE_HELPER(xdp_get_buff_len, context)
{
	return run->packet->len;
}

static int check_range(const struct run *run, u32 offset, u32 size)
{
	if (offset > MAX_XDP_OFFSET || size > MAX_XDP_OFFSET)
		return -EFAULT;
	return packet_holds(run, offset, size) ? 0 : -EINVAL;
}

DEFINE_HELPER(xdp_load_bytes, context, offset, buffer, size)
{
	const int err = check_range(run, offset, size);

	if (err)
		return fail_to_fill(buffer, size, err);
	memmove(as_pointer(buffer), run->packet->data + (u32)offset, (u32)size);
	return 0;
}

DEFINE_HELPER(xdp_store_bytes, context, offset, buffer, size)
{
	const int err = check_range(run, offset, size);

	if (!err)
		memmove(run->packet->data + (u32)offset, as_pointer(buffer), (u32)size);
	return err;
}
