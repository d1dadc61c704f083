/*
 * Prints the server name that each TLS connection asks for, however its ClientHello is
 * cut into records and segments, and lets everything pass. What a capture lacks reads as zeros,
 * so a name is found as long as the way to it is there.
 *
 *   kelp run server_name.bpf.o -r in.pcap
 */
#include "kelp_stream.h"

enum { TCP = 6, HANDSHAKE = 22, CLIENT_HELLO = 1, SERVER_NAME = 0, HOST_NAME = 0 };
enum { RECORD_HEADER = 5, MESSAGE_HEADER = 4, VERSION_AND_RANDOM = 34 };
enum { MAX_HELLO = 1 << 16, MAX_NAME = 255 };

/* The big-endian number of @size bytes at @offset. What is not there reads as 0. */
static __always_inline __u32 number_at(const struct kelp_queue *queue, __u32 offset, __u32 size)
{
	const __u8 *bytes = kelp_queue_at(queue, offset, size);
	__u32 number = 0;

	for (__u32 i = 0; bytes && i < size; i++)
		number = number << 8 | bytes[i];
	return number;
}

/* Waits for @size bytes. When the flow has ended, a gap is a hole too. */
static __noinline int await_or_fill(struct kelp_stream *stream, __u32 size)
{
	struct kelp_queue *ready = &stream->ready;

	while (!kelp_stream_await(stream, size, XDP_PASS)) {
		const __u32 hole = kelp_stream_give_up(stream);

		if (!hole || hole > MAX_HELLO || !kelp_queue_add_zeros(ready, hole))
			return 0;
		kelp_stream_skip_hole(stream);
	}
	return 1;
}

/* Waits for the next record, and moves what it carries to @hello. */
static int read_record(struct kelp_stream *stream, struct kelp_queue *hello)
{
	struct kelp_queue *ready = &stream->ready;
	__u32 size;

	if (!await_or_fill(stream, RECORD_HEADER) || number_at(ready, 0, 2) != (HANDSHAKE << 8 | 3))
		return 0;
	size = number_at(ready, 3, 2);
	if (!await_or_fill(stream, RECORD_HEADER + size) ||
	    !kelp_queue_add(hello, ready->bytes, ready->start + RECORD_HEADER, size))
		return 0;
	kelp_queue_take(ready, RECORD_HEADER + size);
	return 1;
}

/* An extension of zeros is a hole, and so is a zero in a name. */
static void print_name(const struct kelp_queue *hello, __u32 at)
{
	const __u32 size = number_at(hello, at + 3, 2);
	char name[MAX_NAME + 1] = "";

	if (number_at(hello, at + 2, 1) != HOST_NAME || !size || size > MAX_NAME ||
	    number_at(hello, at, 2) < size + 3 || !kelp_queue_read(hello, at + 5, name, size))
		return;
	for (__u32 i = 0; i < size; i++)
		if (!name[i])
			return;
	bpf_printk("%s", name);
}

static void find_name(const struct kelp_queue *hello, __u32 end)
{
	__u32 at = MESSAGE_HEADER + VERSION_AND_RANDOM;

	at += 1 + number_at(hello, at, 1); /* the session */
	at += 2 + number_at(hello, at, 2); /* ciphers */
	at += 1 + number_at(hello, at, 1); /* compression */
	for (at += 2; at + 4 <= end; at += 4 + number_at(hello, at + 2, 2))
		if (number_at(hello, at, 2) == SERVER_NAME)
			return print_name(hello, at + 4);
}

SEC("kelp/flow") int server_name(struct xdp_md *ctx)
{
	struct kelp_stream *stream;
	struct kelp_queue *hello;
	__u32 size;

	if (kelp_protocol() != TCP)
		return XDP_PASS;
	stream = kelp_stream_new(KELP_CLIENT, 2 * MAX_HELLO);
	hello = kelp_new(struct kelp_queue);
	if (!stream || !hello)
		return XDP_PASS;
	kelp_stream_add(stream, ctx);
	do {
		if (!read_record(stream, hello))
			return XDP_PASS;
		size = MESSAGE_HEADER + number_at(hello, 1, 3);
	} while (hello->length < size && size <= MAX_HELLO);
	if (number_at(hello, 0, 1) == CLIENT_HELLO)
		find_name(hello, size);
	return XDP_PASS;
}
