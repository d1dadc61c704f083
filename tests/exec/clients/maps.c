/* The commands on maps and pins, at their edges. */
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "tests/exec/clients/transcript.h"

static int create(enum bpf_map_type kind, __u32 key_size, __u32 value_size, __u32 entries,
		  __u32 flags)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = flags);

	return bpf_map_create(kind, "tried", key_size, value_size, entries, &options);
}

static void tell_value(const char *what, int fd, const void *key)
{
	__u32 value = 0;

	tell(what, bpf_map_lookup_elem(fd, key, &value) ?: (int)value);
}

static __u32 id_of(int fd)
{
	struct bpf_map_info info = { 0 };

	bpf_obj_get_info_by_fd(fd, &info, U32(sizeof(info)));
	return info.id;
}

static void shapes(void)
{
	tell_fd("no entries", create(BPF_MAP_TYPE_HASH, 4, 4, 0, 0));
	tell_fd("an array's long key", create(BPF_MAP_TYPE_ARRAY, 8, 4, 1, 0));
	tell_fd("a preallocated trie", create(BPF_MAP_TYPE_LPM_TRIE, 8, 4, 1, 0));
	tell_fd("an uneven ring", create(BPF_MAP_TYPE_RINGBUF, 0, 0, 5000, 0));
	tell_fd("no kind", create(1000, 4, 4, 1, 0));
	tell_fd("no inner map", create(BPF_MAP_TYPE_ARRAY_OF_MAPS, 4, 4, 1, 0));
	tell_fd("a bad name", bpf_map_create(BPF_MAP_TYPE_HASH, "a b", 4, 4, 1, NULL));
	tell_value("no descriptor", 999, U32(0));
	tell_value("another file's", STDOUT_FILENO, U32(0));
}

static void hashes(void)
{
	const int fd = create(BPF_MAP_TYPE_HASH, 4, 4, 2, 0);
	__u32 key, other, value;

	tell("first of none", bpf_map_get_next_key(fd, NULL, &key));
	tell("change none", bpf_map_update_elem(fd, U32(1), U32(10), BPF_EXIST));
	tell("add", bpf_map_update_elem(fd, U32(1), U32(10), BPF_NOEXIST));
	tell("add again", bpf_map_update_elem(fd, U32(1), U32(10), BPF_NOEXIST));
	tell("no lock", bpf_map_update_elem(fd, U32(1), U32(10), BPF_F_LOCK));
	tell("no key", bpf_map_update_elem(fd, NULL, U32(10), 0));
	bpf_map_update_elem(fd, U32(2), U32(20), 0);
	tell("full", bpf_map_update_elem(fd, U32(3), U32(30), 0));
	bpf_map_get_next_key(fd, NULL, &key);
	bpf_map_get_next_key(fd, U32(7), &other);
	tell("after a missing key comes the first", key == other);
	bpf_map_get_next_key(fd, &key, &other);
	bpf_map_get_next_key(fd, &key, &other);
	tell("both keys", (int)(key + other));
	tell("after the last", bpf_map_get_next_key(fd, &other, &key));
	tell("take", bpf_map_lookup_and_delete_elem(fd, U32(2), &value) ?: (int)value);
	tell("delete it", bpf_map_delete_elem(fd, U32(2)));
	tell("freeze", bpf_map_freeze(fd));
	tell("frozen", bpf_map_delete_elem(fd, U32(1)));
	tell_value("still there", fd, U32(1));
}

static void tries(void)
{
	static const struct {
		__u32 bits;
		__u8 address[4];
	} prefixes[] = { { 8, { 10 } },	    { 24, { 192, 168, 1 } }, { 0 },
			 { 16, { 10, 1 } }, { 9, { 10, 128 } },	     { 32, { 10, 1, 2, 3 } } };
	const int fd = create(BPF_MAP_TYPE_LPM_TRIE, 8, 4, 6, BPF_F_NO_PREALLOC);
	__u8 key[8];

	for (__u32 i = 0; i < ARRAY_SIZE(prefixes); i++)
		bpf_map_update_elem(fd, &prefixes[i], &i, 0);
	tell("full trie", bpf_map_update_elem(fd, "\x08\0\0\0\x0b\0\0\0", U32(9), 0));
	tell_value("longest", fd, "\x20\0\0\0\x0a\x01\x09\x09");
	for (int round = 0; round < 2; round++) {
		for (void *last = NULL; !bpf_map_get_next_key(fd, last, key); last = key)
			tell_bytes("prefix", key, sizeof(key));
		tell("delete", bpf_map_delete_elem(fd, &prefixes[3]));
	}
}

