#include "tests/support/replay.h"

#include <pcap/pcap.h>

#include "tests/support/test.h"

void write_frames(const char *name, int dlt, const struct frame *frames, size_t count)
{
	pcap_t *pcap = pcap_open_dead(dlt, UINT16_MAX);
	pcap_dumper_t *dumper = pcap_dump_open(pcap, scratch_path(name));

	assert_non_null(dumper);
	for (size_t i = 0; i < count; i++) {
		struct pcap_pkthdr header = { .ts.tv_sec = frames[i].seconds,
					      .caplen = frames[i].len ?: FRAME_SIZE };

		header.len = frames[i].wire_len ?: header.caplen;
		pcap_dump((u_char *)dumper, &header, frames[i].bytes);
	}
	pcap_dump_close(dumper);
	pcap_close(pcap);
}

void write_first_bytes(const char *name, const char *digits)
{
	struct frame *frames = calloc(strlen(digits) + 1, sizeof(*frames));

	assert_non_null(frames);
	for (u32 i = 0; digits[i]; i++)
		frames[i] = (struct frame){ .bytes = { digits[i] - '0' }, .seconds = i + 1 };
	write_frames(name, DLT_EN10MB, frames, strlen(digits));
	free(frames);
}

size_t read_frames(const char *name, struct frame *frames, size_t capacity)
{
	char error[PCAP_ERRBUF_SIZE];
	pcap_t *pcap = pcap_open_offline(scratch_path(name), error);
	struct pcap_pkthdr *header;
	const u_char *bytes;
	size_t count = 0;

	assert_non_null(pcap);
	for (; pcap_next_ex(pcap, &header, &bytes) == 1; count++) {
		assert_true(count < capacity && header->caplen <= sizeof(frames->bytes));
		frames[count] = (struct frame){ .len = header->caplen,
						.wire_len = header->len,
						.seconds = header->ts.tv_sec };
		memcpy(frames[count].bytes, bytes, header->caplen);
	}
	pcap_close(pcap);
	return count;
}
