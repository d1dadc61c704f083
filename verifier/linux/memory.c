/* Loads, stores and buffers as Linux checks them. */
#include <linux/bpf.h>

#include "bytecode/abi/context.h"
#include "verifier/linux/origin.h"

/* Some bytes from where a register points. */
struct span {
	const struct cell *pointer;
	u32 reg;
	s64 offset; /* with the pointer's fixed part */
	u32 bytes;
};

static struct span span_at(struct model *model, u32 reg, s32 offset, u32 bytes)
{
	const struct cell *pointer = path_read(model, reg);

	return (struct span){ pointer, reg, (s64)pointer->offset + offset, bytes };
}

static s64 span_begin(const struct span *span)
{
	return span->offset + span->pointer->scalar.wide.smin;
}

static s64 span_end(const struct span *span)
{
	return span->offset + MIN(span->pointer->scalar.wide.smax, LINUX_MAX_OFFSET) + span->bytes;
}

static bool is_fixed(const struct span *span)
{
	return scalar_is_constant(&span->pointer->scalar);
}

static bool expect_within(struct model *model, const struct span *span, s64 begin, s64 end,
			  const char *region)
{
	if (span_begin(span) >= begin && span_end(span) <= end)
		return true;
	if (span->pointer->scalar.wide.smax >= LINUX_MAX_OFFSET)
		path_object(model, LIBERTY_BOUNDS, "Linux has no bound on this offset into %s",
			    region);
	else
		path_object(model, LIBERTY_BOUNDS,
			    "for all that Linux knows this touches bytes %lld..%lld of %s, "
			    "which has %lld..%lld",
			    (long long)span_begin(span), (long long)span_end(span) - 1, region,
			    (long long)begin, (long long)end - 1);
	return false;
}

static bool expect_in_packet(struct model *model, const struct span *span)
{
	const struct cell *pointer = span->pointer;

	/* Linux 6.18 refuses any negative fixed part, but 7.3 counts it with the variable one. */
	if (pointer->scalar.wide.smin < 0 || span_begin(span) < 0 ||
	    (span->offset < 0 && !pointer->is_checked))
		path_object(model, LIBERTY_PACKET_BOUNDS,
			    "Linux cannot follow a negative part in an offset into the packet");
	else if (span->offset + span->bytes <= pointer->reach)
		return true;
	else if (span_end(span) > LINUX_MAX_PACKET_OFFSET)
		path_object(model, LIBERTY_PACKET_OFFSET,
			    "Linux ignores checks of a packet pointer that may be past 65,535");
	else
		path_object(model, LIBERTY_PACKET_BOUNDS,
			    "needs %lld bytes of the packet from %s; Linux has proved %d",
			    (long long)span->offset + span->bytes,
			    pointer->id ? "a variable offset" : "its start",
			    MAX(pointer->reach, 0));
	return false;
}

static bool expect_in_stack(struct model *model, const struct span *span)
{
	if (span->pointer->target > model->at.depth)
		model->has_ended = true;
	else if (span->offset < -FRAME_SIZE)
		path_refuse(model, LIBERTY_STACK_SIZE,
			    "reaches %lld bytes down its frame; Linux allows %d",
			    (long long)-span->offset, FRAME_SIZE);
	else if (!expect_within(model, span, -FRAME_SIZE, 0, "the stack frame"))
		model->has_ended = true;
	return !model->has_ended;
}

/* Whether Linux allows the access. The path goes on without that unless it would be lost. */
static bool expect_memory(struct model *model, const struct span *span)
{
	const struct cell *pointer = span->pointer;

	if (pointer->may_be_null)
		path_refuse(model, LIBERTY_NULL_POINTER,
			    "Linux has not seen r%u tested against NULL", span->reg);
	switch (pointer->type) {
	case CELL_STACK:
		return expect_in_stack(model, span);
	case CELL_PACKET:
	case CELL_METADATA:
		return expect_in_packet(model, span);
	case CELL_ELEMENT:
		return expect_within(model, span, 0, cell_map(model, pointer)->value_size,
				     cell_map(model, pointer)->is_section ? "the section" :
									    "the map's value");
	case CELL_MEMORY:
		return expect_within(model, span, 0, pointer->target, "the memory");
	case CELL_PACKET_END:
		path_refuse(model, LIBERTY_PACKET_BOUNDS,
			    "Linux allows no access through data_end");
		return false;
	case CELL_NUMBER:
		path_refuse(model,
			    cell_is_zero(pointer) ? LIBERTY_NULL_POINTER : LIBERTY_WRONG_KIND,
			    "r%u is %s on a path that Linux cannot rule out", span->reg,
			    cell_is_zero(pointer) ? "NULL" : "no pointer");
		return false;
	default:
		return true;
	}
}

