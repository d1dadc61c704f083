#include "engine/request.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

enum { FIRST_CAPACITY = 256 };

void *reply_extend(struct reply *reply, size_t size)
{
	const size_t used = reply->size;

	if (size > MAX_REPLY_BYTES - used)
		return NULL;
	if (used + size >= reply->capacity) {
		const size_t capacity = MAX(used + size + 1, 2 * used + FIRST_CAPACITY);
		u8 *bytes = realloc(reply->bytes, capacity);

		if (!bytes)
			return NULL;
		reply->bytes = bytes;
		reply->capacity = capacity;
	}
	reply->size += size;
	return reply->bytes + used;
}

int reply_add(struct reply *reply, const void *bytes, size_t size, struct kelp_error *error)
{
	void *room = reply_extend(reply, size);

	if (!room)
		return error_no_memory(error);
	if (size)
		memcpy(room, bytes, size);
	return 0;
}

void reply_clear(struct reply *reply)
{
	reply->count = reply->cursor = reply->size = 0;
}

void reply_release(struct reply *reply)
{
	free(reply->bytes);
	*reply = (struct reply){ 0 };
}
