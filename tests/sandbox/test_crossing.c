/* Random batches give the same verdicts, packets and bytes in the sandbox as in process. */

#include "api/handle.h"
#include "tests/support/guard.h"
#include "tests/support/handles.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

enum { MAX_BATCH = 5000, SPACE = 8 << 20, ROUNDS = 24 };

/* One engine's view. A packet lies at the same offset on both sides, in either memory. */
struct side {
	struct kelp *kelp;
	u8 *memory[2]; /* ordinary, and from kelp_alloc() */
	struct kelp_packet packets[MAX_BATCH];
	u32 verdicts[MAX_BATCH];
};

static u32 random_length(struct random *random)
{
	if (!random_below(random, 600))
		return 100000 + random_below(random, 200000);
	return random_below(random, random_percent(random, 80) ? 140 : 1600);
}

static size_t lay_out(struct random *random, struct side sides[2], u8 *kinds)
{
	static const u32 most_packets[] = { 3, 70, 700, MAX_BATCH }, shares[] = { 0, 50, 99, 100 };
	const size_t count = random_below(random, random_pick(random, most_packets) + 1);
	const u32 percent_shared = random_pick(random, shares);
	size_t used = 0, n;

	for (n = 0; n < count; n++) {
		const struct kelp_packet packet = {
			.len = random_length(random),
			.wire_len = random_percent(random, 50) ? 0 : random_below(random, 2000),
			.time_ns = random_u64(random),
			.headroom = random_below(random, 40),
			.tailroom =
				random_below(random, 500) ? random_below(random, 40) : UINT16_MAX,
			.ingress = random_below(random, 9),
			.redirect = 77,
			.status = 77,
		};
		const size_t data = used + packet.headroom;

		used = data + packet.len + packet.tailroom;
		if (used > SPACE)
			break;
		kinds[n] = random_percent(random, percent_shared);
		for (int i = 0; i < 2; i++) {
			sides[i].packets[n] = packet;
			sides[i].packets[n].data = sides[i].memory[kinds[n]] + data;
		}
	}
	return n;
}

/* Room is the program's to spoil, so only each packet's own bytes are compared. */
static void compare_batch(struct random *random, struct side sides[2])
{
	u8 kinds[MAX_BATCH];
	const size_t n = lay_out(random, sides, kinds);

	for (size_t i = 0; i < n; i++) {
		random_fill(random, sides[0].packets[i].data, sides[0].packets[i].len);
		memcpy(sides[1].packets[i].data, sides[0].packets[i].data, sides[0].packets[i].len);
	}
	for (int i = 0; i < 2; i++)
		assert_int_equal(kelp_run(sides[i].kelp, sides[i].packets, n, sides[i].verdicts),
				 0);
	for (size_t i = 0; i < n; i++) {
		struct kelp_packet here = sides[0].packets[i], there = sides[1].packets[i];

		assert_int_equal(sides[0].verdicts[i], sides[1].verdicts[i]);
		assert_int_equal(here.len, there.len);
		assert_true(!memcmp(here.data, there.data, here.len));
		there.data = sides[0].memory[kinds[i]] + (there.data - sides[1].memory[kinds[i]]);
		assert_memory_equal(&here, &there, sizeof(here));
	}
}

static void compare(struct kelp_source source, u32 expected_flags)
{
	const u32 effects = KELP_INFO_WRITES_PACKETS | KELP_INFO_RESIZES_PACKETS;
	static struct side sides[2];
	struct random random = { source.size };

	for (int i = 0; i < 2; i++) {
		const struct kelp_options options = { .flags = i ? 0 : KELP_IN_PROCESS,
						      .fuel = 500 };

		sides[i].kelp = must_open(source, &options);
		sides[i].memory[0] = malloc(SPACE);
		sides[i].memory[1] = kelp_alloc(sides[i].kelp, SPACE);
		assert_true(sides[i].memory[0] && sides[i].memory[1]);
		assert_int_equal(kelp_get_info(sides[i].kelp)->flags & effects, expected_flags);
	}
	for (int round = 0; round < ROUNDS; round++)
		compare_batch(&random, sides);
	for (int i = 0; i < 2; i++) {
		free(sides[i].memory[0]);
		kelp_close(sides[i].kelp);
	}
}

static void expressions(UNUSED void **state)
{
	compare(expression_source("ether[3] > 100"), 0);
	compare(expression_source("ether[(ether[20] & 15) * 4 + 30 : 4] & 1 = 1 or greater 900"),
		0);
	compare(expression_source("ether[len - 1] > 100"), 0);
}

static void a_reader_of_the_context(UNUSED void **state)
{
	compare(assembly_source(".section tc\n"
				"r6 = *(u32 *)(r1 + 16)\nr7 = *(u32 *)(r1 + 36)\n"
				"call ktime_get_ns\nr0 ^= r6\nr0 += r7\nexit\n"),
		0);
}

static void a_writer_that_runs_out_of_fuel(UNUSED void **state)
{
	compare(assembly_source("r0 = 0\nif r2 < 21 goto out\n"
				"r0 = *(u8 *)(r1 + 0)\n*(u8 *)(r1 + 20) = r0\n"
				"again: if r0 > 200 goto again\n"
				"out: exit\n"),
		KELP_INFO_WRITES_PACKETS);
}

