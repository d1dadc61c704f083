/*
 * XDP programs with maps against Linux's JIT. Linux's time is net of an empty program that is fed
 * the same way, so its packets are in the cache for free. kelp is timed in process when it has to
 * fetch them and when each batch has just been copied in, and the second way in the sandbox too.
 *
 * Arguments, if any, are pairs of an object and its --maps file, to time instead. A NAME.pcap
 * among them gives the packets for the pairs that follow it.
 */
#include <err.h>
#include <glob.h>
#include <math.h>
#include <netinet/in.h>
#include <pcap/pcap.h>
#include <stdlib.h>
#include <string.h>

#include "bench/map_progs/lookups.h"
#include "bench/support/commands.h"
#include "bench/support/kernel_side.h"
#include "bench/support/map_files.h"
#include "bench/support/player.h"
#include "bench/support/targets.h"
#include "tests/support/traffic.h"

/* There are lookups enough to reach nearly every key of the larger tables. */
enum { PACKETS = 65536, LOOKUPS = 262144, ROUNDS = 9, XDP_PASS = 2 };

enum column { LINUX, FETCHED, CACHED, SANDBOXED, COLUMNS };

#define MAPS_FILE "maps.json"

struct subject {
	const char *name, *object, *maps_file;
	struct kelp_options options;
	const struct kelp_packet *packets;
	u32 count;
};

/* kelp's, over Linux's. */
struct speeds {
	struct geomean fetched, cached;
};

struct comparison {
	const struct subject *subject;
	struct player in_process, sandboxed;
	struct kernel_side side;
	double kernel_seconds, feeding_seconds;
};

static void run_kernel(void *context)
{
	struct comparison *comparison = context;

	comparison->feeding_seconds = kernel_side_time(&comparison->side, FEED_EMPTY);
	comparison->kernel_seconds =
		kernel_side_time(&comparison->side, FEED_PROGRAM) - comparison->feeding_seconds;
}

static void open_player(struct player *player, const struct subject *subject, u32 flags)
{
	struct kelp_options options = subject->options;

	options.flags = flags;
	player_open(player, must_open_with_maps(subject->object, subject->maps_file, &options),
		    subject->packets, subject->count);
}

/* On the first PACKETS of one more pass. Returns the percentage whose verdict is not to pass. */
static double compare_verdicts(struct comparison *comparison)
{
	static u32 verdicts[PACKETS];
	u32 acted_on = 0;

	play_fetched(&comparison->in_process);
	play_fetched(&comparison->sandboxed);
	kernel_side_run(&comparison->side, verdicts, PACKETS);
	for (u32 i = 0; i < PACKETS; i++) {
		const u32 in_process = comparison->in_process.verdicts[i];
		const u32 sandboxed = comparison->sandboxed.verdicts[i];

		if (in_process != verdicts[i] || sandboxed != verdicts[i])
			errx(1, "%s: packet %u gets %u from Linux, %u from kelp and %u sandboxed",
			     comparison->subject->name, i, verdicts[i], in_process, sandboxed);
		acted_on += verdicts[i] != XDP_PASS;
	}
	return 100.0 * acted_on / PACKETS;
}

static void measure(const struct subject *subject, struct speeds *speeds)
{
	struct comparison c = { .subject = subject };
	struct rival rivals[COLUMNS] = {
		[LINUX] = { run_kernel, &c, .own_seconds = &c.kernel_seconds },
		[FETCHED] = { play_fetched, &c.in_process, .own_seconds = &c.in_process.seconds },
		[CACHED] = { play_cached, &c.in_process, .own_seconds = &c.in_process.seconds },
		[SANDBOXED] = { play_cached, &c.sandboxed, .own_seconds = &c.sandboxed.seconds },
	};

	open_player(&c.in_process, subject, KELP_IN_PROCESS);
	open_player(&c.sandboxed, subject, 0);
	rivals[FETCHED].kelp = c.in_process.kelp;
	rivals[SANDBOXED].kelp = c.sandboxed.kelp;
	kernel_side_open(&c.side, subject->object, &subject->options, c.in_process.kelp,
			 subject->packets, subject->count);
	compare_verdicts(&c);
	race(rivals, COLUMNS, ROUNDS);
	print_cell(compare_verdicts(&c), "%");
	print_cell(c.feeding_seconds * 1e9 / subject->count, "");
	for (int i = 0; i < COLUMNS; i++)
		print_cell(rivals[i].seconds * 1e9 / subject->count, "");
	for (int i = FETCHED; i < COLUMNS; i++)
		print_cell(rivals[LINUX].seconds / rivals[i].seconds, "x");
	printf("  %s\n", subject->name);
	fflush(stdout);
	geomean_add(&speeds->fetched, rivals[LINUX].seconds / rivals[FETCHED].seconds);
	geomean_add(&speeds->cached, rivals[LINUX].seconds / rivals[CACHED].seconds);
	kernel_side_close(&c.side);
	player_close(&c.in_process);
	player_close(&c.sandboxed);
}

/* A hash map holds all its keys. An LRU map meets an eighth more, and so keeps evicting. */
static struct lookup_key draw_key(struct random *random, enum target target, u32 entries)
{
	struct random of_key = { random_below(random, target == TARGET_LRU ? entries + entries / 8 :
									     entries) };
	struct lookup_key key;

	if (target == TARGET_LPM)
		return (struct lookup_key){ { htonl(draw_routed_address(random, entries)) } };
	random_fill(&of_key, &key, sizeof(key));
	return key;
}

