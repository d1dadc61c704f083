/*
 * A search of a set as eBPF, shared by the search*.c files. It is loads from constant tables,
 * with no loop or call, so that it is verified like any other code and runs in lanes.
 *
 * The *sides* are the source and the destination, or the one field that a set is about. Each has
 * stack slots, through which the stages of a search hand on their results.
 */
#pragma once

#include "base/perfect_hash.h"
#include "bytecode/classic/translator.h"
#include "bytecode/classic/trie.h"

enum { CELL = SCRATCH, OTHER, OUTCOME }; /* registers */

enum {
	SLOT_PLACE, /* the field's offset and LOCATED, or 0 if the packet has no such field */
	SLOT_OUTCOME,
	SLOT_FOUND, /* a port's entry, a slot of the hash, or a cell and at last a leaf's number */
	SLOT_WORD,
	SLOT_KNOWN = SLOT_WORD + KEY_WORDS, /* for each word: all ones if the packet has it */
	SIDE_SLOTS = SLOT_KNOWN + KEY_WORDS,
};

enum { LOCATED = 4 * KELP_MAX_PACKET };

/* A byte for each port. For SIDES_BOTH, a word with the ends of all the ranges that hold it. */
enum { PORT_IN_LEADING, PORT_IN_LATER, PORT_IN_NONE = 2 /* a bit of its own */ };

struct table {
	u32 offset;	/* in bytes */
	u32 index_mask; /* the rows are a power of two, so that a mask proves a load safe */
	u32 row_shift;
};

struct search {
	struct translator *t;
	const struct classic_set *set;
	u32 sides, first_side; /* how many, and where their slots start */
	u32 side;	       /* whose slots are meant */
	struct table ports;
	struct trie trie;
	struct table cells;
	struct table leaves; /* each word of a prefix is followed by its mask */
	bool is_hashed;	     /* whether whole addresses are found by the hash, not the trie */
	struct perfect_hash hash;
	struct table displacements, slots;
};

/* The sides take turns at every stage, so that the processor waits for both loads at once. */
#define for_sides(s, count) for ((s)->side = 0; (s)->side < (count); (s)->side++)

/* With SIDES_BOTH, the destination is held against what was found for the source. */
static inline u32 sides_looked_up(const struct search *s)
{
	return s->set->sides == SIDES_EITHER ? 2 : 1;
}

static inline s16 side_offset(const struct search *s, u32 side, u32 slot)
{
	return slot_offset(BPF_MEMWORDS + (s->first_side + side) * SIDE_SLOTS + slot);
}

static inline void load_side_slot(struct search *s, u8 dst, u32 side, u32 slot)
{
	emit(s->t, CLASS_LDX | MODE_MEM | SIZE_W, dst, REG_FP, side_offset(s, side, slot), 0);
}

static inline void load_slot(struct search *s, u8 dst, u32 slot)
{
	load_side_slot(s, dst, s->side, slot);
}

static inline void store_slot(struct search *s, u32 slot, u8 src)
{
	emit(s->t, CLASS_STX | MODE_MEM | SIZE_W, REG_FP, src, side_offset(s, s->side, slot), 0);
}

static inline void set_slot(struct search *s, u32 slot, u32 value)
{
	emit(s->t, CLASS_ST | MODE_MEM | SIZE_W, REG_FP, 0, side_offset(s, s->side, slot), value);
}

/* Jumps to a place that is yet to be emitted. */
typedef VEC(u32) jump_list;

static inline void jump_ahead(struct translator *t, jump_list *jumps, u8 code, u8 dst, u8 src,
			      u32 imm)
{
	vec_push(t->loader->arena, jumps, t->insns.count);
	emit(t, code, dst, src, 0, imm);
}

static inline void land(struct translator *t, const jump_list *jumps)
{
	vec_for_each(pc, jumps)
		t->insns.at[*pc].off = (s16)(t->insns.count - *pc - 1);
}

/* search_tables.c */

void search_add_tables(struct search *s, u32 uses /* enum trie_use */);

/* Points TEMP at the row whose number is in A, which is lost. */
void point_at_row(struct translator *t, const struct table *table);

/* search_stages.c */

/* Reads one word of the field at offset X, or takes @missing if the packet ends before @bytes. */
void search_read_word(struct search *s, u32 word, u32 bytes, jump_list *missing);

/* These fill in SLOT_FOUND for the sides that are looked up. A walk starts from the root there. */
void search_find_ports(struct search *s);
void search_find_slots(struct search *s);
void search_walk_trie(struct search *s);

/* These set X to zero if one side matches what was found. */
void search_compare_port(struct search *s);
void search_compare_slot(struct search *s);

/* This one compares only known words. It also sets OUTCOME to 1 if it lacks one, or else to 0. */
void search_compare_leaf(struct search *s);

/* search_cut.c: A = the result for any packet, however short, unless this rejects it. */
void search_cut_fields(struct search *s);
