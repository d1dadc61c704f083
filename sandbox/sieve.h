/*
 * Of most packets an expression reads a dozen bytes, and cache lines are what crossing costs. So
 * the host sifts those bytes out of each packet's window, and the worker spreads them out again.
 */
#pragma once

#include "bytecode/compiled.h"
#include "kelp.h"

enum {
	TILE = 16,
	TILES = WINDOW_SIZE / TILE,
	HEADER_LENGTHS = 16,
	/* Holds all that is read of a packet that cannot be sifted: too short, or with options. */
	UNSIFTED_SIZE = 2 * WINDOW_SIZE,
};

typedef u8 tile __attribute__((vector_size(TILE)));

/* The bytes of one packet fill @tiles, and the first has the length of its IPv4 header. */
struct sieve {
	u32 tiles; /* 0 if there is no sieve */
	u32 length_at, most_words;
	/* For each such length, the moves between each of those tiles and each of the window's. */
	tile picks[HEADER_LENGTHS][TILES][TILES];
};

enum sieve_way { SIEVE_SIFTS, SIEVE_SPREADS };

/* Any @window is safe. It leaves @sieve alone if that or the processor does not allow one. */
void sieve_make(struct sieve *sieve, struct window window, enum sieve_way way);

/*
 * Writes the tiles of @count packets, then the bytes of those that cannot be sifted, and returns
 * the size of it all. It prefetches among the @left packets that there are.
 */
size_t sieve_sift(const struct sieve *sieve, const struct kelp_packet *packets, u32 count,
		  size_t left, tile *to);

/* Points each packet, which has its length, at its bytes: in @windows, or in @from. */
void sieve_spread(const struct sieve *sieve, struct kelp_packet *packets, u32 count, tile *from,
		  tile windows[][TILES]);
