/*
 * The checksum helpers. A packet has no offload state: its checksums are in
 * its bytes, as with the kernel's CHECKSUM_NONE.
 *
 * One's complement has two zeros. These give the same one as the kernel, by
 * complementing at the same steps.
 */
#include "runtime/packet.h"

enum {
	FLAG_IPV6 = 1 << 7, /* newer than some kernel headers, and only of use to offloads */
	MAX_VERIFIED_CHECKSUMS = 4,
};

static u16 fold(u64 sum)
{
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return sum;
}

static u64 sum_bytes(const u8 *bytes, u32 size)
{
	u64 sum = 0;

	for (; size >= 4; bytes += 4, size -= 4)
		sum += load_u32(bytes);
	for (u32 i = 0; i < size; i++)
		sum += (u32)bytes[i] << 8 * i;
	return sum;
}

/* Folds to the kernel's 32-bit running sum. */
static u32 fold_to_word(u64 sum)
{
	while (sum >> 32)
		sum = (sum & UINT32_MAX) + (sum >> 32);
	return sum;
}

DEFINE_HELPER(csum_diff, from, from_size, to, to_size, seed)
{
	const u64 removed = sum_bytes(as_pointer(from), from_size);
	const u64 added = sum_bytes(as_pointer(to), to_size);

	if (!(u32)from_size)
		return fold(added + (u32)seed);
	if (!(u32)to_size)
		return fold(~fold_to_word(removed + (u32)~seed));
	return fold(added + (u32)seed + ~fold_to_word(removed));
}

static int find_checksum(const struct instance *instance, u32 offset, u8 **field)
{
	if (offset > UINT16_MAX || offset % 2 || !packet_holds(instance, offset, 2))
		return -EFAULT;
	*field = instance->packet->data + offset;
	return 0;
}

/* @size is that of the value that changed, or 0 if @to is a difference of sums. */
static int update_checksum(u8 *field, u64 from, u64 to, u32 size)
{
	const u64 sum = ~(u32)load_u16(field);

	if (size == 0 && !from)
		store_u16(field, ~fold(sum + (u32)to));
	else if (size == 2)
		store_u16(field, ~fold((u16)sum + (u16)~from + (u16)to));
	else if (size == 4)
		store_u16(field, ~fold(sum + (u32)~from + (u32)to));
	else
		return -EINVAL;
	return 0;
}

DEFINE_HELPER(l3_csum_replace, context, offset, from, to, flags)
{
	u8 *field;

	if (flags & ~(u64)BPF_F_HDR_FIELD_MASK)
		return -EINVAL;
	if (find_checksum(instance, offset, &field))
		return -EFAULT;
	return update_checksum(field, from, to, flags);
}

DEFINE_HELPER(l4_csum_replace, context, offset, from, to, flags)
{
	/* UDP's checksum is 0 when there is none, and all ones when it comes out as 0. */
	const bool is_optional = flags & BPF_F_MARK_MANGLED_0;
	const u32 size = flags & BPF_F_HDR_FIELD_MASK;
	u8 *field;
	int err;

	if (flags & ~(u64)(BPF_F_HDR_FIELD_MASK | BPF_F_PSEUDO_HDR | BPF_F_MARK_MANGLED_0 |
			   BPF_F_MARK_ENFORCE | FLAG_IPV6))
		return -EINVAL;
	if (find_checksum(instance, offset, &field))
		return -EFAULT;
	if (is_optional && !(flags & BPF_F_MARK_ENFORCE) && !load_u16(field))
		return 0;
	err = size == 2 ? update_checksum(field, (u16)from, (u16)to, 4) :
			  update_checksum(field, from, to, size);
	if (!err && is_optional && !load_u16(field))
		store_u16(field, 0xffff);
	return err;
}

/* Only a packet whose whole sum came from the hardware has one to update. */
DEFINE_HELPER(csum_update, context, sum)
{
	return -KERNEL_ENOTSUPP;
}

DEFINE_HELPER(csum_level, context, request)
{
	u8 *verified = &instance->state.verified_checksums;

	switch (request) {
	case BPF_CSUM_LEVEL_QUERY:
		return *verified ? *verified - 1 : -EACCES;
	case BPF_CSUM_LEVEL_INC:
		*verified += *verified < MAX_VERIFIED_CHECKSUMS;
		return 0;
	case BPF_CSUM_LEVEL_DEC:
		*verified -= *verified > 0;
		return 0;
	case BPF_CSUM_LEVEL_RESET:
		*verified = 0;
		return 0;
	default:
		return -EINVAL;
	}
}
