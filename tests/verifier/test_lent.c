/* The verifier's rules for sockets and connections, each kept and broken. */
#include "tests/support/verdict.h"

#define OUT "; out: r0 = 0; exit"
#define TUPLE "r7 = r1; r2 = r10; r2 += -16; r3 = 12; "
/* These take 9, 10 and 7 slots, and leave what they get in r6. */
#define FOUND(helper) TUPLE "r4 = -1; r5 = 0; call " helper "; if r0 == 0 goto out; r6 = r0; "
#define TRACKED(name) \
	TUPLE "r4 = r10; r4 += -32; r5 = 16; call bpf_" name "; if r0 == 0 goto out; r6 = r0; "
#define MAPPED                                                                                    \
	".map sockets, sockmap, key=4, value=8, entries=4\nr1 = sockets ll; r2 = r10; r2 += -4; " \
	"call map_lookup_elem; if r0 == 0 goto out; r6 = r0; "
#define OWN "r6 = *(u64 *)(r1 + 168); if r6 == 0 goto out; "
#define RELEASE "; r1 = r6; call sk_release"
#define FORGET "; r1 = r6; call bpf_ct_release"
#define CAST(helper) "r1 = r6; call " helper "; r8 = r0; "

/* clang-format off */
static const struct verdict_case cases[] = {
	RULE(socket_released, XDP, FOUND("sk_lookup_tcp") "r1 = r6; ", "call sk_release", "r0 = 0", OUT,
	     12, "a socket"),
	RULE(socket_released_once, XDP, FOUND("sk_lookup_udp") "r0 = 0" RELEASE "; r1 = r6; ", "r0 = 0",
	     "call sk_release", OUT, 13, "releases r1"),
	RULE(socket_dies, XDP, FOUND("sk_lookup_tcp") "r0 = 0" RELEASE "; ", "r0 = 0", "r0 = *(u32 *)(r6 + 4)",
	     OUT, 12, "reads through r6"),
	RULE(socket_end, XDP, FOUND("sk_lookup_tcp") "r0 = *(u32 *)(r6 + ", "76", "77", ")" RELEASE OUT,
	     9, "a full socket"),
	RULE(socket_start, XDP, FOUND("sk_lookup_tcp") "r0 = *(u8 *)(r6 ", "+ 0", "- 1", ")" RELEASE OUT,
	     9, "a full socket"),
	RULE(socket_read_only, XDP, FOUND("sk_lookup_tcp"), "r0 = *(u8 *)(r6 + 0)", "*(u8 *)(r6 + 0) = 1",
	     RELEASE OUT, 9, "read-only"),
	RULE(socket_whole, XDP, FOUND("sk_lookup_tcp") "r6 += ", "0", "4", RELEASE OUT, 11, "releases r1"),
	RULE(only_full_has_mark, XDP, "", FOUND("sk_lookup_tcp"), FOUND("skc_lookup_tcp"),
	     "r0 = *(u32 *)(r6 + 16)" RELEASE OUT, 9, "only a full socket has"),
	RULE(common_members, TC, OWN "r0 = *(u32 *)(r6 + ", "24", "23", ")" OUT, 2, "only a full socket has"),
	RULE(own_may_be_null, SOCKET, "r6 = *(u64 *)(r1 + 168); ", "if r6 == 0 goto out", "r0 = 0",
	     "; r0 = *(u32 *)(r6 + 4)" OUT, 2, "reads through r6"),
	RULE(own_is_not_acquired, TC, OWN "r1 = r6; call ", "sk_fullsock", "sk_release", OUT, 3, "has not acquired"),
	RULE(cast_dies_with_it, TC, FOUND("skc_lookup_tcp") CAST("tcp_sock") "r0 = 0" RELEASE "; ", "r0 = 0; r0 = 0",
	     "r0 = 0; r0 = *(u32 *)(r8 + 0)", OUT, 16, "reads through r8"),
	RULE(listener_outlives_it, TC, FOUND("skc_lookup_tcp") "r1 = r6; call ", "get_listener_sock", "sk_fullsock",
	     "; r8 = r0; if r8 == 0 goto +5" RELEASE "; r0 = *(u32 *)(r8 + 0); r0 = 0; exit" RELEASE OUT,
	     15, "reads through r8"),
	RULE(released_through_cast, TC, FOUND("skc_lookup_tcp") "r1 = r6; call ", "skc_to_tcp_sock",
	     "get_listener_sock", "; if r0 == 0 goto +1; r6 = r0" RELEASE OUT, 14, "releases"),
	RULE(failed_cast_still_holds, TC, FOUND("skc_lookup_tcp") CAST("sk_fullsock") "if r8 == 0 goto ", "+0",
	     "out", RELEASE OUT, 16, "a socket"),
	RULE(mapped_socket_released, TC, MAPPED "r1 = r6; ", "call sk_release", "r0 = 0", OUT, 10, "a socket"),
	RULE(mapped_socket_read_only, TC, MAPPED, "r0 = *(u32 *)(r6 + 16)", "*(u32 *)(r6 + 16) = 1", RELEASE OUT,
	     7, "read-only"),
	RULE(map_takes_a_socket, TC, MAPPED "r1 = sockets ll; r2 = r10; r2 += -8; r4 = 0; r3 = ", "r6", "r2",
	     "; call map_update_elem" RELEASE OUT, 13, "passes r3"),
	RULE(connection_is_no_socket, XDP, TRACKED("xdp_ct_lookup") "r0 = 0", FORGET, RELEASE, OUT, 12, "releases r1"),
	RULE(only_the_mark_is_written, XDP, TRACKED("xdp_ct_lookup") "*(u32 *)(r6 + ", "16", "17", ") = 1" FORGET OUT,
	     10, "read-only"),
	RULE(inserted_once, TC, "", TRACKED("skb_ct_alloc"), TRACKED("skb_ct_lookup"),
	     "r1 = r6; call bpf_ct_insert_entry; if r0 == 0 goto out; r6 = r0" FORGET OUT, 11, "releases r1"),
	RULE(draft_dies_on_insertion, TC, TRACKED("skb_ct_alloc") "r1 = r6; call bpf_ct_insert_entry; "
	     "if r0 == 0 goto out; ", "r6 = r0", "r8 = r0", FORGET OUT, 15, "releases r1"),
	RULE(fixed_size, XDP, "r2 = 0; r4 = 0; r5 = 0; r3 = r10; r3 += ", "-4", "-3", "; call check_mtu" OUT,
	     5, "of the stack"),
	RULE(other_direction, XDP, "r2 = r10; r2 += -64; r3 = r2; r4 = 4; call bpf_xdp_flow_lookup; "
	     "if r0 == 0 goto out; r0 = *(u8 *)(r0 - ", "40", "41", ")" OUT, 6, "an offloaded flow"),
};
/* clang-format on */

int main(void)
{
	return run_verdict_cases(cases, ARRAY_SIZE(cases));
}
