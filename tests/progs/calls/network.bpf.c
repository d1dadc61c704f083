/* Asks the helpers for sockets, SYN cookies and interfaces what a test has put in `dialogue`. */
#include "../bare.h"
#include "network.h"

MAP(sockets, SOCKMAP, 4, 8, 2, 0);
MAP(socket_hash, SOCKHASH, 4, 8, 2, 0);

struct dialogue dialogue;

/* Linux 6.12 lets these programs change a map of sockets, and some later versions do not. */
const volatile char may_store;

#define SOCKET(...) ((struct bpf_sock *)CALL(__VA_ARGS__))
#define LOOK_UP(helper) \
	SOCKET(helper, ctx, &dialogue.tuple, tuple_size(), dialogue.args[0], dialogue.args[1])
#define COPY(member) dialogue.found.member = *(volatile typeof(sk->member) *)&sk->member

INLINE __u64 at_most(__u64 most)
{
	__u64 size = dialogue.size;

	asm volatile("" : "+r"(size));
	return size > most ? most : size;
}

INLINE __u64 tuple_size(void)
{
	return at_most(sizeof(dialogue.tuple));
}

INLINE void copy_common(struct bpf_sock *sk)
{
	COPY(bound_dev_if), COPY(family), COPY(state), COPY(src_ip4), COPY(src_port);
	COPY(dst_ip4), COPY(dst_port);
	/* Linux leaves these unset in a short-lived socket of IPv4. */
	if (sk->family == 10 || sk->state == BPF_TCP_ESTABLISHED)
		COPY(src_ip6[2]), COPY(src_ip6[3]), COPY(dst_ip6[2]), COPY(dst_ip6[3]);
}

INLINE void report_full(struct bpf_sock *sk)
{
	if (!sk)
		return;
	copy_common(sk);
	COPY(type), COPY(protocol), COPY(mark), COPY(priority);
	CALL(sk_release, sk);
}

/* The answer to a SYN, then the verdicts on its right acknowledgement and on a wrong one. */
#define HANDSHAKE(make, check)                                                 \
	do {                                                                   \
		const __s64 made = make;                                       \
		__u32 *words = (__u32 *)dialogue.tcp;                          \
                                                                               \
		dialogue.results[0] = made < 0 ? made : made >> 32;            \
		words[1] = __builtin_bswap32(__builtin_bswap32(words[1]) + 1); \
		words[2] = __builtin_bswap32(made + 1);                        \
		dialogue.tcp[13] = 0x10;                                       \
		dialogue.results[1] = check;                                   \
		words[2] ^= 0x00550000;                                        \
		dialogue.results[2] = check;                                   \
		words[2] = dialogue.args[2] ? words[2] ^ 0x00550000 : 0;       \
	} while (0)

INLINE void cookie_of_listener(void *ctx)
{
	struct bpf_sock *sk =
		SOCKET(skc_lookup_tcp, ctx, &dialogue.tuple, 12, BPF_F_CURRENT_NETNS, 0);
	__u64 size = at_most(59) + 1;

	if (!sk)
		return;
	HANDSHAKE(CALL(tcp_gen_syncookie, sk, dialogue.ip, 40, dialogue.tcp, size),
		  CALL(tcp_check_syncookie, sk, dialogue.ip, 40, dialogue.tcp, 20));
	CALL(sk_release, sk);
}

INLINE void raw_cookie(void)
{
	if (dialogue.args[1])
		dialogue.results[1] = CALL(tcp_raw_check_syncookie_ipv4, dialogue.ip, dialogue.tcp);
	else if (dialogue.args[0])
		HANDSHAKE(CALL(tcp_raw_gen_syncookie_ipv6, dialogue.ip, dialogue.tcp, at_most(60)),
			  CALL(tcp_raw_check_syncookie_ipv6, dialogue.ip, dialogue.tcp));
	else
		HANDSHAKE(CALL(tcp_raw_gen_syncookie_ipv4, dialogue.ip, dialogue.tcp, at_most(60)),
			  CALL(tcp_raw_check_syncookie_ipv4, dialogue.ip, dialogue.tcp));
}

