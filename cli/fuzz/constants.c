#include "cli/fuzz/constants.h"

#include <ctype.h>
#include <linux/bpf.h>
#include <netinet/in.h>
#include <stdlib.h>

#include "cli/report.h"

enum { LEAST_TEXT = 3, MOST_READ = 1 << 16, MOST_READ_BYTES = 16 << 20 };

/* So that one large map or value leaves room for the others. */
enum { ENTRIES_OF_A_MAP = 256, ELEMENTS_OF_AN_ARRAY = 64 };

static void add_number(struct dictionary *dictionary, u64 number)
{
	for (u32 i = 0; i < dictionary->number_count; i++)
		if (dictionary->numbers[i] == number)
			return;
	if (dictionary->number_count < MAX_NUMBERS)
		dictionary->numbers[dictionary->number_count++] = number;
}

static void add_text(struct dictionary *dictionary, const void *bytes, size_t size)
{
	struct text_token text = { .size = (u8)MIN(size, MAX_TEXT) };

	memcpy(text.bytes, bytes, text.size);
	for (u32 i = 0; i < dictionary->text_count; i++)
		if (!memcmp(&dictionary->texts[i], &text, 1 + (size_t)text.size))
			return;
	if (text.size && dictionary->text_count < MAX_TEXTS)
		dictionary->texts[dictionary->text_count++] = text;
}

/* Returns its immediate, or 0. That is a word of its own, where an offset ends in a bracket. */
static u64 read_instruction(struct dictionary *dictionary, char *text)
{
	u64 immediate = 0;

	for (char *word; (word = strsep(&text, " \t"));) {
		const bool is_negative = *word == '-';
		char *end;
		const u64 magnitude = strtoull(word + is_negative, &end, 16);

		if (*end || strncmp(word + is_negative, "0x", 2) != 0)
			continue;
		/* Subtracting is how a range is tested. */
		add_number(dictionary, magnitude);
		immediate = !is_negative    ? magnitude :
			    magnitude >> 32 ? -magnitude :
					      (u32)-magnitude;
		add_number(dictionary, immediate);
	}
	return immediate;
}

/* A run of printable data may go on over several lines. */
static void end_text(struct dictionary *dictionary, struct text_token *text)
{
	if (text->size >= LEAST_TEXT)
		add_text(dictionary, text->bytes, text->size);
	text->size = 0;
}

static void read_data(struct dictionary *dictionary, char *list, struct text_token *text)
{
	for (const char *word; (word = strsep(&list, ","));) {
		const u8 byte = (u8)strtoul(word, NULL, 16);

		if ((isprint(byte) || isspace(byte)) && text->size < MAX_TEXT)
			text->bytes[text->size++] = byte;
		else
			end_text(dictionary, text);
	}
}

/* One program's listing, as it is read beside its places. */
struct reading {
	struct dictionary *dictionary;
	struct subject *subject;
	size_t place, end;
	u64 loaded; /* by the instruction before, for a branch that has no room for it */
};

static void read_code(struct reading *reading, char *line)
{
	const struct kelp_place *places = reading->subject->places;
	const u64 number = strtoull(line, NULL, 10);
	const bool is_branch = strstr(line, ":\tif "), has_immediate = strstr(line, "0x");
	const bool is_load = strstr(line, " = ") && !strchr(line, '*');
	const u64 immediate = read_instruction(reading->dictionary, line);

	while (reading->place + 1 < reading->end &&
	       places[reading->place + 1].instruction <= number)
		reading->place++;
	if (is_branch)
		reading->subject->compared[reading->place] =
			has_immediate ? immediate : reading->loaded;
	reading->loaded = is_load ? immediate : 0;
}

static void read_listing(struct reading *reading, char *listing)
{
	static const char data[] = "\t.byte ";
	struct text_token text = { 0 };

	for (char *line; (line = strsep(&listing, "\n"));) {
		if (!strncmp(line, data, strlen(data))) {
			read_data(reading->dictionary, line + strlen(data), &text);
			continue;
		}
		end_text(reading->dictionary, &text);
		if (isdigit((u8)line[strspn(line, " ")]))
			read_code(reading, line);
	}
}

int constants_from_code(struct dictionary *dictionary, struct subject *subject)
{
	const struct kelp_place *places = subject->places;
	struct kelp_options options = subject->options;
	int status = STATUS_DONE;

	subject->compared = must_zero(subject->place_count, sizeof(u64));
	for (size_t first = 0, end = 0; first < subject->place_count && !status; first = end) {
		struct kelp_buffer listing;
		struct kelp_error error;

		while (end < subject->place_count &&
		       !strcmp(places[end].program, places[first].program))
			end++;
		if (first)
			options.program = places[first].program;
		if (kelp_report(&subject->source, &options, KELP_REPORT_ASSEMBLY, &listing, &error))
			status = report_error(&error);
		else
			read_listing(&(struct reading){ dictionary, subject, first, .end = end },
				     listing.data);
		free(listing.data);
	}
	dictionary->code_number_count = dictionary->number_count;
	return status;
}

