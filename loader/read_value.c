/* Objects and lists. While a struct or union is read, its scratch marks the bits given so far. */
#include <stdlib.h>
#include <string.h>

#include "loader/read_value.h"

/* A union that was given in part is left as it is: the rest of it is zero. */
static void keep_defaults(const struct shape *shape, const u8 *given, u8 *bytes, const u8 *defaults)
{
	for (u32 i = 0; shape->kind == SHAPE_STRUCT && i < shape->count; i++) {
		const struct shape *member = &shape->parts[i];

		if (shape_is_zero(member, given + member->offset))
			shape_copy(member, bytes + member->offset, defaults + member->offset);
		else if (!member->name)
			keep_defaults(member, given, bytes, defaults);
	}
}

static bool read_padding(struct json_reader *reader, const struct shape *shape, u8 *bytes)
{
	struct shape padding = { .label = PADDING_NAME, .size = shape->size, .is_settled = true };
	u8 *bits = calloc(shape->size, 1);

	if (!bits)
		return json_fail_memory(reader);
	read_value(reader, &padding, bits, NULL);
	for (u32 i = 0; i < shape->size; i++) {
		if (bits[i] & shape->scratch[i])
			json_fail(reader,
				  PADDING_NAME " sets bits of byte %u that are already given", i);
		bytes[i] |= bits[i];
		shape->scratch[i] |= bits[i];
	}
	free(bits);
	return !reader->failed;
}

static bool read_member(struct json_reader *reader, const struct shape *shape, u8 *bytes,
			const u8 *defaults)
{
	struct shape *member = shape_member(shape, reader->scalar, reader->scalar_len);

	if (!member && json_scalar_is(reader, PADDING_NAME))
		return read_padding(reader, shape, bytes);
	if (!member) {
		json_fail(reader, "%s has no member \"%.80s\"", shape->label, reader->scalar);
		shape_offer_members(shape, &reader->error);
		return false;
	}
	if (!shape_is_zero(member, shape->scratch + member->offset))
		return json_fail(reader, "%s is given twice, or with another member of its union",
				 member->name);
	shape_fill(member, shape->scratch + member->offset, true);
	return read_value(reader, member, bytes + member->offset,
			  defaults ? defaults + member->offset : NULL);
}

static bool read_members(struct json_reader *reader, const struct shape *shape, u8 *bytes,
			 const u8 *defaults)
{
	const char *start = reader->token;

	memset(shape->scratch, 0, shape->size);
	json_enter(reader);
	while (json_next_member(reader))
		read_member(reader, shape, bytes, defaults);
	if (defaults)
		keep_defaults(shape, shape->scratch, bytes, defaults);
	/* Zero would be a poor default here: it matches everything. */
	if (shape->is_prefix && bytes_are_zero(shape->scratch, PREFIX_LENGTH_SIZE)) {
		reader->token = start;
		return json_fail(reader, "this key needs its prefix length, %s",
				 shape->parts->label);
	}
	return !reader->failed;
}

static bool read_elements(struct json_reader *reader, const struct shape *shape, u8 *bytes,
			  const u8 *defaults)
{
	json_enter(reader);
	for (u32 at = 0; json_next_item(reader); at += shape->parts->size) {
		if (at == shape->size)
			return json_fail(reader, "%s holds only %u elements", shape->label,
					 shape->count);
		read_value(reader, shape->parts, bytes + at, defaults ? defaults + at : NULL);
	}
	return !reader->failed;
}

bool read_value(struct json_reader *reader, struct shape *shape, u8 *bytes, const u8 *defaults)
{
	enum json_token token = json_peek(reader);

	if (reader->failed)
		return false;
	if (token == TOKEN_OBJECT && shape_has_members(shape))
		return read_members(reader, shape, bytes, defaults);
	if (token == TOKEN_LIST && shape->kind == SHAPE_ARRAY)
		return read_elements(reader, shape, bytes, defaults);
	if (token == TOKEN_OBJECT || token == TOKEN_LIST)
		return fail_wrong_form(reader, shape, token == TOKEN_LIST ? "a list" : "an object");
	return json_read_scalar(reader) && parse_scalar(reader, token, shape, bytes);
}
