/* Maps and globals. The engine checks names and sizes; this file checks its answers. */
#include <elf.h>
#include <limits.h>

#include "api/turn.h"

_Static_assert(KELP_MAX_NAME == MAX_NAME, "an item has room for any name");

/* No name is taken as an empty one, which the engine then does not find. */
static struct request request_on(enum request_op op, const char *name, size_t key_size,
				 size_t value_size)
{
	return (struct request){
		.args = { .op = op, .key_size = key_size, .value_size = value_size },
		.name = span_of_name(name ?: ""),
	};
}

static int check_sizes(struct kelp *kelp, size_t key_size, size_t value_size)
{
	if (key_size <= MAX_ELEMENT_BYTES && value_size <= MAX_ELEMENT_BYTES)
		return 0;
	return handle_check(kelp) ?: error_input(&kelp->error, "no key or value is that large");
}

static int ask_for_index(struct kelp *kelp, const struct request *request)
{
	const int err = handle_ask(kelp, request);

	if (err)
		return err;
	return kelp->reply.count > INT_MAX ? handle_distrust(kelp) : (int)kelp->reply.count;
}

int kelp_map_get_info(struct kelp *kelp, const char *map, struct kelp_map_info *info)
{
	TAKE_TURN(kelp);
	struct request request = request_on(REQUEST_MAP_INFO, map, 0, 0);
	const int err = handle_fetch(kelp, &request, info, sizeof(*info));

	if (!err && MAX(info->key_size, info->value_size) > MAX_ELEMENT_BYTES)
		return handle_distrust(kelp);
	return err;
}

int kelp_map_lookup(struct kelp *kelp, const char *map, const void *key, size_t key_size,
		    void *value, size_t value_size)
{
	TAKE_TURN(kelp);
	struct request request = request_on(REQUEST_MAP_LOOKUP, map, key_size, value_size);

	request.keys = (struct span){ key, key_size };
	return check_sizes(kelp, key_size, value_size) ?:
		       handle_fetch(kelp, &request, value, value_size);
}

int kelp_map_update(struct kelp *kelp, const char *map, const void *key, size_t key_size,
		    const void *value, size_t value_size)
{
	struct kelp_elements element = { (void *)key, (void *)value, key_size, value_size, 1 };

	return kelp_map_write(kelp, map, &element, KELP_UPDATE_ANY);
}

int kelp_map_delete(struct kelp *kelp, const char *map, const void *key, size_t key_size)
{
	TAKE_TURN(kelp);
	struct request request = request_on(REQUEST_MAP_DELETE, map, key_size, 0);

	request.keys = (struct span){ key, key_size };
	return check_sizes(kelp, key_size, 0) ?: handle_ask(kelp, &request);
}

/* How many of @wanted elements go in the next request. */
static size_t lot_size(const struct kelp_elements *elements, size_t wanted)
{
	const size_t most = BULK_BYTES / (elements->key_size + elements->value_size + 1) + 1;

	return MIN(wanted - elements->count, most);
}

/* @array may be NULL when its items have no size. */
static void *item(void *array, size_t size, size_t index)
{
	return size ? (char *)array + index * size : "";
}

int kelp_map_write(struct kelp *kelp, const char *map, struct kelp_elements *elements,
		   enum kelp_update mode)
{
	TAKE_TURN(kelp);
	const size_t key_size = elements->key_size, value_size = elements->value_size;
	struct request request = request_on(REQUEST_MAP_WRITE, map, key_size, value_size);
	const size_t wanted = elements->count;
	int err = check_sizes(kelp, key_size, value_size);

	request.args.mode = mode;
	for (elements->count = 0; !err;) {
		const size_t first = elements->count, count = lot_size(elements, wanted);

		request.args.count = count;
		request.keys =
			(struct span){ item(elements->keys, key_size, first), count * key_size };
		request.data = (struct span){ item(elements->values, value_size, first),
					      count * value_size };
		err = handle_ask(kelp, &request);
		if (err ? kelp->reply.count >= MAX(count, 1) : kelp->reply.count != count)
			return handle_distrust(kelp);
		elements->count += kelp->reply.count;
		if (elements->count == wanted)
			break;
	}
	return err;
}

static void take_elements(const struct reply *reply, struct kelp_elements *elements)
{
	const size_t key_size = elements->key_size, value_size = elements->value_size;

	for (size_t i = 0; i < reply->count; i++, elements->count++) {
		const u8 *key = item(reply->bytes, key_size + value_size, i);

		memcpy(item(elements->keys, key_size, elements->count), key, key_size);
		memcpy(item(elements->values, value_size, elements->count), key + key_size,
		       value_size);
	}
}

int kelp_map_read(struct kelp *kelp, const char *map, uint64_t *cursor,
		  struct kelp_elements *elements)
{
	TAKE_TURN(kelp);
	struct request request =
		request_on(REQUEST_MAP_READ, map, elements->key_size, elements->value_size);
	const size_t wanted = elements->count, stride = elements->key_size + elements->value_size;
	const struct reply *reply = &kelp->reply;
	int err = check_sizes(kelp, elements->key_size, elements->value_size);

