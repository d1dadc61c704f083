/*
 * One packet of any link: its line and dumps are plain text, and its Ethernet frame turns back
 * into the same packet or, once changed, into one that gives that frame again.
 */
#include <ctype.h>
#include <pcap/dlt.h>
#include <stdlib.h>

#include "base/encapsulations.h"
#include "cli/capture/framing.h"
#include "cli/filter/printer.h"
#include "fuzz/choices.h"
#include "fuzz/finding.h"
#include "fuzz/targets/targets.h"

enum { TYPE_AT = 12, MOST_GROWTH = 32 };

static void check_text(const struct capture_link *link, const struct kelp_packet *packet,
		       u8 options)
{
	static const enum option_id flags[] = { OPT_LINK_HEADER, OPT_QUIET, OPT_HEX,
						OPT_HEX_TEXT,	 OPT_TEXT,  OPT_TIME_STYLE };
	struct printer printer = { 0 };
	struct args args = { 0 };
	size_t lines = 0;

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		args.option[flags[i]] = options & BIT(i) ? "" : NULL;
		args.times[flags[i]] = options & BIT(i) ? 1 + options / BIT(ARRAY_SIZE(flags)) : 0;
	}
	require(!printer_open(&printer, &args, 0, NULL), "packet: the options are refused");
	printer_add(&printer, 1, link, packet);
	for (const char *c = printer.out.start; c < printer.out.next; c++) {
		require(isprint((u8)*c) || *c == '\n' || (*c == '\t' && lines),
			"packet: its text has the byte %#x", (u8)*c);
		lines += *c == '\n';
	}
	require(lines == 1 || printer.dump, "packet: it takes %zu lines", lines);
	printer_close(&printer);
}

static struct kelp_packet wrap(int dlt, const struct kelp_packet *packet)
{
	struct kelp_packet frame;

	framing_wrap(dlt, packet, must_resize(NULL, packet->len + FRAMING_HEADER_SIZE, 1), &frame);
	require(frame.len >= FRAMING_HEADER_SIZE &&
			frame.len <= packet->len + FRAMING_HEADER_SIZE &&
			frame.wire_len - frame.len == packet->wire_len - packet->len,
		"packet: its frame has the wrong lengths");
	return frame;
}

static void check_unchanged(int dlt, const struct kelp_packet *packet, struct kelp_packet frame)
{
	struct bytes buffer = { 0 };

	require(framing_unwrap(dlt, packet, &frame, false, &buffer) && frame.len == packet->len &&
			!memcmp(frame.data, packet->data, packet->len),
		"packet: its frame does not give it back");
	free(buffer.data);
}

/* Makes it IP, behind some more bytes. */
static void check_changed(int dlt, const struct kelp_packet *packet, struct kelp_packet frame,
			  u8 change)
{
	const u32 growth = 1 + change / 2 % MOST_GROWTH;
	struct bytes changed = { 0 }, buffer = { 0 };
	struct kelp_packet again;

	store_be16(bytes_append(&changed, frame.data, FRAMING_HEADER_SIZE) + TYPE_AT,
		   change % 2 ? ETHER_IPV4 : ETHER_IPV6);
	memset(bytes_extend(&changed, growth), change % 2 ? 0x45 : 0x60, growth);
	bytes_append(&changed, frame.data + FRAMING_HEADER_SIZE, frame.len - FRAMING_HEADER_SIZE);
	frame = (struct kelp_packet){ changed.data, .len = changed.size };
	if (framing_unwrap(dlt, packet, &frame, false, &buffer)) {
		frame.wire_len = frame.len;
		again = wrap(dlt, &frame);
		/* NFLOG may pad it. */
		require(again.len - changed.size < (dlt == DLT_NFLOG ? sizeof(u32) : 1) &&
				!memcmp(again.data, changed.data, changed.size),
			"packet: once changed, it gives another frame");
		free(again.data);
	}
	free(changed.data);
	free(buffer.data);
}

/* Three bytes choose the link, the options and a change. The rest is the packet. */
void fuzz_packet(const u8 *bytes, size_t size)
{
	static const int links[] = { DLT_EN10MB, DLT_LINUX_SLL, DLT_LINUX_SLL2, DLT_RAW,
				     DLT_IPV4,	 DLT_IPV6,	DLT_NULL,	DLT_LOOP,
				     DLT_PPP,	 DLT_C_HDLC,	DLT_FRELAY,	DLT_IPOIB,
				     DLT_NFLOG,	 DLT_USER0 };
	struct choices choices = choices_of(bytes, size);
	const struct capture_link link = { .dlt = choose_from(&choices, links) };
	const u8 options = choose_byte(&choices), change = choose_byte(&choices);
	const struct kelp_packet packet = { (u8 *)choices.next, choices_left(&choices),
					    choices_left(&choices) + change / 64,
					    .time_ns = choices.filler.state << 40 };
	struct kelp_packet frame;

	check_text(&link, &packet, options);
	if (link.dlt == DLT_EN10MB || !framing_fits(link.dlt))
		return;
	frame = wrap(link.dlt, &packet);
	check_unchanged(link.dlt, &packet, frame);
	check_changed(link.dlt, &packet, frame, change);
	free(frame.data);
}
