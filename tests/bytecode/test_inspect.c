/* The report of an object, which clients encode keys and values from. */
#include <errno.h>

#include "bytecode/inspect/describe.h"
#include "bytecode/inspect/inspect.h"
#include "tests/support/command.h"
#include "tests/support/load.h"
#include "tests/support/test.h"

static json_t *describe(const char *path)
{
	struct object object;
	json_t *description;

	load_path(&object, FORMAT_ELF, path);
	assert_int_equal(object_describe(&object, &description, NULL), 0);
	object_release(&object);
	return description;
}

static json_t *item_named(json_t *owner, const char *list, const char *name)
{
	json_t *items = json_object_get(owner, list);

	for (size_t i = 0; i < json_array_size(items); i++)
		if (!strcmp(json_string_value(json_object_get(json_array_get(items, i), "name")),
			    name))
			return json_array_get(items, i);
	fail_msg("%s has no %s", list, name);
	return NULL;
}

static json_t *type_of(json_t *description, json_t *owner, const char *key)
{
	return json_object_get(json_object_get(description, "types"),
			       json_string_value(json_object_get(owner, key)));
}

/* @part is compact JSON with ' for its quotes. */
static void assert_has(json_t *json, const char *part)
{
	char *text = json_dumps(json, JSON_COMPACT);

	assert_non_null(text);
	for (char *quote = text; (quote = strchr(quote, '"'));)
		*quote = '\'';
	assert_contains(text, part);
	free(text);
}

static void json_gives_programs_maps_and_globals(void **state UNUSED)
{
	json_t *all = describe(TEST_PROG("objects/loader"));

	assert_has(item_named(all, "programs", "first"),
		   "'helpers':['loop','map_lookup_elem','tail_call']");
	assert_has(item_named(all, "programs", "untyped"), "'type':null,'instructions':2");
	assert_has(item_named(all, "programs", "foreign"), "'unsupported':['program type kprobe']");
	assert_has(item_named(all, "maps", "tables"),
		   "'inner':{'name':'tables.inner','kind':'hash'");
	assert_has(item_named(all, "maps", "tables"), "'slots':[{'key':2,'map':'records'}]");
	assert_has(item_named(all, "maps", "stages"), "'slots':[{'key':3,'program':'second'}]");
	assert_has(item_named(all, "globals", "port"),
		   "'map':'.rodata.config','offset':0,'size':2");
	assert_has(item_named(all, "globals", "port"), "'constant':true,'initial':'5000'");
	assert_has(item_named(all, "globals", "zeroed"), "'initial':null");
	json_decref(all);
}

static void json_gives_layouts(void **state UNUSED)
{
	json_t *all = describe(TEST_PROG("objects/loader"));
	json_t *record = type_of(all, item_named(all, "maps", "records"), "value_type");
	json_t *either = type_of(all, item_named(record, "members", ""), "type");
	json_t *pair = type_of(all, item_named(either, "members", "pair"), "type");
	json_t *name = type_of(all, item_named(either, "members", "name"), "type");

	assert_has(record, "'kind':'struct','name':'record','size':20");
	assert_has(type_of(all, item_named(record, "members", "address"), "type"),
		   "'kind':'typedef','name':'__be32'");
	assert_has(item_named(record, "members", "high"), "'bit_offset':67,'bits':5");
	assert_has(type_of(all, item_named(record, "members", "mode"), "type"),
		   "{'name':'MODE_ON','value':7}");
	assert_has(either, "'kind':'union'");
	assert_has(pair, "'size':4,'count':2");
	assert_has(type_of(all, type_of(all, pair, "type"), "type"), "'size':2,'signed':true");
	assert_has(type_of(all, name, "type"), "'encoding':'char'");
	assert_has(type_of(all, item_named(all, "globals", "limit"), "type"), "'name':'__u32'");
	json_decref(all);
}

static void a_type_that_doubles_at_each_level_is_opaque(void **state UNUSED)
{
	json_t *all;

	assert_int_equal(
		run_shell(
			"{ echo 'union u0 { int a; };'; for i in $(seq 14); do "
			"echo \"union u$i { union u$((i - 1)) a, b; };\"; done; "
			"echo 'union u14 deep; union u4 shallow; int f(void) { return 0; }'; } | " CLANG_COMMAND
			" -target bpf -O2 -g -c -x c - -o deep.o")
			.status,
		0);
	all = describe(scratch_path("deep.o"));
	assert_has(type_of(all, item_named(all, "globals", "deep"), "type"), "'kind':'opaque'");
	assert_has(type_of(all, item_named(all, "globals", "shallow"), "type"), "'kind':'union'");
	json_decref(all);
}

static u32 allocations_left;

static void *failing_malloc(size_t size)
{
	return allocations_left-- ? malloc(size) : NULL;
}

static void any_allocation_may_fail(void **state UNUSED)
{
	json_t *whole = describe(TEST_PROG("objects/loader")), *description;
	struct object object;
	u32 failures = 0;

	load_path(&object, FORMAT_ELF, TEST_PROG("objects/loader"));
	for (int err = -ENOMEM; err; failures++) {
		allocations_left = failures;
		json_set_alloc_funcs(failing_malloc, free);
		err = object_describe(&object, &description, NULL);
		json_set_alloc_funcs(malloc, free);
		assert_true(!err || err == -ENOMEM);
	}
	assert_true(failures > 500);
	assert_true(json_equal(description, whole));
	json_decref(description);
	json_decref(whole);
	object_release(&object);
}

static void text_is_for_people(void **state UNUSED)
{
	struct object object;
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	assert_non_null(out);
	load_path(&object, FORMAT_ELF, TEST_PROG("objects/loader"));
	assert_int_equal(object_inspect(&object, false, out, NULL), 0);
	fclose(out);
	assert_contains(text, "  untyped: no known type, section odd_name, 2 instructions\n");
	assert_contains(text, "    helpers: loop, map_lookup_elem, tail_call\n");
	assert_contains(
		text,
		"  records: hash, max_entries 16, 4-byte key (__u32), 20-byte value (struct record)");
	assert_contains(text, "  sockets: reuseport_sockarray, max_entries not set");
	assert_contains(text, "  zeroed: 16-byte variable (__u32[4]) at .bss+");
	free(text);
	object_release(&object);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(json_gives_programs_maps_and_globals),
		cmocka_unit_test(json_gives_layouts),
		cmocka_unit_test(a_type_that_doubles_at_each_level_is_opaque),
		cmocka_unit_test(any_allocation_may_fail),
		cmocka_unit_test(text_is_for_people),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
