/* BPF_PROG_TEST_RUN: the packet and the context that Linux would make, and what it gives back. */
#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>

#include "runtime/packet.h"
#include "server/programs.h"

enum {
	PAGE_BYTES = 4096,
	MAX_FRAGS = 17,
	XDP_HEAD = 256, /* XDP_PACKET_HEADROOM, of which struct xdp_frame takes the first 40 */
	XDP_HEADROOM = XDP_HEAD - 40,
	SHARED_INFO_BYTES = 320,
	XDP_LINEAR_BYTES = PAGE_BYTES - XDP_HEAD - SHARED_INFO_BYTES,
	MAX_PACKET_BYTES = XDP_LINEAR_BYTES + MAX_FRAGS * PAGE_BYTES,
	SKB_ROOM = 16 << 10, /* Linux makes room as it is needed, up to this length */
	MAX_GSO_BYTES = 65536,
	F_SKB_CHECKSUM_COMPLETE = 1 << 2, /* older headers lack it */
};

_Static_assert(MAX_PACKET_BYTES + 2 * SKB_ROOM <= MAX_TEST_BYTES, "a packet may grow");

struct testing {
	struct bpf_call *call;
	struct served_program *program;
	bool is_xdp;
	struct test_packet context; /* as the caller gave it, or zeros */
	struct test_run *run;	    /* the packet's bytes follow it */
	struct test_result result;
	struct reply packet;
	u64 elapsed_ns;
};

static size_t context_size(const struct testing *t)
{
	return t->is_xdp ? sizeof(t->context.xdp) : sizeof(t->context.skb);
}

static int take_context(struct testing *t)
{
	const __auto_type test = &t->call->attr.test;

	return caller_check_tail(t->call->caller, test->ctx_in, context_size(t), test->ctx_size_in) ?:
		       caller_read(t->call->caller, &t->context, test->ctx_in,
				   MIN(test->ctx_size_in, context_size(t)));
}

/* Every interface exists, and any but the loopback has every queue. */
static int prepare_frame(const struct testing *t)
{
	const __auto_type test = &t->call->attr.test;
	const struct xdp_md *given = &t->context.xdp;
	struct test_run *run = t->run;
	const u32 meta = given->data;

	if (t->program->attach_type == BPF_XDP_DEVMAP || t->program->attach_type == BPF_XDP_CPUMAP)
		return -EINVAL;
	if (test->flags & BPF_F_TEST_XDP_LIVE_FRAMES)
		return server_say(t->call->server, -EOPNOTSUPP,
				  "a test run cannot send live frames, since kelp sends nothing");
	if (test->flags || given->data_meta ||
	    (test->ctx_in && given->data_end != test->data_size_in) || meta > given->data_end ||
	    meta % sizeof(u32) || meta > XDP_HEADROOM || given->egress_ifindex ||
	    (given->rx_queue_index && given->ingress_ifindex <= LOOPBACK) ||
	    test->data_size_in < meta + ETH_HLEN)
		return -EINVAL;
	run->packet = (struct test_packet){
		.xdp = { .ingress_ifindex = given->ingress_ifindex ?: LOOPBACK,
			 .rx_queue_index = given->rx_queue_index },
		.meta_size = meta,
		.size = test->data_size_in - meta,
	};
	run->headroom = XDP_HEADROOM;
	run->tailroom = -(XDP_HEAD + run->packet.size + SHARED_INFO_BYTES) % PAGE_BYTES;
	return 0;
}

/* The members that a caller may set, and gets back. */
static void copy_settable(struct __sk_buff *to, const struct __sk_buff *from)
{
	to->mark = from->mark;
	to->priority = from->priority;
	to->ingress_ifindex = from->ingress_ifindex;
	to->ifindex = from->ifindex;
	memcpy(to->cb, from->cb, sizeof(to->cb));
	to->tstamp = from->tstamp;
	to->wire_len = from->wire_len;
	to->gso_segs = from->gso_segs;
	to->gso_size = from->gso_size;
	to->hwtstamp = from->hwtstamp;
}

/* The loopback interface has the address 0. */
static u32 packet_kind(const u8 *frame)
{
	return packet_type(frame)		       ?:
		       bytes_are_zero(frame, ETH_ALEN) ? PACKET_HOST :
							 PACKET_OTHERHOST;
}

