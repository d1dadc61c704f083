/* Declared frame check sequences: what programs and expressions see, and what is written. */
#include <pcap/dlt.h>
#include <zlib.h>

#include "tests/support/capture_file.h"
#include "tests/support/command.h"
#include "tests/support/test.h"

enum { FLAGS = 2, HASH = 3, FCS_LENGTH = 13 };
enum { INBOUND = 1, FLAGS_FCS_SHIFT = 5, GOOD_CHECKSUM = 1 << 10, CRC_ERROR = 1 << 24 };
enum { PAYLOAD = 61, FCS = 4, WHOLE = PAYLOAD + FCS };

enum declaration {
	IN_LINK_TYPE,
	IN_INTERFACE_AS_BITS,
	IN_INTERFACE_AS_BYTES,
	IN_INTERFACE_OF_SIMPLE_PACKET,
	IN_FLAGS,
	IN_FLAGS_OVER_INTERFACE,
	IN_OLD_PACKET_FLAGS,
	DECLARATIONS,
};

#define XDP ".section xdp\n.globl f\nf:\n"
#define IF_NOT_EMPTY \
	"r2 = *(u32 *)(r1 + 0); r3 = *(u32 *)(r1 + 4); r4 = r2; r4 += 1; if r4 > r3 goto +1\n"
#define STORE(byte) XDP IF_NOT_EMPTY "*(u8 *)(r2 + 0) = " byte "\n"
#define MOVE_TAIL(by) XDP "r2 = " by "; call xdp_adjust_tail\n"
#define PASS "r0 = 2; exit\n"
#define TRIM(to) ".section socket\n.globl f\nf: r0 = " to "; exit\n"

/* Its first @len bytes were captured. */
struct frame {
	u8 bytes[128];
	u32 len, wire_len;
};

/* Its FCS is wrong. */
static struct frame received(u32 len, u32 wire_len)
{
	struct frame frame = { .len = len, .wire_len = wire_len };

	for (u32 i = 0; i < wire_len; i++)
		frame.bytes[i] = i + 1;
	return frame;
}

/* What was received, with another first byte, cut or filled with zeros to @payload, and sealed. */
static struct frame sealed(u8 first, u32 payload, u32 len)
{
	struct frame frame = received(len, MIN(payload, PAYLOAD));

	frame.bytes[0] = first;
	frame.wire_len = payload + FCS;
	store32(frame.bytes + payload, crc32(0, frame.bytes, payload), false);
	return frame;
}

static void put_flags(struct capture_file *file, u32 flags)
{
	u8 value[sizeof(flags)];

	store32(value, flags, file->swapped);
	file_option(file, FLAGS, value, sizeof(value));
}

static void put_frame(struct capture_file *file, const struct frame *frame, bool is_old)
{
	file_block(file, is_old ? 2 : 6);
	for (int i = 0; i < 3; i++)
		file_put32(file, 0);
	file_put32(file, frame->len);
	file_put32(file, frame->wire_len);
	bytes_append(&file->bytes, frame->bytes, frame->len);
	bytes_append(&file->bytes, "\0\0\0", -frame->len % 4);
}

static void put_start(struct capture_file *file, u32 snap_length, u8 fcs_length)
{
	file_section(file);
	file_end_block(file);
	file_interface(file, DLT_EN10MB, snap_length);
	if (fcs_length)
		file_option(file, FCS_LENGTH, &fcs_length, 1);
	file_end_block(file);
}

static void put_record(struct capture_file *file, const struct frame *frame)
{
	file_pcap_record(file, 0, frame->bytes, frame->len);
	store32(file->bytes.data + file->bytes.size - frame->len - sizeof(u32), frame->wire_len,
		file->swapped);
}

/* It is there twice, as the reader takes a short cut for a packet that is like the last. */
static const char *save_twice(struct frame frame, enum declaration how, bool swapped)
{
	static const u8 fcs_lengths[DECLARATIONS] = { [IN_INTERFACE_AS_BITS] = 32,
						      [IN_INTERFACE_AS_BYTES] = 4,
						      [IN_INTERFACE_OF_SIMPLE_PACKET] = 32,
						      [IN_FLAGS_OVER_INTERFACE] = 16 };
	struct capture_file file = { .swapped = swapped };

	if (how == IN_LINK_TYPE)
		file_pcap_header(&file, PCAP_MICRO, 4, frame.len, 0x24000000 | DLT_EN10MB);
	else
		put_start(&file, frame.len, fcs_lengths[how]);
	for (int i = 0; i < 2; i++) {
		if (how == IN_LINK_TYPE) {
			put_record(&file, &frame);
			continue;
		}
		if (how == IN_INTERFACE_OF_SIMPLE_PACKET) {
			file_simple_packet(&file, frame.bytes, frame.len, frame.wire_len);
		} else {
			put_frame(&file, &frame, how == IN_OLD_PACKET_FLAGS);
			put_flags(&file, INBOUND | (how >= IN_FLAGS ? FCS << FLAGS_FCS_SHIFT : 0));
		}
		file_end_block(&file);
	}
	return file_save(&file, "in");
}

