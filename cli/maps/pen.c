#include "cli/maps/pen.h"

#include <stdarg.h>
#include <stdlib.h>

#include "cli/report.h"

enum { LEAST_CAPACITY = 64 << 10 };

void pen_make_room(struct pen *pen, size_t size)
{
	size_t used, capacity;

	if (pen->file)
		pen_flush(pen);
	used = pen->next - pen->start;
	if (used + size < (size_t)(pen->end - pen->start))
		return;
	capacity = 2 * used + size + LEAST_CAPACITY;
	pen->start = must_resize(pen->start, capacity, 1);
	pen->next = pen->start + used;
	pen->end = pen->start + capacity;
}

void pen_decimal(struct pen *pen, u64 number)
{
	size_t count = 1;
	char *digits;

	for (u64 power = 1; power <= number / 10; power *= 10)
		count++;
	digits = pen_extend(pen, count);
	for (; count > 1; count -= 2, number /= 100) {
		const u8 pair = number % 100;

		digits[count - 1] = (char)('0' + pair % 10);
		digits[count - 2] = (char)('0' + pair / 10);
	}
	if (count)
		digits[0] = (char)('0' + number);
}

void pen_printf(struct pen *pen, const char *format, ...)
{
	va_list values, again;
	size_t size;

	va_start(values, format);
	va_copy(again, values);
	size = vsnprintf(pen->next, pen->end - pen->next, format, values);
	if (size < (size_t)(pen->end - pen->next))
		pen->next += size;
	else
		vsnprintf(pen_extend(pen, size), size + 1, format, again);
	va_end(again);
	va_end(values);
}

void pen_flush(struct pen *pen)
{
	if (pen->file && pen->next > pen->start)
		fwrite(pen->start, 1, pen->next - pen->start, pen->file);
	pen->next = pen->start;
}

void pen_release(struct pen *pen)
{
	pen_flush(pen);
	free(pen->start);
	*pen = (struct pen){ 0 };
}
