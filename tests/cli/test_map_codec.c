/* Random bytes of random types survive being printed and read again. */
#include "cli/maps/print_value.h"
#include "kelp.h"
#include "loader/read_value.h"
#include "shapes/sort.h"
#include "shapes/types.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

enum { TYPES = 3000, VALUES_PER_TYPE = 12, MAX_NESTING = 3, MAX_TYPE_SIZE = 1 << 16 };

struct generator {
	struct random random;
	json_t *types;
	unsigned names;
};

/* Adds @type to the table, and returns it with its id in the member "id". */
static json_t *define(struct generator *generator, json_t *type)
{
	json_t *id = json_sprintf("%zu", json_object_size(generator->types));

	json_object_set_new(generator->types, json_string_value(id), type);
	json_object_set_new(type, "id", id);
	return type;
}

static json_t *integer_type(struct generator *generator, const char *name, int size, bool is_signed)
{
	return define(generator, json_pack("{ss ss si sb}", "kind", "int", "name", name, "size",
					   size, "signed", is_signed));
}

static json_t *enum_type(struct generator *generator)
{
	return define(generator,
		      json_pack("{ss si sb s[{sssi}{sssi}{sssi}{sssi}]}", "kind", "enum", "size",
				1 << random_below(&generator->random, 4), "signed",
				random_percent(&generator->random, 50), "values", "name", "NONE",
				"value", 0, "name", "ONE", "value", 1, "name", "MINUS", "value", -1,
				"name", "LARGE", "value", 257));
}

static json_t *number_type(struct generator *generator)
{
	struct random *random = &generator->random;
	int size = 2 << random_below(random, 3);

	switch (random_below(random, 6)) {
	case 0:
		return enum_type(generator);
	case 1:
		return integer_type(generator, "char", 1, true);
	case 2:
		return define(generator, json_pack("{ss si ss}", "kind", "int", "size", 1,
						   "encoding", "bool"));
	case 3:
		return define(generator,
			      json_pack("{ss so si ss}", "kind", "typedef", "name",
					json_sprintf("__be%d", 8 * size), "size", size, "type",
					string_at(integer_type(generator, "", size, false), "id")));
	default:
		return integer_type(generator, "", 1 << random_below(random, 5),
				    random_percent(random, 30));
	}
}

static json_t *any_type(struct generator *generator, int depth);

static json_t *array_type(struct generator *generator, int depth)
{
	static const int counts[] = { 1, 3, 4, 4, 6, 16, 16, MAX_WHOLE_ARRAY + 6 };
	json_t *element = any_type(generator, depth + 1);
	int size = (int)number_at(element, "size"),
	    count = size > 16 ? 2 : random_pick(&generator->random, counts);

	return define(generator, json_pack("{ss si si ss}", "kind", "array", "size", count * size,
					   "count", count, "type", string_at(element, "id")));
}

/* Its names hint at addresses now and then, and it has holes, bitfields and anonymous parts. */
static json_t *members_type(struct generator *generator, int depth, bool is_union)
{
	static const char *const stems[] = { "field", "addr", "mac", "seq" };
	struct random *random = &generator->random;
	json_t *members = json_array();
	int end = 0;

	for (u64 count = 1 + random_below(random, 5); count; count--) {
		bool is_bitfield = random_percent(random, 25),
		     is_anonymous =
			     !is_bitfield && depth < MAX_NESTING && random_percent(random, 20);
		json_t *type = is_bitfield  ? number_type(generator) :
			       is_anonymous ? members_type(generator, depth + 1,
							   random_percent(random, 60)) :
					      any_type(generator, depth + 1);
		int bits = 8 * (int)number_at(type, "size");
		int width = is_bitfield ? 1 + (int)random_below(random, MIN(bits, 64)) : 0;
		int unit = is_bitfield ? 1 : 8 << random_below(random, 3);
		int start = is_union ? 0 : ALIGN_UP(end, unit);
		json_t *name = is_anonymous ? json_string("") :
					      json_sprintf("%s%u", random_pick(random, stems),
							   generator->names++);

		json_array_append_new(members, json_pack("{so ss si si}", "name", name, "type",
							 string_at(type, "id"), "bit_offset", start,
							 "bits", width));
		end = MAX(end, start + (width ? width : bits));
	}
	return define(generator, json_pack("{ss si so}", "kind", is_union ? "union" : "struct",
					   "size", ALIGN_UP(end, 16) / 8, "members", members));
}

