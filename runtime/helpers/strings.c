/* The helpers that compare, parse and copy strings, and that probe memory. */
#include "base/characters.h"
#include "runtime/packet.h"

enum { MAX_NUMBER_TEXT = 63, NO_DIGIT = 16 };

DEFINE_HELPER(strncmp, text, size, constant)
{
	const int order = strncmp(as_pointer(text), as_pointer(constant), (u32)size);

	return ORDER(order, 0);
}

/* Linux counts Latin-1's no-break space too. */
static bool is_space(u8 c)
{
	return c == ' ' || (c >= '\t' && c <= '\r') || c == 0xa0;
}

static u32 digit_value(char c)
{
	if (ascii_is_digit(c))
		return (u32)(c - '0');
	return ascii_is_letter(c) ? MIN((u32)((c | 0x20) - 'a' + 10), NO_DIGIT) : NO_DIGIT;
}

struct number {
	u64 magnitude;
	bool is_negative;
};

/* Returns the length of the digits and their prefix at the start of @text, or a negative errno. */
static int parse_digits(const char *text, u32 base, u64 *magnitude)
{
	const bool has_prefix = text[0] == '0' && (text[1] | 0x20) == 'x';
	const char *digits, *end;
	bool overflows = false;

	if (!base && text[0] == '0')
		base = has_prefix && digit_value(text[2]) != NO_DIGIT ? 16 : 8;
	base = base ?: 10;
	digits = text + (base == 16 && has_prefix ? 2 : 0);
	for (end = digits; digit_value(*end) < base; end++)
		overflows |= __builtin_mul_overflow(*magnitude, base, magnitude) ||
			     __builtin_add_overflow(*magnitude, digit_value(*end), magnitude);
	if (overflows)
		return -ERANGE;
	return end == digits ? -EINVAL : (int)(end - text);
}

/* Returns the bytes that the number takes, with the spaces before it, or a negative errno. */
static int parse_number(const u8 *bytes, u32 size, u64 base, struct number *number)
{
	char text[MAX_NUMBER_TEXT + 1] = "";
	u32 start = 0;
	int length;

	if (base && base != 8 && base != 10 && base != 16)
		return -EINVAL;
	while (start < size && is_space(bytes[start]))
		start++;
	number->is_negative = start < size && bytes[start] == '-';
	start += number->is_negative;
	memcpy(text, bytes + start, MIN(size - start, MAX_NUMBER_TEXT));
	length = parse_digits(text, (u32)base, &number->magnitude);
	return length < 0 ? length : (int)start + length;
}

static u64 give_number(u64 result, struct number number, int length)
{
	const u64 value = number.is_negative ? -number.magnitude : number.magnitude;

	if (length < 0)
		return fail_to_fill(result, sizeof(value), length);
	memcpy(as_pointer(result), &value, sizeof(value));
	return (u64)length;
}

DEFINE_HELPER(strtol, text, size, base, result)
{
	struct number number = { 0 };
	const int length = parse_number(as_pointer(text), size, base, &number);
	const bool fits = number.magnitude <= (u64)INT64_MAX + number.is_negative;

	return give_number(result, number, length < 0 || fits ? length : -ERANGE);
}

DEFINE_HELPER(strtoul, text, size, base, result)
{
	struct number number = { 0 };
	const int length = parse_number(as_pointer(text), size, base, &number);

	return give_number(result, number, length < 0 || !number.is_negative ? length : -EINVAL);
}

/* The bytes that may be read at @source, or a negative errno if it is not the program's own. */
static s64 probe(const struct instance *instance, const struct call_facts *call, u64 source)
{
	const u64 offset = source + instance->meta_len - (uintptr_t)instance->packet->data;
	const u64 size = (u64)instance->meta_len + packet_full_len(instance);

	if (!source || call->probed == PROBED_NOTHING)
		return -ERANGE;
	if (call->probed == PROBED_MEMORY)
		return call->probed_bytes;
	return offset <= size ? (s64)(size - offset) : 0;
}

DEFINE_HELPER(probe_read_kernel, buffer, size, source, call)
{
	const s64 room = probe(instance, as_pointer(call), source);

	if (room < (u32)size)
		return fail_to_fill(buffer, size, room < 0 ? (int)room : -EFAULT);
	memmove(as_pointer(buffer), as_pointer(source), (u32)size);
	return 0;
}

DEFINE_HELPER(probe_read_kernel_str, buffer, size, source, call)
{
	const s64 room = probe(instance, as_pointer(call), source);
	const u32 longest = (u32)size - 1;
	char *to = as_pointer(buffer);
	size_t length;

	if (!(u32)size)
		return 0;
	if (room < 0)
		return fail_to_fill(buffer, size, (int)room);
	length = strnlen(as_pointer(source), MIN((u64)room, longest));
	if (length == (u64)room && length < longest)
		return fail_to_fill(buffer, size, -EFAULT);
	memmove(to, as_pointer(source), length);
	to[length] = 0;
	return length + 1;
}
