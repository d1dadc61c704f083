/*
 * Every call that a program can make, as one row, from which helpers.c makes a struct helper.
 * That file also defines the short names that the rows use.
 *
 * A row has the program types that may make the call, its flags, its result, its arguments,
 * and then any other members of struct helper. Its function in runtime/ is helper_NAME,
 * where an external function's name includes its prefix. A BUILT_IN has none of its own.
 */
#pragma once

#include "bytecode/abi/flow_calls.h"
#include "bytecode/abi/library_calls.h"

/* clang-format off */
/* The kernel's helpers, which are called by number. */
#define HELPERS(X, BUILT_IN) \
	/* Maps. */ \
	X(map_lookup_elem, ALL, 0, VALUE_OR_NULL, (ARG_MAP, ARG_KEY), .form = FORM_LOOKUP, \
	  .map = MAP_LOOKUP) \
	X(map_lookup_percpu_elem, ALL, 0, VALUE_OR_NULL, (ARG_MAP, ARG_KEY, NUM), \
	  .map = MAP_PER_CPU) \
	X(map_update_elem, ALL, CHANGES, NUMBER, (ARG_MAP, ARG_KEY, ARG_VALUE, NUM), \
	  .map = MAP_UPDATE) \
	X(map_delete_elem, ALL, CHANGES, NUMBER, (ARG_MAP, ARG_KEY), .map = MAP_UPDATE) \
	X(map_push_elem, ALL, CHANGES, NUMBER, (ARG_MAP, ARG_VALUE, NUM), .map = MAP_PUSH) \
	X(map_pop_elem, ALL, CHANGES, NUMBER, (ARG_MAP, ARG_VALUE_OUT), .map = MAP_POP) \
	X(map_peek_elem, ALL, 0, NUMBER, (ARG_MAP, ARG_VALUE_OUT), .map = MAP_PUSH) \
	X(spin_lock, ALL, HELPER_LOCKS, NONE, (ARG_LOCK), .form = FORM_LOCK) \
	X(spin_unlock, ALL, 0, NONE, (ARG_UNLOCK), .form = FORM_LOCK) \
	/* Control. A tail call's target may do anything to the packet. */ \
	BUILT_IN(for_each_map_elem, ALL, 0, NUMBER, \
	  (ARG_MAP, ARG_CALLBACK, ARG_CALLBACK_DATA, NUM), .form = FORM_WALK, .map = MAP_WALK) \
	BUILT_IN(loop, ALL, 0, NUMBER, (NUM, ARG_CALLBACK, ARG_CALLBACK_DATA, NUM), \
	  .form = FORM_LOOP) \
	X(tail_call, NET, MOVES | HELPER_FINDS_PORT, NUMBER, (CTX, ARG_MAP, NUM), \
	  .form = FORM_TAIL_CALL, .map = MAP_OF_PROGRAMS) \
	/* Time, chance and the processor. */ \
	BUILT_IN(ktime_get_ns, ALL, 0, NUMBER, (ARG_NONE), .form = FORM_TIME) \
	BUILT_IN(ktime_get_boot_ns, ALL, 0, NUMBER, (ARG_NONE), .form = FORM_BOOT_TIME) \
	BUILT_IN(ktime_get_coarse_ns, ALL, 0, NUMBER, (ARG_NONE), .form = FORM_TIME) \
	BUILT_IN(ktime_get_tai_ns, ALL, 0, NUMBER, (ARG_NONE), .form = FORM_TAI_TIME) \
	X(jiffies64, ALL, RUN, NUMBER, (ARG_NONE)) \
	X(get_prandom_u32, ALL, 0, NUMBER, (ARG_NONE)) \
	X(get_smp_processor_id, ALL, 0, NUMBER, (ARG_NONE), .form = FORM_CPU) \
	BUILT_IN(get_numa_node_id, ALL, 0, NUMBER, (ARG_NONE), .form = FORM_ZERO) \
	/* Events. */ \
	X(trace_printk, ALL, RUN | SPENDS, NUMBER, \
	  (IN, ARG_FORMATTED, ARG_FORMATTED, ARG_FORMATTED), .form = FORM_PRINT) \
	X(trace_vprintk, ALL, RUN | SPENDS, NUMBER, (IN, IN_OR_NULL), .form = FORM_PRINT_LIST) \
	X(perf_event_output, NET, READS, NUMBER, (CTX, ARG_MAP, NUM, IN_OR_EMPTY), \
	  .map = MAP_OF_SAMPLES) \
	X(ringbuf_output, EVERY, RUN, NUMBER, (ARG_MAP, IN_OR_EMPTY, NUM), .map = MAP_OF_RECORDS) \
	X(ringbuf_reserve, ALL, RUN | ACQUIRES, POINTER_OR_NULL, \
	  (ARG_MAP, ARG_CONSTANT_SIZE, NUM), .map = MAP_OF_RECORDS, .gives = VALUE_RESERVATION) \
	X(ringbuf_submit, ALL, RUN | RELEASES, NONE, (ARG_POINTER, NUM), \
	  .takes = VALUE_RESERVATION) \
	X(ringbuf_discard, ALL, RUN | RELEASES, NONE, (ARG_POINTER, NUM), \
	  .takes = VALUE_RESERVATION) \
	X(ringbuf_query, ALL, RUN, NUMBER, (ARG_MAP, NUM), .map = MAP_OF_RECORDS) \
	/* XDP frames. */ \
	X(xdp_adjust_head, XDP, MOVES, NUMBER, (CTX, NUM)) \
	X(xdp_adjust_meta, XDP, MOVES, NUMBER, (CTX, NUM)) \
	X(xdp_adjust_tail, XDP, MOVES | SPENDS, NUMBER, (CTX, NUM)) \
	X(xdp_get_buff_len, XDP, RUN, NUMBER, (CTX)) \
	X(xdp_load_bytes, XDP, READS, NUMBER, (CTX, NUM, OUT_OR_EMPTY)) \
	X(xdp_store_bytes, XDP, WRITES, NUMBER, (CTX, NUM, IN_OR_EMPTY)) \
	/* Socket buffers. What may reallocate one in the kernel counts as moving it. */ \
	X(skb_load_bytes, SKB, READS, NUMBER, (CTX, NUM, OUT_OR_EMPTY)) \
	X(skb_load_bytes_relative, SKB, READS, NUMBER, (CTX, NUM, OUT_OR_EMPTY, NUM)) \
	X(skb_store_bytes, TC, MOVES, NUMBER, (CTX, NUM, IN_OR_EMPTY, NUM)) \
	X(skb_pull_data, TC, MOVES, NUMBER, (CTX, NUM)) \
	X(skb_change_head, TC, MOVES, NUMBER, (CTX, NUM, NUM)) \
	X(skb_change_tail, TC, MOVES | SPENDS, NUMBER, (CTX, NUM, NUM)) \
	X(skb_change_proto, TC, MOVES, NUMBER, (CTX, NUM, NUM)) \
	X(skb_adjust_room, TC, MOVES, NUMBER, (CTX, NUM, NUM, NUM)) \
	X(skb_vlan_push, TC, MOVES, NUMBER, (CTX, NUM, NUM)) \
	X(skb_vlan_pop, TC, MOVES, NUMBER, (CTX)) \
	X(skb_change_type, TC, RUN, NUMBER, (CTX, NUM)) \
	X(skb_set_tstamp, TC, RUN, NUMBER, (CTX, NUM, NUM)) \
	X(skb_ecn_set_ce, TC, WRITES, NUMBER, (CTX)) \
	X(get_hash_recalc, TC, READS, NUMBER, (CTX)) \
	X(set_hash, TC, RUN, NUMBER, (CTX, NUM)) \
	X(set_hash_invalid, TC, RUN, NUMBER, (CTX)) \
	/* Checksums. */ \
	X(csum_diff, XDP | TC, 0, NUMBER, (IN_OR_NULL, IN_OR_NULL, NUM)) \
	X(l3_csum_replace, TC, MOVES, NUMBER, (CTX, NUM, NUM, NUM, NUM)) \
	X(l4_csum_replace, TC, MOVES, NUMBER, (CTX, NUM, NUM, NUM, NUM)) \
	X(csum_update, TC, 0, NUMBER, (CTX, NUM)) \
	X(csum_level, TC, RUN, NUMBER, (CTX, NUM)) \
	/* Redirection. */ \
	X(redirect, XDP | TC, RUN, NUMBER, (NUM, NUM), .form = FORM_REDIRECT) \
	X(redirect_peer, TC, RUN, NUMBER, (NUM, NUM)) \
	X(redirect_map, XDP, RUN | HELPER_FINDS_PORT, NUMBER, (ARG_MAP, NUM, NUM), \
	  .map = MAP_REDIRECT) \
	X(clone_redirect, TC, MOVES, NUMBER, (CTX, NUM, NUM)) \
	/* Questions for the system. */ \
	X(fib_lookup, XDP | TC, RUN, NUMBER, (CTX, ARG_UPDATE, ARG_SIZE, NUM)) \
	X(skb_get_tunnel_key, TC, RUN, NUMBER, (CTX, OUT, NUM)) \
	X(skb_set_tunnel_key, TC, RUN, NUMBER, (CTX, IN, NUM)) \
	X(skb_get_tunnel_opt, TC, RUN, NUMBER, (CTX, OUT)) \
	X(skb_set_tunnel_opt, TC, RUN, NUMBER, (CTX, IN)) \
	X(skb_under_cgroup, TC, RUN, NUMBER, (CTX, ARG_MAP, NUM), .map = MAP_OF_CGROUPS) \
	X(skb_cgroup_id, TC, RUN, NUMBER, (CTX)) \
	X(skb_ancestor_cgroup_id, TC, RUN, NUMBER, (CTX, NUM)) \
	X(get_cgroup_classid, TC, RUN, NUMBER, (CTX))

