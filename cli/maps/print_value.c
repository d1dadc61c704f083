/* While a struct or union is printed, its scratch holds the bits that no member has shown yet. */
#include <arpa/inet.h>
#include <float.h>
#include <jansson.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/maps/print_value.h"
#include "kelp.h"
#include "shapes/literal.h"
#include "shapes/string_key.h"

void print_hex(struct writer *out, const u8 *bytes, size_t size)
{
	static const char digits[] = "0123456789abcdef";

	for (size_t i = 0; i < size; i++) {
		char *pair = writer_extend(out, 2);

		pair[0] = digits[bytes[i] >> 4];
		pair[1] = digits[bytes[i] & 0xf];
	}
}

/* Jansson leaves DEL as it is. */
static int print_escaped(const char *text, size_t len, void *out)
{
	for (size_t i = 0; i < len; i++) {
		if (text[i] == '\x7f')
			writer_puts(out, "\\u007F");
		else
			writer_putc(out, text[i]);
	}
	return 0;
}

/* False, with nothing printed, if @text needs escapes. */
static bool print_plain(struct writer *out, const char *text, size_t len)
{
	char *copy = writer_extend(out, len + 2);

	copy[0] = copy[len + 1] = '"';
	for (size_t i = 0; i < len; i++) {
		if (unlikely(!is_plain_char(text[i]))) {
			out->next = copy;
			return false;
		}
		copy[1 + i] = text[i];
	}
	return true;
}

bool print_string(struct writer *out, const char *text, size_t len)
{
	json_t *string;

	if (print_plain(out, text, len))
		return true;
	string = json_stringn(text, len);
	if (!string)
		return false;
	json_dump_callback(string, print_escaped, out, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
	json_decref(string);
	return true;
}

bool is_utf8(const char *text, size_t len)
{
	json_t *string = json_stringn(text, len);
	bool is_valid = string;

	json_decref(string);
	return is_valid;
}

void print_name(struct writer *out, const char *name)
{
	print_string(out, name, strlen(name));
}

/* The notation that can show any bytes of any shape. */
static void print_raw(struct writer *out, const struct shape *shape, const u8 *bytes)
{
	bool is_bare = shape_is_bytes(shape) && !shape->is_char;

	writer_puts(out, is_bare ? "\"" : "\"hex(");
	print_hex(out, bytes, shape->size);
	writer_puts(out, is_bare ? "\"" : ")\"");
}

static u128 load_unsigned(const struct shape *shape, const u8 *bytes)
{
	u128 value = shape_load(shape, bytes);

	if (shape->is_big_endian)
		reverse_bytes((u8 *)&value, shape->size);
	return value;
}

static void print_integer(struct writer *out, const struct shape *shape, const u8 *bytes)
{
	unsigned bits = shape_bits(shape);
	struct integer integer = { .magnitude = load_unsigned(shape, bytes) };
	char buffer[INTEGER_TEXT_SIZE];

	integer.is_negative = shape->is_signed && integer.magnitude >> (bits - 1);
	if (integer.is_negative)
		integer.magnitude = -(integer.magnitude | ~(u128)0 << (bits - 1));
	if (integer.magnitude > MAX_EXACT_NUMBER) {
		print_name(out, literal_format_integer(integer, buffer));
		return;
	}
	if (integer.is_negative)
		writer_putc(out, '-');
	writer_decimal(out, integer.magnitude);
}

static bool print_named(struct writer *out, const struct shape *shape, const u8 *bytes)
{
	const u128 value = shape_load(shape, bytes);

	if (shape->kind == SHAPE_BOOL && value <= 1) {
		writer_puts(out, value ? "true" : "false");
		return true;
	}
	for (u32 i = 0; shape->kind == SHAPE_ENUM && i < shape->count; i++) {
		const struct enumerator *enumerator = &shape->enumerators[i];

		if ((enumerator->value & low_mask(shape_bits(shape))) == value &&
		    shape_holds(shape, enumerator->value)) {
			print_name(out, enumerator->name);
			return true;
		}
	}
	return false;
}

/* With the fewest digits that give the same number back. */
static void print_float(struct writer *out, const struct shape *shape, const u8 *bytes)
{
	bool is_single = shape->size == sizeof(float);
	float single = 0;
	double value = 0;
	char text[40];

	memcpy(is_single ? (void *)&single : (void *)&value, bytes, shape->size);
	if (is_single)
		value = single;
	if (!isfinite(value)) {
		print_raw(out, shape, bytes);
		return;
	}
	for (int digits = is_single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, value);
		if ((is_single ? strtof(text, NULL) : strtod(text, NULL)) == value)
			break;
	}
	writer_puts(out, text);
}

