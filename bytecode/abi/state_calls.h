/* More rows like those of calls.h: timers, iterators, dynptrs and strings. */
#pragma once

#include "bytecode/abi/opaque.h"

/* clang-format off */
#define STATE_HELPERS(X) \
	/* Timers. */ \
	X(timer_init, ALL, CHANGES, NUMBER, (ARG_TIMER, ARG_MAP, NUM), .map = MAP_TIMERS) \
	X(timer_set_callback, ALL, RUN, NUMBER, (ARG_TIMER, ARG_TIMER_CALLBACK), \
	  .facts_register = 3) \
	X(timer_start, ALL, RUN, NUMBER, (ARG_TIMER, NUM, NUM)) \
	X(timer_cancel, ALL, 0, NUMBER, (ARG_TIMER)) \
	/* Dynptrs. */ \
	X(dynptr_from_mem, ALL, 0, NUMBER, (ARG_UPDATE, ARG_SIZE_OR_ZERO, NUM, ARG_NEW_DYNPTR), \
	  .sizes[3] = DYNPTR_SIZE) \
	X(ringbuf_reserve_dynptr, ALL, RUN | ACQUIRES | SPENDS, NUMBER, \
	  (ARG_MAP, NUM, NUM, ARG_NEW_DYNPTR), .map = MAP_OF_RECORDS, .sizes[3] = DYNPTR_SIZE) \
	X(ringbuf_submit_dynptr, ALL, RUN | RELEASES, NONE, (ARG_DYNPTR, NUM), \
	  .sizes[0] = DYNPTR_SIZE) \
	X(ringbuf_discard_dynptr, ALL, RUN | RELEASES, NONE, (ARG_DYNPTR, NUM), \
	  .sizes[0] = DYNPTR_SIZE) \
	X(dynptr_read, ALL, 0, NUMBER, (ARG_UPDATE, ARG_SIZE_OR_ZERO, ARG_DYNPTR, NUM, NUM), \
	  .sizes[2] = DYNPTR_SIZE) \
	X(dynptr_write, ALL, HELPER_WRITES_DYNPTR, NUMBER, (ARG_DYNPTR, NUM, IN_OR_EMPTY, NUM), \
	  .sizes[0] = DYNPTR_SIZE) \
	X(dynptr_data, ALL, 0, POINTER_OR_NULL, (ARG_DYNPTR, NUM, ARG_CONSTANT_SIZE), \
	  .gives = VALUE_SPAN, .sizes[0] = DYNPTR_SIZE) \
	/* Strings and probes. */ \
	X(strncmp, ALL, 0, NUMBER, (IN, ARG_STRING)) \
	X(strtol, ALL, 0, NUMBER, (IN, NUM, ARG_FILL), .sizes[3] = 8) \
	X(strtoul, ALL, 0, NUMBER, (IN, NUM, ARG_FILL), .sizes[3] = 8) \
	X(snprintf, ALL, SPENDS, NUMBER, \
	  (ARG_UPDATE_OR_NULL, ARG_SIZE_OR_ZERO, ARG_STRING, IN_OR_NULL), .form = FORM_FORMAT) \
	X(probe_read_kernel, ALL, RUN, NUMBER, (ARG_FILL, ARG_SIZE_OR_ZERO, ARG_PROBED), \
	  .form = FORM_PROBE, .facts_register = 4) \
	X(probe_read_kernel_str, ALL, RUN, NUMBER, (ARG_UPDATE, ARG_SIZE_OR_ZERO, ARG_PROBED), \
	  .form = FORM_PROBE_STRING, .facts_register = 4)

