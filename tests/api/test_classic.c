/* Classic BPF that a host already has. */
#include <errno.h>
#include <pcap/pcap.h>

#include "tests/support/command.h"
#include "tests/support/handles.h"
#include "tests/support/test.h"

static const u8 arp_frame[60] = { [12] = 0x08, 0x06 }, other_frame[60];

static void assert_matches_arp(struct kelp *kelp, u32 verdict)
{
	struct kelp_packet packets[] = { { .data = (u8 *)arp_frame, .len = sizeof(arp_frame) },
					 { .data = (u8 *)other_frame,
					   .len = sizeof(other_frame) } };
	u32 verdicts[2];

	assert_non_null(kelp);
	assert_int_equal(kelp_get_info(kelp)->type, KELP_TYPE_CLASSIC);
	assert_int_equal(kelp_run(kelp, packets, 2, verdicts), 0);
	assert_int_equal(verdicts[0], verdict);
	assert_int_equal(verdicts[1], 0);
	kelp_close(kelp);
}

static struct kelp_source text_source(const char *text, enum kelp_format format)
{
	return (struct kelp_source){ "f", text, strlen(text), .format = format };
}

static void a_bpf_program_runs(UNUSED void **state)
{
	pcap_t *pcap = pcap_open_dead(DLT_EN10MB, 96);
	struct bpf_program program;
	struct kelp *kelp;

	assert_int_equal(pcap_compile(pcap, &program, "arp", true, 0), 0);
	kelp = kelp_open_classic(&program, NULL, NULL);
	pcap_freecode(&program);
	pcap_close(pcap);
	assert_matches_arp(kelp, 96);
	assert_null(kelp_open_classic(&program, NULL, NULL));
}

static void text_runs_however_it_was_saved(UNUSED void **state)
{
	static const char *const texts[] = {
		"4\n40 0 0 12\n21 0 1 2054\n6 0 0 262144\n6 0 0 0\n",
		"4,40 0 0 12,21 0 1 2054,6 0 0 262144,6 0 0 0",
		"\xef\xbb\xbf# arp\r\n4\r\n\r\n40\t0 0 12 # type\r\n21 0 1 2054\r\n6 0 0 262144\r\n6 0 0 0",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_matches_arp(must_open(text_source(texts[i], KELP_FORMAT_AUTO), NULL),
				   262144);
	assert_int_equal(
		run_kelp("verify", scratch_file("arp.ddd", texts[0], strlen(texts[0]))).status, 0);
}

static void bad_text_is_explained(UNUSED void **state)
{
	static const struct {
		const char *text, *message;
	} cases[] = {
		{ "", "f:1: expected the number" },
		{ "{ 0x6, 0, 0, 0 },", "as tcpdump -ddd gives it" },
		{ "2\n6 0 0 0\n", "ends after 1 of its 2" },
		{ "4294967295\n6 0 0 0\n", "ends after 1" },
		{ "1\n6 0 0 0\n6 0 0 1\n", "f:3: the text goes on" },
		{ "1\n6 256 0 0\n", "f:2: expected an opcode" },
		{ "1\n6 0 0 4294967296\n", "f:2: expected an opcode" },
		{ "1\n255 0 0 0\n", "unknown opcode" },
		{ "2\n48 0 0 4294963248\n22 0 0 0\n", "socket's metadata" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct kelp_source source =
			text_source(cases[i].text, KELP_FORMAT_CLASSIC_TEXT);
		struct kelp_error error;

		assert_null(kelp_open(&source, NULL, &error));
		assert_contains(error.message, cases[i].message);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_bpf_program_runs),
		cmocka_unit_test(text_runs_however_it_was_saved),
		cmocka_unit_test(bad_text_is_explained),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
