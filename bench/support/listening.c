#include "bench/support/listening.h"

#include <ctype.h>
#include <err.h>
#include <fcntl.h>
#include <pcap/pcap.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/traffic.h"

/* tcpdump leaves behind what the kernel still holds, which may take a second to hand it over. */
enum { DRAIN_MICROSECONDS = 1200000, LINE_SIZE = 256 };

static void send_packets(u64 count)
{
	char message[PCAP_ERRBUF_SIZE];
	pcap_t *pcap = pcap_open_live("near", 1, false, 0, message);
	struct random random = { 1 };
	u8 frame[TRAFFIC_MAX_FRAME];

	if (!pcap || pcap_setdirection(pcap, PCAP_D_IN))
		errx(1, "%s", pcap ? pcap_geterr(pcap) : message);
	for (u64 i = 0; i < count; i++)
		if (pcap_inject(pcap, frame, traffic_frame(&random, TRAFFIC_SMALL, frame)) < 0)
			errx(1, "%s", pcap_geterr(pcap));
	pcap_close(pcap);
}

/* Returns the last number before @words, in the first line that has them. */
static u64 await_message(FILE *messages, const char *words)
{
	char line[LINE_SIZE], *at = NULL;

	while (!at && fgets(line, sizeof(line), messages))
		at = strstr(line, words);
	if (!at)
		errx(1, "the capture never said '%s'", words);
	while (at > line && !isdigit((u8)at[-1]))
		at--;
	while (at > line && isdigit((u8)at[-1]))
		at--;
	return strtoull(at, NULL, 10);
}

struct listening listen_to_traffic(struct process *process, u64 count, bool is_stalled)
{
	struct listening result = { .cpu_seconds = -process->cpu_seconds };
	FILE *messages;
	int ends[2];
	pid_t pid;

	messages = pipe2(ends, O_CLOEXEC) ? NULL : fdopen(ends[0], "r");
	if (!messages)
		err(1, "pipe");
	pid = process_spawn(process, ends[1]);
	close(ends[1]);
	await_message(messages, "listening on");
	if (is_stalled)
		kill(pid, SIGSTOP);
	result.sending_seconds = -now_seconds();
	send_packets(count);
	result.sending_seconds += now_seconds();
	kill(pid, SIGCONT);
	usleep(DRAIN_MICROSECONDS);
	kill(pid, SIGINT);
	result.dropped = await_message(messages, "dropped by");
	process_wait(process, pid);
	fclose(messages);
	result.cpu_seconds += process->cpu_seconds;
	return result;
}
