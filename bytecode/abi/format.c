#include "bytecode/abi/format.h"

#include <string.h>

#include "base/characters.h"

enum { MAX_WIDTH = 1 << 15 };

static bool is_one_of(char c, const char *set)
{
	return c && strchr(set, c);
}

static bool is_control(char c)
{
	return ((u8)c < ' ' || c == 0x7f) && !is_one_of(c, "\t\n\v\f\r");
}

static bool is_alphanumeric(char c)
{
	return ascii_is_digit(c) || ascii_is_letter(c);
}

/* Steps past @text if the format goes on with it. */
static bool take(const char **format, const char *text)
{
	const bool is_next = !strncmp(*format, text, strlen(text));

	if (is_next)
		*format += strlen(text);
	return is_next;
}

static void read_padding(const char **format, struct format_piece *piece)
{
	for (; is_one_of(**format, "0+- "); ++*format) {
		piece->pads_with_zeros |= **format == '0';
		piece->pads_right |= **format == '-';
		if (is_one_of(**format, "+ ") && piece->sign != '+')
			piece->sign = **format;
	}
	for (; ascii_is_digit(**format); ++*format)
		piece->width = MIN(piece->width * 10 + (**format - '0'), MAX_WIDTH);
}

static enum piece_kind pointer_kind(const char *style)
{
	if (is_one_of(*style, "Ii") && is_one_of(style[1], "46"))
		return style[1] == '4' ? PIECE_IPV4 : PIECE_IPV6;
	if (is_one_of(*style, "ku") && style[1] == 's')
		return is_alphanumeric(style[2]) ? PIECE_INVALID : PIECE_STRING;
	if (is_one_of(*style, "sSB"))
		return PIECE_SYMBOL;
	return is_one_of(*style, "Kx") || !is_alphanumeric(*style) ? PIECE_POINTER : PIECE_INVALID;
}

/*
 * For a program, Linux reads at most two characters of the style, and passes over the
 * rest: %pI6c is %pI6. What it turns into text in advance loses its width too.
 */
static enum piece_kind read_pointer(const char **format, struct format_piece *piece)
{
	const enum piece_kind kind = pointer_kind(*format);

	piece->letter = **format;
	if (piece_follows_pointer(kind) || piece->letter == 'B')
		piece->width = 0;
	while (is_alphanumeric(**format))
		++*format;
	return kind;
}

static enum piece_kind read_conversion(const char **format, struct format_piece *piece)
{
	if (take(format, "s"))
		return is_alphanumeric(**format) ? PIECE_INVALID : PIECE_STRING;
	if (take(format, "p"))
		return read_pointer(format, piece);
	if (take(format, "c"))
		return PIECE_CHARACTER;
	piece->is_wide = take(format, "ll") || take(format, "l");
	piece->letter = **format;
	if (take(format, "d") || take(format, "i"))
		return PIECE_SIGNED;
	if (take(format, "x") || take(format, "X"))
		return PIECE_HEX;
	return take(format, "u") ? PIECE_UNSIGNED : PIECE_INVALID;
}

struct format_piece format_next(const char **format)
{
	struct format_piece piece = { .letter = *(*format)++ };

	if (piece.letter != '%' || take(format, "%")) {
		piece.kind = is_control(piece.letter) ? PIECE_INVALID : PIECE_TEXT;
		return piece;
	}
	read_padding(format, &piece);
	piece.kind = read_conversion(format, &piece);
	return piece;
}
