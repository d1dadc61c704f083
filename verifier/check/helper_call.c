/* Calls of helpers, checked argument by argument against the table in bytecode/abi/helpers.c. */
#include <linux/bpf.h>

#include "bytecode/abi/externs.h"
#include "bytecode/abi/host_helpers.h"
#include "bytecode/abi/map_kinds.h"
#include "verifier/check/check.h"
#include "verifier/managed/managed.h"
#include "verifier/relations/premise.h"
#include "verifier/step/step.h"

enum { MAX_RESERVATION_BYTES = 1 << 30 };

struct call {
	const struct helper *helper;
	struct call_facts *facts;
	struct value map;
	const struct map_def *def;
	u64 bytes; /* at most, in the buffers whose size the program chooses */
	u64 charged_bytes;
	bool has_callback;
};

struct call_facts *current_call(struct proof *proof)
{
	struct insn_facts *facts = current_facts(proof);

	if (!facts->call)
		facts->call = arena_new(&proof->facts->arena, struct call_facts, 1);
	return facts->call;
}

void finish_call(struct proof *proof, struct state *state, const struct value *result)
{
	frame_forget(state_frame(state), CLOBBERED_PLACES);
	if (result)
		write_register(proof, state, 0, result);
}

static const struct helper *find_helper(struct proof *proof, struct state *state)
{
	const struct insn insn = *current_insn(proof);
	const struct helper *helper;
	u64 id = (u32)insn.imm;

	if (insn_uses_src(insn)) {
		const struct value *number = read_number(proof, state, insn.dst, "calls");

		if (!scalar_is_constant(&number->scalar))
			refuse_value(proof, "calls", insn.dst, "one helper's number");
		id = number->scalar.bits.ones;
	} else if (insn.src == CALL_EXTERN) {
		helper = object_helper_called_by(proof->program->object, insn);
		if (!helper)
			refuse(proof, NULL, "calls a kernel function, which only Linux has");
		if (helper->flags & HELPER_OF_FLOWS)
			check_flow_call(proof, helper);
		return helper;
	}
	helper = helper_by_id(id);
	if (!helper && helper_name(id))
		refuse(proof, NULL, "calls bpf_%s(), which kelp lacks", helper_name(id));
	if (!helper)
		refuse(proof, NULL, "calls helper %llu, which does not exist",
		       (unsigned long long)id);
	if (!(helper->types & BIT(proof->program->type)))
		refuse(proof, "check that the program has the type that was meant",
		       "a %s program may not call bpf_%s()", proof->verifier->type->name,
		       helper->name);
	return helper;
}

/* A descent may pass a node for each nibble, and compare a prefix at each. A change makes four. */
static u64 trie_work_in_bytes(const struct map_def *def, const struct helper *helper)
{
	const u64 nibbles = 2 * (def->key_size - sizeof(u32));

	return (nibbles + nibbles * nibbles / 64) * (helper->flags & HELPER_WRITES_MAP ? 4 : 1) *
	       WORD_SIZE;
}

static void check_map(struct proof *proof, struct state *state, struct call *call, u32 reg)
{
	const struct helper *helper = call->helper;

	call->map = *read_register(proof, state, reg);
	if (call->map.kind != VALUE_MAP || call->map.may_be_null)
		refuse_value(proof, "passes", reg, "a map");
	call->def = map_of(proof->program, &call->map);
	if (call->def->kind >= 64 || !(helper->map_kinds & BIT(call->def->kind)))
		refuse(proof, NULL, "bpf_%s() does not work on map %s, whose kind is %s",
		       helper->name, call->def->name, map_kind(call->def->kind)->name);
	if ((helper->flags & HELPER_WRITES_MAP) &&
	    (call->def->is_constant || (call->def->flags & BPF_F_RDONLY_PROG)))
		refuse(proof, NULL, "bpf_%s() changes map %s, which is read-only", helper->name,
		       call->def->name);
	record_pointer(proof, &call->facts->args[reg - 1], &call->map, 0, 0);
	/* The walk passes deleted elements, for which no callback pays. */
	if (helper->id == BPF_FUNC_for_each_map_elem && !map_def_is_array(call->def))
		call->charged_bytes = call->def->max_entries;
	if (call->def->kind == BPF_MAP_TYPE_LPM_TRIE)
		call->charged_bytes = trie_work_in_bytes(call->def, helper);
}

