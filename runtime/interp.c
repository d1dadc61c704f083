/*
 * The reference interpreter. It checks nothing that the verifier has proved,
 * but traps on an instruction that the proof calls unreachable.
 */
#include "runtime/interp.h"

#include <alloca.h>
#include <errno.h>
#include <string.h>

#include "base/bitset.h"
#include "bytecode/abi/context.h"
#include "bytecode/semantics.h"
#include "runtime/addresses.h"
#include "runtime/coverage/cover.h"
#include "runtime/flows/flows.h"
#include "runtime/guards.h"
#include "runtime/heap/root_chain.h"
#include "runtime/sharing/words.h"
#include "runtime/slices.h"
#include "runtime/trace.h"

/* Holds the real address of an access, where those of the program are made up. */
enum { REG_REAL = REG_COUNT };

/* One chain of calls. A tail call starts another. */
struct machine {
	struct instance *instance;
	const struct program *program;
	u64 *regs[MAX_FRAMES];			    /* by depth */
	const struct call_facts *calls[MAX_FRAMES]; /* the last that each frame made */
	u32 depth;				    /* of the last of all */
	u32 fallen[MAX_FRAMES];			    /* through may_goto */
	const struct sleep_site *thawing;	    /* until its frames have been entered again */
	struct cover_frame covered[MAX_FRAMES];	    /* by depth, if instance->cover */
	bool makes_up_addresses;
	bool is_asleep; /* so all frames return */
	u8 *top;	/* the entry's r10 */
	u32 frame_stride;
};

static u64 run_frame(struct machine *machine, const struct frame_facts *frame,
		     const u64 args[ARG_COUNT]);

static bool has_failed(const struct instance *instance)
{
	return instance->packet->status != KELP_STATUS_OK;
}

/* Both targets are little-endian, so a narrow value is the start of a wide one. */
static inline u64 load(u64 address, u32 bytes)
{
	u64 value = 0;

	memcpy(&value, as_pointer(address), bytes);
	return value;
}

static inline void store(u64 address, u32 bytes, u64 value)
{
	memcpy(as_pointer(address), &value, bytes);
}

/* Three fields of a context stand for pointers into the packet. */
static u64 load_context_word(const struct instance *instance, s32 offset, u64 address)
{
	const u64 data = (uintptr_t)instance->packet->data;

	switch (context_field(instance->type, offset)->kind) {
	case FIELD_DATA:
		return data;
	case FIELD_DATA_END:
		return data + instance->packet->len;
	case FIELD_DATA_META:
		return data - instance->meta_len;
	default:
		return load(address, 4);
	}
}

/* What no other CPU can reach needs no bus lock. */
static u64 run_alone(struct insn insn, u64 address, u64 operand, u64 expected)
{
	const u32 bytes = insn_bytes(insn);
	const u64 old = load(address, bytes);

	if (insn.imm != ATOMIC_XCHG && insn.imm != ATOMIC_CMPXCHG)
		operand = alu_compute(insn.imm & ~ATOMIC_FETCH, 0, 64, old, operand);
	if (insn.imm != ATOMIC_CMPXCHG || jump_taken(JMP_JEQ, 8 * bytes, old, expected))
		store(address, bytes, operand);
	return old;
}

static void run_atomic(const struct instance *instance, struct insn insn,
		       const struct insn_facts *facts, u64 *regs)
{
	const u64 address = regs[insn.dst] + insn.off, operand = regs[insn.src];
	const u64 old =
		run_shares(instance, &facts->access) ?
			atomic_function(insn.imm, insn_bytes(insn))(address, operand, regs[0]) :
			run_alone(insn, address, operand, regs[0]);

	if (insn.imm & ATOMIC_FETCH)
		regs[insn.imm == ATOMIC_CMPXCHG ? 0 : insn.src] = old;
}

static u64 wide_value(const struct machine *machine, u32 pc)
{
	const struct insn *insn = &machine->program->insns.at[pc];
	struct map *const *maps = machine->instance->maps;

	switch (insn->src) {
	case WIDE_FUNCTION:
		return insn_target(*insn, pc);
	case WIDE_MAP:
	case WIDE_MAP_VALUE:
		return named_address(maps[insn->imm], insn, machine->makes_up_addresses);
	default:
		return insn_wide_imm(insn);
	}
}

