/* What the tables of sockets and connections do where the kernel's test run cannot show it. */
#include <arpa/inet.h>
#include <errno.h>
#include <linux/bpf.h>
#include <linux/netfilter/nf_conntrack_common.h>

#include "kelp.h"
#include "kelp_context.h"
#include "kelp_tables.h"
#include "tests/progs/calls/network.h"
#include "tests/support/command.h"
#include "tests/support/test.h"

#define SECONDS(count) ((count) * 1000000000ULL)
#define UPDATE(table, key, value) \
	kelp_map_update(kelp, table, &(key), sizeof(key), &(value), sizeof(value))
#define LOOK_UP(table, key, value) \
	kelp_map_lookup(kelp, table, &(key), sizeof(key), &(value), sizeof(value))
#define EXPECT(...) \
	assert_memory_equal(results, ((s64[]){ __VA_ARGS__ }), sizeof((s64[]){ __VA_ARGS__ }))

/* Frames and tuples go from the client, 10.0.0.9:1234, to the server, 10.0.0.1:80. */
static const struct kelp_tuple client = {
	{ 10, 0, 0, 9 }, { 10, 0, 0, 1 }, 1234, 80, IPPROTO_TCP, 0, 0
};
static const struct kelp_tuple listener = { .source_port = 80, .protocol = IPPROTO_TCP };

static struct kelp *kelp;
static struct kelp_context *context;
static s64 results[8];

static void start(void **state, const char *path, const char *program)
{
	const struct kelp_setting may_store = { "may_store", "\1", 1 };
	const struct kelp_options options = { .flags = *(u32 *)*state | KELP_CONTEXTS,
					      .program = program,
					      .settings = &may_store,
					      .setting_count = !strcmp(program, "xdp_answer") };
	struct kelp_error error;

	kelp = kelp_open_file(path, &options, &error);
	if (!kelp)
		fail_msg("%s", error.message);
}

static int finish(void **state UNUSED)
{
	kelp_close(kelp);
	kelp = NULL;
	context = NULL;
	return 0;
}

static u32 run_at(u64 time_ns)
{
	u8 frame[54] = { [12] = 8, 0, 0x45, 0,	  0,	40, [23] = IPPROTO_TCP,
			 0,	   0, 10,   0,	  0,	9,  10,
			 0,	   0, 1,    0x04, 0xd2, 0,  80 };
	struct kelp_packet packet = { .data = frame,
				      .len = sizeof(frame),
				      .time_ns = time_ns,
				      .ingress = 1,
				      .context = context };
	u32 verdict;

	assert_int_equal(kelp_run(kelp, &packet, 1, &verdict), 0);
	assert_int_equal(packet.status, KELP_STATUS_OK);
	return verdict;
}

static struct bpf_sock_tuple from_client(void)
{
	return (struct bpf_sock_tuple){ .ipv4 = { htonl(0x0a000009), htonl(0x0a000001), htons(1234),
						  htons(80) } };
}

static struct bpf_sock_tuple from_server(u16 port)
{
	return (struct bpf_sock_tuple){ .ipv4 = { htonl(0x0a000001), htonl(0x0a000009), htons(80),
						  htons(port) } };
}

static struct dialogue ask_at(u64 time_ns, struct dialogue dialogue)
{
	assert_int_equal(kelp_global_set(kelp, "dialogue", &dialogue, sizeof(dialogue)), 0);
	run_at(time_ns);
	assert_int_equal(kelp_global_get(kelp, "dialogue", &dialogue, sizeof(dialogue)), 0);
	memcpy(results, dialogue.results, sizeof(dialogue.results));
	return dialogue;
}

static struct dialogue ask(enum question question)
{
	return ask_at(0, (struct dialogue){
				 question, 12, { BPF_F_CURRENT_NETNS }, .tuple = from_client() });
}

static u32 run_on(u64 time_ns, struct bpf_sock_tuple tuple)
{
	u32 verdict;

	assert_int_equal(kelp_global_set(kelp, "tuple", &tuple, sizeof(tuple)), 0);
	verdict = run_at(time_ns);
	assert_int_equal(kelp_global_get(kelp, "results", results, 6 * sizeof(*results)), 0);
	return verdict;
}