INLINE void report_casts(struct bpf_sock *sk)
{
	dialogue.results[0] = !!CALL(skc_to_tcp_sock, sk);
	dialogue.results[1] = !!CALL(skc_to_tcp6_sock, sk);
	dialogue.results[2] = !!CALL(skc_to_tcp_timewait_sock, sk);
	dialogue.results[3] = !!CALL(skc_to_tcp_request_sock, sk);
}

INLINE void store_and_delete(struct bpf_sock *sk)
{
	const __u32 key = dialogue.args[2];

	dialogue.results[0] = CALL(map_update_elem, &sockets, &key, sk, BPF_EXIST);
	dialogue.results[1] = CALL(map_delete_elem, &sockets, &key);
	dialogue.results[2] = CALL(map_update_elem, &sockets, &key, sk, BPF_NOEXIST);
	dialogue.results[3] = CALL(map_update_elem, &sockets, &key, sk, BPF_NOEXIST);
	dialogue.results[4] = CALL(map_delete_elem, &socket_hash, &key);
	dialogue.results[5] = CALL(map_update_elem, &socket_hash, &key, sk, BPF_ANY);
}

INLINE void answer(void *ctx)
{
	const __u32 key = dialogue.args[2];
	struct bpf_sock *sk;

	switch (dialogue.question) {
	case ASK_TCP:
		return report_full(LOOK_UP(sk_lookup_tcp));
	case ASK_UDP:
		return report_full(LOOK_UP(sk_lookup_udp));
	case ASK_MAPPED:
		if (dialogue.args[0])
			return report_full(SOCKET(map_lookup_elem, &socket_hash, &key));
		return report_full(SOCKET(map_lookup_elem, &sockets, &key));
	case ASK_COOKIE:
		return cookie_of_listener(ctx);
	case ASK_RAW_COOKIE:
		return raw_cookie();
	case ASK_MTU:
		dialogue.results[0] = CALL(check_mtu, ctx, dialogue.args[0], &dialogue.size,
					   dialogue.args[1], dialogue.args[2]);
		return;
	case ASK_ANY_TCP:
	case ASK_CASTS:
	case ASK_STORE:
		sk = LOOK_UP(skc_lookup_tcp);
		if (!sk)
			return;
		copy_common(sk);
		if (dialogue.question == ASK_CASTS)
			report_casts(sk);
		if (may_store && dialogue.question == ASK_STORE)
			store_and_delete(sk);
		CALL(sk_release, sk);
	}
}

SEC("xdp") int xdp_answer(struct xdp_md *ctx)
{
	answer(ctx);
	return XDP_PASS;
}

INLINE void answer_as_tc(struct __sk_buff *ctx)
{
	struct bpf_sock *sk = LOOK_UP(skc_lookup_tcp), *listener;

	if (!sk)
		return;
	if (dialogue.question == ASK_ASSIGN)
		dialogue.results[7] = CALL(sk_assign, ctx, sk, dialogue.args[2]);
	dialogue.results[4] = !!CALL(sk_fullsock, sk);
	dialogue.results[5] = !!CALL(tcp_sock, sk);
	listener = SOCKET(get_listener_sock, sk);
	CALL(sk_release, sk);
	dialogue.results[6] = listener ? listener->src_port : 0;
}

INLINE void report_own(struct __sk_buff *ctx)
{
	struct bpf_sock *sk = ctx->sk;
	struct bpf_tcp_sock *tcp = sk ? (struct bpf_tcp_sock *)CALL(tcp_sock, sk) : 0;

	dialogue.results[0] = CALL(get_socket_cookie, ctx);
	dialogue.results[1] = CALL(get_socket_uid, ctx);
	dialogue.results[2] = tcp ? tcp->mss_cache : 0;
	if (sk)
		copy_common(sk);
}

SEC("tc") int tc_answer(struct __sk_buff *ctx)
{
	const __u32 question = dialogue.question;

	answer(ctx);
	if (question == ASK_CASTS || question == ASK_ASSIGN)
		answer_as_tc(ctx);
	if (question == ASK_OWN || question == ASK_ASSIGN)
		report_own(ctx);
	if (question == ASK_NEIGHBOUR)
		dialogue.results[0] =
			CALL(redirect_neigh, 7, dialogue.ip, at_most(40), dialogue.args[0]);
	return question == ASK_NEIGHBOUR ? dialogue.results[0] : 0;
}
