#include "tests/support/segments.h"

#include <pcap/pcap.h>

#include "tests/support/test.h"

struct kelp_packet *packets_add(struct packet_list *list, struct segment segment)
{
	u8 *data = malloc(MAX_FRAME_HEADERS + segment.size);

	if (list->count == list->capacity) {
		list->capacity = 2 * list->capacity + 16;
		list->packets = reallocarray(list->packets, list->capacity, sizeof(*list->packets));
	}
	assert_true(data && list->packets);
	list->packets[list->count] = frame_make(data, &segment);
	return &list->packets[list->count++];
}

void packets_release(struct packet_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->packets[i].data);
	free(list->packets);
	*list = (struct packet_list){ 0 };
}

void packets_save(struct packet_list *list, const char *name)
{
	pcap_t *pcap = pcap_open_dead(DLT_EN10MB, UINT16_MAX);
	pcap_dumper_t *file = pcap_dump_open(pcap, scratch_path(name));

	assert_non_null(file);
	for (size_t i = 0; i < list->count; i++) {
		const struct kelp_packet *packet = &list->packets[i];
		const time_t us = (time_t)(packet->time_ns / 1000);
		const struct pcap_pkthdr header = { { us / 1000000, us % 1000000 },
						    packet->len,
						    packet->wire_len };

		pcap_dump((u8 *)file, &header, packet->data);
	}
	pcap_dump_close(file);
	pcap_close(pcap);
	packets_release(list);
}
