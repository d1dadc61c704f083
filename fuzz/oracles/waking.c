#include "fuzz/oracles/waking.h"

#include "fuzz/oracles/soundness.h"
#include "runtime/heap/impl.h"

static bool is_elsewhere; /* in a timer's callback, or after a tail call */

static bool is_in_value(const struct instance *instance, u64 address, u32 size)
{
	for (u32 i = 0; i < instance->map_count; i++) {
		const struct map *map = instance->maps[i];
		const struct map_memory memory = map ? map_memory(map) : (struct map_memory){ 0 };
		const u64 offset = address - (uintptr_t)memory.base;

		if (map && offset < memory.size)
			return !map->values ||
			       (offset < (u64)map->def->max_entries * map->stride &&
				offset % map->stride + size <= map->def->value_size);
	}
	return false;
}

static bool is_in_object(struct heap *heap, u64 address, u32 size)
{
	const struct header *object;

	if (!heap_is_old(heap, address) &&
	    address - (uintptr_t)heap->young >= (u64)(heap->next - heap->young))
		return false;
	heap->nursery_is_covered = false;
	object = heap_object_holding(heap, address);
	return address >= (uintptr_t)(object + 1) &&
	       address + size <= (uintptr_t)(object + 1) + object->size;
}

static void check_place(const struct soundness *s, struct insn insn)
{
	const struct pointer_facts *where = &running_facts(s)->access;
	const u64 base =
		running_frame(s)->regs[insn_class(insn) == CLASS_LDX ? insn.src : insn.dst];
	const u64 address = real_address(s->instance, base + insn.off);
	const s64 position = (s64)(address - s->frames[0].top);
	const u32 size = insn_bytes(insn);

	if (!(where->regions & ~(REGION_STACK | REGION_MAP_VALUE | REGION_HEAP)) &&
	    !(where->regions & REGION_STACK && position >= where->begin &&
	      position <= where->end - (s64)size) &&
	    !(where->regions & REGION_MAP_VALUE && is_in_value(s->instance, address, size)) &&
	    !(where->regions & REGION_HEAP && is_in_object(s->instance->heap, address, size)))
		unsound(s, "the access is out of its bounds");
}

static void enter(struct watcher *watcher, const struct frame_facts *facts, const u64 *regs)
{
	struct soundness *s = (struct soundness *)watcher;

	if (!facts->depth)
		is_elsewhere = facts != s->facts->entry;
	soundness_enter(s, facts, regs);
}

static void step(struct watcher *watcher, const struct frame_facts *facts, u32 pc)
{
	struct soundness *s = (struct soundness *)watcher;
	const struct insn *insns = s->facts->program->insns.at;
	struct watched_frame *frame = &s->frames[facts->depth];

	if (is_elsewhere)
		return;
	s->depth = facts->depth;
	if (frame->pc != NO_PC)
		check_after(s, insns[frame->pc], pc);
	frame->pc = pc;
	if (!(running_facts(s)->flags & FACT_REACHED))
		unsound(s, "it is said never to run");
	if (insn_class(insns[pc]) >= CLASS_LDX && insn_class(insns[pc]) <= CLASS_STX)
		check_place(s, insns[pc]);
}

void waking_watch(struct instance *instance, const struct facts *facts)
{
	static struct soundness soundness;

	soundness_watch(&soundness, instance, facts, NULL);
	soundness.watcher = (struct watcher){ .enter = enter, .step = step };
}
