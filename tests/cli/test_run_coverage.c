/* `kelp run --coverage`, held to gcov and read by lcov. */
#include <pcap/dlt.h>

#include "cli/coverage/coverage.h"
#include "tests/support/handles.h"
#include "tests/support/replay.h"
#include "tests/support/shell_checks.h"

#define COVERED "kelp run " TEST_PROG("covered") " --program first "
#define MEASURED_SOURCE SOURCE_DIR "/tests/progs/measured.bpf.c"

enum { MOST_LINES = 128, UNLISTED = -1 };

/* From lines of "NUMBER COUNT". */
static void read_counts(const char *text, long counts[MOST_LINES])
{
	for (u32 line = 0; line < MOST_LINES; line++)
		counts[line] = UNLISTED;
	for (char *end; *text; text = end + 1) {
		const long line = strtol(text, &end, 10);

		assert_in_range(line, 1, MOST_LINES - 1);
		counts[line] = strtol(end, &end, 10);
	}
}

static void count_both_ways(const struct frame *frame, long *native, long *ours)
{
	int verdict;

	scratch_file("packet", frame->bytes, FRAME_SIZE);
	write_frames("in.pcap", DLT_EN10MB, frame, 1);
	verdict = run_shell("rm -f *.gcda; ./native packet").status;
	read_counts(
		run_shell("gcov -t native*.gcda | awk -F: '$1 !~ /-/ { print $2, $1 + 0 }'").out,
		native);
	read_counts(run_shell("kelp run " TEST_PROG(
				      "measured") " -r in.pcap --verdicts v --coverage - | "
						  "awk -F'[:,]' '$1 == \"DA\" { print $2, $3 }'")
			    .out,
		    ours);
	assert_int_equal(strtol(run_shell("cat v").out, NULL, 10), verdict);
}

/*
 * They differ in which lines they list, since optimised code has none for some, and in the
 * counts of a loop's heading.
 */
static void a_line_has_run_just_if_gcov_says_so(UNUSED void **state)
{
	static const struct frame frames[] = {
		{ .bytes = { 0, 5 } },	      { .bytes = { 0, 250 } },
		{ .bytes = { 1, 90, 0, 7 } }, { .bytes = { 1, 90, 0, 200 } },
		{ .bytes = { 2, 0, 1, 2 } },  { .bytes = { 2, 0, 12, 13 } },
		{ .bytes = { 3, 0, 0 } },     { .bytes = { 3, 0, 5, [8] = 9, 9, 9, 0xff } },
	};
	long native[MOST_LINES], ours[MOST_LINES];
	u32 ran = 0, skipped = 0;

	require_command("gcc", "gcov");
	assert_status(run_shell("gcc -O0 --coverage -o native " MEASURED_SOURCE), 0);
	for (u32 i = 0; i < ARRAY_SIZE(frames); i++) {
		count_both_ways(&frames[i], native, ours);
		for (u32 line = 0; line < MOST_LINES; line++) {
			if (native[line] == UNLISTED || ours[line] == UNLISTED)
				continue;
			if (!native[line] != !ours[line] || labs(native[line] - ours[line]) > 1)
				fail_msg("frame %u, line %u: %ld runs, but gcov has %ld", i, line,
					 ours[line], native[line]);
			ran += !!ours[line];
			skipped += !ours[line];
		}
	}
	assert_true(ran >= 40 && skipped >= 40);
}

/* With frames that are dropped, judged, tail-called and passed, from many addresses. */
static void write_mixture(void)
{
	struct frame frames[64];

	for (u32 i = 0; i < ARRAY_SIZE(frames); i++)
		frames[i] = (struct frame){ .bytes = { i % 4, i % 4 == 3 ? 0xff : 10, [12] = 8,
						       [14] = 0x45, [17] = 50, [29] = i } };
	write_frames("in.pcap", DLT_EN10MB, frames, ARRAY_SIZE(frames));
}

static void the_summary_has_verdicts_by_line_and_hot_lines(UNUSED void **state)
{
	struct outcome outcome;

	write_mixture();
	outcome = run_shell(COVERED "-r in.pcap --coverage out.info 2>&1 | tr -s ' \\t' ' '");
	assert_contains(outcome.out, " and 3 of 5 functions\n");
	assert_contains(outcome.out, " 16 XDP_TX covered.bpf.c:");
	assert_contains(outcome.out, ": if (byte > 9) { /* judged */\n");
	assert_contains(outcome.out, " 16 XDP_DROP covered.bpf.c:");
	assert_contains(outcome.out, "hottest lines");
	assert_prints(
		"FNDA:16,judge\nFNDA:0,each_round\nFNDA:0,ring\nFNDA:16,later\nFNDA:64,first\n",
		"grep FNDA out.info | grep -v inlined");
}

