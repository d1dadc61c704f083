#include "cli/mutator/payloads.h"

#include <netinet/in.h>

static void append_random(struct chooser *chooser, struct frame *frame, u32 size)
{
	while (size--)
		frame_append(frame, &(u8){ (u8)below(chooser, 256) }, 1);
}

static void append_name(struct chooser *chooser, struct frame *frame)
{
	const struct text_token *text = one_in(chooser, 2) ? choose_text(chooser) : NULL;

	if (text)
		frame_append(frame, text->bytes, text->size);
	else
		APPEND(frame, "www.example.org");
}

/* A length of @size bytes, and later its value: all that has been appended after it. */
struct length {
	u32 at, size;
};

static struct length open_length(struct frame *frame, u32 size)
{
	const struct length length = { frame->len, size };

	frame_append(frame, &(u32){ 0 }, size);
	return length;
}

static void close_length(struct frame *frame, struct length length)
{
	frame_put(frame, length.at, length.size, frame->len - length.at - length.size);
}

static void append_server_name(struct chooser *chooser, struct frame *frame)
{
	struct length extension, list, name;

	APPEND(frame, "\0\0");
	extension = open_length(frame, 2);
	list = open_length(frame, 2);
	APPEND(frame, "\0");
	name = open_length(frame, 2);
	append_name(chooser, frame);
	close_length(frame, name);
	close_length(frame, list);
	close_length(frame, extension);
}

static u16 append_client_hello(struct chooser *chooser, struct frame *frame)
{
	struct length record, message, session, extensions;

	APPEND(frame, "\x16\x03\x01");
	record = open_length(frame, 2);
	APPEND(frame, "\x01");
	message = open_length(frame, 3);
	APPEND(frame, "\x03\x03");
	append_random(chooser, frame, 32);
	session = open_length(frame, 1);
	append_random(chooser, frame, 32 * below(chooser, 2));
	close_length(frame, session);
	APPEND(frame, "\0\x02\x13\x01\x01\0"); /* a cipher, and no compression */
	extensions = open_length(frame, 2);
	APPEND(frame, "\0\x2b\0\x03\x02\x03\x04"); /* supported versions */
	append_server_name(chooser, frame);
	close_length(frame, extensions);
	close_length(frame, message);
	close_length(frame, record);
	return 443;
}

static u16 append_http(struct chooser *chooser, struct frame *frame)
{
	APPEND(frame, "GET / HTTP/1.1\r\nHost: ");
	append_name(chooser, frame);
	APPEND(frame, "\r\n\r\n");
	return 80;
}

/* Each dot of the name becomes the length of the label after it. */
static u16 append_dns(struct chooser *chooser, struct frame *frame)
{
	u32 start, label = 0;

	APPEND(frame, "\x12\x34\x01\0\0\x01\0\0\0\0\0\0");
	start = frame->len;
	APPEND(frame, ".");
	append_name(chooser, frame);
	for (u32 at = frame->len; at-- > start; label++) {
		if (frame->bytes[at] == '.') {
			frame->bytes[at] = (u8)label;
			label = UINT32_MAX;
		}
	}
	APPEND(frame, "\0\0\x01\0\x01");
	return 53;
}

static u16 append_quic(struct chooser *chooser, struct frame *frame)
{
	if (one_in(chooser, 2))
		APPEND(frame, "\xc0\0\0\0\x01\x08"); /* a long header, up to its connection id */
	else
		APPEND(frame, "\x40");
	append_random(chooser, frame, 32);
	return 443;
}

static u16 append_other(struct chooser *chooser, struct frame *frame)
{
	static const u16 ports[] = { 22, 53, 67, 80, 123, 443, 8080 };

	if (one_in(chooser, 3))
		append_name(chooser, frame);
	else if (one_in(chooser, 2))
		append_random(chooser, frame, mostly_small(chooser, 256));
	return one_in(chooser, 2) ? ONE_OF(chooser, ports) : (u16)choose_constant(chooser, 2);
}

u16 payload_append(struct chooser *chooser, struct frame *frame, u8 protocol)
{
	if (protocol == IPPROTO_TCP && one_in(chooser, 2))
		return (one_in(chooser, 2) ? append_client_hello : append_http)(chooser, frame);
	if (protocol == IPPROTO_UDP && one_in(chooser, 2))
		return (one_in(chooser, 2) ? append_dns : append_quic)(chooser, frame);
	return append_other(chooser, frame);
}
