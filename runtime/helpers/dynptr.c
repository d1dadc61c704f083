/* Dynptrs: some bytes of a map's value, of a ring record or of the packet, checked as they are
 * used. */
#include "bytecode/abi/opaque.h"
#include "runtime/packet.h"

enum { MAX_DYNPTR_BYTES = (1 << 24) - 1 };

static struct dynptr get(u64 address)
{
	struct dynptr dynptr;

	memcpy(&dynptr, as_pointer(address), sizeof(dynptr));
	return dynptr;
}

static int put(u64 address, struct dynptr dynptr)
{
	memcpy(as_pointer(address), &dynptr, sizeof(dynptr));
	return 0;
}

DEFINE_HELPER(dynptr_from_mem, memory, size, flags, dynptr)
{
	if ((u32)size > MAX_DYNPTR_BYTES)
		return fail_to_fill(dynptr, DYNPTR_SIZE, -E2BIG);
	if (flags)
		return fail_to_fill(dynptr, DYNPTR_SIZE, -EINVAL);
	return put(dynptr, (struct dynptr){ as_pointer(memory), 0, size, DYNPTR_MEMORY });
}

DEFINE_HELPER(ringbuf_reserve_dynptr, ring, size, flags, dynptr)
{
	u64 record;

	if (!flags && (u32)size > MAX_DYNPTR_BYTES)
		return fail_to_fill(dynptr, DYNPTR_SIZE, -E2BIG);
	record = helper_ringbuf_reserve(ring, (u32)size, flags, 0, 0, instance);
	if (!record)
		return fail_to_fill(dynptr, DYNPTR_SIZE, -EINVAL);
	run_charge(instance, (u32)size / sizeof(u64));
	return put(dynptr, (struct dynptr){ as_pointer(record), 0, size, DYNPTR_MEMORY });
}

static u64 release(struct instance *instance, u64 dynptr, helper_fn *finish)
{
	const u8 *record = get(dynptr).memory;

	return record ? finish((uintptr_t)record, 0, 0, 0, 0, instance) : 0;
}

DEFINE_HELPER(ringbuf_submit_dynptr, dynptr)
{
	return release(instance, dynptr, helper_ringbuf_submit);
}

DEFINE_HELPER(ringbuf_discard_dynptr, dynptr)
{
	return release(instance, dynptr, helper_ringbuf_discard);
}

DEFINE_HELPER(bpf_dynptr_from_skb, context, flags, dynptr)
{
	if (flags)
		return fail_to_fill(dynptr, DYNPTR_SIZE, -EINVAL);
	return put(dynptr,
		   (struct dynptr){ NULL, 0, MIN(packet_full_len(instance), MAX_DYNPTR_BYTES),
				    DYNPTR_PACKET });
}

DEFINE_HELPER(bpf_dynptr_from_xdp, context, flags, dynptr)
{
	return helper_bpf_dynptr_from_skb(context, flags, dynptr, 0, 0, instance);
}

static bool is_read_only(const struct instance *instance, struct dynptr dynptr)
{
	return dynptr.kind == DYNPTR_PACKET && instance->type == KELP_TYPE_SOCKET;
}

static int check_range(struct dynptr dynptr, u32 offset, u32 size)
{
	if (dynptr.kind == DYNPTR_NULL)
		return -EINVAL;
	return (u64)offset + size > dynptr.size ? -E2BIG : 0;
}

/* NULL if the packet has since shrunk. */
static u8 *bytes_at(const struct instance *instance, struct dynptr dynptr, u32 offset, u32 size)
{
	const u32 start = dynptr.offset + offset;

	if (dynptr.kind == DYNPTR_MEMORY)
		return dynptr.memory + start;
	return start + size <= packet_full_len(instance) ? instance->packet->data + start : NULL;
}

static int copy(const struct instance *instance, void *to, const void *from, u32 size)
{
	if (!to || !from)
		return run_has_socket_buffer(instance) ? -EFAULT : -EINVAL;
	memmove(to, from, size);
	return 0;
}

DEFINE_HELPER(dynptr_read, buffer, size, address, offset, flags)
{
	const struct dynptr dynptr = get(address);
	const int err = flags ? -EINVAL : check_range(dynptr, offset, size);

	return err   ?:
		       copy(instance, as_pointer(buffer), bytes_at(instance, dynptr, offset, size),
			    size);
}

DEFINE_HELPER(dynptr_write, address, offset, buffer, size, flags)
{
	const struct dynptr dynptr = get(address);
	const int err =
		is_read_only(instance, dynptr) ? -EINVAL : check_range(dynptr, offset, size);

	if (err)
		return err;
	if (dynptr.kind == DYNPTR_PACKET && run_has_socket_buffer(instance))
		return helper_skb_store_bytes(0, dynptr.offset + (u32)offset, buffer, size, flags,
					      instance);
	if (flags)
		return -EINVAL;
	return copy(instance, bytes_at(instance, dynptr, offset, size), as_pointer(buffer), size);
}

/*
 * A packet's bytes are all in one piece, so the caller's buffer is never needed. A slice of no
 * bytes might lie just past its memory, where it could be taken for some other.
 */
DEFINE_HELPER(bpf_dynptr_slice, address, offset, buffer, size)
{
	const struct dynptr dynptr = get(address);
	const u8 *bytes =
		check_range(dynptr, offset, size) ? NULL : bytes_at(instance, dynptr, offset, size);

	return bytes && !size ? (uintptr_t)instance : (uintptr_t)bytes;
}

DEFINE_HELPER(bpf_dynptr_slice_rdwr, address, offset, buffer, size)
{
	if (is_read_only(instance, get(address)))
		return 0;
	return helper_bpf_dynptr_slice(address, offset, buffer, size, 0, instance);
}

DEFINE_HELPER(dynptr_data, address, offset, size)
{
	if (get(address).kind != DYNPTR_MEMORY)
		return 0;
	return helper_bpf_dynptr_slice(address, offset, 0, size, 0, instance);
}

DEFINE_HELPER(bpf_dynptr_adjust, address, start, end)
{
	struct dynptr dynptr = get(address);

	if (dynptr.kind == DYNPTR_NULL || (u32)start > (u32)end)
		return -EINVAL;
	if ((u32)end > dynptr.size)
		return -ERANGE;
	dynptr.offset += (u32)start;
	dynptr.size = (u32)end - (u32)start;
	return put(address, dynptr);
}

DEFINE_HELPER(bpf_dynptr_clone, address, clone)
{
	const struct dynptr dynptr = get(address);

	put(clone, dynptr);
	return dynptr.kind == DYNPTR_NULL ? -EINVAL : 0;
}

DEFINE_HELPER(bpf_dynptr_size, address)
{
	const struct dynptr dynptr = get(address);

	return dynptr.kind == DYNPTR_NULL ? (u32)-EINVAL : dynptr.size;
}

DEFINE_HELPER(bpf_dynptr_is_null, address)
{
	return get(address).kind == DYNPTR_NULL;
}

DEFINE_HELPER(bpf_dynptr_is_rdonly, address)
{
	return is_read_only(instance, get(address));
}
