/*
 * Strings and words. An address always stands for its bytes as they are in a
 * packet; a number is in the byte order of its type.
 */
#include <arpa/inet.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/characters.h"
#include "loader/read_value.h"
#include "shapes/literal.h"
#include "shapes/string_key.h"

static const char *address_choice(const struct shape *shape)
{
	if (shape_is_cidr(shape))
		return " or a prefix such as \"192.0.2.0/24\" or \"2001:db8::/32\"";
	if (notation_fits(NOTATION_IPV4, shape))
		return " or an IPv4 address";
	if (notation_fits(NOTATION_IPV6, shape))
		return " or an IPv6 address";
	return notation_fits(NOTATION_MAC, shape) ? " or a MAC address" : "";
}

bool fail_wrong_form(struct json_reader *reader, const struct shape *shape, const char *found)
{
	static const char *const forms[] = {
		[SHAPE_INTEGER] = "a whole number (decimal with no leading zero, or 0x hex)",
		[SHAPE_BOOL] = "true or false",
		[SHAPE_ENUM] = "a name or a number",
		[SHAPE_FLOAT] = "a finite number",
		[SHAPE_REFERENCE] = "only null, since a file cannot fill the heap",
		[SHAPE_ARRAY] = "a list",
		[SHAPE_STRUCT] = "an object",
		[SHAPE_UNION] = "an object with one member",
	};
	char form[64];

	if (shape->is_string)
		snprintf(form, sizeof(form), "a string in quotes");
	else if (shape_is_bytes(shape))
		snprintf(form, sizeof(form),
			 shape->is_char ? "text of up to %u bytes" : "%u bytes in hex",
			 shape->size);
	else
		snprintf(form, sizeof(form), "%s", forms[shape->kind]);
	json_fail(reader, "%s takes %s%s, not %s", shape->label, form,
		  shape->kind == SHAPE_ENUM ? "" : address_choice(shape), found);
	shape_offer_members(shape, &reader->error);
	for (u32 i = 0; shape->kind == SHAPE_ENUM && i < shape->count; i++)
		complaint_offer(&reader->error, shape->enumerators[i].name);
	return false;
}

static bool fail_scalar(struct json_reader *reader, const struct shape *shape)
{
	char found[96];

	snprintf(found, sizeof(found), *reader->token == '"' ? "\"%.80s\"" : "%.80s",
		 reader->scalar);
	return fail_wrong_form(reader, shape, found);
}

static bool remember(struct shape *shape, enum notation notation)
{
	if (!shape->is_settled)
		shape->notation = notation;
	shape->is_settled = true;
	return true;
}

static bool store_integer(struct json_reader *reader, const struct shape *shape, u8 *bytes,
			  struct integer integer)
{
	unsigned bits = shape_bits(shape);
	struct integer most = { ~(u128)0 >> (128 - bits) >> shape->is_signed, false };
	struct integer least = { shape->is_signed ? most.magnitude + 1 : 0, shape->is_signed };
	char least_text[INTEGER_TEXT_SIZE], most_text[INTEGER_TEXT_SIZE];

	if (integer.magnitude > (integer.is_negative ? least : most).magnitude)
		return json_fail(reader, "%s takes %s to %s, not %.80s", shape->label,
				 literal_format_integer(least, least_text),
				 literal_format_integer(most, most_text), reader->scalar);
	shape_store(shape, bytes, integer.is_negative ? -integer.magnitude : integer.magnitude);
	if (shape->is_big_endian)
		reverse_bytes(bytes, shape->size);
	return true;
}

/* The C type rules, but real programs often keep a packet's port in a plain __u16. */
static void note_port_order(struct json_reader *reader, struct shape *shape, u128 port)
{
	struct json_place place;

	if (!shape->may_be_port || shape->is_settled || port > UINT16_MAX || htons(port) == port)
		return;
	shape->may_be_port = false;
	place = json_locate(reader, reader->token);
	json_note(reader,
		  "%s:%zu:%zu: note: %s is a plain integer, so %u is stored in host order; write "
		  "\"htons(%u)\" if the program compares it with a packet's bytes",
		  reader->name, place.line, place.column, shape->label, (u16)port, (u16)port);
}