void follow_buffer(struct model *model, u32 reg, u32 bytes, bool writes)
{
	const struct span span = span_at(model, reg, 0, bytes);

	if (expect_memory(model, &span) && span.pointer->type == CELL_STACK)
		slots_touch(model, span.pointer, span_begin(&span), span_end(&span), writes);
}

void expect_context(struct model *model, u32 reg)
{
	const struct cell *context = path_read(model, reg);

	if (context->type != CELL_CONTEXT)
		path_refuse(model, LIBERTY_WRONG_KIND, "Linux does not take r%u for the context",
			    reg);
	else if (context->offset || !scalar_is(&context->scalar, 0))
		path_object(model, LIBERTY_CONTEXT_POINTER,
			    "uses a pointer to the context that was moved, which Linux forbids");
}

/* Only an ELF object tells where a program is meant to be attached. */
static bool may_be_for_devmap(const struct program *program)
{
	vec_for_each(entry, &program->object->entries)
		if (entry->name == program->name && strstr(entry->section, "devmap"))
			return true;
	return program->object->format != FORMAT_ELF;
}

static bool may_be_split(const struct model *model, const struct context_field *field, bool writes)
{
	if (field->size > sizeof(u64))
		return true;
	return !writes && field->size == sizeof(u32) && model->program->type != KELP_TYPE_XDP;
}

/* NULL for one that kelp lacks, and then the path ends. */
static const struct context_field *expect_field(struct model *model, const struct span *span,
						bool writes)
{
	const struct program *program = model->program;
	const struct context_field *field = context_field(program->type, span_begin(span));

	expect_context(model, span->reg);
	if (!field)
		model->has_ended = true;
	else if (span->bytes != field->size && !may_be_split(model, field, writes))
		path_object(model, LIBERTY_CONTEXT_FIELD, "Linux allows only all of %s to be %s",
			    field->name, writes ? "written" : "read");
	else if (program->type == KELP_TYPE_XDP &&
		 field->offset == offsetof(struct xdp_md, egress_ifindex) &&
		 !may_be_for_devmap(program))
		path_object(model, LIBERTY_CONTEXT_FIELD,
			    "Linux has egress_ifindex only in section xdp/devmap");
	return field;
}

static struct cell load_field(struct model *model, const struct span *span)
{
	const struct context_field *field = expect_field(model, span, false);

	if (!field || field->holds == VALUE_NUMBER)
		return cell_number(scalar_any(8 * span->bytes));
	if (!field_is_made(field))
		return (struct cell){ .type = CELL_SOCKET,
				      .may_be_null = true,
				      .id = ++model->last_id };
	if (field->kind == FIELD_DATA_END)
		return cell_pointer(CELL_PACKET_END, 0);
	return cell_pointer(field->kind == FIELD_DATA ? CELL_PACKET : CELL_METADATA, 0);
}

static bool expect_aligned(struct model *model, const struct span *span)
{
	const struct known_bits bits = span->pointer->scalar.bits;

	if (((bits.ones + (u64)span->offset) | bits.unknown) & (span->bytes - 1))
		path_refuse(model, LIBERTY_STACK_ALIGNMENT,
			    "Linux wants an access of %u bytes to the stack to be aligned",
			    span->bytes);
	return !model->has_ended;
}

static bool is_all_zeros(struct model *model, const struct span *span)
{
	for (s64 offset = span_begin(span); offset < span_end(span); offset++)
		if (!(slot_at(model, span->pointer, offset)->zeros & BIT((u64)offset % LINUX_SLOT)))
			return false;
	return true;
}

