/* The frames that `kelp fuzz` makes up, and its judgement of checksums, beside tshark's. */
#include <pcap/dlt.h>

#include "cli/mutator/craft.h"
#include "cli/mutator/layers.h"
#include "cli/mutator/talk.h"
#include "tests/support/capture_file.h"
#include "tests/support/shell_checks.h"

enum { SEQUENCES = 300 };

#define BAD_FRAMES                                                                              \
	"tshark -n -r made.pcap -o ip.check_checksum:TRUE -o tcp.check_checksum:TRUE "          \
	"-o udp.check_checksum:TRUE -T fields -e frame.number -Y 'ip.checksum.status == 0 || "  \
	"tcp.checksum.status == 0 || udp.checksum.status == 0 || icmp.checksum.status == 0 || " \
	"icmpv6.checksum.status == 0' 2>/dev/null"

static void add_frame(struct capture_file *file, struct frame frame, bool spoils, u32 number,
		      FILE *bad)
{
	const struct checksums checksums = checksums_find(&frame);

	assert_false(checksums.is_malformed);
	for (u32 i = 0; i < checksums.count; i++)
		assert_true(checksum_holds(&frame, &checksums.of[i]));
	if (spoils && checksums.count) {
		const struct checksum *last = &checksums.of[checksums.count - 1];

		frame.bytes[last->at] ^= 0x10;
		if (!checksum_holds(&frame, last))
			fprintf(bad, "%u\n", number);
	}
	file_pcap_record(file, number, frame.bytes, frame.len);
}

static void only_spoiled_frames_have_bad_checksums(UNUSED void **state)
{
	static const u8 protocols[] = { IPPROTO_TCP, IPPROTO_UDP, IPPROTO_ICMP, IPPROTO_ICMPV6 };
	static struct dictionary dictionary;
	static struct sequence sequence;
	struct chooser chooser = { .dictionary = &dictionary };
	struct capture_file file = { 0 };
	u32 number = 0;
	size_t size;
	char *wanted;
	FILE *bad;

	require_command("tshark", "tshark");
	bad = open_memstream(&wanted, &size);
	file_pcap_header(&file, PCAP_MICRO, 4, 65535, DLT_EN10MB);
	for (u32 i = 0; i < SEQUENCES; i++) {
		sequence.count = i % 5 > 0;
		if (sequence.count)
			craft_frame(&chooser, &sequence.steps->frame, ONE_OF(&chooser, protocols));
		else
			talk_converse(&chooser, &sequence);
		for (u32 at = 0; at < sequence.count; at++)
			add_frame(&file, sequence.steps[at].frame, i % 4 == 0, ++number, bad);
	}
	fclose(bad);
	file_save(&file, "made.pcap");
	assert_int_not_equal(size, 0);
	assert_prints(wanted, BAD_FRAMES);
	free(wanted);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_spoiled_frames_have_bad_checksums),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
