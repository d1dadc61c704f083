/*
 * The arguments of bpf_trace_printk, bpf_trace_vprintk and bpf_snprintf. Those that the format
 * does not use may be anything, and an unset one prints as 0. A pointer is let through only where
 * the format prints what it points at, and that is proved readable.
 */
#include "bytecode/abi/format.h"
#include "verifier/check/check.h"
#include "verifier/step/step.h"

enum {
	FIRST_PRINTED = 3,
	IN_REGISTERS = ARG_COUNT + 1 - FIRST_PRINTED,
	LISTED = ARG_COUNT, /* once the list's size is known, this stands for each argument in turn
			     */
	MAX_TEXT = 1024,    /* a longer format counts as unknown */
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
		    at < stack_bottom(state, pointer) || at >= 0 :
		    pointer->kind != VALUE_ELEMENT || at < 0 || at >= region_size(proof, pointer))
		return -1;
	spend(proof, 1);
	byte = peek(proof, state, pointer, offset, 1);
	return value_is_number(&byte) && scalar_is_constant(&byte.scalar) ?
		       (int)byte.scalar.bits.ones :
		       -1;
}

/* A list follows a constant format, or else a format and its size. Its own size is next. */
static u32 list_register(const struct helper *helper)
{
	return (helper_register(helper, ARG_STRING) ?: 2) + 1;
}

/* It is in the register @constant, or for 0 in r1, with its size in r2. */
static bool read_format(struct proof *proof, struct state *state, u32 constant,
			char format[MAX_TEXT])
{
	const struct value *pointer = &state_frame(state)->at[constant ?: 1];
	const u64 size =
		constant ? MAX_TEXT : MIN(state_frame(state)->at[2].scalar.wide.umin, MAX_TEXT);

	for (u32 i = 0; scalar_is_constant(&pointer->scalar) && i < size; i++) {
		const int byte = known_byte(proof, state, pointer, (s32)i);

		format[i] = (char)byte;
		if (byte <= 0)
			return !byte;
	}
	return false;
}

/* A value's lock or timer ends what may be read of it from @at on. */
static s64 readable_end(const struct map_def *def, s64 at)
{
	s64 end = def->value_size;

	if (at <= def->lock_offset)
		end = def->lock_offset;
	return def->has_timer && at <= def->timer_offset ? MIN(end, def->timer_offset) : end;
}

s64 room_after(const struct proof *proof, const struct state *state, const struct value *pointer)
{
	const s64 last = pointer->scalar.wide.smax;

	if (pointer->kind == VALUE_PACKET)
		return -value_gap(pointer, state->length).max;
	if (pointer->kind == VALUE_STACK && last >= stack_bottom(state, pointer) && last < 0)
		return stack_find_secret(state->frames[pointer->index], (s32)last, 0) - last;
	if (pointer->kind == VALUE_ELEMENT)
		return readable_end(map_of(proof->program, pointer), last) - last;
	return value_points_to_memory(pointer) ? region_size(proof, pointer) - last : 0;
}

/* What one chain of calls prints must not depend on what another passes. */
static void expect_as_before(struct proof *proof, bool is_as_before)
{
	if (!is_as_before && current_call(proof)->helper)
		keep_chain_apart(proof);
}

/* A string ends at a zero that is known to be there, or else is cut at its @limit. */
static u32 string_bytes(struct proof *proof, struct state *state, u32 reg, u16 *limit)
{
	struct value last = *read_register(proof, state, reg);
	s32 room;

	if (!value_is_modest(&last))
		return 1;
	room = (s32)MIN(MAX(room_after(proof, state, &last), 1), MAX_MESSAGE);
	last.scalar = scalar_constant((u64)last.scalar.wide.smax);
	for (s32 i = 0; i < room; i++) {
		if (known_byte(proof, state, &last, i))
			continue;
		expect_as_before(proof, i <= *limit);
		return (u32)i + 1;
	}
	expect_as_before(proof, *limit == room);
	*limit = MIN(*limit, (u16)room);
	return (u32)room;
}

static u32 least_bytes(enum piece_kind kind)
{
	if (!piece_follows_pointer(kind))
		return 0;
	return kind == PIECE_STRING ? 1 : kind == PIECE_IPV4 ? IPV4_BYTES : IPV6_BYTES;
}

/* Checks the argument with the number @index, which is in @reg. */
static void pass_pointee(struct proof *proof, struct state *state, const struct helper *helper,
			 u32 reg, enum piece_kind kind, u32 index)
{
	struct call_facts *call = current_call(proof);
	struct value size = value_constant(least_bytes(kind));
	const struct access access = { .reg = reg, .size = &size, .reads = true, .helper = helper };

	if (kind == PIECE_STRING)
		size = value_constant(string_bytes(proof, state, reg, &call->string_limits[index]));
	step_access(proof, state, &access, &call->args[reg - 1]);
}

