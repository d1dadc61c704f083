/*
 * `kelp filter --strings` against libpcap with Hyperscan's streams, in the processor time of all
 * threads and workers. An argument chooses a kind of strings, or "small" for small segments.
 */
#include <err.h>
#include <math.h>
#include <stdlib.h>

#include "bench/support/commands.h"
#include "bench/support/connections.h"
#include "bench/support/targets.h"

enum {
	CAPTURE_BYTES = 500000000,
	TEXT_BYTES = 32 << 20,
	PLANTED_EVERY = 1 << 20,
	MANY = 5000,
	ROUNDS = 5,
};

static const enum string_kind kinds[] = { STRINGS_TOKENS, STRINGS_HOSTS, STRINGS_PHRASES,
					  STRINGS_LETTERS };

struct contest {
	struct process kelp;
	struct hyperscan *hyperscan;
	double peer_seconds;
	u64 peer_matches;
};

static void run_peer(void *context)
{
	struct contest *contest = context;
	const double before = thread_seconds();

	contest->peer_matches = count_with_hyperscan("text.pcap", contest->hyperscan);
	contest->peer_seconds = thread_seconds() - before;
}

static u64 read_count(void)
{
	FILE *file = fopen("count.txt", "re");
	char line[32];

	if (!file || !fgets(line, sizeof(line), file))
		errx(1, "kelp has printed no count");
	fclose(file);
	return strtoull(line, NULL, 10);
}

static void write_strings(struct string_list list)
{
	FILE *file = file_begin("strings.txt");

	for (u32 i = 0; i < list.count; i++)
		fprintf(file, "%.*s\n", list.strings[i].length, list.strings[i].text);
	file_end(file);
}

#define SEARCH(capture) KELP_ARGV("filter", "-r", capture, "--strings", "strings.txt", "--count")

struct worst {
	double ratios[2]; /* for one string, and for MANY */
	double open_seconds;
};

static void measure(enum string_kind kind, u32 count, struct text text, struct worst *worst)
{
	const struct string_list list = make_strings(kind, count, text);
	struct contest contest = { .kelp = { SEARCH("text.pcap"), .output = "count.txt" },
				   .hyperscan = hyperscan_compile(list) };
	struct process opening = { .argv = SEARCH("short.pcap") };
	struct rival rivals[] = {
		process_cpu_rival(&contest.kelp),
		{ contest.hyperscan ? run_peer : NULL, &contest,
		  .own_seconds = &contest.peer_seconds },
		process_rival(&opening),
	};
	const double *const kelp = &rivals[0].seconds, *const peer = &rivals[1].seconds;

	write_strings(list);
	race(rivals, ARRAY_SIZE(rivals), ROUNDS);
	if (contest.hyperscan && read_count() != contest.peer_matches)
		errx(1, "kelp selects %llu packets, and Hyperscan %llu",
		     (unsigned long long)read_count(), (unsigned long long)contest.peer_matches);
	printf(" %-8s %6u %9llu", string_kind_names[kind], count, (unsigned long long)read_count());
	print_cell(rivals[2].seconds * 1e3, "");
	print_cell(*kelp * 1e3, "");
	print_cell(*peer * 1e3, "");
	print_cell(*kelp / *peer, "x");
	putchar('\n');
	worst->ratios[count > 1] = fmax(worst->ratios[count > 1], *kelp / *peer);
	worst->open_seconds = fmax(worst->open_seconds, rivals[2].seconds);
	if (contest.hyperscan)
		hyperscan_release(contest.hyperscan);
	free(list.strings);
}

/* The text with the first token of each set here and there, so that each has something to find. */
static struct text make_planted(struct text text)
{
	const struct text planted = { malloc(text.size), text.size };
	const struct string_list lists[] = { make_strings(STRINGS_TOKENS, 1, text),
					     make_strings(STRINGS_TOKENS, MANY, text) };

	if (!planted.bytes)
		err(1, "text");
	memcpy(planted.bytes, text.bytes, text.size);
	for (size_t i = 0; i < text.size / PLANTED_EVERY; i++)
		memcpy(planted.bytes + i * PLANTED_EVERY, lists[i % 2].strings->text,
		       lists[i % 2].strings->length);
	free(lists[0].strings);
	free(lists[1].strings);
	return planted;
}

static void write_captures(struct text text, u32 least, u32 most)
{
	const struct text planted = make_planted(text);

	write_connections("text.pcap", CAPTURE_BYTES, planted, least, most);
	write_connections("short.pcap", 1, planted, least, most);
	free(planted.bytes);
	printf("500 MB of connections, in segments of %u to %u bytes: ms, in the sandbox\n", least,
	       most);
	printf(" %-8s %6s %9s %9s %9s %9s %9s\n", "strings", "count", "selected", "open",
	       "kelp CPU", "peer CPU", "time");
}

static void read_back(void)
{
	file_read_back("text.pcap");
	puts("The same, once it has been read back from the disk:");
}

static void measure_tokens(struct text text)
{
	struct worst unused = { 0 };

	measure(STRINGS_TOKENS, 1, text, &unused);
	measure(STRINGS_TOKENS, MANY, text, &unused);
}

int main(int argc, char **argv)
{
	const struct text text = make_text(TEXT_BYTES);
	struct worst usual = { { NAN, NAN }, NAN };

	setlinebuf(stdout);
	enter_scratch_folder();
	write_captures(text, 1400, 1400);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (!is_chosen(string_kind_names[kinds[i]], argc, argv))
			continue;
		measure(kinds[i], 1, text, &usual);
		measure(kinds[i], MANY, text, &usual);
	}
	read_back();
	measure_tokens(text);
	if (is_chosen("small", argc, argv)) {
		write_captures(text, 100, 500);
		measure_tokens(text);
		read_back();
		measure_tokens(text);
	}
	target_report(TARGET_ONE_STRING, usual.ratios[0]);
	target_report(TARGET_MANY_STRINGS, usual.ratios[1]);
	target_report(TARGET_STRINGS_OPEN, usual.open_seconds);
	return 0;
}
