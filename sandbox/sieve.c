#include "sandbox/sieve.h"

#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#define SHUFFLES __attribute__((target("avx2")))
#define CAN_SHUFFLE() __builtin_cpu_supports("avx2")
#else
#include <arm_neon.h>
#define SHUFFLES
#define CAN_SHUFFLE() true
#endif

#define UNROLLED static inline SHUFFLES __attribute__((always_inline))

/* Half a window. */
typedef u8 pair __attribute__((vector_size(2 * TILE), aligned(1), may_alias));

union tiles {
	pair both;
	tile each[2];
};

/* Bytes move only within their own tile. */
#ifdef __x86_64__
#define JOIN(first, second) ((pair)_mm256_set_m128i((__m128i)(second), (__m128i)(first)))
#define PICK(bytes, picks) ((pair)_mm256_shuffle_epi8((__m256i)(bytes), (__m256i)(picks)))
#else
#define JOIN(first, second) ((union tiles){ .each = { first, second } }.both)
#define HALF(vector, index) ((uint8x16_t)(union tiles){ vector }.each[index])
#define PICK_HALF(bytes, picks, index) ((tile)vqtbl1q_u8(HALF(bytes, index), HALF(picks, index)))
#define PICK(bytes, picks) JOIN(PICK_HALF(bytes, picks, 0), PICK_HALF(bytes, picks, 1))
#endif

enum {
	NO_PICK = 0x80, /* gives 0, even with a tile's size added */
	LAST_TILE = WINDOW_SIZE - TILE,
	PACKETS_AHEAD = 16,
};

static void add_pick(tile picks[TILES][TILES], u32 whole, u32 sifted, enum sieve_way way)
{
	u8 *moves = (u8 *)&picks[sifted / TILE][whole / TILE];

	if (way == SIEVE_SIFTS)
		moves[sifted % TILE] = whole % TILE;
	else
		moves[whole % TILE] = sifted % TILE;
}

void sieve_make(struct sieve *sieve, struct window window, enum sieve_way way)
{
	if (!window.fixed || window.length_at >= LAST_TILE || !CAN_SHUFFLE())
		return;
	sieve->length_at = window.length_at;
	sieve->most_words =
		window.indexed ? (u32)__builtin_clzll(window.indexed) / 4 : HEADER_LENGTHS - 1;
	memset(sieve->picks, NO_PICK, sizeof(sieve->picks));
	for (u32 words = 0; words <= sieve->most_words; words++) {
		const u64 read = window.fixed | window.indexed << 4 * words;
		u32 used = 0;

		add_pick(sieve->picks[words], window.length_at, used++, way);
		for (u32 at = 0; at < WINDOW_SIZE; at++)
			if (read & BIT(at) && at != window.length_at)
				add_pick(sieve->picks[words], at, used++, way);
		sieve->tiles = MAX(sieve->tiles, (used + TILE - 1) / TILE);
	}
}

static bool fills_tiles(u32 len)
{
	return len - LAST_TILE <= KELP_MAX_PACKET - LAST_TILE;
}

UNROLLED tile load_tile(const u8 *bytes)
{
	tile loaded;

	memcpy(&loaded, bytes, sizeof(loaded));
	return loaded;
}

static size_t unsifted_size(u32 len)
{
	return len > KELP_MAX_PACKET ? 0 : MIN(len, UNSIFTED_SIZE);
}

/* The last tile is moved back until it lies in the packet, and its picks are moved on as far. */
UNROLLED void sift_packet(const tile picks[TILES][TILES], const u8 *data, u32 len, tile *to,
			  u32 tiles)
{
	const u32 last = MIN(len, WINDOW_SIZE) - TILE;
	const pair front = *(const pair *)data;
	const pair back = JOIN(load_tile(data + 2 * TILE), load_tile(data + last));
	const pair skew = JOIN((tile){ 0 }, (tile){ 0 } + (u8)(LAST_TILE - last));

#pragma GCC unroll 4
	for (u32 i = 0; i < tiles; i++) {
		const pair *moves = (const pair *)picks[i];
		const union tiles found = { PICK(front, moves[0]) | PICK(back, moves[1] + skew) };

		to[i] = found.each[0] | found.each[1];
	}
}

static __attribute__((noinline)) size_t copy_unsifted(u8 *to, const struct kelp_packet *packet)
{
	const size_t size = unsifted_size(packet->len);

	if (size)
		memcpy(to, packet->data, size);
	return size;
}

UNROLLED size_t sift(const struct sieve *sieve, const struct kelp_packet *packets, u32 count,
		     size_t left, tile *to, u32 tiles)
{
	const u32 length_at = sieve->length_at, most_words = sieve->most_words;
	const size_t ahead = left >= count + PACKETS_AHEAD ? PACKETS_AHEAD : 0;
	size_t size = (size_t)count * tiles * TILE;
	tile *next = to;

	for (const struct kelp_packet *packet = packets; packet < packets + count; packet++) {
		const u8 *data = packet->data;
		const u32 words =
			likely(fills_tiles(packet->len)) ? data[length_at] & 0xf : HEADER_LENGTHS;

		__builtin_prefetch(packet[ahead].data);
		if (likely(words <= most_words)) {
			sift_packet(sieve->picks[words], data, packet->len, next, tiles);
		} else {
			*next = (tile){ (u8)words };
			size += copy_unsifted((u8 *)to + size, packet);
		}
		next += tiles;
	}
	return size;
}

UNROLLED void spread_packet(const tile picks[TILES][TILES], const tile *from, tile *to, u32 tiles)
{
	pair front = { 0 }, back = { 0 };

#pragma GCC unroll 4
	for (u32 i = 0; i < tiles; i++) {
		const pair *moves = (const pair *)picks[i];
		const pair bytes = JOIN(from[i], from[i]);

		front |= PICK(bytes, moves[0]);
		back |= PICK(bytes, moves[1]);
	}
	((pair *)to)[0] = front;
	((pair *)to)[1] = back;
}

UNROLLED void spread(const struct sieve *sieve, struct kelp_packet *packets, u32 count, tile *from,
		     tile windows[][TILES], u32 tiles)
{
	const u32 most_words = sieve->most_words;
	u8 *unsifted = (u8 *)(from + (size_t)count * tiles);

	for (size_t i = 0; i < count; i++, from += tiles) {
		const u32 words = *(const u8 *)from & 0xf;

		if (likely(words <= most_words && fills_tiles(packets[i].len))) {
			packets[i].data = (u8 *)windows[i];
			spread_packet(sieve->picks[words], from, windows[i], tiles);
		} else {
			packets[i].data = unsifted;
			unsifted += unsifted_size(packets[i].len);
		}
	}
}

/* The loops are compiled for each number of tiles. */
#define FOR_TILES(loop, sieve, ...)                          \
	((sieve)->tiles == 1 ? loop(sieve, __VA_ARGS__, 1) : \
	 (sieve)->tiles == 2 ? loop(sieve, __VA_ARGS__, 2) : \
	 (sieve)->tiles == 3 ? loop(sieve, __VA_ARGS__, 3) : \
			       loop(sieve, __VA_ARGS__, TILES))

SHUFFLES size_t sieve_sift(const struct sieve *sieve, const struct kelp_packet *packets, u32 count,
			   size_t left, tile *to)
{
	return FOR_TILES(sift, sieve, packets, count, left, to);
}

SHUFFLES void sieve_spread(const struct sieve *sieve, struct kelp_packet *packets, u32 count,
			   tile *from, tile windows[][TILES])
{
	FOR_TILES(spread, sieve, packets, count, from, windows);
}
