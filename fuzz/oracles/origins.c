/* Following pointers from where they are made, through registers, the stack and calls. */
#include <string.h>

#include "bytecode/abi/context.h"
#include "bytecode/abi/map_kinds.h"
#include "fuzz/oracles/soundness.h"

const struct origin no_origin;

struct origin packet_origin(const struct soundness *s)
{
	const u64 data = (uintptr_t)s->instance->packet->data;

	return (struct origin){ .region = REGION_PACKET,
				.base = s->facts->makes_up_addresses ?
						made_up_in_packet(s->instance, data) :
						data,
				.serial = s->packet_serial };
}

static struct origin map_origin(const struct soundness *s, u64 handle)
{
	return (struct origin){ .region = REGION_MAP, .base = handle, .map = memory_at(s, handle) };
}

static struct origin value_origin(const struct map *map, u64 base)
{
	return (struct origin){
		.region = REGION_MAP_VALUE, .size = map->def->value_size, .base = base, .map = map
	};
}

static u32 *find_held(struct soundness *s, u32 serial)
{
	for (u32 i = 0; i < MAX_RESERVATIONS; i++)
		if (s->held_serials[i] == serial)
			return &s->held_serials[i];
	return NULL;
}

bool origin_is_alive(const struct soundness *s, const struct origin *origin)
{
	if (origin->region == REGION_HEAP)
		return heap_origin_is_alive(s, origin);
	if (origin->region == REGION_PACKET)
		return origin->serial == s->packet_serial && origin->base == packet_origin(s).base;
	if (origin->is_of_packet)
		return origin->serial == s->packet_serial;
	if (origin->record)
		return find_record(s->instance, origin->record);
	if (origin->region == REGION_STACK || origin->is_key)
		return origin->depth <= s->depth &&
		       s->frames[origin->depth].serial == origin->serial;
	return origin->region != REGION_MEMORY || !origin->serial ||
	       find_held((struct soundness *)s, origin->serial);
}

static void pass_element(const struct soundness *s, struct watched_frame *frame)
{
	frame->origins[1] = map_origin(s, frame->regs[1]);
	frame->origins[2] = frame->origins[REG_FP];
	frame->origins[2].region = REGION_MEMORY;
	frame->origins[2].is_key = true;
	frame->origins[2].base = frame->regs[2];
	frame->origins[2].size = frame->origins[1].map->def->key_size;
	frame->origins[3] = value_origin(frame->origins[1].map, frame->regs[3]);
}

static void pass_callback_arguments(const struct soundness *s, struct watched_frame *frame,
				    u32 helper)
{
	if (helper != BPF_FUNC_loop)
		pass_element(s, frame);
	frame->origins[helper == BPF_FUNC_loop ? 2 : 4] = frame[-1].origins[3];
}

void origins_enter(struct soundness *s)
{
	struct watched_frame *frame = running_frame(s);
	const struct helper *helper;

	frame->serial = ++s->serials;
	frame->spilled_slots = 0;
	memset(frame->origins, 0, sizeof(frame->origins));
	frame->origins[REG_FP] = (struct origin){ .region = REGION_STACK,
						  .base = frame->regs[REG_FP],
						  .serial = frame->serial,
						  .depth = s->depth };
	if (!s->depth)
		memset(s->held_serials, 0, sizeof(s->held_serials));
	if (!s->depth && s->facts->timer) {
		pass_element(s, frame);
		return;
	}
	if (!s->depth) {
		frame->origins[1] = program_type(s->instance->type)->context_name ?
					    (struct origin){ .region = REGION_CONTEXT,
							     .base = frame->regs[1] } :
					    packet_origin(s);
		return;
	}
	helper = facts_at(frame[-1].facts, frame[-1].pc)->call->helper;
	if (helper)
		pass_callback_arguments(s, frame, helper->id);
	else
		memcpy(&frame->origins[1], &frame[-1].origins[1],
		       ARG_COUNT * sizeof(struct origin));
}

/* Compilers mask a pointer to choose between it and null, and add to an aligned one with an OR. */
static bool keeps_pointer(enum alu_op op, const struct origin *origin, u64 other)
{
	if (op == ALU_OR && origin->region == REGION_STACK)
		return other < SLOT_SIZE;
	return origin->region && ((op == ALU_OR && !other) || (op == ALU_AND && !~other));
}

