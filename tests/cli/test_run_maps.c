/* --maps, --dump and --print, through the built command. */
#include "tests/support/command.h"
#include "tests/support/replay.h"
#include "tests/support/test.h"

/* JSON is easier to read in C with single quotes. */
static const char *json(const char *text)
{
	static char buffer[4096];

	assert_in_range(strlen(text), 0, sizeof(buffer) - 1);
	for (char *at = buffer; (*at = *text == '\'' ? '"' : *text); at++)
		text++;
	return buffer;
}

static struct outcome load(const char *text, const char *options)
{
	scratch_file("in.json", json(text), strlen(text));
	return run_shell("kelp run " TEST_PROG("map_shapes") " --program entry --maps in.json %s",
			 options);
}

/* @text is dumped with @expected in it, and that dump gives itself again. */
static void assert_dumps(const char *text, const char *expected)
{
	struct outcome outcome = load(text, "--dump first.json && cat first.json");

	assert_status(outcome, 0);
	assert_contains(outcome.out, json(expected));
	assert_status(
		run_shell("kelp run " TEST_PROG("map_shapes") " --program entry --maps first.json"
							      " --dump - | cmp first.json -"),
		0);
}

static void assert_bytes(const char *text, const char *map, const char *expected)
{
	struct outcome outcome;
	char options[128];

	snprintf(options, sizeof(options), "--as %s.key=hex --as %s.value=hex --dump -", map, map);
	outcome = load(text, options);
	assert_contains(outcome.out, json(expected));
}

static void assert_refused(const char *text, const char *message)
{
	struct outcome outcome = load(text, "--dump -");

	assert_status(outcome, 2);
	assert_contains(outcome.err, json(message));
	assert_string_equal(outcome.out, "");
}

#define ENDPOINT(key, value) "{'endpoints': [{'key': {" key "}, 'value': {" value "}}]}"

static void members_land_where_c_puts_them(UNUSED void **state)
{
	static const char text[] = ENDPOINT(
		"'v4': '10.0.0.1', 'port': 443, 'mac': '02-00-00-00-00-AB'",
		"'flag': true, 'level': 5, 'delta': -2, 'colour': 'BLUE', 'big': 18446744073709551614,"
		"'grid': [[1, -1], [0x100]], 'name': 'eth0'");

	assert_bytes(text, "endpoints",
		     "'key': 'hex(0a000001000000000000000000000000"
		     "01bb"
		     "0200000000ab)', "
		     "'value': 'hex(eb000000"
		     "07000000"
		     "feffffffffffffff"
		     "0100ffff00010000"
		     "6574683000000000)'");
	assert_dumps(
		text,
		"{'key': {'v4': '10.0.0.1', 'port': 443, 'mac': '02:00:00:00:00:ab'}, "
		"'value': {'flag': 1, 'level': 5, 'delta': -2, 'colour': 'BLUE', "
		"'big': '18446744073709551614', 'grid': [[1, -1], [256, 0]], 'name': 'eth0'}}");
}

static void odd_bytes_are_kept(UNUSED void **state)
{
	assert_dumps(ENDPOINT("'v6': '2001:DB8::1'", "'colour': 3"),
		     "{'v6': '2001:db8::1', 'port': 0");
	assert_dumps(ENDPOINT("", "'name': 'hex(6100620000000000)'"),
		     "'name': 'hex(6100620000000000)'");
	assert_dumps(ENDPOINT("", "'name': '\\u001b[0m\xc3\xa9'"), "'name': '\\u001B[0m\\u00E9'");
	assert_dumps("{'home': 'hex(0100000002000304)'}",
		     "'home': {'ip': 1, 'port': 2, '$padding': '0000000000000304'}");
	assert_dumps("{'untyped': [{'key': '10.0.0.1', 'value': '0x01 0x02 0xFF'}]}",
		     "{'key': '10.0.0.1', 'value': '0102ff'}");
	assert_dumps("{'untyped': [{'key': 1, 'value': '010203'}]}",
		     "{'key': '01000000', 'value': '010203'}");
}

