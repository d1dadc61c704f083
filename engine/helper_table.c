#include "engine/helper_table.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

static bool is_buffer(u8 kind)
{
	return kind == KELP_ARG_IN || kind == KELP_ARG_OUT;
}

static bool is_well_formed(const u8 kinds[KELP_HELPER_ARGS])
{
	u8 before = KELP_ARG_NUMBER;

	for (u32 i = 0; i < KELP_HELPER_ARGS; before = kinds[i++])
		if (kinds[i] > KELP_ARG_SIZE || (kinds[i] && !before) ||
		    is_buffer(before) != (kinds[i] == KELP_ARG_SIZE))
			return false;
	return !is_buffer(before);
}

static int check_helper(const struct kelp_helper *helpers, u32 index, struct kelp_error *error)
{
	const struct kelp_helper *helper = helpers ? &helpers[index] : NULL;

	if (!helper || !helper->name || !helper->function)
		return error_input(error, "helper %u needs a name and a function", index);
	if (!is_well_formed(helper->args))
		return error_input(
			error,
			"helper %s: its arguments must be numbers, and buffers that are each followed by a size",
			helper->name);
	for (u32 i = 0; i < index; i++)
		if (!strcmp(helpers[i].name, helper->name))
			return error_input(error, "there are two helpers called %s", helper->name);
	return 0;
}

int helper_table_create(const struct kelp_options *options, struct helper_table **table,
			struct kelp_error *error)
{
	const u32 count = options->helper_count;

	if (count > KELP_MAX_HELPERS)
		return error_limit(error, "a host may have up to %d helpers", KELP_MAX_HELPERS);
	for (u32 i = 0; i < count; i++)
		if (check_helper(options->helpers, i, error))
			return -EINVAL;
	if (!count)
		return 0;
	*table = calloc(1, sizeof(**table));
	if (!*table)
		return error_no_memory(error);
	(*table)->count = count;
	memcpy((*table)->at, options->helpers, count * sizeof(*options->helpers));
	return 0;
}

bool helper_table_answer(struct helper_table *table)
{
	struct host_call *call = &table->message;
	union kelp_arg args[KELP_HELPER_ARGS];
	const struct kelp_helper *helper;
	u64 used = 0;

	if (call->helper >= table->count)
		return false;
	helper = &table->at[call->helper];
	for (u32 i = 0; i < KELP_HELPER_ARGS; i++)
		args[i].number = call->args[i];
	for (u32 i = 1; i < KELP_HELPER_ARGS; i++) {
		const u64 size = call->args[i];

		if (helper->args[i] != KELP_ARG_SIZE)
			continue;
		if (size > KELP_MAX_HELPER_BYTES || used + size > call->size)
			return false;
		args[i - 1].out = call->bytes + used;
		if (helper->args[i - 1] == KELP_ARG_OUT)
			memset(args[i - 1].out, 0, size);
		used += host_buffer_space(size);
	}
	call->result = helper->function(helper->context, args);
	return true;
}

static void answer_own_engine(void *table)
{
	helper_table_answer(table);
}

struct host_line helper_table_line(struct helper_table *table)
{
	return (struct host_line){ .message = &table->message,
				   .ring = answer_own_engine,
				   .owner = table };
}
