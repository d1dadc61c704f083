/* One use of a map a packet, with the key that the packet carries. */
#include "../../examples/packet.h"
#include "lookups.h"

struct prefix {
	__u32 length;
	__be32 address;
};

struct tally {
	__u32 packets, tag;
};

#define TABLE(name, kind, flags, key_type, value_type) \
	struct {                                       \
		__uint(type, BPF_MAP_TYPE_##kind);     \
		__uint(map_flags, flags);              \
		__uint(max_entries, 1);                \
		__type(key, key_type);                 \
		__type(value, value_type);             \
	} name SEC(".maps")

TABLE(hash_table, HASH, 0, struct lookup_key, struct tally);
TABLE(lru_table, LRU_HASH, 0, struct lookup_key, struct tally);
TABLE(lpm_table, LPM_TRIE, BPF_F_NO_PREALLOC, struct prefix, __u32);

static __always_inline const struct lookup_frame *frame_of(const struct xdp_md *ctx)
{
	struct cursor cursor = packet_start(ctx);

	return take(&cursor, sizeof(struct lookup_frame));
}

/* The verdict is the stored tag, which does not depend on which keys an LRU map evicts. */
static __always_inline int count(void *table, const struct lookup_frame *frame)
{
	struct lookup_key key;
	struct tally *known, fresh;

	if (!frame)
		return XDP_ABORTED;
	key = frame->key;
	known = bpf_map_lookup_elem(table, &key);
	if (known) {
		known->packets++;
		return (int)known->tag;
	}
	fresh = (struct tally){ 1, key.words[1] };
	return bpf_map_update_elem(table, &key, &fresh, BPF_ANY) ? XDP_ABORTED : (int)fresh.tag;
}

SEC("xdp")
int hash(struct xdp_md *ctx)
{
	return count(&hash_table, frame_of(ctx));
}

SEC("xdp")
int lru(struct xdp_md *ctx)
{
	return count(&lru_table, frame_of(ctx));
}

SEC("xdp")
int lpm(struct xdp_md *ctx)
{
	const struct lookup_frame *frame = frame_of(ctx);
	const __u32 *value;

	if (!frame)
		return XDP_ABORTED;
	value = bpf_map_lookup_elem(&lpm_table, &(struct prefix){ 32, frame->key.words[0] });
	return value ? (int)*value : XDP_PASS;
}