static bool parse_integer(struct json_reader *reader, struct shape *shape, u8 *bytes)
{
	struct integer integer;

	/* In quotes, "10.0" is more likely the start of an address. */
	if (!literal_integer(reader->scalar, &integer) &&
	    (*reader->token == '"' || !literal_whole_real(reader->scalar, &integer)))
		return fail_scalar(reader, shape);
	if (!store_integer(reader, shape, bytes, integer))
		return false;
	note_port_order(reader, shape, integer.magnitude);
	return true;
}

static bool parse_float(struct json_reader *reader, const struct shape *shape, u8 *bytes)
{
	char *end;
	float single = strtof(reader->scalar, &end);
	double wide = strtod(reader->scalar, &end);
	bool is_single = shape->size == sizeof(single);

	if (*end || end == reader->scalar || !isfinite(is_single ? single : wide))
		return fail_scalar(reader, shape);
	memcpy(bytes, is_single ? (const void *)&single : (const void *)&wide, shape->size);
	return true;
}

static bool parse_name(const struct json_reader *reader, const struct shape *shape, u8 *bytes)
{
	for (u32 i = 0; shape->kind == SHAPE_ENUM && i < shape->count; i++) {
		if (json_scalar_is(reader, shape->enumerators[i].name) &&
		    shape_holds(shape, shape->enumerators[i].value)) {
			shape_store(shape, bytes, shape->enumerators[i].value);
			return true;
		}
	}
	if (shape->kind == SHAPE_ENUM ||
	    !(json_scalar_is(reader, "true") || json_scalar_is(reader, "false")))
		return false;
	shape_store(shape, bytes, json_scalar_is(reader, "true"));
	if (shape->is_big_endian)
		reverse_bytes(bytes, shape->size);
	return true;
}

static bool parse_hex(struct json_reader *reader, const struct shape *shape, u8 *bytes,
		      const char *text)
{
	s64 count = literal_hex(text, bytes, shape->size);

	if (count < 0)
		return fail_scalar(reader, shape);
	if (count != shape->size)
		return json_fail(reader, "%s takes %u bytes, not %lld", shape->label, shape->size,
				 (long long)count);
	return true;
}

static bool parse_text(struct json_reader *reader, const struct shape *shape, u8 *bytes,
		       const char *text, size_t len)
{
	if (len > shape->size)
		return json_fail(reader, "%s holds %u bytes, and this text has %zu", shape->label,
				 shape->size, len);
	memcpy(bytes, text, len);
	return true;
}

static bool parse_swapped(struct json_reader *reader, const char *text, u8 *bytes, u32 size)
{
	struct integer integer;

	if (!literal_integer(text, &integer) || integer.is_negative ||
	    integer.magnitude >> 8 * size)
		return json_fail(reader, "%.5s() takes 0 to %llu, not \"%.80s\"", reader->scalar,
				 (unsigned long long)low_mask(8 * size), text);
	memcpy(bytes, &integer.magnitude, size);
	reverse_bytes(bytes, size);
	return true;
}

static bool parse_wrapped(struct json_reader *reader, enum notation wrapper, struct shape *shape,
			  u8 *bytes)
{
	char *inside = strchr(reader->scalar, '(') + 1;
	size_t len = reader->scalar + reader->scalar_len - 1 - inside;

	if (!notation_fits(wrapper, shape))
		return fail_scalar(reader, shape);
	inside[len] = '\0';
	if (wrapper == NOTATION_HEX)
		return parse_hex(reader, shape, bytes, inside);
	if (!shape->is_big_endian)
		remember(shape, wrapper);
	if (wrapper == NOTATION_TEXT)
		return parse_text(reader, shape, bytes, inside, len);
	return parse_swapped(reader, inside, bytes,
			     wrapper == NOTATION_HTONS ? sizeof(u16) : sizeof(u32));
}

