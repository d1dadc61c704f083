#include "bytecode/abi/map_kinds.h"

#include <linux/bpf.h>

#include "base/error.h"
#include "bytecode/btf.h"
#include "kelp.h"

enum {
	MAX_VALUE_SIZE = 1 << 30,
	MAX_ELEMENTS = 1 << 30,
	MAX_BLOOM_HASHES = 15,
	MAX_STRINGS = 100000,
	SMALLEST_RING = 4096, /* a page of x86-64, on every machine */
};

enum {
	PLACEMENT = BPF_F_NUMA_NODE | BPF_F_RDONLY | BPF_F_WRONLY,
	ACCESS = PLACEMENT | BPF_F_RDONLY_PROG | BPF_F_WRONLY_PROG,
	ARRAY_FLAGS = ACCESS | BPF_F_MMAPABLE | BPF_F_INNER_MAP,
	HASH_FLAGS = ACCESS | BPF_F_NO_PREALLOC | BPF_F_ZERO_SEED,
	LRU_FLAGS = ACCESS | BPF_F_NO_COMMON_LRU | BPF_F_ZERO_SEED,
};

enum {
	KEYED = MAP_LOOKUP | MAP_UPDATE,
	PLAIN = KEYED | MAP_WALK,
	QUEUED = MAP_PUSH | MAP_POP,
	PORTS = MAP_LOOKUP | MAP_REDIRECT,
};

/* clang-format off */
#define NOTHING		{ 0, 0 }
#define WORD		{ 4, 4 }
#define ONE_OR_TWO_WORDS { 4, 8 }
#define ANY_KEY		{ 1, 1 << 16 }
#define PREFIX		{ 4 + 1, 4 + 256 }
#define STRING		{ 1 + 1, 1 + KELP_MAX_STRING }
#define ANY_VALUE	{ 1, MAX_VALUE_SIZE }