static const struct frame_facts *callback_at(const struct call_facts *call, u64 pc)
{
	for_each_callee(frame, call)
		if (frame->function->start == pc)
			return frame;
	__builtin_trap();
}

/* bpf_loop(rounds, callback, data, flags) */
static u64 run_loop(struct machine *machine, const struct call_facts *call, const u64 *args)
{
	const u32 rounds = args[0];

	if (args[3])
		return -EINVAL;
	if (rounds > MAX_LOOP_ROUNDS)
		return -E2BIG;
	for (u32 i = 0; i < rounds; i++) {
		const u64 passed[ARG_COUNT] = { i, args[2] };

		if (run_frame(machine, callback_at(call, args[1]), passed) ||
		    has_failed(machine->instance))
			return i + 1;
	}
	return rounds;
}

/* bpf_for_each_map_elem(map, callback, data, flags) */
static u64 run_for_each(struct machine *machine, const struct call_facts *call, const u64 *args)
{
	struct map *map = as_pointer(real_address(machine->instance, args[0]));
	const u32 depth = machine->depth;
	struct map_walk walk = { 0 };
	u64 count = 0;

	if (args[3])
		return -EINVAL;
	while (map_walk_next(map, &walk)) {
		u64 passed[ARG_COUNT] = { args[0], (uintptr_t)walk.key, (uintptr_t)walk.value,
					  args[2] };

		if (machine->makes_up_addresses) {
			passed[1] = made_up_key(map, passed[1], depth);
			passed[2] = made_up_in_map(map, passed[2]);
		}
		count++;
		if (run_frame(machine, callback_at(call, args[1]), passed) ||
		    has_failed(machine->instance))
			break;
	}
	return count;
}

/* False if the fuel has run out, or the host waits no longer. */
static inline bool spend(struct instance *instance, u32 fuel)
{
	run_meter(instance, fuel);
	instance->fuel -= fuel;
	if (likely(instance->fuel >= 0) &&
	    (likely(instance->fuel >= fuel_for_pause_checks(instance)) ||
	     !(atomic_load_explicit(instance->pause, memory_order_relaxed) & PAUSE_AT_ONCE)))
		return true;
	instance->packet->status = KELP_STATUS_OUT_OF_FUEL;
	return false;
}

/* Spends what a helper has charged. */
static bool pay_helper(struct instance *instance)
{
	const u32 owed = instance->fuel_owed;

	instance->fuel_owed = 0;
	return spend(instance, owed);
}

static u64 *root_word(struct machine *machine, const struct root *root)
{
	return root->is_slot ? root_slot(machine->top, root) :
			       &machine->regs[root->depth][root->index];
}

/* Not in line, so that only the innermost frame has the list. */
static __attribute__((noinline)) u64 run_allocating(struct machine *machine,
						    const struct call_facts *call, u64 r1, u64 r2)
{
	struct root_list list;

	list.count = 0;
	for (u32 depth = machine->depth + 1; depth--;) {
		const struct stack_map *map = &machine->calls[depth]->heap.roots;

		for (u32 i = 0; i < map->count; i++)
			root_list_add(&list, &map->roots[i], root_word(machine, &map->roots[i]));
	}
	return root_list_call(&list, helper_function(call->helper), r1, r2, machine->instance);
}

static u64 frozen_origin(const struct machine *machine, const struct frozen_word *word)
{
	if (word->kind == FROZEN_STACK)
		return (uintptr_t)machine->top ^ FROZEN_STACK_ORIGIN;
	return (u64)(s64)word->place.offset;
}

static void freeze(struct machine *machine, const struct call_facts *call)
{
	const struct sleep_site *site = call->sleep;
	const u64 frozen = run_allocating(machine, call, site->index, 0);
	struct instance *instance = machine->instance;
	u64 *slot = as_pointer(frozen);

	if (!pay_helper(instance) || !frozen)
		return;
	header_of(frozen)->class_id = instance->flows->first_class + site->index;
	vec_for_each(word, &site->words) {
		const u64 value = *root_word(machine, &word->place);

		*slot = value ? value - frozen_origin(machine, word) : 0;
		if (word->kind == FROZEN_VALUE || word->kind == FROZEN_INTERIOR)
			heap_barrier(instance->heap, slot, *slot);
		slot++;
	}
	machine->is_asleep = instance->flows->has_slept = true;
}

