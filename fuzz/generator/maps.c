/* The maps and globals that programs may use. Only those that one does use are declared. */
#include <linux/bpf.h>

#include "bytecode/map_kinds.h"
#include "fuzz/generator/generator.h"

enum { ANY = UINT32_MAX }; /* the size that the program's first gene chose */

#define SHAPE(name, kind, ...) { name, BPF_MAP_TYPE_##kind, __VA_ARGS__ }

/* A map of maps holds the first. They are small, so that they fill up. */
static const struct map_shape shapes[] = {
	SHAPE("array", ARRAY, 4, ANY, 3, 0, false),
	SHAPE("hash", HASH, ANY, ANY, 4, 0, false),
	SHAPE("twin", HASH, ANY, ANY, 2, 0, false),
	SHAPE("recent", LRU_HASH, ANY, ANY, 3, 0, false),
	SHAPE("per_cpu", PERCPU_ARRAY, 4, ANY, 1, 0, false),
	SHAPE("fixed", ARRAY, 4, ANY, 4, BPF_F_RDONLY_PROG, false),
	SHAPE("locked", ARRAY, 4, 24, 4, 0, true),
	SHAPE("trie", LPM_TRIE, 8, ANY, 4, BPF_F_NO_PREALLOC, false),
	SHAPE("outer", ARRAY_OF_MAPS, 4, 4, 3, 0, false),
	SHAPE("fifo", QUEUE, 0, ANY, 3, 0, false),
	SHAPE("lifo", STACK, 0, ANY, 3, 0, false),
	SHAPE("ring", RINGBUF, 0, 0, 4096, 0, false),
	SHAPE("samples", PERF_EVENT_ARRAY, 4, 4, 2, 0, false),
	SHAPE("programs", PROG_ARRAY, 4, 4, TAIL_SLOTS, 0, false),
	SHAPE("ports", DEVMAP, 4, 4, 4, 0, false),
	SHAPE("groups", CGROUP_ARRAY, 4, 4, 2, 0, false),
};

struct map_shape map_shape(const struct generator *g, u32 map)
{
	struct map_shape shape = shapes[map];

	if (shape.key_size == ANY)
		shape.key_size = g->key_size;
	if (shape.value_size == ANY)
		shape.value_size = g->value_size;
	return shape;
}

/* Programs come back to a map that they have used, or its contents would not matter. */
u32 any_map(struct generator *g, u64 kinds)
{
	u32 fitting[ARRAY_SIZE(shapes) * 4], count = 0;

	for (u32 map = 0; map < ARRAY_SIZE(shapes); map++)
		if (kinds & BIT(shapes[map].kind) || dares(g, DARE_RULE))
			for (u32 weight = g->used_maps & BIT(map) ? 4 : 1; weight; weight--)
				fitting[count++] = map;
	return count ? fitting[choose(g, count)] : 0;
}

void emit_map(struct generator *g, u8 dst, u32 map)
{
	g->used_maps |= BIT(map) | (shapes[map].kind == BPF_MAP_TYPE_ARRAY_OF_MAPS);
	emit_text(g, "r%d = %s ll", dst, shapes[map].name);
}

struct window value_window(const struct generator *g, u32 map, struct home home)
{
	const struct map_shape shape = map_shape(g, map);

	return (struct window){
		.home = home,
		.begin = shape.has_lock ? sizeof(struct bpf_spin_lock) : 0,
		.end = (s32)shape.value_size,
		.is_writable = map_kind(shape.kind)->content == CONTENT_WRITABLE &&
			       !(shape.flags & BPF_F_RDONLY_PROG),
	};
}

static void declare_map(const struct generator *g, struct map_shape shape, FILE *out)
{
	const bool holds_maps = shape.kind == BPF_MAP_TYPE_ARRAY_OF_MAPS;
	u32 slot = 0;

	fprintf(out, ".map %s, %s, key=%u, value=%u, entries=%u, flags=%u%s%s\n", shape.name,
		map_kind(shape.kind)->name, shape.key_size, shape.value_size, shape.max_entries,
		shape.flags, shape.has_lock ? ", lock=0" : "", holds_maps ? ", inner=array" : "");
	if (holds_maps)
		fprintf(out, ".slot %s, 0, array\n.slot %s, 2, array\n", shape.name, shape.name);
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
			declare_map(g, map_shape(g, map), out);
	if (g->uses_globals) {
		declare_global(g, ".data\nvariables:\n", out);
		declare_global(g, ".rodata\nconstants:\n", out);
	}
}
