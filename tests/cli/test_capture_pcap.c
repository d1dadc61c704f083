/* The pcap reader and writer against libpcap, on every variant of the format. */
#include <pcap/pcap.h>
#include <pcap/usb.h>

#include "tests/support/capture_file.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

#define LONGEST 200
#define MOST_PIECES 4

struct variant {
	u32 magic, link_type;
	u16 minor;
};

static void shape_nflog(struct random *random, u8 *data, bool swapped)
{
	data[1] = random_percent(random, 10);
	for (size_t at = 4; at + 4 <= LONGEST;) {
		u16 length = random_below(random, 40);

		store16(data + at, length, swapped);
		at += MAX(ALIGN_UP(length, 4), 4);
	}
}

/* An incoming isochronous transfer. Returns the wire length that old programs gave it. */
static u32 shape_usb(struct random *random, u8 *data, bool swapped)
{
	u32 pieces = random_below(random, MOST_PIECES + 1), size = random_below(random, 300);

	data[offsetof(pcap_usb_header_mmapped, event_type)] = URB_COMPLETE;
	data[offsetof(pcap_usb_header_mmapped, transfer_type)] = URB_ISOCHRONOUS;
	data[offsetof(pcap_usb_header_mmapped, endpoint_number)] = URB_TRANSFER_IN;
	data[offsetof(pcap_usb_header_mmapped, data_flag)] = 0;
	store32(data + offsetof(pcap_usb_header_mmapped, urb_len), size, swapped);
	store32(data + offsetof(pcap_usb_header_mmapped, ndesc), pieces, swapped);
	for (size_t i = 0; i < pieces * sizeof(usb_isodesc); i += sizeof(u32))
		store32(data + sizeof(pcap_usb_header_mmapped) + i, random_below(random, 100),
			swapped);
	return sizeof(pcap_usb_header_mmapped) + pieces * sizeof(usb_isodesc) + size;
}

static void put_record(struct capture_file *file, const struct variant *variant,
		       struct random *random)
{
	u32 length = random_below(random, LONGEST);
	u32 wire_length = length + random_below(random, 2) * random_below(random, 100);
	u8 data[LONGEST];

	random_fill(random, data, sizeof(data));
	if (random_percent(random, 70)) {
		if (variant->link_type == DLT_NFLOG)
			shape_nflog(random, data, file->swapped);
		else if (variant->link_type == DLT_LINUX_SLL)
			memcpy(data + 14, (u8[]){ 0, 0xc }, 2);
		else if (variant->link_type == DLT_LINUX_SLL2)
			memcpy(data, (u8[]){ 0, 0xd }, 2);
		else
			wire_length = shape_usb(random, data, file->swapped);
	}
	/* Versions of libpcap differ on a transfer whose descriptors are cut off. */
	if (variant->link_type == DLT_USB_LINUX_MMAPPED &&
	    length >= sizeof(pcap_usb_header_mmapped))
		length = MAX(length,
			     sizeof(pcap_usb_header_mmapped) + MOST_PIECES * sizeof(usb_isodesc));
	length = MIN(length, wire_length);
	file_put32(file, random_u64(random));
	file_put32(file, random_below(random, 1000000));
	if (variant->minor < 3 || (variant->minor == 3 && random_percent(random, 50))) {
		file_put32(file, wire_length);
		file_put32(file, length);
	} else {
		file_put32(file, length);
		file_put32(file, wire_length);
	}
	if (variant->magic == PCAP_PATCHED)
		bytes_append(&file->bytes, data, 8);
	bytes_append(&file->bytes, data, length);
}

static const char *copy_with_libpcap(const char *input, bool nano)
{
	const char *output = scratch_path("libpcap.pcap");
	char message[PCAP_ERRBUF_SIZE];
	pcap_t *pcap = pcap_open_offline_with_tstamp_precision(input, nano, message);
	pcap_dumper_t *dumper = pcap_dump_open(pcap, output);

	assert_non_null(dumper);
	assert_int_equal(pcap_loop(pcap, -1, pcap_dump, (u8 *)dumper), 0);
	pcap_dump_close(dumper);
	pcap_close(pcap);
	return output;
}

