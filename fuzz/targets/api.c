/* A series of calls must give the same results in the interpreter, compiled, and in the sandbox. */
#include "fuzz/finding.h"
#include "fuzz/targets/calls.h"
#include "fuzz/targets/targets.h"

enum { MOST_CALLS = 100 };

static struct kelp *open_with(u32 flags, u32 limit)
{
	const struct kelp_setting settings[] = { { "limit", &limit, sizeof(limit) },
						 { "recent", NULL, limit % 8 + 1 } };
	const struct kelp_options options = { .flags = flags,
					      .settings = settings,
					      .setting_count = limit % (ARRAY_SIZE(settings) + 1),
					      .fuel = 8000,
					      .timeout_ms = 60000 };

	return open_subject(options);
}

/* Programs then write two more maps, through slots that chance would seldom fill. */
static void fill_slots(struct kelp *kelp)
{
	const u32 key = 1, program = (u32)kelp_program_index(kelp, "other");
	struct kelp_map_info inner;

	require(!kelp_map_get_info(kelp, "inner", &inner) &&
			!kelp_map_update(kelp, "holder", &key, 4, &inner.index, 4) &&
			!kelp_map_update(kelp, "programs", &key, 4, &program, 4),
		"the subject's slots cannot be filled");
}

/* Has a second tier on its way whenever there is none, so that each change meets one. */
static void keep_compiling(struct kelp *kelp, bool waits)
{
	struct kelp_tier tier;

	if (!kelp_tune(kelp, waits ? KELP_TUNE_WAIT : 0, &tier) && tier.tier == 1)
		kelp_tune(kelp, KELP_TUNE_COMPILE, NULL);
}

void fuzz_api(const u8 *bytes, size_t size)
{
	struct choices choices = choices_of(bytes, MIN(size, MOST_CALLS * CALL_BYTES));
	const u64 header = choose_bytes(&choices, 4);
	const u32 common = (header >> 9 & 1 ? KELP_SHARE_MAPS : 0) |
			   (header >> 10 & 1 ? 0 : KELP_COUNT_TRAFFIC) |
			   ((header >> 13 & 3) == 3 ? KELP_COVER : 0);
	struct kelp *reference = open_with(common | KELP_IN_PROCESS | KELP_INTERPRET, (u8)header);
	struct kelp *other =
		open_with(common | (header >> 8 & 1 ? 0 : KELP_IN_PROCESS), (u8)header);

	if (header >> 11 & 1) {
		fill_slots(reference);
		fill_slots(other);
	}
	for (; choices_left(&choices) >= CALL_BYTES; choices.next += CALL_BYTES) {
		const struct choices call = choices_of(choices.next, CALL_BYTES);
		const struct call_result wanted = make_call(reference, call),
					 got = make_call(other, call);

		require(got.status == wanted.status && got.digest == wanted.digest,
			"api: %s gives %d and %#x, but %d and %#x in the interpreter, at byte %td",
			got.name, got.status, got.digest, wanted.status, wanted.digest,
			choices.next - bytes);
		if (header >> 12 & 1)
			keep_compiling(other, choices.next[CALL_BYTES - 1] & 1);
	}
	kelp_close(reference);
	kelp_close(other);
}
