/* The pcapng reader and writer, and writing packets that a program has changed. */
#include <pcap/dlt.h>

#include "tests/support/capture_file.h"
#include "tests/support/command.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

enum { COMMENT = 1, HASH = 3, RESOLUTION = 9, TIME_OFFSET = 14 };
enum { CUSTOM_TEXT = 2988, NO_COPY_TEXT = 19372, NO_COPY_BYTES = 19373 };
enum { OLD_PACKET_BLOCK = 2, NAME_BLOCK = 4, STATISTICS_BLOCK = 5, SECRETS_BLOCK = 10 };
enum { CUSTOM_BLOCK = 0xbad, NO_COPY_BLOCK = 0x40000bad };

static const u8 nflog_packet[] = { 2, 0, 0, 0, 0, 8, 0, 1, 1, 2, 3, 4 };

static void put_section(struct capture_file *file, bool swapped)
{
	file->swapped = swapped;
	file_section(file);
	file_option(file, COMMENT, "section", 7);
	file_end_block(file);
}

static void put_interface(struct capture_file *file, u16 type, u32 snap_length)
{
	file_interface(file, type, snap_length);
	file_end_block(file);
}

static void put_other_block(struct capture_file *file, u32 type)
{
	file_block(file, type);
	file_put32(file, 0);
	file_end_block(file);
}

static void timestamps_follow_each_interface(UNUSED void **state)
{
	static const struct {
		u8 resolution;
		u64 ticks, ns;
	} cases[] = {
		{ 0, 3, 3000000000 },
		{ 3, 1500, 1500000000 },
		{ 9, 1700000000123456789, 1700000000123456789 },
		{ 12, 5000000001999, 5000000001 },
		{ 19, 15000000000000000000ULL, 1500000000 },
		{ 0x80 | 10, 1536, 1500000000 },
		{ 0x80 | 63, 3ULL << 62, 1500000000 },
	};
	struct capture_file file = { 0 };
	struct found found;
	u8 offset[8];

	put_section(&file, true);
	store64(offset, -1, true);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		file_interface(&file, DLT_EN10MB, 0);
		file_option(&file, RESOLUTION, &cases[i].resolution, 1);
		file_option(&file, TIME_OFFSET, offset, sizeof(offset));
		file_end_block(&file);
		file_packet(&file, i, cases[i].ticks, "x", 1);
		file_end_block(&file);
	}
	found = read_with_kelp(file_save(&file, "in"), NULL);
	assert_int_equal(found.count, ARRAY_SIZE(cases));
	for (size_t i = 0; i < found.count; i++)
		assert_int_equal(found.packets[i].packet.time_ns, cases[i].ns - 1000000000);
	found_release(&found);
}

/* With @filtered, leaves out what the expression "greater 20" should. */
static const char *save_mixture(const char *name, bool filtered)
{
	static const u16 types[] = { DLT_EN10MB, DLT_NFLOG, DLT_NULL, 101 };
	struct capture_file file = { 0 };
	struct random random = { 3 };
	u8 data[40] = { 0 };

	memcpy(data, nflog_packet, sizeof(nflog_packet));
	for (int section = 0; section < 4; section++) {
		put_section(&file, section & 1);
		for (size_t i = 0; i < ARRAY_SIZE(types); i++)
			put_interface(&file, types[(i + section) % ARRAY_SIZE(types)], 100 + i);
		for (int i = 0; i < 40000; i++) {
			u32 length = random_below(&random, sizeof(data));
			u32 interface = random_below(&random, ARRAY_SIZE(types));

			if (i % 97 == 0)
				put_other_block(&file, NAME_BLOCK);
			if (i % 101 == 0 && !filtered)
				put_other_block(&file, NO_COPY_BLOCK);
			if (filtered && length < 20)
				continue;
			if (i % 7 == 0) {
				file_simple_packet(&file, data, length, length);
			} else {
				file_packet(&file, interface, i, data, length);
				file_option(&file, COMMENT, "a comment", i % 10);
			}
			file_end_block(&file);
		}
		put_other_block(&file, STATISTICS_BLOCK);
	}
	return file_save(&file, name);
}

static void everything_but_the_rejected_packets_is_kept(UNUSED void **state)
{
	const char *output = scratch_path("out");

	assert_int_equal(
		run_kelp("filter", "-r", save_mixture("in", false), "-w", output, "greater 20")
			.status,
		0);
	assert_same_files(output, save_mixture("expected", true));
}

static void end_with_custom_options(struct capture_file *file, bool with_uncopyable)
{
	if (with_uncopyable)
		file_option(file, NO_COPY_TEXT, "\0\0\0\0first", 9);
	file_option(file, CUSTOM_TEXT, "\0\0\0\0kept", 8);
	if (with_uncopyable)
		file_option(file, NO_COPY_BYTES, "\0\0\0\0second", 10);
	file_option(file, COMMENT, "a comment", 9);
	if (with_uncopyable)
		file_option(file, NO_COPY_BYTES, "\0\0\0", 4);
	file_put32(file, 0);
	file_end_block(file);
}