/* What kelp_next() gives, for the real @context or null. */
static u64 woken_context(const struct machine *machine, u64 context)
{
	return machine->makes_up_addresses && context ? FIXED_BASE(AREA_INSTANCE) : context;
}

/* Finishes the call that @frame slept in, and says whether the frame goes on. */
static bool thaw(struct machine *machine, const struct frame_facts *frame, u64 *regs)
{
	const struct sleep_site *site = machine->thawing;
	const struct flows *flows = machine->instance->flows;
	const u64 *slot = as_pointer(flows->current->state);

	if (frame->depth < site->depth) {
		const struct call_facts *call = facts_at(frame, site->pcs[frame->depth])->call;

		machine->calls[frame->depth] = call;
		regs[0] = run_frame(machine, call->callees->frame, &regs[1]);
		return !has_failed(machine->instance) && !machine->is_asleep;
	}
	vec_for_each(word, &site->words) {
		*root_word(machine, &word->place) =
			*slot ? *slot + frozen_origin(machine, word) : 0;
		slot++;
	}
	machine->thawing = NULL;
	regs[0] = woken_context(machine, flows->context);
	if (frame->guards)
		run_moves(machine->instance, guards_at(frame, site->pcs[frame->depth]),
			  MOVE_ON_WAKING, regs);
	return true;
}

static u64 run_with_facts(struct instance *instance, const struct call_facts *call, const u64 *args)
{
	u64 passed[ARG_COUNT];

	memcpy(passed, args, sizeof(passed));
	passed[call->helper->facts_register - 1] = (uintptr_t)call;
	return helper_function(call->helper)(passed[0], passed[1], passed[2], passed[3], passed[4],
					     instance);
}

static u64 run_helper(struct machine *machine, const struct call_facts *call, const u64 *args)
{
	if (call->helper->flags & HELPER_ALLOCATES)
		return run_allocating(machine, call, args[0], args[1]);
	if (call->helper->form == FORM_LOOP)
		return run_loop(machine, call, args);
	if (call->helper->form == FORM_WALK)
		return run_for_each(machine, call, args);
	if (call->helper->facts_register)
		return run_with_facts(machine->instance, call, args);
	return helper_function(call->helper)(args[0], args[1], args[2], args[3], args[4],
					     machine->instance);
}

/* Runs the helper on the @args, and shows it with the real addresses in @shown. */
static void run_traced(struct machine *machine, const struct call_facts *call, u32 pc,
		       const u64 *args, u64 *shown)
{
	const struct instance *instance = machine->instance;

	shown[0] = run_helper(machine, call, args);
	if (unlikely(instance->trace) && !instance->tail_called)
		trace_helper(instance->trace, pc, call->helper, shown);
}

/* Gives the helper real addresses. The registers keep theirs, for a watcher and the collector. */
static void run_translated(struct machine *machine, const struct call_facts *call, u32 pc,
			   u64 *regs)
{
	const struct instance *instance = machine->instance;
	const struct helper *helper = call->helper;
	const u32 depth = machine->depth;
	u64 real[1 + ARG_COUNT] = { 0 };

	for (u32 i = 0; i < ARG_COUNT; i++)
		real[1 + i] =
			passes_address(call, i) ? real_address(instance, regs[1 + i]) : regs[1 + i];
	run_traced(machine, call, pc,
		   helper_register(helper, ARG_CALLBACK_DATA) ? &regs[1] : &real[1], real);
	if (helper->result == RESULT_VALUE_OR_NULL)
		regs[0] = made_up_found(as_pointer(real[1]), real[0]);
	else if (helper->result == RESULT_DESTINATION)
		regs[0] = regs[1];
	else
		regs[0] =
			gives_address(helper) ? made_up_address(instance, real[0], depth) : real[0];
}