static json_t *any_type(struct generator *generator, int depth)
{
	struct random *random = &generator->random;

	switch (random_below(random, depth < MAX_NESTING ? 9 : 5)) {
	case 0:
		return define(generator, json_pack("{ss si}", "kind", "float", "size",
						   4 << random_below(random, 2)));
	case 1:
		return define(generator, json_pack("{ss si}", "kind", "opaque", "size",
						   1 + (int)random_below(random, 20)));
	case 5:
	case 6:
		return array_type(generator, depth);
	case 7:
	case 8:
		return members_type(generator, depth, random_percent(random, 30));
	default:
		return number_type(generator);
	}
}

/* Runs of zeros, ones, noise, and text that looks like other notations. */
static void random_bytes(struct random *random, u8 *bytes, size_t size)
{
	static const char *const texts[] = { "eth0",	"::1",	       "hex(00)",  "text(a)",
					     "1.2.3.4", "a\"\\\n\x7f", "\xc3\xa9", "\x01" };

	memset(bytes, 0, size);
	for (size_t at = 0, len; at < size; at += len) {
		const char *text = random_pick(random, texts);

		len = 1 + random_below(random, 24);
		len = MIN(len, size - at);
		if (random_percent(random, 30))
			random_fill(random, bytes + at, len);
		else if (random_percent(random, 40))
			strncpy((char *)bytes + at, text, len);
		else if (random_percent(random, 20))
			memset(bytes + at, 0xff, len);
	}
}

static void choose_notations(struct random *random, struct shape *shape)
{
	enum notation notation = random_below(random, NOTATION_COUNT);
	u32 parts = shape->kind == SHAPE_ARRAY ? 1 : shape_has_members(shape) ? shape->count : 0;

	if (notation_fits(notation, shape) && (!parts || random_percent(random, 40)))
		shape->notation = notation;
	for (u32 i = 0; i < parts; i++)
		choose_notations(random, &shape->parts[i]);
}

static char *printed(const struct shape *shape, const u8 *bytes)
{
	struct writer writer = { 0 };

	print_value(&writer, shape, bytes);
	writer_putc(&writer, '\0');
	return writer.start;
}

static void assert_standard_json(const char *text)
{
	json_error_t error;
	json_t *json = json_loads(text, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &error);

	if (!json)
		fail_msg("%s: %s", error.text, text);
	json_decref(json);
	for (; *text; text++)
		assert_in_range((u8)*text, ' ', '~');
}

/* @reading knows nothing of the notations of @printing, as in a later run with other options. */
static void check_round_trip(struct random *random, const struct shape *printing,
			     struct shape *reading)
{
	static u8 bytes[MAX_TYPE_SIZE], defaults[MAX_TYPE_SIZE], again[MAX_TYPE_SIZE];
	struct json_reader reader;
	char *text;

	assert_in_range(printing->size, 1, MAX_TYPE_SIZE);
	random_bytes(random, bytes, printing->size);
	random_fill(random, defaults, printing->size);
	memset(again, 0, printing->size);
	text = printed(printing, bytes);
	assert_standard_json(text);
	json_reader_init(&reader, "dump", text, strlen(text));
	if (!read_value(&reader, reading, again, defaults) || !json_expect_end(&reader))
		fail_msg("%s in %s", reader.error.text, text);
	if (memcmp(bytes, again, printing->size) != 0)
		fail_msg("%s came back as %s", text, printed(printing, again));
	json_reader_release(&reader);
	free(text);
}

