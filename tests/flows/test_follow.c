/* Streams against tshark's "follow", on real captures. Ports tell their connections apart. */
#include "tests/support/chunks.h"
#include "tests/support/command.h"
#include "tests/support/test.h"

enum { MAX_DIRECTIONS = 2048 };

/* The bytes are hex, as both tools print them. */
struct direction {
	u32 ports[2]; /* from, to */
	char *text;
	size_t size, matched;
	u32 next_place;
	bool is_past_gap; /* that nothing acknowledges, where tshark stops */
};

struct directions {
	struct direction at[MAX_DIRECTIONS];
	size_t count;
};

static struct direction *direction_of(struct directions *all, u32 from, u32 to)
{
	for (size_t i = 0; i < all->count; i++)
		if (all->at[i].ports[0] == from && all->at[i].ports[1] == to)
			return &all->at[i];
	assert_true(all->count < MAX_DIRECTIONS);
	all->at[all->count] = (struct direction){ .ports = { from, to } };
	return &all->at[all->count++];
}

static void append(struct direction *direction, const char *hex)
{
	char *text;

	/* "bytes missing in capture file]", which tshark puts in a hole's place. */
	if (strstr(hex, "6279746573206d697373696e6720696e20636170747572652066696c655d"))
		return;
	text = realloc(direction->text, direction->size + strlen(hex) + 1);
	assert_non_null(text);
	direction->text = text;
	direction->size = stpcpy(direction->text + direction->size, hex) - direction->text;
}

static void follow_with_tshark(struct directions *all, const char *capture, u32 connections)
{
	char *text = strdup(run_shell("tshark -nq -r %s $(seq -f '-z follow,tcp,raw,%%g' 0 %u)",
				      capture, connections - 1)
				    .out);
	u32 ports[2] = { 0 };

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		const bool is_reply = *line == '\t';

		if (!strncmp(line, "Node ", strlen("Node ")))
			ports[line[strlen("Node ")] == '1'] =
				strtoul(strrchr(line, ':') + 1, NULL, 10);
		else if (*line && !line[strspn(line, "\t0123456789abcdef")])
			append(direction_of(all, ports[is_reply], ports[!is_reply]),
			       line + is_reply);
	}
	free(text);
}

static void match_chunk(struct directions *all, const char *hex)
{
	const size_t header_size = offsetof(struct chunk, bytes);
	struct direction *direction;
	struct chunk chunk;

	for (size_t i = 0; i < header_size; i++)
		((u8 *)&chunk)[i] = strtoul((char[]){ hex[2 * i], hex[2 * i + 1], 0 }, NULL, 16);
	direction = direction_of(all, chunk.ports[chunk.side], chunk.ports[!chunk.side]);
	direction->is_past_gap |=
		direction->matched == direction->size && chunk.place != direction->next_place;
	if (direction->is_past_gap)
		return;
	assert_true(direction->matched + 2 * (size_t)chunk.length <= direction->size);
	assert_memory_equal(direction->text + direction->matched, hex + 2 * header_size,
			    2 * (size_t)chunk.length);
	direction->matched += 2 * (size_t)chunk.length;
	direction->next_place = chunk.place + chunk.length;
}

/* Returns how many directions have bytes that tshark leaves out. */
static size_t assert_same_streams(const char *capture, u32 connections)
{
	static const char member[] = "\"hex\": \"";
	static struct directions all;
	size_t longer = 0;

	require_package("tshark", !run_shell("command -v tshark").status);
	require_path(capture);
	all.count = 0;
	follow_with_tshark(&all, capture, connections);
	assert_int_not_equal(all.count, 0);
	for (const char *at =
		     run_shell("kelp run " TEST_PROG("streams") " --program copies -r %s", capture)
			     .out;
	     (at = strchr(at, '{')); at = strchr(at, '}'))
		match_chunk(&all, (char *)memmem(at, strchr(at, '}') - at, member, strlen(member)) +
					  strlen(member));
	for (size_t i = 0; i < all.count; i++) {
		assert_int_equal(all.at[i].matched, all.at[i].size);
		longer += all.at[i].is_past_gap;
		free(all.at[i].text);
	}
	return longer;
}

#define CAPTURE(name) SHARED_PATH("captures/" name)

static void streams_have_the_same_bytes(UNUSED void **state)
{
	assert_int_equal(assert_same_streams(CAPTURE("pcpp-four_ipv6_http_streams.pcap"), 4), 0);
	assert_int_equal(assert_same_streams(CAPTURE("pcpp-one_http_stream_rst.pcap"), 1), 0);
	assert_int_equal(assert_same_streams(CAPTURE("tcpdump-geneve.pcap"), 1), 0);
	assert_int_equal(assert_same_streams(CAPTURE("tcpdump-bgp-role.pcapng"), 1), 0);
}

static void with_many_holes_they_also_have_what_follows_the_last(UNUSED void **state)
{
	assert_int_equal(assert_same_streams(CAPTURE("pcpp-tls2.pcap"), 450), 119);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(streams_have_the_same_bytes),
		cmocka_unit_test(with_many_holes_they_also_have_what_follows_the_last),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
