/* Lists as people download and save them. */
#include "expr/lists/list.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

struct sample {
	const char *text, *expected;
};

static void print_ranges(FILE *out, const struct list *list, enum entry_kind kind)
{
	vec_for_each(range, &list->narrow)
		fprintf(out, kind == ENTRY_PORT ? "%u-%u " : "%08x-%08x ", range->first,
			range->last);
	vec_for_each(range, &list->wide)
		fprintf(out, "%llx:%llx-%llx:%llx ", (unsigned long long)(range->first >> 64),
			(unsigned long long)range->first, (unsigned long long)(range->last >> 64),
			(unsigned long long)range->last);
}

/* The ranges, or the error from the end of the file's name on. The caller frees it. */
static char *outcome(const char *path, enum entry_kind kind)
{
	struct arena arena = { 0 };
	struct kelp_error error;
	struct list list;
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (list_read(&arena, path, kind, &list, &error))
		fputs(error.message + strlen(path), out);
	else
		print_ranges(out, &list, kind);
	fclose(out);
	arena_release(&arena);
	return text;
}

static void check(const struct sample *samples, size_t count, enum entry_kind kind)
{
	for (const struct sample *s = samples; s < samples + count; s++) {
		char *text = outcome(scratch_file("list", s->text, strlen(s->text)), kind);
		const bool is_error = *s->expected == ':';

		if (is_error ? strncmp(text, s->expected, strlen(s->expected)) :
			       strcmp(text, s->expected))
			fail_msg("\"%s\" gives \"%s\", not \"%s\"", s->text, text, s->expected);
		free(text);
	}
}

#define TWO "0a000001-0a000001 0a000003-0a000003 "

static void entries_have_every_usual_form(void **state UNUSED)
{
	static const struct sample samples[] = {
		{ "", "" },
		{ "# nothing today\n", "" },
		{ "name,ip address\n", "" },
		{ "10.2.3.4/24", "0a020300-0a0203ff " },
		{ "10.2.3.4/255.255.0.0", "0a020000-0a02ffff " },
		{ "0.0.0.0/0\n255.255.255.255", "00000000-ffffffff " },
		{ "010.000.000.009", "0a000009-0a000009 " },
		{ "10.0.0.5 - 10.0.0.9\n10.0.0.10\u201310.0.0.11", "0a000005-0a00000b " },
		{ "2001:DB8::1/32", "20010db800000000:0-20010db8ffffffff:ffffffffffffffff " },
		{ "::/0", "0:0-ffffffffffffffff:ffffffffffffffff " },
		{ "::2-::4\n[::3]-[::5]\n::1/128", "0:1-0:1 0:2-0:5 " },
	};

	check(samples, ARRAY_SIZE(samples), ENTRY_ADDRESS);
}

static void files_have_every_usual_layout(void **state UNUSED)
{
	static const struct sample samples[] = {
		{ "\ufeff; daily\r\n\r\n10.0.0.3 ; SBL1\r\n 10.0.0.1\t# a, 10.9.9.9\r\n", TWO },
		{ "10.0.0.1\r10.0.0.3\u00a0\r\x1a", TWO },
		{ "10.0.0.1; why\n10.0.0.3\n;10.0.0.7\n", TWO },
		{ "10.0.0.1 ; 10.0.0.7\n10.0.0.3;why", TWO },
		{ "10.0.0.1   scans ports\n10.0.0.3\t5 # 10.0.0.7", TWO },
		{ "Blocked hosts\n\nip\n\"10.0.0.1\"\nip\n10.0.0.3", TWO },
		{ "Report,,\n,,\nname,ip,note\n\"a, b\",10.0.0.1,\"x\ny\"\n,,\nc #2,10.0.0.3,",
		  TWO },
		{ "sep=;\nname;ip\n;10.0.0.1\n;old;10.0.0.7\nb;10.0.0.3\nc;\n", TWO },
		{ "\ufeff\"IP\"\t\"Seen\"\n10.0.0.1\t12:30:00\n10.0.0.3\t\n", TWO },
		{ "n | ip\n1 | 10.0.0.1\n2 | 10.0.0.3", TWO },
		{ "reporter,ip_address\n10.0.0.7,10.0.0.1\n10.0.0.7,10.0.0.3", TWO },
	};

	check(samples, ARRAY_SIZE(samples), ENTRY_ADDRESS);
}

