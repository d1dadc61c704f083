/*
 * Drops a TCP connection from the packet that completes one of some strings, in either direction
 * and across any segments. One whose bytes a receiver might read in another way is dropped too.
 *
 *   kelp run drop_string.bpf.o -r in.pcap --maps drop_string.json -w out.pcap
 */
#include "kelp_scanner.h"
#include "kelp_stream.h"

enum { TCP = 6, WINDOW = 4 << 20 };

struct {
	__uint(type, KELP_MAP_TYPE_STRINGS);
	__uint(max_entries, 100000);
	__type(key, struct kelp_string);
	__type(value, __u32);
} string SEC(".maps");

/* The scanner does the searching. A stream is there to notice when copies of a byte differ. */
static __noinline int is_unambiguous(struct kelp_stream *stream, const struct xdp_md *ctx)
{
	kelp_stream_add(stream, ctx);
	do
		kelp_queue_take(&stream->ready, stream->ready.length);
	while (kelp_stream_skip_hole(stream));
	return !stream->is_broken && !stream->conflicts && !stream->has_urgent;
}

SEC("kelp/flow") int drop_string(struct xdp_md *ctx)
{
	struct kelp_scanner scanner = { 0 };
	struct kelp_stream *client, *server;

	if (kelp_protocol() != TCP)
		return XDP_PASS;
	client = kelp_stream_new(KELP_CLIENT, WINDOW);
	server = kelp_stream_new(KELP_SERVER, WINDOW);
	if (!client || !server)
		return XDP_DROP;
	do {
		struct kelp_transport transport;

		kelp_get_transport(&transport);
		if (kelp_scanner_add(&scanner, &string, &transport) || scanner.is_incomplete ||
		    !is_unambiguous(client, ctx) || !is_unambiguous(server, ctx))
			return XDP_DROP;
	} while ((ctx = kelp_next(XDP_PASS)));
	return XDP_PASS;
}
