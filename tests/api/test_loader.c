/* Map files as a host uses them. The tests of the command have the format. */
#include <errno.h>
#include <locale.h>

#include "kelp.h"
#include "tests/support/test.h"

static const struct kelp_source source = { .name = TEST_PROG("loaded") };
static const u32 modes[] = { 0, KELP_IN_PROCESS | KELP_INTERPRET };

#define TEXT(json) (&(struct kelp_map_text){ "rules.json", json, .size = strlen(json) })
#define JSON(...) #__VA_ARGS__

static u32 verdict_of(struct kelp *kelp)
{
	u8 bytes[60] = { 0 };
	u32 verdict;

	assert_int_equal(
		kelp_run(kelp, &(struct kelp_packet){ bytes, .len = sizeof(bytes) }, 1, &verdict),
		0);
	return verdict;
}

/* Or -1. */
static s64 value_at(struct kelp *kelp, const char *map, u32 key)
{
	u32 value;

	return kelp_map_lookup(kelp, map, &key, sizeof(key), &value, sizeof(value)) ? -1 :
										      (s64)value;
}

static u64 count_of(struct kelp *kelp, const char *map)
{
	u64 count;

	assert_int_equal(kelp_map_count(kelp, map, &count), 0);
	return count;
}

static void one_call_opens_and_fills(UNUSED void **state)
{
	static const char json[] =
		"{\"constant\": 100, \"variable\": 20, // as people write it\n"
		"\"outer\": [{\"key\": 1, \"value\": [{\"key\": 1, \"value\": 0x3}]}],}";
	const struct kelp_setting larger = { "hash", .size = 9 };
	struct kelp_map_info info;
	struct kelp_error error;

	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		const struct kelp_options options = { modes[i], .settings = &larger,
						      .setting_count = 1 };
		struct kelp *kelp = kelp_open_with_maps(&source, TEXT(json), &options, &error);

		assert_non_null(kelp);
		assert_int_equal(verdict_of(kelp), 123);
		assert_int_equal(kelp_map_get_info(kelp, "hash", &info), 0);
		assert_int_equal(info.max_entries, 9);
		kelp_close(kelp);
	}
	assert_null(kelp_open_with_maps(&source, TEXT("{\n\"hsah\": []}"), NULL, &error));
	assert_int_equal(error.kind, KELP_ERROR_INPUT);
	assert_contains(error.message, "rules.json:2:1: there is no map or global \"hsah\"");
	assert_null(kelp_open_with_maps(&source, TEXT(""), NULL, NULL));
	assert_null(kelp_open_with_maps(&(struct kelp_source){ .name = "/nonexistent" }, TEXT("{}"),
					NULL, &error));
	assert_int_equal(error.code, -ENOENT);
}

struct loaded {
	struct kelp_loader *loader;
	struct kelp *kelp;
	struct kelp_error error;
};

static struct loaded open_loaded(u32 flags, u32 cpus)
{
	const struct kelp_options options = { .flags = flags, .cpus = cpus };
	const struct loaded loaded = { .loader = kelp_loader_open(&source, &options, NULL, NULL),
				       .kelp = kelp_open(&source, &options, NULL) };

	assert_true(loaded.loader && loaded.kelp);
	return loaded;
}

static int load(struct loaded *loaded, enum kelp_fill how, const char *json)
{
	return kelp_loader_read(loaded->loader, TEXT(json), &loaded->error) ?:
		       kelp_loader_fill(loaded->loader, loaded->kelp, how, &loaded->error);
}

static void close_loaded(struct loaded *loaded)
{
	kelp_loader_close(loaded->loader);
	kelp_close(loaded->kelp);
}

/* clang-format off */
static const char first[] = JSON({
	"hash": [{"key": 1, "value": 1}, {"key": 2, "value": 2}, {"key": 3, "value": 3}],
	"array": [{"key": 1, "value": 1}, {"key": 2, "value": 2}],
	"trie": [{"key": "10.0.0.0/8", "value": 1}, {"key": "10.1.0.0/16", "value": 2}],
	"fifo": [{"value": 1}, {"value": 2}],
	"each": [{"key": 0, "value": 7}],
	"outer": [{"key": 1, "value": [{"key": 1, "value": 10}]}]});
static const char second[] = JSON({
	"hash": [{"key": 3, "value": 30}, {"key": 4, "value": 40}],
	"array": [{"key": 2, "value": 20}],
	"trie": [{"key": "10.1.0.0/16", "value": 3}],
	"fifo": [{"value": 3}],
	"outer": [{"key": 2, "value": [{"key": 1, "value": 90}]}, {"key": 1, "value": [{"key": 2, "value": 5}]}],
	"variable": 4, "constant": 1});
static const char too_long[] = JSON({
	"variable": 9, "array": [], "fifo": [{"value": 1}, {"value": 1}, {"value": 1}, {"value": 1}, {"value": 1}],
	"hash": []});
static const char for_cpus[] = JSON({"each": [{"key": 0, "value": 5}, {"key": 1, "cpus": [1, 2, 3]}]});
/* clang-format on */