/* One entry or global, as its members are taken. */
struct gathering {
	struct dictionary *dictionary;
	struct endpoints endpoints;
};

static void add_address(struct gathering *gathering, const u8 *bytes, u32 size)
{
	struct endpoints *endpoints = &gathering->endpoints;

	if (size == sizeof(struct in6_addr))
		add_text(gathering->dictionary, bytes, size);
	if (endpoints->address_count == ARRAY_SIZE(endpoints->addresses) ||
	    (endpoints->address_count && endpoints->address_size != size))
		return;
	endpoints->address_size = (u8)size;
	memcpy(endpoints->addresses[endpoints->address_count++], bytes, size);
}

static bool is_protocol(u64 number)
{
	return number == IPPROTO_TCP || number == IPPROTO_UDP || number == IPPROTO_ICMPV6 ||
	       number == IPPROTO_SCTP;
}

/* Types seldom say what is an address or a port, so this goes by size and value. */
static void take_number(struct gathering *gathering, u64 number, u32 size)
{
	struct endpoints *endpoints = &gathering->endpoints;

	add_number(gathering->dictionary, number);
	if (size == sizeof(struct in_addr) && number > UINT16_MAX)
		add_address(gathering, (const u8 *)&number, size);
	else if (size <= sizeof(u32) && is_protocol(number))
		endpoints->protocol = (u8)number;
	else if (size == sizeof(u16) && number &&
		 endpoints->port_count < ARRAY_SIZE(endpoints->ports))
		memcpy(endpoints->ports[endpoints->port_count++], &number, size);
}

static void take_bytes(struct gathering *gathering, const u8 *bytes, u32 size)
{
	const u32 unit = size <= sizeof(u64) ? size : sizeof(u32);

	for (u32 at = 0; at + unit <= MIN(size, ELEMENTS_OF_AN_ARRAY * unit); at += unit) {
		u64 number = 0;

		memcpy(&number, bytes + at, unit);
		take_number(gathering, number, unit);
	}
}

static bool may_be_ipv6(const struct shape *shape, const u8 *bytes)
{
	return shape->size == sizeof(struct in6_addr) && shape->kind != SHAPE_STRUCT &&
	       !bytes_are_zero(bytes + sizeof(struct in_addr),
			       sizeof(struct in6_addr) - sizeof(struct in_addr));
}

/* Its type or the map file has said so. */
static bool is_ipv4(const struct shape *shape)
{
	return shape->size == sizeof(struct in_addr) &&
	       (shape->notation == NOTATION_IPV4 || shape->is_big_endian);
}

static void take_prefix(struct gathering *gathering, const u8 *data, u32 size)
{
	if (size == sizeof(struct in_addr) || size == sizeof(struct in6_addr))
		add_address(gathering, data, size);
	else
		add_text(gathering->dictionary, data, size);
	take_bytes(&(struct gathering){ .dictionary = gathering->dictionary }, data, size);
	/* A shorter address may stand at the start of room for a longer. */
	if (size > sizeof(struct in_addr) && size != sizeof(struct in6_addr))
		take_bytes(gathering, data, size);
}

static void take(struct gathering *gathering, const struct shape *shape, const u8 *bytes);

/* The offsets in an anonymous member count from the shape around it. */
static void take_member(struct gathering *gathering, const struct shape *member, const u8 *outer)
{
	if (member->name || !shape_has_members(member))
		take(gathering, member, outer + member->offset);
	else if (member->kind == SHAPE_UNION && may_be_ipv6(member, outer + member->offset))
		add_address(gathering, outer + member->offset, member->size);
	else
		for (u32 i = 0; i < (member->kind == SHAPE_UNION ? 1 : member->count); i++)
			take_member(gathering, &member->parts[i], outer);
}