/* Apart from that, a pointer stays one through a move, and when a number is added or taken away. */
static struct origin arithmetic_origin(const struct watched_frame *frame, struct insn insn)
{
	const struct origin *dst = &frame->origins[insn.dst];
	const struct origin *src = insn_uses_src(insn) ? &frame->origins[insn.src] : &no_origin;
	const u64 operand = insn_uses_src(insn) ? frame->regs[insn.src] : (u64)insn.imm;

	if (insn_class(insn) != CLASS_ALU64 || insn.off)
		return no_origin;
	if ((insn_op(insn) == ALU_XOR && dst->region == REGION_PACKET && !~operand) ||
	    (insn_op(insn) == ALU_SUB && !dst->region && src->region == REGION_PACKET))
		return (struct origin){ .is_negated = true };
	if (insn_op(insn) == ALU_ADD && (dst->region | src->region) == REGION_PACKET &&
	    (dst->is_negated || src->is_negated))
		return (struct origin){ .is_difference = true };
	if (keeps_pointer(insn_op(insn), dst, operand))
		return *dst;
	if (keeps_pointer(insn_op(insn), src, frame->regs[insn.dst]))
		return *src;
	if (insn_op(insn) == ALU_MOV || (insn_op(insn) == ALU_ADD && !dst->region && src->region))
		return *src;
	if ((insn_op(insn) == ALU_ADD || insn_op(insn) == ALU_SUB) && !src->region)
		return *dst;
	return no_origin;
}

static struct origin lent_origin(enum value_kind kind, u64 base, u32 serial)
{
	return (struct origin){ .region = REGION_MEMORY,
				.size = value_kinds[kind].size,
				.base = base,
				.serial = serial,
				.kind = kind };
}

static struct origin field_origin(const struct soundness *s, s64 offset)
{
	const struct context_field *field = context_field(s->instance->type, offset);
	const u8 *place = (const u8 *)&s->instance->context + offset;
	u64 pointer;

	if (field_is_made(field))
		return packet_origin(s);
	pointer = field->holds == VALUE_NUMBER ? 0 : *(const u64 *)place;
	if (s->facts->makes_up_addresses)
		pointer = made_up_address(s->instance, pointer, 0);
	return pointer ? lent_origin(field->holds, pointer, 0) : no_origin;
}

static struct origin loaded_origin(const struct soundness *s, struct insn insn)
{
	const struct watched_frame *frame = running_frame(s);
	const struct origin *from = &frame->origins[insn.src];
	const s64 offset = (s64)(frame->regs[insn.src] + insn.off - from->base);

	if (from->region == REGION_STACK && insn_bytes(insn) == SLOT_SIZE && !(offset % SLOT_SIZE))
		return *slot_origin(&s->frames[from->depth],
				    slot_in(s->frames[from->depth].facts->layout, offset));
	if (touches_reference(s, from, offset, offset + insn_bytes(insn)))
		return value_origin_of(*(const u64 *)memory_at(s, from->base + offset));
	if (from->region == REGION_CONTEXT && insn_mode(insn) == MODE_MEM)
		return field_origin(s, offset);
	return no_origin;
}

static void follow_store(struct soundness *s, struct insn insn)
{
	struct watched_frame *frame = running_frame(s);
	const struct origin *to = &frame->origins[insn.dst];
	const s64 offset = (s64)(frame->regs[insn.dst] + insn.off - to->base);
	const struct origin *source = &frame->origins[insn.src];
	struct watched_frame *owner = &s->frames[to->depth];
	const struct frame_layout *layout = owner->facts->layout;
	u32 slot;

	if (to->region != REGION_STACK)
		return;
	slot = slot_in(layout, offset);
	owner->spilled_slots &= ~(BIT(slot) | BIT(slot_in(layout, offset + insn_bytes(insn) - 1)));
	if (insn.code != (CLASS_STX | MODE_MEM | SIZE_DW) || offset % SLOT_SIZE ||
	    !(source->region || source->is_negated || source->is_difference) ||
	    slot_is_pooled(layout, slot))
		return;
	owner->spilled_slots |= BIT(slot);
	owner->spilled_values[slot] = frame->regs[insn.src];
	owner->spilled[slot] = *source;
}

