/*
 * Loads and stores on the stack, at any offset and size.
 *
 * A slot holds one value for its eight bytes. A smaller number is spliced into
 * it, or kept as a narrow value where splicing would lose its bounds. What is
 * left of a real address that was partly overwritten stays secret, byte by byte.
 */
#include "verifier/domain/part.h"
#include "verifier/step/step.h"

static u64 bit_mask(struct part part)
{
	return part.bytes == SLOT_SIZE ? ~0ULL : (BIT(8 * part.bytes) - 1) << 8 * part.at;
}

static struct value partly_secret(u8 secret_bytes, u32 pc)
{
	struct value value = value_spoiled(SPOIL_PART, pc);

	value.secret_bytes = secret_bytes;
	return value;
}

/* A number with the given bits that keeps the bounds and link of the low half of @low, if any. */
static struct value assemble(struct known_bits bits, const struct value *low)
{
	struct value value = value_number(scalar_any(64));

	if (!bits.unknown)
		return value_constant(bits.ones);
	value.scalar.bits = bits;
	if (low) {
		value.scalar.low = low->scalar.low;
		value.loop = low->loop;
		value.site = low->site;
	}
	if (low && low->symbol && !scalar_is_constant(&low->scalar)) {
		value.symbol = low->symbol;
		value.shift = low->shift;
		value.links_low_half = true;
	}
	if (!scalar_normalize(&value.scalar))
		value.scalar = scalar_any(64);
	return value;
}

void value_fill_slot(struct value *value)
{
	struct known_bits bits = value->scalar.bits;

	if (!value->narrow_bytes)
		return;
	bits.unknown |= ~low_mask(8 * value->narrow_bytes);
	if (value->secret_bytes)
		*value = partly_secret(value->secret_bytes, NO_PC);
	else
		*value = assemble(bits, value->narrow_bytes == 4 ? value : NULL);
}

static struct value load_part(struct proof *proof, const struct frame *frame, struct part part)
{
	struct value scratch, value = *frame_get(frame, part.place, &scratch);

	if (part.at + part.bytes <= value.narrow_bytes)
		value.narrow_bytes = value.secret_bytes = 0;
	value_fill_slot(&value);
	if (part.bytes == SLOT_SIZE)
		return value;
	if (value_secret_bytes(&value, frame->makes_up) & byte_mask(part))
		return value_spoiled(SPOIL_PART, proof->pc);
	if (!value_is_number(&value))
		return value_number(scalar_any(8 * part.bytes));
	if (part.at) {
		const struct scalar count = scalar_constant(8 * part.at);
		const u32 loop = value.loop;

		value = value_number(scalar_alu(ALU_RSH, 0, 64, &value.scalar, &count));
		value.loop = loop;
	}
	value_truncate(&value, 8 * part.bytes);
	return value;
}

struct value stack_load(struct proof *proof, const struct frame *frame, s32 offset, u32 bytes)
{
	const s32 end = offset + (s32)bytes;
	const struct part part = first_part(frame, offset, end);

	if (part.bytes == bytes)
		return load_part(proof, frame, part);
	if (stack_find_secret(frame, offset, end) < end)
		return value_spoiled(SPOIL_PART, proof->pc);
	return value_number(scalar_any(8 * bytes));
}

/* @number, which fits the part, in place of those bytes of the number @old. */
static struct value splice(const struct value *old, struct part part, const struct value *number)
{
	const struct known_bits *kept = &old->scalar.bits, *new = &number->scalar.bits;
	const u64 rest = ~bit_mask(part);
	const struct known_bits bits = { (kept->ones & rest) | new->ones << 8 * part.at,
					 (kept->unknown & rest) | new->unknown << 8 * part.at };
	const bool is_low_half = !part.at && part.bytes == 4,
		   is_high_half = part.at == 4 && part.bytes == 4;
	const struct range high = is_high_half ?
					  number->scalar.wide :
					  (struct range){ .umin = old->scalar.wide.umin >> 32,
							  .umax = old->scalar.wide.umax >> 32 };
	struct value value = assemble(bits, is_low_half ? number : part.at >= 4 ? old : NULL);
	struct scalar bounded = value.scalar;