static void print_elements(struct writer *out, const struct shape *shape, const u8 *bytes)
{
	size_t stride = shape->parts->size, count = shape->count;

	while (shape->count > MAX_WHOLE_ARRAY && count &&
	       bytes_are_zero(bytes + (count - 1) * stride, stride))
		count--;
	writer_putc(out, '[');
	for (size_t i = 0; i < count; i++) {
		writer_puts(out, i ? ", " : "");
		print_value(out, shape->parts, bytes + i * stride);
	}
	writer_putc(out, ']');
}

/* Prints the members of @group, which is the object itself or an anonymous part of it. */
static void print_group(struct writer *out, const struct shape *group, u32 offset, u8 *rest,
			bool *has_begun)
{
	const struct shape *member = group->parts, *end = member + group->count;

	if (group->kind == SHAPE_UNION) {
		member = shape_active_member(group, rest + offset);
		end = member + 1;
	}
	for (; member < end; member++) {
		if (!member->name) {
			print_group(out, member, member->offset, rest, has_begun);
			continue;
		}
		if (*has_begun)
			writer_puts(out, ", ");
		*has_begun = true;
		print_string(out, member->name, member->name_len);
		writer_puts(out, ": ");
		print_value(out, member, rest + member->offset);
		shape_fill(member, rest + member->offset, false);
	}
}

static void print_members(struct writer *out, const struct shape *shape, const u8 *bytes)
{
	bool has_begun = false;

	writer_putc(out, '{');
	memcpy(shape->scratch, bytes, shape->size);
	print_group(out, shape, 0, shape->scratch, &has_begun);
	if (!bytes_are_zero(shape->scratch, shape->size)) {
		writer_puts(out, ", \"" PADDING_NAME "\": \"");
		print_hex(out, shape->scratch, shape->size);
		writer_putc(out, '"');
	}
	writer_putc(out, '}');
}

static void print_typed(struct writer *out, const struct shape *shape, const u8 *bytes)
{
	if (shape_has_members(shape))
		print_members(out, shape, bytes);
	else if (shape->kind == SHAPE_ARRAY)
		print_elements(out, shape, bytes);
	else if (shape->kind == SHAPE_REFERENCE)
		print_reference(out, bytes);
	else if (shape->kind == SHAPE_FLOAT)
		print_float(out, shape, bytes);
	else if (shape->kind == SHAPE_OPAQUE && shape_load(shape, bytes) > MAX_EXACT_NUMBER)
		print_raw(out, shape, bytes); /* digits in quotes would be read as hex */
	else if (shape->kind == SHAPE_INTEGER || !print_named(out, shape, bytes))
		print_integer(out, shape, bytes);
}

static void print_address(struct writer *out, const u8 *bytes, u32 size)
{
	char text[INET6_ADDRSTRLEN];

	if (size == sizeof(struct in6_addr)) {
		writer_puts(out, inet_ntop(AF_INET6, bytes, text, sizeof(text)));
		return;
	}
	/* inet_ntop() would spend most of a large dump's time in sprintf(). */
	for (u32 i = 0; i < size; i++) {
		if (i)
			writer_putc(out, '.');
		writer_decimal(out, bytes[i]);
	}
}

/* Whether the reader would take @text, in a char array, for something else. */
static bool is_ambiguous(const char *text, size_t len, const struct shape *shape)
{
	u8 address[MAX_ADDRESS_SIZE];

	return literal_wrapper(text, len) != NOTATION_COUNT ||
	       (notation_fits(NOTATION_IPV6, shape) &&
		literal_address(text, address) == NOTATION_IPV6);
}

