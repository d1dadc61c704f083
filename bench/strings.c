/*
 * Sets of strings against Hyperscan's streams, through kelp.h; search.c races whole commands.
 * An argument chooses a kind of strings, or "hostile".
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/string_work/search.h"
#include "bench/support/drive.h"
#include "bench/support/hyperscan.h"
#include "bench/support/measure.h"

enum {
	TEXT_BYTES = 8 << 20,
	SEGMENT = 1400,
	USUAL_COUNT = 5000,
	MOST_FOR_HYPERSCAN = USUAL_COUNT, /* it is slow to compile more */
	ROUNDS = 7,
};

/* A text cut into STREAMS streams, whose pieces take turns. */
struct pieces {
	struct kelp_packet *packets;
	u8 *bytes;
	u32 size, count;
};

struct searcher {
	const struct pieces *pieces;
	struct kelp *kelp;
	struct hyperscan *hyperscan;
	struct hs_stream *streams[STREAMS];
	u64 kelp_matches, hyperscan_matches;
	double open_seconds;
};

static struct pieces cut_text(struct text text, u32 size)
{
	const u32 each = text.size / size / STREAMS, count = each * STREAMS;
	const u32 len = sizeof(u32) + size;
	const struct pieces pieces = { calloc(count, sizeof(*pieces.packets)), calloc(count, len),
				       size, count };

	if (!pieces.packets || !pieces.bytes)
		err(1, "pieces");
	for (u32 i = 0; i < count; i++) {
		const u32 stream = i % STREAMS;
		u8 *data = pieces.bytes + (size_t)i * len;

		memcpy(mempcpy(data, &stream, sizeof(stream)),
		       text.bytes + (size_t)(stream * each + i / STREAMS) * size, size);
		pieces.packets[i] = (struct kelp_packet){ .data = data, .len = len };
	}
	return pieces;
}

static void run_kelp(void *context)
{
	struct searcher *searcher = context;
	u32 verdicts[USUAL_BATCH];

	for (u32 i = 0; i < searcher->pieces->count; i += USUAL_BATCH) {
		run_in_batches(searcher->kelp, searcher->pieces->packets + i, USUAL_BATCH,
			       USUAL_BATCH, verdicts);
		for (u32 j = 0; j < USUAL_BATCH; j++)
			searcher->kelp_matches += verdicts[j];
	}
}

static void run_hyperscan(void *context)
{
	struct searcher *searcher = context;
	const struct pieces *pieces = searcher->pieces;

	for (u32 i = 0; i < pieces->count; i++)
		searcher->hyperscan_matches +=
			hyperscan_count(searcher->hyperscan, searcher->streams[i % STREAMS],
					(u8 *)pieces->packets[i].data + sizeof(u32), pieces->size);
}

/* Opening lasts until a first packet has been searched, since that builds the matcher. */
static struct kelp *open_set(struct string_list list, u32 flags, double *seconds)
{
	const struct kelp_source source = { .name = BUILD_DIR "/bench/string_work/search.bpf.o" };
	const char *set = list.ignores_case ? "any_case" : "exact";
	const struct kelp_options options = { .flags = flags,
					      .program = list.ignores_case ? "count_any_case" :
									     "count_exact" };
	struct kelp_elements elements = { list.strings, calloc(list.count, sizeof(u32)),
					  sizeof(*list.strings), sizeof(u32), list.count };
	const double start = now_seconds();
	struct kelp *kelp = must_open(&source, &options);
	struct kelp_packet packet = { .data = (u8[sizeof(u32) + 1]){ 0 }, .len = sizeof(u32) + 1 };

	if (!elements.values || kelp_map_write(kelp, set, &elements, KELP_UPDATE_ANY))
		errx(1, "cannot fill the set: %s", kelp_last_error(kelp)->message);
	run_in_batches(kelp, &packet, 1, 1, &(u32){ 0 });
	*seconds = now_seconds() - start;
	free(elements.values);
	return kelp;
}

static void start(struct searcher *searcher, struct string_list list)
{
	*searcher = (struct searcher){ 0 };
	kelp_close(open_set(list, 0, &searcher->open_seconds));
	searcher->kelp = open_set(list, KELP_IN_PROCESS, &(double){ 0 });
	searcher->hyperscan = list.count <= MOST_FOR_HYPERSCAN ? hyperscan_compile(list) : NULL;
	for (u32 i = 0; searcher->hyperscan && i < STREAMS; i++)
		searcher->streams[i] = hyperscan_open(searcher->hyperscan);
}

