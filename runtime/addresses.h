/*
 * Made-up addresses, for programs whose facts have makes_up_addresses.
 *
 * Such a program never holds a real address, other than a reference into the heap. So it may
 * do with its pointers all that it can do with numbers, at no cost and in any engine alike.
 * Engines translate at the edge: to a real address for each access and each pointer that a
 * helper takes, and to a made-up one for each pointer that they hand to the program.
 *
 * The bits of a made-up address, from the top: 01, an area of 18 bits, a window of 12, and a low
 * half that is at least LOW_HALF_MARGIN from 0. A map's memory is cut into windows so that this
 * holds however large it is. No real address has bit 62, so the two kinds can be told apart.
 */
#pragma once

#include "runtime/instance.h"

enum address_area {
	AREA_PACKET,
	AREA_INSTANCE, /* the context, and what helpers lend from struct instance */
	AREA_KEYS,     /* that a walk of an array makes, by depth */
	AREA_STACK,
	AREA_HANDLES,	/* of maps */
	AREA_FIRST_MAP, /* then one for the memory of each */
};

enum {
	AREA_SHIFT = 44,
	WINDOW_SHIFT = 32,
	WINDOW_BITS = 30,
	FRAME_SHIFT = 20,
};

#define MADE_UP_BIT BIT(62)
#define AREA_START(area) (MADE_UP_BIT | (u64)(area) << AREA_SHIFT)
/* The first areas differ in their low halves too, for programs that look at no more. */
#define FIXED_BASE(area) (AREA_START(area) + BIT(31) + ((u64)(area) << 28))

/* The r10 of the frame at @depth. */
static inline u64 made_up_frame(u32 depth)
{
	return FIXED_BASE(AREA_STACK) - ((u64)depth << FRAME_SHIFT);
}

static inline u32 made_up_depth(u64 address)
{
	return (u32)((FIXED_BASE(AREA_STACK) - address) >> FRAME_SHIFT);
}

static inline u64 made_up_handle(const struct map *map)
{
	return FIXED_BASE(AREA_HANDLES) + (u64)map->index * WORD_SIZE;
}

/* Of the first byte of @map's memory. */
static inline u64 made_up_memory(const struct map *map)
{
	return AREA_START(AREA_FIRST_MAP + map->index) + BIT(WINDOW_BITS);
}

static inline u64 section_address(const struct map *map, bool is_made_up)
{
	return is_made_up ? made_up_memory(map) : (uintptr_t)map->values;
}

/* What the two-slot load at @insn gives, which names @map or a place in its first value. */
static inline u64 named_address(const struct map *map, const struct insn *insn, bool is_made_up)
{
	if (insn->src == WIDE_MAP)
		return is_made_up ? made_up_handle(map) : (uintptr_t)map;
	return section_address(map, is_made_up) + (u32)insn[1].imm;
}

/* Whether the engine must translate the argument with this @index; a format's are its helper's. */
static inline bool passes_address(const struct call_facts *call, u32 index)
{
	const enum helper_arg arg = call->helper->args[index];

	return call->args[index].regions & ~REGION_HEAP && arg != ARG_NONE && arg != ARG_FORMATTED;
}

static inline bool gives_address(const struct helper *helper)
{
	return helper->result != RESULT_NONE && helper->result != RESULT_NUMBER &&
	       helper->form != FORM_HEAP;
}

/* @address is proved to point into something. One that is real, or null, stays as it is. */
u64 real_address(const struct instance *instance, u64 address);

/* In the rest, null stays null, and @depth is that of the running frame. */
u64 made_up_in_packet(const struct instance *instance, u64 real);
u64 made_up_in_map(const struct map *map, u64 real);
/* For a pointer to any memory that a program may be lent. */
u64 made_up_address(const struct instance *instance, u64 real, u64 depth);
/* For the result of a lookup in @map, which is a value or an inner map. */
u64 made_up_found(const struct map *map, u64 real);
/* For the key that a walk of @map passes to a callback. */
u64 made_up_key(const struct map *map, u64 real, u64 depth);
/* For what has been @loaded from the @field of the context, if that holds a pointer. */
u64 made_up_field(const struct instance *instance, u64 field, u64 loaded, u64 depth);