/* Makes any call, and says whether the calling frame goes on. */
static bool run_call(struct machine *machine, const struct frame_facts *frame, u32 pc, u64 *regs)
{
	const struct call_facts *call = facts_at(frame, pc)->call;
	struct instance *instance = machine->instance;
	bool is_replaced;

	machine->depth = frame->depth;
	machine->calls[frame->depth] = call;
	if (call->length_register &&
	    !spend(instance,
		   MIN(regs[call->length_register] >> call->length_shift, MAX_LENGTH_FUEL)))
		return false;
	if (!call->helper) {
		regs[0] = run_frame(machine, call->callees->frame, &regs[1]);
		return !has_failed(instance) && !machine->is_asleep;
	}
	if (call->sleep && unlikely(instance->watcher) && instance->watcher->stay_awake) {
		regs[0] = woken_context(machine,
					instance->watcher->stay_awake(instance, (u32)regs[1]));
		memset(machine->fallen, 0, sizeof(machine->fallen));
		if (frame->guards)
			run_moves(instance, guards_at(frame, pc), MOVE_ON_WAKING, regs);
		return true;
	}
	if (call->sleep) {
		freeze(machine, call);
		regs[0] = regs[1];
		return false;
	}
	for_each_bit(arg, call->zero_args)
		regs[1 + arg] = 0;
	if (unlikely(machine->makes_up_addresses))
		run_translated(machine, call, pc, regs);
	else
		run_traced(machine, call, pc, &regs[1], regs);
	is_replaced = instance->tail_called;
	instance->tail_called = false;
	if (call->helper->flags & HELPER_SPENDS_FUEL)
		pay_helper(instance);
	return !is_replaced && !has_failed(instance);
}

/* Says whether the load hit the packet. */
static bool run_packet_load(struct instance *instance, struct insn insn, u64 *regs)
{
	const u64 base = insn_mode(insn) == MODE_IND ? regs[insn.src] : 0;
	const s64 value = run_legacy_load(instance, base + insn.imm, insn_bytes(insn));

	regs[0] = MAX(value, 0);
	return value >= 0;
}

/*
 * Each common opcode gets a case of its own, in which the operation and the
 * width are constants, so the shared semantics fold to one machine instruction.
 */
static inline __attribute__((always_inline)) u64 arithmetic(enum alu_op op, unsigned bits,
							    struct insn insn, u64 a, u64 b)
{
	if (op == ALU_END)
		return end_swaps(insn) ? swap_bytes(a, insn.imm) : a & low_mask(insn.imm);
	return alu_compute(op, insn.off, bits, a, b);
}

#define FOUR_FORMS(FORM, op, narrow, wide)                         \
	FORM((narrow) | (op), op, 32, (u64)insn.imm)               \
	FORM((narrow) | (op) | SOURCE_REG, op, 32, regs[insn.src]) \
	FORM((wide) | (op), op, 64, (u64)insn.imm)                 \
	FORM((wide) | (op) | SOURCE_REG, op, 64, regs[insn.src])

#define ALU_FORM(code, op, bits, operand)                         \
	case code:                                                \
		*dst = arithmetic(op, bits, insn, *dst, operand); \
		return true;

#define AS_ALU_CASES(name, ...) FOUR_FORMS(ALU_FORM, ALU_##name, CLASS_ALU32, CLASS_ALU64)

static inline void note_store(const struct instance *instance, const struct insn_facts *facts,
			      u32 bytes, u64 address, u64 value)
{
	if (bytes == WORD_SIZE && unlikely(facts->flags & FACT_MAY_DROP) &&
	    instance->heap->watch.size)
		heap_note_store(instance->heap, as_pointer(address), value);
}

#define MEMORY_CASES(size, bytes)                                                                  \
	case CLASS_LDX | MODE_MEM | (size):                                                        \
		*dst = (bytes) == 4 && facts->access.regions == REGION_CONTEXT ?                   \
			       load_context_word(instance, facts->access.begin, source) :          \
			       load(source, bytes);                                                \
		return true;                                                                       \
	case CLASS_LDX | MODE_MEMSX | (size):                                                      \
		*dst = sign_extend(load(source, bytes), 8 * (bytes));                              \
		return true;                                                                       \
	case CLASS_ST | MODE_MEM | (size):                                                         \
		note_store(instance, facts, bytes, *dst + insn.off, 0);                            \
		store(*dst + insn.off, bytes, insn.imm);                                           \
		return true;                                                                       \
	case CLASS_STX | MODE_MEM | (size):                                                        \
		note_store(instance, facts, bytes, *dst + insn.off, regs[insn.src]);               \
		store(*dst + insn.off, bytes, regs[insn.src]);                                     \
		if ((bytes) == WORD_SIZE && unlikely(facts->flags & FACT_BARRIER))                 \
			heap_barrier(instance->heap, as_pointer(*dst + insn.off), regs[insn.src]); \
		return true;

