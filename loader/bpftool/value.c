/*
 * bpftool shows memory as this machine reads it. So, unlike in kelp's files, a __be32 is not
 * swapped, a signed bitfield has no sign, and every member of a union is given.
 */
#include <ctype.h>

#include "loader/bpftool/forms.h"
#include "shapes/literal.h"

#define NULL_POINTER "(nil)"

static bool read_typed(struct json_reader *reader, const struct shape *shape, u8 *bytes);

bool value_is_bytes(struct json_reader *reader)
{
	const char *at;

	if (json_peek(reader) != TOKEN_LIST)
		return false;
	for (at = reader->next + 1; isspace((u8)*at);)
		at++;
	return starts_with(at, "\"0x");
}

static bool fail_form(struct json_reader *reader, const struct shape *shape)
{
	return json_fail(reader, "this is not what bpftool prints for %s%s", shape->label,
			 shape->kind == SHAPE_OPAQUE ? ", whose type is unknown; dump it with -j" :
						       "");
}

static bool read_bytes(struct json_reader *reader, const struct shape *shape, u8 *bytes)
{
	const char *start = reader->token;
	struct integer byte;
	size_t count = 0;

	json_enter(reader);
	for (; json_next_item(reader) && json_read_scalar(reader); count++) {
		if (!literal_integer(reader->scalar, &byte) || byte.is_negative ||
		    byte.magnitude > UINT8_MAX)
			return json_fail(reader, "expected a byte, such as \"0x0a\"");
		if (count < shape->size)
			bytes[count] = (u8)byte.magnitude;
	}
	if (count == shape->size || reader->failed)
		return !reader->failed;
	reader->token = start;
	return json_fail(reader, "%s takes %u bytes, not %zu", shape->label, shape->size, count);
}

static bool store_number(struct json_reader *reader, const struct shape *shape, u8 *bytes)
{
	const u64 bits = shape_bits(shape);
	struct integer number;

	if (shape->size > sizeof(u128) || !literal_integer(reader->scalar, &number))
		return fail_form(reader, shape);
	if (number.magnitude >> 1 >> (bits - 1))
		return json_fail(reader, "%s has no room for %.80s", shape->label, reader->scalar);
	shape_store(shape, bytes, number.is_negative ? -number.magnitude : number.magnitude);
	return true;
}

static bool store_scalar(struct json_reader *reader, bool is_string, const struct shape *shape,
			 u8 *bytes)
{
	const bool is_text = shape->kind == SHAPE_ARRAY ?
				     shape->parts->size == 1 :
				     shape->size == 1 && reader->scalar_len == 1;

	for (u32 i = 0; shape->kind == SHAPE_ENUM && i < shape->count; i++) {
		if (json_scalar_is(reader, shape->enumerators[i].name)) {
			shape_store(shape, bytes, shape->enumerators[i].value);
			return true;
		}
	}
	if (is_string && is_text && !shape->width && reader->scalar_len <= shape->size) {
		memcpy(bytes, reader->scalar, reader->scalar_len);
		return true;
	}
	if (shape->kind == SHAPE_BOOL && json_scalar_is(reader, "true")) {
		/* Another member of a union may have told more. */
		shape_store(shape, bytes, shape_load(shape, bytes) ?: 1);
		return true;
	}
	if (shape->kind == SHAPE_BOOL && json_scalar_is(reader, "false"))
		return true;
	if (shape->kind == SHAPE_ARRAY || shape->kind == SHAPE_FLOAT || shape_has_members(shape))
		return fail_form(reader, shape);
	return store_number(reader, shape, bytes);
}

/* An anonymous member has the name "", so it is the next of its kind from @*unseen on. */
static const struct shape *find_member(const struct json_reader *reader, const struct shape *group,
				       const struct shape **unseen)
{
	if (reader->scalar_len)
		return shape_member(group, reader->scalar, reader->scalar_len);
	while (*unseen < group->parts + group->count)
		if (!(*unseen)++->name)
			return *unseen - 1;
	return NULL;
}

static bool read_members(struct json_reader *reader, const struct shape *group, u8 *bytes)
{
	const struct shape *unseen = group->parts;

	json_enter(reader);
	while (json_next_member(reader)) {
		const struct shape *member = find_member(reader, group, &unseen);

		if (!member)
			return json_fail(reader, "%s has no member \"%.80s\"", group->label,
					 reader->scalar);
		if (member->name)
			read_typed(reader, member, bytes + member->offset);
		else if (json_peek(reader) == TOKEN_OBJECT && shape_has_members(member))
			read_members(reader, member, bytes);
		else
			fail_form(reader, member);
	}
	return !reader->failed;
}

static bool read_elements(struct json_reader *reader, const struct shape *shape, u8 *bytes)
{
	u32 count = 0;

	json_enter(reader);
	for (; count < shape->count && json_next_item(reader); count++)
		read_typed(reader, shape->parts, bytes + (size_t)count * shape->parts->size);
	if (count < shape->count || json_next_item(reader))
		return json_fail(reader, "%s has %u elements", shape->label, shape->count);
	return !reader->failed;
}

static bool read_typed(struct json_reader *reader, const struct shape *shape, u8 *bytes)
{
	const enum json_token token = json_peek(reader);

	if (token == TOKEN_OBJECT && shape_has_members(shape))
		return read_members(reader, shape, bytes);
	if (token == TOKEN_LIST && shape->kind == SHAPE_ARRAY)
		return read_elements(reader, shape, bytes);
	if (token == TOKEN_OBJECT || token == TOKEN_LIST)
		return fail_form(reader, shape);
	if (starts_with(reader->next, NULL_POINTER)) {
		reader->next += strlen(NULL_POINTER);
		reader->after_value = true;
		return true;
	}
	return json_read_scalar(reader) &&
	       store_scalar(reader, token == TOKEN_STRING, shape, bytes);
}

bool value_read_dumped(struct json_reader *reader, const struct shape *shape, u8 *bytes)
{
	return (value_is_bytes(reader) ? read_bytes : read_typed)(reader, shape, bytes);
}
