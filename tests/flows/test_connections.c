/* Which of TCP's SYN, FIN and RST start and end a flow. */
#include "tests/flows/play.h"

/* A segment from the client or the server: its flags, its two numbers, and anything else. */
#define C(bits, own, peers, ...) \
	{ .flags = (bits), .sequence = (own), .acknowledged = (peers), __VA_ARGS__ }
#define S(bits, own, peers, ...) C(bits, own, peers, .is_reply = true, __VA_ARGS__)

#define HANDSHAKE(first, second, third)                                \
	{ C(SYN, 100, 0), first }, { S(SYN | ACK, 500, 101), second }, \
	{                                                              \
		C(ACK, 101, 501), third                                \
	}
#define COUNTED HANDSHAKE(10, 21, 30)
#define DROPPED                                        \
	HANDSHAKE(XDP_PASS, XDP_PASS, XDP_PASS),       \
	{                                              \
		C(ACK, 101, 501, .size = 99), XDP_DROP \
	}

static void a_closed_flow_gets_its_packets_until_ten_quiet_seconds(UNUSED void **state)
{
	static const struct step steps[] = {
		COUNTED,
		{ C(FIN, 101, 501), 40 },
		{ S(FIN, 501, 102), 51 },
		{ C(ACK, 102, 502, .time_ms = 9000), 60 },
		{ C(SYN, 100, 0, .time_ms = 18000), 70 },
		{ C(ACK, 0, 0, .flow = 1, .time_ms = 28001), 10 },
		{ S(FIN, 501, 102, .time_ms = 28002), 11 },
	};

	assert_int_equal(PLAY("counts", steps, "7=7:1 9=1:5 9=1:5 ").timed_out_flows, 0);
}

static void a_fin_counts_only_in_its_turn(UNUSED void **state)
{
	struct step steps[] = {
		COUNTED,
		{ S(FIN, 501, 101), 41 },
		{ C(FIN, 111, 502), 50 },
		{ C(ACK, 101, 502, .size = 10), 60 },
	};

	PLAY("counts", steps, "6=6:1 ");
	steps[5].segment.size = 9;
	PLAY("counts", steps, "6=6:5 ");
	steps[5].segment.size = 15;
	PLAY("counts", steps, "6=6:5 ");
}

static void a_reset_needs_the_very_next_number(UNUSED void **state)
{
	struct step steps[] = {
		COUNTED,
		{ C(ACK, 101, 501, .size = 10), 40 },
		{ C(ACK, 200, 501, .size = 10), 50 },
		{ C(RST, 111, 0), 60 },
	};
	static const u32 others[] = { 101, 110, 112, 210, 111 + (1U << 31) };

	PLAY("counts", steps, "6=6:2 ");
	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		steps[5].segment.sequence = others[i];
		PLAY("counts", steps, "6=6:5 ");
	}
}

static void a_reset_must_answer_the_syn_and_its_sender_fall_silent(UNUSED void **state)
{
	struct step refused[] = { { C(SYN, 100, 0), 10 }, { S(RST | ACK, 0, 101), 21 } };
	static const struct step goes_on[] = {
		COUNTED,
		{ C(RST, 101, 0), 40 },
		{ C(ACK, 101, 501, .size = 1), 50 },
	};

	PLAY("counts", refused, "2=2:2 ");
	refused[1].segment.acknowledged = 102;
	PLAY("counts", refused, "2=2:5 ");
	PLAY("counts", goes_on, "5=5:5 ");
}

static void a_new_syn_takes_closed_or_unanswered_ports_at_once(UNUSED void **state)
{
	static const struct step steps[] = {
		COUNTED,
		{ S(RST, 501, 0), 41 },
		{ C(SYN, 900, 0), 10 },
		{ C(SYN, 900, 0), 20 },
		{ C(SYN, 2000, 0), 10 },
		{ S(SYN, 7, 0), 21 },
	};

	PLAY("counts", steps, "4=4:2 6=2:6 8=2:5 ");
}

