/* Programs that call the kernel's functions, and read its structures through CO-RE. */
#include "../bare.h"

#define KSYM __attribute__((section(".ksyms")))

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct sock_common {
	__u8 skc_state;
	__u16 skc_num;
};

struct sock {
	__u32 sk_mark;
	struct sock_common __sk_common;
};

struct inet_sock {
	struct sock sk;
};

struct inet_connection_sock {
	struct inet_sock icsk_inet;
};

struct tcp_sock {
	__u32 mss_cache;
	struct inet_connection_sock inet_conn;
};

struct nf_conntrack_tuple {
	struct {
		union {
			__be16 all;
		} u;
		__u8 protonum;
	} dst;
};

struct nf_conntrack_tuple_hash {
	struct nf_conntrack_tuple tuple;
};

struct nf_conn {
	struct nf_conntrack_tuple_hash tuplehash[2];
	__u32 mark, timeout;
	unsigned long status;
};

struct flow_offload_tuple {
	__be16 dst_port;
};

struct flow_offload_tuple_rhash {
	struct flow_offload_tuple tuple;
};
#pragma clang attribute pop

struct options {
	__s32 namespace, error;
	__u8 protocol, direction, reserved[2];
};

extern struct nf_conn *bpf_xdp_ct_lookup(void *, void *, __u32, struct options *, __u32) KSYM;
extern struct nf_conn *bpf_xdp_ct_alloc(void *, void *, __u32, struct options *, __u32) KSYM;
extern struct nf_conn *bpf_ct_insert_entry(struct nf_conn *) KSYM;
extern int bpf_ct_set_nat_info(struct nf_conn *, void *, int, int) KSYM;
extern int bpf_ct_change_status(struct nf_conn *, __u32) KSYM;
extern void bpf_ct_set_timeout(struct nf_conn *, __u32) KSYM;
extern void bpf_ct_release(struct nf_conn *) KSYM;
extern struct flow_offload_tuple_rhash *bpf_xdp_flow_lookup(void *, void *, int *, __u32) KSYM;
extern int bpf_xdp_metadata_rx_timestamp(void *, __u64 *) KSYM;
extern int bpf_xdp_metadata_rx_hash(void *, __u32 *, __u32 *) KSYM;
extern int bpf_xdp_metadata_rx_vlan_tag(void *, __be16 *, __u16 *) KSYM;

struct bpf_sock_tuple tuple;
__s64 results[6];

SEC("xdp") int cast(struct xdp_md *ctx)
{
	const __s64 sk = CALL(skc_lookup_tcp, ctx, &tuple, 12, BPF_F_CURRENT_NETNS, 0);
	struct tcp_sock *tcp;

	if (!sk)
		return XDP_DROP;
	tcp = (struct tcp_sock *)CALL(skc_to_tcp_sock, sk);
	if (tcp) {
		results[0] = tcp->inet_conn.icsk_inet.sk.__sk_common.skc_num;
		results[1] = tcp->inet_conn.icsk_inet.sk.__sk_common.skc_state;
		results[2] = tcp->inet_conn.icsk_inet.sk.sk_mark;
		results[3] = tcp->mss_cache;
	}
	CALL(sk_release, sk);
	return XDP_PASS;
}

/* A new connection lasts two seconds, and its source becomes port 999. */
INLINE int begin(struct xdp_md *ctx, struct options *options)
{
	struct nf_conn *draft = bpf_xdp_ct_alloc(ctx, &tuple, 12, options, sizeof(*options));
	__u32 address[4] = { tuple.ipv4.saddr };
	struct nf_conn *connection;

	if (!draft)
		return XDP_ABORTED;
	bpf_ct_set_timeout(draft, 2000);
	bpf_ct_set_nat_info(draft, address, 999, 0);
	draft->mark = 40;
	connection = bpf_ct_insert_entry(draft);
	if (!connection)
		return XDP_DROP;
	bpf_ct_release(connection);
	return XDP_TX;
}

SEC("xdp") int track(struct xdp_md *ctx)
{
	struct options options = { BPF_F_CURRENT_NETNS, .protocol = 6 };
	struct nf_conn *connection = bpf_xdp_ct_lookup(ctx, &tuple, 12, &options, sizeof(options));

	results[0] = connection ? options.direction : options.error;
	if (!connection)
		return begin(ctx, &options);
	results[1] = ++connection->mark;
	results[2] = connection->timeout - (__u32)CALL(jiffies64, 0);
	results[3] = __builtin_bswap16(connection->tuplehash[1].tuple.dst.u.all);
	results[4] = bpf_ct_change_status(connection, 0);
	results[5] = connection->status;
	bpf_ct_release(connection);
	return XDP_PASS;
}

SEC("xdp") int offloaded(struct xdp_md *ctx)
{
	struct bpf_fib_lookup query = { .family = 2,
					.l4_protocol = 6,
					.sport = tuple.ipv4.sport,
					.dport = tuple.ipv4.dport,
					.ipv4_src = tuple.ipv4.saddr,
					.ipv4_dst = tuple.ipv4.daddr };
	int error = 0;
	struct flow_offload_tuple_rhash *flow = bpf_xdp_flow_lookup(ctx, &query, &error, 4);

	results[0] = flow ? __builtin_bswap16(flow->tuple.dst_port) : error;
	return XDP_PASS;
}

SEC("xdp") int metadata(struct xdp_md *ctx)
{
	__u32 hash = 1, type = 1;
	__u16 protocol = 1, tci = 1;

	bpf_xdp_metadata_rx_timestamp(ctx, (__u64 *)&results[0]);
	results[1] = bpf_xdp_metadata_rx_hash(ctx, &hash, &type);
	results[2] = bpf_xdp_metadata_rx_vlan_tag(ctx, &protocol, &tci);
	results[3] = hash;
	results[4] = __builtin_bswap16(protocol);
	results[5] = tci;
	return XDP_PASS;
}
