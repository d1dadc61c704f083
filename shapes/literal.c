#include "shapes/literal.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <net/ethernet.h>
#include <stdlib.h>
#include <string.h>

/* The value of a hex digit, or 16. */
static unsigned digit_value(char c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	return isxdigit((u8)c) ? tolower((u8)c) - 'a' + 10 : 16;
}

static bool has_hex_prefix(const char *text)
{
	return text[0] == '0' && tolower((u8)text[1]) == 'x';
}

bool literal_integer(const char *text, struct integer *integer)
{
	unsigned base = 10;
	u128 value = 0;

	integer->is_negative = *text == '-';
	text += integer->is_negative;
	if (has_hex_prefix(text)) {
		base = 16;
		text += 2;
	} else if (text[0] == '0' && text[1]) {
		return false;
	}
	do {
		unsigned digit = digit_value(*text);

		if (digit >= base || __builtin_mul_overflow(value, base, &value) ||
		    __builtin_add_overflow(value, digit, &value))
			return false;
	} while (*++text);
	integer->magnitude = value;
	integer->is_negative &= value != 0;
	return true;
}

bool literal_whole_real(const char *text, struct integer *integer)
{
	double value;
	char *end;

	if (text[strspn(text, "0123456789+-.eE")] || !strpbrk(text, ".eE"))
		return false;
	value = strtod(text, &end);
	integer->is_negative = value < 0;
	value = integer->is_negative ? -value : value;
	if (*end || value > (double)MAX_EXACT_NUMBER)
		return false;
	integer->magnitude = (u64)value;
	return (double)integer->magnitude == value;
}

const char *literal_format_integer(struct integer integer, char buffer[INTEGER_TEXT_SIZE])
{
	char *at = buffer + INTEGER_TEXT_SIZE;
	u64 low;

	*--at = '\0';
	for (; integer.magnitude >> 64; integer.magnitude /= 10)
		*--at = (char)('0' + integer.magnitude % 10);
	low = integer.magnitude; /* whose division is far cheaper */
	do
		*--at = (char)('0' + low % 10);
	while (low /= 10);
	if (integer.is_negative)
		*--at = '-';
	return at;
}

static bool is_mac(const char *text)
{
	if (strlen(text) != 3 * ETH_ALEN - 1)
		return false;
	for (size_t i = 1; i < ETH_ALEN; i++) {
		if (!strchr(":-", text[3 * i - 1]))
			return false;
	}
	return true;
}

enum notation literal_address(const char *text, u8 address[MAX_ADDRESS_SIZE])
{
	if (inet_pton(AF_INET, text, address) == 1)
		return NOTATION_IPV4;
	if (inet_pton(AF_INET6, text, address) == 1)
		return NOTATION_IPV6;
	if (is_mac(text) && literal_hex(text, address, ETH_ALEN) == ETH_ALEN)
		return NOTATION_MAC;
	return NOTATION_COUNT;
}

s64 literal_hex(const char *text, u8 *bytes, size_t size)
{
	static const char separators[] = " :-";
	size_t count = 0;

	for (; *(text += strspn(text, separators)); text += 2, count++) {
		/* 0x0a is a byte, but 0x0a00 may as well be a number in the other order. */
		if (has_hex_prefix(text) && strcspn(text, separators) == strlen("0x0a"))
			text += 2;
		if (!isxdigit((u8)text[0]) || !isxdigit((u8)text[1]))
			return -1;
		if (count < size)
			bytes[count] = digit_value(text[0]) << 4 | digit_value(text[1]);
	}
	return (s64)count;
}

enum notation literal_wrapper(const char *text, size_t len)
{
	static const enum notation wrappers[] = { NOTATION_HEX, NOTATION_TEXT, NOTATION_HTONS,
						  NOTATION_HTONL };

	if (!len || text[len - 1] != ')')
		return NOTATION_COUNT;
	for (size_t i = 0; i < ARRAY_SIZE(wrappers); i++) {
		const char *name = notation_name(wrappers[i]);

		if (!strncmp(text, name, strlen(name)) && text[strlen(name)] == '(')
			return wrappers[i];
	}
	return NOTATION_COUNT;
}

bool has_bits_past(const u8 *data, u32 size, u32 bits)
{
	u32 first = bits / 8;

	return first < size && ((data[first] & 0xff >> bits % 8) ||
				!bytes_are_zero(data + first + 1, size - first - 1));
}

void clear_bits_past(u8 *data, u32 size, u32 bits)
{
	u32 first = bits / 8;

	if (first >= size)
		return;
	data[first] &= ~(0xffU >> bits % 8);
	memset(data + first + 1, 0, size - first - 1);
}