static void queues_and_filters(void)
{
	const int queue = create(BPF_MAP_TYPE_QUEUE, 0, 4, 2, 0);
	const int filter = create(BPF_MAP_TYPE_BLOOM_FILTER, 0, 4, 100, 0);
	__u32 value;

	for (__u32 i = 1; i <= 3; i++)
		tell("push", bpf_map_update_elem(queue, NULL, &i, 0));
	tell("push out", bpf_map_update_elem(queue, NULL, U32(4), BPF_EXIST));
	tell_value("peek", queue, NULL);
	for (int i = 0; i < 3; i++)
		tell("pop", bpf_map_lookup_and_delete_elem(queue, NULL, &value) ?: (int)value);
	tell("a queue's keys", bpf_map_get_next_key(queue, NULL, &value));
	tell("not a member", bpf_map_lookup_elem(filter, NULL, U32(5)));
	bpf_map_update_elem(filter, NULL, U32(5), 0);
	tell("a member", bpf_map_lookup_elem(filter, NULL, U32(5)));
}

/* A hash's order is its own, so only sums are shown. */
static void read_in_batches(int fd, __u32 each, int deletes)
{
	__u32 keys[64], values[64], token, count, total = 0, sum = 0;
	int err = 0;

	for (void *in = NULL; !err; in = &token) {
		count = each;
		err = (deletes ? bpf_map_lookup_and_delete_batch :
				 bpf_map_lookup_batch)(fd, in, &token, keys, values, &count, NULL);
		for (__u32 i = 0; (!err || err == -ENOENT) && i < count; i++, total++)
			sum += keys[i] * values[i];
	}
	printf("%u elements make %u, ", total, sum);
	tell("and then", err);
}

static void batches(void)
{
	const int hash = create(BPF_MAP_TYPE_HASH, 4, 4, 40, 0);
	const int array = create(BPF_MAP_TYPE_ARRAY, 4, 4, 32, 0);
	__u32 numbers[50], count = 50;

	for (__u32 i = 0; i < count; i++)
		numbers[i] = i;
	tell("overfill", bpf_map_update_batch(hash, numbers, numbers, &count, NULL));
	tell("stored", (int)count);
	tell("past the end", bpf_map_update_batch(array, numbers, numbers, &count, NULL));
	tell("stored", (int)count);
	read_in_batches(array, 16, 0);
	read_in_batches(array, 16, 1);
	read_in_batches(hash, 16, 0);
	count = 10;
	tell("delete past the last", bpf_map_delete_batch(hash, numbers + 35, &count, NULL));
	tell("deleted", (int)count);
	read_in_batches(hash, 16, 1);
	read_in_batches(hash, 16, 0);
}

static void per_cpu_values(void)
{
	const size_t cpus = (size_t)libbpf_num_possible_cpus();
	const int fd = create(BPF_MAP_TYPE_PERCPU_HASH, 4, 3, 4, 0);
	__u64 *values = calloc(2 * cpus, sizeof(*values));

	for (size_t i = 0; i < cpus; i++)
		values[i] = 0x30201 + i;
	bpf_map_update_elem(fd, U32(1), values, 0);
	bpf_map_lookup_elem(fd, U32(1), values + cpus);
	tell("per CPU", memcmp(values, values + cpus, cpus * sizeof(*values)));
	free(values);
}

static void nesting(void)
{
	const int inner = create(BPF_MAP_TYPE_ARRAY, 4, 4, 1, 0);
	LIBBPF_OPTS(bpf_map_create_opts, options, .inner_map_fd = (__u32)inner);
	const int outer = bpf_map_create(BPF_MAP_TYPE_HASH_OF_MAPS, "outer", 4, 4, 4, &options);
	const __u32 id = id_of(inner);
	__u32 value;

	tell("another shape",
	     bpf_map_update_elem(outer, U32(1), U32(create(BPF_MAP_TYPE_ARRAY, 4, 8, 1, 0)), 0));
	bpf_map_update_elem(inner, U32(0), U32(77), 0);
	tell("nest", bpf_map_update_elem(outer, U32(1), &inner, 0));
	close(inner);
	bpf_map_lookup_elem(outer, U32(1), &value);
	tell("its id", value == id);
	tell_value("kept by its slot", bpf_map_get_fd_by_id(id), U32(0));
}

