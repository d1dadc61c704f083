/* Programs on the heap. Each takes a size from its packet, and returns what its test expects. */
#include "kelp_prog.h"

#define PROGRAM(name)                                         \
	static __always_inline __u64 name##_body(__u64 size); \
	SEC("raw") __u64 name(const __u64 *data, __u64 len)   \
	{                                                     \
		return len < 8 ? 0 : name##_body(*data);      \
	}                                                     \
	static __always_inline __u64 name##_body(__u64 size __attribute__((unused)))

#define FAILED ((__u64) - 1)

struct node {
	struct node *left, *right;
	kelp_value any;
	__u64 n;
};

struct record {
	__u64 hits;
	struct node *node;
	kelp_value any;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__type(key, __u32);
	__type(value, struct record);
} records SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 128);
	__type(key, __u32);
	__type(value, kelp_value);
} cells SEC(".maps");

kelp_value root;
struct node *head;
struct node *buckets[64];

static __always_inline void make_garbage(void)
{
	struct node *garbage = kelp_new(struct node);

	if (garbage)
		garbage->n = FAILED;
}

static __noinline struct node *cons(__u64 n, struct node *next)
{
	struct node *node = kelp_new(struct node);

	if (node) {
		node->n = n;
		node->right = next;
	}
	return node;
}

static __always_inline __u64 sum_list(const struct node *node)
{
	__u64 sum = 0;

	for (; node; node = node->right)
		sum += node->n;
	return sum;
}

PROGRAM(contract)
{
	struct node *p = kelp_new(struct node);

	if (!p || p->left || p->any || p->n)
		return FAILED;
	root = kelp_ref(p);
	make_garbage();
	p = kelp_as(struct node, root);
	if (!p || kelp_as(struct record, root) || kelp_as(struct node, kelp_int(4)))
		return FAILED;
	p->any = kelp_add(kelp_int(size), kelp_int(2));
	return kelp_is_int(p->any) && !kelp_is_int(root) ? kelp_to_int(p->any) : FAILED;
}

/* Adds 1..size to the list, and sums it all. */
PROGRAM(push)
{
	for (__u64 i = 1; i <= size; i++) {
		struct node *node = cons(i, head);

		if (!node)
			return FAILED;
		head = node;
	}
	return sum_list(head);
}

/* The tail is old by the time that it gets its successor. */
PROGRAM(append)
{
	struct node *first = cons(0, NULL), *last = first;

	for (__u64 i = 1; last && i <= size; i++) {
		struct node *node = cons(i, NULL);

		last->right = node;
		last = node;
		make_garbage();
	}
	return sum_list(first);
}

/* The link is a global on one path, and inside an object on the others. */
PROGRAM(search_tree)
{
	__u64 distinct = 0;

	for (__u64 i = 0; i < size; i++) {
		const __u64 key = (i * 0x9e3779b97f4a7c15 >> 32) % 97;
		struct node **link = &head;

		while (*link && (*link)->n != key)
			link = key < (*link)->n ? &(*link)->left : &(*link)->right;
		if (!*link) {
			*link = cons(key, NULL);
			distinct++;
		}
	}
	return distinct;
}

PROGRAM(chains)
{
	__u64 sum = 0;

	for (__u64 i = 1; i <= size; i++)
		buckets[i % 64] = cons(i, buckets[i % 64]);
	for (__u32 i = 0; i < 64; i++)
		sum += sum_list(buckets[i]);
	return sum;
}

PROGRAM(in_maps)
{
	__u64 sum = 0;

	for (__u32 i = 1; i <= size; i++) {
		const __u32 key = i;
		const struct record record = { .hits = i, .node = cons(i, NULL) };
		kelp_value *cell = bpf_map_lookup_elem(&cells, &key);

		bpf_map_update_elem(&records, &key, &record, BPF_ANY);
		if (cell)
			*cell = kelp_ref(cons(i, NULL));
	}
	make_garbage();
	for (__u32 i = 1; i <= size; i++) {
		const __u32 key = i;
		const struct record *record = bpf_map_lookup_elem(&records, &key);
		const kelp_value *cell = bpf_map_lookup_elem(&cells, &key);

		if (!record || !cell)
			return FAILED;
		sum += sum_list(record->node) + sum_list(kelp_as(struct node, *cell));
	}
	return sum / 2;
}

/* Each value is read after its deletion, and then must let go of its array. */
PROGRAM(deleted)
{
	__u64 sum = 0;

	for (__u32 i = 1; i <= size; i++) {
		const __u32 key = i;
		const struct record record = { .node = cons(i, NULL) };

		bpf_map_update_elem(&records, &key, &record, BPF_ANY);
	}
	for (__u32 i = 1; i <= size; i++) {
		const __u32 key = i;
		struct record *record = bpf_map_lookup_elem(&records, &key);

		if (!record)
			return FAILED;
		record->any = kelp_ref(kelp_new_bytes(20000));
		if (!record->any)
			return FAILED;
		bpf_map_delete_elem(&records, &key);
		for (int round = 0; round < 8; round++)
			make_garbage();
		sum += sum_list(record->node);
	}
	return sum;
}

