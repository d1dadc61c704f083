/* What test programs need to call helpers and define maps with the kernel's header alone. */
#pragma once

#include <linux/bpf.h>

#define SEC(name) __attribute__((section(name), used))
#define INLINE static inline __attribute__((always_inline))

/* Calls go by number, so that no prototype narrows an argument on its way. */
typedef __s64 any_helper(__u64, __u64, __u64, __u64, __u64);
#define CALL_WITH(id, a, b, c, d, e, ...) \
	((any_helper *)(id))((__u64)(a), (__u64)(b), (__u64)(c), (__u64)(d), (__u64)(e))
#define CALL(name, ...) CALL_WITH(BPF_FUNC_##name, __VA_ARGS__, 0, 0, 0, 0)

#define MAP(name, kind, keys, values, entries, flags) \
	struct {                                      \
		int (*type)[BPF_MAP_TYPE_##kind];     \
		int (*key_size)[keys];                \
		int (*value_size)[values];            \
		int (*max_entries)[entries];          \
		int (*map_flags)[flags];              \
	} name SEC(".maps")

char LICENSE[] SEC("license") = "Dual MIT/GPL";
