/* SPDX-License-Identifier: MIT */
/*
 * Part of kelp_stream.h: the data that waits behind a gap, by sequence number. It is a treap, so
 * that no order of arrival makes a segment cost much more than another.
 */
#ifndef KELP_SEGMENTS_H
#define KELP_SEGMENTS_H

#include "kelp_tcp.h"

/* Those of one tree do not overlap. One may be empty, to mark a cut. */
struct kelp_segment {
	struct kelp_segment *left, *right;
	struct kelp_bytes *bytes;
	__u32 sequence, length;
	__u32 cut_end; /* a snap length has cut off what lies between its end and this */
};

struct kelp_neighbours {
	struct kelp_segment *before; /* the last that starts at or before a place */
	struct kelp_segment *after;
};

static __always_inline __u32 kelp_segment_end(const struct kelp_segment *segment)
{
	return segment->sequence + segment->length;
}

static __always_inline __u32 kelp_segment_rank(const struct kelp_segment *segment)
{
	const __u64 odd = 0x9e3779b97f4a7c15, mixed = segment->sequence * odd;

	return (mixed ^ mixed >> 32) * odd >> 32;
}

static __always_inline struct kelp_neighbours kelp_segments_around(struct kelp_segment *node,
								   __u32 sequence)
{
	struct kelp_neighbours found = { 0 };

	while (node) {
		if (kelp_is_after(node->sequence, sequence)) {
			found.after = node;
			node = node->left;
		} else {
			found.before = node;
			node = node->right;
		}
	}
	return found;
}

static __always_inline struct kelp_segment *kelp_segments_first(struct kelp_segment *node)
{
	for (struct kelp_segment *left; node && (left = node->left);)
		node = left;
	return node;
}

/* These two return the new root. */
static __always_inline struct kelp_segment *kelp_segments_drop_first(struct kelp_segment *root)
{
	struct kelp_segment *parent = root, *node = root->left;

	if (!node)
		return root->right;
	for (struct kelp_segment *left; (left = node->left); node = left)
		parent = node;
	parent->left = node->right;
	return root;
}

/* Shares out the tree under @node between the two sides of @top. */
static __always_inline void kelp_segments_split(struct kelp_segment *node, struct kelp_segment *top)
{
	struct kelp_segment *low = NULL, *high = NULL, *next;

	for (; node; node = next) {
		if (kelp_is_after(node->sequence, top->sequence)) {
			next = node->left;
			node->left = NULL;
			if (high)
				high->left = node;
			else
				top->right = node;
			high = node;
		} else {
			next = node->right;
			node->right = NULL;
			if (low)
				low->right = node;
			else
				top->left = node;
			low = node;
		}
	}
}

static __attribute__((noinline, unused)) struct kelp_segment *
kelp_segments_insert(struct kelp_segment *root, struct kelp_segment *segment)
{
	const __u32 rank = kelp_segment_rank(segment);
	struct kelp_segment *parent = NULL, *node = root;

	while (node && kelp_segment_rank(node) > rank) {
		parent = node;
		node = kelp_is_after(node->sequence, segment->sequence) ? node->left : node->right;
	}
	kelp_segments_split(node, segment);
	if (!parent)
		return segment;
	if (kelp_is_after(parent->sequence, segment->sequence))
		parent->left = segment;
	else
		parent->right = segment;
	return root;
}

#endif