	if (!bits.unknown || (!is_high_half && part.at + part.bytes > 4))
		return value;
	bounded.wide.umin = MAX(bounded.wide.umin, high.umin << 32);
	bounded.wide.umax = MIN(bounded.wide.umax, high.umax << 32 | UINT32_MAX);
	if (scalar_normalize(&bounded))
		value.scalar = bounded;
	if (value.loop == NO_PC)
		value.loop = is_high_half ? number->loop : old->loop;
	return value;
}

/* Whether a number at the start of a slot is worth more than what is known of the @rest. */
static bool goes_narrow(const struct value *number, struct part part, struct known_bits rest)
{
	struct scalar any;

	if (part.bytes != 1 && part.bytes != 2 && part.bytes != 4)
		return false;
	any = scalar_any(8 * part.bytes);
	return rest.unknown == ~bit_mask(part) ||
	       (part.bytes < 4 && !scalar_is_constant(&number->scalar) &&
		!scalar_covers(&number->scalar, &any));
}

static void store_part(struct proof *proof, struct frame *frame, struct part part,
		       const struct value *value)
{
	struct value scratch, old = *frame_get(frame, part.place, &scratch), new = *value;
	struct known_bits rest;
	u8 secret;

	value_fill_slot(&old);
	secret = value_secret_bytes(&old, frame->makes_up) & ~byte_mask(part);
	if (!value_is_number(&old))
		old = value_number(scalar_any(64));
	rest = (struct known_bits){ old.scalar.bits.ones & ~bit_mask(part),
				    old.scalar.bits.unknown & ~bit_mask(part) };
	if (!value_is_number(value) && is_numeric(proof, value))
		new = value_number(scalar_any(64));
	if (!value_is_number(&new)) {
		new = partly_secret(secret | byte_mask(part), proof->pc);
	} else {
		value_truncate(&new, 8 * part.bytes);
		if (!part.at && !rest.ones && !rest.unknown) {
			/* The number is the whole slot. */
		} else if (!part.at && goes_narrow(&new, part, rest)) {
			new.narrow_bytes = part.bytes;
			new.secret_bytes = secret;
		} else {
			new = secret ? partly_secret(secret, proof->pc) : splice(&old, part, &new);
		}
	}
	frame_set(frame, part.place, &new);
}

static void fill(struct proof *proof, struct frame *frame, s32 begin, s32 end,
		 const struct value *value)
{
	for (struct part part; begin < end; begin += (s32)part.bytes) {
		part = first_part(frame, begin, end);
		if (part.bytes == SLOT_SIZE)
			frame_set(frame, part.place, value);
		else
			store_part(proof, frame, part, value);
	}
}

void stack_store(struct proof *proof, struct frame *frame, s32 offset, u32 bytes,
		 const struct value *value)
{
	const s32 end = offset + (s32)bytes;

	if (first_part(frame, offset, end).bytes == bytes || !is_numeric(proof, value) ||
	    value_is_zero(value))
		fill(proof, frame, offset, end, value);
	else
		stack_clobber(proof, frame, offset, end, true);
}

void stack_clobber(struct proof *proof, struct frame *frame, s32 begin, s32 end, bool surely)
{
	const struct value unknown = value_number(scalar_any(64));

	for (struct part part; begin < end; begin += (s32)part.bytes) {
		struct value scratch;
		u8 secret;

		part = first_part(frame, begin, end);
		secret =
			value_secret_bytes(frame_get(frame, part.place, &scratch), frame->makes_up);
		if (secret && !surely) {
			scratch = partly_secret(secret, proof->pc);
			frame_set(frame, part.place, &scratch);
		} else {
			fill(proof, frame, begin, begin + (s32)part.bytes, &unknown);
		}
		spend(proof, 1);
	}
}