static void every_value_comes_back(UNUSED void **state)
{
	struct generator generator = { .random = { 1 } };

	for (int i = 0; i < TYPES; i++) {
		struct shape printing, reading;
		struct place place = { .label = "value" };
		json_t *type;

		generator.types = json_object();
		type = any_type(&generator, 0);
		place.size = number_at(type, "size");
		assert_true(shape_build(&printing, generator.types, type, place));
		assert_true(shape_build(&reading, generator.types, type, place));
		assert_int_equal(printing.kind == SHAPE_OPAQUE,
				 !strcmp(string_at(type, "kind"), "opaque"));
		if (i % 2)
			choose_notations(&generator.random, &printing);
		for (int j = 0; j < VALUES_PER_TYPE; j++)
			check_round_trip(&generator.random, &printing, &reading);
		shape_release(&printing);
		shape_release(&reading);
		json_decref(generator.types);
	}
}

/* The description comes from the sandbox, whose word is not taken. */
static void impossible_types_are_opaque(UNUSED void **state)
{
	json_t *type,
		*types = json_loads(
			"{\"int\": {\"kind\": \"int\", \"size\": 24},"
			" \"loop\": {\"kind\": \"typedef\", \"size\": 24, \"type\": \"loop\"},"
			" \"uneven\": {\"kind\": \"array\", \"size\": 24, \"count\": 5, \"type\": \"int\"},"
			" \"outside\": {\"kind\": \"struct\", \"size\": 24,"
			"   \"members\": [{\"name\": \"a\", \"type\": \"int\", \"bit_offset\": 8}]},"
			" \"itself\": {\"kind\": \"union\", \"size\": 24,"
			"   \"members\": [{\"type\": \"itself\"}, {\"type\": \"itself\"}]}}",
			0, NULL);
	const char *id;

	assert_int_equal(json_object_size(types), 5);
	json_object_foreach(types, id, type)
	{
		struct shape shape;

		assert_true(shape_build(&shape, types, type, (struct place){ id, NULL, 24 }));
		assert_int_equal(shape.kind, SHAPE_OPAQUE);
		shape_release(&shape);
	}
	json_decref(types);
}

static void records_are_sorted_and_equal_ones_stay(UNUSED void **state)
{
	enum { MOST = 2000, LONGEST = 9 };
	static u8 records[MOST * LONGEST];
	struct random random = { 1 };

	for (int round = 0; round < 200; round++) {
		const size_t count = random_below(&random, MOST),
			     size = random_below(&random, LONGEST);
		const unsigned percent_set = random_below(&random, 101), values = 2 << round % 8;
		u32 *order;

		for (size_t i = 0; i < count * size; i++)
			records[i] = random_percent(&random, percent_set) ?
					     random_below(&random, values) :
					     0;
		order = sort_records(records, count, size);
		for (size_t i = 1; i < count; i++) {
			const int sign = memcmp(records + order[i - 1] * size,
						records + order[i] * size, size);

			assert_true(order[i] < count &&
				    (sign ? sign < 0 : order[i - 1] < order[i]));
		}
		free(order);
	}
}

static void long_text_reaches_its_file_whole(UNUSED void **state)
{
	struct kelp_buffer ours, expected;
	struct writer writer = { .file = open_memstream(&ours.data, &ours.size) };
	FILE *file = writer.file, *plain = open_memstream(&expected.data, &expected.size);

	for (u64 i = 0, power = 1; i < 30000; i++, power = i % 20 ? 10 * power : 1) {
		const unsigned long long number = power + i % 3 - 2;
		const int width = i % 9999 ? 0 : 100000;

		writer_decimal(&writer, number);
		writer_printf(&writer, " %*llu ", width, number);
		fprintf(plain, "%llu %*llu ", number, width, number);
	}
	writer_release(&writer);
	assert_int_equal(fclose(file) | fclose(plain), 0);
	assert_true(!strcmp(ours.data, expected.data));
	free(ours.data);
	free(expected.data);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_value_comes_back),
		cmocka_unit_test(impossible_types_are_opaque),
		cmocka_unit_test(records_are_sorted_and_equal_ones_stay),
		cmocka_unit_test(long_text_reaches_its_file_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