#define STATE_EXTERNS(X) \
	/* Iterators. */ \
	X(ITER_NUM_NEW, bpf_, iter_num_new, ALL, 0, NUMBER, (ARG_FILL, NUM, NUM), \
	  .form = FORM_START_COUNT, .sizes[0] = sizeof(struct number_iterator)) \
	X(ITER_NUM_NEXT, bpf_, iter_num_next, ALL, 0, ITEM_OR_NULL, (ARG_ITERATOR), \
	  .form = FORM_COUNT_ON, .sizes[0] = sizeof(struct number_iterator)) \
	X(ITER_NUM_DESTROY, bpf_, iter_num_destroy, ALL, 0, NONE, (ARG_FILL), \
	  .form = FORM_END_COUNT, .sizes[0] = sizeof(struct number_iterator)) \
	/* Dynptrs. Making one of the packet stands for all that is read through it. */ \
	X(DYNPTR_FROM_SKB, bpf_, dynptr_from_skb, SKB, READS, NUMBER, (CTX, NUM, ARG_NEW_DYNPTR), \
	  .sizes[2] = DYNPTR_SIZE) \
	X(DYNPTR_FROM_XDP, bpf_, dynptr_from_xdp, XDP, READS, NUMBER, (CTX, NUM, ARG_NEW_DYNPTR), \
	  .sizes[2] = DYNPTR_SIZE) \
	X(DYNPTR_SLICE, bpf_, dynptr_slice, ALL, 0, POINTER_OR_NULL, \
	  (ARG_DYNPTR, NUM, ARG_IGNORED, ARG_CONSTANT_SIZE), .gives = VALUE_VIEW, \
	  .sizes[0] = DYNPTR_SIZE) \
	X(DYNPTR_SLICE_RDWR, bpf_, dynptr_slice_rdwr, ALL, HELPER_WRITES_DYNPTR, POINTER_OR_NULL, \
	  (ARG_DYNPTR, NUM, ARG_IGNORED, ARG_CONSTANT_SIZE), .gives = VALUE_SPAN, \
	  .sizes[0] = DYNPTR_SIZE) \
	X(DYNPTR_ADJUST, bpf_, dynptr_adjust, ALL, 0, NUMBER, (ARG_DYNPTR, NUM, NUM), \
	  .sizes[0] = DYNPTR_SIZE) \
	X(DYNPTR_CLONE, bpf_, dynptr_clone, ALL, 0, NUMBER, (ARG_DYNPTR, ARG_NEW_DYNPTR), \
	  .sizes[0] = DYNPTR_SIZE, .sizes[1] = DYNPTR_SIZE) \
	X(DYNPTR_SIZE, bpf_, dynptr_size, ALL, 0, NUMBER, (ARG_DYNPTR), .sizes[0] = DYNPTR_SIZE) \
	X(DYNPTR_IS_NULL, bpf_, dynptr_is_null, ALL, 0, NUMBER, (ARG_DYNPTR), .limit = 2, \
	  .sizes[0] = DYNPTR_SIZE) \
	X(DYNPTR_IS_RDONLY, bpf_, dynptr_is_rdonly, ALL, 0, NUMBER, (ARG_DYNPTR), .limit = 2, \
	  .sizes[0] = DYNPTR_SIZE) \
	/* Sets of strings. */ \
	X(STRINGS_FIND, kelp_, strings_find, EVERY, SPENDS | HELPER_PAYS_FOR_BUFFERS, VALUE_OR_NULL, \
	  (ARG_MAP, ARG_UPDATE, IN_OR_EMPTY), .map = MAP_OF_STRINGS, .sizes[1] = SEARCH_SIZE) \
	X(STRINGS_FIND_IN_BYTES, kelp_, strings_find_in_bytes, EVERY, SPENDS | HEAP, VALUE_OR_NULL, \
	  (ARG_MAP, ARG_UPDATE, ARG_BYTES, NUM, NUM), .map = MAP_OF_STRINGS, \
	  .sizes[1] = SEARCH_SIZE)

/* Nothing interrupts a run, and nothing that it sees is freed meanwhile. */
#define IDLE_EXTERNS(X) \
	X(RCU_READ_LOCK, bpf_, rcu_read_lock, ALL, 0, NONE, (ARG_NONE), .form = FORM_ZERO) \
	X(RCU_READ_UNLOCK, bpf_, rcu_read_unlock, ALL, 0, NONE, (ARG_NONE), .form = FORM_ZERO) \
	X(PREEMPT_DISABLE, bpf_, preempt_disable, ALL, 0, NONE, (ARG_NONE), .form = FORM_ZERO) \
	X(PREEMPT_ENABLE, bpf_, preempt_enable, ALL, 0, NONE, (ARG_NONE), .form = FORM_ZERO)
/* clang-format on */