static void measure_lookups(enum target target, const char *program, u32 entries,
			    struct speeds *speeds)
{
	static struct lookup_frame frames[LOOKUPS];
	static struct kelp_packet packets[LOOKUPS];
	struct random random = { entries };
	char table[16], name[32];
	const struct kelp_setting size = { table, NULL, entries };
	const struct subject subject = {
		name,
		BUILD_DIR "/bench/map_progs/lookups.bpf.o",
		target == TARGET_LPM ? MAPS_FILE : NULL,
		{ .program = program, .settings = &size, .setting_count = 1 },
		packets,
		LOOKUPS,
	};

	for (u32 i = 0; i < LOOKUPS; i++) {
		frames[i].key = draw_key(&random, target, entries);
		packets[i] =
			(struct kelp_packet){ .data = (u8 *)&frames[i], .len = sizeof(frames[i]) };
	}
	snprintf(table, sizeof(table), "%s_table", program);
	snprintf(name, sizeof(name), "%s=%u", table, entries);
	if (target == TARGET_LPM)
		write_routes(MAPS_FILE, entries);
	measure(&subject, speeds);
}

static void measure_map_kind(enum target target, const char *program)
{
	struct speeds speeds = { 0 };

	measure_lookups(target, program, 1024, &speeds);
	measure_lookups(target, program, 65536, &speeds);
	target_report(target, geomean_least(&speeds.fetched));
}

static void measure_program(const char *object, const char *maps_file,
			    const struct kelp_packet *packets, struct speeds *speeds)
{
	measure(&(struct subject){ basename(object), object, maps_file, .packets = packets,
				   .count = PACKETS },
		speeds);
}

static void measure_usual_programs(const struct kelp_packet *packets, struct speeds *speeds)
{
	glob_t found = { 0 };

	measure_program(EXAMPLE("flow_counter"), NULL, packets, speeds);
	write_firewall_rules(MAPS_FILE);
	measure_program(EXAMPLE("firewall"), MAPS_FILE, packets, speeds);
	write_services(MAPS_FILE);
	measure_program(EXAMPLE("load_balancer"), MAPS_FILE, packets, speeds);
	write_xdp_filter_lists(MAPS_FILE);
	if (glob("/usr/lib/*/bpf/xdpfilt_alw_all.o", 0, NULL, &found))
		puts("xdp-filter is skipped: Debian's libxdp1 package is not installed.");
	else
		measure_program(found.gl_pathv[0], MAPS_FILE, packets, speeds);
	globfree(&found);
}

/* The packets last until the next call. */
static const struct kelp_packet *read_packets(const char *path)
{
	static struct kelp_packet packets[PACKETS];
	static u8 starts[PACKETS][FED_BYTES];
	char problem[PCAP_ERRBUF_SIZE];
	pcap_t *pcap = pcap_open_offline(path, problem);

	if (!pcap)
		errx(1, "%s", problem);
	for (u32 i = 0; i < PACKETS; i++) {
		struct pcap_pkthdr *record;
		const u8 *bytes;

		if (pcap_next_ex(pcap, &record, &bytes) != 1 || record->caplen > TRAFFIC_MAX_FRAME)
			errx(1, "%s must start with %d frames of at most %d bytes", path, PACKETS,
			     TRAFFIC_MAX_FRAME);
		memcpy(starts[i], bytes, MIN(record->caplen, FED_BYTES));
		packets[i] = (struct kelp_packet){ .data = starts[i],
						   .len = record->caplen,
						   .wire_len = record->len };
	}
	pcap_close(pcap);
	return packets;
}

static void measure_given_programs(char **arguments, const struct kelp_packet *packets,
				   struct speeds *speeds)
{
	while (*arguments) {
		const char *path = *arguments++, *suffix = strrchr(path, '.');

		if (suffix && !strcmp(suffix, ".pcap"))
			packets = read_packets(path);
		else if (*arguments)
			measure_program(path, *arguments++, packets, speeds);
		else
			errx(1, "%s needs a maps file after it", path);
	}
}

int main(int argc, char **argv)
{
	struct speeds speeds = { 0 };
	struct kelp_packet *packets;

	if (!kernel_is_available()) {
		puts("Maps against Linux are skipped: loading programs needs privilege.");
		for (enum target target = TARGET_HASH; target <= TARGET_WORST_CACHED; target++)
			target_report(target, NAN);
		return 0;
	}
	packets = traffic_packets(PACKETS);
	if (!packets)
		err(1, "packets");
	printf("Programs with maps against Linux's JIT: ns a packet and speeds, median of %d\n",
	       ROUNDS);
	printf(" %9s %9s %9s", "not PASS", "feeding", "Linux net");
	for (int i = 0; i < 2; i++)
		printf(" %9s %9s %9s", "kelp", "in cache", "sandbox");
	putchar('\n');
	measure_given_programs(argv + 1, packets, &speeds);
	if (argc == 1) {
		enter_scratch_folder();
		measure_map_kind(TARGET_HASH, "hash");
		measure_lookups(TARGET_HASH, "hash", 1 << 20, &(struct speeds){ 0 });
		measure_map_kind(TARGET_LRU, "lru");
		measure_map_kind(TARGET_LPM, "lpm");
		measure_usual_programs(packets, &speeds);
	}
	target_report(TARGET_REAL_FETCHED, geomean_value(&speeds.fetched));
	target_report(TARGET_WORST_FETCHED, geomean_least(&speeds.fetched));
	target_report(TARGET_REAL_CACHED, geomean_value(&speeds.cached));
	target_report(TARGET_WORST_CACHED, geomean_least(&speeds.cached));
	free(packets);
	return 0;
}
