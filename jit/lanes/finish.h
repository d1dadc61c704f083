/*
 * What compiled lanes call as they run: the lookups between two stages, and the end of a tile.
 *
 * Lanes change nothing. They leave in *rows* how each packet left them, what it has yet to count,
 * and the values that the rest of the program needs. Finishing does those things in packet order.
 */
#pragma once

#include "kelp.h"
#include "runtime/maps/finder.h"

enum { ROW_BYTES = sizeof(tile_row) };

/* A packet's word in the row of exits. From FIRST_RESUMPTION on, it says where to go on. */
enum lane_exit {
	EXIT_NONE,    /* it has its verdict */
	EXIT_RESTART, /* the scalar function runs it from the start */
	EXIT_CUT,     /* ... and all after it, since it may affect what lanes did for them */
	FIRST_RESUMPTION,
};

/* A lookup's rows follow each other in this order. */
enum { LOOKUP_RESULTS, LOOKUP_LANES, LOOKUP_KEYS };

enum { NO_ROW = UINT16_MAX };

/* For each packet, a constant plus the words of up to two rows. */
struct row_number {
	u64 base;
	u16 low, high;
};

struct row_counter {
	struct row_number address, amount;
	u16 lanes; /* the row that says which packets count */
	u8 bytes;
};

struct tile_state;

/* Of one lanes function. */
struct tile_recipe {
	int (*run_scalar)(struct kelp_packet *packets, size_t n, u32 *verdicts);
	void (*resume)(struct tile_state *tile); /* runs the packets of its list */
	const _Atomic u32 *pause;
	u16 exits; /* a row, or NO_ROW */
	u32 counter_count;
	struct row_counter counters[];
};

enum { END_OF_LIST = 0xff };

struct tile_state {
	const struct tile_recipe *recipe;
	const tile_row *rows;
	struct kelp_packet *packets;
	u32 *verdicts;
	u64 uncounted; /* the lanes whose counts are yet to be made */
	u32 end;       /* from this lane on, what lanes did is void */
	u8 list[TILE_PACKETS + 1];
};

void tile_look_up(tile_finder *find, void *subject, tile_row *rows, u32 count);
void tile_finish(const struct tile_recipe *recipe, const tile_row *rows,
		 struct kelp_packet *packets, u32 *verdicts, u32 count);

/* Makes the packet with this @column in the first row the last, and all counts so far. */
void tile_cut(struct tile_state *tile, const u32 *column);