static void plain_integers_get_no_guessed_order(UNUSED void **state)
{
	static const char network[] =
		"{'plains': [{'key': {'ip': '10.0.0.1', 'port': 'htons(80)'}, 'value': 1}]}";
	static const char host[] = "{'plains': [{'key': {'ip': 1, 'port': 80}, 'value': 1}]}";

	assert_bytes(network, "plains", "hex(0a00000100500000)");
	assert_dumps(network, "{'ip': '10.0.0.1', 'port': 'htons(80)'}");
	assert_string_equal(load(network, "--dump -").err, "");
	assert_bytes(host, "plains", "hex(0100000050000000)");
	assert_contains(load(host, "--dump -").err, "in.json:1:39: note: port is a plain integer");
	assert_string_equal(load(host, "--dump - --as plains.key.port=number").err, "");
	assert_contains(
		load(host, "--dump - --as plains.key.port=htons --as plains.key.ip=ipv4").out,
		"{\"ip\": \"1.0.0.0\", \"port\": \"htons(20480)\"}");
}

static void dumps_are_sorted(UNUSED void **state)
{
	assert_dumps("{'spare': [{'key': 256, 'value': 1}, {'key': 2, 'value': 1}]}",
		     "{'key': 2, 'value': 1},\n    {'key': 256, 'value': 1}\n");
	assert_dumps(
		"{'prefixes': [{'key': '10.0.0.1', 'value': 1}, {'key': '10.0.0.0/8', 'value': 2},"
		"{'key': {'length': 8, 'data': '9.9.9.9'}, 'value': 3}]}",
		"{'key': {'length': 8, 'data': '9.9.9.9'}, 'value': 3},\n"
		"    {'key': '10.0.0.0/8', 'value': 2},\n    {'key': '10.0.0.1/32', 'value': 1}\n");
	assert_dumps("{'few': [{'key': 1, 'value': 5}]}",
		     "{'key': 0, 'value': 0},\n    {'key': 1, 'value': 5}");
	assert_dumps("{'many': [{'key': 999, 'value': 5}]}",
		     "'many': [\n    {'key': 999, 'value': 5}\n  ]");
}

static void a_global_keeps_what_is_not_given(UNUSED void **state)
{
	assert_dumps("{'home': {'ip': 7}}", "'home': {'ip': 7, 'port': 2}");
}

static void assert_verdict(const char *text, const char *verdict)
{
	write_first_bytes("in.pcap", "0");
	assert_string_equal(load(text, "-r in.pcap --verdicts -").out, verdict);
}

static void the_program_sees_what_was_loaded(UNUSED void **state)
{
	static const char jump[] = "{'jumps': [{'key': 0, 'value': 'bounce'}]}";
	static const char pile[] = "{'pile': [{'value': 4}, {'value': 1}]}";
	static const char inner[] =
		"{'outer': [{'key': 0, 'value': [{'key': 0, 'value': 4}]}, {'key': 1, 'value': []}]}";
	static const char named[] =
		"{'outer': [{'key': 0, 'value': 'spare'}], 'spare': [{'key': 0, 'value': 1}]}";

	assert_verdict("{}", "2\n");
	assert_verdict("{'fallback': 1}", "1\n");
	assert_verdict(jump, "3\n");
	assert_verdict(pile, "1\n");
	assert_verdict(inner, "4\n");
	assert_verdict(named, "1\n");
	assert_dumps(jump, "{'key': 0, 'value': 'bounce'}");
	assert_dumps(pile, "{'value': 4},\n    {'value': 1}");
	assert_dumps(inner,
		     "{'key': 0, 'value': [{'key': 0, 'value': 4}]},\n    {'key': 1, 'value': []}");
	assert_dumps(named, "{'key': 0, 'value': 'spare'}");
}

static void files_may_be_as_people_save_them(UNUSED void **state)
{
	assert_dumps(
		"\xef\xbb\xbf// rules\r\n{ # one\r\n'few': [{'value': 0x10, /* two */ 'key': '1',},],\r\n}\r\n\r\n",
		"{'key': 1, 'value': 16}");
	assert_dumps("{'few': [{'key': 1.0, 'value': 2.5e9}]}", "{'key': 1, 'value': 2500000000}");
	assert_refused("{'few': [{'key': 1, 'value': 1.8e19}]}", "takes a whole number");
	assert_refused("{\r\n'few': [\r\n  {'key': 0 'value': 1}]}", "in.json:3:13: expected");
	assert_refused("", "in.json:1:1: expected a JSON object");
	assert_refused("{'few': [{'key': 0, 'value': 1}", "but the file ends here");
	assert_refused("{} {}", "1:4: expected the end of the file");
	assert_refused("{/* }", "1:2: this comment never ends");
}

