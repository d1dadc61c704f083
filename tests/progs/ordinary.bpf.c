/* Safe C as people write it, with no barrier or pragma. It must verify however it is built. */
#include "kelp_prog.h"

#define PACKET(ctx)                             \
	__u8 *data = (__u8 *)(long)(ctx)->data; \
	__u8 *end = (__u8 *)(long)(ctx)->data_end

#define NOINLINE __attribute__((noinline))

enum { ETHERNET = 14, IPV4 = 20, TCP = 20, UDP = 8, PROTO_TCP = 6, PROTO_UDP = 17 };

struct record {
	char name[64];
	__u32 counts[100];
	__u8 payload[1500];
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 16);
	__type(key, __u32);
	__type(value, struct record);
} records SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 16);
	__type(key, char[32]);
	__type(value, __u32);
} names SEC(".maps");

static __always_inline struct record *find_record(__u32 key)
{
	return bpf_map_lookup_elem(&records, &key);
}

static __always_inline __u8 *tcp_header(__u8 *data, const __u8 *end)
{
	__u8 *ip = data + ETHERNET, *tcp;

	if (ip + IPV4 > end || ip[9] != PROTO_TCP)
		return 0;
	tcp = ip + (ip[0] & 15) * 4;
	return tcp + TCP > end ? 0 : tcp;
}

SEC("xdp") int tcp_options_by_pointer(struct xdp_md *ctx)
{
	PACKET(ctx);
	__u8 *tcp = tcp_header(data, end), *option, *last;

	if (!tcp)
		return XDP_PASS;
	last = tcp + (tcp[12] >> 4) * 4;
	for (option = tcp + TCP; option < last && option < end;) {
		if (option[0] == 0)
			break;
		if (option[0] == 1) {
			option++;
			continue;
		}
		if (option + 2 > end || option[1] < 2)
			break;
		if (option[0] == 2 && option + 4 <= end)
			return (option[2] << 8 | option[3]) < 536 ? XDP_DROP : XDP_PASS;
		option += option[1];
	}
	return XDP_PASS;
}

/* The options are checked against the packet once, and from then on only against their length. */
SEC("xdp") int tcp_options_by_index(struct xdp_md *ctx)
{
	PACKET(ctx);
	__u8 *tcp = tcp_header(data, end), *options;
	int length;

	if (!tcp)
		return XDP_PASS;
	options = tcp + TCP;
	length = (tcp[12] >> 4) * 4 - TCP;
	if (length <= 0 || options + length > end)
		return XDP_PASS;
	for (int i = 0; i < length;) {
		if (options[i] <= 1) {
			i++;
			continue;
		}
		if (i + 1 >= length || options[i + 1] < 2)
			break;
		if (options[i] == 3 && i + 2 < length)
			return options[i + 2] > 14 ? XDP_DROP : XDP_PASS;
		i += options[i + 1];
	}
	return XDP_PASS;
}

SEC("xdp") int tcp_options_by_limit(struct xdp_md *ctx)
{
	PACKET(ctx);
	__u8 *tcp = tcp_header(data, end), *option, *last;
	__u32 kinds = 0;

	if (!tcp)
		return XDP_PASS;
	last = tcp + (tcp[12] >> 4) * 4;
	if (last > end)
		return XDP_DROP;
	for (option = tcp + TCP; option + 1 < last; option += option[1] < 2 ? 1 : option[1])
		kinds |= 1U << (option[0] & 31);
	return kinds & 4 ? XDP_DROP : XDP_PASS;
}

SEC("xdp") int tcp_options_by_remainder(struct xdp_md *ctx)
{
	PACKET(ctx);
	__u8 *tcp = tcp_header(data, end), *option;
	int left;

	if (!tcp)
		return XDP_PASS;
	option = tcp + TCP;
	left = (tcp[12] >> 4) * 4 - TCP;
	while (left > 1 && option + 2 <= end) {
		const int size = option[0] == 1 ? 1 : option[1];

		if (size < 1 || size > left)
			break;
		if (option[0] == 8)
			return XDP_DROP;
		option += size;
		left -= size;
	}
	return XDP_PASS;
}

static __always_inline int is_host(const __u8 *p)
{
	return p[0] == 'H' && p[1] == 'o' && p[2] == 's' && p[3] == 't' && p[4] == ':' &&
	       p[5] == ' ';
}

SEC("xdp") int host_by_pointer(struct xdp_md *ctx)
{
	PACKET(ctx);
	__u8 *p = tcp_header(data, end);
	char host[32] = { 0 };

	if (!p)
		return XDP_PASS;
	for (p += (p[12] >> 4) * 4; p + 6 <= end; p++) {
		if (!is_host(p))
			continue;
		p += 6;
		for (int i = 0; i < 31 && p + i < end && p[i] != '\r'; i++)
			host[i] = (char)p[i];
		return bpf_map_lookup_elem(&names, host) ? XDP_DROP : XDP_PASS;
	}
	return XDP_PASS;
}

