/* Iterators, dynptrs, strings, probes and Bloom filters, each on what its packet asks. */
#define KELP_OPAQUE
#include "kelp_prog.h"

#include "opaque.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct answer);
} answers SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 20);
} ring SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_BLOOM_FILTER);
	__uint(max_entries, 1000);
	__uint(map_extra, 7);
	__type(value, int);
} seen SEC(".maps");

/* Defines a program whose body has the question `q`, its answer, and `r` for the results. */
#define PROGRAM(section, context, load, name)                                                  \
	static __always_inline void name##_body(struct context *ctx, struct question *q,       \
						struct answer *answer, long long *r);          \
	SEC(section) int name(struct context *ctx)                                             \
	{                                                                                      \
		const __u32 zero = 0;                                                          \
		struct answer *answer = bpf_map_lookup_elem(&answers, &zero);                  \
		struct question q;                                                             \
                                                                                               \
		if (!answer || load(ctx, 0, &q, sizeof(q)))                                    \
			return 1;                                                              \
		__builtin_memset(answer, 0, sizeof(*answer));                                  \
		name##_body(ctx, &q, answer, answer->results);                                 \
		return 2;                                                                      \
	}                                                                                      \
	static __always_inline void name##_body(struct context *ctx __attribute__((unused)),   \
						struct question *q,                            \
						struct answer *answer __attribute__((unused)), \
						long long *r __attribute__((unused)))
#define XDP_PROGRAM(name) PROGRAM("xdp", xdp_md, bpf_xdp_load_bytes, name)

/* The compiler must not look through the mask, or the kernel might not see the bound. */
static __always_inline __u64 below_32(int number)
{
	__u64 bounded = (__u32)number;

	asm volatile("%0 &= 31" : "+r"(bounded));
	return bounded;
}

XDP_PROGRAM(count)
{
	struct bpf_iter_num numbers;
	int *item;

	r[0] = bpf_iter_num_new(&numbers, q->a, q->b);
	while ((item = bpf_iter_num_next(&numbers))) {
		r[1]++;
		r[2] += *item;
	}
	r[3] = !bpf_iter_num_next(&numbers);
	bpf_iter_num_destroy(&numbers);
}

XDP_PROGRAM(nest)
{
	int i, j;

	bpf_for(i, 0, 8) bpf_for(j, i, q->a) r[i] += j;
	bpf_repeat(q->b)
	{
		if (++r[8] == 5)
			break;
	}
}

/* Linux does not know the item's range. */
XDP_PROGRAM(unchecked_index)
{
	struct bpf_iter_num numbers;
	int *item;

	bpf_iter_num_new(&numbers, 0, (__u32)q->a % (ANSWER_BYTES + 1));
	while ((item = bpf_iter_num_next(&numbers)))
		answer->bytes[*item] = 'x';
	bpf_iter_num_destroy(&numbers);
}

XDP_PROGRAM(parse)
{
	const __u64 size = below_32(q->a - 1) + 1;
	unsigned long natural = 7;
	long integer = 7;

	r[0] = bpf_strtol(q->text, size, q->b, &integer);
	r[1] = integer;
	r[2] = bpf_strtoul(q->text, size, q->b, &natural);
	r[3] = natural;
	r[4] = bpf_strncmp(q->text, size, "123");
}

XDP_PROGRAM(format)
{
	const __u64 numbers[] = { q->b, q->c }, mixed[] = { (long)&q->c, q->b, (long)q->text };

	__builtin_memset(answer->bytes, '.', ANSWER_BYTES);
	q->text[QUESTION_TEXT - 1] = 0;
	r[0] = bpf_snprintf(answer->bytes, below_32(q->a), "%5d|%x", (__u64 *)numbers, 16);
	r[1] = bpf_snprintf(answer->bytes + 32, below_32(q->a) + 1, "%pI4 %u %s", (__u64 *)mixed,
			    24);
	r[2] = bpf_snprintf(NULL, 0, "%d", (__u64 *)numbers, 8);
	r[3] = bpf_snprintf(NULL, 0, "plain", NULL, 0);
}

