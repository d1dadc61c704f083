/* The checks of accesses and of facts. */
#include "fuzz/oracles/oracles.h"
#include "fuzz/oracles/soundness.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "bytecode/abi/context.h"
#include "bytecode/abi/map_kinds.h"
#include "fuzz/finding.h"

#define expect(s, condition, ...) (likely(condition) ? (void)0 : unsound(s, __VA_ARGS__))

struct access {
	u32 reg;
	s32 offset;
	u64 size;
	bool writes;
	const struct pointer_facts *facts;
	bool may_be_slot, is_record; /* a load or a store of a word; a map's new value */
};

void unsound(const struct soundness *s, const char *format, ...)
{
	const u32 pc = running_frame(s)->pc;
	char text[INSN_TEXT_SIZE], message[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	finding("soundness: %s, at instruction %u (%s) of %s with a packet of %u bytes", message,
		pc, insn_print(&s->facts->program->insns.at[pc], text), s->facts->program->name,
		s->instance->packet->len);
}

static bool context_allows(const struct soundness *s, s64 begin, s64 end, bool writes)
{
	const struct context_field *field = context_field(s->instance->type, begin);

	return field && end <= field->offset + field->size &&
	       (!writes || field->kind == FIELD_WRITABLE) &&
	       (s->facts->needs_run || field->kind == FIELD_DATA || field->kind == FIELD_DATA_END);
}

bool value_allows(const struct map_def *def, s64 begin, s64 end, bool writes)
{
	const bool hits_lock = def->lock_offset >= 0 && end > def->lock_offset &&
			       begin < def->lock_offset + (s64)sizeof(struct bpf_spin_lock);
	const bool hits_timer =
		def->has_timer && end > def->timer_offset && begin < def->timer_offset + TIMER_SIZE;

	return begin >= 0 && end <= def->value_size && !hits_lock && !hits_timer &&
	       (writes ? map_def_is_writable(def) && !def->is_constant : map_def_is_readable(def));
}

static bool kind_allows(enum value_kind kind, s64 begin, s64 end, bool writes)
{
	const struct kind_row *row = &value_kinds[kind];

	if (writes)
		return begin >= row->writable.begin && end <= row->writable.end && begin < end;
	return begin >= -row->before && end <= row->size &&
	       (!row->absent.end || end <= row->absent.begin || begin >= row->absent.end);
}

static bool region_allows(const struct soundness *s, const struct origin *origin, s64 begin,
			  s64 end, bool writes)
{
	switch (origin->region) {
	case REGION_STACK:
		return begin >= -(s64)s->frames[origin->depth].facts->size && end <= 0;
	case REGION_CONTEXT:
		return context_allows(s, begin, end, writes);
	case REGION_PACKET:
		return begin >= -(s64)s->instance->meta_len &&
		       end <= MIN(s->instance->packet->len, s->facts->packet_reach) &&
		       (!writes || (s->facts->writes_packet &&
				    program_type(s->instance->type)->writes_packet));
	case REGION_MAP_VALUE:
		return value_allows(origin->map->def, begin, end, writes);
	case REGION_HEAP:
		return begin >= 0 && end <= heap_origin_size(s, origin);
	case REGION_MEMORY:
		if (origin->kind)
			return kind_allows(origin->kind, begin, end, writes);
		return begin >= 0 && end <= origin->size && !(writes && origin->is_key);
	default:
		return false;
	}
}

static const struct origin *check_pointer(const struct soundness *s, u32 reg,
					  const struct pointer_facts *facts)
{
	const struct origin *origin = &running_frame(s)->origins[reg];

	expect(s, origin->region, "r%u is used as a pointer, and is none", reg);
	expect(s, origin_is_alive(s, origin), "r%u points at what has moved or ended", reg);
	expect(s, facts->regions & origin->region, "the facts lack the region of r%u", reg);
	expect(s, facts->map == ANY_MAP || (origin->map && origin->map->index == facts->map),
	       "the facts name another map for r%u", reg);
	return origin;
}

static void check_access(const struct soundness *s, struct access access)
{
	const struct origin *origin = check_pointer(s, access.reg, access.facts);
	const u64 offset = running_frame(s)->regs[access.reg] + access.offset - origin->base;
	const s64 begin = (s32)offset, end = begin + (u32)access.size;
	const s64 shift =
		origin->region == REGION_STACK ? origin->depth * s->facts->frame_stride : 0;

	expect(s,
	       (u64)begin == offset && access.size <= INT32_MAX &&
		       region_allows(s, origin, begin, end, access.writes),
	       "it may not touch %" PRIu64 " bytes at offset %" PRId64 " of the region of r%u",
	       access.size, offset, access.reg);
	if (touches_reference(s, origin, begin, end))
		expect(s, access.is_record || (access.may_be_slot && !(begin % WORD_SIZE)),
		       "it takes a reference for a number");
	if (origin->region & (REGION_STACK | REGION_CONTEXT))
		expect(s, begin - shift >= access.facts->begin && end - shift <= access.facts->end,
		       "the facts leave out bytes that it touches through r%u", access.reg);
}

static void check_number(const struct soundness *s, u32 reg)
{
	const struct origin *origin = &running_frame(s)->origins[reg];

	expect(s, !origin->region || is_made_up(s, origin), "the address in r%u gets out", reg);
}

/* Every pointer comes through a register, so none that is real gets anywhere else. */
static void check_made_up(const struct soundness *s)
{
	for (u32 reg = 0; reg < REG_COUNT; reg++) {
		const struct origin *origin = &running_frame(s)->origins[reg];

		expect(s, !is_made_up(s, origin) || (origin->base >> 62 == 1 && (u32)origin->base),
		       "r%u has a real address", reg);
	}
}

static void check_value(const struct soundness *s, u32 reg)
{
	const struct origin *origin = &running_frame(s)->origins[reg];
	const u64 word = running_frame(s)->regs[reg];

	expect(s,
	       !word || (origin->region == REGION_HEAP && !origin->is_slice &&
			 word == origin->base && origin_is_alive(s, origin)),
	       "r%u is taken for a value, and is none", reg);
}

static void check_buffer(const struct soundness *s, const struct call_facts *call, u32 reg)
{
	const struct watched_frame *frame = running_frame(s);
	const enum helper_arg arg = call->helper->args[reg - 1];
	struct access access = { reg,
				 0,
				 call->helper->sizes[reg - 1] ?:
					 frame->regs[helper_size_register(call->helper, reg)],
				 arg_traits(arg) & ARG_WRITES,
				 &call->args[reg - 1],
				 false,
				 arg == ARG_VALUE };

	if (arg_traits(arg) & ARG_SIZED_BY_MAP) {
		const struct map_def *def = frame->origins[1].map->def;

		access.size = arg == ARG_KEY ? def->key_size : def->value_size;
	}
	if (!(arg_traits(arg) & ARG_MAY_BE_NULL) || frame->regs[reg] || access.size)
		check_access(s, access);
}

static void check_lent(const struct soundness *s, const struct helper *helper, u32 reg)
{
	const struct origin *origin = &running_frame(s)->origins[reg];

	expect(s, !origin->kind || kind_passes_for(origin->kind, helper->takes),
	       "r%u points at another structure than the helper takes", reg);
	expect(s, origin->serial || !(helper->flags & HELPER_RELEASES), "r%u was never acquired",
	       reg);
}

static void check_timer(const struct soundness *s, const struct call_facts *call, u32 reg)
{
	const struct origin *origin = check_pointer(s, reg, &call->args[reg - 1]);

	expect(s,
	       origin->region == REGION_MAP_VALUE && origin->map->def->has_timer &&
		       running_frame(s)->regs[reg] - origin->base == origin->map->def->timer_offset,
	       "r%u is taken for a timer, and is none", reg);
}

static void check_helper(const struct soundness *s, const struct call_facts *call)
{
	const struct watched_frame *frame = running_frame(s);
	const struct helper *helper = call->helper;

	expect(s, !(helper->flags & ~s->facts->helper_flags), "the facts lack the helper's flags");
	for (u32 reg = 1; reg <= ARG_COUNT; reg++) {
		const enum helper_arg arg = helper->args[reg - 1];
		const enum region whole = arg == ARG_CONTEXT ? REGION_CONTEXT :
					  arg == ARG_MAP     ? REGION_MAP :
							       REGION_MEMORY;

		if (arg_traits(arg) & (ARG_READS | ARG_WRITES))
			check_buffer(s, call, reg);
		else if (arg == ARG_TAGGED || arg == ARG_ARRAY || arg == ARG_BYTES)
			check_value(s, reg);
		else if (arg == ARG_NUMBER || arg_traits(arg) & ARG_MEASURES ||
			 arg == ARG_CONSTANT_SIZE)
			check_number(s, reg);
		else if (arg == ARG_CONTEXT || arg == ARG_MAP || arg == ARG_POINTER)
			expect(s,
			       check_pointer(s, reg, &call->args[reg - 1])->region == whole &&
				       frame->regs[reg] == frame->origins[reg].base,
			       "r%u is not what the helper takes", reg);
		if (arg == ARG_POINTER)
			check_lent(s, helper, reg);
		if (arg == ARG_TIMER)
			check_timer(s, call, reg);
		if (arg == ARG_DYNPTR)
			check_dynptr_at(s, reg);
		if (arg == ARG_SIZE)
			expect(s, frame->regs[reg], "the size in r%u is 0", reg);
	}
}

static void check_operand(const struct soundness *s, u64 value, const struct origin *origin)
{
	const u16 flags = running_facts(s)->flags;
	const u64 compared = flags & FACT_POINTERS ? value - origin->base : value;

	expect(s, !(flags & FACT_POINTERS) || origin->region, "it is said to compare pointers");
	expect(s,
	       (!(flags & FACT_FITS_U32) || compared == (u32)compared) &&
		       (!(flags & FACT_FITS_S32) || (s64)compared == (s32)compared),
	       "the operand %#" PRIx64 " is said to fit in 32 bits", compared);
}

static void check_jump_class(const struct soundness *s, struct insn insn)
{
	const struct watched_frame *frame = running_frame(s);
	const struct insn_facts *facts = running_facts(s);

	if (insn_op(insn) == JMP_CALL) {
		if (facts->call->helper)
			check_helper(s, facts->call);
	} else if (insn_op(insn) == JMP_EXIT) {
		if (!s->depth)
			check_number(s, 0);
		expect(s, s->depth || !s->facts->needs_run || !s->instance->state.reservation_count,
		       "a reservation is never released");
		expect(s, s->depth || bytes_are_zero(s->held_serials, sizeof(s->held_serials)),
		       "something is never released");
	} else if (insn_class(insn) == CLASS_JMP && insn_op(insn) != JMP_JA &&
		   insn_op(insn) != JMP_MAY_GOTO) {
		check_operand(s, frame->regs[insn.dst], &frame->origins[insn.dst]);
		if (insn_uses_src(insn))
			check_operand(s, frame->regs[insn.src], &frame->origins[insn.src]);
	}
}

static void check_stored(const struct soundness *s, struct insn insn)
{
	const struct origin *to = &running_frame(s)->origins[insn.dst];
	const u64 offset = running_frame(s)->regs[insn.dst] + insn.off - to->base;

	if (touches_reference(s, to, offset, offset + insn_bytes(insn)))
		check_value(s, insn.src);
	else if (to->region != REGION_STACK)
		check_number(s, insn.src);
}

static void check_before(const struct soundness *s, struct insn insn)
{
	const struct insn_facts *facts = running_facts(s);
	const bool loads = insn_class(insn) == CLASS_LDX;

	expect(s, facts->flags & FACT_REACHED, "it is said never to run");
	expect(s, !facts->fuel || s->facts->spends_fuel, "the program is said to spend no fuel");
	if (insn_is_jump_class(insn))
		check_jump_class(s, insn);
	if (insn_class(insn) < CLASS_LDX || insn_class(insn) > CLASS_STX)
		return;
	check_access(s,
		     (struct access){ loads ? insn.src : insn.dst, insn.off, insn_bytes(insn),
				      !loads, &facts->access,
				      insn_bytes(insn) == WORD_SIZE && insn_mode(insn) == MODE_MEM,
				      false });
	if (insn_class(insn) == CLASS_STX)
		check_stored(s, insn);
}

void check_after(const struct soundness *s, struct insn insn, u32 next_pc)
{
	const struct watched_frame *frame = running_frame(s);
	const struct insn_facts *facts = running_facts(s);
	const u64 result = frame->regs[insn.dst];

	if (insn_class(insn) == CLASS_ST || insn_class(insn) == CLASS_STX)
		return;
	if (!insn_is_jump_class(insn))
		expect(s, !(result & ~facts->may_bits) && !(facts->must_bits & ~result),
		       "the result %#" PRIx64 " may have bits %#" PRIx64 " and must have %#" PRIx64,
		       result, facts->may_bits, facts->must_bits);
	else if (insn_op(insn) != JMP_JA && insn_op(insn) != JMP_CALL && insn.off)
		expect(s, facts->flags & (next_pc == frame->pc + 1 ? FACT_FALLS : FACT_JUMPS),
		       "it goes a way that it is said never to go");
}

void soundness_enter(struct soundness *s, const struct frame_facts *facts, const u64 *regs)
{
	struct watched_frame *frame = &s->frames[facts->depth];

	s->depth = facts->depth;
	frame->facts = facts;
	frame->regs = regs;
	frame->top = real_address(s->instance, regs[REG_FP]);
	frame->pc = NO_PC;
}

static void enter(struct watcher *watcher, const struct frame_facts *facts, const u64 *regs)
{
	soundness_enter((struct soundness *)watcher, facts, regs);
	origins_enter((struct soundness *)watcher);
}

static bool may_store(struct insn insn)
{
	return insn_class(insn) == CLASS_ST || insn_class(insn) == CLASS_STX || is_call(insn);
}

static void step(struct watcher *watcher, const struct frame_facts *facts, u32 pc)
{
	struct soundness *s = (struct soundness *)watcher;
	const struct insn *insns = s->facts->program->insns.at;
	struct watched_frame *frame = &s->frames[facts->depth];
	const u32 previous_pc = frame->pc;

	s->depth = facts->depth;
	if (previous_pc != NO_PC) {
		check_after(s, insns[previous_pc], pc);
		origins_after(s, &insns[previous_pc]);
	}
	frame->pc = pc;
	if (s->facts->makes_up_addresses)
		check_made_up(s);
	check_before(s, insns[pc]);
	claims_check(s, previous_pc == NO_PC || may_store(insns[previous_pc]));
	usage_note(s, insns[pc], previous_pc);
	origins_before(s, &insns[pc]);
}

void soundness_watch(struct soundness *s, struct instance *instance, const struct facts *facts,
		     struct claims *claims)
{
	s->watcher = (struct watcher){ enter, step, context_after_sleep };
	s->instance = instance;
	s->facts = facts;
	s->claims = claims;
	s->usage = (struct usage){ 0 };
	s->serials = 0;
	s->frames = s->first_frames;
	instance->watcher = &s->watcher;
}

/* The target has frames of its own, and may return to a frame that is still running here. */
u64 soundness_tail_call(struct instance *instance, const struct tail_target *target)
{
	struct soundness *s = (struct soundness *)instance->watcher;
	struct watched_frame *const frames = s->frames;
	const struct facts *const facts = s->facts;
	u64 result;

	s->frames = malloc(target->facts->frame_count * sizeof(*frames));
	require(s->frames, "out of memory");
	s->facts = target->facts;
	result = interp_tail_call(instance, target);
	free(s->frames);
	s->frames = frames;
	s->facts = facts;
	s->packet_serial++;
	return result;
}
