#include "expr/lists/entry.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>

#include "base/characters.h"

enum { MAX_DIGITS = 5, MAX_WORD = 64, SERVICE_BYTES = 1024 };

#define EN_DASH "\u2013"

static size_t length_of(struct piece text)
{
	return (size_t)(text.end - text.at);
}

static bool take(struct piece *text, const char *start)
{
	const size_t length = strlen(start);

	if (length > length_of(*text) || memcmp(text->at, start, length))
		return false;
	text->at += length;
	return true;
}

static bool take_last(struct piece *text, const char *end)
{
	const size_t length = strlen(end);

	if (length > length_of(*text) || memcmp(text->end - length, end, length))
		return false;
	text->end -= length;
	return true;
}

static bool may_be_blank(char c)
{
	return (u8)c <= ' ' || (u8)c >= 0x80;
}

static bool take_blank(struct piece *text, bool (*taker)(struct piece *, const char *))
{
	static const char *const blanks[] = { " ", "\t", "\u00a0", "\u200b", "\ufeff", "\x1a" };

	for (size_t i = 0; i < ARRAY_SIZE(blanks); i++)
		if (taker(text, blanks[i]))
			return true;
	return false;
}

struct piece piece_trim(struct piece text)
{
	while (text.at < text.end && may_be_blank(*text.at) && take_blank(&text, take))
		;
	while (text.at < text.end && may_be_blank(text.end[-1]) && take_blank(&text, take_last))
		;
	return text;
}

/* Lists that are padded with zeros mean decimal all the same. */
static bool take_number(struct piece *text, u32 most, u32 *number)
{
	const char *start = text->at;

	*number = 0;
	while (text->at < text->end && ascii_is_digit(*text->at) && text->at - start < MAX_DIGITS)
		*number = *number * 10 + (u32)(*text->at++ - '0');
	return text->at > start && *number <= most;
}

static bool take_ipv4(struct piece *text, u128 *address)
{
	u32 value = 0, part;

	for (int i = 0; i < 4; i++) {
		if ((i && !take(text, ".")) || !take_number(text, UINT8_MAX, &part))
			return false;
		value = value << 8 | part;
	}
	*address = value;
	return true;
}

static bool is_in_ipv6(char c)
{
	return ascii_is_digit(c) || c == ':' || c == '.' ||
	       (ascii_lower(c) >= 'a' && ascii_lower(c) <= 'f');
}

static bool take_ipv6(struct piece *text, u128 *address)
{
	const bool has_brackets = take(text, "[");
	char word[INET6_ADDRSTRLEN];
	size_t length = 0;
	u8 bytes[16];

	while (text->at < text->end && is_in_ipv6(*text->at) && length < sizeof(word) - 1)
		word[length++] = *text->at++;
	word[length] = '\0';
	if (inet_pton(AF_INET6, word, bytes) != 1)
		return false;
	*address = 0;
	for (size_t i = 0; i < sizeof(bytes); i++)
		*address = *address << 8 | bytes[i];
	return !has_brackets || take(text, "]");
}

static bool take_value(struct piece *text, enum entry_kind kind, bool is_ipv6, u128 *value)
{
	u32 port;

	if (kind == ENTRY_ADDRESS)
		return is_ipv6 ? take_ipv6(text, value) : take_ipv4(text, value);
	if (!take_number(text, UINT16_MAX, &port))
		return false;
	*value = port;
	return true;
}

/* What follows the slash: a length or, for IPv4, a mask without holes. */
static bool take_prefix(struct piece *text, struct list_entry *entry)
{
	const u32 bits = entry->is_ipv6 ? 128 : 32;
	u128 host_bits;
	u32 length;

	if (!entry->is_ipv6 && memchr(text->at, '.', length_of(*text))) {
		if (!take_ipv4(text, &host_bits))
			return false;
		host_bits ^= UINT32_MAX;
	} else if (take_number(text, bits, &length)) {
		host_bits = length == bits ? 0 : ~(u128)0 >> (128 - bits + length);
	} else {
		return false;
	}
	entry->range.first &= ~host_bits;
	entry->range.last |= host_bits;
	return !(host_bits & (host_bits + 1));
}

bool entry_parse(struct piece text, enum entry_kind kind, struct list_entry *entry)
{
	struct wide_interval *range = &entry->range;

	entry->is_ipv6 = kind == ENTRY_ADDRESS && memchr(text.at, ':', length_of(text));
	if (!take_value(&text, kind, entry->is_ipv6, &range->first))
		return false;
	range->last = range->first;
	text = piece_trim(text);
	if (kind == ENTRY_ADDRESS && take(&text, "/")) {
		text = piece_trim(text);
		if (!take_prefix(&text, entry))
			return false;
	} else if (take(&text, "-") || take(&text, EN_DASH)) {
		text = piece_trim(text);
		if (!take_value(&text, kind, entry->is_ipv6, &range->last))
			return false;
	}
	return text.at == text.end && range->first <= range->last;
}

static bool is_service(const char *word)
{
	struct servent service, *found = NULL;
	char scratch[SERVICE_BYTES];

	getservbyname_r(word, NULL, &service, scratch, sizeof(scratch), &found);
	return found;
}

bool entry_seems_meant(struct piece text, enum entry_kind kind)
{
	char word[MAX_WORD];
	const char *mark;

	snprintf(word, sizeof(word), "%.*s", (int)MIN(length_of(text), MAX_WORD), text.at);
	word[strcspn(word, " \t")] = '\0';
	if (kind == ENTRY_PORT)
		return ascii_is_digit(word[*word == '-']) ||
		       (strlen(word) == length_of(text) && is_service(word));
	/* A host's name too has a dot or a colon within it. */
	mark = strpbrk(word, ".:");
	return mark && mark[1];
}

static bool is_among(const char *word, size_t length, const char *const *words)
{
	for (; *words; words++)
		if (strlen(*words) == length && !strncasecmp(word, *words, length))
			return true;
	return false;
}

/* Words end at anything but a letter, and where a capital follows a small letter. */
static const char *end_of_word(const char *at, const char *end)
{
	while (at + 1 < end && ascii_is_letter(*at) && ascii_is_letter(at[1]) &&
	       (*at < 'a' || at[1] >= 'a'))
		at++;
	return at + 1;
}

bool entry_is_announced(struct piece title, enum entry_kind kind)
{
	static const char *const parts[] = { "src",  "source", "dst",	"dest", "destination",
					     "from", "to",     "start", "end",	"first",
					     "last", "min",    "max",	NULL };
	static const char *const names[][16] = {
		[ENTRY_ADDRESS] = { "ip", "ips", "ipv", "addr", "address", "addresses", "ipaddress",
				    "host", "net", "network", "subnet", "cidr", "prefix", "mask",
				    "netmask" },
		[ENTRY_PORT] = { "port", "ports", "sport", "dport", "portrange" },
	};

	for (const char *at = title.at, *end; at < title.end; at = end) {
		end = end_of_word(at, title.end);
		if (is_among(at, (size_t)(end - at), names[kind]) ||
		    (at == title.at && end == title.end && is_among(at, length_of(title), parts)))
			return true;
	}
	return false;
}