SEC("xdp") int host_by_index(struct xdp_md *ctx)
{
	PACKET(ctx);
	__u8 *tcp = tcp_header(data, end), *payload;
	char host[32] = { 0 };
	int found = -1;

	if (!tcp)
		return XDP_PASS;
	payload = tcp + (tcp[12] >> 4) * 4;
	for (int i = 0; i < 1400 && found < 0; i++) {
		if (payload + i + 6 > end)
			break;
		if (is_host(payload + i))
			found = i + 6;
	}
	if (found < 0)
		return XDP_PASS;
	for (unsigned i = 0; i < sizeof(host); i++) {
		if (payload + found + i + 1 > end || payload[found + i] == '\r')
			break;
		host[i] = (char)payload[found + i];
	}
	return bpf_map_lookup_elem(&names, host) ? XDP_DROP : XDP_PASS;
}

SEC("xdp") int host_by_pattern(struct xdp_md *ctx)
{
	static const char pattern[] = "Host: ";
	PACKET(ctx);
	char host[32] = { 0 };
	unsigned matched = 0, copied = 0;

	for (__u8 *p = data + 54; p < end && copied < sizeof(host); p++) {
		if (matched < sizeof(pattern) - 1)
			matched = *p == (__u8)pattern[matched] ? matched + 1 : 0;
		else if (*p == '\r')
			break;
		else
			host[copied++] = (char)*p;
	}
	return bpf_map_lookup_elem(&names, host) ? XDP_DROP : XDP_PASS;
}

SEC("xdp") int check_in_flag(struct xdp_md *ctx)
{
	PACKET(ctx);
	const int has_ip = data + ETHERNET + IPV4 <= end;
	const int has_tcp = data + ETHERNET + IPV4 + TCP <= end;
	struct record *record = find_record(ctx->rx_queue_index);

	if (record)
		record->counts[has_ip + has_tcp]++;
	if (bpf_get_prandom_u32() & 1)
		bpf_printk("ip %d tcp %d", has_ip, has_tcp);
	if (has_tcp && data[47] & 2)
		return XDP_DROP;
	return has_ip && data[23] == PROTO_UDP ? XDP_TX : XDP_PASS;
}

SEC("xdp") int check_by_protocol(struct xdp_md *ctx)
{
	PACKET(ctx);
	__u8 *l4 = data + ETHERNET + IPV4;
	struct record *record;
	__u8 protocol;

	if (l4 > end)
		return XDP_PASS;
	protocol = data[23];
	if ((protocol == PROTO_TCP && l4 + TCP > end) || (protocol == PROTO_UDP && l4 + UDP > end))
		return XDP_DROP;
	record = find_record(protocol);
	if (record)
		record->counts[0]++;
	if (protocol == PROTO_TCP)
		return l4[13] & 2 ? XDP_DROP : XDP_PASS;
	return XDP_PASS;
}

SEC("xdp") int cursors_packet_to_stack(struct xdp_md *ctx)
{
	PACKET(ctx);
	char name[32] = { 0 };
	char *to = name;

	for (__u8 *from = data; from < end && to < name + sizeof(name);)
		*to++ = (char)*from++;
	return bpf_map_lookup_elem(&names, name) ? XDP_DROP : XDP_PASS;
}

SEC("xdp") int cursors_within_packet(struct xdp_md *ctx)
{
	PACKET(ctx);
	__u8 *to = data, *from = data + 4;

	while (from < end)
		*to++ ^= *from++;
	return XDP_TX;
}

SEC("xdp") int cursors_from_both_ends(struct xdp_md *ctx)
{
	PACKET(ctx);

	if (data + 2 > end)
		return XDP_DROP;
	for (__u8 *low = data, *high = end - 1; low < high; low++, high--) {
		const __u8 byte = *low;

		*low = *high;
		*high = byte;
	}
	return XDP_TX;
}

SEC("xdp") int cursors_at_two_speeds(struct xdp_md *ctx)
{
	PACKET(ctx);
	struct record *record = find_record(0);
	__u8 *to;

	if (!record)
		return XDP_PASS;
	to = record->payload;
	for (int i = 0; i < 500 && data < end; i++, data++) {
		*to++ = "0123456789abcdef"[*data >> 4];
		*to++ = "0123456789abcdef"[*data & 15];
		*to++ = ' ';
	}
	return XDP_PASS;
}

SEC("xdp") int cursor_that_lags(struct xdp_md *ctx)
{
	PACKET(ctx);
	__u8 *to = data;

	for (__u8 *from = data; from < end; from++)
		if (*from != ' ')
			*to++ = *from;
	return XDP_TX;
}

