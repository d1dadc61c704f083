#include "expr/member.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

typedef char word_buffer[INET6_ADDRSTRLEN];

static bool take_word(struct phrase *rest, word_buffer word)
{
	const struct phrase taken = phrase_take(rest);

	if (taken.length >= sizeof(word_buffer))
		return false;
	*(char *)mempcpy(word, taken.at, taken.length) = '\0';
	return true;
}

/* Returns what follows the number, or NULL. */
static const char *read_number(const char *text, int base, u32 most, u32 *number)
{
	char *end;
	const u64 value = strtoull(text, &end, base);

	*number = (u32)value;
	return strspn(text, DIGITS) && value <= most ? end : NULL;
}

/* A number alone may be octal or hexadecimal, as in C. */
static bool is_number(const char *text, u32 most, u32 *number)
{
	text = strpbrk(text, "bB") == text + 1 ? NULL : read_number(text, 0, most, number);
	return text && !*text;
}

static bool read_ports(const char *word, bool may_be_range, struct set_member *value)
{
	u32 first, last;

	if (is_number(word, UINT16_MAX, &first)) {
		last = first;
	} else {
		word = read_number(word, 10, UINT16_MAX, &first);
		word = word && *word == '-' ? read_number(word + 1, 10, UINT16_MAX, &last) : NULL;
		if (!may_be_range || !word || *word)
			return false;
	}
	value->first_port = MIN(first, last);
	value->last_port = MAX(first, last);
	return true;
}

/* Two or three parts make a prefix, even after "host". */
static bool read_ipv4(const char *word, struct set_member *value)
{
	*value = (struct set_member){ 0 };
	do {
		u32 part;

		word = strspn(word, DIGITS) > 3 ? NULL : read_number(word, 10, UINT8_MAX, &part);
		if (!word || value->length == 32)
			return false;
		value->length += 8;
		value->words[0] |= part << (32 - value->length);
	} while (*word++ == '.');
	return !word[-1] && value->length > 8;
}

static bool read_ipv6(const char *word, struct set_member *value)
{
	*value = (struct set_member){ .length = 128 };
	if (inet_pton(AF_INET6, word, value->words) != 1)
		return false;
	for (u32 i = 0; i < KEY_WORDS; i++)
		value->words[i] = ntohl(value->words[i]);
	return true;
}

/* Six groups of up to two digits, three of four between dots, or one of twelve. */
static bool read_ether(const char *word, struct set_member *value)
{
	const size_t first = strspn(word, HEX_DIGITS);
	const size_t width = MAX(first, 2);
	const char separator = word[first];
	u64 address = 0;

	if (width == 2 ? !strchr(":-.", separator) : width == 4 ? separator != '.' : width != 12)
		return false;
	for (size_t left = 12 / width; left--;) {
		const size_t digits = strspn(word, HEX_DIGITS);

		if ((digits != width && (width != 2 || digits != 1)) ||
		    word[digits] != (left ? separator : '\0') || (left && !separator))
			return false;
		address = address << 4 * width | strtoull(word, NULL, 16);
		word += digits + 1;
	}
	*value = (struct set_member){ { address >> 16, (u32)(address << 16) }, .length = 48 };
	return true;
}

/* Reads "/ LENGTH" or "mask MASK". A net of everything stays out: libpcap reads no field for it. */
static bool read_length(struct phrase rest, struct member *member)
{
	const struct phrase sign = phrase_take(&rest);
	struct set_member *value = &member->value, mask;
	word_buffer word;

	if (!take_word(&rest, word) || rest.length)
		return false;
	if (phrase_is(sign, "mask ") && member->field == FIELD_IPV4 && read_ipv4(word, &mask)) {
		value->length = (u32)__builtin_popcount(mask.words[0]);
		if (mask.words[0] != prefix_mask(value->length, 0))
			return false;
	} else if (!phrase_is(sign, "/ ") ||
		   !is_number(word, field_bytes(member->field) * 8, &value->length)) {
		return false;
	}
	for (u32 i = 0; i < KEY_WORDS; i++)
		if (value->words[i] & ~prefix_mask(value->length, i))
			return false;
	return value->length;
}

bool expr_read_member(const struct term *term, struct member *member)
{
	const struct qualifiers *qualifiers = &term->qualifiers;
	const bool is_net = phrase_is(qualifiers->type, "net ");
	const bool is_host = qualifiers->type.length ? phrase_is(qualifiers->type, "host ") :
						       qualifiers->direction.length;
	struct phrase rest = term->text;
	word_buffer word;

	*member = (struct member){ .field = FIELD_PORT };
	if (term->kind != TERM_VALUE || !take_word(&rest, word) ||
	    phrase_is(qualifiers->protocol, "decnet "))
		return false;
	member->is_range = phrase_is(qualifiers->type, "portrange ");
	if (member->is_range || phrase_is(qualifiers->type, "port "))
		return !rest.length && read_ports(word, member->is_range, &member->value);
	if (read_ipv4(word, &member->value))
		member->field = FIELD_IPV4;
	else if (read_ipv6(word, &member->value))
		member->field = FIELD_IPV6;
	else if (!is_net && read_ether(word, &member->value))
		member->field = FIELD_ETHER;
	else
		return false;
	if (!rest.length)
		return is_host || is_net;
	return read_length(rest, member) &&
	       (is_net || (is_host && member->field == FIELD_IPV6 && member->value.length == 128));
}
