/* A helper's arguments as Linux checks them, by the helper's row. */
#include "verifier/linux/helper_rules.h"
#include "verifier/linux/origin.h"

/* The most that the size in @reg may be. */
static u32 expect_size(struct model *model, const struct helper *helper, u32 reg)
{
	const struct cell *size = path_read(model, reg);
	const enum helper_arg arg = helper->args[reg - 1];

	need_bounds(model, size);
	if (size->type != CELL_NUMBER ||
	    (size->scalar.wide.umax >= LINUX_MAX_OFFSET && arg != ARG_CONSTANT_SIZE))
		path_refuse(model, LIBERTY_SIZE, "Linux has no bound on the size for bpf_%s()",
			    helper->name);
	else if (arg == ARG_CONSTANT_SIZE && !cell_is_constant(size))
		path_refuse(model, LIBERTY_SIZE, "Linux needs a constant size for bpf_%s()",
			    helper->name);
	else if (!size->scalar.wide.umin &&
		 (arg == ARG_SIZE || helper_rules(helper) & RULE_NO_ZERO_SIZE))
		path_object(model, LIBERTY_ZERO_SIZE,
			    "Linux must know that the size for bpf_%s() is not 0", helper->name);
	return model->has_ended ? 0 : (u32)size->scalar.wide.umax;
}

static u32 buffer_size(struct model *model, const struct helper *helper, u32 reg)
{
	const enum helper_arg arg = helper->args[reg - 1];
	const struct map_def *def;

	if (helper->sizes[reg - 1])
		return helper->sizes[reg - 1];
	if (!(arg_traits(arg) & ARG_SIZED_BY_MAP))
		return expect_size(model, helper, helper_size_register(helper, reg));
	def = cell_map(model, &model_registers(model)[helper_register(helper, ARG_MAP)]);
	return arg == ARG_KEY ? def->key_size : def->value_size;
}

static void pass_buffer(struct model *model, const struct helper *helper, u32 reg)
{
	const u32 traits = arg_traits(helper->args[reg - 1]);
	const struct cell *pointer = path_read(model, reg);
	const u32 bytes = buffer_size(model, helper, reg);

	if (cell_is_zero(pointer) && !bytes && traits & ARG_MAY_BE_NULL)
		need_bounds(model, pointer);
	else if (cell_is_in_packet(pointer) && !(helper_rules(helper) & RULE_TAKES_PACKET))
		path_object(model, LIBERTY_ARGUMENT,
			    "Linux's bpf_%s() takes no pointer into the packet", helper->name);
	else
		follow_buffer(model, reg, bytes, traits & ARG_WRITES);
}

static void expect_type(struct model *model, u32 reg, enum cell_type type, const char *noun)
{
	const struct cell *cell = path_read(model, reg);

	if (cell->may_be_null || cell_is_zero(cell))
		path_refuse(model, LIBERTY_NULL_POINTER, "to Linux, r%u may be NULL here", reg);
	else if (cell->type != type && (type != CELL_SOCKET || cell->type != CELL_KERNEL))
		path_refuse(model, LIBERTY_WRONG_KIND, "Linux does not take r%u for %s", reg, noun);
}

static void pass_callback_data(struct model *model, const struct helper *helper, u32 reg)
{
	const struct cell *data = path_read(model, reg);

	need_bounds(model, data);
	if (data->type != CELL_STACK && !cell_is_zero(data))
		path_object(model, LIBERTY_ARGUMENT,
			    "Linux's bpf_%s() passes on only NULL or a pointer into the stack",
			    helper->name);
}

/* Linux checks the buffer of a slice, which kelp does not use. */
static void pass_ignored(struct model *model, const struct helper *helper, u32 reg)
{
	const u32 size_reg = helper_register(helper, ARG_CONSTANT_SIZE);

	if (size_reg && !cell_is_zero(path_read(model, reg)))
		follow_buffer(model, reg, expect_size(model, helper, size_reg), false);
}

static void pass_argument(struct model *model, const struct helper *helper, u32 reg)
{
	switch (helper->args[reg - 1]) {
	case ARG_NONE:
	case ARG_FORMATTED:
		break;
	case ARG_CONTEXT:
		expect_context(model, reg);
		break;
	case ARG_MAP:
		expect_type(model, reg, CELL_MAP, "a map");
		break;
	case ARG_CALLBACK:
	case ARG_TIMER_CALLBACK:
		expect_type(model, reg, CELL_FUNCTION, "a function");
		break;
	case ARG_LOCK:
	case ARG_UNLOCK:
	case ARG_TIMER:
		expect_type(model, reg, CELL_ELEMENT, "a map's value");
		break;
	case ARG_POINTER:
		expect_type(model, reg,
			    helper->takes == VALUE_RESERVATION ? CELL_MEMORY : CELL_SOCKET,
			    value_kinds[helper->takes].noun);
		break;
	case ARG_CONSTANT_SIZE:
		expect_size(model, helper, reg);
		break;
	case ARG_CALLBACK_DATA:
		pass_callback_data(model, helper, reg);
		break;
	case ARG_IGNORED:
		pass_ignored(model, helper, reg);
		break;
	case ARG_NEW_DYNPTR:
		follow_buffer(model, reg, helper->sizes[reg - 1], true);
		break;
	case ARG_DYNPTR:
	case ARG_STRING:
		path_read(model, reg);
		break;
	default:
		if (arg_traits(helper->args[reg - 1]) & (ARG_READS | ARG_WRITES))
			pass_buffer(model, helper, reg);
		else
			path_read(model, reg);
	}
}

void follow_arguments(struct model *model, const struct helper *helper)
{
	for (u32 reg = 1; reg <= ARG_COUNT && !model->has_ended; reg++)
		pass_argument(model, helper, reg);
}