static struct value buffer_size(struct proof *proof, struct state *state, struct call *call,
				u32 reg)
{
	const enum helper_arg arg = call->helper->args[reg - 1];
	struct value size;

	if (call->def && (arg == ARG_KEY || arg == ARG_VALUE || arg == ARG_VALUE_OUT))
		return value_constant(arg == ARG_KEY ? call->def->key_size : call->def->value_size);
	read_closely(proof, state, reg + 1);
	size = *read_number(proof, state, reg + 1, "passes");
	if (!scalar_within(&size.scalar, 0, INT32_MAX)) {
		refusal_blame(proof, &size);
		refuse(proof, "bound the size on both sides first; an unsigned type saves one test",
		       "the size in r%u for %s%s() may be negative or huge", reg + 1,
		       helper_prefix(call->helper), call->helper->name);
	}
	if (call->helper->args[reg] == ARG_SIZE && !size.scalar.wide.umin) {
		refusal_blame(proof, &size);
		refuse(proof, "skip the call when the size is 0",
		       "the size in r%u for bpf_%s() may be 0", reg + 1, call->helper->name);
	}
	return size;
}

static void check_buffer(struct proof *proof, struct state *state, struct call *call, u32 reg)
{
	const enum helper_arg arg = call->helper->args[reg - 1];
	const struct value size = buffer_size(proof, state, call, reg);
	const struct access access = {
		.reg = reg,
		.size = &size,
		.reads = arg != ARG_FILL && arg != ARG_VALUE_OUT,
		.writes = arg == ARG_FILL || arg == ARG_VALUE_OUT || arg == ARG_UPDATE,
		.helper = call->helper,
	};
	const struct value *pointer = read_register(proof, state, reg);
	const struct range *offset = &pointer->scalar.wide;
	s64 end;

	if (arg == ARG_READ_OR_NULL && value_is_zero(pointer) && value_is_zero(&size))
		return;
	if (arg == ARG_VALUE && call->def && !call->map.index && call->def->refs.count)
		check_record(proof, state, call->helper, reg, call->def);
	else
		check_access(proof, state, &access, &call->facts->args[reg - 1]);
	call->bytes += size.scalar.wide.umax;
	call->charged_bytes += pointer->kind == VALUE_PACKET ?
				       MIN(size.scalar.wide.umax, USUAL_BYTES) :
				       size.scalar.wide.umax;
	if (!access.writes || pointer->kind != VALUE_STACK)
		return;
	call->facts->most_unfilled =
		MAX(call->facts->most_unfilled, FRAME_SIZE - (u32)size.scalar.wide.umin);
	/* The check may have found that the largest offset and size never go together. */
	end = call->facts->args[reg - 1].end + pointer->index * FRAME_SIZE;
	end = MIN(MIN(end, 0), offset->smax + size.scalar.wide.smax);
	stack_clobber(proof, state->frames[pointer->index], (s32)offset->smin, (s32)end, false);
	if (arg == ARG_FILL)
		stack_clobber(proof, state->frames[pointer->index], (s32)MIN(offset->smax, 0),
			      (s32)MIN(offset->smin + size.scalar.wide.smin, end), true);
}

static void check_context_argument(struct proof *proof, struct state *state, struct call *call,
				   u32 reg)
{
	const struct value *value = read_register(proof, state, reg);

	if (!value_is_context(value))
		refuse_value(proof, "passes", reg, "the context as the program got it");
	record_pointer(proof, &call->facts->args[reg - 1], value, 0, 0);
}

static void check_constant_size(struct proof *proof, struct state *state, struct call *call,
				u32 reg)
{
	const struct scalar *size = &read_number(proof, state, reg, "passes")->scalar;

	if (!scalar_is_constant(size) || size->bits.ones > MAX_RESERVATION_BYTES)
		refuse_value(proof, "reserves", reg, "a constant size of at most 1 GiB");
	call->bytes = size->bits.ones;
	/* A ring clears what it reserves; a slice of the heap is only pointed at. */
	call->charged_bytes = call->def ? call->bytes : 0;
}

static void check_argument(struct proof *proof, struct state *state, struct call *call, u32 reg)
{
	switch (call->helper->args[reg - 1]) {
	case ARG_NUMBER:
		read_number(proof, state, reg, "passes");
		break;
	case ARG_CONTEXT:
		check_context_argument(proof, state, call, reg);
		break;
	case ARG_MAP:
		check_map(proof, state, call, reg);
		break;
	case ARG_KEY:
	case ARG_VALUE:
	case ARG_VALUE_OUT:
	case ARG_READ:
	case ARG_READ_OR_NULL:
	case ARG_FILL:
	case ARG_UPDATE:
		check_buffer(proof, state, call, reg);
		break;
	case ARG_CONSTANT_SIZE:
		check_constant_size(proof, state, call, reg);
		break;
	case ARG_RESERVATION:
		release_reservation(proof, state, reg);
		break;
	case ARG_LOCK:
		step_lock(proof, state, reg, call->helper->id == BPF_FUNC_spin_lock);
		break;
	case ARG_CALLBACK:
		if (read_register(proof, state, reg)->kind != VALUE_FUNCTION)
			refuse_value(proof, "calls back", reg, "a function");
		call->has_callback = true;
		break;
	case ARG_CALLBACK_DATA:
		read_register(proof, state, reg);
		break;
	case ARG_TAGGED ... ARG_BYTES:
		check_heap_argument(proof, state, call->helper, reg);
		break;
	case ARG_NONE:
	case ARG_SIZE:
	case ARG_SIZE_OR_ZERO:
	case ARG_FORMATTED:
		break;
	}
}