/* Functions that are called by name: kelp's own, and any of the kernel's or of C's library. */
#define EXTERNS(X) \
	/* The heap. */ \
	X(NEW_OBJECT, kelp_, new_object, EVERY, MAKES, OBJECT, (ARG_CLASS), .form = FORM_HEAP) \
	X(AS_CLASS, kelp_, as_class, EVERY, HEAP, OBJECT, (ARG_TAGGED, ARG_CLASS), \
	  .form = FORM_HEAP) \
	X(NEW_ARRAY, kelp_, new_array, EVERY, MAKES, OBJECT, (NUM), .form = FORM_HEAP, \
	  .class_id = CLS_ARRAY, .length_register = 1) \
	X(ARRAY_LENGTH, kelp_, array_length, EVERY, HEAP, NUMBER, (ARG_ARRAY), \
	  .form = FORM_HEAP, .limit = MAX_ARRAY_BYTES / WORD_SIZE + 1) \
	X(ARRAY_AT, kelp_, array_at, EVERY, HEAP, SLICE, (ARG_ARRAY, NUM), .form = FORM_HEAP) \
	X(NEW_BYTES, kelp_, new_bytes, EVERY, MAKES, OBJECT, (NUM), .form = FORM_HEAP, \
	  .class_id = CLS_BYTES, .length_register = 1, .length_shift = 3) \
	X(BYTES_LENGTH, kelp_, bytes_length, EVERY, HEAP, NUMBER, (ARG_BYTES), \
	  .form = FORM_HEAP, .limit = MAX_ARRAY_BYTES + 1) \
	X(BYTES_AT, kelp_, bytes_at, EVERY, HEAP, SLICE, (ARG_BYTES, NUM, ARG_CONSTANT_SIZE), \
	  .form = FORM_HEAP) \
	X(BYTES_READ, kelp_, bytes_read, EVERY, HEAP, NUMBER, \
	  (ARG_BYTES, NUM, ARG_FILL, ARG_SIZE_OR_ZERO), .form = FORM_HEAP) \
	X(BYTES_WRITE, kelp_, bytes_write, EVERY, HEAP, NUMBER, \
	  (ARG_BYTES, NUM, ARG_READ, ARG_SIZE_OR_ZERO), .form = FORM_HEAP) \
	X(BYTES_COPY, kelp_, bytes_copy, EVERY, HEAP, NUMBER, \
	  (ARG_BYTES, NUM, ARG_BYTES, NUM, NUM), .form = FORM_HEAP, .length_register = 5, \
	  .length_shift = 3) \
	X(INT, kelp_, int, EVERY, MAKES, INTEGER, (NUM), .form = FORM_HEAP) \
	X(IS_INT, kelp_, is_int, EVERY, HEAP, NUMBER, (ARG_TAGGED), .form = FORM_HEAP, \
	  .limit = 2) \
	X(IS_BIG, kelp_, is_big, EVERY, HEAP, NUMBER, (ARG_TAGGED), .form = FORM_HEAP, \
	  .limit = 2) \
	X(TO_INT, kelp_, to_int, EVERY, HEAP, NUMBER, (ARG_TAGGED), .form = FORM_HEAP) \
	X(INT_WORD, kelp_, int_word, EVERY, HEAP, NUMBER, (ARG_TAGGED, NUM), .form = FORM_HEAP) \
	X(COMPARE, kelp_, compare, EVERY, HEAP, NUMBER, (ARG_TAGGED, ARG_TAGGED), \
	  .form = FORM_HEAP) \
	X(ADD, kelp_, add, EVERY, MAKES, TAGGED, (ARG_TAGGED, ARG_TAGGED), .form = FORM_HEAP) \
	X(SUB, kelp_, sub, EVERY, MAKES, TAGGED, (ARG_TAGGED, ARG_TAGGED), .form = FORM_HEAP) \
	X(MUL, kelp_, mul, EVERY, MAKES, TAGGED, (ARG_TAGGED, ARG_TAGGED), .form = FORM_HEAP) \
	X(BOX, kelp_, box, EVERY, MAKES, OBJECT, (NUM), .form = FORM_HEAP, \
	  .class_id = CLS_DOUBLE) \
	X(IS_DOUBLE, kelp_, is_double, EVERY, HEAP, NUMBER, (ARG_TAGGED), .form = FORM_HEAP, \
	  .limit = 2) \
	X(UNBOX, kelp_, unbox, EVERY, HEAP, NUMBER, (ARG_TAGGED), .form = FORM_HEAP) \
	X(HEAP_PRESSURE, kelp_, heap_pressure, EVERY, HEAP, NUMBER, (ARG_NONE), .limit = 101) \
	/* Doubles. */ \
	X(FADD, kelp_, fadd, EVERY, 0, NUMBER, (NUM, NUM), .form = FORM_DOUBLE) \
	X(FSUB, kelp_, fsub, EVERY, 0, NUMBER, (NUM, NUM), .form = FORM_DOUBLE) \
	X(FMUL, kelp_, fmul, EVERY, 0, NUMBER, (NUM, NUM), .form = FORM_DOUBLE) \
	X(FDIV, kelp_, fdiv, EVERY, 0, NUMBER, (NUM, NUM), .form = FORM_DOUBLE) \
	X(FSQRT, kelp_, fsqrt, EVERY, 0, NUMBER, (NUM), .form = FORM_DOUBLE) \
	X(FLESS, kelp_, fless, EVERY, 0, NUMBER, (NUM, NUM), .form = FORM_DOUBLE, .limit = 2) \
	X(FEQUAL, kelp_, fequal, EVERY, 0, NUMBER, (NUM, NUM), .form = FORM_DOUBLE, .limit = 2) \
	X(ITOF, kelp_, itof, EVERY, 0, NUMBER, (NUM), .form = FORM_DOUBLE) \
	X(FTOI, kelp_, ftoi, EVERY, 0, NUMBER, (NUM), .form = FORM_DOUBLE) \
	FLOW_EXTERNS(X) \
	LIBRARY_EXTERNS(X)
/* clang-format on */
