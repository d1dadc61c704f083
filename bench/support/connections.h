/* A capture of text in TCP connections, and a small searcher of it to race. A failure ends the
 * program. */
#pragma once

#include "bench/support/hyperscan.h"

/*
 * Writes @size bytes of pcap, in which a thousand connections take random turns. Each has a
 * handshake, requests, and replies in segments of @least to @most bytes, of which every second is
 * acknowledged, and then a close.
 */
void write_connections(const char *path, u64 size, struct text text, u32 least, u32 most);

/* With libpcap, a table of flows and a stream for each direction: the packets in which a string
 * ends. */
u64 count_with_hyperscan(const char *path, struct hyperscan *hyperscan);
