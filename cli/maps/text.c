#include "cli/maps/text.h"

#include <stdarg.h>
#include <stdlib.h>

#include "cli/report.h"

enum { LEAST_CAPACITY = 64 << 10 };

void text_make_room(struct text *text, size_t size)
{
	size_t used, capacity;

	if (text->file)
		text_flush(text);
	used = text->next - text->start;
	if (used + size < (size_t)(text->end - text->start))
		return;
	capacity = 2 * used + size + LEAST_CAPACITY;
	text->start = must_resize(text->start, capacity, 1);
	text->next = text->start + used;
	text->end = text->start + capacity;
}

void text_decimal(struct text *text, u64 number)
{
	size_t count = 1;
	char *digits;

	for (u64 power = 1; power <= number / 10; power *= 10)
		count++;
	digits = text_extend(text, count);
	for (; count > 1; count -= 2, number /= 100) {
		const u8 pair = number % 100;

		digits[count - 1] = (char)('0' + pair % 10);
		digits[count - 2] = (char)('0' + pair / 10);
	}
	if (count)
		digits[0] = (char)('0' + number);
}

void text_printf(struct text *text, const char *format, ...)
{
	va_list values, again;
	size_t size;

	va_start(values, format);
	va_copy(again, values);
	size = vsnprintf(text->next, text->end - text->next, format, values);
	if (size < (size_t)(text->end - text->next))
		text->next += size;
	else
		vsnprintf(text_extend(text, size), size + 1, format, again);
	va_end(again);
	va_end(values);
}

void text_flush(struct text *text)
{
	if (text->file && text->next > text->start)
		fwrite(text->start, 1, text->next - text->start, text->file);
	text->next = text->start;
}

void text_release(struct text *text)
{
	text_flush(text);
	free(text->start);
	*text = (struct text){ 0 };
}
