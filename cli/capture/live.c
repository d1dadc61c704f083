#include "cli/capture/live.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/filter.h>
#include <net/if.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/socket.h>
#include <time.h>

#include "cli/capture/link.h"
#include "cli/capture/reader.h"
#include "cli/privileges.h"
#include "cli/report.h"
#include "cli/watch.h"

enum {
	DEFAULT_BUFFER_KB = 32 << 10,
	BLOCK_KB = 256, /* of the kernel's ring, as libpcap sizes it */
	STALL_MS = 8000,
	SHORT_HOLD_MS = 1,
	LEAST_HOLD_MS = 50,
	MOST_HOLD_MS = 1000,
	POLL_MS = 200,
	LATE_MS = 100,
};

struct record_header {
	u32 seconds, fraction, length, wire_length;
};

static int activate(const struct live *live)
{
	const int result = pcap_activate(live->pcap);
	const char *detail = pcap_geterr(live->pcap);

	if (result == PCAP_ERROR_PERM_DENIED)
		return report_usage("%s: capturing takes root or CAP_NET_RAW (%s)", live->name,
				    detail);
	if (result == PCAP_ERROR_NO_SUCH_DEVICE)
		return report_usage("there is no interface '%s'", live->name);
	if (result)
		report("%s: %s", live->name, *detail ? detail : pcap_statustostr(result));
	return result < 0 ? STATUS_BAD_INPUT : STATUS_DONE;
}

/* On `any`, as tcpdump chooses: that header also names each packet's interface. */
static int choose_link_type(const struct live *live, const char *name, bool is_any)
{
	int dlt = is_any ? DLT_LINUX_SLL2 : pcap_datalink(live->pcap);

	if (name && interfaces_parse_link_type(name, &dlt))
		return STATUS_BAD_INPUT;
	return interfaces_set_link_type(live->pcap, live->name, dlt);
}

static int choose_direction(const struct live *live, const char *name)
{
	static const char *const names[] = {
		[PCAP_D_INOUT] = "inout", [PCAP_D_IN] = "in", [PCAP_D_OUT] = "out"
	};

	for (size_t direction = 0; direction < ARRAY_SIZE(names); direction++) {
		if (strcasecmp(name, names[direction]))
			continue;
		if (pcap_setdirection(live->pcap, direction))
			return report_usage("%s: %s", live->name, pcap_geterr(live->pcap));
		return STATUS_DONE;
	}
	return report_usage("-Q needs in, out or inout, not '%s'", name);
}

static int start(struct live *live, const struct args *args, int buffer_size)
{
	const bool is_any = !strcmp(live->name, "any");
	char message[PCAP_ERRBUF_SIZE];

	pcap_set_snaplen(live->pcap, DEFAULT_SNAP_LENGTH);
	pcap_set_promisc(live->pcap, !args->option[OPT_NO_PROMISCUOUS] && !is_any);
	pcap_set_timeout(live->pcap, live->hold_ms);
	pcap_set_buffer_size(live->pcap, buffer_size);
	if (args->option[OPT_NANO] &&
	    !pcap_set_tstamp_precision(live->pcap, PCAP_TSTAMP_PRECISION_NANO))
		live->ns_per_tick = 1;
	if (activate(live) || choose_link_type(live, args->option[OPT_LINK_TYPE], is_any) ||
	    (args->option[OPT_DIRECTION] && choose_direction(live, args->option[OPT_DIRECTION])))
		return STATUS_BAD_INPUT;
	if (pcap_setnonblock(live->pcap, true, message))
		return report_usage("%s: %s", live->name, message);
	return privileges_give_up(args->option[OPT_USER]);
}

/*
 * The kernel gives up a block of its ring each time that it hands packets over, however few they
 * are. So with a small buffer they wait longer, up to tcpdump's second, and it still lasts through
 * a stall of the reader.
 */
static int hold_for(u64 buffer_kb)
{
	return (int)MAX(MIN((u64)STALL_MS * BLOCK_KB / buffer_kb, MOST_HOLD_MS), LEAST_HOLD_MS);
}

int live_open(struct live *live, const struct args *args)
{
	const char *const *option = args->option;
	u64 buffer_kb = DEFAULT_BUFFER_KB;
	char message[PCAP_ERRBUF_SIZE];

	*live = (struct live){ .ns_per_tick = 1000 };
	if (!option[OPT_INTERFACE]) {
		if (args_refuse(args, OPTIONS(LIVE_ONLY_OPTIONS), "needs an interface (-i IFACE)"))
			return STATUS_BAD_INPUT;
		return option[OPT_USER] ? privileges_give_up(option[OPT_USER]) : STATUS_DONE;
	}
	if (args_number(args, OPT_BUFFER_SIZE, 1, INT32_MAX >> 10, &buffer_kb))
		return STATUS_BAD_INPUT;
	if (interfaces_find(option[OPT_INTERFACE], live->found_name))
		return STATUS_BAD_INPUT;
	live->name = live->found_name;
	live->index = if_nametoindex(live->name);
	live->hold_ms = option[OPT_PACKET_BUFFERED] ? SHORT_HOLD_MS : hold_for(buffer_kb);
	live->pcap = pcap_create(live->name, message);
	if (!live->pcap)
		return report_usage("%s: %s", live->name, message);
	return start(live, args, (int)buffer_kb << 10);
}