static struct cell load(struct model *model, const struct span *span)
{
	const struct cell *pointer = span->pointer;
	const struct cell any = cell_number(scalar_any(8 * span->bytes));
	const struct map_def *def = pointer->type == CELL_ELEMENT ? cell_map(model, pointer) : NULL;
	u64 constant = 0;

	if (pointer->type == CELL_CONTEXT)
		return load_field(model, span);
	if (!expect_memory(model, span))
		return any;
	if (pointer->type == CELL_STACK && expect_aligned(model, span)) {
		if (is_fixed(span))
			return slots_load(model, pointer, span_begin(span), span->bytes);
		slots_touch(model, pointer, span_begin(span), span_end(span), false);
		return is_all_zeros(model, span) ? cell_number(scalar_constant(0)) : any;
	}
	if (!def || !def->is_constant || !is_fixed(span))
		return any;
	if (def->initial)
		memcpy(&constant, def->initial + span_begin(span), span->bytes);
	return cell_number(scalar_constant(constant));
}

void follow_load(struct model *model)
{
	const struct insn insn = model_insn(model);
	const struct span span = span_at(model, insn.src, insn.off, insn_bytes(insn));
	struct cell value = load(model, &span);

	if (insn_mode(insn) == MODE_MEMSX && value.type == CELL_NUMBER &&
	    value.scalar.wide.umax > low_mask(8 * span.bytes - 1)) {
		value.scalar = scalar_sign_extend(&value.scalar, 8 * span.bytes);
		cell_unlink(&value);
	}
	model_registers(model)[insn.dst] = value;
}

static void store(struct model *model, const struct span *span, struct cell *value)
{
	const struct cell *pointer = span->pointer;

	if (pointer->type == CELL_CONTEXT) {
		expect_field(model, span, true);
		return;
	}
	if (!expect_memory(model, span) || pointer->type != CELL_STACK ||
	    !expect_aligned(model, span))
		return;
	if (is_fixed(span))
		slots_store(model, pointer, span_begin(span), span->bytes, value);
	else if (!cell_is_zero(value) || !is_all_zeros(model, span))
		slots_touch(model, pointer, span_begin(span), span_end(span), true);
}

static void follow_atomic(struct model *model, const struct span *span)
{
	const struct insn insn = model_insn(model);
	const struct cell old = load(model, span);

	if (span->pointer->type == CELL_STACK && !model->has_ended)
		slots_touch(model, span->pointer, span_begin(span), span_end(span), true);
	if (insn.imm & ATOMIC_FETCH)
		model_registers(model)[insn.imm == ATOMIC_CMPXCHG ? 0 : insn.src] = old;
}

void follow_store(struct model *model)
{
	const struct insn insn = model_insn(model);
	const struct span span = span_at(model, insn.dst, insn.off, insn_bytes(insn));
	struct cell constant = cell_number(scalar_constant((u64)insn.imm));
	struct cell *value = insn_class(insn) == CLASS_STX ? path_read(model, insn.src) : &constant;

	if (insn_mode(insn) == MODE_ATOMIC)
		follow_atomic(model, &span);
	else
		store(model, &span, value);
}

void follow_wide_load(struct model *model)
{
	const struct insn *insn = &model->program->insns.at[model->at.pc];
	struct cell *dst = &model_registers(model)[insn->dst];

	if (insn->src == WIDE_NUMBER)
		*dst = cell_number(scalar_constant(insn_wide_imm(insn)));
	else if (insn->src == WIDE_FUNCTION)
		*dst = cell_pointer(CELL_FUNCTION, (u32)insn_target(*insn, model->at.pc));
	else
		*dst = cell_pointer(insn->src == WIDE_MAP ? CELL_MAP : CELL_ELEMENT, insn->imm);
	if (insn->src == WIDE_MAP_VALUE)
		dst->offset = MIN((u32)insn[1].imm, LINUX_MAX_OFFSET);
}

void follow_legacy_load(struct model *model)
{
	enum { REG_SKB = 6 };
	const struct insn insn = model_insn(model);

	expect_context(model, REG_SKB);
	if (insn_mode(insn) == MODE_IND)
		path_read(model, insn.src);
	expect_nothing_held(model, "may end at this load");
	path_return(model, cell_number(scalar_any(64)));
}
