/*
 * Packets from an interface, through libpcap, as the bytes of a pcap file.
 *
 * Packets are taken whole: as with tcpdump, -s limits what is written and not what a filter sees.
 * Functions that return an int give an enum exit_status.
 */
#pragma once

#include <pcap/pcap.h>

#include "cli/args.h"
#include "cli/capture/bytes.h"
#include "cli/capture/interfaces.h"
#include "cli/capture/source.h"

#define LIVE_ONLY_OPTIONS OPT_NO_PROMISCUOUS, OPT_BUFFER_SIZE, OPT_DIRECTION, OPT_LINK_TYPE
#define LIVE_OPTIONS                                                                           \
	OPT_INTERFACE, LIVE_ONLY_OPTIONS, OPT_PACKET_BUFFERED, OPT_LINE_BUFFERED, OPT_NUMERIC, \
		OPT_USER

struct live {
	pcap_t *pcap;	  /* NULL unless an interface is open */
	const char *name; /* likewise; it lies in found_name */
	char found_name[INTERFACE_NAME_SIZE];
	u32 index; /* 0 for `any` */
	u32 ns_per_tick;
	int hold_ms; /* how long the kernel may gather packets before it hands them over */
	bool has_given_header, is_listening;
	u64 packets;
	u64 stop_ns; /* when the user asked for the end, or 0 */
};

/* Opens the interface that -i names, if it is given. It then gives up the privilege to do so. */
int live_open(struct live *live, const struct args *args);

/*
 * From now on the kernel holds back packets that cannot match @code, an expression that was
 * compiled with KELP_EXPR_SOCKET. It is no failure if the kernel cannot.
 */
void live_narrow(const struct live *live, const struct kelp_buffer *code);

/* How long the kernel may take to hand a packet over. */
u32 live_delay_ms(const struct live *live);

/* Says what has been read and dropped, as closing does. */
void live_report(const struct live *live);
void live_close(struct live *live);

/* As source_read(). The first piece is the file's header alone, and the rest are whole records. */
void live_read(struct live *live, u8 *to, size_t size, struct source_piece *piece);
