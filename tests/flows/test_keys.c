/* Which flow a packet belongs to, through tags, tunnels and fragments, and what is told of it. */
#include "tests/flows/play.h"

static void each_part_of_the_key_tells_flows_apart(UNUSED void **state)
{
	static const struct step steps[] = {
		{ { 0 }, 10 },
		{ { .flow = 1 }, 10 },
		{ { .flow = 16 }, 10 },
		{ { .is_udp = true }, 10 },
		{ { .is_ipv6 = true }, 10 },
		{ { .vlans = { 5 } }, 10 },
		{ { .vlans = { 6, 5, 4 } }, 10 },
		{ { .is_loopback = true }, 10 },
		{ { .is_reply = true, .has_options = true }, 21 },
		{ { .is_reply = true, .is_ipv6 = true, .has_options = true }, 21 },
		{ { .is_reply = true, .vlans = { 0xe005 } }, 21 },
		{ { .is_reply = true, .is_loopback = true }, 21 },
		{ { .vlans = { 0xe000 } }, 30 },
	};

	assert_int_equal(
		PLAY("counts", steps, "13=1:5 13=1:5 13=1:5 13=1:5 13=2:5 13=2:5 13=2:5 13=3:5 ")
			.flows,
		8);
}

static void each_direction_is_bound_to_its_first_path(UNUSED void **state)
{
	static const struct step steps[] = {
		{ { .tunnel = 1 }, 10 },
		{ { .tunnel = 2, .vlans = { 7 }, .is_reply = true }, 21 },
		{ { .tunnel = 1 }, 30 },
		{ { .tunnel = 2, .vlans = { 7 } }, 10 },
		{ { .tunnel = 1, .is_reply = true }, 21 },
		{ { .tunnel = 2, .vlans = { 7 }, .is_reply = true }, 41 },
		{ { .flow = 1 }, 10 },
		{ { .flow = 1, .vlans = { 1 }, .is_reply = true }, 21 },
		{ { .flow = 1, .is_reply = true }, 11 },
	};

	PLAY("counts", steps, "9=2:5 9=4:5 9=2:5 9=1:5 ");
}

static void a_reply_by_a_new_path_finds_the_connection_that_it_answers(UNUSED void **state)
{
	static const struct step steps[] = {
		{ { .flags = SYN, .sequence = 100, .tunnel = 1 }, 10 },
		{ { .flags = SYN, .sequence = 200, .tunnel = 2 }, 10 },
		{ { .flags = SYN, .sequence = 200, .tunnel = 2 }, 20 },
		{ { .flags = SYN | ACK, .acknowledged = 201, .tunnel = 4, .is_reply = true }, 31 },
		{ { .flags = SYN | ACK, .acknowledged = 101, .tunnel = 3, .is_reply = true }, 21 },
	};

	PLAY("counts", steps, "5=3:5 5=2:5 ");
}

static void without_a_handshake_the_lower_tcp_port_is_the_server(UNUSED void **state)
{
	static const struct step steps[] = {
		{ { .flags = ACK, .is_reply = true }, 11 },
		{ { .is_udp = true, .is_reply = true }, 10 },
		{ { .flow = 1, .flags = SYN, .is_reply = true }, 10 },
	};

	PLAY("counts", steps, "3=1:5 3=1:5 3=1:5 ");
}

static void later_fragments_follow_their_first(UNUSED void **state)
{
	for (int form = 0; form < 8; form++) {
		struct step steps[] = {
			{ { .flow = 0, .datagram = 1, .to = 24 }, 10 },
			{ { .flow = 1, .datagram = 2, .to = 24 }, 10 },
			{ { .flow = 1 }, 20 },
			{ { .flow = 1, .datagram = 2, .from = 24 }, 30 },
			{ { .datagram = 1, .from = 24 }, 20 },
			{ { .datagram = 3, .from = 24 }, 10 },
			{ { .datagram = 4, .to = 24, .is_reply = true }, 31 },
			{ { .datagram = 4, .from = 24, .is_reply = true }, 41 },
			{ { .datagram = 4, .from = 24, .is_reply = true }, 51 },
		};

		for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
			steps[i].segment.size = 10;
			steps[i].segment.is_ipv6 = form & 1;
			steps[i].segment.is_loopback = form & 2;
			steps[i].segment.tunnel = form & 4;
		}
		assert_int_equal(PLAY("counts", steps, "5=1:7 9=3:5 9=5:5 ").lost_datagrams, 1);
	}
}

static void a_packet_with_no_key_is_a_flow_of_its_own(UNUSED void **state)
{
	static const struct step steps[] = { { { .snap_length = 36 }, 10 },
					     { { .snap_length = 36 }, 10 } };

	PLAY("counts", steps, "0=1:7 1=1:7 ");
}

static void the_program_learns_where_the_transport_header_is(UNUSED void **state)
{
	static const struct step steps[] = {
		{ { 0 }, 6034054 },
		{ { .is_udp = true, .size = 2, .has_options = true }, 17042052 },
		{ { .is_ipv6 = true, .has_options = true, .vlans = { 1 }, .datagram = 1, .to = 16 },
		  6090106 },
		{ { .is_ipv6 = true, .vlans = { 1 }, .datagram = 1, .from = 16 }, 6000070 },
		{ { .tunnel = 1 }, 6084104 },
		{ { .tunnel = 1, .snap_length = 86 }, 17034086 },
	};

	PLAY("describes", steps, "");
}

