/* A run with no program, for calling maps and helpers directly. */
#pragma once

#include "runtime/instance.h"

enum { RIG_MAX_MAPS = 8, STALE_BYTE = 0xa5 };

struct rig {
	struct object object;
	struct map_def defs[RIG_MAX_MAPS];
	struct instance *instance;
	struct kelp_packet packet;
	u8 *buffer; /* the packet and its room, ending at an unmapped page */
	size_t buffer_size;
};

#define MAP_DEF(title, type, key, value, entries, ...)  \
	((struct map_def){ .name = (title),             \
			   .kind = BPF_MAP_TYPE_##type, \
			   .key_size = (key),           \
			   .value_size = (value),       \
			   .max_entries = (entries),    \
			   .lock_offset = -1,           \
			   __VA_ARGS__ })

void rig_open(struct rig *rig, enum kelp_type type, const struct map_def *defs, u32 count);
void rig_close(struct rig *rig);

/* Enters the next packet, with room that is full of STALE_BYTE. */
void rig_enter(struct rig *rig, const void *bytes, u32 len, u16 headroom, u16 tailroom);

s64 rig_call(struct rig *rig, enum bpf_func_id id, const u64 args[ARG_COUNT]);

/* CALL(rig, name, arguments...): pass pointers through ADDRESS(). */
#define CALL(rig, name, ...) rig_call(rig, BPF_FUNC_##name, (const u64[ARG_COUNT]){ __VA_ARGS__ })
#define ADDRESS(pointer) ((u64)(uintptr_t)(pointer))