static void take(struct gathering *gathering, const struct shape *shape, const u8 *bytes)
{
	if (bytes_are_zero(bytes, shape->size) || shape->kind == SHAPE_REFERENCE)
		return;
	if (shape->is_string)
		add_text(gathering->dictionary, bytes + 1, MIN(*bytes, shape->size - 1));
	else if (shape->is_prefix)
		take_prefix(gathering, bytes + PREFIX_LENGTH_SIZE,
			    shape->size - PREFIX_LENGTH_SIZE);
	else if (shape->kind == SHAPE_ARRAY && shape->is_char)
		add_text(gathering->dictionary, bytes, strnlen((const char *)bytes, shape->size));
	else if (may_be_ipv6(shape, bytes))
		add_address(gathering, bytes, shape->size);
	else if (is_ipv4(shape))
		take_prefix(gathering, bytes, shape->size);
	else if (shape->width)
		add_number(gathering->dictionary, (u64)shape_load(shape, bytes));
	else if (shape->kind == SHAPE_STRUCT)
		for (u32 i = 0; i < shape->count; i++)
			take_member(gathering, &shape->parts[i], bytes);
	else if (shape->kind == SHAPE_ARRAY && shape->parts->size > 1)
		for (u32 i = 0; i < MIN(shape->count, ELEMENTS_OF_AN_ARRAY); i++)
			take(gathering, shape->parts, bytes + (size_t)i * shape->parts->size);
	else
		take_bytes(gathering, bytes, shape->size);
	if (shape->kind == SHAPE_ARRAY && shape->parts->size == 1 && shape->size > sizeof(u32))
		add_text(gathering->dictionary, bytes, shape->size);
}

static void take_whole(struct dictionary *dictionary, const struct shape *shape, const u8 *bytes)
{
	struct gathering gathering = { .dictionary = dictionary };
	const struct endpoints *found = &gathering.endpoints;

	take(&gathering, shape, bytes);
	for (u32 i = 0; i < dictionary->endpoint_count; i++)
		if (!memcmp(&dictionary->endpoints[i], found, sizeof(*found)))
			return;
	if ((found->address_count || found->port_count) &&
	    dictionary->endpoint_count < MAX_ENDPOINTS)
		dictionary->endpoints[dictionary->endpoint_count++] = *found;
}

/* A map that cannot be read has nothing to teach. An array's index may well be a port. */
static void take_map(struct dictionary *dictionary, struct kelp *kelp, const char *name,
		     const struct item *map)
{
	const size_t key_size = map->key.size, value_size = map->value.size;
	const size_t most = MIN(MOST_READ, MOST_READ_BYTES / MAX(key_size + value_size, 1) + 1);
	u8 *keys = must_zero(most, key_size), *values = must_zero(most, value_size);
	struct kelp_elements elements = { keys, values, key_size, value_size, most };
	size_t filled = 0, seen = 0;

	if (kelp_map_read(kelp, name, &(u64){ 0 }, &elements))
		elements.count = 0;
	for (size_t i = 0; i < elements.count; i++)
		filled += map->kind != ITEM_ARRAY ||
			  !bytes_are_zero(values + i * value_size, value_size);
	for (size_t i = 0; i < elements.count; i++) {
		if ((map->kind == ITEM_ARRAY &&
		     bytes_are_zero(values + i * value_size, value_size)) ||
		    seen++ % (filled / ENTRIES_OF_A_MAP + 1))
			continue;
		take_whole(dictionary, &map->key, keys + i * key_size);
		take_whole(dictionary, &map->value, values + i * value_size);
	}
	free(values);
	free(keys);
}

static void take_global(struct dictionary *dictionary, struct kelp *kelp, const struct item *global)
{
	u8 *value = must_zero(1, global->value.size);

	if (!kelp_global_get(kelp, global->name, value, global->value.size))
		take_whole(dictionary, &global->value, value);
	free(value);
}

/* Such as an inner map, or an expression's list. */
static void take_untyped_map(struct dictionary *dictionary, struct kelp *kelp, const char *name)
{
	struct kelp_map_info info;
	struct item map;

	if (kelp_map_get_info(kelp, name, &info))
		return;
	map = (struct item){
		.kind = info.kind == BPF_MAP_TYPE_ARRAY ? ITEM_ARRAY : ITEM_KEYED,
		.key = { .size = info.key_size, .is_prefix = info.kind == BPF_MAP_TYPE_LPM_TRIE },
		.value.size = info.value_size,
	};
	take_map(dictionary, kelp, name, &map);
}

void constants_from_data(struct dictionary *dictionary, const struct subject *subject)
{
	static const struct catalog none;
	const struct catalog *catalog =
		subject->maps.loader ? &subject->maps.loader->catalog : &none;
	struct kelp_item listed;

	for (size_t i = 0; i < catalog->count; i++)
		if (catalog->items[i].kind == ITEM_GLOBAL)
			take_global(dictionary, subject->kelp, &catalog->items[i]);
	for (u32 i = 0; !kelp_map_at(subject->kelp, i, &listed); i++) {
		const struct item *map =
			catalog->count ? catalog_find(catalog, listed.name, strlen(listed.name)) :
					 NULL;

		if (!map)
			take_untyped_map(dictionary, subject->kelp, listed.name);
		else if (item_has_entries(map))
			take_map(dictionary, subject->kelp, listed.name, map);
	}
}
