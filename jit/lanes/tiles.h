/*
 * Loads from one base that lie close together share a *tile*: 16 bytes from
 * each packet, one *row* a packet, transposed into four vectors of words.
 *
 * A table, whether an array map or a set's, is read in rows too, if the bits that
 * its index may have cannot lead outside it. So is any other value of a map, but only by the lanes
 * that come to the load: the others read something that is always there.
 */
#pragma once

#include "jit/lanes/group.h"

enum source {
	SOURCE_PACKET,
	SOURCE_TABLE,	/* that no index can lead out of */
	SOURCE_INDEXED, /* an offset from a constant, at which a row can be read */
	SOURCE_POINTER,
};

struct tile {
	const struct node *base;   /* in the body */
	const struct block *block; /* that dominates all its loads */
	s32 start;		   /* from the base */
	u8 wanted;		   /* a bit for each word that a load needs */
	enum source source;
	bool is_loaded;
	struct node *words[TILE_WORDS];
};

static inline bool is_fixed(const struct tile *tile)
{
	return tile->base->flags & NODE_PACKET_START;
}

/* Whether @load, whose address is constant and which has no tile, is always safe to make. */
bool is_global(const struct subject *subject, const struct node *load);
