#include "cli/search/marks.h"

#include <stdlib.h>

enum { SHARED_MARKS = MARK_SELECTED | MARK_LOST };

static u8 *reach(struct bytes *array, size_t offset, size_t size)
{
	const size_t missing = offset + size - MIN(offset + size, array->size);

	if (missing)
		memset(bytes_extend(array, missing), 0, missing);
	return array->data + offset;
}

static u8 marks_at(const struct bytes *array, u32 number)
{
	return number < array->size ? array->data[number] : 0;
}

static u32 flow_of(const struct marks *marks, u32 verdict)
{
	const size_t number = verdict >> SEARCH_NUMBER_SHIFT;

	if (!(verdict & SEARCH_FRAGMENT))
		return (u32)number;
	return number < marks->owners.size / sizeof(u32) ?
		       load32(marks->owners.data + number * sizeof(u32), false) :
		       0;
}

void marks_add(struct marks *marks, u32 verdict, enum mark mark)
{
	const u32 flow = flow_of(marks, verdict);

	if (verdict & SEARCH_FRAGMENT)
		*reach(&marks->of_datagrams, verdict >> SEARCH_NUMBER_SHIFT, 1) |= mark;
	if (flow)
		*reach(&marks->of_flows, flow, 1) |= mark & SHARED_MARKS;
}

bool marks_have(const struct marks *marks, u32 verdict, enum mark mark)
{
	return marks_at(&marks->of_flows, flow_of(marks, verdict)) & mark ||
	       (verdict & SEARCH_FRAGMENT &&
		marks_at(&marks->of_datagrams, verdict >> SEARCH_NUMBER_SHIFT) & mark);
}

void marks_link(struct marks *marks, struct search_link link)
{
	if (!link.flow || MAX(link.flow, link.datagram) > SEARCH_MAX_NUMBER)
		return;
	store32(reach(&marks->owners, link.datagram * sizeof(u32), sizeof(u32)), link.flow, false);
	*reach(&marks->of_flows, link.flow, 1) |=
		marks_at(&marks->of_datagrams, link.datagram) & SHARED_MARKS;
}

u64 marks_count_incomplete(const struct marks *marks)
{
	u64 count = 0;

	for (size_t i = 0; i < marks->of_flows.size; i++)
		count += marks->of_flows.data[i] == (MARK_SELECTED | MARK_LOST);
	return count;
}

void marks_release(struct marks *marks)
{
	free(marks->of_flows.data);
	free(marks->of_datagrams.data);
	free(marks->owners.data);
}