static void a_resizer_that_redirects(UNUSED void **state)
{
	compare(assembly_source(".section xdp\n"
				"r6 = r1\ncall ktime_get_ns\nr7 = r0\n"
				"r1 = r6\nr2 = r7\nr2 s>>= 58\ncall xdp_adjust_head\n"
				"r1 = r6\nr2 = r7\nr2 <<= 58\nr2 s>>= 58\ncall xdp_adjust_tail\n"
				"r0 = 2\nif r7 & 256 goto out\n"
				"r1 = r7\nr1 &= 7\nr2 = 0\ncall redirect\n"
				"out: exit\n"),
		KELP_INFO_WRITES_PACKETS | KELP_INFO_RESIZES_PACKETS);
}

static void copying_stays_inside_each_packet(UNUSED void **state)
{
	struct kelp *kelp = must_open(expression_source("ether[99] = 1"), NULL);
	u8 ones[160];

	memset(ones, 1, sizeof(ones));
	for (u32 i = 0; i < 2 * sizeof(ones); i++) {
		const u32 len = i / 2;
		struct kelp_packet packet = { .data = guarded_copy(ones, len, i % 2), .len = len };
		u32 verdict;

		assert_int_equal(kelp_run(kelp, &packet, 1, &verdict), 0);
		assert_int_equal(!!verdict, len >= 100);
		guarded_free(packet.data, len);
	}
	kelp_close(kelp);
}

/* One bit of the sum of a few loads, which any wrong byte is likely to change. */
static struct kelp_source random_loads(struct random *random, char *text)
{
	static const char *const headers[] = { "ether", "ip", "ip", "tcp", "tcp" };
	const u32 highest = 1 + random_below(random, random_percent(random, 70) ? 24 : 70);
	char *end = stpcpy(text, "(len");

	for (u32 count = 1 + random_below(random, 4); count--;)
		end += sprintf(end, " + %s[%s%u:%u]", random_pick(random, headers),
			       random_percent(random, 5) ? "ip[0] + " : "",
			       (u32)random_below(random, highest), 1U << random_below(random, 3));
	stpcpy(end, ") * 2654435761 < 0x80000000");
	return expression_source(text);
}

static void windows_hold_all_that_is_read(UNUSED void **state)
{
	enum { LONGEST = 200, COUNT = 2 * LONGEST + 1, PROGRAMS = 150 };
	struct kelp_packet packets[COUNT];
	struct random random = { 1 };
	u32 verdicts[2][COUNT], with_length = 0;

	for (u32 i = 0; i < COUNT; i++) {
		u8 bytes[LONGEST];

		random_fill(&random, bytes, sizeof(bytes));
		packets[i] = (struct kelp_packet){ .data = guarded_copy(bytes, i / 2, i % 2),
						   .len = i / 2 };
	}
	for (u32 round = 0; round < PROGRAMS; round++) {
		char text[160];
		const struct kelp_source source = random_loads(&random, text);

		for (int i = 0; i < 2; i++) {
			const struct kelp_options options = { .flags = i ? 0 : KELP_IN_PROCESS };
			struct kelp *kelp = must_open(source, &options);

			with_length += i && kelp->sandbox.end.channel->window.indexed;
			assert_int_equal(kelp_run(kelp, packets, COUNT, verdicts[i]), 0);
			kelp_close(kelp);
		}
		assert_memory_equal(verdicts[0], verdicts[1], sizeof(verdicts[0]));
	}
	assert_true(with_length > PROGRAMS / 20);
	for (u32 i = 0; i < COUNT; i++)
		guarded_free(packets[i].data, packets[i].len);
}

static void count_call(void *calls)
{
	++*(u32 *)calls;
}

static void the_overlap_runs_once_however_the_host_waits(UNUSED void **state)
{
	static const u32 flags[] = { 0, KELP_NO_SPIN, KELP_ONE_CORE, KELP_IN_PROCESS };
	static const size_t counts[] = { 0, 1, MAX_BATCH };
	static struct side side;
	u8 bytes[256];

	for (size_t i = 0; i < MAX_BATCH; i++) {
		bytes[i % 256] = i;
		side.packets[i] = (struct kelp_packet){ .data = &bytes[i % 256], .len = 1 };
	}
	for (size_t i = 0; i < ARRAY_SIZE(flags) * ARRAY_SIZE(counts); i++) {
		const struct kelp_options options = { .flags = flags[i / ARRAY_SIZE(counts)] };
		const size_t n = counts[i % ARRAY_SIZE(counts)];
		struct kelp *kelp = must_open(expression_source("ether[0] & 1 = 1"), &options);
		u32 calls = 0;

		memset(side.verdicts, 0, sizeof(side.verdicts));
		assert_int_equal(kelp_run_overlapped(kelp, side.packets, n, side.verdicts,
						     count_call, &calls),
				 0);
		assert_int_equal(calls, 1);
		for (size_t k = 0; k < n; k++)
			assert_int_equal(!!side.verdicts[k], k % 2);
		kelp_close(kelp);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(expressions),
		cmocka_unit_test(a_reader_of_the_context),
		cmocka_unit_test(a_writer_that_runs_out_of_fuel),
		cmocka_unit_test(a_resizer_that_redirects),
		cmocka_unit_test(copying_stays_inside_each_packet),
		cmocka_unit_test(windows_hold_all_that_is_read),
		cmocka_unit_test(the_overlap_runs_once_however_the_host_waits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