/* What the format takes each argument for; PIECE_TEXT if it does not take it. */
static void classify(struct proof *proof, struct state *state, u32 constant, enum piece_kind *kinds,
		     u32 count)
{
	char format[MAX_TEXT];
	const bool is_known = read_format(proof, state, constant, format);
	const char *rest = format;

	for (u32 i = 0; i < count; i++) {
		kinds[i] = is_known ? PIECE_TEXT : PIECE_UNSIGNED;
		while (kinds[i] == PIECE_TEXT && *rest)
			kinds[i] = format_next(&rest).kind;
		/* The helper fails here, having printed nothing. */
		if (kinds[i] == PIECE_INVALID) {
			kinds[i] = PIECE_TEXT;
			rest = "";
		}
	}
}

u32 least_printed_bytes(struct proof *proof, struct state *state, u32 reg)
{
	enum piece_kind kinds[IN_REGISTERS];

	classify(proof, state, 0, kinds, IN_REGISTERS);
	return least_bytes(kinds[reg - FIRST_PRINTED]);
}

/* Returns the form of @helper that does. */
static const struct helper *follow_pointers(struct proof *proof, const struct helper *helper)
{
	struct call_facts *call = current_call(proof);

	if (!call->string_limits) {
		call->string_limits = arena_new(&proof->facts->arena, u16, MAX_PRINTED);
		call->listed = MAX_PRINTED;
		for (u32 i = 0; i < MAX_PRINTED; i++)
			call->string_limits[i] = MAX_MESSAGE;
	}
	return helper_with_pointers(helper);
}

static const struct helper *pass_registers(struct proof *proof, struct state *state,
					   const struct helper *helper)
{
	const struct frame *frame = state_frame(state);
	enum piece_kind kinds[IN_REGISTERS];
	bool follows_pointers = false;

	classify(proof, state, 0, kinds, IN_REGISTERS);
	for (u32 i = 0, reg = FIRST_PRINTED; i < IN_REGISTERS; i++, reg++)
		follows_pointers |= piece_follows_pointer(kinds[i]) && frame_has(frame, reg) &&
				    !value_is_number(&frame->at[reg]);
	if (follows_pointers)
		helper = follow_pointers(proof, helper);
	for (u32 i = 0, reg = FIRST_PRINTED; i < IN_REGISTERS; i++, reg++) {
		if (kinds[i] != PIECE_TEXT)
			expect_as_before(proof,
					 frame_has(frame, reg) ==
						 !(current_call(proof)->zero_args & BIT(reg - 1)));
		if (follows_pointers && piece_follows_pointer(kinds[i]))
			pass_pointee(proof, state, helper, reg, kinds[i], i);
		else if (kinds[i] != PIECE_TEXT && !frame_has(frame, reg))
			current_call(proof)->zero_args |= BIT(reg - 1);
		else if (kinds[i] != PIECE_TEXT)
			read_number(proof, state, reg, VERB_PRINTS);
	}
	return helper;
}

static void pass_list(struct proof *proof, struct state *state, const struct helper *helper)
{
	struct frame *frame = state_frame(state);
	struct call_facts *call = current_call(proof);
	const u32 reg = list_register(helper);
	const u32 count = (u32)frame->at[reg + 1].scalar.bits.ones / SLOT_SIZE;
	const struct access list = { .reg = reg, .size = &frame->at[reg + 1], .reads = true };
	enum piece_kind kinds[MAX_PRINTED];

	step_access(proof, state, &list, &call->args[reg - 1]);
	expect_as_before(proof, call->listed == count);
	call->listed = (u8)MIN(call->listed, count);
	classify(proof, state, helper_register(helper, ARG_STRING), kinds, count);
	for (u32 i = 0; i < count; i++) {
		const struct value value =
			peek(proof, state, &frame->at[reg], (s32)i * SLOT_SIZE, SLOT_SIZE);

		write_register(proof, state, LISTED, &value);
		if (piece_follows_pointer(kinds[i]))
			pass_pointee(proof, state, helper, LISTED, kinds[i], i);
		else if (kinds[i] != PIECE_TEXT && !is_numeric(proof, &value))
			REFUSE(proof, PRINTS_ADDRESS, .helper = helper, .number = i + 1);
	}
}

const struct helper *choose_list_form(struct proof *proof, struct state *state,
				      const struct helper *helper)
{
	const struct value *size =
		read_number(proof, state, list_register(helper) + 1, VERB_PASSES);
	const struct value *list = read_register(proof, state, list_register(helper));
	const s64 begin = list->scalar.wide.smin, bytes = size->scalar.wide.smin;

	if (list->kind != VALUE_STACK || !scalar_is_constant(&list->scalar) ||
	    !scalar_is_constant(&size->scalar) ||
	    !scalar_within(&size->scalar, 0, MAX_PRINTED * SLOT_SIZE) ||
	    !scalar_within(&list->scalar, stack_bottom(state, list), -bytes) ||
	    !stack_holds_address(state->frames[list->index], (s32)begin, (s32)(begin + bytes)))
		return helper;
	return follow_pointers(proof, helper);
}

const struct helper *pass_printed(struct proof *proof, struct state *state,
				  const struct helper *helper)
{
	if (helper->form == FORM_PRINT)
		return pass_registers(proof, state, helper);
	if (helper->form == FORM_PRINT_LIST_POINTERS || helper->form == FORM_FORMAT_POINTERS)
		pass_list(proof, state, helper);
	return helper;
}
