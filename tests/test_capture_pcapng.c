/* The pcapng reader and writer, and writing packets that a program has changed. */
#include <pcap/dlt.h>

#include "tests/support/capture_file.h"
#include "tests/support/command.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

enum { COMMENT = 1, HASH = 3, RESOLUTION = 9, TIME_OFFSET = 14 };
enum { NAME_BLOCK = 4, STATISTICS_BLOCK = 5, NO_COPY_BLOCK = 0x40000bad };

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
	job.input = input;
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
		cmocka_unit_test(a_stale_section_length_becomes_unknown),
		cmocka_unit_test(damage_is_named_with_its_offset),
		cmocka_unit_test(changed_packets_are_written_as_they_stand),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
