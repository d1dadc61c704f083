/* Searches the pieces of one text, and finds every match. */
#include <kelp_prog.h>

#include "strings.h"

#define STRING_SET(name, flags)                      \
	struct {                                     \
		__uint(type, KELP_MAP_TYPE_STRINGS); \
		__uint(max_entries, 100000);         \
		__uint(map_flags, flags);            \
		__type(key, struct kelp_string);     \
		__type(value, __u32);                \
	} name SEC(".maps")

STRING_SET(exact, 0);
STRING_SET(any_case, KELP_F_NO_CASE);

struct {
	__uint(type, KELP_MAP_TYPE_STRINGS);
	__uint(max_entries, 8);
	__type(
		key, struct {
			__u8 length;
			char text[3];
		});
	__type(value, __u32);
} tiny SEC(".maps");

static struct kelp_search search;
static __u8 copy[MOST_PIECE];

SEC("xdp")
int find_all(struct xdp_md *ctx)
{
	const __u8 *const data_end = (void *)(long)ctx->data_end;
	const struct piece_header *header = (void *)(long)ctx->data;
	const __u8 *const piece = (void *)(header + 1);
	struct kelp_bytes *bytes;
	__u32 verdict = 0;
	__u64 size;
	void *set;

	if (piece > data_end)
		return -1;
	size = data_end - piece;
	bytes = kelp_new_bytes(size);
	if (size > MOST_PIECE || !bytes || bpf_xdp_load_bytes(ctx, sizeof(*header), copy, size))
		return -1;
	kelp_bytes_write(bytes, 0, copy, size);
	set = header->ignores_case ? (void *)&any_case : (void *)&exact;
	if (header->follows_gap)
		kelp_search_reset(&search);
	for (__u64 at = 0; at <= size;) {
		const __u32 *value;

		if (header->place == PIECE_IN_PACKET)
			value = kelp_strings_find(set, &search, piece + at, size - at);
		else if (header->place == PIECE_IN_MAP)
			value = kelp_strings_find(set, &search, copy + at, size - at);
		else
			value = kelp_strings_find_in_bytes(set, &search, bytes, at, -1);
		at += search.end;
		if (!value)
			return at == size && !search.length ? verdict : -1;
		verdict = FOLD_MATCH(verdict, at, search.length, *value);
	}
	return -1;
}

/* The search is on the stack, and so is the text. */
SEC("tc")
int first_of_eight(struct __sk_buff *skb)
{
	struct kelp_search fresh = { 0 };
	const __u32 *value;
	char text[8];

	if (bpf_skb_load_bytes(skb, 14, text, sizeof(text)))
		return -1;
	value = kelp_strings_find(&tiny, &fresh, text, sizeof(text));
	return value ? *value : 0;
}

struct watcher {
	struct kelp_search search;
};

/* Drops a flow once the last bytes of its packets have spelt a string. */
SEC("kelp/flow")
int spell(struct xdp_md *ctx)
{
	struct watcher *watcher = kelp_new(struct watcher);

	for (; ctx && watcher; ctx = kelp_next(XDP_PASS)) {
		char last;

		if (!bpf_xdp_load_bytes(ctx, bpf_xdp_get_buff_len(ctx) - 1, &last, 1) &&
		    kelp_strings_find(&exact, &watcher->search, &last, 1))
			break;
	}
	return XDP_DROP;
}
