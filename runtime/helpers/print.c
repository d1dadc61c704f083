/* bpf_trace_printk and bpf_trace_vprintk, whose text becomes an event, and bpf_snprintf. */
#include <inttypes.h>
#include <stdlib.h>

#include "bytecode/abi/format.h"
#include "runtime/addresses.h"
#include "runtime/helpers/helpers.h"

enum { MAX_FIELD = 48 }; /* an IPv6 address is the longest */

/* Besides these, each byte that an argument gives or the message keeps costs one unit. */
enum { CALL_FUEL = 16, FORMAT_BYTE_FUEL = 2, ARGUMENT_FUEL = 32 };

struct message {
	char *text;
	u32 room;
	u32 length; /* as if nothing were cut */
	u64 fuel;
	const struct instance *instance;
};

static void put(struct message *message, char c, u32 count)
{
	if (message->length < message->room)
		memset(message->text + message->length, c,
		       MIN(count, message->room - message->length));
	message->length += count;
}

/* Zeros that pad a number go after its @sign. */
static void put_field(struct message *message, const struct format_piece *piece, char sign,
		      const char *text, u32 length)
{
	const u32 size = length + !!sign, padding = piece->width > size ? piece->width - size : 0;
	const bool is_number = piece_is_integer(piece->kind) || piece->kind == PIECE_POINTER;
	const bool has_zeros = is_number && piece->pads_with_zeros && !piece->pads_right;

	put(message, ' ', piece->pads_right || has_zeros ? 0 : padding);
	put(message, sign, !!sign);
	put(message, '0', has_zeros ? padding : 0);
	for (u32 i = 0; i < length; i++)
		put(message, text[i], 1);
	message->fuel += ARGUMENT_FUEL + length;
	put(message, ' ', piece->pads_right ? padding : 0);
}

static void put_number(struct message *message, const struct format_piece *piece, u64 value)
{
	char text[MAX_FIELD], sign = 0;

	if (piece->kind == PIECE_SIGNED) {
		const s64 number = piece->is_wide ? (s64)value : (s32)value;

		sign = (char)(number < 0 ? '-' : piece->sign);
		value = number < 0 ? -(u64)number : (u64)number;
	} else if (!piece->is_wide && piece_is_integer(piece->kind)) {
		value = (u32)value;
	}
	if (piece->kind == PIECE_POINTER)
		snprintf(text, sizeof(text), piece->width ? "%" PRIx64 : "%016" PRIx64, value);
	else if (piece->kind == PIECE_SYMBOL)
		snprintf(text, sizeof(text), "0x%" PRIx64, value);
	else if (piece->kind == PIECE_HEX)
		snprintf(text, sizeof(text), piece->letter == 'X' ? "%" PRIX64 : "%" PRIx64, value);
	else
		snprintf(text, sizeof(text), "%" PRIu64, value);
	put_field(message, piece, sign, text, strlen(text));
}

/* With a lower-case letter, IPv4 keeps its leading zeros and IPv6 loses its colons. */
static void put_address(struct message *message, const struct format_piece *piece, const u8 *bytes)
{
	const bool is_plain = piece->letter == 'I';
	char text[MAX_FIELD];
	u32 length = 0;

	if (piece->kind == PIECE_IPV4)
		length = snprintf(text, sizeof(text),
				  is_plain ? "%u.%u.%u.%u" : "%03u.%03u.%03u.%03u", bytes[0],
				  bytes[1], bytes[2], bytes[3]);
	for (u32 i = 0; piece->kind == PIECE_IPV6 && i < 16; i += 2)
		length += snprintf(text + length, sizeof(text) - length, "%s%02x%02x",
				   i && is_plain ? ":" : "", bytes[i], bytes[i + 1]);
	put_field(message, piece, 0, text, length);
}

/* An address that the verifier has not vouched for reads as zeros, as a bad one does in Linux. */
static void put_argument(struct message *message, const struct format_piece *piece, u64 value,
			 const u16 *string_limit)
{
	static const char unreadable[16];
	const char *target = string_limit && value && piece_follows_pointer(piece->kind) ?
				     as_pointer(real_address(message->instance, value)) :
				     unreadable;
	const char character = (char)value;

	if (piece->kind == PIECE_STRING)
		put_field(message, piece, 0, target,
			  strnlen(target, string_limit ? *string_limit : 0));
	else if (piece->kind == PIECE_IPV4 || piece->kind == PIECE_IPV6)
		put_address(message, piece, (const u8 *)target);
	else if (piece->kind == PIECE_CHARACTER)
		put_field(message, piece, 0, &character, 1);
	else
		put_number(message, piece, value);
}

