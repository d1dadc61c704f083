/* Shared by strings.bpf.c and the tests that run it. */
#pragma once

enum { MOST_PIECE = 4096 };

enum piece_place { PIECE_IN_PACKET, PIECE_IN_MAP, PIECE_IN_HEAP, PIECE_PLACES };

/* A packet is this, then a piece of text. */
struct piece_header {
	unsigned char place; /* enum piece_place */
	unsigned char ignores_case;
	unsigned char follows_gap;
};

/* A packet's verdict is all of its matches, folded in order by this from 0. */
#define FOLD_MATCH(verdict, end, length, value) \
	((((verdict) * 31 + (end)) * 257 + (length)) * 65599 + (value))
