/* Flow keys on damaged frames, the hash for sharding, and the table against a plain model. */
#include "runtime/flows/plain.h"
#include "tests/support/guard.h"
#include "tests/support/random.h"
#include "tests/support/segments.h"
#include "tests/support/test.h"

static struct budget budget;

static struct segment any_segment(struct random *random)
{
	const u64 bits = random_u64(random);

	return (struct segment){ .flow = bits % 4096,
				 .is_ipv6 = bits >> 32 & 1,
				 .is_udp = bits >> 33 & 1,
				 .is_loopback = !(bits >> 34 & 7),
				 .has_options = !(bits >> 37 & 3),
				 .vlans = { bits >> 39 & 1, bits >> 40 & 1 },
				 .flags = bits >> 41,
				 .size = bits >> 49 & 15 };
}

static void assert_same_dissection(const struct dissection *a, const struct dissection *b)
{
	assert_int_equal(a->key.head, b->key.head);
	assert_int_equal(a->key.addresses[0], b->key.addresses[0]);
	assert_int_equal(a->key.path, b->key.path);
	assert_int_equal(a->key.side, b->key.side);
	assert_memory_equal(&a->view, &b->view, sizeof(a->view));
}

/* Says whether the packet has that form. */
static bool assert_same_if_plain(const struct kelp_packet *packet, enum plain_form form,
				 const struct dissection *walked)
{
	struct plain_packet plain;
	struct dissection found;

	if (!dissect_plain(packet, form, &plain))
		return false;
	found = plain_dissection(packet, &plain);
	assert_same_dissection(&found, walked);
	return true;
}

/* Each frame ends at an unmapped page. */
static void the_short_way_agrees_with_the_walk_on_any_bytes(UNUSED void **state)
{
	struct random random = { 1 };
	u32 keyed = 0, untagged = 0, tagged = 0;

	for (int round = 0; round < 20000; round++) {
		struct segment segment = any_segment(&random);
		struct packet_list list = { 0 };
		struct dissection quick, slow;
		struct kelp_packet packet;
		struct fragment fragment;
		struct wire_frame frame;

		segment.datagram = random_percent(&random, 10);
		segment.to = 8 * segment.datagram;
		packet = *packets_add(&list, segment);
		for (u32 i = random_below(&random, 3); i; i--) {
			const u32 at = 12 + random_below(&random, packet.len - 12);

			packet.data[at] = random_below(&random, 64);
		}
		if (random_percent(&random, 50))
			packet.len = random_below(&random, packet.len);
		packet.data = guarded_copy(packet.data, packet.len, GUARD_AFTER);
		dissect(&packet, &quick);
		frame = frame_of_packet(&packet);
		dissect_frame(&frame, INNERMOST, &slow, &fragment);
		assert_same_dissection(&quick, &slow);
		assert_true(slow.view.transport <= slow.view.end && slow.view.end <= packet.len);
		keyed += !!slow.key.head;
		untagged += assert_same_if_plain(&packet, PLAIN_UNTAGGED, &slow);
		tagged += assert_same_if_plain(&packet, PLAIN_TAGGED, &slow);
		guarded_free(packet.data, packet.len);
		packets_release(&list);
	}
	assert_in_range(keyed, 5000, 15000);
	assert_true(untagged > 100 && tagged > 50);
}

static u32 hash_of(struct segment segment, u64 seed)
{
	struct packet_list list = { 0 };
	const u32 hash = kelp_flow_hash(packets_add(&list, segment), seed);

	packets_release(&list);
	return hash;
}

static void the_hash_ignores_direction_and_spreads_flows(UNUSED void **state)
{
	enum { SHARDS = 8, SHARE = 500 };
	struct random random = { 2 };
	u32 shards[SHARDS] = { 0 };

	for (u32 flow = 0; flow < SHARDS * SHARE; flow++) {
		struct segment segment = any_segment(&random), other = segment;

		other.is_reply = true;
		other.has_options = !segment.has_options;
		assert_int_equal(hash_of(segment, flow), hash_of(other, flow));
		assert_int_not_equal(hash_of(segment, 0), hash_of(segment, 1));
		other.vlans[0] = 9;
		other.datagram = 1;
		other.from = 8;
		other.tunnel = flow % 2;
		assert_int_equal(hash_of(segment, flow), hash_of(other, flow));
		shards[hash_of((struct segment){ .flow = 16 * flow }, 0) % SHARDS]++;
	}
	for (int i = 0; i < SHARDS; i++)
		assert_in_range(shards[i], SHARE * 4 / 5, SHARE * 6 / 5);
	assert_int_equal(kelp_flow_hash(&(struct kelp_packet){ 0 }, 0), 0);
}

/* Hashes collide in full and wrap round the index's end, so probe runs are long. */
static void the_table_keeps_keys_and_their_order_of_use(UNUSED void **state)
{
	enum { KEYS = 300, LIMIT = 100 };
	struct random random = { 3 };
	u64 used_at[KEYS] = { 0 };
	struct flow_table table;

	assert_int_equal(flow_table_init(&table, LIMIT, UINT64_MAX / 3, &budget), 0);
	for (u64 now = 1; now < 20000; now++) {
		const u32 number = random_below(&random, KEYS);
		const struct flow_key key = { .head = HEAD_IPV4 | number / 3,
					      .addresses = { 0 },
					      .path = number % 3 ? 2 * (number % 3) + 1 : 0,
					      .hash = number / 3 % 20 * 3 - 30 };
		struct flow *flow =
			flow_table_find(&table, &key) ?: flow_table_add(&table, &key, now);
		u64 oldest = now;

		if (flow) {
			assert_int_equal(flow->used_at, used_at[number] ?: now);
			flow->used_at = used_at[number] = now;
			flow->state = number;
			continue;
		}
		assert_true(table.count == LIMIT && !used_at[number]);
		for (int i = 0; i < KEYS; i++)
			oldest = MIN(oldest, used_at[i] ?: now);
		assert_null(flow_table_oldest(&table, oldest));
		flow = flow_table_oldest(&table, oldest + 1);
		assert_non_null(flow);
		assert_int_equal(flow->used_at, oldest);
		used_at[flow->state] = 0;
		flow_table_remove_oldest(&table);
	}
	flow_table_release(&table);
}

/* Otherwise each would have to probe past all the others. */
static void flows_that_differ_only_in_their_paths_spread_over_the_index(UNUSED void **state)
{
	enum { FLOWS = 4000, LONGEST_RUN = 100 };
	struct flow_key key = { .head = HEAD_IPV4 };
	struct flow_table table;
	u32 run = 0;

	assert_int_equal(flow_table_init(&table, FLOWS, 0x243f6a8885a308d3, &budget), 0);
	for (u32 id = 1; id <= FLOWS; id++) {
		key.path = path_after(0, "vlan", id);
		assert_non_null(flow_table_add(&table, &key, id));
	}
	for (u32 i = 0; i <= table.index.mask; i++) {
		run = table.index.buckets[i].id ? run + 1 : 0;
		assert_true(run < LONGEST_RUN);
	}
	while (flow_table_oldest(&table, UINT64_MAX))
		flow_table_remove_oldest(&table);
	assert_int_equal(table.listings + table.awaiting_reply, 0);
	flow_table_release(&table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_short_way_agrees_with_the_walk_on_any_bytes),
		cmocka_unit_test(the_hash_ignores_direction_and_spreads_flows),
		cmocka_unit_test(the_table_keeps_keys_and_their_order_of_use),
		cmocka_unit_test(flows_that_differ_only_in_their_paths_spread_over_the_index),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