SEC("xdp") int six_nested_loops(struct xdp_md *ctx)
{
	struct record *record = find_record(ctx->rx_queue_index);

	if (!record)
		return XDP_PASS;
	/* NOLINTBEGIN(readability-function-size): the depth is the point. */
	for (int a = 0; a < 17; a++)
		for (int b = 0; b < 17; b++)
			for (int c = 0; c < 17; c++)
				for (int d = 0; d < 17; d++)
					for (int e = 0; e < 17; e++)
						for (int f = 0; f < 17; f++)
							record->counts[a + b + c + d + e + f] ^=
								bpf_get_prandom_u32();
	/* NOLINTEND(readability-function-size) */
	return XDP_PASS;
}

SEC("xdp") int countdown_from_anywhere(struct xdp_md *ctx)
{
	__u32 hash = 0;

	for (__u32 n = ctx->rx_queue_index; n; n--)
		hash = hash * 31 + (n ^ hash >> 7);
	return hash & 1 ? XDP_DROP : XDP_PASS;
}

SEC("xdp") int countdown_as_index(struct xdp_md *ctx)
{
	struct record *record = find_record(0);
	__u32 n = ctx->rx_queue_index;

	if (!record || n > 100)
		return XDP_PASS;
	while (n--)
		record->counts[n] += bpf_get_prandom_u32();
	for (int i = 99; i >= 0; i--)
		record->counts[i] ^= bpf_get_prandom_u32();
	return XDP_PASS;
}

SEC("xdp") int checksum_by_length(struct xdp_md *ctx)
{
	PACKET(ctx);
	const __u32 length = end - data;
	__u32 sum = 0, i;

	for (i = 0; i + 1 < length; i += 2)
		sum += data[i] << 8 | data[i + 1];
	if (length)
		sum += data[length - 1];
	return sum & 1 ? XDP_DROP : XDP_PASS;
}

SEC("xdp") int checksum_of_datagram(struct xdp_md *ctx)
{
	PACKET(ctx);
	__u8 *udp = data + ETHERNET;
	__u32 sum = 0, length;

	if (udp + IPV4 > end)
		return XDP_PASS;
	udp += (udp[0] & 15) * 4;
	if (udp + UDP > end)
		return XDP_PASS;
	length = udp[4] << 8 | udp[5];
	if (udp + length > end)
		return XDP_DROP;
	for (__u32 i = 0; i < length; i++)
		sum += udp[i];
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return sum == 0xffff ? XDP_PASS : XDP_DROP;
}

SEC("xdp") int room_as_difference(struct xdp_md *ctx)
{
	PACKET(ctx);
	__u8 *p = data;
	int labels = 0;

	while (end - p >= 2 && p[0]) {
		labels += p[1];
		p += p[0] + 1;
	}
	return labels & 1 ? XDP_DROP : XDP_PASS;
}

SEC("xdp") int stacked_headers(struct xdp_md *ctx)
{
	PACKET(ctx);
	__u32 offset = 12;
	__u8 next;

	while (data + offset + 2 <= end && data[offset] == 0x81)
		offset += 4;
	if (data + offset + 42 > end)
		return XDP_PASS;
	next = data[offset + 8];
	for (offset += 42; next == 0 || next == 43 || next == 60;) {
		if (data + offset + 2 > end)
			return XDP_DROP;
		next = data[offset];
		offset += (data[offset + 1] + 1) * 8;
	}
	return next == PROTO_TCP ? XDP_DROP : XDP_PASS;
}

SEC("xdp") int sort_on_stack(struct xdp_md *ctx)
{
	PACKET(ctx);
	__u8 bytes[32];

	if (data + sizeof(bytes) > end)
		return XDP_PASS;
	for (int i = 0; i < 32; i++) {
		int j = i;

		for (; j > 0 && bytes[j - 1] > data[i]; j--)
			bytes[j] = bytes[j - 1];
		bytes[j] = data[i];
	}
	return bpf_map_lookup_elem(&names, bytes) ? XDP_DROP : XDP_PASS;
}

SEC("xdp") int binary_search(struct xdp_md *ctx)
{
	const struct record *record = find_record(0);
	__u32 low = 0, high = 100;

	while (record && low < high) {
		const __u32 middle = (low + high) / 2;

		if (record->counts[middle] == ctx->ingress_ifindex)
			return XDP_DROP;
		if (record->counts[middle] < ctx->ingress_ifindex)
			low = middle + 1;
		else
			high = middle;
	}
	return XDP_PASS;
}

SEC("xdp") int copy_of_clamped_length(struct xdp_md *ctx)
{
	struct record *record = find_record(0);
	__u32 length = ctx->data_end - ctx->data;

	if (length > sizeof(record->payload))
		length = sizeof(record->payload);
	if (!record || !length)
		return XDP_PASS;
	return bpf_xdp_load_bytes(ctx, 0, record->payload, length) ? XDP_DROP : XDP_PASS;
}