static void a_reload_leaves_what_the_text_gives(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		struct loaded loaded = open_loaded(modes[i], i + 1);
		struct kelp *kelp = loaded.kelp;
		u32 maps = 0;

		assert_int_equal(load(&loaded, KELP_FILL_ADD, first), 0);
		assert_int_equal(verdict_of(kelp), 11);
		for (int again = 0; again < 3; again++)
			assert_int_equal(load(&loaded, KELP_FILL_REPLACE, second), 0);
		assert_int_equal(verdict_of(kelp), 5);
		assert_int_equal(value_at(kelp, "hash", 1), -1);
		assert_int_equal(value_at(kelp, "hash", 3), 30);
		assert_int_equal(value_at(kelp, "array", 1), 0);
		assert_int_equal(value_at(kelp, "array", 2), 20);
		assert_int_equal(value_at(kelp, "each", 0), 7);
		assert_int_equal(count_of(kelp, "trie"), 1);
		assert_int_equal(count_of(kelp, "fifo"), 1);
		while (!kelp_map_at(kelp, maps, &(struct kelp_item){ 0 }))
			maps++;
		assert_int_equal(maps, 7 + 2);
		assert_int_equal(
			load(&loaded, KELP_FILL_ADD, "{\"hash\": [{\"key\": 5, \"value\": 0}]}"),
			0);
		assert_int_equal(count_of(kelp, "hash"), 3);
		close_loaded(&loaded);
	}
}

static void a_text_that_cannot_fit_changes_nothing(UNUSED void **state)
{
	struct loaded loaded = open_loaded(0, 1);
	u32 count;

	assert_int_equal(load(&loaded, KELP_FILL_ADD, first), 0);
	assert_int_equal(load(&loaded, KELP_FILL_REPLACE, too_long), -EINVAL);
	assert_contains(loaded.error.message, "fifo holds 4 entries");
	assert_true(load(&loaded, KELP_FILL_REPLACE,
			 "{\"hash\": [], \"variable\": 9, \"constant\": 2}") < 0);
	assert_contains(loaded.error.message, "constant");
	assert_int_equal(load(&loaded, KELP_FILL_REPLACE, "{\"hash\": [], \"variable\": 9,"),
			 -EINVAL);
	kelp_loader_settings(loaded.loader, &count);
	assert_int_equal(count, 0);
	assert_int_equal(load(&loaded, KELP_FILL_NOTHING, second), 0);
	assert_int_equal(load(&loaded, 9, second), -EINVAL);
	assert_int_equal(count_of(loaded.kelp, "hash"), 3);
	assert_int_equal(verdict_of(loaded.kelp), 11);
	close_loaded(&loaded);
}

static void each_cpu_gets_a_value(UNUSED void **state)
{
	struct loaded three = open_loaded(0, 3), two = open_loaded(KELP_IN_PROCESS, 2);
	u32 values[3];

	assert_int_equal(load(&three, KELP_FILL_ADD, for_cpus), 0);
	for (u32 key = 0; key < 2; key++) {
		assert_int_equal(kelp_map_lookup(three.kelp, "each", &key, sizeof(key), values,
						 sizeof(values)),
				 0);
		for (u32 cpu = 0; cpu < 3; cpu++)
			assert_int_equal(values[cpu], key ? cpu + 1 : 5);
	}
	assert_int_equal(load(&two, KELP_FILL_ADD, for_cpus), -EINVAL);
	assert_contains(two.error.message, "a list for 3 CPUs, and the program has 2");
	close_loaded(&three);
	close_loaded(&two);
}

static void notes_are_given_and_the_locale_is_kept(UNUSED void **state)
{
	struct loaded loaded = open_loaded(KELP_IN_PROCESS, 1);
	locale_t own = newlocale(LC_ALL_MASK, "C.UTF-8", NULL);
	double ratio;

	uselocale(own);
	assert_int_equal(load(&loaded, KELP_FILL_ADD, "{\"ports\": [{\"key\": 80, \"value\": 1}]}"),
			 0);
	assert_contains(kelp_loader_notes(loaded.loader), "htons(80)");
	assert_int_equal(load(&loaded, KELP_FILL_ADD, "{\"ratio\": 1.5}"), 0);
	assert_string_equal(kelp_loader_notes(loaded.loader), "");
	assert_int_equal(kelp_global_get(loaded.kelp, "ratio", &ratio, sizeof(ratio)), 0);
	assert_true(ratio == 1.5);
	if (own) {
		assert_ptr_equal(uselocale(LC_GLOBAL_LOCALE), own);
		freelocale(own);
	}
	close_loaded(&loaded);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_call_opens_and_fills),
		cmocka_unit_test(a_reload_leaves_what_the_text_gives),
		cmocka_unit_test(a_text_that_cannot_fit_changes_nothing),
		cmocka_unit_test(each_cpu_gets_a_value),
		cmocka_unit_test(notes_are_given_and_the_locale_is_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
