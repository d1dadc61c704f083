/* What a call of a helper or a kernel function does, as Linux follows it. */
#include "bytecode/abi/externs.h"
#include "bytecode/abi/map_kinds.h"
#include "verifier/linux/helper_rules.h"
#include "verifier/linux/origin.h"

enum { MAX_ERRNO = 4095 };

static struct cell or_null(struct cell pointer)
{
	pointer.may_be_null = true;
	return pointer;
}

/* Linux knows that an array has an element for a constant key. */
static bool is_sure_to_find(struct model *model, const struct helper *helper,
			    const struct map_def *def)
{
	const struct cell *pointer = &model_registers(model)[2];
	struct cell key;

	if (helper->form != FORM_LOOKUP || !map_def_is_array(def) || def->key_size != sizeof(u32) ||
	    pointer->type != CELL_STACK || !scalar_is(&pointer->scalar, 0) ||
	    pointer->offset % sizeof(u32) ||
	    slot_at(model, pointer, pointer->offset)->type > CELL_NUMBER)
		return false;
	key = slots_load(model, pointer, pointer->offset, sizeof(u32));
	if (!cell_is_constant(&key))
		return false;
	need_bounds(model, &key);
	return !def->max_entries || key.scalar.bits.ones < def->max_entries;
}

static struct cell look_up(struct model *model, const struct helper *helper)
{
	const struct cell *map = &model_registers(model)[1];
	const struct map_def *def = cell_map(model, map);
	struct cell found = cell_pointer(CELL_ELEMENT, map->target);

	found.is_inner = map->is_inner;
	if (map_def_holds_maps(def)) {
		found.type = CELL_MAP;
		found.is_inner = true;
		model->has_ended |= map->is_inner || !def->inner;
	}
	return is_sure_to_find(model, helper, def) ? found : or_null(found);
}

static struct cell lend(struct model *model, const struct helper *helper)
{
	const u32 size_reg = helper_register(helper, ARG_CONSTANT_SIZE);
	const bool is_socket = helper->gives == VALUE_ANY_SOCKET || helper->gives == VALUE_SOCKET ||
			       helper->gives == VALUE_TCP_SOCKET;
	struct cell lent = cell_pointer(is_socket ? CELL_SOCKET : CELL_KERNEL, 0);

	if (size_reg)
		lent = cell_pointer(CELL_MEMORY,
				    (u32)model_registers(model)[size_reg].scalar.bits.ones);
	lent.is_acquired = helper->flags & HELPER_ACQUIRES;
	return or_null(lent);
}

static struct cell result_of(struct model *model, const struct helper *helper)
{
	if (helper->result == RESULT_NONE)
		return (struct cell){ 0 };
	if (helper->result == RESULT_VALUE_OR_NULL)
		return look_up(model, helper);
	if (helper->result == RESULT_POINTER_OR_NULL)
		return lend(model, helper);
	/* The bound is the machine's, so take that of the smallest that has several. */
	if (helper->form == FORM_CPU)
		return cell_number(scalar_between(0, 1));
	if (helper->form == FORM_PROBE_STRING)
		return cell_number(
			scalar_between(-MAX_ERRNO, model_registers(model)[2].scalar.wide.smax));
	return cell_number(scalar_any(64));
}

static void give_back(struct model *model, const struct helper *helper, u32 *count)
{
	if (*count)
		--*count;
	else
		path_refuse(model, LIBERTY_UNBALANCED,
			    "calls bpf_%s() where, to Linux, there is nothing to end",
			    helper->name);
}

static void update_holdings(struct model *model, const struct helper *helper)
{
	struct holdings *held = &model->at.held;

	if (helper->flags & HELPER_RELEASES)
		give_back(model, helper, &held->references);
	if (helper_register(helper, ARG_UNLOCK))
		give_back(model, helper, &held->locks);
	if (helper->id == EXTERN_RCU_READ_UNLOCK)
		give_back(model, helper, &held->rcu_locks);
	if (helper->id == EXTERN_PREEMPT_ENABLE)
		give_back(model, helper, &held->preemption_locks);
	if (helper->id == EXTERN_RCU_READ_LOCK && held->rcu_locks++)
		path_refuse(model, LIBERTY_UNBALANCED, "Linux 6.18 cannot nest RCU read locks");
	held->references += !!(helper->flags & HELPER_ACQUIRES);
	held->locks += !!(helper->flags & HELPER_LOCKS);
	held->preemption_locks += helper->id == EXTERN_PREEMPT_DISABLE;
}