static bool print_text(struct writer *out, const struct shape *shape, const u8 *bytes)
{
	int len = (int)strnlen((const char *)bytes, MIN(shape->size, INT_MAX));
	char *wrapped;
	bool printed;

	if (!bytes_are_zero(bytes + len, shape->size - len) ||
	    asprintf(&wrapped, "text(%.*s)", len, bytes) < 0)
		return false;
	if (shape->is_char) {
		char *bare = wrapped + strlen("text(");

		bare[len] = '\0';
		if (!is_ambiguous(bare, len, shape)) {
			printed = print_string(out, bare, len);
			free(wrapped);
			return printed;
		}
		bare[len] = ')';
	}
	printed = print_string(out, wrapped, strlen(wrapped));
	free(wrapped);
	return printed;
}

static bool print_swapped(struct writer *out, const struct shape *shape, const u8 *bytes, u32 size)
{
	u32 value = 0;

	if (!bytes_are_zero(bytes + size, shape->size - size))
		return false;
	for (u32 i = 0; i < size; i++)
		value = value << 8 | bytes[i];
	writer_printf(out, "\"%s(%u)\"", notation_name(shape->notation), value);
	return true;
}

static bool prints_as_cidr(const struct shape *shape, const u8 *bytes)
{
	u32 bits, size = shape->size - PREFIX_LENGTH_SIZE;

	if (!shape_is_cidr(shape) || shape->is_settled)
		return false;
	memcpy(&bits, bytes, sizeof(bits));
	return bits <= 8 * size && !has_bits_past(bytes + PREFIX_LENGTH_SIZE, size, bits);
}

static void print_cidr(struct writer *out, const struct shape *shape, const u8 *bytes)
{
	writer_putc(out, '"');
	print_address(out, bytes + PREFIX_LENGTH_SIZE, shape->size - PREFIX_LENGTH_SIZE);
	writer_printf(out, "/%u\"", bytes[0]);
}

static bool print_as_text(struct writer *out, const char *text, size_t len)
{
	char wrapped[sizeof("text()") + KELP_MAX_STRING], *end;

	if (string_key_wrapper(text, len) == NOTATION_COUNT)
		return print_string(out, text, len);
	end = stpcpy(mempcpy(stpcpy(wrapped, "text("), text, len), ")");
	return print_string(out, wrapped, (size_t)(end - wrapped));
}

static void print_string_key(struct writer *out, const struct shape *shape, const u8 *key)
{
	const size_t len = MIN(key[0], shape->size - 1);

	if (shape->notation == NOTATION_TEXT && print_as_text(out, (const char *)key + 1, len))
		return;
	writer_puts(out, "\"hex(");
	print_hex(out, key + 1, len);
	writer_puts(out, ")\"");
}

void print_value(struct writer *out, const struct shape *shape, const u8 *bytes)
{
	if (shape->is_string) {
		print_string_key(out, shape, bytes);
		return;
	}
	if (prints_as_cidr(shape, bytes)) {
		print_cidr(out, shape, bytes);
		return;
	}
	switch (shape->notation) {
	case NOTATION_HEX:
		if (shape->kind == SHAPE_INTEGER && !shape->is_signed && shape->size <= sizeof(u64))
			writer_printf(out, "\"0x%llx\"",
				      (unsigned long long)load_unsigned(shape, bytes));
		else
			print_raw(out, shape, bytes);
		break;
	case NOTATION_TEXT:
		if (!print_text(out, shape, bytes))
			print_raw(out, shape, bytes);
		break;
	case NOTATION_IPV4:
	case NOTATION_IPV6:
		writer_putc(out, '"');
		print_address(out, bytes, shape->size);
		writer_putc(out, '"');
		break;
	case NOTATION_MAC:
		writer_printf(out, "\"%02x:%02x:%02x:%02x:%02x:%02x\"", bytes[0], bytes[1],
			      bytes[2], bytes[3], bytes[4], bytes[5]);
		break;
	case NOTATION_HTONS:
	case NOTATION_HTONL:
		if (!print_swapped(out, shape, bytes,
				   shape->notation == NOTATION_HTONS ? sizeof(u16) : sizeof(u32)))
			print_typed(out, shape, bytes);
		break;
	default:
		print_typed(out, shape, bytes);
	}
}
