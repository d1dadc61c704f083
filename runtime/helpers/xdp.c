/* The helpers that read, write and resize an XDP frame. Its fragments follow its first buffer. */
#include "runtime/frags.h"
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

static int move_tail(struct instance *instance, s32 offset)
{
	if (!can_grow_by(instance, offset) ||
	    (offset > 0 && !packet_has_tailroom(instance, offset)))
		return -EINVAL;
	packet_move_tail(instance, offset);
	return 0;
}

/* The last fragment grows to the end of its page, and the first buffer shrinks only after all. */
static int move_fragmented_tail(struct instance *instance, s32 offset)
{
	struct kelp_packet *packet = instance->packet;
	const u32 first_len = packet->len;
	int err;

	if (offset > (s32)(-instance->frags_len % FRAG_BYTES))
		return -EINVAL;
	frags_restore(instance, packet);
	err = move_tail(instance, offset);
	frags_hide(instance, packet, MIN(first_len, packet->len));
	return err;
}

DEFINE_HELPER(xdp_adjust_tail, context, delta)
{
	return (instance->frags_len ? move_fragmented_tail : move_tail)(instance, (s32)delta);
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
	return packet_full_len(instance);
}

static int check_range(const struct instance *instance, u32 offset, u32 size)
{
	if (offset > MAX_XDP_OFFSET || size > MAX_XDP_OFFSET)
		return -EFAULT;
	return offset + size <= packet_full_len(instance) ? 0 : -EINVAL;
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