/* Runs @insn if it is arithmetic or a memory access, and says whether it was. */
static inline __attribute__((always_inline)) bool run_straight(const struct instance *instance,
							       struct insn insn,
							       const struct insn_facts *facts,
							       u64 *regs)
{
	const u64 source = regs[insn.src] + insn.off;
	u64 *dst = &regs[insn.dst];

	switch (insn.code) {
		ALU_OPS(AS_ALU_CASES)
		MEMORY_CASES(SIZE_B, 1)
		MEMORY_CASES(SIZE_H, 2)
		MEMORY_CASES(SIZE_W, 4)
		MEMORY_CASES(SIZE_DW, 8)
	case CLASS_STX | MODE_ATOMIC | SIZE_W:
	case CLASS_STX | MODE_ATOMIC | SIZE_DW:
		run_atomic(instance, insn, facts, regs);
		return true;
	default:
		return false;
	}
}

/* Runs the instruction at @pc if it follows a pointer, and says whether it did. */
static __attribute__((noinline)) bool
run_made_up(const struct machine *machine, const struct frame_facts *frame, u32 pc, u64 *regs)
{
	const struct insn_facts *facts = facts_at(frame, pc);
	const struct instance *instance = machine->instance;
	struct insn insn = machine->program->insns.at[pc];
	const bool loads = insn_class(insn) == CLASS_LDX;

	if (insn_class(insn) < CLASS_LDX || insn_class(insn) > CLASS_STX)
		return false;
	regs[REG_REAL] = real_address(instance, regs[loads ? insn.src : insn.dst] + insn.off);
	insn.off = 0;
	if (loads)
		insn.src = REG_REAL;
	else
		insn.dst = REG_REAL;
	run_straight(instance, insn, facts, regs);
	if (loads && facts->access.regions == REGION_CONTEXT)
		regs[insn.dst] =
			made_up_field(instance, regs[REG_REAL], regs[insn.dst], frame->depth);
	return true;
}

static void run_ordered(const struct instance *instance, struct insn insn, u64 *regs)
{
	const bool loads = insn_class(insn) == CLASS_LDX;
	const u64 address = real_address(instance, regs[loads ? insn.src : insn.dst] + insn.off);

	if (loads)
		regs[insn.dst] = word_acquire(address, insn_bytes(insn));
	else
		word_release(address, insn_bytes(insn), regs[insn.src]);
}

/* What few runs need before an instruction. Says whether it has run that too. */
static bool run_unusual(struct machine *machine, const struct frame_facts *frame, u32 pc, u64 *regs)
{
	if (machine->instance->cover)
		cover_step(machine->instance->cover, &machine->covered[frame->depth], pc);
	if (machine->instance->trace)
		trace_step(machine->instance->trace, machine->program, pc);
	if (run_orders(machine->instance, machine->program, facts_at(frame, pc), pc)) {
		run_ordered(machine->instance, machine->program->insns.at[pc], regs);
		return true;
	}
	return machine->makes_up_addresses && run_made_up(machine, frame, pc, regs);
}

static inline bool orders_unsigned(enum jmp_op op)
{
	return op == JMP_JGT || op == JMP_JGE || op == JMP_JLT || op == JMP_JLE;
}

static inline bool may_goto_jumps(const struct instance *instance, u32 *fallen)
{
	if (*fallen == MAX_MAY_GOTOS || instance->fuel < may_goto_floor(instance, *fallen))
		return true;
	++*fallen;
	return false;
}

/* Any jump but a call or an exit. */
static inline bool jumps(struct machine *machine, u32 depth, u32 pc, struct insn insn,
			 const struct insn_facts *facts, const u64 *regs)
{
	const struct instance *instance = machine->instance;
	/* Pointers are ordered as signed numbers, which flipping their sign bits achieves. */
	const u64 flip =
		(facts->flags & FACT_POINTERS) && orders_unsigned(insn_op(insn)) ? BIT(63) : 0;
	const u64 a = regs[insn.dst], b = insn_uses_src(insn) ? regs[insn.src] : (u64)insn.imm;
	bool is_taken;

	if (insn_op(insn) == JMP_JA)
		return true;
	if (insn_op(insn) == JMP_MAY_GOTO)
		is_taken = may_goto_jumps(instance, &machine->fallen[depth]);
	else if (insn_class(insn) == CLASS_JMP || facts->flags & FACT_POINTERS)
		is_taken = jump_taken(insn_op(insn), 64, a ^ flip, b ^ flip);
	else
		is_taken = jump_taken(insn_op(insn), 32, a, b);
	if (unlikely(instance->cover))
		cover_branch(instance->cover, &machine->covered[depth], pc, is_taken);
	if (unlikely(instance->trace))
		trace_branch(instance->trace, pc, facts, a, b, is_taken);
	return is_taken;
}

