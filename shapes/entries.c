#include "shapes/entries.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "shapes/literal.h"
#include "shapes/sort.h"

enum { READ_BYTES = 1 << 20 };

static bool resize(u8 **array, size_t count, size_t size)
{
	u8 *resized = reallocarray(*array, count, MAX(size, 1));

	if (resized)
		*array = resized;
	return resized;
}

bool entries_reserve(struct entries *entries, size_t more)
{
	size_t capacity = 2 * entries->count + more;

	if (entries->count + more <= entries->capacity)
		return true;
	if (entries->count + more > UINT32_MAX ||
	    !resize(&entries->keys, capacity, entries->map->key.size) ||
	    !resize(&entries->values, capacity, item_value_size(entries->map)))
		return false;
	entries->capacity = capacity;
	return true;
}

void entries_release(struct entries *entries)
{
	free(entries->keys);
	free(entries->values);
	free(entries->order);
}

/* Rearranges @bytes so that memcmp() orders them as they are printed. */
static void make_comparable(const struct shape *shape, u8 *bytes)
{
	bool is_number = shape->kind == SHAPE_INTEGER || shape->kind == SHAPE_ENUM;

	if (shape->width ||
	    (shape->notation != NOTATION_NUMBER && !(is_number && shape->notation == NOTATION_HEX)))
		return;
	if (is_number && !shape->is_big_endian) {
		reverse_bytes(bytes, shape->size);
		bytes[0] ^= shape->is_signed << 7;
	}
	for (u32 i = 0; shape->kind == SHAPE_ARRAY && i < shape->count; i++)
		make_comparable(shape->parts, bytes + (size_t)i * shape->parts->size);
	for (u32 i = 0; shape->kind == SHAPE_STRUCT && i < shape->count; i++) {
		const struct shape *member = &shape->parts[i];

		make_comparable(member, member->name ? bytes + member->offset : bytes);
	}
}

static void write_sort_key(const struct shape *shape, const u8 *key, u8 *out)
{
	u32 bits, size = shape->size - PREFIX_LENGTH_SIZE;

	if (shape->is_string) {
		memcpy(out, key + 1, shape->size - 1);
		out[shape->size - 1] = key[0];
		return;
	}
	if (!shape->is_prefix) {
		memcpy(out, key, shape->size);
		make_comparable(shape, out);
		return;
	}
	memcpy(&bits, key, sizeof(bits));
	memcpy(out, key + PREFIX_LENGTH_SIZE, size);
	clear_bits_past(out, size, bits);
	memcpy(out + size, &(u32){ htonl(bits) }, sizeof(u32));
}

/* The keys rewritten for sorting, which the caller frees; or NULL. */
static u8 *make_sort_keys(const struct entries *entries)
{
	const struct shape *shape = &entries->map->key;
	u8 *keys = calloc(entries->count + 1, MAX(shape->size, 1));

	for (size_t i = 0; keys && i < entries->count; i++)
		write_sort_key(shape, entry_key(entries, i), keys + i * shape->size);
	return keys;
}

bool entries_sort(struct entries *entries)
{
	u8 *keys = make_sort_keys(entries);

	entries->order = keys ? sort_records(keys, entries->count, entries->map->key.size) : NULL;
	free(keys);
	return entries->order;
}

/* Any order brings equal keys together, so only prefixes need rewriting. */
bool entries_find_twins(const struct entries *entries, struct twins *twins)
{
	const size_t size = entries->map->key.size;
	u8 *rewritten = entries->map->key.is_prefix ? make_sort_keys(entries) : NULL;
	const u8 *keys = rewritten ?: entries->keys;
	u32 *order = rewritten || !entries->map->key.is_prefix ?
			     sort_records(keys, entries->count, size) :
			     NULL;
	const bool is_sorted = order;

	*twins = (struct twins){ 0 };
	for (size_t i = 1; order && size && i < entries->count; i++) {
		if (!memcmp(keys + order[i - 1] * size, keys + order[i] * size, size) &&
		    (!twins->second || order[i] < twins->second))
			*twins = (struct twins){ order[i - 1], order[i] };
	}
	free(order);
	free(rewritten);
	return is_sorted;
}

static void move_entry(struct entries *entries, size_t to, size_t from)
{
	memmove(entry_key(entries, to), entry_key(entries, from), entries->map->key.size);
	memmove(entry_value(entries, to), entry_value(entries, from),
		item_value_size(entries->map));
}

/* A search of @count keys that @order sorts. */
static bool has_key(const u8 *keys, const u32 *order, size_t count, const u8 *key, size_t size)
{
	for (size_t low = 0, high = count; low < high;) {
		const size_t middle = low + (high - low) / 2;
		const int sign = memcmp(keys + order[middle] * size, key, size);

		if (!sign)
			return true;
		if (sign < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return false;
}

bool entries_subtract(struct entries *entries, const struct entries *others)
{
	const size_t size = entries->map->key.size, count = entries->count;
	u8 *keys = make_sort_keys(entries), *other_keys = make_sort_keys(others);
	u32 *order = keys && other_keys ? sort_records(other_keys, others->count, size) : NULL;
	const bool is_sorted = order;

	entries->count = 0;
	for (size_t i = 0; order && i < count; i++)
		if (!has_key(other_keys, order, others->count, keys + i * size, size))
			move_entry(entries, entries->count++, i);
	free(order);
	free(other_keys);
	free(keys);
	return is_sorted;
}

struct kelp_elements entries_elements(const struct entries *entries)
{
	return (struct kelp_elements){ entries->keys, entries->values, entries->map->key.size,
				       item_value_size(entries->map), entries->count };
}

/* Takes in the @count entries that lie past the last. */
static void accept_entries(struct entries *entries, size_t count, bool skip_zeros)
{
	for (size_t i = entries->count, end = i + count; i < end; i++)
		if (!skip_zeros ||
		    !bytes_are_zero(entry_value(entries, i), item_value_size(entries->map)))
			move_entry(entries, entries->count++, i);
}

int entries_read(struct entries *entries, struct kelp *kelp, const char *name,
		 struct kelp_error *error)
{
	struct kelp_elements batch = entries_elements(entries);
	const size_t step = READ_BYTES / (batch.key_size + batch.value_size + 1) + 1;
	struct kelp_map_info info;
	u64 cursor = 0;

	if (kelp_map_get_info(kelp, name, &info))
		return error_copy(error, kelp_last_error(kelp));
	do {
		if (!entries_reserve(entries, step))
			return error_no_memory(error);
		batch.keys = entry_key(entries, entries->count);
		batch.values = entry_value(entries, entries->count);
		batch.count = step;
		if (kelp_map_read(kelp, name, &cursor, &batch))
			return error_copy(error, kelp_last_error(kelp));
		accept_entries(entries, batch.count,
			       entries->map->kind == ITEM_ARRAY &&
				       info.max_entries > MAX_WHOLE_ARRAY);
	} while (batch.count);
	return 0;
}
