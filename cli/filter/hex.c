#include "cli/filter/hex.h"

enum { ROW_BYTES = 16, ROW_COLUMNS = ROW_BYTES / 2 * 5, GAP = 2 };

static char as_graphic(u8 byte)
{
	return (char)(byte > ' ' && byte <= '~' ? byte : '.');
}

/* Returns how many columns the bytes took. */
static u32 put_row(struct writer *out, const u8 *bytes, u32 offset, u32 count)
{
	const u32 columns = 2 * count + (count + 1) / 2;
	char *to;

	writer_puts(out, "\n\t0x");
	if (offset > UINT16_MAX)
		writer_printf(out, "%x", offset >> 16);
	to = writer_extend(out, sizeof("0000: ") - 1 + columns);
	hex_put_byte(to, (u8)(offset >> 8));
	hex_put_byte(to + 2, (u8)offset);
	to = mempcpy(to + 4, ": ", 2);
	for (u32 i = 0; i < count; i++, to += 2) {
		if (i % 2 == 0)
			*to++ = ' ';
		hex_put_byte(to, bytes[offset + i]);
	}
	return columns;
}

void hex_put_rows(struct writer *out, const u8 *bytes, u32 size)
{
	for (u32 at = 0; at < size; at += ROW_BYTES)
		put_row(out, bytes, at, MIN(size - at, ROW_BYTES));
}

void hex_put_rows_with_text(struct writer *out, const u8 *bytes, u32 size)
{
	for (u32 at = 0; at < size; at += ROW_BYTES) {
		const u32 count = MIN(size - at, ROW_BYTES);
		const u32 spaces = ROW_COLUMNS + GAP - put_row(out, bytes, at, count);
		char *to = memset(writer_extend(out, spaces + count), ' ', spaces);

		for (u32 i = 0; i < count; i++)
			to[spaces + i] = as_graphic(bytes[at + i]);
	}
}

/* tcpdump leaves out a CR that ends a line, or is one of the last two bytes. */
void hex_put_text(struct writer *out, const u8 *bytes, u32 size)
{
	char *to;

	writer_putc(out, '\n');
	to = writer_extend(out, size);
	for (u32 i = 0; i < size; i++) {
		const u8 byte = bytes[i];

		if (byte == ' ' || byte == '\t' || byte == '\n')
			*to++ = (char)byte;
		else if (byte != '\r' || (i + 2 < size && bytes[i + 1] != '\n'))
			*to++ = as_graphic(byte);
	}
	out->next = to;
}
