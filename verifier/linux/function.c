/* Entering and leaving functions. Linux follows a call of a static one, but not of a global one. */
#include "verifier/linux/origin.h"
#include "verifier/linux/prototype.h"

void add_root(struct model *model, struct path_root root)
{
	struct function_notes *notes = &model->functions[root.function];

	if (!notes->is_root)
		vec_push(model->arena, &model->roots, root);
	notes->is_root = true;
	notes->is_timer |= root.kind == ROOT_TIMER;
}

static void start_frame(struct model *model, u32 function, const struct cell *arguments, u32 count)
{
	struct cell *registers = model_registers(model);

	model->at.frames[model->at.depth] = (struct model_frame){ .function = function,
								  .call_pc = model->at.pc,
								  .cell_count = REG_COUNT };
	memset(registers, 0, REG_COUNT * sizeof(*registers));
	memcpy(&registers[1], arguments, count * sizeof(*registers));
	registers[REG_FP] = cell_pointer(CELL_STACK, model->at.depth);
}

void enter_function(struct model *model, u32 pc, const struct cell *arguments, u32 count)
{
	/* review_chains() names this. */
	if (model->at.depth + 1 == LINUX_FRAMES) {
		model->has_ended = true;
		return;
	}
	model->at.depth++;
	start_frame(model, function_index(model->program, pc), arguments, count);
}

static struct cell any_argument(struct model *model, const struct parameter *parameter)
{
	switch (parameter->kind) {
	case PARAMETER_NUMBER:
		return cell_number(scalar_any(64));
	case PARAMETER_CONTEXT:
		return cell_pointer(CELL_CONTEXT, 0);
	case PARAMETER_MEMORY:
		return (struct cell){ .type = CELL_MEMORY,
				      .target = parameter->size,
				      .may_be_null = parameter->may_be_null,
				      .id = parameter->may_be_null ? ++model->last_id : 0 };
	default:
		return cell_pointer(CELL_KERNEL, 0);
	}
}

void describe_element(const struct model *model, struct cell map, struct cell arguments[3])
{
	arguments[0] = cell_pointer(CELL_MAP, map.target);
	arguments[1] = cell_pointer(CELL_MEMORY, cell_map(model, &map)->key_size);
	arguments[2] = cell_pointer(CELL_ELEMENT, map.target);
	arguments[0].is_inner = arguments[2].is_inner = map.is_inner;
}

void enter_root(struct model *model)
{
	const struct path_root *root = &model->root;
	const struct prototype *prototype = model->functions[root->function].prototype;
	struct cell arguments[ARG_COUNT] = { 0 };

	if (root->kind == ROOT_PROGRAM)
		arguments[0] = cell_pointer(CELL_CONTEXT, 0);
	if (root->kind == ROOT_TIMER)
		describe_element(model, root->element, arguments);
	for (u32 i = 0; root->kind == ROOT_GLOBAL && i < prototype->count; i++)
		arguments[i] = any_argument(model, &prototype->parameters[i]);
	/* Each root has a call site of its own, which keeps their checkpoints apart. */
	model->at = (struct position){ .pc = model->program->insns.count + root->function };
	start_frame(model, root->function, arguments, ARG_COUNT);
	model->at.pc = model->program->functions.at[root->function].start;
	model->has_ended = false;
}

/* By any call in it or below it, whether that can run or not. */
static bool may_move_packet(struct model *model, u32 index)
{
	const struct program *program = model->program;
	struct function_notes *notes = &model->functions[index];

	if (notes->is_scanned)
		return notes->moves_packet;
	notes->is_scanned = true;
	for_each_insn(pc, program, &program->functions.at[index]) {
		const struct insn insn = program->insns.at[pc];
		const struct helper *helper = object_helper_called_by(program->object, insn);

		if (helper)
			notes->moves_packet |= !!(helper->flags & HELPER_MOVES_PACKET);
		else if (insn_names_function(insn))
			notes->moves_packet |= may_move_packet(
				model, function_index(program, (u32)insn_target(insn, pc)));
	}
	return notes->moves_packet;
}

static void pass_memory(struct model *model, u32 reg, const struct parameter *parameter)
{
	struct cell *pointer = path_read(model, reg);

	if (cell_is_zero(pointer)) {
		need_bounds(model, pointer);
		return;
	}
	pointer->may_be_null &= !parameter->may_be_null;
	if (pointer->type == CELL_CONTEXT ||
	    (pointer->type == CELL_ELEMENT && cell_map(model, pointer)->is_constant))
		path_object(model, LIBERTY_PROTOTYPE,
			    "Linux wants memory that can be written in r%u of a global function",
			    reg);
	else
		follow_buffer(model, reg, parameter->size, true);
}