/* Checks the proof's claim on an instruction and pays for it; false if the fuel has run out. */
static inline bool admit(struct instance *instance, const struct insn_facts *facts)
{
	if (unlikely(!(facts->flags & FACT_REACHED)))
		__builtin_trap();
	return likely(!facts->fuel) || spend(instance, facts->fuel);
}

static bool passes_guards(struct machine *machine, const struct frame_facts *frame, u32 pc)
{
	struct instance *instance = machine->instance;
	const struct guarded_frames frames = { machine->regs, frame->depth,
					       machine->makes_up_addresses };

	if (run_guards(instance, guards_at(frame, pc), &frames))
		return true;
	if (instance->trace)
		trace_guard(instance->trace, machine->program, pc);
	return false;
}

/* Comes after the call at @pc, and hands on whether its frame @goes_on. */
static inline bool end_call(struct machine *machine, u32 depth, u32 pc, bool goes_on)
{
	if (unlikely(machine->instance->cover))
		cover_return(machine->instance->cover, &machine->covered[depth], pc, goes_on);
	return goes_on;
}

static u64 run_instructions(struct machine *machine, const struct frame_facts *frame, u64 *regs)
{
	const struct insn *insns = machine->program->insns.at;
	struct instance *instance = machine->instance;
	struct watcher *const watcher = instance->watcher;
	const bool is_unusual = instance->trace || instance->cover || machine->makes_up_addresses ||
				machine->program->ordered;
	u32 pc = machine->thawing ? machine->thawing->pcs[frame->depth] : frame->function->start;

	if (unlikely(instance->cover))
		machine->covered[frame->depth] = cover_enter(
			instance->cover, atlas_places_of(instance->atlas, machine->program), pc,
			machine->thawing);
	if (unlikely(machine->thawing)) {
		if (!end_call(machine, frame->depth, pc, thaw(machine, frame, regs)))
			return regs[0];
		pc++;
	}
	for (;; pc++) {
		const struct insn_facts *facts = facts_at(frame, pc);
		const struct insn insn = insns[pc];

		if (unlikely(frame->guards) && !passes_guards(machine, frame, pc))
			return 0;
		if (unlikely(watcher))
			watcher->step(watcher, frame, pc);
		if (!admit(instance, facts))
			return 0;
		if (unlikely(is_unusual) && run_unusual(machine, frame, pc, regs))
			continue;
		if (run_straight(instance, insn, facts, regs))
			continue;
		if (insn.code == CODE_WIDE) {
			regs[insn.dst] = wide_value(machine, pc);
			pc++;
		} else if (insn_class(insn) == CLASS_LD) {
			if (!run_packet_load(instance, insn, regs))
				return 0;
		} else if (insn_op(insn) == JMP_CALL) {
			if (!end_call(machine, frame->depth, pc,
				      run_call(machine, frame, pc, regs)))
				return regs[0];
		} else if (insn_op(insn) == JMP_EXIT) {
			return regs[0];
		} else if (jumps(machine, frame->depth, pc, insn, facts, regs)) {
			pc = insn_target(insn, pc) - 1;
		}
	}
}

/* Returns the frame's r0, which means nothing if the packet has a status. */
static u64 run_frame(struct machine *machine, const struct frame_facts *frame,
		     const u64 args[ARG_COUNT])
{
	u8 *top = machine->top - (size_t)frame->depth * machine->frame_stride;
	struct instance *instance = machine->instance;
	struct watcher *const watcher = instance->watcher;
	u64 regs[REG_REAL + 1] = { [REG_FP] = (uintptr_t)top };
	u64 result;

	machine->regs[frame->depth] = regs;
	machine->fallen[frame->depth] = 0;
	memcpy(&regs[1], args, ARG_COUNT * sizeof(*args));
	memset(top - frame->size, 0, frame->size);
	if (unlikely(machine->makes_up_addresses)) {
		instance->frame_tops[frame->depth] = regs[REG_FP];
		regs[REG_FP] = made_up_frame(frame->depth);
	}
	if (unlikely(watcher))
		watcher->enter(watcher, frame, regs);
	if (unlikely(frame->guards))
		run_moves(instance, frame->guards, MOVE_ON_ENTRY, regs);
	result = run_instructions(machine, frame, regs);
	if (unlikely(instance->cover))
		cover_leave(instance->cover, &machine->covered[frame->depth], !frame->depth);
	machine->regs[frame->depth] = NULL;
	return result;
}

