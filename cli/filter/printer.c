#include "cli/filter/printer.h"

#include <net/ethernet.h>
#include <pcap/dlt.h>

#include "base/encapsulations.h"
#include "cli/capture/framing.h"
#include "cli/filter/hex.h"

enum { NS_PER_MICROSECOND = 1000 };

/* As in tcpdump, the first of these that is given wins. */
static const struct {
	enum option_id option;
	void (*put)(struct writer *out, const u8 *bytes, u32 size);
} dumps[] = {
	{ OPT_HEX_TEXT, hex_put_rows_with_text },
	{ OPT_HEX, hex_put_rows },
	{ OPT_TEXT, hex_put_text },
};

int printer_open(struct printer *printer, const struct args *args, u32 snap_length, FILE *file)
{
	if (args->times[OPT_TIME_STYLE] > TIME_SINCE_FIRST)
		return report_usage("-t may be given up to %d times", TIME_SINCE_FIRST);
	printer->out.file = file;
	printer->snap_length = snap_length ?: UINT32_MAX;
	printer->time_style = args->times[OPT_TIME_STYLE];
	printer->nano = args->option[OPT_NANO];
	printer->style.shows_link = args->option[OPT_LINK_HEADER];
	printer->style.is_quiet = args->option[OPT_QUIET];
	printer->style.is_live = args->option[OPT_INTERFACE];
	for (size_t i = 0; i < ARRAY_SIZE(dumps) && !printer->dump; i++) {
		printer->dump = args->option[dumps[i].option] ? dumps[i].put : NULL;
		printer->dumps_link = args->times[dumps[i].option] > 1;
	}
	return STATUS_DONE;
}

static void put_digits(struct writer *out, char before, u32 number, int count)
{
	char *to = writer_extend(out, 1 + count);

	for (*to = before; count; count--, number /= 10)
		to[count] = (char)('0' + number % 10);
}

static void put_date(struct printer *printer, time_t second)
{
	struct tm local;

	if (second != printer->second || !printer->second_text[0]) {
		printer->second = second;
		strftime(printer->second_text, sizeof(printer->second_text), "%F %T",
			 localtime_r(&second, &local));
	}
	writer_puts(&printer->out, printer->second_text);
}

/* Writes the whole seconds of the difference, and returns all of it, without its sign. */
static u64 put_difference(struct printer *printer, u64 time_ns)
{
	const u64 reference = printer->has_reference ? printer->reference_ns : time_ns;
	const u64 difference = MAX(time_ns, reference) - MIN(time_ns, reference);
	const u64 seconds = difference / NS_PER_SECOND, hours = seconds / 3600;

	printer->reference_ns = printer->time_style == TIME_SINCE_FIRST ? reference : time_ns;
	printer->has_reference = true;
	if (time_ns < reference)
		writer_putc(&printer->out, '-');
	if (hours < 10)
		writer_putc(&printer->out, '0');
	writer_decimal(&printer->out, hours);
	put_digits(&printer->out, ':', seconds / 60 % 60, 2);
	put_digits(&printer->out, ':', seconds % 60, 2);
	return difference;
}

static void put_time(struct printer *printer, u64 time_ns)
{
	u32 fraction;

	if (!printer->nano)
		time_ns -= time_ns % NS_PER_MICROSECOND;
	writer_putc(&printer->out, ' ');
	if (printer->time_style == TIME_SECONDS)
		writer_decimal(&printer->out, time_ns / NS_PER_SECOND);
	else if (printer->time_style == TIME_DEFAULT || printer->time_style == TIME_DATE)
		put_date(printer, (time_t)(time_ns / NS_PER_SECOND));
	else
		time_ns = put_difference(printer, time_ns);
	fraction = time_ns % NS_PER_SECOND;
	if (printer->nano)
		put_digits(&printer->out, '.', fraction, 9);
	else
		put_digits(&printer->out, '.', fraction / NS_PER_MICROSECOND, 6);
}

/* IEEE 802.2: SNAP's header, an unnumbered frame's, or another's. Raw IPX has none. */
static u32 llc_size(const u8 *llc, u32 len)
{
	if (len < 3 || !memcmp(llc, "\xff\xff", 2))
		return 0;
	if (!memcmp(llc, "\xaa\xaa\x03", 3))
		return 8;
	return (llc[2] & 3) == 3 ? 3 : 4;
}

/* As in tcpdump, VLAN tags and LLC are part of the link's header. */
static u32 link_header_size(int dlt, const struct kelp_packet *packet)
{
	const struct link_header header = framing_read_header(dlt, packet);
	struct packet_walk walk = { .key = header.type, .offset = header.size };

	while (dlt == DLT_EN10MB && key_is_vlan(walk.key) &&
	       encapsulation_step(&walk, packet->data, packet->len))
		;
	if (walk.key < ETH_P_802_3_MIN)
		walk.offset += llc_size(packet->data + walk.offset, packet->len - walk.offset);
	return walk.offset;
}

void printer_add(struct printer *printer, u64 number, const struct capture_link *link,
		 const struct kelp_packet *packet)
{
	struct writer *out = &printer->out;

	writer_decimal(out, number);
	if (printer->time_style != TIME_NONE)
		put_time(printer, packet->time_ns);
	line_describe(out, &printer->style, link, packet);
	writer_puts(out, ", length ");
	writer_decimal(out, packet->wire_len);
	if (printer->dump) {
		const u32 start = printer->dumps_link ? 0 : link_header_size(link->dlt, packet);
		const u32 end = MIN(packet->len, printer->snap_length);

		if (start < end)
			printer->dump(out, packet->data + start, end - start);
	}
	writer_putc(out, '\n');
}
