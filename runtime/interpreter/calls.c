/* Calls of functions, helpers and callbacks, and the sleep of a flow. */
#include <errno.h>

#include "base/bitset.h"
#include "runtime/addresses.h"
#include "runtime/flows/flows.h"
#include "runtime/guards.h"
#include "runtime/heap/root_chain.h"
#include "runtime/interpreter/machine.h"
#include "runtime/trace.h"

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

		if (machine_run_frame(machine, callback_at(call, args[1]), passed) ||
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
		if (machine_run_frame(machine, callback_at(call, args[1]), passed) ||
		    has_failed(machine->instance))
			break;
	}
	return count;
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

bool machine_thaw(struct machine *machine, const struct frame_facts *frame, u64 *regs)
{
	const struct sleep_site *site = machine->thawing;
	const struct flows *flows = machine->instance->flows;
	const u64 *slot = as_pointer(flows->current->state);

	if (frame->depth < site->depth) {
		const struct call_facts *call = facts_at(frame, site->pcs[frame->depth])->call;

		machine->calls[frame->depth] = call;
		regs[0] = machine_run_frame(machine, call->callees->frame, &regs[1]);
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

bool machine_call(struct machine *machine, const struct frame_facts *frame, u32 pc, u64 *regs)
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
		regs[0] = machine_run_frame(machine, call->callees->frame, &regs[1]);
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