static void wrong_names_get_their_place_and_the_choices(UNUSED void **state)
{
	assert_refused(
		"{\n  'Few': []}",
		"in.json:2:3: there is no map or global 'Few'; the choices are endpoints, fallback, few,");
	assert_refused(
		ENDPOINT("'prot': 1", ""),
		"1:25: endpoints.key has no member 'prot'; the choices are v4, v6, port, mac\n");
	assert_refused(ENDPOINT("", "'colour': 'PINK'"),
		       "not 'PINK'; the choices are RED, GREEN, BLUE\n");
	assert_refused("{'jumps': [{'key': 0, 'value': 'x'}]}",
		       "1:32: there is no program 'x'; the choices are bounce, entry\n");
	assert_refused("{'outer': [{'key': 0, 'value': 'few'}]}", "in.json:1:12: ");
	assert_refused("{'\\u001b': 1}", "'\\x1b'");
	assert_contains(load("{}", "--print nope").err, "the choices are endpoints, few, jumps,");
	assert_contains(load("{}", "--dump - --as plains.key.x=hex").err,
			"the choices are ip, port\n");
	assert_contains(load("{}", "--dump - --as plains.key.port=ipv4").err,
			"the choices are number, hex, htons\n");
}

static void wrong_values_are_refused(UNUSED void **state)
{
	assert_refused(ENDPOINT("'port': 65536", ""), "1:33: port takes 0 to 65535, not 65536");
	assert_refused(ENDPOINT("'port': 080", ""), "no leading zero");
	assert_refused(ENDPOINT("'port': 1.5", ""), "takes a whole number");
	assert_refused(ENDPOINT("'v4': '::1'", ""), "or an IPv4 address, not '::1'");
	assert_refused(ENDPOINT("", "'delta': 8"), "delta takes -8 to 7, not 8");
	assert_refused(ENDPOINT("", "'big': -1"), "big takes 0 to 18446744073709551615, not -1");
	assert_refused(ENDPOINT("", "'grid': [[1, 2, 3]]"), "grid holds only 2 elements");
	assert_refused(ENDPOINT("", "'name': '123456789'"),
		       "name holds 8 bytes, and this text has 9");
	assert_refused("{'untyped': [{'key': 1, 'value': '0102'}]}", "takes 3 bytes, not 2");
	assert_refused("{'untyped': [{'key': '0x0a000001', 'value': '010203'}]}",
		       "takes 4 bytes in hex");
	assert_refused("{'prefixes': [{'key': '10.1.0.0/8', 'value': 1}]}", "write 10.0.0.0/8");
	assert_refused("{'prefixes': [{'key': '10.0.0.0/33', 'value': 1}]}",
		       "a prefix length is 0 to 32");
	assert_refused("{'tagged': [{'key': {'tag': 1}, 'value': 1}]}",
		       "needs its prefix length, length");
	assert_refused("{'few': [{'key': 0}]}", "1:10: this entry of few has no 'value'");
	assert_refused("{'few': [{'key': 2, 'value': 1}]}", "1:10: few has keys 0 to 1");
}

static void nothing_may_be_given_twice(UNUSED void **state)
{
	assert_refused("{'few': [], 'few': []}", "1:13: few is given twice");
	assert_refused("{'few': [{'key': 0, 'value': 1, 'value': 2}]}",
		       "1:33: an entry of few has one");
	assert_refused("{'few': [{'key': 1, 'value': 1},\n{'key': '0x1', 'value': 2}]}",
		       "2:1: few already has this key, from line 1, column 10");
	assert_refused(ENDPOINT("'port': 0, 'port': 0", ""), "port is given twice");
	assert_refused(ENDPOINT("'v4': '1.1.1.1', 'v6': '::'", ""), "another member of its union");
	assert_refused(
		"{'prefixes': [{'key': '10.0.0.0/8', 'value': 1}, {'key': {'length': 8, 'data': '10.1.1.1'}, 'value': 2}]}",
		"already has this key");
}

static void an_lru_map_is_not_overfilled(UNUSED void **state)
{
	static const char three[] =
		"{'plains': [{'key': {'ip': 1}, 'value': 1}, {'key': {'ip': 2}, 'value': 2}, {'key': {'ip': 3}, 'value': -3}]}";

	assert_refused(three, "plains holds 2 entries (see --map-size), and this list has 3");
	assert_string_equal(load(three, "--map-size plains=3 --map-size few=9 --print plains").out,
			    "key.ip  key.port  value\n"
			    "1       0         1\n"
			    "2       0         2\n"
			    "3       0         -3\n");
}