/* An array has every element, so a key that is proved in range cannot miss. */
static bool always_finds(struct proof *proof, struct state *state, const struct call *call)
{
	const struct map_def *def = call->def;
	struct value key;

	if (call->helper->id != BPF_FUNC_map_lookup_elem || call->map.index ||
	    def->key_size != sizeof(u32) || !map_def_is_array(def))
		return false;
	key = peek(proof, state, &state_frame(state)->at[2], 0, sizeof(u32));
	return value_is_number(&key) && key.scalar.wide.umax < def->max_entries;
}

static struct value lookup_result(struct proof *proof, struct state *state, const struct call *call)
{
	struct value found = value_pointer(VALUE_ELEMENT, call->map.target, call->map.index);

	if (map_def_holds_maps(call->def)) {
		if (call->map.index || !call->def->inner)
			refuse(proof, "declare them with __array(values, ...)",
			       "the shape of the maps in map %s is not known", call->def->name);
		found = value_pointer(VALUE_MAP, call->map.target, 1);
	}
	found.object = new_name(proof);
	found.may_be_null = !always_finds(proof, state, call);
	found.site = proof->pc;
	return found;
}

static struct value helper_result(struct proof *proof, struct state *state, const struct call *call)
{
	if (call->helper->flags & HELPER_OF_FLOWS)
		return step_flow_call(proof, state, call->helper);
	if (helper_is_extern(call->helper))
		return step_heap_call(proof, state, call->helper, (u32)call->bytes);
	if (call->helper->result == RESULT_VALUE_OR_NULL && call->def)
		return lookup_result(proof, state, call);
	if (call->helper->result == RESULT_RESERVATION_OR_NULL)
		return reserve(proof, state, (u32)call->bytes);
	/* Linux bounds this by its CPUs, so programs index with it. A handle has one CPU. */
	if (call->helper->id == BPF_FUNC_get_smp_processor_id)
		return value_constant(0);
	return value_number(scalar_any(64));
}

static void record_helper(struct proof *proof, const struct call *call)
{
	const u32 flags = call->helper->flags;
	struct facts *facts = proof->facts;

	if (call->facts->helper && call->facts->helper != call->helper && !keep_chain_apart(proof))
		refuse(proof, "give each path a call of its own",
		       "calls one helper on one path, and another on another");
	if (flags & HELPER_OF_HOST && call->bytes > KELP_MAX_HELPER_BYTES)
		refuse(proof, "bound their sizes first",
		       "the buffers for %s() may have over %u bytes", call->helper->name,
		       KELP_MAX_HELPER_BYTES);
	call->facts->helper = call->helper;
	facts->helper_flags |= flags;
	facts->needs_run |= !!(flags & HELPER_NEEDS_RUN);
	facts->writes_packet |= !!(flags & (HELPER_WRITES_PACKET | HELPER_MOVES_PACKET));
	if (flags & (HELPER_READS_PACKET | HELPER_WRITES_PACKET | HELPER_MOVES_PACKET))
		facts->packet_reach = KELP_MAX_PACKET;
	charge_helper(proof, call->helper, call->charged_bytes);
}

/* A tail call that fails changes nothing, and one that succeeds ends the frame. */
static void step_tail_call(struct proof *proof, const struct state *state)
{
	refuse_if_held(proof, state, "makes a tail call");
	for (const struct chain *frame = proof->chain; frame; frame = frame->caller)
		if (frame->is_callback)
			refuse(proof, "make it after the loop",
			       "makes a tail call from a callback");
	may_leave_frame(proof, state, scalar_any(64), true);
}

bool step_helper_call(struct proof *proof, struct state *state)
{
	struct call call = { .helper = find_helper(proof, state), .facts = current_call(proof) };
	struct value result;

	if (frame_has(state->frames[0], PLACE_LOCK) && call.helper->id != BPF_FUNC_spin_unlock)
		refuse_if_held(proof, state, "calls a helper");
	if (call.helper->id == BPF_FUNC_trace_vprintk)
		call.helper = choose_vprintk(proof, state, call.helper);
	for (u32 reg = 1; reg <= ARG_COUNT; reg++)
		check_argument(proof, state, &call, reg);
	call.helper = check_printed(proof, state, call.helper);
	record_helper(proof, &call);
	spend(proof, 2);
	if (call.has_callback)
		return false;
	if (call.helper->id == BPF_FUNC_tail_call)
		step_tail_call(proof, state);
	else if (call.helper->flags & HELPER_MOVES_PACKET)
		state_move_packet(proof, state);
	result = helper_result(proof, state, &call);
	finish_call(proof, state, call.helper->result == RESULT_NONE ? NULL : &result);
	return true;
}