#define HAVE(id, name, storage, content, key, value, flags, traits) \
	[BPF_MAP_TYPE_##id] = { name, STORAGE_##storage, traits, CONTENT_##content, key, value, flags }
#define LACK(id, text) [BPF_MAP_TYPE_##id] = { .name = (text) }

static const struct map_kind kinds[] = {
	HAVE(ARRAY, "array", ARRAY, WRITABLE, WORD, ANY_VALUE,
	     ARRAY_FLAGS, PLAIN | MAP_TIMERS),
	HAVE(PERCPU_ARRAY, "percpu_array", ARRAY, WRITABLE, WORD, ANY_VALUE,
	     ACCESS, PLAIN | MAP_PER_CPU),
	HAVE(HASH, "hash", HASH, WRITABLE, ANY_KEY, ANY_VALUE,
	     HASH_FLAGS, PLAIN | MAP_TIMERS),
	HAVE(PERCPU_HASH, "percpu_hash", HASH, WRITABLE, ANY_KEY, ANY_VALUE,
	     HASH_FLAGS, PLAIN | MAP_PER_CPU),
	HAVE(LRU_HASH, "lru_hash", HASH, WRITABLE, ANY_KEY, ANY_VALUE,
	     LRU_FLAGS, PLAIN | MAP_EVICTS | MAP_TIMERS),
	HAVE(LRU_PERCPU_HASH, "lru_percpu_hash", HASH, WRITABLE, ANY_KEY, ANY_VALUE,
	     LRU_FLAGS, PLAIN | MAP_EVICTS | MAP_PER_CPU),
	HAVE(LPM_TRIE, "lpm_trie", TRIE, WRITABLE, PREFIX, ANY_VALUE,
	     ACCESS | BPF_F_NO_PREALLOC, KEYED),
	HAVE(ARRAY_OF_MAPS, "array_of_maps", SLOTS, MAP, WORD, WORD,
	     PLACEMENT, MAP_LOOKUP),
	HAVE(HASH_OF_MAPS, "hash_of_maps", HASH, MAP, ANY_KEY, WORD,
	     HASH_FLAGS, MAP_LOOKUP),
	HAVE(PROG_ARRAY, "prog_array", SLOTS, HIDDEN, WORD, WORD,
	     PLACEMENT, MAP_OF_PROGRAMS),
	HAVE(CGROUP_ARRAY, "cgroup_array", SLOTS, HIDDEN, WORD, WORD,
	     PLACEMENT, MAP_OF_CGROUPS),
	HAVE(QUEUE, "queue", QUEUE, HIDDEN, NOTHING, ANY_VALUE,
	     ACCESS, QUEUED),
	HAVE(STACK, "stack", QUEUE, HIDDEN, NOTHING, ANY_VALUE,
	     ACCESS, QUEUED | MAP_NEWEST_FIRST),
	HAVE(BLOOM_FILTER, "bloom_filter", BLOOM, HIDDEN, NOTHING, ANY_VALUE,
	     ACCESS | BPF_F_ZERO_SEED, MAP_PUSH | MAP_OF_MEMBERS),
	HAVE(RINGBUF, "ringbuf", RING, HIDDEN, NOTHING, NOTHING,
	     BPF_F_NUMA_NODE, MAP_OF_RECORDS),
	HAVE(PERF_EVENT_ARRAY, "perf_event_array", RING, HIDDEN, WORD, WORD,
	     PLACEMENT | BPF_F_PRESERVE_ELEMS, MAP_OF_SAMPLES),
	HAVE(DEVMAP, "devmap", SLOTS, READ_ONLY, WORD, ONE_OR_TWO_WORDS,
	     PLACEMENT, PORTS | MAP_OF_DEVICES),
	HAVE(DEVMAP_HASH, "devmap_hash", HASH, READ_ONLY, WORD, ONE_OR_TWO_WORDS,
	     PLACEMENT, PORTS | MAP_OF_DEVICES),
	HAVE(CPUMAP, "cpumap", SLOTS, HIDDEN, WORD, ONE_OR_TWO_WORDS,
	     BPF_F_NUMA_NODE, MAP_REDIRECT),
	HAVE(XSKMAP, "xskmap", SLOTS, READ_ONLY, WORD, WORD,
	     PLACEMENT, PORTS | MAP_OF_XDP_SOCKETS),
	HAVE(SOCKMAP, "sockmap", SLOTS, SOCKET, WORD, ONE_OR_TWO_WORDS,
	     PLACEMENT, KEYED | MAP_OF_SOCKETS),
	HAVE(SOCKHASH, "sockhash", HASH, SOCKET, ANY_KEY, ONE_OR_TWO_WORDS,
	     PLACEMENT, KEYED | MAP_OF_SOCKETS),
	LACK(STACK_TRACE, "stack_trace"),
	LACK(CGROUP_STORAGE, "cgroup_storage"),
	LACK(REUSEPORT_SOCKARRAY, "reuseport_sockarray"),
	LACK(PERCPU_CGROUP_STORAGE, "percpu_cgroup_storage"),
	LACK(SK_STORAGE, "sk_storage"),
	LACK(STRUCT_OPS, "struct_ops"),
	LACK(INODE_STORAGE, "inode_storage"),
	LACK(TASK_STORAGE, "task_storage"),
	LACK(USER_RINGBUF, "user_ringbuf"),
};

static const struct map_kind strings = {
	"strings", STORAGE_STRINGS, MAP_LOOKUP | MAP_OF_STRINGS, CONTENT_WRITABLE, STRING, ANY_VALUE,
	ACCESS | BPF_F_NO_PREALLOC | KELP_F_NO_CASE
};
/* clang-format on */

const struct map_kind *map_kind(u32 kind)
{
	static const struct map_kind unknown = { .name = "unknown" };

	if (kind == KELP_MAP_TYPE_STRINGS)
		return &strings;
	return kind < ARRAY_SIZE(kinds) && kinds[kind].name ? &kinds[kind] : &unknown;
}

u32 map_kind_after(u32 kind)
{
	if (kind + 1 < ARRAY_SIZE(kinds))
		return kind + 1;
	return kind < KELP_MAP_TYPE_STRINGS ? KELP_MAP_TYPE_STRINGS : 0;
}

struct map_def map_def_of_shape(const struct flat_shape *shape, const char *name)
{
	return (struct map_def){
		.name = name,
		.kind = shape->kind,
		.key_size = shape->key_size,
		.value_size = shape->value_size,
		.max_entries = shape->max_entries,
		.flags = shape->flags,
		.extra = shape->extra,
		.lock_offset = shape->lock_offset,
		.timer_offset = (u32)MAX(shape->timer_offset, 0),
		.has_timer = shape->timer_offset >= 0,
	};
}

bool map_def_is_array(const struct map_def *def)
{
	return map_kind(def->kind)->storage == STORAGE_ARRAY;
}

bool map_def_touches_timer(const struct map_def *def, s64 begin, s64 end)
{
	return def->has_timer && end > def->timer_offset &&
	       begin < (s64)(def->timer_offset + sizeof(struct bpf_timer));
}

bool map_def_is_readable(const struct map_def *def)
{
	return !(def->flags & BPF_F_WRONLY_PROG);
}

bool map_def_is_writable(const struct map_def *def)
{
	return map_kind(def->kind)->content == CONTENT_WRITABLE &&
	       !(def->flags & BPF_F_RDONLY_PROG);
}

bool is_spin_lock(const struct btf *btf, u32 id)
{
	const struct type *type = btf_resolve(btf, id);

	return type->size == sizeof(u32) && !strcmp(type->name, "bpf_spin_lock");
}

/* As in Linux, a lock counts only as a direct member of the value, or as a global. */
static s32 find_lock(const struct btf *btf, u32 value_type)
{
	const struct type *value = btf_resolve(btf, value_type);
	const bool is_section = value->kind == BTF_KIND_DATASEC;

	for (u32 i = 0; (is_section || value->kind == BTF_KIND_STRUCT) && i < value->count; i++) {
		const struct type_member *member = &value->members[i];
		const u32 type = is_section ? btf->types.at[member->type].target : member->type;

		if (is_spin_lock(btf, type) && !member->bits && member->value % 32 == 0)
			return (s32)(member->value / 8);
	}
	return -1;
}

/* A timer may lie in a structure within the value too. */
static void find_timer(const struct btf *btf, struct map_def *def, u32 id, u32 offset)
{
	enum { MOST_NODES = 1 << 16 }; /* bounds the walk */
	const struct type *type = btf_resolve(btf, id);

	if (type->kind != BTF_KIND_STRUCT || def->has_timer)
		return;
	if (type->size == sizeof(struct bpf_timer) && !strcmp(type->name, "bpf_timer")) {
		def->has_timer = true;
		def->timer_offset = offset;
	}
	for (u32 i = 0; i < type->count; i++)
		if (type->members[i].value % 64 == 0 &&
		    btf_resolve(btf, type->members[i].type)->nodes < MOST_NODES / type->count)
			find_timer(btf, def, type->members[i].type,
				   offset + (u32)(type->members[i].value / 8));
}

void map_def_find_parts(struct map_def *def, const struct btf *btf)
{
	def->lock_offset = find_lock(btf, def->value_type);
	find_timer(btf, def, def->value_type, 0);
}

void map_def_resize(struct map_def *def, u32 max_entries)
{
	def->max_entries = max_entries;
	/* No size, or too large a one, is left for map_def_check() to name. */
	if (map_kind_has(def->kind, MAP_OF_RECORDS) && max_entries && max_entries <= MAX_ELEMENTS)
		def->max_entries = BIT(log2_up(MAX(max_entries, SMALLEST_RING)));
}

static int check_size(const struct map_def *def, const char *part, u32 size,
		      struct size_range range, struct kelp_error *error)
{
	if (size >= range.min && size <= range.max)
		return 0;
	error_input(error, "map '%s' has %u-byte %s, but those of a %s take %u", def->name, size,
		    part, map_kind(def->kind)->name, range.min);
	if (range.max != range.min)
		error_append(error, " to %u", range.max);
	return -EINVAL;
}

static int check_flags(const struct map_def *def, struct kelp_error *error)
{
	const struct map_kind *kind = map_kind(def->kind);

	if (def->flags & ~kind->flags)
		return error_input(error, "map '%s' has flags %#x, which a %s cannot have",
				   def->name, def->flags & ~kind->flags, kind->name);
	if ((def->flags & BPF_F_RDONLY_PROG) && (def->flags & BPF_F_WRONLY_PROG))
		return error_input(error, "map '%s' is both read-only and write-only", def->name);
	return 0;
}

static int check_entries(const struct map_def *def, struct kelp_error *error)
{
	const u32 count = def->max_entries;
	const u32 most = map_kind_has(def->kind, MAP_OF_STRINGS) ? MAX_STRINGS : MAX_ELEMENTS;

	/* Loaders give such an array one entry for each CPU. */
	if (!count && !map_kind_has(def->kind, MAP_OF_SAMPLES))
		return error_input(error,
				   "map '%s' leaves max_entries to its loader; give it a size",
				   def->name);
	if (count > most)
		return error_limit(error, "map '%s' has %u entries; the limit is %u", def->name,
				   count, most);
	return 0;
}

static int check_timer(const struct map_def *def, struct kelp_error *error)
{
	const u64 end = def->timer_offset + sizeof(struct bpf_timer);

	if (!map_kind_has(def->kind, MAP_TIMERS))
		return error_input(error, "map '%s' has a timer, which a %s cannot have", def->name,
				   map_kind(def->kind)->name);
	if (end > def->value_size || refs_within(&def->refs, def->timer_offset, end) ||
	    (def->lock_offset >= 0 &&
	     map_def_touches_timer(def, def->lock_offset, def->lock_offset + 4LL)))
		return error_input(error, "the timer of map '%s' does not have its bytes to itself",
				   def->name);
	return 0;
}

int map_def_check(const struct map_def *def, struct kelp_error *error)
{
	const struct map_kind *kind = map_kind(def->kind);

	if (kind->storage == STORAGE_NONE)
		return error_unsupported(error, "map '%s' is of kind %u (%s), which kelp lacks",
					 def->name, def->kind, kind->name);
	if (check_size(def, "keys", def->key_size, kind->key_size, error) ||
	    check_size(def, "values", def->value_size, kind->value_size, error) ||
	    check_flags(def, error))
		return -EINVAL;
	if (def->lock_offset >= 0 &&
	    def->lock_offset + sizeof(struct bpf_spin_lock) > def->value_size)
		return error_input(error, "map '%s' has a lock outside its values", def->name);
	if (def->has_timer && check_timer(def, error))
		return -EINVAL;
	if (def->extra > (map_kind_has(def->kind, MAP_OF_MEMBERS) ? MAX_BLOOM_HASHES : 0))
		return error_input(error, "map '%s' has a map_extra of %u, which a %s cannot have",
				   def->name, def->extra, kind->name);
	return check_entries(def, error);
}

bool map_def_fits(const struct map_def *def, const struct map_def *shape)
{
	const bool is_fixed = map_def_is_array(def) && !(def->flags & BPF_F_INNER_MAP);

	/* The verifier knows nothing of a third level, and Linux allows none. */
	if (map_def_holds_maps(def))
		return false;
	/* It takes the values of inner maps for plain numbers. */
	if (def->refs.count)
		return false;
	return def->kind == shape->kind && def->key_size == shape->key_size &&
	       def->value_size == shape->value_size && def->flags == shape->flags &&
	       def->lock_offset == shape->lock_offset && def->has_timer == shape->has_timer &&
	       def->timer_offset == shape->timer_offset &&
	       (!is_fixed || def->max_entries == shape->max_entries);
}
