/* The maps and globals that programs may use. Only those that one does use are declared. */
#include <linux/bpf.h>

#include "bytecode/abi/map_kinds.h"
#include "fuzz/generator/generator.h"

enum { ANY = UINT32_MAX }; /* the size that the program's first gene chose */

#define SHAPE(name, kind, ...) { name, BPF_MAP_TYPE_##kind, __VA_ARGS__ }

enum { ARRAY, HASH, FLEXIBLE, RECENT }; /* the first shapes, which maps of maps hold */

static const struct map_shape shapes[] = {
	[ARRAY] = SHAPE("array", ARRAY, 4, ANY, ANY, 0, false, 0),
	[HASH] = SHAPE("hash", HASH, ANY, ANY, ANY, 0, false, 0),
	[FLEXIBLE] = SHAPE("flexible", ARRAY, 4, ANY, 3, BPF_F_INNER_MAP, false, 0),
	[RECENT] = SHAPE("recent", LRU_HASH, ANY, ANY, ANY, 0, false, 0),
	SHAPE("twin", HASH, ANY, ANY, 2, BPF_F_NO_PREALLOC, false, 0),
	SHAPE("latest", LRU_HASH, ANY, ANY, 3, 0, false, 0),
	SHAPE("per_cpu", PERCPU_ARRAY, 4, ANY, 1, 0, false, 0),
	SHAPE("per_cpu_hash", PERCPU_HASH, ANY, ANY, ANY, 0, false, 0),
	SHAPE("per_cpu_recent", LRU_PERCPU_HASH, ANY, ANY, ANY, 0, false, 0),
	SHAPE("fixed", ARRAY, 4, ANY, 4, BPF_F_RDONLY_PROG, false, 0),
	SHAPE("listed", HASH, ANY, ANY, ANY, BPF_F_RDONLY_PROG, false, 0),
	SHAPE("locked", ARRAY, 4, 24, 4, 0, true, 0),
	SHAPE("trie4", LPM_TRIE, 4 + 4, ANY, ANY, BPF_F_NO_PREALLOC, false, 0),
	SHAPE("trie6", LPM_TRIE, 4 + 16, ANY, ANY, BPF_F_NO_PREALLOC, false, 0),
	SHAPE("trie_odd", LPM_TRIE, 4 + 3, ANY, 5, BPF_F_NO_PREALLOC, false, 0),
	SHAPE("arrays", ARRAY_OF_MAPS, 4, 4, 3, 0, false, ARRAY),
	SHAPE("flexibles", ARRAY_OF_MAPS, 4, 4, 4, 0, false, FLEXIBLE),
	SHAPE("recents", ARRAY_OF_MAPS, 4, 4, 3, 0, false, RECENT),
	SHAPE("hashes", HASH_OF_MAPS, 4, 4, 8, 0, false, HASH),
	SHAPE("fifo", QUEUE, 0, ANY, 3, 0, false, 0),
	SHAPE("lifo", STACK, 0, ANY, 3, 0, false, 0),
	SHAPE("members", BLOOM_FILTER, 0, ANY, 3, 0, false, 0),
	SHAPE("ring", RINGBUF, 0, 0, 4096, 0, false, 0),
	SHAPE("samples", PERF_EVENT_ARRAY, 4, 4, 2, 0, false, 0),
	SHAPE("programs", PROG_ARRAY, 4, 4, TAIL_SLOTS, 0, false, 0),
	SHAPE("ports", DEVMAP, 4, 4, 4, 0, false, 0),
	SHAPE("groups", CGROUP_ARRAY, 4, 4, 2, 0, false, 0),
	{ "words", KELP_MAP_TYPE_STRINGS, 1 + 12, ANY, 20, 0, false, 0 },
	{ "any_case", KELP_MAP_TYPE_STRINGS, 1 + 3, ANY, 3, KELP_F_NO_CASE, false, 0 },
};

bool holds_maps(u32 map)
{
	return map_kind(shapes[map].kind)->content == CONTENT_MAP;
}

