/*
 * The arguments of bpf_trace_printk. Those that the format does not use may be
 * anything, and an unset one prints as 0. A pointer is let through only where the format prints
 * what it points at, and that is proved readable.
 */
#include "bytecode/format.h"
#include "verifier/proof.h"

enum {
	FIRST_PRINTED = 3,
	MAX_TEXT = 1024, /* a longer format counts as unknown */
	IPV4_BYTES = 4,
	IPV6_BYTES = 16,
};

/* The byte at @offset from a pointer with a constant offset, or -1 if that is not known. */
static int known_byte(struct proof *proof, struct state *state, const struct value *pointer,
		      s32 offset)
{
	const s64 at = pointer->scalar.wide.smin + offset;
	struct value byte;

	if (pointer->kind == VALUE_STACK ?
		    at < -FRAME_SIZE || at >= 0 :
		    pointer->kind != VALUE_ELEMENT || at < 0 || at >= region_size(proof, pointer))
		return -1;
	spend(proof, 1);
	byte = peek(proof, state, pointer, offset, 1);
	return value_is_number(&byte) && scalar_is_constant(&byte.scalar) ?
		       (int)byte.scalar.bits.ones :
		       -1;
}

static bool read_format(struct proof *proof, struct state *state, char format[MAX_TEXT])
{
	const struct value *pointer = &state_frame(state)->at[1];

	for (s32 i = 0; scalar_is_constant(&pointer->scalar) && i < MAX_TEXT; i++) {
		const int byte = known_byte(proof, state, pointer, i);

		format[i] = (char)byte;
		if (byte <= 0)
			return !byte;
	}
	return false;
}

/* The bytes up to a zero that lies at or after every place where the string may start. */
static u32 string_bytes(struct proof *proof, struct state *state, u32 reg)
{
	struct value last = *read_register(proof, state, reg);
	const bool is_modest = value_is_modest(&last);

	last.scalar = scalar_constant((u64)last.scalar.wide.smax);
	for (s32 i = 0; is_modest && i < MAX_TEXT; i++)
		if (!known_byte(proof, state, &last, i))
			return (u32)i + 1;
	refuse(proof, "print a literal, or copy the text to the stack and end it with a zero",
	       "prints the string in r%u, whose end is not proved", reg);
}

static void check_pointee(struct proof *proof, struct state *state, u32 reg, enum piece_kind kind)
{
	const struct value size =
		value_constant(kind == PIECE_STRING ? string_bytes(proof, state, reg) :
			       kind == PIECE_IPV4   ? IPV4_BYTES :
						      IPV6_BYTES);
	const struct access access = {
		.reg = reg, .size = &size, .reads = true, .helper = helper_printk_with_pointers()
	};

	check_access(proof, state, &access, &current_call(proof)->args[reg - 1]);
}

/* What the format takes each argument for; PIECE_TEXT if it does not take it. */
static void classify(struct proof *proof, struct state *state, enum piece_kind kinds[ARG_COUNT + 1])
{
	char format[MAX_TEXT];
	const bool is_known = read_format(proof, state, format);
	const char *rest = format;

	for (u32 reg = FIRST_PRINTED; reg <= ARG_COUNT; reg++) {
		kinds[reg] = is_known ? PIECE_TEXT : PIECE_UNSIGNED;
		while (kinds[reg] == PIECE_TEXT && *rest)
			kinds[reg] = format_next(&rest).kind;
		/* The helper fails here, having printed nothing. */
		if (kinds[reg] == PIECE_INVALID) {
			kinds[reg] = PIECE_TEXT;
			rest = "";
		}
	}
}

const struct helper *check_printed(struct proof *proof, struct state *state,
				   const struct helper *helper)
{
	const struct frame *frame = state_frame(state);
	enum piece_kind kinds[ARG_COUNT + 1];
	bool follows_pointers = false;

	classify(proof, state, kinds);
	for (u32 reg = FIRST_PRINTED; reg <= ARG_COUNT; reg++)
		follows_pointers |= kinds[reg] >= PIECE_STRING && frame_has(frame, reg) &&
				    !value_is_number(&frame->at[reg]);
	for (u32 reg = FIRST_PRINTED; reg <= ARG_COUNT; reg++) {
		if (follows_pointers && kinds[reg] >= PIECE_STRING)
			check_pointee(proof, state, reg, kinds[reg]);
		else if (kinds[reg] != PIECE_TEXT && !frame_has(frame, reg))
			current_call(proof)->zero_args |= BIT(reg - 1);
		else if (kinds[reg] != PIECE_TEXT)
			read_number(proof, state, reg, "prints");
	}
	return follows_pointers ? helper_printk_with_pointers() : helper;
}
