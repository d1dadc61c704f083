/* More rows like those of calls.h: the calls that ask about interfaces, sockets and connections. */
#pragma once

/* clang-format off */
#define FINDS_SOCKET(X, name, kind) \
	X(name, XDP | TC, RUN | ACQUIRES, POINTER_OR_NULL, (CTX, IN_OR_EMPTY, NUM, NUM), \
	  .gives = VALUE_##kind)
#define CASTS_SOCKET(X, name, types, kind, ...) \
	X(name, types, CASTS, POINTER_OR_NULL, (ARG_POINTER), .takes = VALUE_ANY_SOCKET, \
	  .gives = VALUE_##kind, __VA_ARGS__)

#define NETWORK_HELPERS(X, BUILT_IN) \
	X(redirect_neigh, TC, RUN, NUMBER, (NUM, IN_OR_NULL, NUM)) \
	X(check_mtu, XDP | TC, RUN, NUMBER, (CTX, NUM, ARG_UPDATE, NUM, NUM), .sizes[2] = 4) \
	X(skb_cgroup_classid, TC, RUN, NUMBER, (CTX)) \
	X(skb_get_xfrm_state, TC, 0, NUMBER, (CTX, NUM, OUT, NUM)) \
	/* No packet has been routed. */ \
	BUILT_IN(get_route_realm, TC, 0, NUMBER, (CTX), .form = FORM_ZERO) \
	/* Sockets. A packet's own is found by its headers. */ \
	X(get_socket_cookie, SKB, READS, NUMBER, (CTX)) \
	X(get_socket_uid, SKB, READS, NUMBER, (CTX)) \
	FINDS_SOCKET(X, sk_lookup_tcp, SOCKET) \
	FINDS_SOCKET(X, sk_lookup_udp, SOCKET) \
	FINDS_SOCKET(X, skc_lookup_tcp, ANY_SOCKET) \
	BUILT_IN(sk_release, XDP | TC, RELEASES, NUMBER, (ARG_POINTER), .form = FORM_ZERO, \
	  .takes = VALUE_ANY_SOCKET) \
	X(sk_assign, TC, RUN, NUMBER, (CTX, ARG_POINTER, NUM), .takes = VALUE_ANY_SOCKET) \
	X(get_listener_sock, TC, RUN, POINTER_OR_NULL, (ARG_POINTER), .takes = VALUE_ANY_SOCKET, \
	  .gives = VALUE_SOCKET) \
	CASTS_SOCKET(X, sk_fullsock, TC, SOCKET) \
	CASTS_SOCKET(X, tcp_sock, TC, TCP_SOCKET) \
	CASTS_SOCKET(X, skc_to_tcp_sock, NET, KERNEL_SOCKET) \
	CASTS_SOCKET(X, skc_to_tcp6_sock, NET, KERNEL_SOCKET) \
	CASTS_SOCKET(X, skc_to_udp6_sock, NET, KERNEL_SOCKET) \
	CASTS_SOCKET(X, skc_to_tcp_timewait_sock, NET, KERNEL_SOCKET) \
	CASTS_SOCKET(X, skc_to_tcp_request_sock, NET, KERNEL_SOCKET) \
	/* The table holds no sockets of these two kinds. */ \
	CASTS_SOCKET(BUILT_IN, skc_to_unix_sock, NET, KERNEL_SOCKET, .form = FORM_ZERO) \
	CASTS_SOCKET(BUILT_IN, skc_to_mptcp_sock, NET, KERNEL_SOCKET, .form = FORM_ZERO) \
	/* SYN cookies. The sizes are those of headers without options. */ \
	X(tcp_gen_syncookie, XDP | TC, RUN, NUMBER, (ARG_POINTER, IN, IN), \
	  .takes = VALUE_ANY_SOCKET) \
	X(tcp_check_syncookie, XDP | TC, RUN, NUMBER, (ARG_POINTER, IN, IN), \
	  .takes = VALUE_ANY_SOCKET) \
	X(tcp_raw_gen_syncookie_ipv4, XDP | TC, RUN, NUMBER, (ARG_READ, IN_OR_EMPTY), \
	  .sizes = { 20 }) \
	X(tcp_raw_gen_syncookie_ipv6, XDP | TC, RUN, NUMBER, (ARG_READ, IN_OR_EMPTY), \
	  .sizes = { 40 }) \
	X(tcp_raw_check_syncookie_ipv4, XDP | TC, RUN, NUMBER, (ARG_READ, ARG_READ), \
	  .sizes = { 20, 20 }) \
	X(tcp_raw_check_syncookie_ipv6, XDP | TC, RUN, NUMBER, (ARG_READ, ARG_READ), \
	  .sizes = { 40, 20 })

#define GETS_CONNECTION(X, id, name, types, kind) \
	X(id, bpf_, name, types, RUN | ACQUIRES, POINTER_OR_NULL, \
	  (CTX, IN_OR_NULL, ARG_UPDATE, ARG_SIZE_OR_ZERO), .gives = VALUE_##kind)
#define SETS_CONNECTION(X, id, name, result, kind) \
	X(id, bpf_, name, XDP | TC, RUN, result, (ARG_POINTER, NUM), .takes = VALUE_##kind)

#define NETWORK_EXTERNS(X) \
	X(SK_ASSIGN_TCP_REQSK, bpf_, sk_assign_tcp_reqsk, TC, RUN, NUMBER, \
	  (CTX, ARG_POINTER, IN_OR_EMPTY), .takes = VALUE_ANY_SOCKET) \
	/* What a driver knows of a frame. */ \
	X(XDP_RX_TIMESTAMP, bpf_, xdp_metadata_rx_timestamp, XDP, RUN, NUMBER, (CTX, ARG_FILL), \
	  .sizes[1] = 8) \
	X(XDP_RX_HASH, bpf_, xdp_metadata_rx_hash, XDP, RUN, NUMBER, \
	  (CTX, ARG_UPDATE, ARG_UPDATE), .sizes = { 0, 4, 4 }) \
	X(XDP_RX_VLAN_TAG, bpf_, xdp_metadata_rx_vlan_tag, XDP, RUN, NUMBER, \
	  (CTX, ARG_UPDATE, ARG_UPDATE), .sizes = { 0, 2, 2 }) \
	/* Connection tracking. */ \
	GETS_CONNECTION(X, XDP_CT_LOOKUP, xdp_ct_lookup, XDP, CONNECTION) \
	GETS_CONNECTION(X, SKB_CT_LOOKUP, skb_ct_lookup, TC, CONNECTION) \
	GETS_CONNECTION(X, XDP_CT_ALLOC, xdp_ct_alloc, XDP, DRAFT) \
	GETS_CONNECTION(X, SKB_CT_ALLOC, skb_ct_alloc, TC, DRAFT) \
	SETS_CONNECTION(X, CT_SET_TIMEOUT, ct_set_timeout, NONE, DRAFT) \
	SETS_CONNECTION(X, CT_SET_STATUS, ct_set_status, NUMBER, DRAFT) \
	SETS_CONNECTION(X, CT_CHANGE_TIMEOUT, ct_change_timeout, NUMBER, CONNECTION) \
	SETS_CONNECTION(X, CT_CHANGE_STATUS, ct_change_status, NUMBER, CONNECTION) \
	X(CT_SET_NAT_INFO, bpf_, ct_set_nat_info, XDP | TC, 0, NUMBER, \
	  (ARG_POINTER, ARG_READ, NUM, NUM), .takes = VALUE_DRAFT, .sizes[1] = 16) \
	X(CT_INSERT_ENTRY, bpf_, ct_insert_entry, XDP | TC, RUN | RELEASES | ACQUIRES, \
	  POINTER_OR_NULL, (ARG_POINTER), .takes = VALUE_DRAFT, .gives = VALUE_CONNECTION) \
	X(CT_RELEASE, bpf_, ct_release, XDP | TC, RUN | RELEASES, NONE, (ARG_POINTER), \
	  .takes = VALUE_CONNECTION) \
	X(XDP_FLOW_LOOKUP, bpf_, xdp_flow_lookup, XDP, RUN, POINTER_OR_NULL, \
	  (CTX, ARG_READ, ARG_UPDATE, NUM), .gives = VALUE_OFFLOADED, .sizes = { 0, 64, 4 })
/* clang-format on */