/* Returns the verdicts. */
static const char *run_on(const char *input, const char *program)
{
	const struct outcome outcome =
		run_kelp("run", scratch_file("p.s", program, strlen(program)), "-r", input,
			 "--no-sandbox", "-w", scratch_path("passed"), "--dropped",
			 scratch_path("dropped"), "--verdicts", "-");

	if (outcome.status)
		fail_msg("%s", outcome.err);
	return outcome.out;
}

static void assert_frames(const char *name, size_t count, struct frame expected)
{
	struct found found = read_with_libpcap(scratch_path(name));

	assert_true(found.is_whole);
	assert_int_equal(found.count, count);
	for (size_t i = 0; i < count; i++) {
		assert_int_equal(found.packets[i].packet.len, expected.len);
		assert_int_equal(found.packets[i].packet.wire_len, expected.wire_len);
		assert_memory_equal(found.packets[i].packet.data, expected.bytes, expected.len);
	}
	found_release(&found);
}

static void every_declaration_counts_in_either_byte_order(UNUSED void **state)
{
	for (int i = 0; i < 2 * DECLARATIONS; i++) {
		const char *input = save_twice(received(WHOLE, WHOLE), i / 2, i % 2);

		assert_string_equal(run_on(input, "r0 = r2; exit\n"), "61\n61\n");
		assert_frames("passed", 2, received(WHOLE, WHOLE));
		run_on(input, STORE("9") "r0 = 1; exit\n");
		assert_frames("dropped", 2, sealed(9, PAYLOAD, WHOLE));
	}
}

static void only_what_was_captured_of_it_is_hidden(UNUSED void **state)
{
	static const struct {
		u32 len, wire_len;
		const char *seen;
	} cases[] = {
		{ 63, WHOLE, "61\n61\n" }, { 61, WHOLE, "61\n61\n" }, { 40, WHOLE, "40\n40\n" },
		{ 5, 5, "1\n1\n" },	   { 4, 4, "0\n0\n" },	      { 3, 3, "0\n0\n" },
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(cases); i++) {
		const struct frame frame = received(cases[i / 2].len, cases[i / 2].wire_len);
		const char *input = save_twice(frame, i % 2 ? IN_FLAGS : IN_LINK_TYPE, false);

		assert_string_equal(run_on(input, "r0 = r2; exit\n"), cases[i / 2].seen);
	}
}

static void a_frame_gets_a_new_one_only_if_it_changes(UNUSED void **state)
{
	const struct {
		struct frame in;
		const char *program;
		struct frame out;
	} cases[] = {
		{ received(WHOLE, WHOLE), STORE("1") PASS, received(WHOLE, WHOLE) },
		{ received(3, 3), STORE("9") PASS, received(3, 3) },
		{ received(63, WHOLE), STORE("9") PASS, sealed(9, PAYLOAD, 63) },
		{ received(61, WHOLE), STORE("9") PASS, sealed(9, PAYLOAD, 61) },
		{ received(40, WHOLE), STORE("9") PASS, sealed(9, PAYLOAD, 40) },
		{ received(WHOLE, WHOLE), MOVE_TAIL("4") PASS, sealed(1, 65, 69) },
		{ received(WHOLE, WHOLE), MOVE_TAIL("-11") PASS, sealed(1, 50, 54) },
		{ received(63, WHOLE), MOVE_TAIL("-11") PASS, sealed(1, 50, 52) },
		{ received(WHOLE, WHOLE), TRIM("20"), received(20, WHOLE) },
		{ received(WHOLE, WHOLE), TRIM("61"), received(WHOLE, WHOLE) },
		{ received(WHOLE, WHOLE), TRIM("63"), received(WHOLE, WHOLE) },
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(cases); i++) {
		run_on(save_twice(cases[i / 2].in, i % 2 ? IN_FLAGS : IN_LINK_TYPE, false),
		       cases[i / 2].program);
		assert_frames("passed", 2, cases[i / 2].out);
	}
}

static const char *save_pcap(const char *name, u32 snap_length, u32 type, struct frame frame)
{
	struct capture_file file = { 0 };

	file_pcap_header(&file, PCAP_MICRO, 4, snap_length, type);
	put_record(&file, &frame);
	return file_save(&file, name);
}