XDP_PROGRAM(probe)
{
	const char *data = (const char *)(long)ctx->data;

	__builtin_memset(answer->bytes, '.', ANSWER_BYTES);
	q->text[QUESTION_TEXT - 1] = 0;
	r[0] = bpf_probe_read_kernel(&r[1], 8, q->text);
	r[2] = bpf_probe_read_kernel(&r[3], 8, data + (q->b & 255));
	r[4] = bpf_probe_read_kernel(&r[5], 8, &r[1]);
	r[6] = bpf_probe_read_kernel_str(answer->bytes, below_32(q->a), q->text);
	r[8] = 1;
	r[7] = bpf_probe_read_kernel(&r[8], 8, (void *)(long)(__u32)q->c);
}

/* Narrows a clone to bytes a..b, and uses d bytes at c of that. A '-' withholds the buffer. */
static __always_inline void exercise(struct bpf_dynptr *whole, struct question *q,
				     struct answer *answer, long long *r)
{
	struct bpf_dynptr part;
	__u32 spare, *word;

	r[1] = bpf_dynptr_clone(whole, &part);
	r[2] = bpf_dynptr_adjust(&part, q->a, q->b);
	r[3] = (int)bpf_dynptr_size(&part);
	r[4] = (int)bpf_dynptr_size(whole);
	/* The kernel leaves what it likes above the byte of a bool. */
	r[5] = below_32(bpf_dynptr_is_null(&part)) + 2 * below_32(bpf_dynptr_is_rdonly(&part));
	r[6] = bpf_dynptr_write(&part, q->c, q->text, below_32(q->d), 0);
	r[7] = bpf_dynptr_read(answer->bytes, below_32(q->d), &part, q->c + 1, 0);
	r[8] = bpf_dynptr_read(answer->bytes, 1, &part, 0, 1) +
	       256 * bpf_dynptr_write(&part, 0, q->text, 1, 4);
	word = bpf_dynptr_slice(&part, q->c, q->text[1] == '-' ? NULL : &spare, sizeof(spare));
	r[9] = word ? *word : -1LL;
}

XDP_PROGRAM(of_memory)
{
	struct bpf_dynptr whole;
	__u8 *byte;

	r[0] = bpf_dynptr_from_mem(answer->bytes + 32, 32, q->text[0] == '!', &whole);
	exercise(&whole, q, answer, r);
	byte = bpf_dynptr_data(&whole, q->c, 1);
	r[10] = byte ? ++*byte : -1;
}

/* The kernel's records are not cleared. */
XDP_PROGRAM(of_ring)
{
	struct bpf_dynptr whole;

	r[0] = bpf_ringbuf_reserve_dynptr(&ring, q->text[0] == '?' ? 1 << 24 : 32,
					  q->text[0] == '!', &whole);
	bpf_dynptr_write(&whole, 0, answer->bytes, 32, 0);
	exercise(&whole, q, answer, r);
	if (q->d & 1)
		bpf_ringbuf_submit_dynptr(&whole, 0);
	else
		bpf_ringbuf_discard_dynptr(&whole, 0);
}

XDP_PROGRAM(of_xdp)
{
	struct bpf_dynptr whole;

	r[0] = bpf_dynptr_from_xdp(ctx, q->text[0] == '!', &whole);
	if (q->text[0] == '?')
		bpf_xdp_adjust_tail(ctx, -40);
	exercise(&whole, q, answer, r);
}

PROGRAM("tc", __sk_buff, bpf_skb_load_bytes, of_skb)
{
	struct bpf_dynptr whole;

	r[0] = bpf_dynptr_from_skb(ctx, q->text[0] == '!', &whole);
	if (q->text[0] == '?')
		bpf_skb_change_tail(ctx, 24, 0);
	exercise(&whole, q, answer, r);
}

/* The store must be seen by a load through another pointer. */
XDP_PROGRAM(through_slice)
{
	const __u8 *data = (void *)(long)ctx->data;
	struct bpf_dynptr whole;
	__u8 spare, *byte;

	if (data + 1 > (__u8 *)(long)ctx->data_end)
		return;
	r[0] = *data;
	bpf_dynptr_from_xdp(ctx, 0, &whole);
	byte = bpf_dynptr_slice_rdwr(&whole, q->a, &spare, 1);
	if (!byte)
		return;
	*byte = 9;
	r[1] = *data;
	r[2] = byte == &spare;
}

XDP_PROGRAM(bloom)
{
	bpf_rcu_read_lock();
	r[0] = bpf_map_peek_elem(&seen, &q->a);
	r[1] = bpf_map_push_elem(&seen, &q->a, q->b);
	r[2] = bpf_map_peek_elem(&seen, &q->a);
	r[3] = q->a;
	bpf_rcu_read_unlock();
}
