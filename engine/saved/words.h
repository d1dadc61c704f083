/* Writing and reading the little-endian words of saved state. */
#pragma once

#include "base/error.h"
#include "engine/request.h"

/* A change to what any part writes needs a new one, and a reader for the old. */
enum { SAVED_VERSION = 1 };

/* After a failure, which @err keeps, writing does nothing and reading gives zeros. */
struct word_writer {
	struct reply *bytes;
	int err;
	struct kelp_error *error;
};

struct word_reader {
	const u64 *at, *end;
	int err;
	struct kelp_error *error;
};

/* Fails a writer or a reader with the result of @failure, unless it has failed before. */
#define words_fail(words, failure) ((words)->err ? (void)0 : note_failure(&(words)->err, failure))

static inline void note_failure(int *err, int failure)
{
	*err = failure;
}

/* For contents that no run could have written, though the checksum is right. */
#define refuse_damaged(in, why, ...)                                      \
	words_fail(in, error_set((in)->error, KELP_ERROR_INPUT, -EBADMSG, \
				 "the saved state is damaged: " why, ##__VA_ARGS__))

/* Says whether all is still well. */
#define expect(in, condition, ...) \
	((condition) ? !(in)->err : (refuse_damaged(in, __VA_ARGS__), false))

static inline int refuse_saved_size(struct kelp_error *error)
{
	return error_limit(error, "saved state holds at most %u MiB", KELP_MAX_SAVED >> 20);
}

/* Zeroed room that is padded to whole words, or NULL. It moves with the next write. */
u8 *put_room(struct word_writer *out, size_t size);
void put_bytes(struct word_writer *out, const void *bytes, size_t size);
void put_name(struct word_writer *out, const char *name);

/* NULL after a failure. */
const void *take_bytes(struct word_reader *in, u64 size);
/* A word that is @what, and may be at most @most. */
u64 take_at_most(struct word_reader *in, u64 most, const char *what);
/* Never NULL. */
const char *take_name(struct word_reader *in);

static inline void put_word(struct word_writer *out, u64 word)
{
	struct reply *bytes = out->bytes;

	if (unlikely(out->err ||
		     bytes->size + sizeof(word) >= MIN(bytes->capacity, KELP_MAX_SAVED))) {
		put_bytes(out, &word, sizeof(word));
		return;
	}
	memcpy(bytes->bytes + bytes->size, &word, sizeof(word));
	bytes->size += sizeof(word);
}

static inline u64 take_word(struct word_reader *in)
{
	return expect(in, in->at < in->end, "it ends too soon") ? *in->at++ : 0;
}

static inline u64 pair_of(u32 low, u32 high)
{
	return (u64)high << 32 | low;
}