static bool has_network_header(u16 protocol, u32 size)
{
	if (protocol == htons(ETH_P_IP))
		return size >= ETH_HLEN + sizeof(struct iphdr);
	return protocol != htons(ETH_P_IPV6) || size >= ETH_HLEN + sizeof(struct ip6_hdr);
}

/* A socket filter starts at the network header. */
static u32 hidden_bytes(const struct testing *t)
{
	return t->program->record.type == KELP_TYPE_SOCKET ? ETH_HLEN : 0;
}

static int prepare_socket_buffer(const struct testing *t)
{
	const u32 size = t->call->attr.test.data_size_in, hidden = hidden_bytes(t);
	const struct __sk_buff *given = &t->context.skb;
	struct __sk_buff *skb = &t->run->packet.skb;
	u8 *frame = (u8 *)(t->run + 1);

	if (t->call->attr.test.flags & ~(u32)F_SKB_CHECKSUM_COMPLETE || size < ETH_HLEN)
		return -EINVAL;
	copy_settable(skb, given);
	/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): its padding must be zero too. */
	if (memcmp(skb, given, sizeof(*given)) != 0 || skb->gso_segs > UINT16_MAX ||
	    (skb->wire_len && (skb->wire_len < size - hidden || skb->wire_len > MAX_GSO_BYTES)))
		return -EINVAL;
	skb->len = t->run->packet.size = size - hidden;
	skb->wire_len = skb->wire_len ?: skb->len;
	skb->ifindex = MAX(skb->ifindex, LOOPBACK);
	skb->protocol = packet_protocol(&(struct kelp_packet){ .data = frame, .len = size });
	skb->pkt_type = packet_kind(frame);
	t->run->network_offset = ETH_HLEN - hidden;
	t->run->headroom = t->run->tailroom = SKB_ROOM;
	memmove(frame, frame + hidden, size - hidden);
	return has_network_header((u16)skb->protocol, size) ? 0 : -EINVAL;
}

static int prepare(struct testing *t)
{
	const __auto_type test = &t->call->attr.test;
	int err;

	if (test->data_size_in > MAX_PACKET_BYTES)
		return -ENOMEM;
	t->run = calloc(1, sizeof(*t->run) + test->data_size_in);
	if (!t->run)
		return -ENOMEM;
	t->run->repeats = test->repeat ?: 1;
	err = caller_read(t->call->caller, t->run + 1, test->data_in, test->data_size_in);
	err = err ?: take_context(t);
	if (err)
		return err;
	return t->is_xdp ? prepare_frame(t) : prepare_socket_buffer(t);
}

static int repeat(struct testing *t, struct runner *runner)
{
	const struct span run = { t->run, sizeof(*t->run) + t->call->attr.test.data_size_in };
	struct server *server = t->call->server;

	for (enum test_step step = TEST_BEGIN;; step = TEST_GO_ON) {
		const int err = runner_step(server, runner, step,
					    step == TEST_BEGIN ? run : (struct span){ 0 },
					    &t->result, &t->packet);

		t->elapsed_ns += t->result.elapsed_ns;
		if (err || !t->result.repeats_left)
			return err;
		if (!t->call->caller->still_waits(t->call->caller))
			return -EINTR;
	}
}

static void show_trace(const struct testing *t, const char *text)
{
	struct server *server = t->call->server;
	struct linkage linkage = { 0 };
	struct reply bundle = { 0 };

	if (!link_bundle(server, t->program, WITH_TAIL_CALLS, &linkage, &bundle))
		server->options.hooks->show_trace(
			server->options.context,
			&(struct traced_run){ server->test_runs, t->call->attr.test.data_size_in,
					      t->result.verdict, t->program->record.type,
					      bundle_source(t->program, &bundle), text });
	linkage_release(&linkage);
	reply_release(&bundle);
}

static int repeat_with_trace(struct testing *t, struct runner *runner)
{
	const struct request begin = { .args.op = REQUEST_TRACE };
	const struct request end = { .args.op = REQUEST_RESULT, .reply_limit = MAX_REPLY_BYTES };
	struct kelp_buffer text = { 0 };
	const int err = handle_ask(runner->kelp, &begin) ?: repeat(t, runner);

	if (!handle_ask(runner->kelp, &end) && !handle_take_reply(runner->kelp, &text))
		show_trace(t, text.data);
	free(text.data);
	return err;
}

static bool keeps_stats(const struct server *server)
{
	list_for_each(stats, &server->assets.of[ASSET_STATS])
		if (asset_is_held(server, stats))
			return true;
	return false;
}