SEC("xdp") int narrow_index(struct xdp_md *ctx)
{
	PACKET(ctx);
	struct record *record = find_record(0);
	__u8 length;

	if (!record || data + 1 > end)
		return XDP_PASS;
	length = data[0] - 3;
	if (length >= sizeof(record->name))
		return XDP_DROP;
	for (__u8 i = 0; i < length; i++)
		record->name[i] = (char)bpf_get_prandom_u32();
	record->name[length] = 0;
	return XDP_PASS;
}

struct cursor {
	__u8 *at, *end;
};

static NOINLINE __u8 *take(struct cursor *cursor, __u32 bytes)
{
	__u8 *start = cursor->at;

	if (start + bytes > cursor->end)
		return 0;
	cursor->at += bytes;
	return start;
}

SEC("xdp") int parser_in_functions(struct xdp_md *ctx)
{
	PACKET(ctx);
	struct cursor cursor = { data, end };
	const __u8 *ip, *tcp;

	if (!take(&cursor, ETHERNET))
		return XDP_PASS;
	ip = take(&cursor, IPV4);
	if (!ip || !take(&cursor, (ip[0] & 15) * 4))
		return XDP_PASS;
	tcp = take(&cursor, TCP);
	return tcp && tcp[13] == ip[9] ? XDP_DROP : XDP_PASS;
}

struct scan {
	struct cursor cursor;
	__u32 count, sum;
	char seen[32];
};

static long scan_byte(__u32 index, void *argument)
{
	struct scan *scan = argument;

	if (scan->cursor.at + 1 > scan->cursor.end)
		return 1;
	if (scan->count < sizeof(scan->seen))
		scan->seen[scan->count++] = (char)*scan->cursor.at;
	scan->sum += index * *scan->cursor.at++;
	return 0;
}

SEC("xdp") int loop_with_callback(struct xdp_md *ctx)
{
	PACKET(ctx);
	struct scan scan = { .cursor = { data, end } };

	bpf_loop(100000, scan_byte, &scan, 0);
	return bpf_map_lookup_elem(&names, scan.seen) || scan.sum & 1 ? XDP_DROP : XDP_PASS;
}

SEC("xdp") int header_words(struct xdp_md *ctx)
{
	PACKET(ctx);
	__u16 *words = (__u16 *)(data + ETHERNET);
	__u32 sum = 0, length;

	if (data + ETHERNET + IPV4 > end)
		return XDP_DROP;
	length = (data[ETHERNET] & 15) * 4;
	if (data + ETHERNET + length > end)
		return XDP_DROP;
	for (__u32 i = 0; i < length / 2; i++)
		sum += words[i];
	return (sum & 0xffff) + (sum >> 16) == 0xffff ? XDP_PASS : XDP_DROP;
}

SEC("xdp") int next_segment(struct xdp_md *ctx)
{
	PACKET(ctx);
	__u8 *header = data + 54;
	__u64 *segments = (__u64 *)(header + 8);

	if (header + 8 > end || (__u8 *)(segments + header[4]) > end || header[3] >= header[4])
		return XDP_DROP;
	return segments[header[3]] ? XDP_TX : XDP_PASS;
}

SEC("xdp") int bytes_that_remain(struct xdp_md *ctx)
{
	PACKET(ctx);
	__u8 *at = data + 54;

	if (at > end)
		return XDP_PASS;
	for (__u32 left = end - at; left >= 4;) {
		const __u32 type = at[1], length = at[2] << 8 | at[3];

		at += 4;
		left -= 4;
		if (length > left)
			return XDP_DROP;
		if (type == 16 && length >= 3)
			return at[2] == 'h' ? XDP_PASS : XDP_DROP;
		at += length;
		left -= length;
	}
	return XDP_PASS;
}

SEC("xdp") int signed_payload_length(struct xdp_md *ctx)
{
	PACKET(ctx);
	const int last = (int)(end - data) - 2;

	for (int i = 54; i <= last; i++)
		if (data[i] == '\r' && data[i + 1] == '\n')
			return XDP_DROP;
	return XDP_PASS;
}

SEC("tc") int append_payload(struct __sk_buff *skb)
{
	struct record *record = find_record(0);
	__u32 used, start, length;

	if (!record)
		return 0;
	used = record->counts[0];
	start = record->name[0] & 63;
	if (used >= sizeof(record->payload) || skb->len <= start)
		return 0;
	length = skb->len - start;
	if (length > sizeof(record->payload) - used)
		length = sizeof(record->payload) - used;
	bpf_skb_load_bytes(skb, start, record->payload + used, length);
	record->counts[0] = used + length;
	return 0;
}
