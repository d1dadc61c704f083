/* --maps on what bpftool 7.1 printed for tests/progs/pinned.bpf.c, which also seeds the fuzzer. */
#include "tests/support/command.h"
#include "tests/support/replay.h"
#include "tests/support/test.h"

#define DUMPS SOURCE_DIR "/fuzz/seeds/dump/"
#define RUN "kelp run " TEST_PROG("pinned") " "
#define BYTES(a, b) "[\"0x0" #a "\",\"0x0" #b "\",\"0x00\",\"0x00\"]"
#define KEY_ROWS "key:\n01 02 03 04 05 06 07 08  09 0a 0b 0c 0d 0e 0f 10\n11 12 13 14\n"

static const char *const forms[] = { "txt", "json" };

static const char *const maps[][2] = {
	{ "peers", "10.0.0.1,80,02:00:00:00:00:01,-2,GREEN,5,37,-2,true,65,\"eth\\\"\"0\"," },
	{ "peers", ",18446744073709551615,1020000000000000,67305985,9,67305985,-3,"
		   "170141183460469231731687303715884105729\n" },
	{ "totals", "\n0,0,0\n1,3,200\n" },
	{ "networks_to_refuse", "\n10.0.0.0/8,1\n" },
	{ "untyped", "\n0102030405060708090a0b0c0d0e0f1011121314,09000000\n" },
};

static struct outcome load(const char *text, const char *map, const char *options)
{
	scratch_file("dump", text, strlen(text));
	return run_shell(RUN "--maps %s%sdump %s", map, *map ? "=" : "", options);
}

static void every_form_gives_the_same_entries(UNUSED void **state)
{
	static const char *const ways[] = {
		RUN "--maps $file",
		RUN "--maps - <$file",
		RUN "--maps $map=- <$file",
		"sed 's/$/\r/' $file | " RUN "--maps -",
	};

	for (size_t i = 0; i < ARRAY_SIZE(maps) * ARRAY_SIZE(forms); i++) {
		for (size_t way = 0; way < ARRAY_SIZE(ways); way++) {
			const struct outcome outcome =
				run_shell("map=%s; file=" DUMPS "$map.%s; %s --print $map --csv",
					  maps[i / 2][0], forms[i % 2], ways[way]);

			assert_string_equal(outcome.err, "");
			assert_contains(outcome.out, maps[i / 2][1]);
		}
	}
}

static void a_dump_may_stand_for_a_list_in_a_file(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(maps) * ARRAY_SIZE(forms); i++) {
		if (!strcmp(maps[i / 2][0], "untyped") && i % 2 == 0)
			continue;
		assert_contains(run_shell("map=%s; echo \"{\\\"$map\\\": $(cat " DUMPS
					  "$map.%s)}\" | " RUN "--maps - --print $map --csv",
					  maps[i / 2][0], forms[i % 2])
					.out,
				maps[i / 2][1]);
	}
	assert_contains(run_shell("echo \"{\\\"peers\\\": $(cat " DUMPS "peers.txt)}\" | "
				  "sed 's/$/\r/' | " RUN "--maps - --print peers --csv")
				.out,
			maps[0][1]);
	/* In kelp's own notation, a __be16 is as people write it. */
	assert_contains(load("{\"peers\": [{\n        \"key\": {\"port\": 80}, \"value\": {}\n"
			     "    }]\n}",
			     "", "--dump -")
				.out,
			"\"port\": 80,");
}

static void several_files_fill_maps_and_globals(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		const struct outcome outcome = run_shell(
			RUN "--maps " DUMPS "globals.%s --maps " DUMPS "totals.%s --dump -",
			forms[i], forms[i]);

		assert_contains(outcome.out, "\"limit\": 6");
		assert_contains(outcome.out, "\"port\": 1792");
		assert_contains(outcome.out, "\"bytes\": 200");
	}
	assert_contains(
		run_shell(RUN "--maps " DUMPS "peers.txt --maps peers=" DUMPS "peers.json --dump -")
			.err,
		"peers is given twice");
}

static void a_name_may_be_cut_as_linux_cuts_it(UNUSED void **state)
{
	assert_contains(load("[{\"id\":7,\"type\":\"lpm_trie\",\"name\":\"networks_to_ref\","
			     "\"flags\":1,\"elements\":[{\"key\":{\"length\":8,"
			     "\"address\":[10,0,0,0]},\"value\":4}]}]",
			     "", "--dump -")
				.out,
			"{\"key\": \"10.0.0.0/8\", \"value\": 4}");
}

static void one_cpu_stands_for_all(UNUSED void **state)
{
	struct outcome outcome = load(KEY_ROWS "value (CPU 00): 00 00 00 00\n"
					       "value (CPU 01): 07 00 00 00\nFound 1 element\n",
				      "", "--print untyped");

	assert_contains(outcome.out, "07000000");
	assert_string_equal(outcome.err, "");
	outcome = load(KEY_ROWS "value (CPU 00): 06 00 00 00\nvalue (CPU 01): 07 00 00 00\n", "",
		       "--print untyped");
	assert_contains(outcome.out, "06000000");
	assert_contains(outcome.err, "the CPUs differ in untyped");
}

static void mistakes_are_named(UNUSED void **state)
{
	static const char *const cases[][3] = {
		{ "Found 0 elements\n", "", "fits several; give --maps MAP=dump" },
		{ "key: 01  value: 02\n", "", "fits none" },
		{ "key: 01  value: 02\n", "totals", "1:1: totals.key takes 4 bytes, not 1" },
		{ KEY_ROWS, "untyped", "expected \"value:\"" },
		{ "7: hash  name untyped  flags 0x0\n", "untyped", "dump one, by its id" },
		{ "[{\"key\":" BYTES(1, 0) ",\"value\":" BYTES(1, 0) "}]", "totals",
		  "totals.value takes 16 bytes, not 4" },
		{ "[{\"key\":{\"a\":1},\"value\":1}]", "untyped", "dump it with -j" },
		{ "[{\"key\":1,\"value\":{\"drops\":1}}]", "totals", "no member \"drops\"" },
		{ "[{\"key\":4294967296}]", "totals", "has no room" },
		{ "[{\"key\":1}]", "totals", "has no \"value\"" },
		{ "{}", "totals", "takes what `bpftool map dump` prints" },
		{ "[]", "limit", "cannot take 'limit'" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct outcome outcome = load(cases[i][0], cases[i][1], "--dump -");

		assert_status(outcome, 2);
		assert_contains(outcome.err, cases[i][2]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_form_gives_the_same_entries),
		cmocka_unit_test(a_dump_may_stand_for_a_list_in_a_file),
		cmocka_unit_test(several_files_fill_maps_and_globals),
		cmocka_unit_test(a_name_may_be_cut_as_linux_cuts_it),
		cmocka_unit_test(one_cpu_stands_for_all),
		cmocka_unit_test(mistakes_are_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
