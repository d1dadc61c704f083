/*
 * A handle for each thread, with the packets of a flow always going to the same one.
 * It runs an XDP or flow program on a capture, prints its bpf_printk text, and counts drops.
 *
 *   sharded handshake_time.bpf.o in.pcap
 */
#include <err.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/random.h>

#include "batch.h"

enum { SHARDS = 4, DEPTH = 2 };

/* The reader fills one batch while the thread runs the other. An empty batch is the last. */
struct shard {
	pthread_t thread;
	struct kelp *kelp;
	struct batch batches[DEPTH];
	sem_t filled, emptied;
	size_t sent, packets, dropped;
};

static int check(const struct kelp *kelp, int result)
{
	if (result < 0)
		errx(1, "%s", kelp_last_error(kelp)->message);
	return result;
}

static void print_events(struct kelp *kelp)
{
	struct kelp_event event;

	while (check(kelp, kelp_next_event(kelp, &event)))
		if (event.kind == KELP_EVENT_PRINT)
			printf("%.*s\n", (int)event.size, (const char *)event.data);
}

static void run_batch(struct shard *shard, struct batch *batch)
{
	const uint32_t drop = kelp_get_info(shard->kelp)->drop_verdict;

	check(shard->kelp, kelp_run(shard->kelp, batch->packets, batch->count, batch->verdicts));
	print_events(shard->kelp);
	for (size_t i = 0; i < batch->count; i++)
		shard->dropped += batch->verdicts[i] == drop;
	shard->packets += batch->count;
	batch->count = batch->used = 0;
}

static void *run_shard(void *argument)
{
	struct shard *shard = argument;

	for (size_t i = 0; !sem_wait(&shard->filled) && shard->batches[i % DEPTH].count; i++) {
		run_batch(shard, &shard->batches[i % DEPTH]);
		sem_post(&shard->emptied);
	}
	while (check(shard->kelp, kelp_flush(shard->kelp)))
		print_events(shard->kelp);
	print_events(shard->kelp);
	return NULL;
}

static void start_shard(struct shard *shard, const char *path)
{
	struct kelp_error error;

	shard->kelp = kelp_open_file(path, NULL, &error);
	if (!shard->kelp)
		errx(1, "%s", error.message);
	sem_init(&shard->filled, 0, 0);
	sem_init(&shard->emptied, 0, DEPTH - 1);
	if (pthread_create(&shard->thread, NULL, run_shard, shard))
		errx(1, "cannot start a thread");
}

static struct batch *open_batch(struct shard *shard)
{
	return &shard->batches[shard->sent % DEPTH];
}

static void send_batch(struct shard *shard)
{
	shard->sent++;
	sem_post(&shard->filled);
	sem_wait(&shard->emptied);
}

static void end_shard(struct shard *shard)
{
	if (open_batch(shard)->count)
		send_batch(shard);
	sem_post(&shard->filled);
	pthread_join(shard->thread, NULL);
	kelp_close(shard->kelp);
}

static void spread_packets(pcap_t *pcap, struct shard *shards)
{
	struct pcap_pkthdr *header;
	const u_char *data;
	uint64_t seed; /* secret, so that no sender can aim all flows at one thread */
	int result;

	if (getentropy(&seed, sizeof(seed)))
		err(1, "getentropy");
	while ((result = pcap_next_ex(pcap, &header, &data)) == 1) {
		const struct kelp_packet packet = packet_of(header, data);
		struct shard *shard = &shards[kelp_flow_hash(&packet, seed) % SHARDS];

		if (batch_add(open_batch(shard), packet))
			send_batch(shard);
	}
	if (result == PCAP_ERROR)
		errx(1, "%s", pcap_geterr(pcap));
}

int main(int argc, char **argv)
{
	static struct shard shards[SHARDS];
	char message[PCAP_ERRBUF_SIZE];
	size_t packets = 0, dropped = 0;
	pcap_t *pcap;

	if (argc != 3)
		errx(2, "usage: sharded PROGRAM CAPTURE");
	pcap = pcap_open_offline_with_tstamp_precision(argv[2], PCAP_TSTAMP_PRECISION_NANO,
						       message);
	if (!pcap || pcap_datalink(pcap) != DLT_EN10MB)
		errx(1, "%s", pcap ? "the capture is not of Ethernet" : message);
	for (int i = 0; i < SHARDS; i++)
		start_shard(&shards[i], argv[1]);
	spread_packets(pcap, shards);
	for (int i = 0; i < SHARDS; i++) {
		end_shard(&shards[i]);
		packets += shards[i].packets;
		dropped += shards[i].dropped;
	}
	printf("%zu packets, %zu dropped\n", packets, dropped);
	pcap_close(pcap);
	return 0;
}