	for (elements->count = 0; !err;) {
		request.args.cursor = *cursor;
		request.args.count = lot_size(elements, wanted);
		request.reply_limit = request.args.count * stride;
		err = handle_ask(kelp, &request);
		if (err)
			break;
		if (reply->count > request.args.count || reply->size != reply->count * stride)
			return handle_distrust(kelp);
		take_elements(reply, elements);
		*cursor = reply->cursor;
		if (reply->count < request.args.count || elements->count == wanted)
			break;
	}
	return err;
}

static void take_findings(const struct reply *reply, struct kelp_elements *elements, u8 *found)
{
	const size_t size = elements->value_size;

	for (size_t i = 0; i < reply->count; i++, elements->count++) {
		const u8 *value = reply->bytes + i * (size + 1);

		memcpy(item(elements->values, size, elements->count), value, size);
		if (found)
			found[elements->count] = !!value[size];
	}
}

static int ask_of_each_key(struct kelp *kelp, enum request_op op, const char *map,
			   struct kelp_elements *elements, u8 *found)
{
	TAKE_TURN(kelp);
	const size_t key_size = elements->key_size, stride = elements->value_size + 1;
	struct request request = request_on(op, map, key_size, elements->value_size);
	const struct reply *reply = &kelp->reply;
	const size_t wanted = elements->count;
	int err = check_sizes(kelp, key_size, elements->value_size);

	for (elements->count = 0; !err;) {
		const size_t count = request.args.count = lot_size(elements, wanted);

		request.keys = (struct span){ item(elements->keys, key_size, elements->count),
					      count * key_size };
		request.reply_limit = count * stride;
		err = handle_ask(kelp, &request);
		if (err && !reply->count)
			break;
		if ((err ? reply->count >= count : reply->count != count) ||
		    reply->size != reply->count * stride)
			return handle_distrust(kelp);
		take_findings(reply, elements, found);
		if (elements->count == wanted)
			break;
	}
	return err;
}

int kelp_map_lookup_batch(struct kelp *kelp, const char *map, struct kelp_elements *elements,
			  uint8_t *found)
{
	return ask_of_each_key(kelp, REQUEST_MAP_FIND_EACH, map, elements, found);
}

int kelp_map_delete_batch(struct kelp *kelp, const char *map, struct kelp_elements *elements,
			  uint8_t *found)
{
	struct kelp_elements keys = { elements->keys, NULL, elements->key_size, 0,
				      elements->count };
	const int err = ask_of_each_key(kelp, REQUEST_MAP_DELETE_EACH, map, &keys, found);

	elements->count = keys.count;
	return err;
}

int kelp_map_count(struct kelp *kelp, const char *map, uint64_t *count)
{
	TAKE_TURN(kelp);
	const struct request request = request_on(REQUEST_MAP_COUNT, map, 0, 0);
	const int err = handle_ask(kelp, &request);

	*count = err ? 0 : kelp->reply.count;
	return err;
}

static int fetch_item(struct kelp *kelp, enum request_op op, u32 number, struct kelp_item *item)
{
	TAKE_TURN(kelp);
	struct request request = { .args = { .op = op, .count = number } };
	const int err = handle_fetch(kelp, &request, item, sizeof(*item));

	if (err)
		return err;
	item->name[KELP_MAX_NAME] = '\0';
	memset(item->reserved, 0, sizeof(item->reserved));
	/* A host that reads until it fails must come to an end, and each item takes a symbol. */
	if (number >= KELP_MAX_SOURCE / sizeof(Elf64_Sym) || item->value_size > MAX_ELEMENT_BYTES)
		return handle_distrust(kelp);
	return 0;
}

int kelp_map_at(struct kelp *kelp, uint32_t number, struct kelp_item *item)
{
	return fetch_item(kelp, REQUEST_MAP_AT, number, item);
}

int kelp_global_at(struct kelp *kelp, uint32_t number, struct kelp_item *item)
{
	return fetch_item(kelp, REQUEST_GLOBAL_AT, number, item);
}

int kelp_map_create(struct kelp *kelp, const char *outer, const char *name)
{
	TAKE_TURN(kelp);
	struct request request = request_on(REQUEST_MAP_CREATE, outer, 0, 0);

	request.data = span_of_name(name ?: "");
	return ask_for_index(kelp, &request);
}

int kelp_program_index(struct kelp *kelp, const char *name)
{
	TAKE_TURN(kelp);
	const struct request request = request_on(REQUEST_PROGRAM_INDEX, name, 0, 0);

	return ask_for_index(kelp, &request);
}

int kelp_global_get(struct kelp *kelp, const char *name, void *value, size_t size)
{
	TAKE_TURN(kelp);
	struct request request = request_on(REQUEST_GLOBAL_GET, name, 0, size);

	return handle_fetch(kelp, &request, value, size);
}

int kelp_global_set(struct kelp *kelp, const char *name, const void *value, size_t size)
{
	TAKE_TURN(kelp);
	struct request request = request_on(REQUEST_GLOBAL_SET, name, 0, size);

	request.data = (struct span){ value, size };
	return check_sizes(kelp, 0, size) ?: handle_ask(kelp, &request);
}
