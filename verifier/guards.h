/*
 * Guards: what a proof has left to be tested at run time.
 *
 * An engine runs an instruction's guards before all else that it does for it, and then its moves.
 * If no run passes them, the instruction does not count as reached.
 *
 * An address does not say which of many elements, reservations or objects it was derived from.
 * So where a guard needs to know, each such pointer has its offset *tracked*, in a cell that
 * stands for its register or slot. Offsets, unlike bases, hold when the collector moves an object.
 */
#pragma once

#include "bytecode/insn.h"

enum {
	CELLS_PER_FRAME = 96, /* its registers come first */
	CELL_COUNT = MAX_FRAMES * CELLS_PER_FRAME,
	MAX_GUARDS = 1 << 24, /* more than all of an object's programs have instructions */
	NO_CELL = UINT16_MAX,
	NO_REG = UINT8_MAX,
	MAX_GUARDED_SIZE = INT32_MAX,
};

static inline u16 cell_of(u32 depth, u32 place)
{
	return (u16)(depth * CELLS_PER_FRAME + place);
}

/* What a guarded pointer's offset counts from. */
enum __attribute__((packed)) guard_base {
	BASE_NONE,    /* its bounds are not tested */
	BASE_PACKET,  /* the range ends with the packet; if it begins below 0, with the metadata */
	BASE_STACK,   /* r10 at the depth in target */
	BASE_SECTION, /* the value of the map in target */
	BASE_TRACKED,
};

struct guard_test {
	struct guard_test *next;
	u32 number; /* of its site: see facts->first_guard */
	u8 reg;
	bool tests_null;
	bool tests_base; /* for null: the pointer less its tracked offset */
	/* The bytes at the pointer plus the offset must lie in begin..end. */
	enum guard_base base;
	u8 size_register; /* which must hold from size to MAX_GUARDED_SIZE; or NO_REG */
	u32 target, size;
	s32 offset;
	s64 begin, end;
};

enum __attribute__((packed)) move_time {
	MOVE_BEFORE,
	MOVE_ON_ENTRY, /* to the function that starts here, but not on a jump back */
	MOVE_ON_WAKING,
};

/* Sets a cell to another, or to 0, plus a constant, and plus or minus a register. */
struct offset_move {
	struct offset_move *next;
	enum move_time time;
	u8 addend; /* or NO_REG */
	bool subtracts;
	u8 nullable; /* while this register holds 0, so does the other cell; or NO_REG */
	u16 to, from;
	u64 constant;
};

struct insn_guards {
	struct guard_test *tests;
	struct offset_move *moves;
};

/* An instruction that has guards, in any frame. */
struct guard_site {
	u32 pc;
	bool tests_null;
	const char *region; /* whose bounds are tested, in words; or NULL */
};
