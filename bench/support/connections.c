#include "bench/support/connections.h"

#include <err.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <pcap/pcap.h>
#include <stdlib.h>

#include "bench/support/commands.h"
#include "tests/support/random.h"

enum { OPEN_CONNECTIONS = 1000, MOST_SEGMENTS = 400, REQUEST = 300, SLOT_BITS = 14 };

struct __attribute__((packed)) headers {
	struct ether_header ethernet;
	struct iphdr ip;
	struct tcphdr tcp;
};

struct connection {
	u32 number, segments_left;
	u32 next[2]; /* sequence numbers, the client's first */
	size_t at;   /* in the text */
};

struct writer {
	FILE *file;
	struct text text;
	struct random random;
	u64 size, packets;
	u32 connections;
};

static void write_segment(struct writer *writer, struct connection *connection, bool is_reply,
			  u8 flags, u32 size)
{
	const u32 addresses[] = { htonl(0x0a000000 + connection->number),
				  htonl(0xc0000200 + connection->number % 200) };
	const u16 ports[] = { htons(32768 + connection->number * 7 % 28000), htons(80) };
	const struct headers headers = {
		.ethernet.ether_type = htons(ETHERTYPE_IP),
		.ip = { .version = 4,
			.ihl = 5,
			.ttl = 64,
			.protocol = IPPROTO_TCP,
			.tot_len = htons(sizeof(headers) - ETH_HLEN + size),
			.saddr = addresses[is_reply],
			.daddr = addresses[!is_reply] },
		.tcp = { .th_sport = ports[is_reply],
			 .th_dport = ports[!is_reply],
			 .th_seq = htonl(connection->next[is_reply]),
			 .th_ack = flags & TH_ACK ? htonl(connection->next[!is_reply]) : 0,
			 .th_off = 5,
			 .th_flags = flags,
			 .th_win = UINT16_MAX },
	};
	const u64 microseconds = 10 * writer->packets++;
	const u32 record[] = { microseconds / 1000000, microseconds % 1000000,
			       sizeof(headers) + size, sizeof(headers) + size };

	if (connection->at + size > writer->text.size)
		connection->at = 0;
	fwrite(record, sizeof(record), 1, writer->file);
	fwrite(&headers, sizeof(headers), 1, writer->file);
	fwrite(writer->text.bytes + connection->at, 1, size, writer->file);
	writer->size += sizeof(record) + sizeof(headers) + size;
	connection->at += size;
	connection->next[is_reply] += size + !!(flags & (TH_SYN | TH_FIN));
}

static void open_connection(struct writer *writer, struct connection *connection)
{
	connection->number = ++writer->connections;
	connection->segments_left = 1 + random_below(&writer->random, MOST_SEGMENTS);
	random_fill(&writer->random, connection->next, sizeof(connection->next));
	connection->at = random_below(&writer->random, writer->text.size);
	write_segment(writer, connection, false, TH_SYN, 0);
	write_segment(writer, connection, true, TH_SYN | TH_ACK, 0);
	write_segment(writer, connection, false, TH_ACK, 0);
}

static void take_turn(struct writer *writer, struct connection *connection, u32 size)
{
	const bool is_new = !connection->segments_left;

	if (is_new)
		open_connection(writer, connection);
	if (is_new || random_percent(&writer->random, 3)) {
		write_segment(writer, connection, false, TH_PUSH | TH_ACK, REQUEST);
		write_segment(writer, connection, true, TH_ACK, 0);
	}
	write_segment(writer, connection, true, TH_ACK, size);
	if (--connection->segments_left % 2 == 0)
		write_segment(writer, connection, false, TH_ACK, 0);
	if (connection->segments_left)
		return;
	write_segment(writer, connection, true, TH_FIN | TH_ACK, 0);
	write_segment(writer, connection, false, TH_FIN | TH_ACK, 0);
	write_segment(writer, connection, true, TH_ACK, 0);
}

