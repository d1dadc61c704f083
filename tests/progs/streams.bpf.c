/* Flow programs that show what their streams hold. */
#include "kelp_stream.h"

enum { CHUNK = 256 };

/* Some bytes of one side, at their place in its stream. */
struct chunk {
	struct kelp_endpoints endpoints;
	__u32 flow, side;
	__u32 place, length;
	__u8 bytes[CHUNK];
};

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 24);
} chunks SEC(".maps");

const volatile __u32 limit = 1 << 20;
__u32 flows;

/* Sends what is ready, which starts at @place. Returns the place after it. */
static __noinline __u32 send(struct kelp_stream *stream, __u32 flow, __u32 place)
{
	struct chunk chunk = { .flow = flow, .side = stream->side, .place = place };

	kelp_get_endpoints(&chunk.endpoints);
	for (__u64 length; (length = kelp_least(stream->ready.length, CHUNK));) {
		chunk.length = length;
		kelp_queue_read(&stream->ready, 0, chunk.bytes, length);
		bpf_ringbuf_output(&chunks, &chunk, sizeof(chunk), 0);
		kelp_queue_take(&stream->ready, length);
		chunk.place += length;
	}
	return chunk.place;
}

static __noinline __u32 follow(struct kelp_stream *stream, const struct xdp_md *ctx, __u32 flow,
			       __u32 place)
{
	__u32 hole = 0;

	if (ctx)
		kelp_stream_add(stream, ctx);
	do {
		place = send(stream, flow, place + hole);
		if (!ctx)
			kelp_stream_give_up(stream);
	} while ((hole = kelp_stream_skip_hole(stream)));
	return place;
}

/* Sends both streams, stepping over all that is missing. */
SEC("kelp/flow") int copies(struct xdp_md *ctx)
{
	struct kelp_stream *client = kelp_stream_new(KELP_CLIENT, limit);
	struct kelp_stream *server = kelp_stream_new(KELP_SERVER, limit);
	const __u32 flow = flows++;

	for (__u32 sent = 0, answered = 0; client && server; ctx = kelp_next(XDP_PASS)) {
		sent = follow(client, ctx, flow, sent);
		answered = follow(server, ctx, flow, answered);
		if (!ctx)
			break;
	}
	return XDP_PASS;
}

/* Takes nothing. Each verdict is what is ready, and the top bits tell what else is so. */
SEC("kelp/flow") int holds(struct xdp_md *ctx)
{
	struct kelp_stream *stream = kelp_stream_new(KELP_CLIENT, limit);

	while (stream && ctx) {
		kelp_stream_add(stream, ctx);
		ctx = kelp_next(stream->ready.length | !!stream->conflicts << 29 |
				!!stream->hole << 30 | (__u32)stream->is_broken << 31);
	}
	return XDP_PASS;
}
