#include "shapes/complaint.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void complain(struct complaint *complaint, const char *format, ...)
{
	va_list values;

	complaint->has_choices = complaint->is_full = false;
	va_start(values, format);
	vsnprintf(complaint->text, sizeof(complaint->text), format, values);
	va_end(values);
}

void complaint_offer(struct complaint *complaint, const char *choice)
{
	static const char more[] = ", ...";
	const char *lead = complaint->has_choices ? ", " : "; the choices are ";
	size_t used = strlen(complaint->text), room = sizeof(complaint->text) - used;

	if (complaint->is_full)
		return;
	complaint->has_choices = true;
	complaint->is_full = strlen(lead) + strlen(choice) + sizeof(more) > room;
	if (complaint->is_full)
		snprintf(complaint->text + used, room, "%s", more);
	else
		snprintf(complaint->text + used, room, "%s%s", lead, choice);
}
