#include "bench/support/player.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "bench/map_progs/feeder.h"
#include "bench/support/measure.h"
#include "tests/support/traffic.h"

enum { HEADROOM = 128, NS_APART = 7000 };

void player_open(struct player *player, struct kelp *kelp, const struct kelp_packet *packets,
		 u32 count)
{
	const size_t room = HEADROOM + ALIGN_UP(TRAFFIC_MAX_FRAME, CACHE_LINE);

	*player = (struct player){
		.kelp = kelp,
		.packets = packets,
		.count = count,
		.batch = USUAL_BATCH,
		.verdicts = calloc(count, sizeof(u32)),
		.copies = calloc(count, sizeof(struct kelp_packet)),
		.bytes = calloc(count + 1, room),
		.clock_ns = packets->time_ns,
	};
	if (!player->verdicts || !player->copies || !player->bytes)
		err(1, "packets");
}

void player_close(struct player *player)
{
	kelp_close(player->kelp);
	free(player->verdicts);
	free(player->copies);
	free(player->bytes);
}

/* Only as far as the headers go. */
static void copy_packets(struct player *player, u32 first, u32 count)
{
	const bool resizes = kelp_get_info(player->kelp)->flags & KELP_INFO_RESIZES_PACKETS;
	u8 *next = (u8 *)ALIGN_UP((uintptr_t)player->bytes, CACHE_LINE);

	for (u32 i = 0; i < count; i++) {
		const struct kelp_packet *packet = &player->packets[first + i];
		struct kelp_packet *copy = &player->copies[i];

		*copy = *packet;
		copy->time_ns = player->clock_ns += NS_APART;
		copy->headroom = resizes ? HEADROOM : 0;
		copy->data =
			memcpy(next + copy->headroom, packet->data, MIN(packet->len, FED_BYTES));
		next = copy->data + ALIGN_UP(packet->len, CACHE_LINE);
	}
}

static void run_batch(const struct player *player, struct kelp_packet *packets, u32 *verdicts)
{
	struct kelp_event event;

	run_in_batches(player->kelp, packets, USUAL_BATCH, player->batch, verdicts);
	while (kelp_next_event(player->kelp, &event) == 1)
		continue;
}

static void play(struct player *player, u32 at_once)
{
	player->seconds = 0;
	for (u32 first = 0; first < player->count; first += at_once) {
		double start;

		copy_packets(player, first, at_once);
		start = now_seconds();
		for (u32 i = 0; i < at_once; i += USUAL_BATCH)
			run_batch(player, player->copies + i, player->verdicts + first + i);
		player->seconds += now_seconds() - start;
	}
}

void play_fetched(void *player)
{
	play(player, ((struct player *)player)->count);
}

void play_cached(void *player)
{
	play(player, USUAL_BATCH);
}