static void a_packet_belongs_to_its_sender_until_it_is_assigned(void **state)
{
	const struct kelp_socket sender = { .cookie = 5, .uid = 1000, .tcp.mss_cache = 1400 };
	const struct kelp_socket server = { .cookie = 6, .uid = 33 };
	struct kelp_counters counters;

	start(state, TEST_PROG("calls/network"), "tc_answer");
	ask(ASK_OWN);
	EXPECT(0, 65534, 0);
	assert_int_equal(UPDATE(KELP_SOCKETS, client, sender), 0);
	assert_int_equal(UPDATE(KELP_SOCKETS, listener, server), 0);
	assert_int_equal(ask(ASK_ASSIGN).found.src_port, 80);
	EXPECT(6, 33, 0);
	assert_int_equal(ask(ASK_OWN).found.src_port, 1234);
	EXPECT(5, 1000, 1400);
	assert_int_equal(kelp_get_counters(kelp, &counters), 0);
	assert_int_equal(counters.unanswered_sockets, 2);
}

static void a_wrong_socket_changes_nothing(void **state)
{
	struct kelp_socket socket = { .cookie = 1 };
	struct kelp_tuple wide = client;

	start(state, TEST_PROG("calls/network"), "xdp_answer");
	assert_int_equal(UPDATE(KELP_SOCKETS, client, socket), 0);
	assert_int_equal(UPDATE(KELP_SOCKETS, listener, socket), -EEXIST);
	socket = (struct kelp_socket){ .state = BPF_TCP_TIME_WAIT };
	assert_int_equal(UPDATE(KELP_SOCKETS, listener, socket), -EINVAL);
	wide.source[4] = 1;
	assert_int_equal(UPDATE(KELP_SOCKETS, wide, socket), -EINVAL);
	assert_int_equal(ask(ASK_TCP).found.state, 0);
	socket = (struct kelp_socket){ .ifindex = 2 };
	assert_int_equal(UPDATE(KELP_SOCKETS, listener, socket), 0);
	assert_int_equal(ask(ASK_TCP).found.state, 0);
	assert_int_equal(LOOK_UP(KELP_SOCKETS, listener, socket), 0);
	assert_int_equal(socket.cookie, 2);
}

static void sockets_and_their_maps_are_taken_over(void **state)
{
	const struct kelp_socket socket = { .cookie = 9, .mark = 7 };
	struct kelp *old;

	start(state, TEST_PROG("calls/network"), "xdp_answer");
	assert_int_equal(UPDATE(KELP_SOCKETS, listener, socket), 0);
	ask(ASK_STORE);
	EXPECT(-ENOENT, -EINVAL, 0, -EEXIST, -ENOENT, 0);
	old = kelp;
	start(state, TEST_PROG("calls/network"), "xdp_answer");
	assert_int_equal(kelp_take_over(kelp, old, NULL), 0);
	kelp_close(old);
	assert_int_equal(ask_at(0, (struct dialogue){ .question = ASK_MAPPED }).found.mark, 7);
	assert_int_equal(kelp_map_delete(kelp, KELP_SOCKETS, &listener, sizeof(listener)), 0);
	assert_int_equal(ask_at(0, (struct dialogue){ .question = ASK_MAPPED }).found.mark, 0);
}

static void a_cookie_lasts_until_the_next_minute_ends(void **state)
{
	struct dialogue ack;

	start(state, TEST_PROG("calls/network"), "xdp_answer");
	ack = ask_at(SECONDS(60),
		     (struct dialogue){ ASK_RAW_COOKIE, 20, { [2] = 1 }, .tcp[12] = 0x50 });
	ack.args[1] = 1;
	assert_int_equal(ask_at(SECONDS(179), ack).results[1], 0);
	assert_int_equal(ask_at(SECONDS(180), ack).results[1], -EACCES);
	assert_int_equal(ask_at(SECONDS(60 + 256 * 60), ack).results[1], -EACCES);
	ack.ip[19]++;
	assert_int_equal(ask_at(SECONDS(60), ack).results[1], -EACCES);
}

static void a_cast_socket_is_read_by_the_kernels_names(void **state)
{
	const struct kelp_socket socket = { .mark = 7, .tcp.mss_cache = 1400 };

	start(state, TEST_PROG("calls/kernel_structs"), "cast");
	assert_int_equal(UPDATE(KELP_SOCKETS, listener, socket), 0);
	assert_int_equal(run_on(0, from_client()), XDP_PASS);
	EXPECT(80, BPF_TCP_LISTEN, 7, 1400);
}

