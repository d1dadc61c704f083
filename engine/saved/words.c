#include "engine/saved/words.h"

static int fail_to_grow(const struct word_writer *out, size_t size)
{
	_Static_assert(KELP_MAX_SAVED == MAX_REPLY_BYTES, "the state is one reply");

	return size > KELP_MAX_SAVED - out->bytes->size ? refuse_saved_size(out->error) :
							  error_no_memory(out->error);
}

u8 *put_room(struct word_writer *out, size_t size)
{
	const size_t padded = ALIGN_UP(size, sizeof(u64));
	u8 *room = out->err ? NULL : reply_extend(out->bytes, padded);

	if (room)
		return memset(room, 0, padded);
	words_fail(out, fail_to_grow(out, padded));
	return NULL;
}

void put_bytes(struct word_writer *out, const void *bytes, size_t size)
{
	u8 *room = put_room(out, size);

	if (room && size)
		memcpy(room, bytes, size);
}

void put_name(struct word_writer *out, const char *name)
{
	put_word(out, strlen(name) + 1);
	put_bytes(out, name, strlen(name) + 1);
}

const void *take_bytes(struct word_reader *in, u64 size)
{
	const u64 *bytes = in->at;

	if (!expect(in, size <= (u64)(in->end - in->at) * sizeof(u64), "it ends too soon"))
		return NULL;
	in->at += ALIGN_UP(size, sizeof(u64)) / sizeof(u64);
	return bytes;
}

u64 take_at_most(struct word_reader *in, u64 most, const char *what)
{
	const u64 word = take_word(in);

	return expect(in, word <= most, "%s is out of range", what) ? word : 0;
}

const char *take_name(struct word_reader *in)
{
	const u64 size = take_word(in);
	const char *name = take_bytes(in, size);

	return name && expect(in, strnlen(name, size) + 1 == size, "a name has no end") ? name : "";
}