/* NULL if the path ends. */
static struct cell *expect_iterator(struct model *model, const struct helper *helper)
{
	const struct cell *pointer = path_read(model, 1);
	struct cell *slot;

	if (pointer->type != CELL_STACK || !scalar_is_constant(&pointer->scalar))
		path_refuse(model, LIBERTY_ARGUMENT, "Linux keeps iterators only on the stack");
	follow_buffer(model, 1, LINUX_SLOT, false);
	if (model->has_ended)
		return NULL;
	slot = slot_at(model, pointer, pointer->offset + pointer->scalar.wide.smin);
	if ((slot->type == CELL_ITERATOR) == (helper->form == FORM_START_COUNT))
		path_refuse(model, LIBERTY_UNBALANCED, "calls bpf_%s() on an iterator that %s",
			    helper->name,
			    slot->type == CELL_ITERATOR ? "was not destroyed" : "was not started");
	return model->has_ended ? NULL : slot;
}

static void follow_iterator(struct model *model, const struct helper *helper)
{
	struct cell *slot = expect_iterator(model, helper);

	if (!slot)
		return;
	if (helper->form == FORM_START_COUNT) {
		*slot = cell_pointer(CELL_ITERATOR, 0);
		model->at.held.references++;
	} else if (helper->form == FORM_END_COUNT) {
		*slot = (struct cell){ 0 };
		give_back(model, helper, &model->at.held.references);
	} else if (!slot->target) {
		struct snapshot *fork = path_save(model);

		model->at.turns++;
		path_return(model, cell_pointer(CELL_MEMORY, sizeof(s32)));
		path_widen(model, model->at.pc);
		path_postpone(model, fork, model->next_pc);
		slot->target = 1;
	}
	path_return(model, helper->form == FORM_COUNT_ON ? cell_number(scalar_constant(0)) :
							   result_of(model, helper));
}

/* The path itself goes on as if the helper made no further round. */
static void postpone_callback(struct model *model, const struct helper *helper)
{
	const struct cell *registers = model_registers(model);
	u32 *rounds = &model->at.frames[model->at.depth].callbacks;
	struct cell arguments[4] = { cell_number(scalar_any(64)), registers[3] };

	if (helper->form == FORM_WALK) {
		describe_element(model, registers[1], arguments);
		arguments[3] = registers[3];
	}
	need_bounds(model, &registers[1]);
	if (helper->form == FORM_WALK || *rounds < registers[1].scalar.wide.umax) {
		struct snapshot *fork = path_save(model);

		++*rounds;
		model->at.turns++;
		enter_function(model, registers[2].target, arguments, ARRAY_SIZE(arguments));
		model->at.frames[model->at.depth].is_callback = true;
		path_postpone(model, fork, registers[2].target);
	}
	*rounds = 0;
}

static void take_effect(struct model *model, const struct helper *helper)
{
	const struct cell *registers = model_registers(model);

	if (helper_register(helper, ARG_CALLBACK))
		postpone_callback(model, helper);
	if (helper_register(helper, ARG_TIMER_CALLBACK))
		add_root(model,
			 (struct path_root){ ROOT_TIMER,
					     function_index(model->program, registers[2].target),
					     registers[1] });
	if (helper->form == FORM_TAIL_CALL) {
		expect_nothing_held(model, "makes a tail call");
		if (cell_is_constant(&registers[3]))
			need_bounds(model, &registers[3]);
	}
	update_holdings(model, helper);
	path_return(model, result_of(model, helper));
	if (helper->flags & HELPER_MOVES_PACKET)
		path_forget_packet(model);
}

void follow_helper(struct model *model)
{
	const struct object *object = model->program->object;
	const struct helper *helper = object_helper_called_by(object, model_insn(model));
	const struct cell *first = &model_registers(model)[1];

	/* review_shape() has named those that Linux lacks. Of those that kelp lacks, who knows? */
	if (!helper || !linux_has(helper)) {
		model->has_ended = true;
		return;
	}
	if (helper_rules(helper) & RULE_GPL && !licence_is_gpl(object))
		path_object(model, LIBERTY_LICENCE,
			    "calls bpf_%s(), which Linux keeps for programs under the GPL",
			    helper->name);
	if (helper->form == FORM_START_COUNT || helper->form == FORM_COUNT_ON ||
	    helper->form == FORM_END_COUNT) {
		follow_iterator(model, helper);
		return;
	}
	if (first->type == CELL_MAP)
		helper = helper_for_map(helper, cell_map(model, first)->kind);
	follow_arguments(model, helper);
	if (!model->has_ended)
		take_effect(model, helper);
}