static int run(struct testing *t)
{
	struct server *server = t->call->server;
	struct runner *runner = runner_for(server, t->program);
	int err;

	if (!runner)
		return -errno;
	err = server->options.hooks->wants_trace(server->options.context, ++server->test_runs) ?
		      repeat_with_trace(t, runner) :
		      repeat(t, runner);
	if (!err && t->result.status && !t->call->caller->still_waits(t->call->caller))
		return -EINTR;
	if (!err && t->result.status)
		return server_say(server, -ETIME, "program '%s' has %s", program_title(t->program),
				  t->result.status == KELP_STATUS_GUARD ?
					  "failed a guard" :
					  "run out of fuel; --fuel gives it more");
	if (!err && keeps_stats(server)) {
		t->program->runs += t->run->repeats;
		t->program->run_time_ns += t->elapsed_ns;
	}
	return err;
}

/* Linux cuts what does not fit a size that is given, and says so. */
static int give_packet(const struct testing *t)
{
	static const u8 no_header[ETH_HLEN];
	const __auto_type test = &t->call->attr.test;
	const u32 hidden = hidden_bytes(t), size = hidden + (u32)t->packet.size;
	const u32 fits = MIN(size, test->data_size_out ?: size), first = MIN(fits, hidden);
	/* As they lie in the attr, for one copy. */
	const u32 results[] = { t->result.verdict, test->data_size_in, size };
	const u32 duration = (u32)MIN(t->elapsed_ns / t->run->repeats, UINT32_MAX);
	const struct caller *caller = t->call->caller;

	if (test->data_out &&
	    (caller_write(caller, test->data_out, no_header, first) ||
	     caller_write(caller, test->data_out + first, t->packet.bytes, fits - first)))
		return -EFAULT;
	if (caller_write(caller, t->call->address + offsetof(union bpf_attr, test.retval), results,
			 sizeof(results)) ||
	    ANSWER(t->call, test.duration, duration))
		return -EFAULT;
	return fits < size ? -ENOSPC : 0;
}

static int give_context(struct testing *t)
{
	const __auto_type test = &t->call->attr.test;
	const struct test_packet *left = &t->result.packet;
	const u32 size = (u32)context_size(t);
	const u32 first_buffer = t->program->record.has_frags ? XDP_LINEAR_BYTES : UINT32_MAX;

	if (!test->ctx_out)
		return 0;
	if (t->is_xdp) {
		t->context.xdp.data = left->meta_size;
		t->context.xdp.data_end = left->meta_size + MIN(left->size, first_buffer);
	} else {
		copy_settable(&t->context.skb, &left->skb);
	}
	if (caller_write(t->call->caller, test->ctx_out, &t->context,
			 MIN(size, test->ctx_size_out)) ||
	    ANSWER(t->call, test.ctx_size_out, size))
		return -EFAULT;
	return test->ctx_size_out < size ? -ENOSPC : 0;
}

long test_run(struct bpf_call *call)
{
	const __auto_type test = &call->attr.test;
	struct testing t = { .call = call };
	int err;

	if (!test->ctx_size_in != !test->ctx_in || !test->ctx_size_out != !test->ctx_out)
		return -EINVAL;
	t.program = asset_of(call->server, call->caller, (int)test->prog_fd, ASSET_PROGRAM);
	if (!t.program)
		return -errno;
	if (!t.program->record.type)
		return server_say(
			call->server, -KERNEL_ENOTSUPP,
			"program '%s' cannot run: kelp has only XDP, tc and socket filters",
			program_title(t.program));
	if (test->cpu || test->batch_size)
		return -EINVAL;
	t.is_xdp = t.program->record.type == KELP_TYPE_XDP;
	err = prepare(&t) ?: run(&t) ?: give_packet(&t) ?: give_context(&t);
	reply_release(&t.packet);
	free(t.run);
	return err;
}

const struct asset_class stats_class = { .link = "anon_inode:bpf-stats",
					 .size = sizeof(struct asset) };

long stats_enable(struct bpf_call *call)
{
	struct asset *stats;

	if (call->attr.enable_stats.type != BPF_STATS_RUN_TIME)
		return -EINVAL;
	stats = asset_create(call->server, ASSET_STATS);
	return stats ? asset_give(call->caller, stats, MAY_READ, ANY_NUMBER) : -errno;
}
