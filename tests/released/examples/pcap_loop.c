/*
 * A libpcap loop in which kelp does the filtering: counts a capture's matching packets.
 *
 *   pcap_loop in.pcap 'tcp port 443'
 */
#include <err.h>
#include <stdio.h>

#include "batch.h"

struct counter {
	struct kelp *kelp;
	struct batch batch;
	size_t matches;
};

static void run_batch(struct counter *counter)
{
	struct batch *batch = &counter->batch;

	if (kelp_run(counter->kelp, batch->packets, batch->count, batch->verdicts))
		errx(1, "%s", kelp_last_error(counter->kelp)->message);
	for (size_t i = 0; i < batch->count; i++)
		counter->matches += batch->verdicts[i] != 0;
	batch->count = batch->used = 0;
}

static void take_packet(u_char *user, const struct pcap_pkthdr *header, const u_char *data)
{
	struct counter *counter = (struct counter *)user;

	if (batch_add(&counter->batch, packet_of(header, data)))
		run_batch(counter);
}

int main(int argc, char **argv)
{
	static struct counter counter;
	char message[PCAP_ERRBUF_SIZE];
	struct bpf_program program;
	struct kelp_error error;
	pcap_t *pcap;

	if (argc != 3)
		errx(2, "usage: pcap_loop CAPTURE EXPRESSION");
	pcap = pcap_open_offline_with_tstamp_precision(argv[1], PCAP_TSTAMP_PRECISION_NANO,
						       message);
	if (!pcap)
		errx(1, "%s", message);
	if (pcap_compile(pcap, &program, argv[2], 1, PCAP_NETMASK_UNKNOWN))
		errx(1, "%s", pcap_geterr(pcap));
	counter.kelp = kelp_open_classic(&program, NULL, &error); /* in place of pcap_setfilter() */
	pcap_freecode(&program);
	if (!counter.kelp)
		errx(1, "%s", error.message);
	if (pcap_loop(pcap, -1, take_packet, (u_char *)&counter))
		errx(1, "%s", pcap_geterr(pcap));
	run_batch(&counter);
	printf("%zu packets\n", counter.matches);
	kelp_close(counter.kelp);
	pcap_close(pcap);
	return 0;
}
