/* Calls of helpers: each argument is read, checked and has its effect in turn, and then the call.
 */
#include "bytecode/abi/map_kinds.h"
#include "verifier/check/check.h"
#include "verifier/guard/guard.h"
#include "verifier/managed/managed.h"
#include "verifier/relations/premise.h"
#include "verifier/step/step.h"

struct call {
	const struct helper *helper;
	struct call_facts *facts;
	struct value map;
	u8 held_in; /* the index of its ARG_POINTER */
	const struct map_def *def;
	struct value dynptr;
	const struct value *timer;
	u64 bytes; /* at most, in the buffers whose size the program chooses */
	u64 charged_bytes;
	bool has_callback;
};

void finish_call(struct proof *proof, struct state *state, const struct value *result)
{
	frame_forget(state_frame(state), CLOBBERED_PLACES);
	if (result)
		write_register(proof, state, 0, result);
}

static const struct helper *find_helper(struct proof *proof, struct state *state)
{
	const struct insn insn = *current_insn(proof);
	const struct value *number;

	if (!insn_uses_src(insn))
		return insn.src == CALL_EXTERN ? check_extern(proof, insn) :
						 check_helper(proof, (u32)insn.imm);
	number = read_number(proof, state, insn.dst, VERB_CALLS);
	if (!scalar_is_constant(&number->scalar))
		refuse_value(proof, VERB_CALLS, insn.dst, WANT_HELPER);
	return check_helper(proof, number->scalar.bits.ones);
}

static const struct helper *suit_to_map(struct proof *proof, struct state *state,
					const struct helper *helper)
{
	const struct value *map = read_register(proof, state, 1);

	return map->kind == VALUE_MAP ? helper_for_map(helper, map_of(proof->program, map)->kind) :
					helper;
}

/* A descent may pass a node for each byte. A change makes two, and may write a whole table. */
static u64 trie_work_in_bytes(const struct map_def *def, const struct helper *helper)
{
	enum { NODE_WORDS = 2, TABLE_WORDS = 64 };
	const u64 descent = NODE_WORDS * (def->key_size - sizeof(u32));

	return (helper->flags & HELPER_WRITES_MAP ? 2 * descent + TABLE_WORDS : descent) *
	       WORD_SIZE;
}

static void pass_map(struct proof *proof, struct call *call, const struct argument *map)
{
	call->def = check_map(proof, map);
	call->map = *map->value;
	if (call->timer)
		check_timer_map(proof, call->timer, map->value);
	/* The walk passes deleted elements, for which no callback pays. */
	if (call->helper->form == FORM_WALK && !map_def_is_array(call->def))
		call->charged_bytes = call->def->max_entries;
	if (map_kind(call->def->kind)->storage == STORAGE_TRIE)
		call->charged_bytes = trie_work_in_bytes(call->def, call->helper);
}

bool fixed_buffer_size(const struct helper *helper, const struct map_def *map, u32 reg, u32 *size)
{
	const enum helper_arg arg = helper->args[reg - 1];

	*size = helper->sizes[reg - 1];
	if (*size || !map || !(arg_traits(arg) & ARG_SIZED_BY_MAP))
		return *size;
	*size = arg == ARG_KEY ? map->key_size : map->value_size;
	return true;
}

static struct value buffer_size(struct proof *proof, struct state *state, const struct call *call,
				u32 reg)
{
	struct argument size = { .helper = call->helper };
	u32 fixed;

	if (fixed_buffer_size(call->helper, call->def, reg, &fixed))
		return value_constant(fixed);
	size.reg = helper_size_register(call->helper, reg);
	read_closely(proof, state, size.reg);
	size.value = read_number(proof, state, size.reg, VERB_PASSES);
	check_size(proof, &size);
	return *size.value;
}

static void write_to_stack(struct proof *proof, struct state *state, struct call *call, u32 reg,
			   const struct range *size)
{
	const struct value *pointer = &state_frame(state)->at[reg];
	const struct range *offset = &pointer->scalar.wide;
	struct frame *frame = state->frames[pointer->index];
	/* The check may have found that the largest offset and size never go together. */
	const s64 checked =
		call->facts->args[reg - 1].end + (s64)pointer->index * proof->facts->frame_stride;
	const s64 end = MIN(MIN(checked, 0), offset->smax + size->smax);

	call->facts->most_unfilled =
		MAX(call->facts->most_unfilled, MAX_FRAME_SIZE - (u32)size->umin);
	stack_clobber(proof, frame, (s32)offset->smin, (s32)end, false);
	if (call->helper->args[reg - 1] == ARG_FILL)
		stack_clobber(proof, frame, (s32)MIN(offset->smax, 0),
			      (s32)MIN(offset->smin + size->smin, end), true);
}

