/* The characters and tokens of assembly text. Nothing here depends on the host's locale. */
#include "bytecode/asm/assembler.h"

#include <string.h>

static u32 digit_value(char c)
{
	if (ascii_is_digit(c))
		return c - '0';
	return ascii_is_letter(c) ? (u32)(ascii_lower(c) - 'a' + 10) : UINT32_MAX;
}

const char *skip_space(const char *at)
{
	while (*at == ' ' || *at == '\t')
		at++;
	return at;
}

bool is_name_char(char c)
{
	return digit_value(c) != UINT32_MAX || c == '_' || c == '.' || c == '$' || (u8)c >= 0x80;
}

bool scan_text(const char **at, const char *text)
{
	const char *next = skip_space(*at);

	for (; *text; text++, next++)
		if (ascii_lower(*next) != ascii_lower(*text))
			return false;
	if (is_name_char(text[-1]) && is_name_char(*next))
		return false;
	*at = next;
	return true;
}

bool scan_digits(const char **at, u64 *number)
{
	const char *next = skip_space(*at), *first;
	u32 base = *next == '0' ? 8 : 10;

	if (*next == '0' && (ascii_lower(next[1]) == 'x' || ascii_lower(next[1]) == 'b')) {
		base = ascii_lower(next[1]) == 'x' ? 16 : 2;
		next += 2;
	}
	*number = 0;
	for (first = next; digit_value(*next) < base; next++)
		if (__builtin_mul_overflow(*number, base, number) ||
		    __builtin_add_overflow(*number, digit_value(*next), number))
			return false;
	if (next == first || is_name_char(*next))
		return false;
	*at = next;
	return true;
}

bool scan_number(const char **at, u64 *number)
{
	const char *next = *at;
	bool negative = false;

	/* Two signs, for "r1 + -8". */
	for (int i = 0; i < 2; i++) {
		if (scan_text(&next, "-"))
			negative = !negative;
		else
			scan_text(&next, "+");
	}
	if (!scan_digits(&next, number) || (negative && *number > BIT(63)))
		return false;
	*number = negative ? -*number : *number;
	*at = next;
	return true;
}

bool scan_name(const char **at, struct operand_value *value)
{
	const char *start = skip_space(*at), *end = start;
	const bool quoted = *start == '"';

	if (quoted)
		end = strchr(++start, '"');
	else if (digit_value(*start) >= 10)
		while (is_name_char(*end))
			end++;
	if (!end || end == start)
		return false;
	*value = (struct operand_value){ .name = start, .length = end - start };
	*at = end + quoted;
	return true;
}

bool scan_value(const char **at, struct operand_value *value)
{
	*value = (struct operand_value){ 0 };
	if (!scan_name(at, value))
		return scan_number(at, &value->number);
	if (*skip_space(*at) == '+' || *skip_space(*at) == '-')
		scan_number(at, &value->number);
	return true;
}

void fail_expecting(struct assembler *as, const char *wanted)
{
	as->at = skip_space(as->at);
	if (!*as->at)
		asm_fail(as, "expected %s at the end of the line", wanted);
	asm_fail(as, "expected %s at \"%.40s\"", wanted, as->at);
}

void expect_comma(struct assembler *as)
{
	if (!scan_text(&as->at, ","))
		fail_expecting(as, "a comma");
}

struct operand_value expect_name(struct assembler *as)
{
	struct operand_value name;

	if (!scan_name(&as->at, &name))
		fail_expecting(as, "a name");
	return name;
}

u32 expect_count(struct assembler *as)
{
	const char *at = as->at;
	u64 number;

	if (!scan_digits(&at, &number) || number > UINT32_MAX)
		fail_expecting(as, "a number from 0 to 4294967295");
	as->at = at;
	return number;
}

bool fits_bits(u64 number, unsigned bits)
{
	return number <= low_mask(bits) || sign_extend(number, bits) == (s64)number;
}

static char *after_string(char *quote)
{
	char *at = quote + 1;

	while (*at && *at != '"' && *at != '\n')
		at += at[0] == '\\' && at[1] && at[1] != '\n' ? 2 : 1;
	return at + (*at == '"');
}

char *find_unquoted(char *at, const char *stops)
{
	while (*at && !strchr(stops, *at))
		at = *at == '"' ? after_string(at) : at + 1;
	return at;
}

/* Line ends become LF, no-break spaces become spaces, and byte order marks go. */
static void normalise(char *text)
{
	char *out = text;

	for (const char *at = text; *at; at++) {
		if (!strncmp(at, "\xef\xbb\xbf", 3)) {
			at += 2;
		} else if (!strncmp(at, "\xc2\xa0", 2)) {
			*out++ = ' ';
			at++;
		} else if (at[0] != '\r' || at[1] != '\n') {
			*out++ = (char)(*at == '\r' ? '\n' : *at);
		}
	}
	*out = '\0';
}

static void blank_block_comments(struct loader *loader, char *text)
{
	for (char *at = text; *(at = find_unquoted(at, "#;/")); at += *at != '\0') {
		const char *end;

		if (*at == '#' || !strncmp(at, "//", 2) ||
		    (*at == ';' && (at == text || strchr(" \t\n", at[-1])))) {
			at = strchrnul(at, '\n');
		} else if (!strncmp(at, "/*", 2)) {
			end = strstr(at + 2, "*/");
			if (!end) {
				for (loader->line = 1; text < at; text++)
					loader->line += *text == '\n';
				load_fail(loader, "this comment never ends");
			}
			for (; at <= end; at++)
				*at = *at == '\n' ? '\n' : ' ';
			*at = ' ';
		}
	}
}

char *decode_source(struct loader *loader, const u8 *bytes, size_t size)
{
	char *text = memcpy(arena_alloc(loader->arena, size + 1, 1), bytes, size);

	if (strlen(text) != size)
		load_fail(
			loader,
			"not assembly text: it has NUL bytes, as binary files and UTF-16 do; save it as UTF-8");
	normalise(text);
	blank_block_comments(loader, text);
	return text;
}
