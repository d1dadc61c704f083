#include "shapes/shape.h"

#include <net/ethernet.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

void shape_release(struct shape *shape)
{
	u32 parts = shape->kind == SHAPE_ARRAY ? 1 : shape->count;

	for (u32 i = 0; shape->parts && i < parts; i++)
		shape_release(&shape->parts[i]);
	free(shape->parts);
	free(shape->enumerators);
	free(shape->scratch);
	*shape = (struct shape){ 0 };
}

bool shape_is_bytes(const struct shape *shape)
{
	if (shape->kind == SHAPE_ARRAY)
		return shape->parts->kind == SHAPE_INTEGER && shape->parts->size == 1;
	return shape->kind == SHAPE_OPAQUE;
}

bool shape_is_cidr(const struct shape *shape)
{
	u32 size = shape->size - PREFIX_LENGTH_SIZE;

	if (!shape->is_prefix ||
	    (size != sizeof(struct in_addr) && size != sizeof(struct in6_addr)))
		return false;
	return shape->kind != SHAPE_STRUCT || (shape->count == 2 && shape->parts[1].size == size);
}

struct shape *shape_member(const struct shape *shape, const char *name, size_t len)
{
	for (u32 i = 0; shape_has_members(shape) && i < shape->count; i++) {
		struct shape *member = &shape->parts[i];

		if (!member->name)
			member = shape_member(member, name, len);
		else if (member->name_len != len || memcmp(member->name, name, len) != 0)
			member = NULL;
		if (member)
			return member;
	}
	return NULL;
}

void shape_offer_members(const struct shape *shape, struct complaint *complaint)
{
	for (u32 i = 0; shape_has_members(shape) && i < shape->count; i++) {
		if (shape->parts[i].name)
			complaint_offer(complaint, shape->parts[i].name);
		else
			shape_offer_members(&shape->parts[i], complaint);
	}
}

/* The number of bits up to and including the last one that is set. */
static u64 bits_in_use(const u8 *bytes, u32 size)
{
	while (size && !bytes[size - 1])
		size--;
	return size ? (u64)(size - 1) * 8 + 32 - __builtin_clz(bytes[size - 1]) : 0;
}

const struct shape *shape_active_member(const struct shape *shape, const u8 *bytes)
{
	u64 needed = bits_in_use(bytes, shape->size);
	const struct shape *best = shape->parts;

	for (u32 i = 1; i < shape->count; i++) {
		u64 bits = shape_bits(&shape->parts[i]), best_bits = shape_bits(best);

		if (best_bits < needed ? bits > best_bits : bits >= needed && bits < best_bits)
			best = &shape->parts[i];
	}
	return best;
}

bool shape_holds(const struct shape *shape, u64 value)
{
	unsigned bits = shape_bits(shape);

	/* Older compilers do not record the sign, so either extension will do. */
	return value <= low_mask(bits) || (u64)sign_extend(value, bits) == value;
}

u128 shape_load(const struct shape *shape, const u8 *bytes)
{
	u128 value = 0;

	/* A copy of unknown size would be a call, and stall the load that follows it. */
	for (u32 i = shape->size; !shape->width && i--;)
		value = value << 8 | bytes[i];
	for (unsigned i = 0, bit = shape->shift; i < shape->width; i++, bit++)
		value |= (u128)(bytes[bit / 8] >> bit % 8 & 1) << i;
	return value;
}

void shape_store(const struct shape *shape, u8 *bytes, u128 value)
{
	if (!shape->width)
		memcpy(bytes, &value, shape->size);
	for (unsigned i = 0, bit = shape->shift; i < shape->width; i++, bit++) {
		bytes[bit / 8] &= ~(1U << bit % 8);
		bytes[bit / 8] |= (u8)(value >> i & 1) << bit % 8;
	}
}

void reverse_bytes(u8 *bytes, size_t size)
{
	for (size_t i = 0; i < size / 2; i++)
		SWAP(bytes[i], bytes[size - 1 - i]);
}

bool shape_is_zero(const struct shape *shape, const u8 *bytes)
{
	return shape->width ? !shape_load(shape, bytes) : bytes_are_zero(bytes, shape->size);
}

void shape_fill(const struct shape *shape, u8 *bytes, bool bit)
{
	if (shape->width)
		shape_store(shape, bytes, bit ? ~(u128)0 : 0);
	else
		memset(bytes, bit ? 0xff : 0, shape->size);
}

void shape_copy(const struct shape *shape, u8 *bytes, const u8 *from)
{
	if (shape->width)
		shape_store(shape, bytes, shape_load(shape, from));
	else
		memcpy(bytes, from, shape->size);
}

const char *notation_name(enum notation notation)
{
	static const char *const names[NOTATION_COUNT] = {
		[NOTATION_NUMBER] = "number", [NOTATION_HEX] = "hex",	  [NOTATION_TEXT] = "text",
		[NOTATION_IPV4] = "ipv4",     [NOTATION_IPV6] = "ipv6",	  [NOTATION_MAC] = "mac",
		[NOTATION_HTONS] = "htons",   [NOTATION_HTONL] = "htonl",
	};

	return names[notation];
}

/* Whether @shape can hold a byte-swapped integer of @size bytes, as C would assign it. */
static bool holds_swapped(const struct shape *shape, u32 size)
{
	if (shape->kind == SHAPE_INTEGER && !shape->is_big_endian)
		return shape->size >= size;
	return shape->size == size;
}

bool notation_fits(enum notation notation, const struct shape *shape)
{
	if (shape->is_string)
		return notation == NOTATION_TEXT || notation == NOTATION_HEX;
	if (shape->width || shape->kind == SHAPE_REFERENCE)
		return notation == NOTATION_NUMBER;
	switch (notation) {
	case NOTATION_NUMBER:
		return shape->kind != SHAPE_OPAQUE ||
		       (shape->size <= 8 && __builtin_popcount(shape->size) == 1);
	case NOTATION_TEXT:
		return shape_is_bytes(shape);
	case NOTATION_IPV4:
		return shape->size == sizeof(struct in_addr);
	case NOTATION_IPV6:
		return shape->size == sizeof(struct in6_addr);
	case NOTATION_MAC:
		return shape->size == ETH_ALEN;
	case NOTATION_HTONS:
		return holds_swapped(shape, sizeof(u16));
	case NOTATION_HTONL:
		return holds_swapped(shape, sizeof(u32));
	default:
		return true;
	}
}
