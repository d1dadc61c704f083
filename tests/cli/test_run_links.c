/* `kelp run` on links other than Ethernet: what a program sees, and what is written. */
#include <pcap/dlt.h>

#include "tests/support/command.h"
#include "tests/support/replay.h"
#include "tests/support/test.h"

#define RUN(program) "kelp run " TEST_PROG("reframe") " --program " program " -r in.pcap "
#define HEADER(text) text, sizeof(text) - 1
#define ZEROS "\0\0\0\0\0\0\0\0\0\0"

enum { PAYLOAD = 40, MISSING = 100, GROWTH = 21 };

struct link {
	int dlt;
	const char *header; /* of IPv4 */
	u32 size;
	const char *as_ipv6; /* after `retype`; NULL if there is no such thing */
	bool takes_any_type;
};

static const struct link links[] = {
	{ DLT_LINUX_SLL, HEADER("\0\0\0\1\0\6\xaa\0\0\0\0\0\0\0\x08\0"),
	  "\0\0\0\1\0\6\x77\0\0\0\0\0\0\0\x86\xdd", true },
	{ DLT_LINUX_SLL2, HEADER("\x08\0\0\0\0\0\0\3\0\1\0\6\xaa\0\0\0\0\0\0\0"),
	  "\x86\xdd\0\0\0\0\0\3\0\1\0\6\x77\0\0\0\0\0\0\0", true },
	{ DLT_RAW, HEADER(""), "", false },
	{ DLT_IPV4, HEADER(""), NULL, false },
	{ DLT_NULL, HEADER("\2\0\0\0"), "\x18\0\0\0", false },
	{ DLT_NULL, HEADER("\0\0\0\2"), "\0\0\0\x18", false },
	{ DLT_LOOP, HEADER("\0\0\0\2"), "\0\0\0\x18", false },
	{ DLT_PPP, HEADER("\xff\x03\0\x21"), "\xff\x03\0\x57", false },
	{ DLT_PPP, HEADER("\x21"), "\x57", false },
	{ DLT_C_HDLC, HEADER("\x0f\0\x08\0"), "\x0f\0\x86\xdd", true },
	{ DLT_FRELAY, HEADER("\x18\x61\x03\xcc"), "\x18\x61\x03\x8e", false },
	{ DLT_FRELAY, HEADER("\x18\x61\x08\0"), "\x18\x61\x86\xdd", false },
	{ DLT_IPOIB, HEADER(ZEROS ZEROS ZEROS ZEROS "\x08\0\0\0"),
	  ZEROS ZEROS ZEROS ZEROS "\x86\xdd\0\0", true },
	{ DLT_NFLOG, HEADER("\2\0\0\0\5\0\1\0\0\0\0\0\x2c\0\x09\0"),
	  "\x0a\0\0\0\5\0\1\0\0\0\0\0\x41\0\x09\0", false },
};

#define for_each_link(link) \
	for (const struct link *link = links; link < links + ARRAY_SIZE(links); link++)

static struct frame save(const struct link *link)
{
	struct frame frame = { .len = link->size + PAYLOAD,
			       .wire_len = link->size + PAYLOAD + MISSING };

	memset(mempcpy(frame.bytes, link->header, link->size), 0x45, PAYLOAD);
	write_frames("in.pcap", link->dlt, &frame, 1);
	return frame;
}

static struct frame written(void)
{
	struct frame frame;

	assert_int_equal(read_frames("out.pcap", &frame, 1), 1);
	assert_status(run_shell("cmp -i 20 -n 4 in.pcap out.pcap"), 0);
	return frame;
}

static const char *described(void)
{
	return run_shell(RUN("describe") "-w out.pcap | cut -d '\"' -f 10 | xargs").out;
}

static struct outcome retype(u16 type)
{
	return run_shell("echo '{\"new_type\": %d}' | " RUN("retype") "--maps - -w out.pcap", type);
}

static void programs_see_ethernet_and_outputs_keep_the_link(UNUSED void **state)
{
	for_each_link(link) {
		const bool is_cooked = link->dlt == DLT_LINUX_SLL || link->dlt == DLT_LINUX_SLL2;

		save(link);
		assert_string_equal(described(),
				    is_cooked ? "800 aa 45 0 54 154\n" : "800 0 45 0 54 154\n");
		assert_status(run_shell("cmp in.pcap out.pcap"), 0);
	}
}

