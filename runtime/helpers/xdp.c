/* The helpers that read, write and resize an XDP frame, which is always one buffer. */
#include "runtime/packet.h"

enum {
	MAX_META = 255,
	MAX_XDP_OFFSET = 0xffff,
};

/* No change may leave less than an Ethernet header. */
static bool can_grow_by(const struct instance *instance, s64 change)
{
	return instance->packet->len + change >= ETH_HLEN;
}

DEFINE_HELPER(xdp_adjust_head, context, delta)
{
	const s64 offset = (s32)delta;

	if (!can_grow_by(instance, -offset) ||
	    (offset < 0 && !packet_has_headroom(instance, -offset)))
		return -EINVAL;
	packet_move_head(instance, (s32)offset);
	return 0;
}

DEFINE_HELPER(xdp_adjust_tail, context, delta)
{
	const s32 offset = (s32)delta;

	if (!can_grow_by(instance, offset) ||
	    (offset > 0 && !packet_has_tailroom(instance, offset)))
		return -EINVAL;
	packet_move_tail(instance, offset);
	return 0;
}

DEFINE_HELPER(xdp_adjust_meta, context, delta)
{
	const s64 offset = (s32)delta, size = instance->meta_len - offset;

	if (size < 0 || (offset < 0 && !packet_has_headroom(instance, -offset)))
		return -EINVAL;
	if (size % 4 || size > MAX_META)
		return -EACCES;
	packet_set_meta(instance, size);
	return 0;
}

DEFINE_HELPER(xdp_get_buff_len, context)
{
	return instance->packet->len;
}

static int check_range(const struct instance *instance, u32 offset, u32 size)
{
	if (offset > MAX_XDP_OFFSET || size > MAX_XDP_OFFSET)
		return -EFAULT;
	return packet_holds(instance, offset, size) ? 0 : -EINVAL;
}

DEFINE_HELPER(xdp_load_bytes, context, offset, buffer, size)
{
	const int err = check_range(instance, offset, size);

	if (err)
		return fail_to_fill(buffer, size, err);
	memmove(as_pointer(buffer), instance->packet->data + (u32)offset, (u32)size);
	return 0;
}

DEFINE_HELPER(xdp_store_bytes, context, offset, buffer, size)
{
	const int err = check_range(instance, offset, size);

	if (!err)
		memmove(instance->packet->data + (u32)offset, as_pointer(buffer), (u32)size);
	return err;
}
