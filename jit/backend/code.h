/*
 * The code buffer of every back end: bytes, labels, a pool of constants, and
 * *fixups*, the instructions whose size depends on the distance to a label.
 *
 * Each fixup starts in its shortest form and only ever widens, so layout ends.
 * Until then it takes no bytes, and labels are places among bytes and fixups.
 */
#pragma once

#include "base/arena.h"

/* A fixup's forms stand in an array, shortest first. The last must reach anywhere. */
struct fixup_form {
	u8 size;
	s32 least, most; /* the distances that it spans, from its first byte */
	void (*encode)(u8 *out, s32 distance, u32 operand);
};

#define REACHES_ANYWHERE INT32_MIN, INT32_MAX

/* Fills @size bytes of padding. */
typedef void padding_fn(u8 *out, size_t size);

struct fixup {
	u32 at; /* bytes before it, other fixups apart */
	u32 label;
	u32 operand;		       /* for the form; for padding, the alignment */
	u32 address, size;	       /* in the current layout */
	const struct fixup_form *form; /* NULL for padding */
	padding_fn *pad;
};

struct label {
	u32 at;	    /* as in a fixup, or in the pool */
	u32 fixups; /* before it */
	bool in_pool;
};

enum { POOL_CACHE_SLOTS = 256, MAX_CONSTANT_SIZE = 32 };

struct code {
	struct arena *arena;
	bool force_far; /* every fixup starts in its last form */
	u32 pool_alignment;
	VEC(u8) bytes;
	VEC(u8) pool;
	VEC(struct fixup) fixups;
	VEC(struct label) labels;
	u32 pooled[POOL_CACHE_SLOTS]; /* one more than the label of a recent constant, by hash */
	u32 text_size, pool_address;  /* set by code_layout() */
};

void code_bytes(struct code *code, const void *bytes, size_t size);

u32 code_label(struct code *code);
void code_bind(struct code *code, u32 label);

/* The label of a constant, aligned to its size, which is a power of two. */
u32 code_constant(struct code *code, const void *bytes, u32 size);

void code_fixup(struct code *code, const struct fixup_form *forms, u32 label, u32 operand);
void code_align(struct code *code, u32 alignment, padding_fn *pad);

/* Chooses every fixup's form, and returns the size of the whole. */
size_t code_layout(struct code *code);
u32 code_address(const struct code *code, u32 label);

/* Writes instructions and pool, and leaves the gap between them as it is. */
void code_write(const struct code *code, u8 *out);