static void odd_packets_get_a_frame_too(UNUSED void **state)
{
	static const struct {
		struct link link;
		const char *seen;
	} cases[] = {
		{ { .dlt = DLT_IPV6, HEADER("") }, "86dd 0 45 0 54 154\n" },
		{ { .dlt = DLT_RAW, HEADER("\x60") }, "86dd 0 60 0 55 155\n" },
		{ { .dlt = DLT_RAW, HEADER("\x10") }, "ffff 0 10 0 55 155\n" },
		{ { .dlt = DLT_NULL, HEADER("\x1e\0\0\0") }, "86dd 0 45 0 54 154\n" },
		{ { .dlt = DLT_NULL, HEADER("\7\0\0\0") }, "ffff 0 45 0 54 154\n" },
		{ { .dlt = DLT_PPP, HEADER("\xff\x03\xc0\x21") }, "ffff 0 c0 0 56 156\n" },
		{ { .dlt = DLT_LINUX_SLL, HEADER("\0\1\0\1" ZEROS "\x08\x06") },
		  "806 0 45 1 54 154\n" },
		{ { .dlt = DLT_LINUX_SLL, HEADER("\0\2\0\1" ZEROS "\0\4") }, "4 0 45 2 54 154\n" },
		{ { .dlt = DLT_IPOIB, HEADER("") }, "ffff 0 0 0 14 114\n" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		save(&cases[i].link);
		assert_string_equal(described(), cases[i].seen);
		assert_status(run_shell("cmp in.pcap out.pcap"), 0);
	}
}

static void a_new_type_and_size_go_into_the_link_s_header(UNUSED void **state)
{
	for_each_link(link) {
		const struct frame in = save(link);
		const u32 growth = link->dlt == DLT_NFLOG ? ALIGN_UP(GROWTH, 4) : GROWTH;
		struct frame out;

		assert_status(retype(0x86dd), link->as_ipv6 ? 0 : 2);
		if (!link->as_ipv6)
			continue;
		out = written();
		assert_int_equal(out.len, in.len + growth);
		assert_int_equal(out.wire_len, in.wire_len + growth);
		assert_memory_equal(out.bytes, link->as_ipv6, link->size);
		assert_memory_equal(out.bytes + link->size + GROWTH, in.bytes + link->size,
				    PAYLOAD);
	}
}

static void a_type_that_the_link_lacks_is_an_error(UNUSED void **state)
{
	for_each_link(link) {
		struct outcome outcome;
		struct frame out;

		save(link);
		outcome = retype(0x0806);
		assert_status(outcome, link->takes_any_type ? 0 : 2);
		if (!link->takes_any_type)
			assert_contains(outcome.err, "cannot carry the EtherType");
		assert_int_equal(read_frames("out.pcap", &out, 1), link->takes_any_type);
	}
}

static void a_tag_is_written_where_the_link_has_a_place_for_it(UNUSED void **state)
{
	for_each_link(link) {
		const struct frame in = save(link);
		const u32 tag_size = link->takes_any_type ? 4 : 0;
		struct frame out;

		assert_status(run_shell(RUN("tag") "--contexts /dev/null -w out.pcap"), 0);
		out = written();
		assert_int_equal(out.len, in.len + tag_size);
		assert_int_equal(out.wire_len, in.wire_len + tag_size);
		assert_memory_equal(out.bytes + link->size, "\0\5\x08\0", tag_size);
	}
}

static void a_socket_filter_counts_from_the_made_up_header(UNUSED void **state)
{
	for_each_link(link) {
		const struct frame in = save(link);
		struct frame out;

		assert_status(run_shell("kelp run %s --program keep_twenty -r in.pcap -w out.pcap",
					TEST_PROG("replay")),
			      0);
		out = written();
		assert_int_equal(out.len, link->size + 20 - 14);
		assert_int_equal(out.wire_len, in.wire_len);
		assert_memory_equal(out.bytes, in.bytes, out.len);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(programs_see_ethernet_and_outputs_keep_the_link),
		cmocka_unit_test(odd_packets_get_a_frame_too),
		cmocka_unit_test(a_new_type_and_size_go_into_the_link_s_header),
		cmocka_unit_test(a_type_that_the_link_lacks_is_an_error),
		cmocka_unit_test(a_tag_is_written_where_the_link_has_a_place_for_it),
		cmocka_unit_test(a_socket_filter_counts_from_the_made_up_header),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
