/*
 * The reference interpreter. It checks nothing that the verifier has proved,
 * but traps on an instruction that the proof calls unreachable.
 */
#include <alloca.h>

#include "runtime/addresses.h"
#include "runtime/flows/flows.h"
#include "runtime/guards.h"
#include "runtime/interpreter/machine.h"
#include "runtime/interpreter/straight.h"
#include "runtime/trace.h"

/* Holds the real address of an access, where those of the program are made up. */
enum { REG_REAL = REG_COUNT };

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

/* Says whether the load hit the packet. */
static bool run_packet_load(struct instance *instance, struct insn insn, u64 *regs)
{
	const u64 base = insn_mode(insn) == MODE_IND ? regs[insn.src] : 0;
	const s64 value = run_legacy_load(instance, base + insn.imm, insn_bytes(insn));

	regs[0] = MAX(value, 0);
	return value >= 0;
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
		if (!end_call(machine, frame->depth, pc, machine_thaw(machine, frame, regs)))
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
				      machine_call(machine, frame, pc, regs)))
				return regs[0];
		} else if (insn_op(insn) == JMP_EXIT) {
			return regs[0];
		} else if (jumps(machine, frame->depth, pc, insn, facts, regs)) {
			pc = insn_target(insn, pc) - 1;
		}
	}
}

u64 machine_run_frame(struct machine *machine, const struct frame_facts *frame,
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
	result = machine_run_frame(&machine, facts->entry, args);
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
