#include "cli/filter/socket_view.h"

#include <errno.h>
#include <linux/filter.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>

#include "cli/report.h"

enum {
	ADDRESSES_SIZE = 2 * ETH_ALEN,
	TAG_SIZE = 4,
	/* A view begins with the tag's two bytes and a flag. */
	VIEW_TAG = 0,
	VIEW_HAS_TAG = 2,
	VIEW_FRAME = 4,
	VIEWS_AT_ONCE = 1024,
	MAX_DIRECT_TERMS = 200, /* libpcap's optimiser takes cubic time */
};

/* False if @insn asks for something that libpcap does not pass on. */
static bool aim_at_view(struct bpf_insn *insn, const char *interface)
{
	const u16 mode = BPF_MODE(insn->code);

	if (BPF_CLASS(insn->code) > BPF_LDX ||
	    (mode != BPF_ABS && mode != BPF_IND && mode != BPF_MSH))
		return true;
	if (insn->k == (u32)(SKF_AD_OFF + SKF_AD_VLAN_TAG_PRESENT))
		*insn = (struct bpf_insn)BPF_STMT(BPF_LD | BPF_B | BPF_ABS, VIEW_HAS_TAG);
	else if (insn->k == (u32)(SKF_AD_OFF + SKF_AD_VLAN_TAG))
		*insn = (struct bpf_insn)BPF_STMT(BPF_LD | BPF_H | BPF_ABS, VIEW_TAG);
	else if (insn->k == (u32)(SKF_AD_OFF + SKF_AD_IFINDEX))
		*insn = (struct bpf_insn)BPF_STMT(BPF_LD | BPF_IMM, if_nametoindex(interface));
	else if (insn->k >= (u32)SKF_LL_OFF)
		return false;
	else
		insn->k += VIEW_FRAME;
	return true;
}

/* The library refuses at once what libpcap would take minutes over, or would misread. */
static int screen(const char *expression, int dlt)
{
	const struct kelp_options options = { .flags = KELP_IN_PROCESS | KELP_INTERPRET };
	struct kelp_error error = { 0 };

	kelp_close(kelp_open_expr(expression, dlt, &options, &error));
	return error.code == -E2BIG || error.code == -ENOENT ? report_error(&error) : STATUS_DONE;
}

/* The "or" in "port" counts too, as a port costs libpcap twice as much. */
static bool is_long(const char *expression)
{
	static const char *const joiners[] = { "or", "and", "||", "&&" };
	size_t terms = 1;

	for (const char *at = expression; *at; at++)
		for (size_t i = 0; i < ARRAY_SIZE(joiners); i++)
			terms += !strncmp(at, joiners[i], strlen(joiners[i]));
	return terms > MAX_DIRECT_TERMS;
}

/* The library's code is for files, which is the same as long as it asks nothing of the kernel. */
static int open_long(const struct live *live, const char *expression,
		     const struct kelp_options *options, struct kelp **kelp)
{
	struct kelp_error error;

	if (strstr(expression, "vlan")) {
		report("on an interface, 'vlan' works only in an expression of up to %d terms; "
		       "without it, tagged packets match too",
		       MAX_DIRECT_TERMS);
		return STATUS_UNSUPPORTED;
	}
	*kelp = kelp_open_expr(expression, pcap_datalink(live->pcap), options, &error);
	return *kelp ? STATUS_DONE : report_error(&error);
}

int socket_view_open(struct socket_view *view, const struct live *live, const char *expression,
		     const struct kelp_options *options, struct kelp **kelp)
{
	struct bpf_program program;
	struct kelp_error error;
	int status = screen(expression, pcap_datalink(live->pcap));

	if (status)
		return status;
	view->omits_tag = is_long(expression);
	if (view->omits_tag)
		return open_long(live, expression, options, kelp);
	/* As in tcpdump, the interface's netmask plays no part. */
	if (pcap_compile(live->pcap, &program, expression, true, 0))
		return report_usage("%s", pcap_geterr(live->pcap));
	for (u32 i = 0; !status && i < program.bf_len; i++) {
		if (!aim_at_view(&program.bf_insns[i], live->name)) {
			report("libpcap does not tell a packet's direction on %s; "
			       "use -i any, with 'ifindex %u' in the expression",
			       live->name, if_nametoindex(live->name));
			status = STATUS_UNSUPPORTED;
		}
	}
	*kelp = status ? NULL : kelp_open_classic(&program, options, &error);
	pcap_freecode(&program);
	return status || *kelp ? status : report_error(&error);
}

static bool has_tag(const struct kelp_packet *packet, int dlt)
{
	u16 type;

	if (dlt != DLT_EN10MB || packet->len < ETH_HLEN + TAG_SIZE)
		return false;
	type = load_be16(packet->data + ADDRESSES_SIZE);
	return type == ETH_P_8021Q || type == ETH_P_8021AD;
}

/* Writes at most VIEW_FRAME bytes more than the packet has. */
static struct kelp_packet make_view(const struct kelp_packet *packet, int dlt, u8 *to)
{
	const bool is_tagged = has_tag(packet, dlt);
	const u32 head = is_tagged ? ADDRESSES_SIZE : 0, cut = is_tagged ? TAG_SIZE : 0;

	store16(to + VIEW_TAG, is_tagged ? load16(packet->data + head + 2, false) : 0, false);
	to[VIEW_HAS_TAG] = is_tagged;
	memcpy(mempcpy(to + VIEW_FRAME, packet->data, head), packet->data + head + cut,
	       packet->len - head - cut);
	return (struct kelp_packet){ .data = to,
				     .len = VIEW_FRAME + packet->len - cut,
				     .wire_len = packet->wire_len - cut };
}

static int run_some(const struct capture_link *link, struct kelp_packet *packets, size_t count,
		    u32 *verdicts, struct socket_view *view)
{
	struct kelp_packet views[VIEWS_AT_ONCE];
	size_t size = 0;
	u8 *next;
	int err;

	for (size_t i = 0; i < count; i++)
		size += VIEW_FRAME + packets[i].len;
	view->scratch.size = 0;
	next = bytes_extend(&view->scratch, size);
	for (size_t i = 0; i < count; next += views[i++].len)
		views[i] = make_view(&packets[i], link->dlt, next);
	for (size_t i = 0; view->omits_tag && i < count; i++) {
		views[i].data += VIEW_FRAME;
		views[i].len -= VIEW_FRAME;
	}
	err = kelp_run(link->kelp, views, count, verdicts);
	for (size_t i = 0; i < count; i++)
		packets[i].status = views[i].status;
	return err;
}

int socket_view_run(struct capture_batch *batch, struct socket_view *view)
{
	int err = 0;

	for (size_t i = 0; !err && i < batch->count; i += VIEWS_AT_ONCE)
		err = run_some(batch->links[0], batch->packets + i,
			       MIN(batch->count - i, VIEWS_AT_ONCE), batch->verdicts + i, view);
	return capture_note_pause(batch, err);
}
