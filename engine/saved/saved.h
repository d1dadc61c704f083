/*
 * engine/saved/: a run's state as words that hold no address, and back. It may include all that
 * engine/ may. docs/saved.md has the format.
 *
 * Saving changes nothing that a program can see, and restoring puts back even what a program can
 * only infer: the numbers of elements, garbage in the heap, the ids of flows. So a run goes on as
 * if it had never stopped. A reader believes nothing, and its first refusal sticks.
 */
#pragma once

#include "engine/operations.h"
#include "engine/saved/words.h"

struct saving {
	struct word_writer out;
	const struct engine *engine;
	struct instance *instance;
	enum saved_scope scope;
	size_t heap_image; /* where that starts in the output */
};

struct restoring {
	struct word_reader in;
	const struct engine *engine;
	struct instance *instance;
	enum saved_scope scope;
	struct map **maps; /* by the index that each had; NULL where the file has none */
	u32 map_count;
	u64 *referable;	      /* a bit for each word of the heap that a reference may point at */
	u64 unclaimed_frames; /* in the heap, which no flow has yet been found for */
	/* Other constants may have kept a word of a frame from being frozen. */
	bool needs_every_word;
};

/* identity.c: what must be the same on both sides. */

/* Of the code and the shapes of the maps, without their sizes or the constants. */
u64 digest_definitions(const struct engine *engine);
void save_identity(struct saving *saving);
void check_identity(struct restoring *restoring);

/* Each part is written, emptied and read by one file. */

/* The first and the last begin with these. */
void save_map_list(struct saving *saving);
void restore_map_list(struct restoring *restoring);

void save_maps(struct saving *saving);
void empty_maps(struct instance *instance, enum saved_scope scope);
void restore_maps(struct restoring *restoring);
void drop_later_maps(const struct restoring *restoring);

/* The same for one map. */
void save_contents(struct saving *saving, struct map *map);
void empty_map(struct map *map);
void restore_contents(struct restoring *restoring, struct map *map);

void save_clocks(struct saving *saving);
void restore_clocks(struct restoring *restoring);

void save_heap(struct saving *saving);
void empty_heap(struct heap *heap);
void restore_heap(struct restoring *restoring);

void save_flows(struct saving *saving);
void empty_flows(struct flows *flows);
void restore_flows(struct restoring *restoring);

/* heap.c: a *position* counts bytes through the old space and then the nursery. */

u64 heap_position(const struct heap *heap, u64 pointer);
/* Puts positions in the slots of @copy, for the references in those of @record. */
void save_references(const struct heap *heap, const ref_layout *refs, const u8 *record, u8 *copy);
/* These give addresses again, or refuse the file and give nil. */
u64 restore_value(struct restoring *restoring, u64 word, u32 class_id);
u64 restore_interior(struct restoring *restoring, u64 word);
void restore_references(struct restoring *restoring, const ref_layout *refs, u8 *record);
/* Notes in the image that a flow sleeps in @frame, and gives its position. */
u64 save_frame_object(struct saving *saving, u64 frame);
/* The zeroed object for one flow's frames, with room for @size bytes; or 0, with a refusal. */
u64 claim_frame_object(struct restoring *restoring, u64 position, u32 class_id, u32 size);
