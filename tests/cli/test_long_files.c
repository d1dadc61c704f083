/*
 * Files that are long enough to be skimmed, and shared among threads. Neither happens to a pipe,
 * which so gives the results to compare with.
 */
#include "tests/support/shell_checks.h"
#include "tests/support/traffic.h"

#define FEW "host 10.0.0.7 and tcp port 443"
#define EXAMPLE(name) "'" EXAMPLE_PROG(name) "'"

static void make_capture(const char *name, enum traffic_format format, enum traffic_sizes sizes,
			 u64 size)
{
	FILE *file = fopen(scratch_path(name), "we");

	assert_non_null(file);
	traffic_write(file, format, sizes, size, UINT64_MAX);
	assert_int_equal(fclose(file), 0);
}

/* What is written in large pieces may get large pages of the cache, and is then mapped. */
static int make_captures(UNUSED void **state)
{
	make_capture("mixed", TRAFFIC_PCAP, TRAFFIC_MIXED, 90000000);
	make_capture("small", TRAFFIC_PCAPNG, TRAFFIC_SMALL, 12000000);
	return run_shell("dd if=mixed of=mixed.2 bs=4M && dd if=small of=small.2 bs=4M").status;
}

/* The lines about collections hold times. */
static void assert_as_from_pipe(const char *input, const char *command)
{
	assert_prints(
		"",
		"go() { rm -f out; { kelp %s -r $1 2>&1; echo $?; } | sed '/ collections: /d'; "
		"[ ! -e out ] || cat out; }; "
		"cat %s | go - | sed 's/^kelp: standard input/kelp: %s/' | cksum >wanted; "
		"go %s | cksum | cmp - wanted",
		command, input, input, input);
}

static void a_skim_changes_no_result(UNUSED void **state)
{
	static const char *const inputs[] = { "mixed", "mixed.2", "small", "small.2" };
	static const char *const commands[] = {
		"filter " FEW,
		"filter --count tcp",
		"filter --no-sandbox --nano -w out " FEW,
		"filter -c 500 -w out " FEW,
		"filter -w out udp",
		"filter --from 1700000000.3 --to 1700000000.9 " FEW,
		"run " EXAMPLE("firewall") " --maps rules.json --dropped out --dump -",
		"run " EXAMPLE("flow_counter") " --dump -",
		"run " EXAMPLE("handshake_time"),
	};

	assert_prints(
		"",
		"echo '{\"rules4\": [{\"key\": \"10.0.0.7/32\", \"value\": {\"action\": \"DENY\"}}]}' >rules.json");
	for (size_t i = 0; i < ARRAY_SIZE(inputs); i++)
		for (size_t j = 0; j < ARRAY_SIZE(commands); j++)
			assert_as_from_pipe(inputs[i], commands[j]);
}

/* A helper that begins inside such a packet takes its payload for records. */
static void a_capture_inside_packets_misleads_no_one(UNUSED void **state)
{
	enum { PAYLOAD = 200000, PACKETS = 450 };
	char *inner = read_whole_file(scratch_path("mixed"), NULL);
	FILE *file = fopen(scratch_path("nested"), "we");

	assert_non_null(file);
	fwrite(inner, 1, 24, file);
	for (u32 i = 0; i < PACKETS; i++) {
		fwrite((u32[]){ 1700000000, i, PAYLOAD, PAYLOAD }, sizeof(u32), 4, file);
		fwrite(inner + (size_t)i * (PAYLOAD - 1), 1, PAYLOAD, file);
	}
	assert_int_equal(fclose(file), 0);
	free(inner);
	assert_as_from_pipe("nested", "filter --deep --count 'len < 1000 or link[0] == 2'");
}

static void damage_far_into_a_file_is_placed_exactly(UNUSED void **state)
{
	assert_prints("", "cp mixed bad; head -c 3000 /dev/zero | tr '\\0' x | "
			  "dd of=bad bs=1 seek=70000000 conv=notrunc status=none");
	assert_fails("damaged record", "kelp filter -r bad --count");
	assert_as_from_pipe("bad", "filter " FEW);
}

/* The lines fill a pipe, which holds the command up until the file has been cut. */
static void a_file_that_shrinks_is_named_and_the_next_is_read(UNUSED void **state)
{
	static const char *const ways[] = { "", "--no-sandbox", "-x" };

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
		assert_ends(2, "", "going: the file shrank",
			    "set -o pipefail; dd if=mixed of=going bs=4M status=none; "
			    "kelp filter %s -r going -r small tcp port 25 | "
			    "{ read; truncate -s 50000000 going; cat >/dev/null; }",
			    ways[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_skim_changes_no_result),
		cmocka_unit_test(a_capture_inside_packets_misleads_no_one),
		cmocka_unit_test(damage_far_into_a_file_is_placed_exactly),
		cmocka_unit_test(a_file_that_shrinks_is_named_and_the_next_is_read),
	};

	return cmocka_run_group_tests(tests, make_captures, NULL);
}
