/* Allocating where the roots are spread over the stack maps of a chain of calls. */
#pragma once

#include "runtime/instance.h"

enum { MAX_ROOTS = MAX_FRAMES * (REG_COUNT + FRAME_SIZE / WORD_SIZE) };

/* The roots of all maps, and where each one's word is. Only the count needs to be set. */
struct root_list {
	u32 count;
	struct root roots[MAX_ROOTS];
	u64 *words[MAX_ROOTS];
};

static inline void root_list_add(struct root_list *list, const struct root *root, u64 *word)
{
	list->roots[list->count] = *root;
	list->words[list->count++] = word;
}

/* The word of a root that is a slot, given the entry's r10. */
static inline u64 *root_slot(u8 *top, const struct root *root)
{
	return (u64 *)top - 1 - root->word;
}

/* Calls an allocating @function, and updates the words of what has moved. */
u64 root_list_call(struct root_list *list, helper_fn *function, u64 r1, u64 r2,
		   struct instance *instance);

/* What compiled code leaves in its native frame for one stack map, during a call. */
struct held_roots {
	struct held_roots *outer; /* or NULL */
	const struct stack_map *map;
	u8 *top;	 /* where the entry's r10 would be, to judge by the map's own slots */
	u64 registers[]; /* by root; a slot stays where it is, since a callee may write it */
};

/* As root_list_call(), on @held and all outside it. */
u64 held_roots_call(struct held_roots *held, helper_fn *function, u64 r1, u64 r2,
		    struct instance *instance);
