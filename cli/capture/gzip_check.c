#include "cli/capture/gzip_check.h"

#include <stdlib.h>
#include <zlib.h>

#define HEADER "\x1f\x8b\x08"

enum { HEADER_SIZE = sizeof(HEADER) - 1, TRAILER_SIZE = 8 };

void gzip_check_release(struct gzip_check *check)
{
	free(check->input.data);
}

void gzip_check_input(struct gzip_check *check, const u8 *bytes, size_t size)
{
	struct bytes *input = &check->input;
	const size_t spent =
		MAX(check->searched - check->input_offset, TRAILER_SIZE) - TRAILER_SIZE;

	if (spent)
		memmove(input->data, input->data + spent, input->size -= spent);
	check->input_offset += spent;
	bytes_append(input, bytes, size);
}

/* Ends the member with the first bytes of @data if the trailer before @end says so. */
static bool try_trailer(struct gzip_check *check, const u8 *end, const u8 **data, size_t *size)
{
	u32 rest;

	if (end < check->input.data + TRAILER_SIZE)
		return false;
	rest = load32(end - sizeof(u32), false) - check->size;
	if (rest > *size || crc32(check->crc, *data, rest) != load32(end - TRAILER_SIZE, false))
		return false;
	*data += rest;
	*size -= rest;
	check->crc = check->size = 0;
	return true;
}

/* A header that has not come whole yet is found the next time, when its member has no data left. */
void gzip_check_output(struct gzip_check *check, u64 used, const u8 *data, size_t size)
{
	const u8 *start = check->input.data, *at = start + (check->searched - check->input_offset);
	const u8 *end = start + MIN(used - check->input_offset + HEADER_SIZE, check->input.size);

	for (const u8 *found; size && (found = memmem(at, end - at, HEADER, HEADER_SIZE));) {
		try_trailer(check, found, &data, &size);
		at = found + 1;
	}
	if (end - at >= HEADER_SIZE)
		at = end - HEADER_SIZE;
	check->searched = check->input_offset + (at - start);
	if (size)
		check->crc = crc32(check->crc, data, size);
	check->size += size;
}

bool gzip_check_end(struct gzip_check *check, u64 used)
{
	const u8 *data = check->input.data;
	size_t size = 0;

	return (!check->crc && !check->size) ||
	       try_trailer(check, data + (used - check->input_offset), &data, &size);
}
