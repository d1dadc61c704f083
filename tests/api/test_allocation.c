/*
 * Each allocation of a handle's life fails in turn, and the call reports it.
 * The linker routes kelp's own calls here; a sanitizer build finds any leak.
 */
#include <errno.h>
#include <sys/mman.h>

#include "tests/support/handles.h"
#include "tests/support/test.h"

static long countdown; /* the allocation that takes this to 0 fails */

#define FAULTY(name, failure, parameters, arguments)    \
	void *__real_##name parameters;                 \
	void *__wrap_##name parameters;                 \
	void *__wrap_##name parameters                  \
	{                                               \
		if (--countdown)                        \
			return __real_##name arguments; \
		errno = ENOMEM;                         \
		return failure;                         \
	}

FAULTY(malloc, NULL, (size_t size), (size))
FAULTY(calloc, NULL, (size_t count, size_t size), (count, size))
FAULTY(realloc, NULL, (void *old, size_t size), (old, size))
FAULTY(reallocarray, NULL, (void *old, size_t count, size_t size), (old, count, size))
FAULTY(strndup, NULL, (const char *text, size_t size), (text, size))
FAULTY(fopencookie, NULL, (void *cookie, const char *mode, cookie_io_functions_t functions),
       (cookie, mode, functions))
FAULTY(mmap, MAP_FAILED, (void *at, size_t size, int protection, int flags, int fd, off_t offset),
       (at, size, protection, flags, fd, offset))

static const struct kelp_source object = { .name = TEST_PROG("api") };

static int use_maps(struct kelp *kelp)
{
	const int program = kelp_program_index(kelp, "emit");
	struct kelp_packet packet = { .ingress = 1 };
	struct kelp_buffer trace = { 0 };
	struct kelp_event event;
	u64 result;
	int err = MIN(program, 0) ?: kelp_map_update(kelp, "stages", &(u32){ 0 }, 4, &program, 4);

	if (!err)
		err = kelp_map_create(kelp, "tables", "mine");
	if (err >= 0)
		err = kelp_run_one(kelp, &packet, &result, &trace);
	if (!err)
		assert_contains(trace.data, "bpf_printk");
	free(trace.data);
	if (!err)
		err = kelp_next_event(kelp, &event);
	if (err >= 0 && !kelp_alloc(kelp, 1))
		err = kelp_last_error(kelp)->code;
	return MIN(err, 0);
}

static int live_object(struct kelp_options options)
{
	struct kelp_error error;
	struct kelp *kelp;
	int err;

	options.program = "dispatch";
	kelp = kelp_open(&object, &options, &error);
	err = kelp ? use_maps(kelp) : error.code;
	kelp_close(kelp);
	return err;
}

static int live_expression(struct kelp_options options)
{
	const struct kelp_source source = expression_source("not tcp port 80");
	struct kelp_error error;
	struct kelp *kelp = kelp_open(&source, &options, &error);

	if (!kelp)
		return error.code;
	assert_true(must_run(kelp));
	kelp_close(kelp);
	return 0;
}

static u64 do_nothing(UNUSED void *context, UNUSED const union kelp_arg *args)
{
	return 0;
}

static int live_replacement(struct kelp_options options)
{
	static const char text[] = "1,6 0 0 1";
	const struct kelp_source classic = { .bytes = text, .size = strlen(text) };
	struct kelp *old, *next, *bare;
	struct kelp_buffer losses = { 0 };
	struct kelp_error error;
	int err;

	options.helpers = &(struct kelp_helper){ .name = "unused", .function = do_nothing };
	options.helper_count = 1;
	bare = kelp_open(&classic, &options, &error);
	options.program = "dispatch";
	old = bare ? kelp_open(&object, &options, &error) : NULL;
	next = old ? kelp_open(&object, &options, &error) : NULL;
	err = next ? use_maps(old) : error.code;
	err = err ?: kelp_take_over(next, old, NULL);
	err = err ?: kelp_take_over(bare, old, &losses);
	if (!err)
		assert_contains(losses.data, "stages");
	free(losses.data);
	kelp_close(old);
	kelp_close(next);
	kelp_close(bare);
	return err;
}

static int live_reports(struct kelp_options options)
{
	int err = 0;

	options.program = "count";
	for (int report = 0; !err && report <= KELP_REPORT_MACHINE_CODE; report++) {
		struct kelp_buffer output = { 0 };

		if (report != KELP_REPORT_INSTRUCTIONS)
			err = kelp_report(&object, &options, report, &output, NULL);
		free(output.data);
	}
	return err;
}

static void fail_each_allocation(int (*live)(struct kelp_options))
{
	const struct holdings before = holdings_now();

	for (u32 flags = 0; flags <= KELP_IN_PROCESS; flags++) {
		long failures = 0;

		for (long chosen = 1, left = 0; left <= 0; chosen++) {
			int err;

			countdown = chosen;
			err = live((struct kelp_options){ .flags = flags });
			left = countdown;
			countdown = 0;
			if (err && (err != -ENOMEM || left > 0))
				fail_msg("allocation %ld gives %s", chosen, strerror(-err));
			failures += !!err;
		}
		assert_true(failures >= 4);
	}
	assert_holdings(before);
}

static void an_object(UNUSED void **state)
{
	fail_each_allocation(live_object);
}

static void an_expression(UNUSED void **state)
{
	fail_each_allocation(live_expression);
}

static void a_replacement(UNUSED void **state)
{
	fail_each_allocation(live_replacement);
}

static void reports(UNUSED void **state)
{
	fail_each_allocation(live_reports);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_object),
		cmocka_unit_test(an_expression),
		cmocka_unit_test(a_replacement),
		cmocka_unit_test(reports),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