static void a_new_one_covers_what_lies_past_the_snap_length(UNUSED void **state)
{
	run_on(save_pcap("in", 30, 0x24000001, received(WHOLE, WHOLE)), STORE("9") PASS);
	assert_same_files(scratch_path("passed"),
			  save_pcap("expected", 30, 0x24000001, sealed(9, PAYLOAD, WHOLE)));
}

static void a_length_without_its_flag_declares_nothing(UNUSED void **state)
{
	const char *input = save_pcap("in", 0, 0x20000001, received(WHOLE, WHOLE));

	assert_string_equal(run_on(input, "r0 = r2; exit\n"), "65\n");
}

/* The bytes are the usual check values of the two CRCs. */
static void other_links_get_their_own_or_none(UNUSED void **state)
{
	static const struct {
		u32 type;
		struct frame out;
	} cases[] = {
		{ 0x14000000 | DLT_PPP_SERIAL, { "123456789\x6e\x90", 11, 11 } },
		{ 0x24000000 | DLT_C_HDLC, { "123456789\x26\x39\xf4\xcb", 13, 13 } },
		{ 0x14000000 | DLT_USER0, { "123456789", 9, 11 } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const u32 len = cases[i].out.wire_len;

		run_on(save_pcap("in", 0, cases[i].type, (struct frame){ "023456789", len, len }),
		       "r0 = 1; if r2 < 1 goto +1; *(u8 *)(r1 + 0) = 0x31; exit\n");
		assert_frames("passed", 1, cases[i].out);
	}
}

static const char *save_with_findings(const char *name, struct frame frame, u32 flags, bool hash)
{
	struct capture_file file = { .swapped = true };

	put_start(&file, 0, 32);
	put_frame(&file, &frame, false);
	if (hash)
		file_option(&file, HASH, "\2hash", 5);
	put_flags(&file, INBOUND | flags);
	file_end_block(&file);
	return file_save(&file, name);
}

static void findings_about_a_frame_go_when_it_changes(UNUSED void **state)
{
	const u32 findings = CRC_ERROR | GOOD_CHECKSUM;
	const char *input = save_with_findings("in", received(WHOLE, WHOLE), findings, true);

	run_on(input, STORE("1") PASS);
	assert_same_files(scratch_path("passed"), input);
	run_on(input, STORE("9") PASS);
	assert_same_files(scratch_path("passed"),
			  save_with_findings("expected", sealed(9, PAYLOAD, WHOLE), 0, false));
	run_on(input, TRIM("20"));
	assert_same_files(scratch_path("passed"),
			  save_with_findings("expected", received(20, WHOLE), findings, false));
}

/* Long enough for several chunks and batches, in the sandbox. */
static void packets_with_and_without_one_may_mix(UNUSED void **state)
{
	static const char program[] = "r0 = 0; if r2 != 61 goto +1; r0 = 1; exit\n";
	struct capture_file file = { 0 };

	put_start(&file, 0, 0);
	for (int i = 0; i < 30000; i++) {
		const u32 size = i / 10000 == 1 ? 0 : i % 5;
		const struct frame frame = received(PAYLOAD + size, PAYLOAD + size);

		put_frame(&file, &frame, false);
		put_flags(&file, size << FLAGS_FCS_SHIFT);
		file_end_block(&file);
	}
	file_save(&file, "in");
	scratch_file("p.s", program, strlen(program));
	assert_int_equal(run_shell("kelp run p.s -r in -w out && cmp in out").status, 0);
}

static void an_expression_sees_it_as_in_libpcap(UNUSED void **state)
{
	for (enum declaration how = 0; how < DECLARATIONS; how++) {
		const char *input = save_twice(received(WHOLE, WHOLE), how, false);

		run_kelp("filter", "-r", input, "-w", scratch_path("passed"),
			 "len == 65 and ether[64] == 65");
		assert_same_files(scratch_path("passed"), input);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_declaration_counts_in_either_byte_order),
		cmocka_unit_test(only_what_was_captured_of_it_is_hidden),
		cmocka_unit_test(a_frame_gets_a_new_one_only_if_it_changes),
		cmocka_unit_test(a_new_one_covers_what_lies_past_the_snap_length),
		cmocka_unit_test(a_length_without_its_flag_declares_nothing),
		cmocka_unit_test(other_links_get_their_own_or_none),
		cmocka_unit_test(findings_about_a_frame_go_when_it_changes),
		cmocka_unit_test(packets_with_and_without_one_may_mix),
		cmocka_unit_test(an_expression_sees_it_as_in_libpcap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