static void stop(struct searcher *searcher)
{
	for (u32 i = 0; i < STREAMS; i++)
		hyperscan_close(searcher->streams[i]);
	if (searcher->hyperscan)
		hyperscan_release(searcher->hyperscan);
	kelp_close(searcher->kelp);
}

static void race_on(struct searcher *searcher, const struct pieces *pieces)
{
	const double gigabytes = (double)pieces->count * pieces->size * 1e-9;
	struct rival rivals[] = {
		{ .run = run_kelp, .context = searcher, .kelp = searcher->kelp },
		{ .run = searcher->hyperscan ? run_hyperscan : NULL, .context = searcher },
	};

	searcher->pieces = pieces;
	searcher->kelp_matches = searcher->hyperscan_matches = 0;
	race(rivals, ARRAY_SIZE(rivals), ROUNDS);
	if (searcher->hyperscan && searcher->kelp_matches != searcher->hyperscan_matches)
		errx(1, "the matches differ");
	print_cell(gigabytes / rivals[0].seconds, "");
	print_cell(rivals[1].seconds / rivals[0].seconds, "x");
}

static const u32 piece_sizes[] = { SEGMENT, 500, 100 };

static void measure_search(const char *name, struct string_list list, const struct pieces *cuts)
{
	static struct searcher searcher;

	start(&searcher, list);
	printf(" %-8s %-5s %6u", name, list.ignores_case ? "any" : "exact", list.count);
	print_cell(searcher.open_seconds * 1e3, "");
	for (size_t i = 0; i < ARRAY_SIZE(piece_sizes); i++)
		race_on(&searcher, &cuts[i]);
	print_cell((double)searcher.kelp_matches / ROUNDS / TEXT_BYTES * 1e6, "");
	putchar('\n');
	stop(&searcher);
}

static void measure_kind(enum string_kind kind, struct text text, const struct pieces *cuts)
{
	static const u32 counts[] = { 1, 10, 100, 1000, USUAL_COUNT, 100000 };

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		struct string_list list = make_strings(kind, counts[i], text);

		measure_search(string_kind_names[kind], list, cuts);
		list.ignores_case = true;
		if (list.count == 1 || list.count == USUAL_COUNT)
			measure_search(string_kind_names[kind], list, cuts);
		free(list.strings);
	}
}

/* Texts that all but match everywhere, and one that does. No sieve is of any use against them. */
static void measure_hostile(void)
{
	enum { COUNT = 4096, SIZE = STREAMS * SEGMENT };
	static struct kelp_string strings[COUNT];
	static char bytes[SIZE];
	const struct pieces pieces =
		cut_text((struct text){ memset(bytes, 'a', SIZE), SIZE }, SEGMENT);
	struct searcher searcher = { .pieces = &pieces };
	struct rival rival = { .run = run_kelp, .context = &searcher };

	for (u32 i = 0; i < COUNT; i++) {
		strings[i].length = KELP_MAX_STRING - i % 200;
		memset(strings[i].text, 'a', KELP_MAX_STRING);
		strings[i].text[0] = (char)('a' + (i / 200 % 2 ? 1 : -1) * (1 + i / 400));
	}
	for (u32 matches = 0; matches < 2; matches++) {
		if (matches)
			strings[0].text[0] = 'a';
		searcher.kelp = open_set((struct string_list){ strings, COUNT, false },
					 KELP_IN_PROCESS, &searcher.open_seconds);
		race(&rival, 1, 3);
		printf("%d strings like baaa... in aaa..., %s: %.1f ns a byte\n", COUNT,
		       matches ? "with a match at each" : "with no match",
		       rival.seconds * 1e9 / SIZE);
		kelp_close(searcher.kelp);
	}
	free(pieces.packets);
	free(pieces.bytes);
}

int main(int argc, char **argv)
{
	const struct text text = make_text(TEXT_BYTES);
	struct pieces cuts[ARRAY_SIZE(piece_sizes)];

	setlinebuf(stdout);
	printf("Searching %d streams in process: GB/s by the size of a piece, and that over Hyperscan's.\n",
	       STREAMS);
	printf(" %-8s %-5s %6s %9s", "strings", "case", "count", "open, ms");
	for (size_t i = 0; i < ARRAY_SIZE(cuts); i++) {
		cuts[i] = cut_text(text, piece_sizes[i]);
		printf(" %9u %9s", piece_sizes[i], "speed");
	}
	printf(" %9s\n", "ends a MB");
	for (enum string_kind kind = 0; kind < STRING_KINDS; kind++)
		if (is_chosen(string_kind_names[kind], argc, argv))
			measure_kind(kind, text, cuts);
	if (is_chosen("hostile", argc, argv))
		measure_hostile();
	return 0;
}