/* An address, with or without a length, for a key that shape_is_cidr(). */
static bool parse_cidr(struct json_reader *reader, const struct shape *shape, u8 *bytes)
{
	u32 size = shape->size - PREFIX_LENGTH_SIZE, bits;
	int family = size == sizeof(struct in_addr) ? AF_INET : AF_INET6;
	char *slash = strchrnul(reader->scalar, '/'), text[INET6_ADDRSTRLEN];
	struct integer length = { .magnitude = (u128)8 * size };
	u8 *address = bytes + PREFIX_LENGTH_SIZE;

	snprintf(text, sizeof(text), "%.*s", (int)(slash - reader->scalar), reader->scalar);
	if (slash - reader->scalar >= INET6_ADDRSTRLEN || inet_pton(family, text, address) != 1)
		return json_fail(reader, "%s takes an %s prefix, not \"%.80s\"", shape->label,
				 family == AF_INET ? "IPv4" : "IPv6", reader->scalar);
	if (*slash && (!literal_integer(slash + 1, &length) || length.is_negative ||
		       length.magnitude > (u128)8 * size))
		return json_fail(reader, "a prefix length is 0 to %u, not \"%.80s\"", 8 * size,
				 slash + 1);
	bits = length.magnitude;
	memcpy(bytes, &bits, sizeof(bits));
	if (!has_bits_past(address, size, bits))
		return true;
	clear_bits_past(address, size, bits);
	return json_fail(reader, "%s has bits set past its length; write %s/%u or a longer length",
			 reader->scalar, inet_ntop(family, address, text, sizeof(text)), bits);
}

static bool looks_like_prefix(const char *text, const struct shape *shape)
{
	return !shape_is_bytes(shape) || literal_hex(text, NULL, 0) != shape->size;
}

static bool parse_string(struct json_reader *reader, struct shape *shape, u8 *bytes)
{
	enum notation notation = literal_wrapper(reader->scalar, reader->scalar_len);
	u8 address[MAX_ADDRESS_SIZE];

	if (strlen(reader->scalar) != reader->scalar_len && notation != NOTATION_TEXT)
		return shape->is_char && shape_is_bytes(shape) ?
			       parse_text(reader, shape, bytes, reader->scalar,
					  reader->scalar_len) :
			       json_fail(reader, "%s takes no NUL character", shape->label);
	if (notation != NOTATION_COUNT)
		return parse_wrapped(reader, notation, shape, bytes);
	if (shape_is_cidr(shape) && looks_like_prefix(reader->scalar, shape))
		return parse_cidr(reader, shape, bytes);
	notation = literal_address(reader->scalar, address);
	if (notation != NOTATION_COUNT && notation_fits(notation, shape)) {
		memcpy(bytes, address, shape->size);
		return remember(shape, notation);
	}
	if (shape_is_bytes(shape) && shape->is_char)
		return parse_text(reader, shape, bytes, reader->scalar, reader->scalar_len);
	if (shape_is_bytes(shape))
		return parse_hex(reader, shape, bytes, reader->scalar);
	return parse_scalar(reader, TOKEN_WORD, shape, bytes);
}

static bool parse_string_key(struct json_reader *reader, const struct shape *shape, u8 *key)
{
	const u32 most = shape->size - 1;
	const s64 len = string_key_from_text(reader->scalar, reader->scalar_len, key, most);

	if (len < 0)
		return json_fail(reader, BAD_HEX_STRING);
	if (!len || len > most)
		return json_fail(reader, "%s takes a string of 1 to %u bytes, and this has %lld",
				 shape->label, most, (long long)len);
	for (u32 i = 1; shape->ignores_case && i <= len; i++)
		key[i] = (u8)ascii_lower((char)key[i]);
	return true;
}

bool parse_scalar(struct json_reader *reader, enum json_token token, struct shape *shape, u8 *bytes)
{
	if (shape->kind == SHAPE_REFERENCE)
		return (token == TOKEN_WORD && json_scalar_is(reader, "null")) ||
		       fail_scalar(reader, shape);
	if (token == TOKEN_STRING)
		return shape->is_string ? parse_string_key(reader, shape, bytes) :
					  parse_string(reader, shape, bytes);
	if (shape->kind == SHAPE_FLOAT)
		return parse_float(reader, shape, bytes);
	if (shape->kind == SHAPE_ARRAY || shape_has_members(shape) ||
	    !notation_fits(NOTATION_NUMBER, shape))
		return fail_scalar(reader, shape);
	return parse_name(reader, shape, bytes) || parse_integer(reader, shape, bytes);
}
