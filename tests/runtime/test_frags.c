/* Long frames in xdp.frags programs. The expected values are those of Linux's test runs. */
#include <errno.h>

#include "tests/support/handles.h"
#include "tests/support/test.h"

enum { HEADROOM = 216, TAILROOM = 8192, LONGEST = 12000 };

struct report {
	s32 head, tail, offset;
	u32 first_len, full_len, loaded;
};

static const struct probe {
	u32 len;
	struct report orders, results;
} probes[] = {
	{ 100, { 0, 0, 96, 0, 0, 0 }, { 0, 0, 0, 100, 100, 96 } },
	{ 9000, { 0, 0, 8996, 0, 0, 0 }, { 0, 0, 0, 3520, 9000, 8996 } },
	{ 9000, { -8, 0, 9005, 0, 0, 0 }, { 0, 0, -EINVAL, 3528, 9008, 0 } },
	{ 9000, { 3507, 0, 3520, 0, 0, 0 }, { -EINVAL, 0, 0, 3520, 9000, 3520 } },
	{ 3520, { 0, -20, 40, 0, 0, 0 }, { 0, 0, 0, 3500, 3500, 40 } },
	{ 9000, { 0, 2712, 11708, 0, 0, 0 }, { 0, 0, 0, 3520, 11712, 0 } },
	{ 9000, { 0, 2713, 40, 0, 0, 0 }, { 0, -EINVAL, 0, 3520, 9000, 40 } },
	{ 9000, { 0, -5000, 40, 0, 0, 0 }, { 0, 0, 0, 3520, 4000, 40 } },
	{ 9000, { 0, -8000, 40, 0, 0, 0 }, { 0, 0, 0, 1000, 1000, 40 } },
	{ 9000, { 0, -8987, 40, 0, 0, 0 }, { 0, -EINVAL, 0, 3520, 9000, 40 } },
};

enum { PROBES = ARRAY_SIZE(probes) };

/* Each word of a frame holds its own offset. */
static struct kelp_packet make_packet(const struct probe *probe, u8 *buffer)
{
	u8 *data = buffer + HEADROOM;

	for (u32 offset = 0; offset < probe->len; offset += sizeof(offset))
		memcpy(data + offset, &offset, sizeof(offset));
	memcpy(data, &probe->orders, sizeof(probe->orders));
	return (struct kelp_packet){
		.data = data, .len = probe->len, .headroom = HEADROOM, .tailroom = TAILROOM
	};
}

static void only_helpers_reach_past_the_first_buffer(UNUSED void **state)
{
	static const u32 modes[] = { 0, KELP_IN_PROCESS, KELP_INTERPRET };
	static u8 buffers[PROBES][HEADROOM + LONGEST + TAILROOM];

	for (size_t mode = 0; mode < ARRAY_SIZE(modes); mode++) {
		struct kelp *kelp =
			must_open((struct kelp_source){ .name = TEST_PROG("calls/frags") },
				  &(struct kelp_options){ .flags = modes[mode] });
		struct kelp_packet packets[PROBES];
		u32 verdicts[PROBES];

		for (size_t i = 0; i < PROBES; i++)
			packets[i] = make_packet(&probes[i], buffers[i]);
		assert_int_equal(kelp_run(kelp, packets, PROBES, verdicts), 0);
		for (size_t i = 0; i < PROBES; i++) {
			assert_memory_equal(packets[i].data, &probes[i].results,
					    sizeof(struct report));
			assert_int_equal(packets[i].len, probes[i].results.full_len);
		}
		kelp_close(kelp);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_helpers_reach_past_the_first_buffer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
