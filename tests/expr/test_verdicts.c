/* Verdicts against libpcap and the three-valued evaluator: made-up expressions, real captures. */
#include <glob.h>
#include <pcap/pcap.h>

#include "fuzz/oracles/expressions.h"
#include "fuzz/targets/targets.h"
#include "kelp.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

static u32 scaled(u32 usual)
{
	const char *rounds = getenv("KELP_EXPRESSION_ROUNDS");

	return usual * (rounds ? (u32)strtoul(rounds, NULL, 10) : 1);
}

/* A finding aborts. */
static void made_up_expressions_have_no_findings(void **state UNUSED)
{
	struct random random = { scaled(1) };
	u8 bytes[8];

	for (u32 i = scaled(100); i--;) {
		random_fill(&random, bytes, sizeof(bytes));
		target_run(target_named("expression"), bytes, sizeof(bytes));
	}
}

/* Every few packets of a capture, over and over. */
struct reader {
	const char *path;
	pcap_t *pcap;
};

static void rewind_capture(struct reader *reader)
{
	char message[PCAP_ERRBUF_SIZE];

	if (reader->pcap)
		pcap_close(reader->pcap);
	reader->pcap = pcap_open_offline(reader->path, message);
}

static u32 next_frame(void *context, u8 frame[MAX_TRIAL_FRAME])
{
	struct reader *reader = context;
	struct pcap_pkthdr *header;
	const u8 *data;

	if (pcap_next_ex(reader->pcap, &header, &data) != 1) {
		rewind_capture(reader);
		return 0;
	}
	memcpy(frame, data, MIN(header->caplen, MAX_TRIAL_FRAME));
	return MIN(header->caplen, MAX_TRIAL_FRAME);
}

static void usual_filters_have_no_findings_on_real_captures(void **state UNUSED)
{
	const char *list = SHARED_PATH("captures/FILTERS.txt");
	char *filters;
	glob_t captures;
	u64 compared = 0;
	size_t next = 0;

	require_path(list);
	filters = read_whole_file(list, NULL);
	assert_int_equal(glob(SHARED_PATH("captures/*.pcap*"), 0, NULL, &captures), 0);
	for (char *rest = filters, *text; (text = strsep(&rest, "\n"));) {
		for (u32 i = MIN(scaled(1), captures.gl_pathc); i--;) {
			struct reader reader = { captures.gl_pathv[next++ % captures.gl_pathc],
						 NULL };

			rewind_capture(&reader);
			if (!reader.pcap)
				continue;
			compared += expression_try(&(struct expression_trial){
				text, pcap_datalink(reader.pcap),
				pcap_is_swapped(reader.pcap) ? KELP_EXPR_SWAPPED : 0, 8, next_frame,
				&reader });
			pcap_close(reader.pcap);
		}
	}
	assert_true(compared > 10000);
	globfree(&captures);
	free(filters);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(made_up_expressions_have_no_findings),
		cmocka_unit_test(usual_filters_have_no_findings_on_real_captures),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