static void totals_are_the_same_however_a_run_is_divided(UNUSED void **state)
{
	write_mixture();
	assert_status(run_shell(COVERED
				"-r in.pcap --coverage one.info && " COVERED
				"-r in.pcap --coverage two.info -j 2 --trace 7 && " COVERED
				"-r in.pcap --coverage three.info --no-sandbox --verdicts v && "
				"cmp one.info two.info && cmp one.info three.info"),
		      0);
	assert_prints("FNDA:80,first\n",
		      COVERED "--then " TEST_PROG(
			      "covered") ":first -r in.pcap --coverage - 2>err | grep FNDA.*first");
}

static void genhtml_reads_it(UNUSED void **state)
{
	require_command("lcov", "genhtml");
	write_mixture();
	assert_status(run_shell(COVERED "-r in.pcap --coverage out.info 2>summary"), 0);
	assert_status(
		run_shell(
			"genhtml --branch-coverage -o html out.info >told && "
			"grep -E '^ *(lines|branches)' told | grep -o '[0-9]* of [0-9]* [a-z]*' >figures && "
			"[ $(grep -oFf figures summary | wc -l) = 2 ]"),
		0);
}

static void add_run(struct coverage *coverage, const char *path)
{
	struct kelp *kelp = must_open((struct kelp_source){ .name = path },
				      &(struct kelp_options){ .flags = KELP_COVER });

	must_run(kelp);
	assert_int_equal(coverage_add(coverage, kelp), 0);
	assert_int_equal(coverage_add(coverage, kelp), 0);
	kelp_close(kelp);
}

static void handles_and_objects_add_up_by_line(UNUSED void **state)
{
	static const char header[] = "static inline int is_long(unsigned long len)\n"
				     "{\n"
				     "\tif (len > 999)\n"
				     "\t\treturn ((int (*)(void))7)();\n"
				     "\treturn 0;\n"
				     "}\n";
	struct coverage coverage = { 0 };
	struct coverage_shares once;

	scratch_file("shared.h", header, strlen(header));
	assert_status(
		run_shell(
			"mkdir -p sub; n=0; for path in ./shared.h sub/../shared.h; do n=$((n + 1)); "
			"printf '#include \"%%s\"\\n__attribute__((section(\"socket\"))) int f(unsigned *skb) "
			"{ return is_long(*skb); }' $path >$n.c; " CLANG_COMMAND
			" -target bpf -O2 -g -c $n.c || exit; done"),
		0);
	add_run(&coverage, scratch_path("1.o"));
	once = coverage_shares(&coverage);
	add_run(&coverage, scratch_path("1.o"));
	assert_int_equal(coverage_shares(&coverage).branches.found, once.branches.found);
	add_run(&coverage, scratch_path("2.o"));
	assert_int_equal(coverage_shares(&coverage).branches.found, 2 * once.branches.found);
	assert_int_equal(coverage_write(&coverage, scratch_path("out.info")), 0);
	assert_prints("DA:3,3\nDA:4,0\n", "sed -n '/shared.h/,/end_of/p' out.info | grep ^DA");
	coverage_release(&coverage);
}

static void code_without_lines_is_named(UNUSED void **state)
{
	static const u64 code[] = { 0x1000000b7, 0x95 }; /* r0 = 1; exit */
	struct outcome outcome;

	scratch_file("bare.bin", code, sizeof(code));
	write_first_bytes("in.pcap", "123");
	outcome = run_shell("kelp run bare.bin -r in.pcap --coverage -");
	assert_string_equal(outcome.out, "");
	assert_contains(outcome.err, "for lack of lines: 1, such as main of bare.bin");
	assert_contains(outcome.err, " 3 nonzero         bare.bin: from instruction 0 of main\n");
}

static void a_bad_output_is_refused_before_the_run(UNUSED void **state)
{
	write_first_bytes("in.pcap", "1");
	assert_fails("missing/out.info", COVERED "-r in.pcap --coverage missing/out.info");
	assert_fails("--coverage", COVERED "-r in.pcap --coverage in.pcap");
	assert_fails("--coverage", COVERED "--mem 00 --coverage out.info");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_line_has_run_just_if_gcov_says_so),
		cmocka_unit_test(the_summary_has_verdicts_by_line_and_hot_lines),
		cmocka_unit_test(totals_are_the_same_however_a_run_is_divided),
		cmocka_unit_test(genhtml_reads_it),
		cmocka_unit_test(handles_and_objects_add_up_by_line),
		cmocka_unit_test(code_without_lines_is_named),
		cmocka_unit_test(a_bad_output_is_refused_before_the_run),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