PROGRAM(arrays)
{
	struct kelp_array *array = kelp_new_array(size);
	__u64 sum = 0;

	if (!array || kelp_array_length(array) != size || kelp_array_at(array, size) ||
	    kelp_array_at(array, -1))
		return FAILED;
	for (__u64 i = 0; i < size; i++) {
		kelp_value *element = kelp_array_at(array, i);

		if (!element || *element)
			return FAILED;
		*element = i % 3 ? kelp_ref(cons(i + 1, NULL)) : kelp_int(i + 1);
	}
	for (__u64 i = 0; i < size; i++) {
		const kelp_value *element = kelp_array_at(array, i);

		if (element)
			sum += kelp_to_int(*element) + sum_list(kelp_as(struct node, *element));
	}
	return sum;
}

PROGRAM(bytes)
{
	struct kelp_bytes *first = kelp_new_bytes(4 * size), *second = kelp_new_bytes(4 * size + 1);
	__u32 word = 7;
	__u64 sum = 0;

	if (!first || !second || kelp_bytes_length(second) != 4 * size + 1 ||
	    kelp_bytes_at(first, 4 * size - 3, 4) || kelp_bytes_at(first, -2, 4) ||
	    !kelp_bytes_write(first, 4 * size - 3, &word, 4) ||
	    !kelp_bytes_read(first, -1, &word, 4) || word ||
	    !kelp_bytes_copy(second, 2, first, 0, 4 * size))
		return FAILED;
	for (__u64 i = 0; i < size; i++) {
		__u32 *at = kelp_bytes_at(first, 4 * i, 4);

		make_garbage();
		if (at)
			*at = i + 1;
	}
	kelp_bytes_copy(second, 1, first, 0, 4 * size);
	for (__u64 i = 0; i < size; i++) {
		kelp_bytes_read(second, 4 * i + 1, &word, 4);
		sum += word;
	}
	return sum;
}

struct wide {
	struct node *children[16];
	__u64 padding[40];
};

/* clang walks the members with a pointer, and keeps only that across the calls. */
PROGRAM(interior)
{
	__u64 sum = 0;

	for (__u64 round = 1; round <= size; round++) {
		struct wide *wide = kelp_new(struct wide);

		if (!wide)
			return FAILED;
#pragma nounroll
		for (struct node **child = wide->children; child < wide->children + 16; child++)
			*child = cons(round, NULL);
		for (int i = 0; i < 16; i++)
			sum += sum_list(wide->children[i]);
	}
	return sum / 16;
}

static long extend(__u32 index, struct node *holder)
{
	holder->right = cons(index + 1, holder->right);
	return 0;
}

static long extend_on_stack(__u32 index, struct node **list)
{
	*list = cons(index + 1, *list);
	return 0;
}

PROGRAM(callbacks)
{
	struct node *holder = cons(0, NULL), *list = NULL;

	if (!holder)
		return FAILED;
	bpf_loop(size, extend, holder, 0);
	bpf_loop(size, extend_on_stack, &list, 0);
	return (sum_list(holder) + sum_list(list)) / 2;
}

/* More live references than registers, through two frames. */
PROGRAM(spills)
{
	__u64 sum = 0;

	for (__u64 i = 1; i <= size; i++) {
		struct node *a = cons(i, NULL), *b = cons(i, NULL), *c = cons(i, NULL);
		struct node *d = cons(i, NULL), *e = cons(i, NULL), *f = cons(i, NULL);
		struct node *g = cons(i, NULL);

		if (!a || !b || !c || !d || !e || !f || !g)
			return FAILED;
		sum += a->n + b->n + c->n + d->n + e->n + f->n + g->n;
	}
	return sum / 7;
}

/* Returns how many nodes fit, if there is room again once they are dropped. */
PROGRAM(fill)
{
	__u64 count = 0;

	for (struct node *node; (node = cons(0, head)); count++)
		head = node;
	head = NULL;
	return cons(0, NULL) ? count : FAILED;
}

static __always_inline void put(struct kelp_array *array, __u64 index, kelp_value value)
{
	kelp_value *element = kelp_array_at(array, index);

	if (element)
		*element = value;
}

/* Leaves a ring of nodes in root, with other kinds of value along it. */
PROGRAM(ring)
{
	struct node *last = cons(1, NULL), *first = cons(2, last);
	struct kelp_array *array = kelp_new_array(4);
	struct kelp_bytes *text = kelp_new_bytes(2);
	const struct record record = { .hits = 5, .node = first };
	const __u32 key = 9;

	if (!last || !first || !array || !text)
		return FAILED;
	last->right = first;
	last->any = kelp_ref(array);
	first->any = kelp_int(-7);
	kelp_bytes_write(text, 0, "hi", 2);
	put(array, 0, kelp_ref(text));
	put(array, 1, kelp_box(KELP_DOUBLE(1.5)));
	put(array, 2, kelp_mul(kelp_int(-(1LL << 40)), kelp_int(1LL << 40)));
	root = kelp_ref(first);
	return bpf_map_update_elem(&records, &key, &record, BPF_ANY);
}

/* The standard deviation of 1..size, in thousandths. */
PROGRAM(deviation)
{
	kelp_double sum = 0, squares = 0, count = kelp_itof(size), mean;

	for (__u64 i = 1; i <= size; i++) {
		root = kelp_box(kelp_itof(i));
		sum = kelp_fadd(sum, kelp_unbox(root));
		squares = kelp_fadd(squares, kelp_fmul(kelp_unbox(root), kelp_unbox(root)));
	}
	mean = kelp_fdiv(sum, count);
	return kelp_ftoi(
		kelp_fmul(kelp_fsqrt(kelp_fsub(kelp_fdiv(squares, count), kelp_fmul(mean, mean))),
			  KELP_DOUBLE(1000)));
}