static void mappings(void)
{
	const size_t page = (size_t)getpagesize();
	const int fd = create(BPF_MAP_TYPE_ARRAY, 4, 4, 8, BPF_F_MMAPABLE),
		  both = PROT_READ | PROT_WRITE;
	__u32 *words = mmap(NULL, page, both, MAP_SHARED, fd, 0);
	const __u32 id = id_of(fd);

	words[2] = 5;
	tell_value("written in place", fd, U32(1));
	bpf_map_update_elem(fd, U32(2), U32(6), 0);
	tell("read in place", (int)words[4]);
	read_in_batches(fd, 16, 0);
	tell_errno("too much", mmap(NULL, 2 * page, both, MAP_SHARED, fd, 0) == MAP_FAILED);
	tell_errno("a plain array", mmap(NULL, page, both, MAP_SHARED,
					 create(BPF_MAP_TYPE_ARRAY, 4, 4, 8, 0), 0) == MAP_FAILED);
	close(fd);
	close(tell_fd("kept by its mapping", bpf_map_get_fd_by_id(id)));
	munmap(words, page);
	tell_fd("gone with it", bpf_map_get_fd_by_id(id));
}

static void pins(void)
{
	LIBBPF_OPTS(bpf_obj_get_opts, read_only, .file_flags = BPF_F_RDONLY);
	int fd = create(BPF_MAP_TYPE_ARRAY, 4, 4, 1, 0);
	struct statfs system;

	tell_errno("statfs", statfs("/sys/fs/bpf", &system));
	tell("is bpffs", system.f_type == BPF_FS_MAGIC);
	tell("no folder", bpf_obj_pin(fd, "/sys/fs/bpf/folder/map"));
	tell_errno("mkdir", mkdir("/sys/fs/bpf/folder", 0700));
	tell("a dot", bpf_obj_pin(fd, "/sys/fs/bpf/folder/a.b"));
	tell("elsewhere", bpf_obj_pin(fd, "/tmp/no_such_pin"));
	tell("pin", bpf_obj_pin(fd, "/sys/fs/bpf/folder/map"));
	tell("pin again", bpf_obj_pin(fd, "/sys/fs/bpf/folder/map"));
	bpf_map_update_elem(fd, U32(0), U32(3), 0);
	close(fd);
	tell_errno("rename", rename("/sys/fs/bpf/folder/map", "/sys/fs/bpf/moved"));
	tell_errno("access", access("/sys/fs/bpf/folder/map", F_OK));
	tell_errno("rmdir", rmdir("/sys/fs/bpf/folder"));
	fd = tell_fd("get", bpf_obj_get_opts("/sys/fs/bpf/moved", &read_only));
	tell_value("read", fd, U32(0));
	tell("write", bpf_map_update_elem(fd, U32(0), U32(4), 0));
	close(fd);
	tell_errno("unlink", unlink("/sys/fs/bpf/moved"));
	tell_fd("unpinned", bpf_obj_get("/sys/fs/bpf/moved"));
}

/* Nearly all descriptors are held meanwhile. */
static int churn(void)
{
	int made = 0;

	for (int i = 0; i < 1000; i++) {
		const int fd = create(BPF_MAP_TYPE_ARRAY, 4, 4, 1, 0);

		made += fd >= 0;
		if (i >= 100)
			close(fd);
	}
	tell("made", made);
	return 0;
}

/* Linux lets no such mapping become writable. */
static int write_frozen(void)
{
	const int fd = create(BPF_MAP_TYPE_ARRAY, 4, 4, 1, BPF_F_MMAPABLE | BPF_F_RDONLY_PROG);
	__u32 *word = mmap(NULL, sizeof(*word), PROT_READ, MAP_SHARED, fd, 0);
	const struct bpf_insn insns[] = {
		{ BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, 0, fd },
		{ 0 },
		{ BPF_LDX | BPF_MEM | BPF_W, BPF_REG_0, BPF_REG_1, 0, 0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = (char[64]){ 0 }, .data_size_in = 64);
	int program;

	bpf_map_freeze(fd);
	mprotect(word, sizeof(*word), PROT_READ | PROT_WRITE);
	program = bpf_prog_load(BPF_PROG_TYPE_XDP, "reader", "GPL", insns, ARRAY_SIZE(insns), NULL);
	for (*word = 1; *word < 3; ++*word)
		tell("read", bpf_prog_test_run_opts(program, &run) ?: (int)run.retval);
	return 0;
}

int main(int argc, char **argv)
{
	if (argc > 1)
		return strcmp(argv[1], "churn") ? write_frozen() : churn();
	shapes();
	hashes();
	tries();
	queues_and_filters();
	batches();
	per_cpu_values();
	nesting();
	mappings();
	pins();
	return 0;
}
