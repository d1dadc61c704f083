/*
 * Real captures against libpcap: kelp must find the same packets in each file,
 * and each listed expression must select the same ones on every engine.
 */
#include <pcap/pcap.h>

#include "fuzz/oracles/three_valued.h"
#include "tests/support/capture_file.h"
#include "tests/support/test.h"

#define CORPUS SHARED_PATH("captures/")
#define MAX_LINKS 64

/* The packets of all captures that have one link type and byte order. */
struct pool {
	int dlt;
	bool swapped;
	struct bytes packets;
};

struct corpus {
	struct pool pools[MAX_LINKS];
	size_t pool_count;
};

/* The pools take over the packets' bytes. */
static void pool_packets(struct corpus *corpus, struct found *found)
{
	for (size_t i = 0; i < found->count; i++) {
		const struct found_packet *packet = &found->packets[i];
		struct pool *pool = corpus->pools, *end = pool + corpus->pool_count;

		while (pool < end && (pool->dlt != packet->dlt || pool->swapped != packet->swapped))
			pool++;
		corpus->pool_count += pool == end;
		assert_true(corpus->pool_count < MAX_LINKS);
		pool->dlt = packet->dlt;
		pool->swapped = packet->swapped;
		bytes_append(&pool->packets, &packet->packet, sizeof(packet->packet));
	}
	free(found->packets);
}

/* A row of the index gives a capture's name first, and its number of packets fifth. */
static bool read_capture(struct corpus *corpus, char *row)
{
	const char *copy = scratch_path("copy");
	struct found ours, theirs, again;
	char path[4096];

	snprintf(path, sizeof(path), CORPUS "%s", strsep(&row, "\t"));
	for (int column = 2; column < 5; column++)
		strsep(&row, "\t");
	assert_non_null(row);
	ours = read_with_kelp(path, copy);
	theirs = read_with_libpcap(path);
	again = read_with_kelp(copy, NULL);
	if (!ours.is_whole || ours.count != strtoul(row, NULL, 10))
		fail_msg("%s: kelp found %zu packets", path, ours.count);
	assert_same_packets(&ours, &theirs, theirs.count);
	assert_same_packets(&ours, &again, ours.count);
	found_release(&theirs);
	found_release(&again);
	pool_packets(corpus, &ours);
	return theirs.is_whole;
}

/* libpcap compiles for the other byte order only when it has opened such a file. */
static pcap_t *open_oracle(const struct pool *pool)
{
	struct capture_file file = { .swapped = pool->swapped };
	char message[PCAP_ERRBUF_SIZE];
	pcap_t *pcap;

	file_pcap_header(&file, PCAP_MICRO, 4, 0, pool->dlt);
	pcap = pcap_open_offline(file_save(&file, "oracle"), message);
	assert_non_null(pcap);
	return pcap;
}

/* libpcap's verdict without its optimiser, unless it lacks a field that it looks for. */
static bool should_match(const struct bpf_program *program, const struct kelp_packet *packet)
{
	/* Only a packet that it rejects can have been too short for it. */
	return bpf_filter(program->bf_insns, packet->data, packet->wire_len, packet->len) ||
	       three_valued_run(program, packet->data, packet->len, packet->wire_len).truth ==
		       IS_TRUE;
}

/* @program is NULL if libpcap refused the expression. */
static void compare_engine(const struct pool *pool, const char *expression,
			   const struct bpf_program *program, u32 flags)
{
	const struct kelp_options options = {
		.flags = flags | KELP_IN_PROCESS | (pool->swapped ? KELP_EXPR_SWAPPED : 0),
	};
	struct kelp_packet *packets = (void *)pool->packets.data;
	size_t count = pool->packets.size / sizeof(*packets);
	struct kelp_error error = { 0 };
	struct kelp *kelp = kelp_open_expr(expression, pool->dlt, &options, &error);
	u32 *verdicts;

	if (!kelp != !program)
		fail_msg("'%s' on link type %d: only one refuses. %s", expression, pool->dlt,
			 error.message);
	if (!kelp)
		return;
	verdicts = must_resize(NULL, count, sizeof(*verdicts));
	assert_int_equal(kelp_run(kelp, packets, count, verdicts), 0);
	for (size_t i = 0; i < count; i++)
		if (packets[i].status || !verdicts[i] == should_match(program, &packets[i]))
			fail_msg("'%s' on link type %d with flags %#x: packet %zu gets %u",
				 expression, pool->dlt, flags, i, verdicts[i]);
	free(verdicts);
	kelp_close(kelp);
}

static size_t compare_expressions(const struct pool *pool)
{
	static const u32 engines[] = { 0, KELP_NO_LANES, KELP_INTERPRET };
	char *list = read_whole_file(CORPUS "FILTERS.txt", NULL), *rest = list;
	pcap_t *pcap = open_oracle(pool);
	size_t compared = 0;

	for (const char *line = strsep(&rest, "\n"); rest; line = strsep(&rest, "\n")) {
		struct bpf_program program = { 0 };
		bool compiles = !pcap_compile(pcap, &program, line, 0, 0);

		for (size_t i = 0; i < ARRAY_SIZE(engines); i++)
			compare_engine(pool, line, compiles ? &program : NULL, engines[i]);
		compared += compiles;
		pcap_freecode(&program);
	}
	pcap_close(pcap);
	free(list);
	return compared;
}

static void release_pool(struct pool *pool)
{
	const struct kelp_packet *packets = (void *)pool->packets.data;

	for (size_t i = 0; i < pool->packets.size / sizeof(*packets); i++)
		free(packets[i].data);
	free(pool->packets.data);
}

static void every_expression_on_every_capture(UNUSED void **state)
{
	struct corpus corpus = { 0 };
	size_t beyond_libpcap = 0;
	char *table, *rest;

	require_path(CORPUS "INDEX.tsv");
	rest = table = read_whole_file(CORPUS "INDEX.tsv", NULL);
	strsep(&rest, "\n");
	for (char *row = strsep(&rest, "\n"); rest; row = strsep(&rest, "\n"))
		beyond_libpcap += !read_capture(&corpus, row);
	free(table);
	print_message("%zu captures that libpcap cannot read were read whole\n", beyond_libpcap);
	assert_true(corpus.pool_count > 0);
	for (size_t i = 0; i < corpus.pool_count; i++) {
		assert_true(compare_expressions(&corpus.pools[i]) > 0);
		release_pool(&corpus.pools[i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(every_expression_on_every_capture) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