static void pass_buffer(struct proof *proof, struct state *state, struct call *call, u32 reg)
{
	const enum helper_arg arg = call->helper->args[reg - 1];
	const struct value size = buffer_size(proof, state, call, reg);
	const struct access access = {
		.reg = reg,
		.size = &size,
		.reads = arg_traits(arg) & ARG_READS,
		.writes = arg_traits(arg) & ARG_WRITES,
		.helper = call->helper,
		.may_have_guard = true,
	};
	const struct value *pointer = read_register(proof, state, reg);
	const u64 most = size.scalar.wide.umax;

	if (arg_traits(arg) & ARG_MAY_BE_NULL && value_is_zero(pointer) && value_is_zero(&size))
		return;
	if (arg == ARG_VALUE && call->def && !call->map.index && call->def->refs.count)
		pass_record(proof, state, call->helper, reg, call->def);
	else
		step_access(proof, state, &access, &call->facts->args[reg - 1]);
	call->bytes += most;
	if (!(call->helper->flags & HELPER_PAYS_FOR_BUFFERS))
		call->charged_bytes +=
			pointer->kind == VALUE_PACKET ? MIN(most, USUAL_BYTES) : most;
	if (access.writes && pointer->kind == VALUE_STACK)
		write_to_stack(proof, state, call, reg, &size.scalar.wide);
}

static struct argument *read_argument(struct proof *proof, struct state *state,
				      struct argument *argument)
{
	argument->value = read_register(proof, state, argument->reg);
	return argument;
}

static void pass_argument(struct proof *proof, struct state *state, struct call *call, u32 reg)
{
	struct argument argument = { .helper = call->helper, .reg = reg };

	switch (call->helper->args[reg - 1]) {
	case ARG_NUMBER:
		read_number(proof, state, reg, VERB_PASSES);
		break;
	case ARG_CONTEXT:
		check_context_argument(proof, read_argument(proof, state, &argument));
		break;
	case ARG_MAP:
		pass_map(proof, call, read_argument(proof, state, &argument));
		break;
	case ARG_KEY:
	case ARG_VALUE:
	case ARG_VALUE_OUT:
	case ARG_READ:
	case ARG_READ_OR_NULL:
	case ARG_FILL:
	case ARG_UPDATE:
	case ARG_UPDATE_OR_NULL:
	case ARG_NEW_DYNPTR:
		pass_buffer(proof, state, call, reg);
		break;
	case ARG_CONSTANT_SIZE:
		call->bytes = check_constant_size(proof, read_argument(proof, state, &argument));
		/* A ring clears what it reserves; a slice of the heap is only pointed at. */
		call->charged_bytes = call->def ? call->bytes : 0;
		break;
	case ARG_POINTER:
		check_pointer_argument(proof, read_argument(proof, state, &argument));
		call->held_in = argument.value->index;
		if (call->helper->flags & HELPER_RELEASES)
			drop_resource(proof, state, argument.value->index);
		break;
	case ARG_LOCK:
		step_lock(proof, state, read_argument(proof, state, &argument));
		break;
	case ARG_UNLOCK:
		step_unlock(proof, state, read_argument(proof, state, &argument));
		break;
	case ARG_CALLBACK:
		check_callback(proof, read_argument(proof, state, &argument));
		call->has_callback = true;
		break;
	case ARG_CALLBACK_DATA:
		read_register(proof, state, reg);
		break;
	case ARG_TAGGED:
	case ARG_CLASS:
	case ARG_ARRAY:
	case ARG_BYTES:
		check_heap_argument(proof, read_argument(proof, state, &argument));
		break;
	case ARG_STRING:
		pass_string(proof, state, read_argument(proof, state, &argument));
		break;
	case ARG_TIMER:
		check_timer(proof, read_argument(proof, state, &argument));
		call->timer = argument.value;
		break;
	case ARG_TIMER_CALLBACK:
		check_timer_callback(proof, &state_frame(state)->at[1],
				     read_argument(proof, state, &argument));
		break;
	case ARG_ITERATOR:
		pass_iterator(proof, state, read_argument(proof, state, &argument));
		break;
	case ARG_DYNPTR:
		call->dynptr = check_dynptr(proof, state, read_argument(proof, state, &argument));
		if (call->helper->flags & HELPER_RELEASES)
			drop_resource(proof, state, call->dynptr.index);
		break;
	case ARG_PROBED:
	case ARG_IGNORED:
	case ARG_NONE:
	case ARG_SIZE:
	case ARG_SIZE_OR_ZERO:
	case ARG_FORMATTED:
		break;
	}
}