static void begin_block(struct capture_file *file, u32 type, const u32 *words, size_t count)
{
	file_block(file, type);
	for (size_t i = 0; i < count; i++)
		file_put32(file, words[i]);
}

/* Names, secrets and custom data that look like such options are there in either case. */
static const char *save_custom_options(const char *name, bool with_uncopyable)
{
	struct capture_file file = { 0 };

	for (int swapped = 0; swapped < 2; swapped++) {
		file.swapped = swapped;
		file_section(&file);
		end_with_custom_options(&file, with_uncopyable);
		file_interface(&file, DLT_EN10MB, 0);
		end_with_custom_options(&file, with_uncopyable);
		for (int i = 0; i < 4; i++) {
			file_packet(&file, 0, i, "data!", 2 + i);
			end_with_custom_options(&file, with_uncopyable && i != 1);
		}
		begin_block(&file, OLD_PACKET_BLOCK, (u32[]){ 0, 0, 0, 4, 4, 7 }, 6);
		end_with_custom_options(&file, with_uncopyable);
		file_block(&file, NAME_BLOCK);
		file_option(&file, NO_COPY_TEXT, "record", 6);
		file_put32(&file, 0);
		end_with_custom_options(&file, with_uncopyable);
		begin_block(&file, STATISTICS_BLOCK, (u32[]){ 0, 0, 0 }, 3);
		end_with_custom_options(&file, with_uncopyable);
		begin_block(&file, SECRETS_BLOCK, (u32[]){ 0, 7 }, 2);
		file_option(&file, NO_COPY_TEXT, "key", 3);
		end_with_custom_options(&file, with_uncopyable);
		begin_block(&file, CUSTOM_BLOCK, (u32[]){ 0 }, 1);
		end_with_custom_options(&file, true);
	}
	return file_save(&file, name);
}

static void options_that_must_not_be_copied_are_left_out(UNUSED void **state)
{
	static const char writer[] = "r0 = 1; if r2 < 99 goto +1; *(u8 *)(r1 + 0) = 0; exit\n";

	save_custom_options("in", true);
	save_custom_options("expected", false);
	scratch_file("p.s", writer, strlen(writer));
	assert_int_equal(run_shell("kelp filter -r in -w out && cmp out expected").status, 0);
	assert_int_equal(run_shell("kelp run p.s -r in -w out && cmp out expected").status, 0);
}

static void a_can_xl_header_is_seen_in_our_order_and_written_in_the_files(UNUSED void **state)
{
	static const u8 theirs[] = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14 };
	static const u8 ours[] = { 4, 3, 2, 1, 5, 6, 8, 7, 12, 11, 10, 9, 13, 14 };
	static const struct {
		u16 type;
		u32 protocol_at, header_size, swapped, len;
	} cases[] = {
		{ DLT_LINUX_SLL, 15, 16, 14, 14 }, { DLT_LINUX_SLL2, 1, 20, 14, 14 },
		{ DLT_LINUX_SLL, 15, 16, 8, 11 },  { DLT_LINUX_SLL2, 1, 20, 4, 7 },
		{ DLT_LINUX_SLL, 15, 16, 0, 3 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const u32 len = cases[i].header_size + cases[i].len;
		struct capture_file file = { 0 };
		struct found found;
		u8 data[40] = { 0 };

		data[cases[i].protocol_at] = 0x0e;
		memcpy(data + cases[i].header_size, theirs, sizeof(theirs));
		put_section(&file, true);
		put_interface(&file, cases[i].type, 0);
		file_packet(&file, 0, 0, data, len);
		file_end_block(&file);
		found = read_with_kelp(file_save(&file, "in"), scratch_path("out"));
		memcpy(data + cases[i].header_size, ours, cases[i].swapped);
		assert_memory_equal(found.packets[0].packet.data, data, len);
		assert_same_files(scratch_path("out"), scratch_path("in"));
		found_release(&found);
	}
}

static void a_stale_section_length_becomes_unknown(UNUSED void **state)
{
	struct capture_file file = { 0 };
	const char *expected, *output = scratch_path("out");

	put_section(&file, false);
	expected = scratch_file("expected", file.bytes.data, file.bytes.size);
	store64(file.bytes.data + 16, 1234, false);
	assert_true(read_with_kelp(file_save(&file, "in"), output).is_whole);
	assert_same_files(output, expected);
}