void live_narrow(const struct live *live, const struct kelp_buffer *code)
{
	const struct kelp_source source = { .bytes = code->data,
					    .size = code->size,
					    .format = KELP_FORMAT_COMPILED };
	struct kelp_buffer insns;
	struct sock_fprog filter;

	kelp_report(&source, NULL, KELP_REPORT_SOCKET_FILTER, &insns, NULL);
	filter = (struct sock_fprog){ insns.size / sizeof(*filter.filter), (void *)insns.data };
	if (filter.len && setsockopt(pcap_get_selectable_fd(live->pcap), SOL_SOCKET,
				     SO_ATTACH_FILTER, &filter, sizeof(filter)))
		report("%s: the kernel takes no filter (%s), so every packet is read", live->name,
		       errno == ENOMEM ? "net.core.optmem_max is too low" : strerror(errno));
	free(insns.data);
}

/* The kernel's timer may take two periods to hand a block over, and may run late. */
u32 live_delay_ms(const struct live *live)
{
	return 2 * MAX(live->hold_ms, LEAST_HOLD_MS) + LATE_MS;
}

void live_report(const struct live *live)
{
	struct pcap_stat counts;

	if (live->is_listening && !pcap_stats(live->pcap, &counts))
		report("%s: %" PRIu64
		       " packet%s read, %u dropped by the kernel, %u by the interface",
		       live->name, live->packets, live->packets == 1 ? "" : "s", counts.ps_drop,
		       counts.ps_ifdrop);
}

void live_close(struct live *live)
{
	if (!live->pcap)
		return;
	live_report(live);
	pcap_close(live->pcap);
	live->pcap = NULL;
}

static size_t put_file_header(const struct live *live, u8 *to)
{
	const struct pcap_file_header header = {
		.magic = live->ns_per_tick == 1 ? MAGIC_NANO : MAGIC_MICRO,
		.version_major = PCAP_VERSION_MAJOR,
		.version_minor = PCAP_VERSION_MINOR,
		.snaplen = DEFAULT_SNAP_LENGTH,
		.linktype = link_type_of_dlt(pcap_datalink(live->pcap)),
	};

	memcpy(to, &header, sizeof(header));
	return sizeof(header);
}

static size_t put_record(const struct pcap_pkthdr *packet, const u8 *data, u8 *to)
{
	const struct record_header header = { packet->ts.tv_sec, packet->ts.tv_usec,
					      MIN(packet->caplen, DEFAULT_SNAP_LENGTH),
					      packet->len };

	memcpy(mempcpy(to, &header, sizeof(header)), data, header.length);
	return sizeof(header) + header.length;
}

/* What arrived before the interrupt is still read, though the kernel may be holding it. */
static bool is_too_late(struct live *live, const struct pcap_pkthdr *packet)
{
	struct timespec now;

	if (watch_signal() && !live->stop_ns && !clock_gettime(CLOCK_REALTIME, &now))
		live->stop_ns = now.tv_sec * NS_PER_SECOND + now.tv_nsec;
	return live->stop_ns &&
	       packet->ts.tv_sec * NS_PER_SECOND + (u64)packet->ts.tv_usec * live->ns_per_tick >
		       live->stop_ns;
}

static bool has_read_all(const struct live *live)
{
	struct pcap_stat counts;

	return !pcap_stats(live->pcap, &counts) &&
	       counts.ps_recv - counts.ps_drop == (u32)live->packets;
}

/* The timeout lets libpcap see that an interface has gone. */
static bool await_packets(const struct live *live, struct source_piece *piece)
{
	const bool has_packets = watch_await(pcap_get_selectable_fd(live->pcap), POLL_MS);

	piece->is_last = !has_packets && watch_signal() &&
			 (has_read_all(live) || watch_is_overdue(live_delay_ms(live)));
	return has_packets;
}

static void read_records(struct live *live, u8 *to, size_t size, struct source_piece *piece)
{
	while (!piece->is_last &&
	       size - piece->size >= sizeof(struct record_header) + DEFAULT_SNAP_LENGTH) {
		struct pcap_pkthdr *packet;
		const u8 *data;
		const int result = pcap_next_ex(live->pcap, &packet, &data);

		if (result < 0) {
			snprintf(piece->problem, sizeof(piece->problem),
				 "capturing failed (%.100s)", pcap_geterr(live->pcap));
			piece->is_last = true;
		} else if (!result) {
			if (piece->size || !await_packets(live, piece))
				return;
		} else if (is_too_late(live, packet)) {
			piece->is_last = true;
		} else {
			piece->size += put_record(packet, data, to + piece->size);
			live->packets++;
		}
	}
}

void live_read(struct live *live, u8 *to, size_t size, struct source_piece *piece)
{
	*piece = (struct source_piece){ 0 };
	if (!live->has_given_header) {
		live->has_given_header = true;
		piece->size = put_file_header(live, to);
		return;
	}
	if (!live->is_listening)
		report("listening on %s, link type %s", live->name,
		       pcap_datalink_val_to_name(pcap_datalink(live->pcap)) ?: "unknown");
	live->is_listening = true;
	read_records(live, to, size, piece);
}