static void a_connection_is_found_both_ways_until_it_expires(void **state)
{
	const s64 status = IPS_CONFIRMED | IPS_SRC_NAT | IPS_SRC_NAT_DONE;
	struct kelp_connection connection;

	start(state, TEST_PROG("calls/kernel_structs"), "track");
	assert_int_equal(run_on(SECONDS(5), from_client()), XDP_TX);
	EXPECT(-ENOENT);
	assert_int_equal(run_on(SECONDS(5), from_client()), XDP_PASS);
	EXPECT(0, 41, 2000, 999, -EBUSY, status);
	assert_int_equal(run_on(SECONDS(6), from_server(999)), XDP_PASS);
	EXPECT(1, 42, 1000);
	/* Its reply would be that of the first. */
	assert_int_equal(run_on(SECONDS(6), (struct bpf_sock_tuple){ .ipv4 = { htonl(0x0a000009),
									       htonl(0x0a000001), 1,
									       htons(80) } }),
			 XDP_DROP);
	assert_int_equal(LOOK_UP(KELP_CONNECTIONS, client, connection), 0);
	assert_int_equal(connection.mark, 42);
	assert_int_equal(connection.expires_ms, 7000);
	assert_int_equal(run_on(SECONDS(7), from_client()), XDP_TX);
}

/* The program asks in zone 0. */
static void a_zone_may_hold_in_one_direction(void **state)
{
	struct kelp_connection connection = { .zone_directions = 1 };
	struct kelp_tuple zoned = client;

	zoned.zone = 10;
	start(state, TEST_PROG("calls/kernel_structs"), "track");
	assert_int_equal(UPDATE(KELP_CONNECTIONS, zoned, connection), 0);
	assert_int_equal(run_on(0, from_server(1234)), XDP_PASS);
	run_on(0, from_client());
	EXPECT(-ENOENT);
	connection.zone_directions = 0;
	assert_int_equal(UPDATE(KELP_CONNECTIONS, zoned, connection), 0);
	run_on(0, from_server(1234));
	EXPECT(-ENOENT);
}

static void only_an_offloaded_connection_is_a_flow(void **state)
{
	struct kelp_connection connection = { .reply.destination_port = 999 };

	start(state, TEST_PROG("calls/kernel_structs"), "offloaded");
	assert_int_equal(UPDATE(KELP_CONNECTIONS, client, connection), 0);
	run_on(0, from_client());
	EXPECT(-ENOENT);
	connection.status = IPS_OFFLOAD;
	assert_int_equal(UPDATE(KELP_CONNECTIONS, client, connection), 0);
	run_on(0, from_client());
	EXPECT(80);
	run_on(0, from_server(999));
	EXPECT(999);
}

static void metadata_comes_from_the_context(void **state)
{
	static struct kelp_context given = { .hash = 77, .vlan_proto = 0x8100, .vlan_tci = 5 };

	start(state, TEST_PROG("calls/kernel_structs"), "metadata");
	run_on(123, from_client());
	EXPECT(123, -ENODATA, -ENODATA, 1);
	context = &given;
	run_on(456, from_client());
	EXPECT(456, 0, 0, 77, 0x8100, 5);
}

static void a_map_file_fills_the_table_and_a_dump_shows_it(void **state UNUSED)
{
	static const char maps[] =
		"{\"kelp.sockets\": [{\"key\": {\"source_port\": 80, \"protocol\": \"tcp\"}, \"value\": {}}]}";
	const char *capture = SOURCE_DIR "/tests/released/in.pcap";
	const char *dump = scratch_path("dump.json");
	struct outcome outcome = run_kelp(
		"run", TEST_PROG("calls/kernel_structs"), "--program", "track", "-r", capture,
		"--maps", scratch_file("maps.json", maps, sizeof(maps) - 1), "--dump", dump);
	char *text;

	assert_int_equal(outcome.status, 0);
	text = read_whole_file(dump, NULL);
	assert_contains(text, "\"listen\"");
	assert_contains(text, "\"destination_port\": 999");
	free(text);
	outcome = run_kelp("run", TEST_PROG("calls/kernel_structs"), "--program", "track", "-r",
			   capture, "--maps", dump);
	assert_int_equal(outcome.status, 0);
}

static u32 engines[] = { KELP_IN_PROCESS | KELP_INTERPRET, 0 };

#define IN_BOTH(test)                                                     \
	{ #test ", interpreted", test, NULL, finish, &engines[0] },       \
	{                                                                 \
		#test ", in the sandbox", test, NULL, finish, &engines[1] \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_BOTH(a_packet_belongs_to_its_sender_until_it_is_assigned),
		IN_BOTH(a_wrong_socket_changes_nothing),
		IN_BOTH(sockets_and_their_maps_are_taken_over),
		IN_BOTH(a_cookie_lasts_until_the_next_minute_ends),
		IN_BOTH(a_cast_socket_is_read_by_the_kernels_names),
		IN_BOTH(a_connection_is_found_both_ways_until_it_expires),
		IN_BOTH(a_zone_may_hold_in_one_direction),
		IN_BOTH(only_an_offloaded_connection_is_a_flow),
		IN_BOTH(metadata_comes_from_the_context),
		cmocka_unit_test(a_map_file_fills_the_table_and_a_dump_shows_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