struct map_shape map_shape(const struct generator *g, u32 map)
{
	struct map_shape shape = shapes[map];

	if (shape.key_size == ANY)
		shape.key_size = g->key_size;
	if (shape.value_size == ANY)
		shape.value_size = g->value_size;
	if (shape.max_entries == ANY)
		shape.max_entries = g->max_entries;
	return shape;
}

/* Programs come back to a map that they have used, or its contents would not matter. */
u64 map_kinds_for(const struct helper *helper)
{
	u64 kinds = 0;

	for (u32 map = 0; map < ARRAY_SIZE(shapes); map++)
		if (map_kind_has(shapes[map].kind, helper->map))
			kinds |= kind_bit(shapes[map].kind);
	return kinds;
}

u32 any_map(struct generator *g, u64 kinds)
{
	enum { FAMILIAR = 9 };
	u32 fitting[ARRAY_SIZE(shapes) * FAMILIAR], count = 0;

	for (u32 map = 0; map < ARRAY_SIZE(shapes); map++)
		if (kinds & kind_bit(shapes[map].kind) || dares(g, DARE_RULE))
			for (u32 weight = g->used_maps & BIT(map) ? FAMILIAR : 1; weight; weight--)
				fitting[count++] = map;
	return count ? fitting[choose(g, count)] : 0;
}

void emit_map(struct generator *g, u8 dst, u32 map)
{
	g->used_maps |= BIT(map) | (holds_maps(map) ? BIT(shapes[map].inner) : 0);
	emit_text(g, "r%d = %s ll", dst, shapes[map].name);
}

struct area value_area(const struct generator *g, u32 map, struct home home)
{
	const struct map_shape shape = map_shape(g, map);

	return (struct area){
		.home = home,
		.begin = shape.has_lock ? sizeof(struct bpf_spin_lock) : 0,
		.end = (s32)MAX(shape.value_size, 1), /* a dare may ask a ring for a value */
		.is_writable = map_kind(shape.kind)->content == CONTENT_WRITABLE &&
			       !(shape.flags & BPF_F_RDONLY_PROG),
		.epoch =
			g->features & USES_SLEEP && shape.kind != BPF_MAP_TYPE_ARRAY ? g->epoch : 0,
	};
}

static void declare_map(const struct generator *g, u32 map, FILE *out)
{
	const struct map_shape shape = map_shape(g, map);
	u32 slot = 0;

	fprintf(out, ".map %s, %s, key=%u, value=%u, entries=%u, flags=%u%s", shape.name,
		map_kind(shape.kind)->name, shape.key_size, shape.value_size, shape.max_entries,
		shape.flags, shape.has_lock ? ", lock=0" : "");
	if (holds_maps(map))
		fprintf(out, ", inner=%2$s\n.slot %1$s, 0, %2$s", shape.name,
			shapes[shape.inner].name);
	fputc('\n', out);
	for (u32 i = g->function_count; shape.kind == BPF_MAP_TYPE_PROG_ARRAY && i--;)
		if (g->functions[i].kind == FUNCTION_PROGRAM && slot < TAIL_SLOTS - 1)
			fprintf(out, ".slot %s, %u, f%u\n", shape.name, slot++, i);
}

static void declare_global(struct generator *g, const char *heading, FILE *out)
{
	fputs(heading, out);
	for (u32 i = 0; i < GLOBAL_BYTES / 8; i++)
		fprintf(out, "%s%#llx", i ? ", " : "\t.quad ", (unsigned long long)any_constant(g));
	fputc('\n', out);
}

void declare_data(struct generator *g, FILE *out)
{
	for (u32 map = 0; map < ARRAY_SIZE(shapes); map++)
		if (g->used_maps & BIT(map))
			declare_map(g, map, out);
	if (g->uses_globals) {
		declare_global(g, ".data\nvariables:\n", out);
		declare_global(g, ".rodata\nconstants:\n", out);
	}
}