static void damage_is_named_with_its_offset(UNUSED void **state)
{
	/* The section is at 0, the interface at 40, and packets at 68 and 104. */
	static const struct {
		size_t offset;
		u32 value;
		const char *message;
	} cases[] = {
		{ 8, 0, "no byte-order mark) at offset 0," },
		{ 12, 2, "unknown pcapng version at offset 0," },
		{ 60, 20, "its time resolution) at offset 40," },
		{ 56, 0x00640064, "an option runs past its end) at offset 40," },
		{ 108, 34, "an impossible length) at offset 104, after 1 whole packet\n" },
		{ 108, 1 << 30, "an impossible length) at offset 104," },
		{ 136, 40, "its two lengths differ) at offset 104," },
		{ 112, 1, "its interface has not been described) at offset 104," },
		{ 124, 5, "shorter than its packet) at offset 104," },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct capture_file file = { 0 };
		struct outcome outcome;

		put_section(&file, false);
		file_interface(&file, DLT_EN10MB, 0);
		file_option(&file, RESOLUTION, "\6", 1);
		file_end_block(&file);
		for (int packet = 0; packet < 2; packet++) {
			file_packet(&file, 0, 0, "data", 4);
			file_end_block(&file);
		}
		store32(file.bytes.data + cases[i].offset, cases[i].value, false);
		outcome = run_kelp("filter", "-r", file_save(&file, "in"));
		assert_int_equal(outcome.status, 2);
		assert_contains(outcome.err, cases[i].message);
	}
}

/* Odd packets gain two bytes in front, and go to the second output. */
static int grow_odd_packets(UNUSED void *context, struct capture_batch *batch)
{
	for (size_t i = 0; i < batch->count; i++) {
		struct kelp_packet *packet = &batch->packets[i];

		batch->routes[i] = (batch->first_number + i) & 1;
		if (batch->routes[i]) {
			packet->data -= 2;
			packet->len += 2;
			packet->data[1] = '+';
		}
	}
	return 0;
}

static int trim_to_two_bytes(UNUSED void *context, struct capture_batch *batch)
{
	for (size_t i = 0; i < batch->count; i++) {
		batch->packets[i].len = 2;
		batch->routes[i] = 1;
	}
	return 0;
}

/* Runs @job on @input and returns what libpcap finds in the second output. */
static struct found change_packets(const char *input, struct capture_job job)
{
	job.inputs = LONE_INPUT(input);
	job.outputs[0] = scratch_path("first");
	job.outputs[1] = scratch_path("second");
	job.open_link = open_idle_link;
	job.close_link = close_idle_link;
	assert_int_equal(capture_pass(&job), 0);
	return read_with_libpcap(job.outputs[1]);
}

static void assert_packets(struct found found, size_t count, const char *data, u32 len,
			   u32 wire_len)
{
	assert_true(found.is_whole);
	assert_int_equal(found.count, count);
	for (size_t i = 0; i < count; i++) {
		assert_int_equal(found.packets[i].packet.len, len);
		assert_int_equal(found.packets[i].packet.wire_len, wire_len);
		assert_memory_equal(found.packets[i].packet.data, data, len);
	}
	found_release(&found);
}

static const char *save_for_changing(bool pcapng, int count)
{
	struct capture_file file = { .swapped = true };

	if (pcapng) {
		put_section(&file, true);
		put_interface(&file, DLT_EN10MB, 4);
	} else {
		file_pcap_header(&file, PCAP_MICRO, 4, 4, DLT_EN10MB);
	}
	for (int i = 0; i < count; i++) {
		if (!pcapng) {
			file_pcap_record(&file, i, "data", 4);
			continue;
		}
		if (i % 3 == 2) {
			file_simple_packet(&file, "data", 4, 4);
		} else {
			file_packet(&file, 0, i, "data", 4);
			file_option(&file, HASH, "\2checksum", 9);
			file_option(&file, COMMENT, "remark", 6);
		}
		file_end_block(&file);
	}
	return file_save(&file, "in");
}

static void changed_packets_are_written_as_they_stand(UNUSED void **state)
{
	const struct capture_job grow = { .rewrites = true,
					  .headroom = 256,
					  .route_batch = grow_odd_packets };
	const struct capture_job trim = { .trims = true, .route_batch = trim_to_two_bytes };

	for (int pcapng = 0; pcapng < 2; pcapng++) {
		const char *input = save_for_changing(pcapng, 60000);

		assert_packets(change_packets(input, trim), 60000, "da", 2, 4);
		assert_packets(change_packets(input, grow), 30000, "\0+data", 6, 6);
		assert_packets(read_with_libpcap(scratch_path("first")), 30000, "data", 4, 4);
	}
	assert_string_equal(run_shell("grep -ao remark second | wc -l").out, "20000\n");
	assert_string_equal(run_shell("grep -ac checksum second").out, "0\n");
	assert_string_equal(run_shell("grep -ao checksum first | wc -l").out, "20000\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(timestamps_follow_each_interface),
		cmocka_unit_test(everything_but_the_rejected_packets_is_kept),
		cmocka_unit_test(options_that_must_not_be_copied_are_left_out),
		cmocka_unit_test(a_can_xl_header_is_seen_in_our_order_and_written_in_the_files),
		cmocka_unit_test(a_stale_section_length_becomes_unknown),
		cmocka_unit_test(damage_is_named_with_its_offset),
		cmocka_unit_test(changed_packets_are_written_as_they_stand),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