static void pass_argument(struct model *model, u32 reg, const struct parameter *parameter)
{
	if (parameter->kind == PARAMETER_CONTEXT)
		expect_context(model, reg);
	else if (parameter->kind == PARAMETER_MEMORY)
		pass_memory(model, reg, parameter);
	else if (path_read(model, reg)->type != CELL_NUMBER && parameter->kind == PARAMETER_NUMBER)
		path_object(model, LIBERTY_PROTOTYPE,
			    "passes a pointer in r%u to a global function that takes a number",
			    reg);
}

static void call_global(struct model *model, u32 index)
{
	const struct function *function = &model->program->functions.at[index];
	struct function_notes *notes = &model->functions[index];

	if (!notes->prototype)
		notes->prototype = read_prototype(model->review, function);
	if (notes->prototype->fault) {
		path_refuse(model, LIBERTY_PROTOTYPE,
			    "global function %s() %s, which Linux forbids", function->name,
			    notes->prototype->fault);
		return;
	}
	if (model->at.held.locks)
		path_object(model, LIBERTY_LOCKED_CALL,
			    "calls global function %s() under a lock, which Linux forbids",
			    function->name);
	for (u32 i = 0; i < notes->prototype->count; i++)
		pass_argument(model, i + 1, &notes->prototype->parameters[i]);
	if (may_move_packet(model, index))
		path_forget_packet(model);
	add_root(model, (struct path_root){ .kind = ROOT_GLOBAL, .function = index });
	path_return(model, cell_number(scalar_any(64)));
}

void follow_call(struct model *model)
{
	const u32 target = (u32)insn_target(model_insn(model), model->at.pc);
	const u32 index = function_index(model->program, target);
	struct cell arguments[ARG_COUNT];

	if (model->program->functions.at[index].is_global) {
		call_global(model, index);
		return;
	}
	memcpy(arguments, &model_registers(model)[1], sizeof(arguments));
	path_return(model, (struct cell){ 0 });
	enter_function(model, target, arguments, ARG_COUNT);
	model->next_pc = target;
}

void expect_nothing_held(struct model *model, const char *action)
{
	const struct holdings *held = &model->at.held;
	const char *what = held->references	  ? "an iterator or a reference is not released" :
			   held->locks		  ? "a lock is held" :
			   held->rcu_locks	  ? "the RCU read lock is held" :
			   held->preemption_locks ? "preemption is disabled" :
						    NULL;

	if (what)
		path_object(model, LIBERTY_UNBALANCED, "%s while, to Linux, %s", action, what);
}

static void expect_result(struct model *model, s64 most)
{
	const struct cell *result = path_read(model, 0);

	need_bounds(model, result);
	if (result->type != CELL_NUMBER || !scalar_within(&result->scalar, 0, most))
		path_object(model, LIBERTY_CALLBACK_RESULT,
			    "Linux must know that this callback returns %s", most ? "0 or 1" : "0");
}

static void leave_root(struct model *model)
{
	if (model->root.kind == ROOT_TIMER)
		expect_result(model, 0);
	else if (path_read(model, 0)->type != CELL_NUMBER && model->root.kind == ROOT_GLOBAL)
		path_object(model, LIBERTY_PROTOTYPE,
			    "a global function returns a pointer, which Linux forbids");
	expect_nothing_held(model, "ends");
	model->has_ended = true;
}

void follow_exit(struct model *model)
{
	const struct model_frame frame = model->at.frames[model->at.depth];
	const struct cell result = model_registers(model)[0];

	if (!model->at.depth) {
		leave_root(model);
		return;
	}
	if (result.type == CELL_STACK)
		path_refuse(model, LIBERTY_STACK_POINTER,
			    "returns with a pointer to the stack in r0, which Linux forbids");
	if (frame.is_callback)
		expect_result(model, 1);
	model->at.depth--;
	/* The helper is called again, and may then make another round. */
	model->next_pc = frame.call_pc + !frame.is_callback;
	if (frame.is_callback)
		path_widen(model, frame.call_pc);
	else
		model_registers(model)[0] = result;
}