void write_connections(const char *path, u64 size, struct text text, u32 least, u32 most)
{
	const struct pcap_file_header header = { .magic = 0xa1b2c3d4,
						 .version_major = PCAP_VERSION_MAJOR,
						 .version_minor = PCAP_VERSION_MINOR,
						 .snaplen = UINT16_MAX,
						 .linktype = DLT_EN10MB };
	struct connection connections[OPEN_CONNECTIONS] = { 0 };
	struct writer writer = { .file = file_begin(path), .text = text };

	fwrite(&header, sizeof(header), 1, writer.file);
	while (writer.size < size) {
		struct connection *connection = &random_pick(&writer.random, connections);

		take_turn(&writer, connection,
			  least + random_below(&writer.random, most - least + 1));
	}
	file_end(writer.file);
}

/* One direction of a connection. The searcher takes segments only in order, as they are here. */
struct direction {
	struct direction *later; /* in its slot */
	u64 addresses;
	u32 ports, next;
	struct hs_stream *stream;
};

struct searcher {
	struct hyperscan *hyperscan;
	struct direction *slots[BIT(SLOT_BITS)];
	u64 matches;
};

static struct direction **find_direction(struct searcher *searcher, u64 addresses, u32 ports)
{
	struct direction **link =
		&searcher->slots[(addresses + ports) * 0x9e3779b97f4a7c15 >> (64 - SLOT_BITS)];

	while (*link && ((*link)->addresses != addresses || (*link)->ports != ports))
		link = &(*link)->later;
	return link;
}

static void end_direction(struct direction **link)
{
	struct direction *direction = *link;

	*link = direction->later;
	hyperscan_close(direction->stream);
	free(direction);
}

static void search_packet(u_char *context, const struct pcap_pkthdr *record, const u_char *bytes)
{
	struct searcher *searcher = (struct searcher *)context;
	const struct headers *headers = (const struct headers *)bytes;
	struct direction key = { 0 }, **link;
	u32 start, end;

	if (record->caplen < sizeof(*headers) ||
	    headers->ethernet.ether_type != htons(ETHERTYPE_IP) || headers->ip.ihl != 5 ||
	    headers->ip.protocol != IPPROTO_TCP)
		return;
	start = offsetof(struct headers, tcp) + 4 * headers->tcp.th_off;
	end = MIN(record->caplen, (u32)ETH_HLEN + ntohs(headers->ip.tot_len));
	key.addresses = (u64)headers->ip.saddr << 32 | headers->ip.daddr;
	key.ports = (u32)headers->tcp.th_sport << 16 | headers->tcp.th_dport;
	link = find_direction(searcher, key.addresses, key.ports);
	if (!*link && headers->tcp.th_flags & TH_SYN) {
		key.next = ntohl(headers->tcp.th_seq) + 1;
		key.stream = hyperscan_open(searcher->hyperscan);
		*link = malloc(sizeof(key));
		if (!*link)
			err(1, "flows");
		**link = key;
	}
	if (!*link || (*link)->next != ntohl(headers->tcp.th_seq))
		return;
	if (start < end) {
		searcher->matches += !!hyperscan_count(searcher->hyperscan, (*link)->stream,
						       bytes + start, end - start);
		(*link)->next += end - start;
	}
	if (headers->tcp.th_flags & (TH_FIN | TH_RST))
		end_direction(link);
}

u64 count_with_hyperscan(const char *path, struct hyperscan *hyperscan)
{
	struct searcher searcher = { .hyperscan = hyperscan };
	char problem[PCAP_ERRBUF_SIZE];
	pcap_t *pcap = pcap_open_offline(path, problem);

	if (!pcap || pcap_loop(pcap, -1, search_packet, (u_char *)&searcher))
		errx(1, "%s", pcap ? pcap_geterr(pcap) : problem);
	pcap_close(pcap);
	for (size_t i = 0; i < ARRAY_SIZE(searcher.slots); i++)
		while (searcher.slots[i])
			end_direction(&searcher.slots[i]);
	return searcher.matches;
}
