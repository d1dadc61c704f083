/* The stack as Linux knows it: what is stored at the start of a slot, and which bytes are 0. */
#include "verifier/linux/origin.h"

static u32 byte_in_slot(s64 offset)
{
	return (u64)offset % LINUX_SLOT;
}

static u8 byte_mask(s64 offset, u32 bytes)
{
	return (u8)(low_mask(bytes) << byte_in_slot(offset));
}

struct cell *slot_at(struct model *model, const struct cell *pointer, s64 offset)
{
	struct model_frame *frame = &model->at.frames[pointer->target];
	struct function_notes *notes = &model->functions[frame->function];
	const u32 place = REG_COUNT + (u32)(-offset - 1) / LINUX_SLOT;
	struct cell *cells = model->cells[pointer->target];

	notes->stack_bytes = MAX(notes->stack_bytes, (u32)-offset);
	while (frame->cell_count <= place)
		cells[frame->cell_count++] = (struct cell){ 0 };
	return &cells[place];
}

/* At most the zeros outside @mask stay known. */
static void overwrite(struct model *model, struct cell *slot, u8 mask)
{
	*slot = (struct cell){ .zeros = slot->bytes ? 0 : slot->zeros & ~mask,
			       .origin = origin_overlay(model, 0, slot->origin) };
}

static struct cell fill(struct model *model, const struct cell *slot, u32 bytes)
{
	struct cell value = *slot;

	value.bytes = value.zeros = 0;
	model->at.history++;
	if (value.type == CELL_NUMBER && value.scalar.wide.umax > low_mask(8 * bytes)) {
		value.scalar = scalar_truncate(&value.scalar, 8 * bytes);
		cell_unlink(&value);
	}
	return value;
}

struct cell slots_load(struct model *model, const struct cell *pointer, s64 offset, u32 bytes)
{
	const struct cell *slot = slot_at(model, pointer, offset);
	const u8 mask = byte_mask(offset, bytes);
	struct cell value = cell_number(scalar_any(8 * bytes));

	origin_mark(model, slot->origin, MARK_READ);
	if (slot->type == CELL_ITERATOR)
		return value;
	if (slot->type > CELL_NUMBER && bytes < LINUX_SLOT)
		path_object(model, LIBERTY_STACK_POINTER,
			    "loads a part of a pointer from the stack, which Linux forbids");
	else if (!byte_in_slot(offset) && bytes <= slot->bytes)
		return fill(model, slot, bytes);
	if ((slot->zeros & mask) == mask) {
		value.scalar = scalar_constant(0);
		value.origin = mask & ~plain_zeros(slot) ? slot->origin : 0;
	}
	return value;
}

static void spill(struct model *model, struct cell *slot, u32 bytes, struct cell *value)
{
	const u8 mask = byte_mask(0, bytes);
	const bool fits =
		value->type != CELL_NUMBER || value->scalar.wide.umax <= low_mask(8 * bytes);
	const u8 zeros = (plain_zeros(slot) & ~mask) | (cell_is_zero(value) ? mask : 0);
	const u32 beneath = bytes < LINUX_SLOT ? slot->origin : 0;

	if (fits)
		path_link(model, value);
	*slot = *value;
	if (!fits)
		cell_unlink(slot);
	slot->bytes = bytes;
	slot->zeros = zeros;
	slot->origin = origin_overlay(model, value->origin, beneath);
	model->at.history++;
}

void slots_store(struct model *model, const struct cell *pointer, s64 offset, u32 bytes,
		 struct cell *value)
{
	struct cell *slot = slot_at(model, pointer, offset);

	if (value->type != CELL_NUMBER && bytes < LINUX_SLOT) {
		path_refuse(model, LIBERTY_STACK_POINTER,
			    "stores a part of a pointer on the stack, which Linux forbids");
	} else if (value->type == CELL_STACK && pointer->target != model->at.depth) {
		path_refuse(
			model, LIBERTY_STACK_POINTER,
			"stores a pointer to the stack in a caller's frame, which Linux forbids");
	} else if (!byte_in_slot(offset)) {
		spill(model, slot, bytes, value);
	} else {
		overwrite(model, slot, byte_mask(offset, bytes));
		if (!cell_is_zero(value))
			return;
		need_bounds(model, value);
		slot->zeros |= byte_mask(offset, bytes);
	}
}

void slots_touch(struct model *model, const struct cell *pointer, s64 begin, s64 end, bool writes)
{
	for (s64 offset = begin, bytes; offset < end; offset += bytes) {
		struct cell *slot = slot_at(model, pointer, offset);

		bytes = MIN(end - offset, LINUX_SLOT - byte_in_slot(offset));
		if (writes)
			overwrite(model, slot, byte_mask(offset, (u32)bytes));
		else
			origin_mark(model, slot->origin, MARK_READ);
	}
}
