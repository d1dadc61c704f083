/* The packet path: bursts are received and submitted while earlier ones are with the worker. */
#include <rte_ethdev.h>
#include <stdlib.h>

#include "forward.h"

enum { BURST = 32, IN_FLIGHT = 16, LONGEST_CHAIN = 9728 /* bytes of a jumbo frame */ };
enum { XDP_PASS = 2 };

struct burst {
	struct rte_mbuf *mbufs[BURST];
	struct kelp_packet packets[BURST];
	uint32_t verdicts[BURST];
	uint8_t flat[BURST][LONGEST_CHAIN];
};

struct path {
	struct forwarder *forwarder;
	struct kelp *kelp;
	uint16_t port;
	unsigned submitted, collected;
	struct burst bursts[IN_FLIGHT];
};

/* A program needs its packet in one piece, so a chain is copied to @flat. Others run in the pool.
 */
static struct kelp_packet packet_of(const struct rte_mbuf *mbuf, uint8_t *flat)
{
	const uint32_t len = RTE_MIN(mbuf->pkt_len, (uint32_t)LONGEST_CHAIN);

	return (struct kelp_packet){ .data = (uint8_t *)rte_pktmbuf_read(mbuf, 0, len, flat),
				     .len = len,
				     .wire_len = mbuf->pkt_len,
				     .ingress = mbuf->port };
}

static void receive(struct path *path)
{
	struct burst *burst = &path->bursts[path->submitted % IN_FLIGHT];
	const uint16_t count = rte_eth_rx_burst(path->port, 0, burst->mbufs, BURST);
	const struct kelp_batch batch = { burst->packets, count, burst->verdicts, burst };

	if (!count)
		return;
	for (uint16_t i = 0; i < count; i++)
		burst->packets[i] = packet_of(burst->mbufs[i], burst->flat[i]);
	check(path->kelp, kelp_submit(path->kelp, &batch));
	path->submitted++;
}

/* A full queue holds this core up, until the forwarder stops. */
static void transmit(const struct path *path, struct rte_mbuf **mbufs, uint16_t count)
{
	uint16_t sent = 0;

	while (sent < count && path->forwarder->phase == FORWARDING)
		sent += rte_eth_tx_burst(path->port ^ 1, 0, mbufs + sent, count - sent);
	rte_pktmbuf_free_bulk(mbufs + sent, count - sent);
	path->forwarder->sent += sent;
}

static void finish(struct path *path, const struct kelp_batch *batch)
{
	struct burst *burst = batch->tag;
	uint16_t passed = 0;

	for (size_t i = 0; i < batch->count; i++) {
		if (batch->verdicts[i] == XDP_PASS)
			burst->mbufs[passed++] = burst->mbufs[i];
		else
			rte_pktmbuf_free(burst->mbufs[i]);
	}
	transmit(path, burst->mbufs, passed);
	path->forwarder->received += batch->count;
	path->collected++;
}

void forward(struct forwarder *forwarder, struct kelp *kelp, uint16_t port)
{
	struct path *path = calloc(1, sizeof(*path));

	if (!path)
		err(1, "bursts");
	path->forwarder = forwarder;
	path->kelp = kelp;
	path->port = port;
	while (forwarder->phase != STOPPED || path->collected != path->submitted) {
		const bool has_room = path->submitted - path->collected < IN_FLIGHT;
		struct kelp_batch batch;

		if (has_room && forwarder->phase == FORWARDING)
			receive(path);
		if (check(kelp, kelp_collect(kelp, &batch, has_room ? KELP_NO_WAIT : KELP_WAIT)))
			finish(path, &batch);
	}
	free(path);
}
