/*
 * The types of Linux that packet programs use, as of version 7.3, with the few
 * flexible arrays that it has dropped since 6.1.
 *
 * The notation is C's, less its commas, and a type is named without its kind:
 *
 *	struct NAME [packed] { TYPE a *b c[4] d:3; union { ... }; }
 *	enum NAME PREFIX_ { A B=5 ^NAME_WITHOUT_THE_PREFIX }
 *	typedef TYPE NAME NAME;
 *	struct NAME;	which exists, but whose layout is the kernel's own
 *
 * It is text because tables of pointers would be relocated whenever kelp starts.
 */
#include "bytecode/core/linux_types.h"

#define AS_TEXT(...) #__VA_ARGS__

/* clang-format off */
const char linux_definitions[] = AS_TEXT(
	typedef u8 __u8;
	typedef u16 __u16 __be16 __le16 __sum16;
	typedef u32 __u32 __be32 __le32 __wsum;
	typedef u64 __u64 __be64 __le64;
	typedef s8 __s8;
	typedef s16 __s16;
	typedef s32 __s32;
	typedef s64 __s64;

	/* Addresses. */
	struct in_addr { u32 s_addr; }
	struct in6_addr { union { u8 u6_addr8[16]; u16 u6_addr16[8]; u32 u6_addr32[4]; } in6_u; }
	struct sockaddr_in { u16 sin_family sin_port; in_addr sin_addr; u8 __pad[8]; }
	struct sockaddr_in6 {
		u16 sin6_family sin6_port; u32 sin6_flowinfo; in6_addr sin6_addr; u32 sin6_scope_id;
	}
	union nf_inet_addr { u32 all[4] ip ip6[4]; in_addr in; in6_addr in6; }

	/* Contexts, and what they point at. */
	struct xdp_md { u32 data data_end data_meta ingress_ifindex rx_queue_index egress_ifindex; }
	struct bpf_flow_keys {
		u16 nhoff thoff addr_proto; u8 is_frag is_first_frag is_encap ip_proto;
		u16 n_proto sport dport;
		union { struct { u32 ipv4_src ipv4_dst; }; struct { u32 ipv6_src[4] ipv6_dst[4]; };
		    };
		u32 flags flow_label;
	}
	struct bpf_sock {
		u32 bound_dev_if family type protocol mark priority src_ip4 src_ip6[4] src_port;
		u16 dst_port; u32 dst_ip4 dst_ip6[4] state; s32 rx_queue_mapping;
	}
	struct __sk_buff {
		u32 len pkt_type mark queue_mapping protocol vlan_present vlan_tci vlan_proto
		    priority ingress_ifindex ifindex tc_index cb[5] hash tc_classid data data_end
		    napi_id family remote_ip4 local_ip4 remote_ip6[4] local_ip6[4] remote_port
		    local_port data_meta;
		union { bpf_flow_keys *flow_keys; }; u64 tstamp; u32 wire_len gso_segs;
		union { bpf_sock *sk; }; u32 gso_size; u8 tstamp_type; u64 hwtstamp;
	}
	struct bpf_tcp_sock {
		u32 snd_cwnd srtt_us rtt_min snd_ssthresh rcv_nxt snd_nxt snd_una mss_cache
		    ecn_flags rate_delivered rate_interval_us packets_out retrans_out total_retrans
		    segs_in data_segs_in segs_out data_segs_out lost_out sacked_out;
		u64 bytes_received bytes_acked;
		u32 dsack_dups delivered delivered_ce icsk_retransmits;
	}
	struct bpf_xdp_sock { u32 queue_id; }

	/* What helpers and maps take. */
	struct bpf_tunnel_key {
		u32 tunnel_id; union { u32 remote_ipv4 remote_ipv6[4]; }; u8 tunnel_tos tunnel_ttl;
		union { u16 tunnel_ext tunnel_flags; }; u32 tunnel_label;
		union { u32 local_ipv4 local_ipv6[4]; };
	}
	struct bpf_xfrm_state {
		u32 reqid spi; u16 family ext; union { u32 remote_ipv4 remote_ipv6[4]; };
	}
	struct bpf_sock_tuple {
		union { struct { u32 saddr daddr; u16 sport dport; } ipv4; struct { u32 saddr[4]
		    daddr[4]; u16 sport dport; } ipv6; };
	}
	struct bpf_fib_lookup {
		u8 family l4_protocol; u16 sport dport; union { u16 tot_len mtu_result; };
		u32 ifindex; union { u8 tos; u32 flowinfo rt_metric; };
		union { u32 ipv4_src ipv6_src[4]; }; union { u32 ipv4_dst ipv6_dst[4]; };
		union { struct { u16 h_vlan_proto h_vlan_TCI; }; u32 tbid; };
		union { struct { u32 mark; }; struct { u8 smac[6] dmac[6]; }; };
	}
	struct bpf_redir_neigh { u32 nh_family; union { u32 ipv4_nh ipv6_nh[4]; }; }
	struct bpf_devmap_val { u32 ifindex; union { s32 fd; u32 id; } bpf_prog; }
	struct bpf_cpumap_val { u32 qsize; union { s32 fd; u32 id; } bpf_prog; }
	struct bpf_lpm_trie_key { u32 prefixlen; u8 data[0]; }
	struct bpf_lpm_trie_key_hdr { u32 prefixlen; }
	struct bpf_lpm_trie_key_u8 {
		union { bpf_lpm_trie_key_hdr hdr; u32 prefixlen; }; u8 data[0];
	}
	struct bpf_cgroup_storage_key { u64 cgroup_inode_id; u32 attach_type; }
	struct bpf_perf_event_value { u64 counter enabled running; }
	struct bpf_pidns_info { u32 pid tgid; }
	struct bpf_spin_lock { u32 val; }
	struct bpf_timer { u64 __opaque[2]; }
	struct bpf_dynptr { u64 __opaque[2]; }
	struct bpf_ct_opts {
		s32 netns_id error; u8 l4proto dir; u16 ct_zone_id; u8 ct_zone_dir reserved[3];
	}
	struct bpf_flowtable_opts { s32 error; }
	struct bpf_tcp_req_attrs {
		u32 rcv_tsval rcv_tsecr; u16 mss;
		u8 rcv_wscale snd_wscale ecn_ok wscale_ok sack_ok tstamp_ok usec_ts_ok reserved[3];
	}
	struct flow_ports { u16 source dest; }
	typedef struct { u64 key[2]; } siphash_key_t;
	struct vxlan_metadata { u32 gbp; }
	/* Programs ask whether this exists to learn whether there are ring buffers. */
	struct bpf_ringbuf;

	/* Link layer. */
	struct ethhdr { u8 h_dest[6] h_source[6]; u16 h_proto; }
	struct vlan_hdr { u16 h_vlan_TCI h_vlan_encapsulated_proto; }
	struct vlan_ethhdr {
		union { struct { u8 h_dest[6] h_source[6]; }; struct { u8 h_dest[6] h_source[6]; }
		    addrs; };
		u16 h_vlan_proto h_vlan_TCI h_vlan_encapsulated_proto;
	}
	struct arphdr { u16 ar_hrd ar_pro; u8 ar_hln ar_pln; u16 ar_op; }
	struct pppoe_tag { u16 tag_type tag_len; u8 tag_data[0]; }
	struct pppoe_hdr { u8 type:4 ver:4 code; u16 sid length; pppoe_tag tag[0]; }
	struct mpls_label { u32 entry; }
	struct mpls_shim_hdr { u32 label_stack_entry; }

	/* IPv4. */
	struct iphdr {
		u8 ihl:4 version:4 tos; u16 tot_len id frag_off; u8 ttl protocol; u16 check;
		union { struct { u32 saddr daddr; }; struct { u32 saddr daddr; } addrs; };
	}
	struct ip_auth_hdr { u8 nexthdr hdrlen; u16 reserved; u32 spi seq_no; u8 auth_data[0]; }
	struct ip_esp_hdr { u32 spi seq_no; u8 enc_data[0]; }
	struct ip_comp_hdr { u8 nexthdr flags; u16 cpi; }
	struct ip_beet_phdr { u8 nexthdr hdrlen padlen reserved; }
	struct icmphdr {
		u8 type code; u16 checksum;
		union { struct { u16 id sequence; } echo; u32 gateway; struct { u16 __unused mtu; }
		    frag; u8 reserved[4]; } un;
	}
	struct icmp_ext_hdr { u8 reserved1:4 version:4 reserved2; u16 checksum; }
	struct icmp_extobj_hdr { u16 length; u8 class_num class_type; }
	struct igmphdr { u8 type code; u16 csum; u32 group; }
	struct igmpv3_grec { u8 grec_type grec_auxwords; u16 grec_nsrcs; u32 grec_mca grec_src[0]; }
	struct igmpv3_report { u8 type resv1; u16 csum resv2 ngrec; igmpv3_grec grec[0]; }
	struct igmpv3_query {
		u8 type code; u16 csum; u32 group; u8 qrv:3 suppress:1 resv:4 qqic; u16 nsrcs;
		u32 srcs[0];
	}
	struct pimhdr { u8 type reserved; u16 csum; }

	/* IPv6. */
	struct ipv6hdr {
		u8 priority:4 version:4 flow_lbl[3]; u16 payload_len; u8 nexthdr hop_limit;
		union { struct { in6_addr saddr daddr; }; struct { in6_addr saddr daddr; } addrs; };
	}
	struct ipv6_opt_hdr { u8 nexthdr hdrlen; }
	struct ipv6_rt_hdr { u8 nexthdr hdrlen type segments_left; }
	struct rt0_hdr { ipv6_rt_hdr rt_hdr; u32 reserved; in6_addr addr[0]; }
	struct rt2_hdr { ipv6_rt_hdr rt_hdr; u32 reserved; in6_addr addr; }
	struct ipv6_sr_hdr {
		u8 nexthdr hdrlen type segments_left first_segment flags; u16 tag;
		in6_addr segments[0];
	}
	struct sr6_tlv { u8 type len data[0]; }
	struct ipv6_rpl_sr_hdr {
		u8 nexthdr hdrlen type segments_left;
		u32 cmpre:4 cmpri:4 reserved:4 pad:4 reserved1:16;
		union { struct { in6_addr addr[0]; }; struct { u8 data[0]; }; } segments;
	}
	struct ipv6_destopt_hao packed { u8 type length; in6_addr addr; }
	struct frag_hdr { u8 nexthdr reserved; u16 frag_off; u32 identification; }
	struct hop_jumbo_hdr { u8 nexthdr hdrlen tlv_type tlv_len; u32 jumbo_payload_len; }
	struct icmpv6_echo { u16 identifier sequence; }
	struct icmpv6_nd_advt { u32 reserved:5 override:1 solicited:1 router:1 reserved2:24; }
	struct icmpv6_nd_ra {
		u8 hop_limit reserved:3 router_pref:2 home_agent:1 other:1 managed:1;
		u16 rt_lifetime;
	}
	struct icmp6hdr {
		u8 icmp6_type icmp6_code; u16 icmp6_cksum;
		union { u32 un_data32[1]; u16 un_data16[2]; u8 un_data8[4]; icmpv6_echo u_echo;
		    icmpv6_nd_advt u_nd_advt; icmpv6_nd_ra u_nd_ra; } icmp6_dataun;
	}
	struct nd_msg { icmp6hdr icmph; in6_addr target; u8 opt[0]; }
	struct rs_msg { icmp6hdr icmph; u8 opt[0]; }
	struct ra_msg { icmp6hdr icmph; u32 reachable_time retrans_timer; }
	struct rd_msg { icmp6hdr icmph; in6_addr target dest; u8 opt[0]; }
	struct nd_opt_hdr { u8 nd_opt_type nd_opt_len; }
	struct mld_msg { icmp6hdr mld_hdr; in6_addr mld_mca; }
	struct mld2_grec {
		u8 grec_type grec_auxwords; u16 grec_nsrcs; in6_addr grec_mca grec_src[0];
	}
	struct mld2_report { icmp6hdr mld2r_hdr; mld2_grec mld2r_grec[0]; }
	struct mld2_query {
		icmp6hdr mld2q_hdr; in6_addr mld2q_mca;
		u8 mld2q_qrv:3 mld2q_suppress:1 mld2q_resv2:4 mld2q_qqic; u16 mld2q_nsrcs;
		in6_addr mld2q_srcs[0];
	}

	/* Transport. */
	struct tcphdr {
		u16 source dest; u32 seq ack_seq;
		u16 ae:1 res1:3 doff:4 fin:1 syn:1 rst:1 psh:1 ack:1 urg:1 ece:1 cwr:1 window check
		    urg_ptr;
	}
	union tcp_word_hdr { tcphdr hdr; u32 words[5]; }
	struct tcp_sack_block_wire { u32 start_seq end_seq; }
	struct udphdr { u16 source dest len check; }
	struct sctphdr { u16 source dest; u32 vtag checksum; }
	struct sctp_chunkhdr { u8 type flags; u16 length; }
	struct sctp_paramhdr { u16 type length; }
	struct sctp_datahdr { u32 tsn; u16 stream ssn; u32 ppid; u8 payload[0]; }
	struct sctp_inithdr {
		u32 init_tag a_rwnd; u16 num_outbound_streams num_inbound_streams; u32 initial_tsn;
		u8 params[0];
	}
	struct dccp_hdr {
		u16 dccph_sport dccph_dport; u8 dccph_doff dccph_cscov:4 dccph_ccval:4;
		u16 dccph_checksum; u8 dccph_x:1 dccph_type:4 dccph_reserved:3 dccph_seq2;
		u16 dccph_seq;
	}
	struct dccp_hdr_ext { u32 dccph_seq_low; }

	/* Tunnels. */
	struct gre_base_hdr { u16 flags protocol; }
	struct gre_full_hdr { gre_base_hdr fixed_header; u16 csum reserved1; u32 key seq; }
	struct pptp_gre_header { gre_base_hdr gre_hd; u16 payload_len call_id; u32 seq ack; }
	struct erspan_md2 {
		u32 timestamp; u16 sgt; u8 hwid_upper:2 ft:5 p:1 o:1 gra:2 dir:1 hwid:4;
	}
	struct erspan_metadata { s32 version; union { u32 index; erspan_md2 md2; } u; }
	struct erspan_base_hdr {
		u8 vlan_upper:4 ver:4 vlan:8 session_id_upper:2 t:1 en:2 cos:3 session_id:8;
	}
	struct vxlanhdr { u32 vx_flags vx_vni; }
	struct vxlanhdr_gbp {
		u8 vx_flags reserved_flags1:3 policy_applied:1 reserved_flags2:2 dont_learn:1
		    reserved_flags3:1;
		u16 policy_id; u32 vx_vni;
	}
	struct vxlanhdr_gpe {
		u8 oam_flag:1 reserved_flags1:1 np_applied:1 instance_applied:1 version:2
		    reserved_flags2:2 reserved_flags3 reserved_flags4 next_protocol;
		u32 vx_vni;
	}
	struct geneve_opt { u16 opt_class; u8 type length:5 r3:1 r2:1 r1:1 opt_data[0]; }
	struct genevehdr {
		u8 opt_len:6 ver:2 rsvd1:6 critical:1 oam:1; u16 proto_type;
		u8 vni[3] rsvd2 options[0];
	}
	struct genevehdr___older {
		u8 opt_len:6 ver:2 rsvd1:6 critical:1 oam:1; u16 proto_type; u8 vni[3] rsvd2;
		geneve_opt options[0];
	}
	struct gtp0_header packed {
		u8 flags type; u16 length seq flow; u8 number spare[3]; u64 tid;
	}
	struct gtp1_header packed { u8 flags type; u16 length; u32 tid; }
	struct gtp1_header_long packed {
		u8 flags type; u16 length; u32 tid; u16 seq; u8 npdu next;
	}
	struct gtp_pdu_session_info { u8 pdu_type qfi; }
	struct guehdr {
		union { struct { u8 hlen:5 control:1 version:2 proto_ctype; u16 flags; }; u32 word;
		    };
	}
	struct nsh_md1_ctx { u32 context[4]; }
	struct nsh_md2_tlv { u16 md_class; u8 type length md_value[0]; }
	struct nshhdr {
		u16 ver_flags_ttl_len; u8 mdtype np; u32 path_hdr;
		union { nsh_md1_ctx md1; nsh_md2_tlv md2; };
	}

	/* Enums. */
	enum bpf_func_id BPF_FUNC_ { unspec map_lookup_elem map_update_elem map_delete_elem
		probe_read ktime_get_ns trace_printk get_prandom_u32 get_smp_processor_id
		skb_store_bytes l3_csum_replace l4_csum_replace tail_call clone_redirect
		get_current_pid_tgid get_current_uid_gid get_current_comm get_cgroup_classid
		skb_vlan_push skb_vlan_pop skb_get_tunnel_key skb_set_tunnel_key perf_event_read
		redirect get_route_realm perf_event_output skb_load_bytes get_stackid csum_diff
		skb_get_tunnel_opt skb_set_tunnel_opt skb_change_proto skb_change_type
		skb_under_cgroup get_hash_recalc get_current_task probe_write_user
		current_task_under_cgroup skb_change_tail skb_pull_data csum_update set_hash_invalid
		get_numa_node_id skb_change_head xdp_adjust_head probe_read_str get_socket_cookie
		get_socket_uid set_hash setsockopt skb_adjust_room redirect_map sk_redirect_map
		sock_map_update xdp_adjust_meta perf_event_read_value perf_prog_read_value
		getsockopt override_return sock_ops_cb_flags_set msg_redirect_map msg_apply_bytes
		msg_cork_bytes msg_pull_data bind xdp_adjust_tail skb_get_xfrm_state get_stack
		skb_load_bytes_relative fib_lookup sock_hash_update msg_redirect_hash
		sk_redirect_hash lwt_push_encap lwt_seg6_store_bytes lwt_seg6_adjust_srh
		lwt_seg6_action rc_repeat rc_keydown skb_cgroup_id get_current_cgroup_id
		get_local_storage sk_select_reuseport skb_ancestor_cgroup_id sk_lookup_tcp
		sk_lookup_udp sk_release map_push_elem map_pop_elem map_peek_elem msg_push_data
		msg_pop_data rc_pointer_rel spin_lock spin_unlock sk_fullsock tcp_sock
		skb_ecn_set_ce get_listener_sock skc_lookup_tcp tcp_check_syncookie sysctl_get_name
		sysctl_get_current_value sysctl_get_new_value sysctl_set_new_value strtol strtoul
		sk_storage_get sk_storage_delete send_signal tcp_gen_syncookie skb_output
		probe_read_user probe_read_kernel probe_read_user_str probe_read_kernel_str
		tcp_send_ack send_signal_thread jiffies64 read_branch_records
		get_ns_current_pid_tgid xdp_output get_netns_cookie get_current_ancestor_cgroup_id
		sk_assign ktime_get_boot_ns seq_printf seq_write sk_cgroup_id sk_ancestor_cgroup_id
		ringbuf_output ringbuf_reserve ringbuf_submit ringbuf_discard ringbuf_query
		csum_level skc_to_tcp6_sock skc_to_tcp_sock skc_to_tcp_timewait_sock
		skc_to_tcp_request_sock skc_to_udp6_sock get_task_stack load_hdr_opt store_hdr_opt
		reserve_hdr_opt inode_storage_get inode_storage_delete d_path copy_from_user
		snprintf_btf seq_printf_btf skb_cgroup_classid redirect_neigh per_cpu_ptr
		this_cpu_ptr redirect_peer task_storage_get task_storage_delete get_current_task_btf
		bprm_opts_set ktime_get_coarse_ns ima_inode_hash sock_from_file check_mtu
		for_each_map_elem snprintf sys_bpf btf_find_by_name_kind sys_close timer_init
		timer_set_callback timer_start timer_cancel get_func_ip get_attach_cookie
		task_pt_regs get_branch_snapshot trace_vprintk skc_to_unix_sock kallsyms_lookup_name
		find_vma loop strncmp get_func_arg get_func_ret get_func_arg_cnt get_retval
		set_retval xdp_get_buff_len xdp_load_bytes xdp_store_bytes copy_from_user_task
		skb_set_tstamp ima_file_hash kptr_xchg map_lookup_percpu_elem skc_to_mptcp_sock
		dynptr_from_mem ringbuf_reserve_dynptr ringbuf_submit_dynptr ringbuf_discard_dynptr
		dynptr_read dynptr_write dynptr_data tcp_raw_gen_syncookie_ipv4
		tcp_raw_gen_syncookie_ipv6 tcp_raw_check_syncookie_ipv4 tcp_raw_check_syncookie_ipv6
		ktime_get_tai_ns user_ringbuf_drain cgrp_storage_get cgrp_storage_delete
		^__BPF_FUNC_MAX_ID }
	enum bpf_map_type BPF_MAP_TYPE_ { UNSPEC HASH ARRAY PROG_ARRAY PERF_EVENT_ARRAY PERCPU_HASH
		PERCPU_ARRAY STACK_TRACE CGROUP_ARRAY LRU_HASH LRU_PERCPU_HASH LPM_TRIE
		ARRAY_OF_MAPS HASH_OF_MAPS DEVMAP SOCKMAP CPUMAP XSKMAP SOCKHASH
		CGROUP_STORAGE_DEPRECATED CGROUP_STORAGE=19 REUSEPORT_SOCKARRAY
		PERCPU_CGROUP_STORAGE_DEPRECATED PERCPU_CGROUP_STORAGE=21 QUEUE STACK SK_STORAGE
		DEVMAP_HASH STRUCT_OPS RINGBUF INODE_STORAGE TASK_STORAGE BLOOM_FILTER USER_RINGBUF
		CGRP_STORAGE ARENA INSN_ARRAY RHASH ^__MAX_BPF_MAP_TYPE }
	enum bpf_prog_type BPF_PROG_TYPE_ { UNSPEC SOCKET_FILTER KPROBE SCHED_CLS SCHED_ACT
		TRACEPOINT XDP PERF_EVENT CGROUP_SKB CGROUP_SOCK LWT_IN LWT_OUT LWT_XMIT SOCK_OPS
		SK_SKB CGROUP_DEVICE SK_MSG RAW_TRACEPOINT CGROUP_SOCK_ADDR LWT_SEG6LOCAL LIRC_MODE2
		SK_REUSEPORT FLOW_DISSECTOR CGROUP_SYSCTL RAW_TRACEPOINT_WRITABLE CGROUP_SOCKOPT
		TRACING STRUCT_OPS EXT LSM SK_LOOKUP SYSCALL NETFILTER ^__MAX_BPF_PROG_TYPE }
	enum bpf_attach_type BPF_ { CGROUP_INET_INGRESS CGROUP_INET_EGRESS CGROUP_INET_SOCK_CREATE
		CGROUP_SOCK_OPS SK_SKB_STREAM_PARSER SK_SKB_STREAM_VERDICT CGROUP_DEVICE
		SK_MSG_VERDICT CGROUP_INET4_BIND CGROUP_INET6_BIND CGROUP_INET4_CONNECT
		CGROUP_INET6_CONNECT CGROUP_INET4_POST_BIND CGROUP_INET6_POST_BIND
		CGROUP_UDP4_SENDMSG CGROUP_UDP6_SENDMSG LIRC_MODE2 FLOW_DISSECTOR CGROUP_SYSCTL
		CGROUP_UDP4_RECVMSG CGROUP_UDP6_RECVMSG CGROUP_GETSOCKOPT CGROUP_SETSOCKOPT
		TRACE_RAW_TP TRACE_FENTRY TRACE_FEXIT MODIFY_RETURN LSM_MAC TRACE_ITER
		CGROUP_INET4_GETPEERNAME CGROUP_INET6_GETPEERNAME CGROUP_INET4_GETSOCKNAME
		CGROUP_INET6_GETSOCKNAME XDP_DEVMAP CGROUP_INET_SOCK_RELEASE XDP_CPUMAP SK_LOOKUP
		XDP SK_SKB_VERDICT SK_REUSEPORT_SELECT SK_REUSEPORT_SELECT_OR_MIGRATE PERF_EVENT
		TRACE_KPROBE_MULTI LSM_CGROUP STRUCT_OPS NETFILTER TCX_INGRESS TCX_EGRESS
		TRACE_UPROBE_MULTI CGROUP_UNIX_CONNECT CGROUP_UNIX_SENDMSG CGROUP_UNIX_RECVMSG
		CGROUP_UNIX_GETPEERNAME CGROUP_UNIX_GETSOCKNAME NETKIT_PRIMARY NETKIT_PEER
		TRACE_KPROBE_SESSION TRACE_UPROBE_SESSION TRACE_FSESSION TRACE_FENTRY_MULTI
		TRACE_FEXIT_MULTI TRACE_FSESSION_MULTI ^__MAX_BPF_ATTACH_TYPE }
	enum bpf_link_type BPF_LINK_TYPE_ { UNSPEC RAW_TRACEPOINT TRACING CGROUP ITER NETNS XDP
		PERF_EVENT KPROBE_MULTI STRUCT_OPS NETFILTER TCX UPROBE_MULTI NETKIT SOCKMAP
		TRACING_MULTI ^__MAX_BPF_LINK_TYPE }
	enum bpf_cmd BPF_ { MAP_CREATE MAP_LOOKUP_ELEM MAP_UPDATE_ELEM MAP_DELETE_ELEM
		MAP_GET_NEXT_KEY PROG_LOAD OBJ_PIN OBJ_GET PROG_ATTACH PROG_DETACH PROG_TEST_RUN
		PROG_RUN=10 PROG_GET_NEXT_ID MAP_GET_NEXT_ID PROG_GET_FD_BY_ID MAP_GET_FD_BY_ID
		OBJ_GET_INFO_BY_FD PROG_QUERY RAW_TRACEPOINT_OPEN BTF_LOAD BTF_GET_FD_BY_ID
		TASK_FD_QUERY MAP_LOOKUP_AND_DELETE_ELEM MAP_FREEZE BTF_GET_NEXT_ID MAP_LOOKUP_BATCH
		MAP_LOOKUP_AND_DELETE_BATCH MAP_UPDATE_BATCH MAP_DELETE_BATCH LINK_CREATE
		LINK_UPDATE LINK_GET_FD_BY_ID LINK_GET_NEXT_ID ENABLE_STATS ITER_CREATE LINK_DETACH
		PROG_BIND_MAP TOKEN_CREATE PROG_STREAM_READ_BY_FD PROG_ASSOC_STRUCT_OPS
		PROG_STREAM_OPEN ^__MAX_BPF_CMD COMMON_ATTRS=65536 }
	enum bpf_core_relo_kind BPF_CORE_ { FIELD_BYTE_OFFSET FIELD_BYTE_SIZE FIELD_EXISTS
		FIELD_SIGNED FIELD_LSHIFT_U64 FIELD_RSHIFT_U64 TYPE_ID_LOCAL TYPE_ID_TARGET
		TYPE_EXISTS TYPE_SIZE ENUMVAL_EXISTS ENUMVAL_VALUE TYPE_MATCHES }
	enum bpf_stats_type BPF_STATS_RUN_ { TIME }
	enum bpf_task_fd_type BPF_FD_TYPE_ { RAW_TRACEPOINT TRACEPOINT KPROBE KRETPROBE UPROBE
		URETPROBE }
	enum bpf_perf_event_type BPF_PERF_EVENT_ { UNSPEC UPROBE URETPROBE KPROBE KRETPROBE
		TRACEPOINT EVENT }
	enum bpf_cgroup_iter_order BPF_CGROUP_ITER_ { ORDER_UNSPEC SELF_ONLY DESCENDANTS_PRE
		DESCENDANTS_POST ANCESTORS_UP CHILDREN }
	enum bpf_stack_build_id_status BPF_STACK_BUILD_ID_ { EMPTY VALID IP }
	enum xdp_action XDP_ { ABORTED DROP PASS TX REDIRECT }
	enum tcx_action_base TCX_ { NEXT=-1 PASS DROP=2 REDIRECT=7 }
	enum sk_action SK_ { DROP PASS }
	enum bpf_ret_code BPF_ { OK DROP=2 REDIRECT=7 LWT_REROUTE=128 FLOW_DISSECTOR_CONTINUE }
	enum bpf_adj_room_mode BPF_ADJ_ROOM_ { NET MAC }
	enum bpf_adj_room_flags BPF_F_ADJ_ROOM_ { FIXED_GSO=1 ENCAP_L3_IPV4 ENCAP_L3_IPV6=4
		ENCAP_L4_GRE=8 ENCAP_L4_UDP=16 NO_CSUM_RESET=32 ENCAP_L2_ETH=64 DECAP_L3_IPV4=128
		DECAP_L3_IPV6=256 DECAP_L4_GRE=512 DECAP_L4_UDP=1024 DECAP_IPXIP4=2048
		DECAP_IPXIP6=4096 }
	enum bpf_hdr_start_off BPF_HDR_START_ { MAC NET }
	enum bpf_lwt_encap_mode BPF_LWT_ENCAP_ { SEG6 SEG6_INLINE IP }
	enum bpf_check_mtu_flags BPF_MTU_CHK_ { SEGS=1 }
	enum bpf_check_mtu_ret BPF_MTU_CHK_RET_ { SUCCESS FRAG_NEEDED SEGS_TOOBIG }
	enum xdp_rss_hash_type XDP_RSS_ { L3_IPV4=1 L3_IPV6 L3_DYNHDR=4 L4=8 L4_TCP=16 L4_UDP=32
		L4_SCTP=64 L4_IPSEC=128 L4_ICMP=256 TYPE_NONE=0 TYPE_L2=0 TYPE_L3_IPV4 TYPE_L3_IPV6
		TYPE_L3_IPV4_OPT=5 TYPE_L3_IPV6_EX TYPE_L4_ANY=8 TYPE_L4_IPV4_TCP=25
		TYPE_L4_IPV4_UDP=41 TYPE_L4_IPV4_SCTP=73 TYPE_L4_IPV4_IPSEC=137
		TYPE_L4_IPV4_ICMP=265 TYPE_L4_IPV6_TCP=26 TYPE_L4_IPV6_UDP=42 TYPE_L4_IPV6_SCTP=74
		TYPE_L4_IPV6_IPSEC=138 TYPE_L4_IPV6_ICMP=266 TYPE_L4_IPV6_TCP_EX=30
		TYPE_L4_IPV6_UDP_EX=46 TYPE_L4_IPV6_SCTP_EX=78 }
	enum ip_conntrack_info IP_CT_ { ESTABLISHED RELATED NEW IS_REPLY ESTABLISHED_REPLY=3
		RELATED_REPLY NUMBER UNTRACKED=7 }
	enum ip_conntrack_dir IP_CT_DIR_ { ORIGINAL REPLY MAX }
	enum ip_conntrack_status IPS_ { EXPECTED_BIT EXPECTED SEEN_REPLY_BIT=1 SEEN_REPLY
		ASSURED_BIT=2 ASSURED=4 CONFIRMED_BIT=3 CONFIRMED=8 SRC_NAT_BIT=4 SRC_NAT=16
		DST_NAT_BIT=5 DST_NAT=32 NAT_MASK=48 SEQ_ADJUST_BIT=6 SEQ_ADJUST=64
		SRC_NAT_DONE_BIT=7 SRC_NAT_DONE=128 DST_NAT_DONE_BIT=8 DST_NAT_DONE=256
		NAT_DONE_MASK=384 DYING_BIT=9 DYING=512 FIXED_TIMEOUT_BIT=10 FIXED_TIMEOUT=1024
		TEMPLATE_BIT=11 TEMPLATE=2048 UNTRACKED_BIT=12 UNTRACKED=4096 NAT_CLASH_BIT=12
		NAT_CLASH=4096 HELPER_BIT=13 HELPER=8192 OFFLOAD_BIT=14 OFFLOAD=16384
		HW_OFFLOAD_BIT=15 HW_OFFLOAD=32768 UNCHANGEABLE_MASK=56313 ^__IPS_MAX_BIT=16 }
	enum nf_nat_manip_type NF_NAT_MANIP_ { SRC DST }
	enum flow_offload_tuple_dir FLOW_OFFLOAD_DIR_ { ORIGINAL REPLY }
	enum flow_offload_xmit_type FLOW_OFFLOAD_XMIT_ { UNSPEC NEIGH XFRM DIRECT TC }
	enum tcp_conntrack TCP_CONNTRACK_ { NONE SYN_SENT SYN_RECV ESTABLISHED FIN_WAIT CLOSE_WAIT
		LAST_ACK TIME_WAIT CLOSE LISTEN MAX IGNORE RETRANS UNACK TIMEOUT_MAX }
	enum tcp_ca_state TCP_CA_ { Open Disorder CWR Recovery Loss }
	enum sctp_cid SCTP_CID_ { DATA INIT INIT_ACK SACK HEARTBEAT HEARTBEAT_ACK ABORT SHUTDOWN
		SHUTDOWN_ACK ERROR COOKIE_ECHO COOKIE_ACK ECN_ECNE ECN_CWR SHUTDOWN_COMPLETE AUTH
		I_DATA=64 FWD_TSN=192 ASCONF I_FWD_TSN ASCONF_ACK=128 RECONF=130 PAD=132 }

	/*
	 * What calls lend, from here on in the layout of bytecode/abi/lent.h. A name that starts
	 * with kelp_ only takes up room.
	 */
	struct sock_common {
		union { u64 skc_addrpair; struct { u32 skc_daddr skc_rcv_saddr; }; };
		union { u32 skc_portpair; struct { u16 skc_dport skc_num; }; };
		u16 skc_family; u8 skc_state; s32 skc_bound_dev_if;
		in6_addr skc_v6_daddr skc_v6_rcv_saddr; struct { s64 counter; } skc_cookie;
	}
	struct sock { sock_common __sk_common; u32 sk_mark sk_priority; u16 sk_type sk_protocol; }
	struct inet_sock { sock sk; }
	struct udp_sock { inet_sock inet; }
	struct udp6_sock { udp_sock udp; }
	struct inet_connection_sock { inet_sock icsk_inet; }
	struct tcp_sock {
		inet_connection_sock inet_conn;
		u32 snd_cwnd srtt_us kelp_rtt_min snd_ssthresh rcv_nxt snd_nxt snd_una mss_cache;
	}
	struct tcp6_sock { tcp_sock tcp; }
	struct request_sock { sock_common __req_common; }
	struct inet_request_sock { request_sock req; }
	struct tcp_request_sock { inet_request_sock req; }
	struct inet_timewait_sock { sock_common __tw_common; }
	struct tcp_timewait_sock { inet_timewait_sock tw_sk; }

	union nf_conntrack_man_proto { u16 all; struct { u16 port; } tcp udp; }
	struct nf_conntrack_man { nf_inet_addr u3; nf_conntrack_man_proto u; u16 l3num; }
	struct nf_conntrack_tuple {
		nf_conntrack_man src;
		struct { nf_inet_addr u3; nf_conntrack_man_proto u; u8 protonum dir; } dst;
	}
	struct nf_conntrack_tuple_hash { nf_conntrack_tuple tuple; }
	struct nf_conntrack_zone { u16 id; u8 flags dir; }
	struct nf_conn {
		size_t status; u64 kelp_expiry; u32 mark kelp_reply[11] timeout;
		nf_conntrack_zone zone; nf_conntrack_tuple_hash tuplehash[2];
	}
	struct nf_conn___init { nf_conn ct; }

	struct flow_offload_tuple {
		union { in_addr src_v4; in6_addr src_v6; }; union { in_addr dst_v4; in6_addr dst_v6; };
		struct { u16 src_port dst_port; }; u8 l3proto l4proto dir:2 xmit_type:3 encap_num:2;
	}
	struct flow_offload_tuple_rhash { flow_offload_tuple tuple; }
	struct flow_offload { flow_offload_tuple_rhash tuplehash[2]; size_t flags; }
);
/* clang-format on */