static void on_open_ports_a_new_syn_waits_for_the_peer(UNUSED void **state)
{
	static const struct step steps[] = {
		COUNTED,
		{ C(SYN, 900, 0), 40 },
		{ C(ACK, 901, 501), 50 },
		{ S(SYN | ACK, 500, 901), 61 },
		{ S(SYN | ACK, 7000, 5), 71 },
		{ S(SYN | ACK, 7000, 901), 11 },
	};

	PLAY("counts", steps, "7=7:6 8=1:5 ");
}

static void in_a_capture_of_one_direction_the_sender_must_go_on_from_it(UNUSED void **state)
{
	static const struct step steps[] = {
		{ C(ACK, 101, 501), 10 },
		{ C(SYN, 900, 0), 20 },
		{ C(ACK, 101, 501, .size = 5), 30 },
		{ C(ACK, 901, 7001), 10 },
	};

	PLAY("counts", steps, "3=3:6 4=1:5 ");
}

static void a_reordered_handshake_is_one_flow(UNUSED void **state)
{
	static const struct step steps[] = {
		{ S(SYN | ACK, 500, 101), 11 },
		{ C(SYN, 100, 0), 20 },
		{ C(ACK, 1101, 501, .flow = 1), 10 },
		{ C(SYN, 100, 0, .flow = 1), 20 },
		{ S(SYN | ACK, 500, 101, .flow = 1), 31 },
	};

	PLAY("counts", steps, "5=2:5 5=3:5 ");
}

static void a_drop_outlasts_the_close_and_yields_only_to_a_handshake(UNUSED void **state)
{
	static const struct step steps[] = {
		DROPPED,
		{ C(SYN, 900, 0), XDP_DROP },
		{ C(RST, 200, 0), XDP_DROP },
		{ C(ACK, 101, 501, .time_ms = 200000), XDP_DROP },
		{ C(SYN, 199, 0), XDP_PASS },
		{ C(ACK, 200, 501), XDP_DROP },
		{ C(RST, 200, 0), XDP_DROP },
		{ C(SYN, 5000, 0), XDP_PASS },
		{ C(ACK, 200, 501), XDP_DROP },
		{ S(ACK, 501, 101), XDP_PASS },
		{ C(RST, 5001, 0), XDP_DROP },
		{ C(SYN, 9000, 0), XDP_PASS },
		{ S(SYN | ACK, 7000, 9001), XDP_PASS },
		{ C(ACK, 9001, 7001), XDP_PASS },
	};

	PLAY("judges", steps, "");
}

static void a_peer_can_accept_a_new_connection_on_dropped_ports(UNUSED void **state)
{
	static const struct step steps[] = {
		DROPPED,
		{ C(SYN, 900, 0), XDP_DROP },
		{ S(SYN | ACK, 7000, 901), XDP_PASS },
		{ C(ACK, 901, 7001), XDP_PASS },
	};

	PLAY("judges", steps, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_closed_flow_gets_its_packets_until_ten_quiet_seconds),
		cmocka_unit_test(a_fin_counts_only_in_its_turn),
		cmocka_unit_test(a_reset_needs_the_very_next_number),
		cmocka_unit_test(a_reset_must_answer_the_syn_and_its_sender_fall_silent),
		cmocka_unit_test(a_new_syn_takes_closed_or_unanswered_ports_at_once),
		cmocka_unit_test(on_open_ports_a_new_syn_waits_for_the_peer),
		cmocka_unit_test(in_a_capture_of_one_direction_the_sender_must_go_on_from_it),
		cmocka_unit_test(a_reordered_handshake_is_one_flow),
		cmocka_unit_test(a_drop_outlasts_the_close_and_yields_only_to_a_handshake),
		cmocka_unit_test(a_peer_can_accept_a_new_connection_on_dropped_ports),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
