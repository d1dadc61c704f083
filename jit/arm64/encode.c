#include "jit/arm64/encode.h"

static u32 size_bit(bool wide)
{
	return wide ? 1U << 31 : 0;
}

static u32 registers(u8 d, u8 n, u8 m)
{
	return (m & 31U) << 16 | (n & 31U) << 5 | (d & 31U);
}

u32 a64_shifted(enum a64_register_op op, bool wide, u8 d, u8 n, u8 m, enum a64_shift shift,
		u32 count)
{
	return op | size_bit(wide) | shift << 22 | count << 10 | registers(d, n, m);
}

u32 a64_register(enum a64_register_op op, bool wide, u8 d, u8 n, u8 m)
{
	return a64_shifted(op, wide, d, n, m, A64_LSL, 0);
}

u32 a64_fixed(enum a64_fixed_op op, u8 d, u8 n, u8 m)
{
	return op | registers(d, n, m);
}

u32 a64_unary(enum a64_unary_op op, u8 d, u8 n)
{
	return op | registers(d, n, 0);
}

u32 a64_mov(bool wide, u8 d, u8 m)
{
	return a64_register(A64_ORR, wide, d, ZR, m);
}

u32 a64_madd(bool wide, u8 d, u8 n, u8 m, u8 addend)
{
	return 0x1b000000 | size_bit(wide) | (u32)addend << 10 | registers(d, n, m);
}

u32 a64_msub(bool wide, u8 d, u8 n, u8 m, u8 minuend)
{
	return a64_madd(wide, d, n, m, minuend) | 1 << 15;
}

u32 a64_csel(u8 d, u8 yes, u8 no, enum a64_condition condition)
{
	return 0x9a800000 | condition << 12 | registers(d, yes, no);
}

u32 a64_csinc(u8 d, u8 yes, u8 no_less_one, enum a64_condition condition)
{
	return a64_csel(d, yes, no_less_one, condition) | 1 << 10;
}

u32 a64_extended(enum a64_register_op op, bool wide, u8 d, u8 n, u8 m, u32 bytes, bool is_signed)
{
	return a64_register(op, wide, d, n, m) | 1 << 21 | (u32)is_signed << 15 |
	       (u32)__builtin_ctz(bytes) << 13;
}

u32 a64_blr(u8 n)
{
	return 0xd63f0000 | registers(0, n, 0);
}

u32 a64_ccmp(bool wide, u8 n, u8 m, bool m_is_number, u8 nzcv, enum a64_condition condition)
{
	return 0x7a400000 | size_bit(wide) | condition << 12 | (u32)m_is_number << 11 |
	       registers(nzcv, n, m);
}

static u64 magnitude(s64 value)
{
	return value < 0 ? -(u64)value : (u64)value;
}

bool a64_fits_add(s64 value)
{
	return !(magnitude(value) & ~0xfffULL) || !(magnitude(value) & ~0xfff000ULL);
}

u32 a64_add_imm(enum a64_add_op op, bool wide, u8 d, u8 n, s64 value)
{
	const u32 amount = (u32)magnitude(value);
	const u32 field = amount > 0xfff ? 1U << 12 | amount >> 12 : amount;

	return op | size_bit(wide) | (u32)(value < 0) << 30 | field << 10 | registers(d, n, 0);
}

static u64 rotate_right(u64 value, u32 count)
{
	return value >> count | value << (-count & 63);
}

/* A logical immediate repeats an element of 2 to 64 bits that is one rotated run of ones. */
bool a64_logical_field(u64 value, bool wide, u32 *field)
{
	u32 size = 64, start, ones;

	if (!wide)
		value = (u64)(u32)value * 0x100000001;
	if (!value || !~value)
		return false;
	while (size > 2 && rotate_right(value, size / 2) == value)
		size /= 2;
	start = (u32)__builtin_ctzll(value & ~rotate_right(value, 63));
	value = rotate_right(value, start) & low_mask(size);
	if (value & (value + 1))
		return false;
	ones = (u32)__builtin_popcountll(value);
	*field = (u32)(size == 64) << 12 | (-start & (size - 1)) << 6 | (-size * 2 & 63) |
		 (ones - 1);
	return true;
}

u32 a64_logical_imm(enum a64_register_op op, bool wide, u8 d, u8 n, u32 field)
{
	return (op & 0x60000000) | 0x12000000 | size_bit(wide) | field << 10 | registers(d, n, 0);
}

u32 a64_move_wide(enum a64_move_op op, bool wide, u8 d, u16 value, u32 shift)
{
	return op | size_bit(wide) | shift / 16 << 21 | (u32)value << 5 | d;
}