static void csv_keeps_text_as_text(UNUSED void **state)
{
	assert_string_equal(
		load(ENDPOINT("'v6': '::1'", "'delta': -1, 'name': '=1,2'"),
		     "--print endpoints --csv")
			.out,
		"key.v4,key.port,key.mac,value.flag,value.level,value.delta,value.colour,value.big,value.grid,value.name\n"
		"::1,0,00:00:00:00:00:00,0,0,-1,RED,0,\"[[0, 0], [0, 0]]\",\"'=1,2\"\n");
}

static void many_entries_come_back(UNUSED void **state)
{
	enum { ENTRIES = 200000 };
	FILE *file = fopen(scratch_path("large.json"), "w");
	struct outcome outcome;

	assert_non_null(file);
	fputs("{\"spare\": [", file);
	for (u32 i = ENTRIES; i; i--)
		fprintf(file, "{\"key\": %u, \"value\": %u},\n", i, 3 * i);
	fputs("]}", file);
	assert_int_equal(fclose(file), 0);
	outcome = run_shell(
		"kelp run " TEST_PROG(
			"map_shapes") " --program entry --maps large.json"
				      " --map-size spare=%d --print spare --csv |"
				      " awk -F, '$1 == NR - 1 && $2 == 3 * $1 { n++ } END { print n }'",
		ENTRIES);
	assert_int_equal(strtol(outcome.out, NULL, 10), ENTRIES);
}

static struct outcome load_strings(const char *text, const char *options)
{
	scratch_file("in.json", json(text), strlen(text));
	return run_shell("kelp run " TEST_PROG("strings") " --program spell --maps in.json %s",
			 options);
}

static void the_keys_of_a_set_are_plain_strings(void **state UNUSED)
{
	static const char *const refusals[][2] = {
		{ "{'tiny': [{'key': 'four', 'value': 1}]}", "1 to 3 bytes, and this has 4" },
		{ "{'exact': [{'key': '', 'value': 1}]}", "1 to 255 bytes, and this has 0" },
		{ "{'exact': [{'key': 80, 'value': 1}]}", "takes a string in quotes, not 80" },
		{ "{'exact': [{'key': 'hex(x)', 'value': 1}]}", "pairs of hex digits" },
		{ "{'any_case': [{'key': 'a', 'value': 1}, {'key': 'A', 'value': 1}]}",
		  "already has this key" },
	};
	struct outcome outcome = load_strings(
		"{'exact': [{'key': 'hex(ff 00)', 'value': 1}, {'key': 'text(hex(1))', 'value': 2},"
		" {'key': 'b', 'value': 3}, {'key': 'a\\u0000\\r\xc3\xa9', 'value': 4},"
		" {'key': '10.0.0.1', 'value': 5}], 'any_case': [{'key': 'GET /', 'value': 6}]}",
		"--dump first.json && kelp run " TEST_PROG(
			"strings") " --program spell"
				   " --maps first.json --dump second.json --print exact && cat second.json &&"
				   " cmp first.json second.json");

	assert_status(outcome, 0);
	assert_contains(outcome.out,
			"10.0.0.1         5\na\\u0000\\r\\u00E9  4\nb                3\n"
			"text(hex(1))     2\nhex(ff00)        1\n");
	assert_contains(outcome.out, json("{'key': 'get /', 'value': 6}"));
	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++) {
		outcome = load_strings(refusals[i][0], "--dump -");
		assert_status(outcome, 2);
		assert_contains(outcome.err, refusals[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_keys_of_a_set_are_plain_strings),
		cmocka_unit_test(members_land_where_c_puts_them),
		cmocka_unit_test(odd_bytes_are_kept),
		cmocka_unit_test(plain_integers_get_no_guessed_order),
		cmocka_unit_test(dumps_are_sorted),
		cmocka_unit_test(a_global_keeps_what_is_not_given),
		cmocka_unit_test(the_program_sees_what_was_loaded),
		cmocka_unit_test(files_may_be_as_people_save_them),
		cmocka_unit_test(wrong_names_get_their_place_and_the_choices),
		cmocka_unit_test(wrong_values_are_refused),
		cmocka_unit_test(nothing_may_be_given_twice),
		cmocka_unit_test(an_lru_map_is_not_overfilled),
		cmocka_unit_test(csv_keeps_text_as_text),
		cmocka_unit_test(many_entries_come_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