static u64 run_program(const struct facts *facts, struct instance *instance)
{
	const struct kelp_packet *packet = instance->packet;
	u64 args[ARG_COUNT] = { (uintptr_t)&instance->context };
	const size_t stack_size = (size_t)facts->frame_count * facts->frame_stride;
	u8 *const stack = alloca(stack_size); /* each frame clears its own part */
	struct machine machine;
	u64 result;

	machine.top = stack + stack_size;
	machine.frame_stride = facts->frame_stride;
	machine.instance = instance;
	machine.program = facts->program;
	machine.makes_up_addresses = facts->makes_up_addresses;
	machine.is_asleep = false;
	machine.thawing = NULL;
	if (facts->sleeps.count && instance->flows->current->state)
		machine.thawing =
			flows_sleep_site(instance->flows, instance->flows->current->state);
	if (instance->type == KELP_TYPE_RAW || instance->type == KELP_TYPE_CLASSIC) {
		args[0] = (uintptr_t)packet->data;
		args[1] = packet->len;
	}
	if (instance->type == KELP_TYPE_CLASSIC)
		args[2] = packet->wire_len ? packet->wire_len : packet->len;
	if (unlikely(facts->makes_up_addresses))
		args[0] = FIXED_BASE(program_type(instance->type)->context_name ? AREA_INSTANCE :
										  AREA_PACKET);
	if (facts->timer)
		memcpy(args, instance->timers.args, sizeof(instance->timers.args));
	result = run_frame(&machine, facts->entry, args);
	if (unlikely(instance->holds_lock))
		run_unlock(instance);
	return result;
}

static u64 run_for_verdict(const struct facts *facts, struct instance *instance)
{
	const u64 result = run_program(facts, instance);

	if (unlikely(instance->cover) && !has_failed(instance))
		cover_verdict(instance->cover, (u32)result);
	return result;
}

/* A flow that wakes to end has no packet. */
static u64 run_flow(struct instance *instance, const struct tail_target *target)
{
	return (instance->flows->context ? run_for_verdict : run_program)(target->facts, instance);
}

static u32 run_packet(const struct facts *facts, struct instance *instance,
		      struct kelp_packet *packet)
{
	const u32 drop = program_type(instance->type)->drop_verdict;

	instance->result = drop;
	if (!run_begin_packet(instance, facts, packet))
		return drop;
	instance->packet = packet;
	instance->fuel = instance->fuel_budget;
	if (facts->needs_run)
		run_enter(instance, packet);
	instance->result = run_for_verdict(facts, instance);
	if (has_failed(instance))
		instance->result = drop;
	if (facts->needs_run)
		run_leave(instance, instance->result);
	return instance->result;
}

void interp_run(const struct facts *facts, struct instance *instance, struct kelp_packet *packets,
		size_t n, u32 *verdicts)
{
	if (facts->program->is_flow) {
		flows_run(instance->flows, &(struct tail_target){ run_flow, facts }, packets, n,
			  verdicts);
		return;
	}
	for (size_t i = 0; i < n; i++)
		verdicts[i] = run_packet(facts, instance, &packets[i]);
}

u64 interp_tail_call(struct instance *instance, const struct tail_target *target)
{
	return run_program(target->facts, instance);
}

void interp_trace(const struct facts *facts, struct instance *instance, struct kelp_packet *packet,
		  u32 *verdict, FILE *out)
{
	struct trace trace = { .out = out, .instance = instance };

	instance->trace = &trace;
	interp_run(facts, instance, packet, 1, verdict);
	instance->trace = NULL;
	if (packet->status != KELP_STATUS_NOT_RUN)
		trace_end(&trace, packet, *verdict);
}
