#include "cli/maps/writer.h"

#include <stdarg.h>
#include <stdlib.h>

#include "cli/report.h"

enum { LEAST_CAPACITY = 64 << 10 };

void writer_make_room(struct writer *writer, size_t size)
{
	size_t used, capacity;

	if (writer->file)
		writer_flush(writer);
	used = writer->next - writer->start;
	if (used + size < (size_t)(writer->end - writer->start))
		return;
	capacity = 2 * used + size + LEAST_CAPACITY;
	writer->start = must_resize(writer->start, capacity, 1);
	writer->next = writer->start + used;
	writer->end = writer->start + capacity;
}

void writer_decimal(struct writer *writer, u64 number)
{
	size_t count = 1;
	char *digits;

	for (u64 power = 1; power <= number / 10; power *= 10)
		count++;
	digits = writer_extend(writer, count);
	for (; count > 1; count -= 2, number /= 100) {
		const u8 pair = number % 100;

		digits[count - 1] = (char)('0' + pair % 10);
		digits[count - 2] = (char)('0' + pair / 10);
	}
	if (count)
		digits[0] = (char)('0' + number);
}

void writer_printf(struct writer *writer, const char *format, ...)
{
	va_list values, again;
	size_t size;

	va_start(values, format);
	va_copy(again, values);
	size = vsnprintf(writer->next, writer->end - writer->next, format, values);
	if (size < (size_t)(writer->end - writer->next))
		writer->next += size;
	else
		vsnprintf(writer_extend(writer, size), size + 1, format, again);
	va_end(again);
	va_end(values);
}

void writer_flush(struct writer *writer)
{
	if (writer->file && writer->next > writer->start)
		fwrite(writer->start, 1, writer->next - writer->start, writer->file);
	writer->next = writer->start;
}

void writer_release(struct writer *writer)
{
	writer_flush(writer);
	free(writer->start);
	*writer = (struct writer){ 0 };
}