/* An array has every element, so a key that is proved in range cannot miss. */
static bool always_finds(struct proof *proof, const struct state *state, const struct call *call)
{
	const struct map_def *def = call->def;
	struct value key;

	if (call->helper->form != FORM_LOOKUP || call->map.index || def->key_size != sizeof(u32) ||
	    !map_def_is_array(def))
		return false;
	key = peek(proof, state, &state_frame(state)->at[2], 0, sizeof(u32));
	return value_is_number(&key) && key.scalar.wide.umax < def->max_entries;
}

static struct value lookup_result(struct proof *proof, const struct state *state,
				  const struct call *call)
{
	struct value found = value_pointer(VALUE_ELEMENT, call->map.target, call->map.index);

	if (map_def_holds_maps(call->def)) {
		if (call->map.index || !call->def->inner)
			REFUSE(proof, UNKNOWN_INNER_MAPS, .map = call->def);
		found = value_pointer(VALUE_MAP, call->map.target, 1);
	}
	found.object = new_name(proof);
	found.may_be_null = !always_finds(proof, state, call);
	found.site = proof->pc;
	return found;
}

static struct value pointer_result(struct proof *proof, struct state *state,
				   const struct call *call)
{
	const enum value_kind kind = call->helper->gives;
	struct value pointer = new_pointer(proof, kind, value_kinds[kind].size ?: (u32)call->bytes);

	if (helper_register(call->helper, ARG_DYNPTR))
		pointer.index = call->dynptr.index;
	if (call->helper->flags & HELPER_CASTS)
		pointer.index = call->held_in;
	if (call->helper->flags & HELPER_ACQUIRES)
		acquire(proof, state, &pointer);
	return pointer;
}

static struct value helper_result(struct proof *proof, struct state *state, const struct call *call)
{
	const struct helper *helper = call->helper;

	if (helper_register(helper, ARG_NEW_DYNPTR))
		step_new_dynptr(proof, state, helper, &call->dynptr);
	if (helper->form == FORM_START_COUNT)
		step_start_count(proof, state);
	if (helper->form == FORM_COUNT_ON)
		return step_count(proof, state);
	if (helper->form == FORM_SLEEP)
		return step_sleep(proof, state);
	if (helper->form == FORM_HEAP)
		return step_heap_call(proof, state, helper, (u32)call->bytes);
	if (helper->result == RESULT_DESTINATION)
		return step_written_bytes(proof, state);
	if (helper->result == RESULT_VALUE_OR_NULL && call->def)
		return lookup_result(proof, state, call);
	if (helper->result == RESULT_POINTER_OR_NULL)
		return pointer_result(proof, state, call);
	if (helper->form == FORM_CPU)
		return value_number(scalar_between(0, MAX(proof->verifier->options->cpus, 1) - 1));
	return number_result(helper);
}

static void record_helper(struct proof *proof, const struct call *call)
{
	const u32 flags = call->helper->flags;
	struct facts *facts = proof->facts;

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
	check_tail_call(proof, state);
	may_leave_frame(proof, state, scalar_any(64), true);
}

bool step_helper_call(struct proof *proof, struct state *state)
{
	struct call call = { .helper = find_helper(proof, state), .facts = current_call(proof) };
	struct value result;

	if (frame_has(state->frames[0], PLACE_LOCK) && !helper_register(call.helper, ARG_UNLOCK))
		refuse_if_held(proof, state, VERB_CALLS_HELPER);
	if (call.helper->args[0] == ARG_MAP)
		call.helper = suit_to_map(proof, state, call.helper);
	if (call.helper->form == FORM_PRINT_LIST || call.helper->form == FORM_FORMAT)
		call.helper = choose_list_form(proof, state, call.helper);
	if (call.helper->form == FORM_PROBE || call.helper->form == FORM_PROBE_STRING)
		pass_probed(proof, state, call.helper);
	/* A copy's source is checked before its destination, which may overlap it, is overwritten.
	 */
	for (u32 reg = 1; reg <= ARG_COUNT; reg++)
		pass_argument(proof, state, &call,
			      call.helper->result == RESULT_DESTINATION ? ARG_COUNT + 1 - reg :
									  reg);
	call.helper = pass_printed(proof, state, call.helper);
	check_whole_call(proof, call.helper, call.bytes);
	record_helper(proof, &call);
	spend(proof, 2);
	if (call.has_callback)
		return false;
	if (call.helper->form == FORM_TAIL_CALL)
		step_tail_call(proof, state);
	else if (call.helper->flags & HELPER_MOVES_PACKET)
		state_move_packet(proof, state);
	result = helper_result(proof, state, &call);
	finish_call(proof, state, call.helper->result == RESULT_NONE ? NULL : &result);
	if (unlikely(proof->guarding))
		track_helper(proof, state);
	return true;
}
