#include "api/envelope.h"

#include "base/siphash.h"
#include "engine/saved/words.h"

#define MAGIC "\x89kelpsv\n"

#define refuse_file(error, ...) error_set(error, KELP_ERROR_INPUT, -EBADMSG, __VA_ARGS__)

/* Each part follows with its size, and then comes the checksum. */
struct envelope {
	char magic[8];
	u64 version;
	u64 count;
};

static u64 add_to_checksum(u64 sum, struct span part)
{
	return siphash_words(sum, part.size, part.bytes, part.size / sizeof(u64));
}

size_t envelope_size(struct parts parts)
{
	size_t size = sizeof(struct envelope) + sizeof(u64);

	for (size_t i = 0; i < parts.count; i++)
		size += sizeof(u64) + parts.at[i].size;
	return size;
}

void envelope_write(struct parts parts, FILE *out)
{
	struct envelope envelope = { .version = SAVED_VERSION, .count = parts.count };
	u64 sum = parts.count;

	memcpy(envelope.magic, MAGIC, sizeof(envelope.magic));
	fwrite(&envelope, sizeof(envelope), 1, out);
	for (const struct span *part = parts.at; part < parts.at + parts.count; part++) {
		fwrite(&(u64){ part->size }, sizeof(u64), 1, out);
		fwrite(part->bytes, 1, part->size, out);
		sum = add_to_checksum(sum, *part);
	}
	fwrite(&sum, sizeof(sum), 1, out);
}

static int refuse_short(struct span file, struct kelp_error *error)
{
	return refuse_file(error, "the saved state is cut off after %zu bytes", file.size);
}

int envelope_check_start(struct span file, struct kelp_error *error)
{
	const struct envelope *envelope = file.bytes;

	if (!file.size)
		return refuse_file(error, "the saved state is empty");
	if (memcmp(file.bytes, MAGIC, MIN(file.size, sizeof(envelope->magic))) != 0)
		return refuse_file(error, "this is not state that kelp has saved");
	if (file.size < sizeof(*envelope))
		return refuse_short(file, error);
	if (envelope->version != SAVED_VERSION)
		return error_unsupported(
			error, "the saved state has version %llu, and this kelp reads version %d",
			(unsigned long long)envelope->version, SAVED_VERSION);
	return 0;
}

static int find_parts(struct span file, struct parts parts, struct kelp_error *error)
{
	const struct envelope *envelope = file.bytes;
	const u64 *first = (const u64 *)(envelope + 1);
	struct word_reader in = { .at = first,
				  .end = (const u64 *)file.bytes + file.size / sizeof(u64) };
	u64 sum = envelope->count;

	for (u64 i = 0; i < envelope->count && !in.err; i++) {
		const u64 size = take_word(&in);
		const struct span part = { take_bytes(&in, size), size };

		sum = in.err ? 0 : add_to_checksum(sum, part);
		if (i < parts.count)
			parts.at[i] = part;
	}
	sum ^= take_word(&in);
	if (in.err)
		return refuse_short(file, error);
	if (sum || in.at != in.end || file.size % sizeof(u64))
		return refuse_file(error, "the saved state is damaged: its %s is wrong",
				   sum ? "checksum" : "length");
	if (envelope->count != parts.count)
		return error_set(error, KELP_ERROR_INPUT, -ESTALE,
				 "the state was saved for %llu CPUs or programs, not %zu",
				 (unsigned long long)envelope->count, parts.count);
	return 0;
}

int envelope_open(struct span file, struct parts parts, struct kelp_error *error)
{
	return envelope_check_start(file, error) ?: find_parts(file, parts, error);
}