struct arguments {
	const u8 *values; /* 8 bytes each */
	u32 count;
	const u16 *string_limits; /* NULL unless pointers may be followed */
};

static void put_next(struct message *message, const struct format_piece *piece,
		     const struct arguments *arguments, size_t index)
{
	put_argument(message, piece, load_u64(arguments->values + 8 * index),
		     arguments->string_limits ? &arguments->string_limits[index] : NULL);
}

/* Steps *@format past what it has read. False if that was invalid. */
static bool compose(struct message *message, const char **format, const struct arguments *arguments)
{
	for (size_t used = 0; **format;) {
		const struct format_piece piece = format_next(format);

		if (piece.kind == PIECE_TEXT)
			put(message, piece.letter, 1);
		else if (piece.kind == PIECE_INVALID || used == arguments->count)
			return false;
		else
			put_next(message, &piece, arguments, used++);
	}
	return true;
}

/* Returns the length that the text has if it is not cut, or a negative errno. */
static int fill(struct instance *instance, struct message *message, const char *format,
		struct arguments arguments)
{
	const char *rest = format;
	bool is_valid;

	message->instance = instance;
	message->fuel = CALL_FUEL;
	is_valid = compose(message, &rest, &arguments);
	run_charge(instance, message->fuel + (u64)(rest - format) * FORMAT_BYTE_FUEL +
				     MIN(message->length, message->room));
	return is_valid ? (int)message->length : -EINVAL;
}

static bool is_list_size(u32 size)
{
	return size % 8 == 0 && size <= 8 * MAX_PRINTED;
}

static int print_list(struct instance *instance, u64 format, u32 format_size, const void *list,
		      u32 size, const struct call_facts *call)
{
	char text[MAX_MESSAGE];
	struct message message = { .text = text, .room = sizeof(text) };
	struct event *event;
	int length;

	if (!is_list_size(size) || (!call && !memchr(as_pointer(format), 0, format_size)))
		return -EINVAL;
	length = fill(instance, &message, as_pointer(format),
		      (struct arguments){ list, size / 8, call ? call->string_limits : NULL });
	event = length < 0 ? NULL : run_emit(instance, EVENT_PRINT, NULL, MIN(length, MAX_MESSAGE));
	if (event)
		memcpy(event->data, text, event->size);
	return length;
}

/* Another CPU could take away the terminator of a format that lies in a map. */
static int print_unproved(struct instance *instance, u64 format, u32 format_size, const void *list,
			  u32 size)
{
	char *copy;
	int length;

	if (!instance->member)
		return print_list(instance, format, format_size, list, size, NULL);
	copy = malloc(format_size);
	if (!copy)
		return -ENOMEM;
	memcpy(copy, as_pointer(format), format_size);
	length = print_list(instance, (uintptr_t)copy, format_size, list, size, NULL);
	free(copy);
	return length;
}

DEFINE_HELPER(trace_printk, format, format_size, first, second, third)
{
	const u64 values[] = { first, second, third };

	return print_unproved(instance, format, format_size, values, sizeof(values));
}

DEFINE_HELPER(trace_printk_pointers, format, call, first, second, third)
{
	const u64 values[] = { first, second, third };

	return print_list(instance, format, 0, values, sizeof(values), as_pointer(call));
}

DEFINE_HELPER(trace_vprintk, format, format_size, list, size)
{
	return print_unproved(instance, format, format_size, as_pointer(list), size);
}

DEFINE_HELPER(trace_vprintk_pointers, format, call, list, size)
{
	return print_list(instance, format, 0, as_pointer(list), size, as_pointer(call));
}

/* The length that it returns counts the terminator. */
static int format_list(struct instance *instance, char *text, u32 size, u64 format,
		       struct arguments arguments)
{
	struct message message = { .text = text, .room = size ? size - 1 : 0 };
	const int length = fill(instance, &message, as_pointer(format), arguments);

	if (size)
		text[MIN(message.length, message.room)] = 0;
	return length < 0 ? length : length + 1;
}

DEFINE_HELPER(snprintf, text, size, format, list, list_size)
{
	if (!is_list_size(list_size))
		return -EINVAL;
	return format_list(instance, as_pointer(text), size, format,
			   (struct arguments){ as_pointer(list), (u32)list_size / 8, NULL });
}

DEFINE_HELPER(snprintf_pointers, text, size, format, list, facts)
{
	const struct call_facts *call = as_pointer(facts);

	return format_list(instance, as_pointer(text), size, format,
			   (struct arguments){ as_pointer(real_address(instance, list)),
					       call->listed, call->string_limits });
}