static struct origin wide_origin(const struct soundness *s, const struct insn *insn)
{
	const struct map *map;
	u64 address;

	if (!insn_names_map(*insn))
		return no_origin;
	map = s->instance->maps[insn->imm];
	address = named_address(map, insn, s->facts->makes_up_addresses);
	return insn->src == WIDE_MAP ? map_origin(s, address) :
				       value_origin(map, address - (u32)insn[1].imm);
}

static bool allocates(const struct helper *helper)
{
	return helper && helper->flags & HELPER_ALLOCATES;
}

void origins_before(struct soundness *s, const struct insn *insn)
{
	struct watched_frame *frame = running_frame(s);

	switch (insn_class(*insn)) {
	case CLASS_ALU32:
	case CLASS_ALU64:
		frame->origins[insn->dst] = arithmetic_origin(frame, *insn);
		break;
	case CLASS_LD:
		frame->origins[insn->dst] =
			insn->code == CODE_WIDE ? wide_origin(s, insn) : no_origin;
		break;
	case CLASS_LDX:
		frame->origins[insn->dst] = loaded_origin(s, *insn);
		break;
	case CLASS_ST:
	case CLASS_STX:
		follow_store(s, *insn);
		break;
	default:
		if (!is_call(*insn))
			break;
		frame->origins[0] = no_origin; /* a tail call ends the frame with a number */
		if (allocates(running_facts(s)->call->helper))
			origins_shift(s, false);
	}
}

static const struct origin *lent_argument(const struct soundness *s, const struct helper *helper)
{
	return &running_frame(s)->origins[helper_register(helper, ARG_POINTER)];
}

static u32 result_serial(struct soundness *s, const struct helper *helper)
{
	if (helper->flags & HELPER_ACQUIRES)
		return *find_held(s, 0) = ++s->serials;
	return helper->flags & HELPER_CASTS ? lent_argument(s, helper)->serial : 0;
}

/* The interpreter leaves a call's arguments in their registers. */
static struct origin result_origin(struct soundness *s, const struct helper *helper)
{
	const struct watched_frame *frame = running_frame(s);
	const struct map *map = frame->origins[1].map;
	const u64 result = frame->regs[0];

	if (!result || helper->result == RESULT_NONE || helper->result == RESULT_NUMBER)
		return no_origin;
	if (helper->result == RESULT_DESTINATION)
		return frame->origins[1];
	if (helper->form == FORM_HEAP)
		return heap_result_origin(frame, helper);
	if (helper->result == RESULT_CONTEXT_OR_NULL)
		return (struct origin){ .region = REGION_CONTEXT, .base = result };
	if (helper->result == RESULT_ITEM_OR_NULL)
		return frame->origins[1];
	if (helper_register(helper, ARG_DYNPTR))
		return slice_origin(s, helper);
	if (helper->gives == VALUE_RESERVATION)
		return (struct origin){ .region = REGION_MEMORY,
					.size = frame->regs[2],
					.base = result,
					.serial = result_serial(s, helper) };
	if (helper->gives)
		return lent_origin(helper->gives, result, result_serial(s, helper));
	if (map_kind(map->def->kind)->content == CONTENT_MAP)
		return map_origin(s, result);
	return value_origin(map, result);
}

void origins_after(struct soundness *s, const struct insn *insn)
{
	struct watched_frame *frame = running_frame(s);
	const struct helper *helper;

	if (!is_call(*insn))
		return;
	helper = running_facts(s)->call->helper;
	if (allocates(helper))
		origins_shift(s, true);
	frame->origins[0] = helper ? result_origin(s, helper) : frame[1].origins[0];
	if (!helper)
		return;
	if (helper->flags & HELPER_RELEASES && helper->takes)
		*find_held(s, lent_argument(s, helper)->serial) = 0;
	if (helper->flags & HELPER_MOVES_PACKET && helper->id != BPF_FUNC_tail_call)
		s->packet_serial++;
}
