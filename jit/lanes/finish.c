#include "jit/lanes/finish.h"

#include <stdatomic.h>
#include <string.h>

#include "base/bitset.h"

typedef s32 four_words __attribute__((vector_size(16), may_alias));
typedef u32 __attribute__((aligned(1), may_alias)) loose_u32;
typedef u64 __attribute__((aligned(1), may_alias)) loose_u64;

/* A bit for each word that is above @floor, or for a negative one below 0, as those of a mask. */
static inline __attribute__((always_inline)) u64 lanes_above(const u32 *row, s32 floor)
{
	u64 lanes = 0;

#pragma GCC unroll 2
	for (u32 half = 0; half < TILE_PACKETS; half += 32) {
		four_words bits = { 0 };

#pragma GCC unroll 8
		for (u32 i = 0; i < 32; i += 4) {
			const four_words words = *(const four_words *)(row + half + i);

			bits |= (floor < 0 ? words : (four_words)(words > floor)) &
				(four_words){ (s32)(1U << i), (s32)(2U << i), (s32)(4U << i),
					      (s32)(8U << i) };
		}
		lanes |= (u64)(u32)(bits[0] | bits[1] | bits[2] | bits[3]) << half;
	}
	return lanes;
}

static u64 lanes_of_mask(const u32 *row)
{
	return lanes_above(row, -1);
}

void tile_look_up(tile_finder *find, void *subject, tile_row *rows, u32 count)
{
	const u64 lanes = lanes_of_mask(rows[LOOKUP_LANES]) & low_mask(count);

	if (lanes)
		find(subject, lanes, (const tile_row *)rows + LOOKUP_KEYS, rows[LOOKUP_RESULTS]);
}

static const u32 *row_or_zeros(const struct tile_state *tile, u16 row)
{
	static const tile_row zeros;

	return row == NO_ROW ? zeros : tile->rows[row];
}

static inline __attribute__((always_inline)) void count_lanes(const struct tile_state *tile,
							      const struct row_counter *counter,
							      u64 lanes, u32 bytes, bool is_wide)
{
	const struct row_number address = counter->address, amount = counter->amount;
	const u32 *const places[] = { row_or_zeros(tile, address.low),
				      row_or_zeros(tile, address.high) };
	const u32 *const amounts[] = { row_or_zeros(tile, amount.low),
				       row_or_zeros(tile, amount.high) };

	for_each_bit(i, lanes) {
		const uintptr_t word =
			address.base + places[0][i] + (is_wide ? (u64)places[1][i] << 32 : 0);
		const u64 step =
			amount.base + amounts[0][i] + (is_wide ? (u64)amounts[1][i] << 32 : 0);

		if (bytes == sizeof(u64))
			*(loose_u64 *)word += step;
		else
			*(loose_u32 *)word += (u32)step;
	}
}

static bool is_narrow_u64(const struct row_counter *counter)
{
	return counter->bytes == sizeof(u64) && counter->address.high == NO_ROW &&
	       counter->amount.high == NO_ROW;
}

/* As counts of packets and of bytes mostly are. */
static bool are_of_one_value(const struct row_counter *a, const struct row_counter *b)
{
	return is_narrow_u64(a) && is_narrow_u64(b) && a->lanes == b->lanes &&
	       a->address.low == b->address.low;
}

static void count_pair(const struct tile_state *tile, const struct row_counter *pair, u64 lanes)
{
	const struct row_counter a = pair[0], b = pair[1];
	const u32 *const places = row_or_zeros(tile, a.address.low);
	const u32 *const amounts[] = { row_or_zeros(tile, a.amount.low),
				       row_or_zeros(tile, b.amount.low) };

	for_each_bit(i, lanes) {
		const u64 place = places[i], steps[] = { amounts[0][i], amounts[1][i] };

		*(loose_u64 *)(a.address.base + place) += a.amount.base + steps[0];
		*(loose_u64 *)(b.address.base + place) += b.amount.base + steps[1];
	}
}

static void make_counts(struct tile_state *tile)
{
	const struct tile_recipe *recipe = tile->recipe;
	const u64 due = tile->end ? tile->uncounted & low_mask(tile->end) : 0;
	u64 lanes = 0;

	tile->uncounted = 0;
	for (u32 i = 0; due && i < recipe->counter_count; i++) {
		const struct row_counter *counter = &recipe->counters[i];

		if (!i || counter->lanes != counter[-1].lanes)
			lanes = lanes_of_mask(tile->rows[counter->lanes]) & due;
		if (i + 1 < recipe->counter_count && are_of_one_value(counter, counter + 1))
			count_pair(tile, &recipe->counters[i++], lanes);
		else if (counter->bytes != sizeof(u64))
			count_lanes(tile, counter, lanes, sizeof(u32), true);
		else if (!is_narrow_u64(counter))
			count_lanes(tile, counter, lanes, sizeof(u64), true);
		else
			count_lanes(tile, counter, lanes, sizeof(u64), false);
	}
}

void tile_cut(struct tile_state *tile, const u32 *column)
{
	u8 *entry = tile->list;

	tile->end = (u32)(column - tile->rows[0]) + 1;
	while (*entry < tile->end)
		entry++;
	*entry = END_OF_LIST;
	make_counts(tile);
}

static bool is_paused(const struct tile_state *tile)
{
	return atomic_load_explicit(tile->recipe->pause, memory_order_relaxed);
}

static void resume(struct tile_state *tile, u64 lanes)
{
	u8 *entry = tile->list;

	for_each_bit(lane, lanes)
		*entry++ = (u8)lane;
	*entry = END_OF_LIST;
	tile->recipe->resume(tile);
}

static void restart(struct tile_state *tile, u32 lane)
{
	if (tile->rows[tile->recipe->exits][lane] == EXIT_CUT) {
		tile->end = lane;
		return;
	}
	tile->recipe->run_scalar(tile->packets + lane, 1, tile->verdicts + lane);
	if (is_paused(tile))
		tile->end = lane + 1;
}

static void take_exits(struct tile_state *tile)
{
	const u32 *exits = tile->rows[tile->recipe->exits];
	u64 left = lanes_above(exits, EXIT_NONE) & tile->uncounted;
	const u64 resumed = left && tile->recipe->resume ? lanes_above(exits, EXIT_CUT) : 0;

	tile->uncounted &= ~left | resumed;
	while (left && (u32)__builtin_ctzll(left) < tile->end) {
		const u64 restarted = left & ~resumed, before = left & ~restarted & (restarted - 1);

		if (before)
			resume(tile, before);
		else
			restart(tile, (u32)__builtin_ctzll(left));
		left &= before ? ~before : left - 1;
	}
}

void tile_finish(const struct tile_recipe *recipe, const tile_row *rows,
		 struct kelp_packet *packets, u32 *verdicts, u32 count)
{
	struct tile_state tile;

	tile.recipe = recipe;
	tile.rows = rows;
	tile.packets = packets;
	tile.verdicts = verdicts;
	tile.uncounted = low_mask(count);
	tile.end = is_paused(&tile) ? 0 : count;
	if (recipe->exits != NO_ROW)
		take_exits(&tile);
	make_counts(&tile);
	if (tile.end < count)
		recipe->run_scalar(packets + tile.end, count - tile.end, verdicts + tile.end);
}