static void bad_lines_and_unclear_columns_are_named(void **state UNUSED)
{
	static const struct sample samples[] = {
		{ "10.0.0.256\n10.0.0.1", ":1: '10.0.0.256' is not an IP address" },
		{ "bad.example\n10.0.0.1", ":1: 'bad.example' is not" },
		{ "10.0.0.1\r\n\r\nsoon\r\n", ":3: 'soon' is not" },
		{ "#\n<html>\nNot found\n", ":2: '<html>' is not" },
		{ "host not found\n", ":1: " },
		{ "10.0.0.1\n10.0.0.0/33", ":2: '10.0.0.0/33'" },
		{ "10.0.0.1\n10.0.0.0/255.0.255.0", ":2: " },
		{ "10.0.0.1\n10.0.0.9-10.0.0.5", ":2: " },
		{ "10.0.0.1\n10.0.0.9-::5", ":2: " },
		{ "10.0.0.1\n10.0.0.2:80", ":2: " },
		{ "10.0.0.1\n10.0.0.2,10.0.0.3", ":2: " },
		{ "10.0.0.1 10.0.0.2", ":1: it is unclear whether column 1 or column 2" },
		{ "10.0.0.1;10.0.0.2", ":1: it is unclear" },
		{ "src,dst\n10.0.0.1,\n10.0.0.1,10.0.0.2", ":3: it is unclear" },
		{ "ip,mask\n10.0.0.0,255.0.0.0", ":2: it is unclear" },
		{ "name,ip\na,10.0.0.\nb,10.0.0.1", ":2: '10.0.0.' is not" },
		{ "a,10.0.0.1\n\"b\nc\",10.0.0.2\ntotal", ":4: there is no column 2" },
		{ "10.0.0.1,\"a\n10.0.0.2,b", ":1: a quotation mark is not closed" },
	};

	check(samples, ARRAY_SIZE(samples), ENTRY_ADDRESS);
}

static void ports_are_read_likewise(void **state UNUSED)
{
	static const struct sample samples[] = {
		{ "Top ports\n443 # web\n0\n1000-2000\n65535",
		  "0-0 443-443 1000-2000 65535-65535 " },
		{ "id,Port Number\n1,80\n2,443", "80-80 443-443 " },
		{ "id ; port\n1 ; 80", "80-80 " },
		{ "# id,DstPort\n1,80", "80-80 " },
		{ "id,port\n1,\n2,80", "80-80 " },
		{ "1,80\n2,443", ":1: it is unclear" },
		{ "src_port,dst_port\n1,80", ":2: it is unclear" },
		{ "65536\n80", ":1: '65536' is not a port" },
		{ "80\n10.0.0.1", ":2: " },
	};

	check(samples, ARRAY_SIZE(samples), ENTRY_PORT);
}

static void other_files_are_refused(void **state UNUSED)
{
	const char *const paths[] = { scratch_file("wide",
						   "\xff\xfe"
						   "8\0"
						   "0\0",
						   6),
				      scratch_path("absent"), scratch_path(".") };
	const char *const reasons[] = { "is not ASCII or UTF-8", "No such file", "Is a directory" };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		char *text = outcome(paths[i], ENTRY_PORT);

		assert_contains(text, reasons[i]);
		free(text);
	}
}

static int merge_many(void *argument)
{
	enum { STEP = 65537, PLACES = 1 << 16 };
	static bool is_listed[PLACES];
	struct random random = { 1 };
	interval_list ranges = { 0 };
	u32 next = 0;

	for (u32 i = 0; i < PLACES / 2; i++) {
		const u32 place = (u32)random_below(&random, PLACES);

		is_listed[place] = true;
		vec_push(argument, &ranges, { place * STEP, place * STEP });
	}
	intervals_merge(argument, &ranges);
	for (u32 place = 0; place < PLACES; place++)
		if (is_listed[place])
			assert_int_equal(ranges.at[next++].first, place * STEP);
	assert_int_equal(ranges.count, next);
	return 0;
}

static void long_lists_are_sorted(void **state UNUSED)
{
	struct arena arena = { 0 };

	assert_int_equal(arena_try(&arena, merge_many, &arena, NULL), 0);
	arena_release(&arena);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(entries_have_every_usual_form),
		cmocka_unit_test(files_have_every_usual_layout),
		cmocka_unit_test(bad_lines_and_unclear_columns_are_named),
		cmocka_unit_test(ports_are_read_likewise),
		cmocka_unit_test(other_files_are_refused),
		cmocka_unit_test(long_lists_are_sorted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
