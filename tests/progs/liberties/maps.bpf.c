/* Liberties with maps, and those of an object with no licence. */
#include "cases.h"

#define TRIE(name, flags)                            \
	struct {                                     \
		__uint(type, BPF_MAP_TYPE_LPM_TRIE); \
		__uint(max_entries, 1);              \
		__uint(map_flags, flags);            \
		__type(key, __u64);                  \
		__type(value, __u32);                \
	} name SEC(".maps")

TRIE(plain_trie, 0);
TRIE(flagged_trie, BPF_F_NO_PREALLOC);

CASE(map_definition, trie_without_flag)
{
	__u64 key = 0;

	return !bpf_map_lookup_elem(takes ? (void *)&plain_trie : &flagged_trie, &key);
}

MAP(too_wide, PERCPU_ARRAY, __u32, __u8[32769]);
MAP(widest, PERCPU_ARRAY, __u32, __u8[32768]);

CASE(map_definition, per_cpu_value)
{
	return !look_up(takes ? (void *)&too_wide : &widest);
}

MAP(huge_hash, HASH, __u32, __u8[4 << 20]);
MAP(large_hash, HASH, __u32, __u8[1 << 16]);

CASE(map_definition, hash_element)
{
	return !look_up(takes ? (void *)&huge_hash : &large_hash);
}

struct {
	__uint(type, KELP_MAP_TYPE_STRINGS);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} strings SEC(".maps");

CASE(map_definition, set_of_strings)
{
	return !look_up(takes ? (void *)&strings : &large_hash);
}

struct locked {
	struct bpf_spin_lock lock;
};

MAP(locks, ARRAY, __u32, struct locked);
MAP(per_cpu_locks, PERCPU_ARRAY, __u32, struct locked);
MAP(recent_locks, LRU_HASH, __u32, struct locked);

CASE_IN("socket", __sk_buff, map_definition, lock_in_socket_filter)
{
	return !look_up(takes ? (void *)&locks : &widest);
}

CASE(map_definition, lock_in_per_cpu_map)
{
	return !look_up(takes ? (void *)&per_cpu_locks : &locks);
}

CASE(map_definition, lock_in_lru_map)
{
	return !look_up(takes ? (void *)&recent_locks : &locks);
}

#define EIGHT(X, name) \
	X(name##0) X(name##1) X(name##2) X(name##3) X(name##4) X(name##5) X(name##6) X(name##7)
#define SIXTY_FOUR(X) \
	EIGHT(X, a)   \
	EIGHT(X, b) EIGHT(X, c) EIGHT(X, d) EIGHT(X, e) EIGHT(X, f) EIGHT(X, g) EIGHT(X, h)
#define DEFINE(name) MAP(name, ARRAY, __u32, __u32);
#define USE(name) look_up(&(name));

SIXTY_FOUR(DEFINE)

CASE(too_many, maps)
{
	SIXTY_FOUR(USE)
	return takes && look_up(&locks);
}

CASE(licence, of_helper)
{
	__u8 byte;

	return (takes ? bpf_probe_read_kernel(&byte, 1, NULL) : any_number()) & 1;
}

CASE(licence, of_kernel_function)
{
	if (takes) {
		bpf_rcu_read_lock();
		bpf_rcu_read_unlock();
	}
	return 0;
}