#define ENDS(number) #number "=v4 6 10.0.0.1 40000 > 10.0.1.0 443 "

static void the_program_learns_of_its_payload_and_its_endpoints(UNUSED void **state)
{
	static const struct step steps[] = {
		{ { .tunnel = 1, .flags = ACK, .is_reply = true, .payload = "abc", .size = 3 },
		  XDP_PASS },
		{ { .flags = ACK, .payload = "0123456789", .size = 10, .snap_length = 58 },
		  XDP_PASS },
		{ { .flags = RST, .sequence = 999 }, XDP_PASS },
	};

	PLAY("asks", steps,
	     "0=ip 64 wire 107 data 104+3-0 last 99 flags 110 "
	     "1=ip 14 wire 64 data 54+4-6 last 51 flags 110 "
	     "2=ip 14 wire 60 data 54+0-0 last 0 flags 304 " ENDS(3));
}

#define PART(text, ...) { { .datagram = 1, .payload = text, .size = 12, __VA_ARGS__ }, XDP_PASS }

static void fragments_are_put_together_in_any_order(UNUSED void **state)
{
	static const struct step steps[] = {
		PART("0123456789ab", .from = 24),
		PART("0123456789ab", .to = 8),
		PART("0123456789ab", .from = 8, .to = 24),
	};

	PLAY("asks", steps,
	     "0=ip 14 wire 60 data 34+8-0 last 98 flags 400 0=v4 6 10.0.0.1 0 > 10.0.1.0 0 "
	     "1=ip 14 wire 60 data 34+8-0 last 0 flags 400 "
	     "2=ip 14 wire 60 data 0+12-0 last 98 flags 100 " ENDS(3));
}

/* The flags of the last of some fragments. */
static u32 last_flags(const struct segment *segments, size_t count)
{
	struct kelp *kelp = open_program("asks", (struct kelp_options){ 0 });
	struct packet_list list = { 0 };
	struct kelp_event event;
	u32 verdicts[8], flags = 0;

	for (size_t i = 0; i < count; i++)
		packets_add(&list, segments[i]);
	assert_int_equal(kelp_run(kelp, list.packets, count, verdicts), 0);
	while (kelp_next_event(kelp, &event) == 1) {
		char text[128];

		snprintf(text, sizeof(text), "%.*s", (int)event.size, (const char *)event.data);
		flags = strtoul(strrchr(text, ' '), NULL, 16);
	}
	packets_release(&list);
	kelp_close(kelp);
	return flags;
}

static void fragments_that_overlap_must_agree_and_in_ipv6_be_copies(UNUSED void **state)
{
	enum { WHOLE = 0x100, PART_IN_CONFLICT = 0xc00 };
	static const char text[] = "0123456789abcdefghij";

	for (int is_ipv6 = 0; is_ipv6 < 2; is_ipv6++) {
		const struct segment whole = {
			.is_ipv6 = is_ipv6, .datagram = 1, .payload = text, .size = 20
		};
		struct segment parts[] = { whole, whole, whole };

		parts[0].to = parts[1].to = parts[2].from = 32;
		assert_int_equal(last_flags(parts, 3), WHOLE);
		parts[2].from = 24;
		assert_int_equal(last_flags(parts, 3), is_ipv6 ? PART_IN_CONFLICT : WHOLE);
		parts[2].payload = "0123456X89abcdefghij";
		assert_int_equal(last_flags(parts, 3), PART_IN_CONFLICT);
	}
}

static void a_flood_of_fragments_takes_bounded_memory(UNUSED void **state)
{
	enum { DATAGRAMS = 3000, SIZE = 65000 };
	struct kelp *kelp = open_program("counts", (struct kelp_options){ 0 });
	static u8 bytes[MAX_FRAME_HEADERS + SIZE];
	struct kelp_counters counters;
	u32 verdict;

	for (u32 id = 1; id <= DATAGRAMS; id++) {
		struct kelp_packet packet = frame_make(
			bytes, &(struct segment){ .datagram = id, .size = SIZE, .from = SIZE });

		assert_int_equal(kelp_run(kelp, &packet, 1, &verdict), 0);
	}
	assert_int_equal(kelp_get_counters(kelp, &counters), 0);
	assert_in_range(counters.lost_datagrams, DATAGRAMS - 1024, DATAGRAMS - 900);
	kelp_close(kelp);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_part_of_the_key_tells_flows_apart),
		cmocka_unit_test(each_direction_is_bound_to_its_first_path),
		cmocka_unit_test(a_reply_by_a_new_path_finds_the_connection_that_it_answers),
		cmocka_unit_test(without_a_handshake_the_lower_tcp_port_is_the_server),
		cmocka_unit_test(later_fragments_follow_their_first),
		cmocka_unit_test(a_packet_with_no_key_is_a_flow_of_its_own),
		cmocka_unit_test(the_program_learns_where_the_transport_header_is),
		cmocka_unit_test(the_program_learns_of_its_payload_and_its_endpoints),
		cmocka_unit_test(fragments_are_put_together_in_any_order),
		cmocka_unit_test(fragments_that_overlap_must_agree_and_in_ipv6_be_copies),
		cmocka_unit_test(a_flood_of_fragments_takes_bounded_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