/* Returns the path of kelp's copy. */
static const char *assert_read_as_libpcap_reads(const char *input, size_t count)
{
	const char *output = scratch_path("kelp.pcap");
	struct found ours = read_with_kelp(input, output), theirs = read_with_libpcap(input);

	assert_true(ours.is_whole);
	assert_int_equal(ours.count, count);
	assert_same_packets(&ours, &theirs, count);
	found_release(&ours);
	found_release(&theirs);
	return output;
}

static void every_variant_is_read_and_written_as_libpcap_does(UNUSED void **state)
{
	static const u32 magics[] = { PCAP_MICRO, PCAP_NANO, PCAP_PATCHED };
	static const u32 snap_lengths[] = { 0, LONGEST, 65535, 1 << 30, UINT32_MAX };
	static const u32 link_types[] = {
		DLT_EN10MB,
		DLT_EN10MB | 0x24000000,
		101,
		DLT_RAW,
		106,
		DLT_LINUX_SLL,
		DLT_LINUX_SLL2,
		DLT_NFLOG,
		DLT_PFLOG,
		DLT_USB_LINUX,
		DLT_USB_LINUX_MMAPPED,
	};
	struct random random = { 1 };

	for (int round = 0; round < 400; round++) {
		struct variant variant = { .minor = MIN(2 + round % 5, 4) };
		struct capture_file file = { .swapped = round & 1 };
		const char *input;

		variant.magic = random_pick(&random, magics);
		variant.link_type = random_pick(&random, link_types);
		file_pcap_header(&file, variant.magic, variant.minor,
				 random_pick(&random, snap_lengths), variant.link_type);
		for (int i = 0; i < 50; i++)
			put_record(&file, &variant, &random);
		input = file_save(&file, "in.pcap");
		assert_same_files(assert_read_as_libpcap_reads(input, 50),
				  copy_with_libpcap(input, variant.magic == PCAP_NANO));
	}
}

static void bytes_past_the_snap_length_are_hidden_but_kept(UNUSED void **state)
{
	struct capture_file file = { 0 };
	const char *input;

	file_pcap_header(&file, PCAP_MICRO, 4, 4, DLT_EN10MB);
	file_pcap_record(&file, 1, "0123456789", 10);
	input = file_save(&file, "in.pcap");
	assert_same_files(assert_read_as_libpcap_reads(input, 1), input);
}

static void swapped_loopback_keeps_its_byte_order(UNUSED void **state)
{
	struct capture_file file = { .swapped = true };
	const char *input;

	file_pcap_header(&file, PCAP_MICRO, 4, 65535, DLT_NULL);
	file_pcap_record(&file, 1, "\0\0\0\2E", 5);
	input = file_save(&file, "in.pcap");
	assert_same_files(assert_read_as_libpcap_reads(input, 1), input);
}

static void records_of_any_size_cross_chunks(UNUSED void **state)
{
	static const u32 longest[] = { 1, 100, 2000, 70000, 1500000 };
	static u8 data[1500000];
	struct random random = { 2 };

	random_fill(&random, data, sizeof(data));
	for (size_t i = 0; i < ARRAY_SIZE(longest); i++) {
		struct capture_file file = { 0 };
		const char *input;
		u32 count = 0;

		file_pcap_header(&file, PCAP_NANO, 4, 1 << 21, DLT_DBUS);
		while (file.bytes.size < 9000000 + 8 * longest[i] && count < 200000)
			file_pcap_record(&file, count++, data, random_below(&random, longest[i]));
		input = file_save(&file, "in.pcap");
		assert_same_files(assert_read_as_libpcap_reads(input, count), input);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_variant_is_read_and_written_as_libpcap_does),
		cmocka_unit_test(bytes_past_the_snap_length_are_hidden_but_kept),
		cmocka_unit_test(swapped_loopback_keeps_its_byte_order),
		cmocka_unit_test(records_of_any_size_cross_chunks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