static u32 bitfield_move(bool is_signed, bool wide, u8 d, u8 n, u32 rotation, u32 top)
{
	return (is_signed ? 0x13000000 : 0x53000000) | size_bit(wide) | (u32)wide << 22 |
	       rotation << 16 | top << 10 | registers(d, n, 0);
}

u32 a64_shift_imm(enum a64_shift shift, bool wide, u8 d, u8 n, u32 count)
{
	const u32 top = wide ? 63 : 31;

	if (shift == A64_ROR)
		return 0x13800000 | size_bit(wide) | (u32)wide << 22 | count << 10 |
		       registers(d, n, n);
	if (shift == A64_LSL)
		return bitfield_move(false, wide, d, n, -count & top, top - count);
	return bitfield_move(shift == A64_ASR, wide, d, n, count, top);
}

u32 a64_ubfx(bool wide, u8 d, u8 n, u32 first, u32 width)
{
	return bitfield_move(false, wide, d, n, first, first + width - 1);
}

u32 a64_extend_sign(bool wide, u8 d, u8 n, u32 bits)
{
	return bitfield_move(true, wide, d, n, 0, bits - 1);
}

static bool fits_scaled(s64 offset, u32 bytes)
{
	return offset >= 0 && offset % bytes == 0 && offset / bytes < 4096;
}

bool a64_fits_offset(s64 offset, u32 bytes)
{
	return fits_scaled(offset, bytes) || (offset >= -256 && offset < 256);
}

/* A prefetch is encoded as an 8-byte access whose register, 0, means "for reading, to L1". */
static u32 access_bits(enum a64_access access, u32 bytes)
{
	if (bytes == 16)
		return 0x3c800000 | access << 22;
	return 0x38000000 | (u32)__builtin_ctz(bytes) << 30 | access << 22;
}

u32 a64_access(enum a64_access access, u32 bytes, u8 t, u8 base, s64 offset)
{
	const u32 field = fits_scaled(offset, bytes) ? 1U << 24 | (u32)(offset / bytes) << 10 :
						       ((u32)offset & 0x1ff) << 12;

	return access_bits(access, bytes) | field | registers(t, base, 0);
}

u32 a64_access_indexed(enum a64_access access, u32 bytes, u8 t, u8 base, u8 index, bool scaled)
{
	return access_bits(access, bytes) | 0x00206800 | (u32)scaled << 12 |
	       registers(t, base, index);
}

u32 a64_access_then_add(enum a64_access access, u32 bytes, u8 t, u8 base, s64 step)
{
	return access_bits(access, bytes) | ((u32)step & 0x1ff) << 12 | 1 << 10 |
	       registers(t, base, 0);
}

bool a64_fits_pair(s64 offset, u32 bytes)
{
	return offset % bytes == 0 && offset / bytes >= -64 && offset / bytes < 64;
}

u32 a64_store_pair(u32 bytes, u8 first, u8 second, u8 base, s64 offset)
{
	return 0x29000000 | size_bit(bytes == 8) | ((u32)(offset / bytes) & 0x7f) << 15 |
	       (u32)second << 10 | registers(first, base, 0);
}

u32 a64_push_pair(u8 first, u8 second)
{
	return 0xa9bf0000 | (u32)second << 10 | registers(first, SP, 0);
}

u32 a64_pop_pair(u8 first, u8 second)
{
	return 0xa8c10000 | (u32)second << 10 | registers(first, SP, 0);
}

/* A right shift takes 1 to 32 bits. */
u32 a64_vector_shift_imm(enum a64_shift shift, u8 d, u8 n, u32 count)
{
	if (shift == A64_LSL)
		return 0x4f005400 | (32 + count) << 16 | registers(d, n, 0);
	return (shift == A64_LSR ? 0x6f000400 : 0x4f000400) | (64 - count) << 16 |
	       registers(d, n, 0);
}

u32 a64_vector_take_lane(u8 d, u8 n, u32 lane)
{
	return 0x6e040400 | lane << 19 | lane << 13 | registers(d, n, 0);
}

static u32 vector_immediate(u32 op, u8 d, u8 byte)
{
	return op | (u32)(byte >> 5) << 16 | registers(d, byte, 0);
}

/* A lane is four equal bytes, or one byte among zeros (movi) or among ones (mvni). */
bool a64_vector_splat(u8 d, u32 lane, u32 *instruction)
{
	*instruction = vector_immediate(0x4f00e400, d, (u8)lane);
	if (lane == (u8)lane * 0x01010101U)
		return true;
	for (u32 inverted = 0; inverted < 2; inverted++, lane = ~lane) {
		const u32 place = (u32)__builtin_ctz(lane) / 8;

		*instruction = vector_immediate(0x4f000400 | inverted << 29 | place << 13, d,
						(u8)(lane >> place * 8));
		if (lane >> place * 8 <= UINT8_MAX)
			return true;
	}
	return false;
}
