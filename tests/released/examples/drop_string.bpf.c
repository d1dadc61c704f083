/*
 * Drops a TCP connection from the packet that completes a string, in either direction
 * and across any segments. One that it cannot follow is dropped too.
 *
 *   kelp run drop_string.bpf.o -r in.pcap --maps drop_string.json -w out.pcap
 */
#include "kelp_stream.h"

enum { MAX_STRING = 64, WINDOW = 4 << 20 };

char string[MAX_STRING];

/* How many bytes at the front of @ready are the start of the string. */
static __always_inline __u32 matching_bytes(const struct kelp_queue *ready)
{
	__u32 count = 0;

	for (; count < MAX_STRING && string[count]; count++) {
		const char *byte = kelp_queue_at(ready, count, 1);

		if (!byte || *byte != string[count])
			break;
	}
	return count;
}

static __always_inline int is_whole_string(__u32 count)
{
	return count >= MAX_STRING || !string[count];
}

/* Searches the bytes that are ready, and keeps those at which a match may still start. */
static __noinline int has_string(struct kelp_queue *ready)
{
	__u32 count = matching_bytes(ready);

	while (!is_whole_string(count) && count < ready->length) {
		kelp_queue_take(ready, 1);
		count = matching_bytes(ready);
	}
	return is_whole_string(count);
}

SEC("kelp/flow") int drop_string(struct xdp_md *ctx)
{
	struct kelp_stream *client, *server;

	if (!string[0] || !kelp_tcp_header(ctx))
		return XDP_PASS;
	client = kelp_stream_new(KELP_CLIENT, WINDOW);
	server = kelp_stream_new(KELP_SERVER, WINDOW);
	if (!client || !server)
		return XDP_DROP;
	do {
		if (!kelp_stream_add(client, ctx) || !kelp_stream_add(server, ctx) ||
		    has_string(&client->ready) || has_string(&server->ready))
			return XDP_DROP;
	} while ((ctx = kelp_next(XDP_PASS)));
	return XDP_PASS;
}
