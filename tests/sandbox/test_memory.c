/* Memory that a host registers: packets run in it, and a worker gets no more than it is given. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "api/handle.h"
#include "tests/support/handles.h"
#include "tests/support/test.h"

enum { PAGE = 64 << 10, SIZE = 8 * PAGE, PACKETS = 40, STRIDE = 1000 };

#define READER expression_source("ether[0] = 7")
#define WRITER                                                                  \
	assembly_source("r0 = 0; if r2 < 1 goto out\n"                          \
			"r0 = *(u8 *)(r1 + 0); r0 += 1; *(u8 *)(r1 + 0) = r0\n" \
			"out: exit\n")

struct pool {
	int fd;
	u8 *bytes;
};

static u8 *map(void *place, size_t size, int flags, int fd, off_t offset)
{
	u8 *bytes = mmap(place, size, PROT_READ | PROT_WRITE, flags, fd, offset);

	assert_true(bytes != MAP_FAILED);
	return bytes;
}

static struct pool make_pool(void)
{
	const int fd = memfd_create("pool", MFD_CLOEXEC);

	assert_int_equal(ftruncate(fd, SIZE), 0);
	return (struct pool){ fd, map(NULL, SIZE, MAP_SHARED, fd, 0) };
}

static void drop_pool(struct pool pool)
{
	munmap(pool.bytes, SIZE);
	close(pool.fd);
}

/* Every third packet begins with a 7. Returns whether the last were copied. */
static bool run_at(struct kelp *kelp, u8 *bytes, bool writes)
{
	struct kelp_packet packets[PACKETS];
	u32 verdicts[PACKETS];

	for (size_t i = 0; i < PACKETS; i++) {
		bytes[i * STRIDE] = i % 3 ? 1 : 7;
		packets[i] = (struct kelp_packet){ .data = bytes + i * STRIDE, .len = 60 };
	}
	assert_int_equal(kelp_run(kelp, packets, PACKETS, verdicts), 0);
	for (size_t i = 0; i < PACKETS; i++) {
		assert_int_equal(packets[i].data[0], (i % 3 ? 1 : 7) + writes);
		assert_true(writes ? verdicts[i] == packets[i].data[0] :
				     !verdicts[i] == (i % 3 > 0));
	}
	return kelp->sandbox.flight.chunks[kelp->sandbox.posted % SLOT_COUNT].copies;
}

static void packets_run_in_any_part_of_a_file(UNUSED void **state)
{
	const struct holdings before = holdings_now();
	const struct pool pool = make_pool();
	u8 *part = pool.bytes + 3 * PAGE + 123;

	for (u32 flags = 0; flags <= KELP_IN_PROCESS; flags++) {
		struct kelp *kelp = must_open(READER, &(struct kelp_options){ .flags = flags });

		assert_int_equal(kelp_register(kelp, part, PAGE, pool.fd, KELP_READ_ONLY), 0);
		kelp_free(kelp, part - 123);
		assert_false(run_at(kelp, part, false));
		assert_int_equal(run_at(kelp, pool.bytes, false), !flags);
		assert_int_equal(kelp_unregister(kelp, part), 0);
		assert_int_equal(run_at(kelp, part, false), !flags);
		assert_int_equal(kelp_unregister(kelp, part), -ENOENT);
		assert_int_equal(kelp_register(kelp, pool.bytes, SIZE, pool.fd, KELP_READ_WRITE),
				 0);
		assert_false(run_at(kelp, part, false));
		kelp_close(kelp);
		assert_int_equal(*part, 7);
	}
	drop_pool(pool);
	assert_holdings(before);
}

static void a_writer_gets_copies_unless_it_may_write(UNUSED void **state)
{
	const struct pool pool = make_pool();

	for (enum kelp_access access = KELP_READ_ONLY; access <= KELP_READ_WRITE; access++) {
		struct kelp *kelp = must_open(WRITER, NULL);

		assert_int_equal(kelp_register(kelp, pool.bytes, SIZE, pool.fd, access), 0);
		assert_int_equal(run_at(kelp, pool.bytes, true), access == KELP_READ_ONLY);
		assert_int_equal(kelp_unregister(kelp, pool.bytes), 0);
		kelp_close(kelp);
	}
	drop_pool(pool);
}

static void assert_refused(struct kelp *kelp, int result, int code, const char *reason)
{
	assert_int_equal(result, code);
	assert_contains(kelp_last_error(kelp)->message, reason);
}

static void refuse_wrong_memory(struct kelp *kelp, struct pool pool, struct pool other)
{
	u8 *bytes = pool.bytes;

	assert_refused(kelp, kelp_register(kelp, bytes, SIZE, -1, 0), -EBADF, "is not one");
	assert_refused(kelp, kelp_register(kelp, bytes, SIZE, other.fd, 0), -EINVAL, "that descr");
	assert_refused(kelp, kelp_register(kelp, NULL, 1, pool.fd, 0), -EINVAL, "is mapped");
	assert_refused(kelp, kelp_register(kelp, bytes, 0, pool.fd, 0), -E2BIG, "1 byte");
	assert_refused(kelp, kelp_register(kelp, bytes, SIZE_MAX, pool.fd, 0), -E2BIG, "2048 MB");
	assert_refused(kelp, kelp_register(kelp, bytes, SIZE, pool.fd, 2), -EINVAL, "not know");
	assert_refused(kelp, kelp_register(kelp, bytes, PAGE, pool.fd, KELP_READ_WRITE), -EINVAL,
		       "register it whole");
	assert_refused(kelp,
		       kelp_register(kelp, bytes + PAGE, SIZE - PAGE, pool.fd, KELP_READ_WRITE),
		       -EINVAL, "register it whole");
	assert_int_equal(mprotect(bytes + PAGE, PAGE, PROT_READ), 0);
	assert_refused(kelp, kelp_register(kelp, bytes, SIZE, pool.fd, KELP_READ_WRITE), -EINVAL,
		       "reading only");
	assert_int_equal(kelp_register(kelp, bytes, SIZE, pool.fd, KELP_READ_ONLY), 0);
	assert_refused(kelp, kelp_register(kelp, bytes, PAGE, pool.fd, 0), -EEXIST, "already");
	assert_int_equal(kelp_unregister(kelp, bytes), 0);
	map(bytes + PAGE, PAGE, MAP_SHARED | MAP_FIXED, pool.fd, 0);
	assert_refused(kelp, kelp_register(kelp, bytes, SIZE, pool.fd, 0), -EINVAL, "follow one");
	map(bytes + PAGE, PAGE, MAP_PRIVATE | MAP_FIXED, pool.fd, PAGE);
	assert_refused(kelp, kelp_register(kelp, bytes, SIZE, pool.fd, 0), -EINVAL, "MAP_SHARED");
	assert_int_equal(ftruncate(other.fd, PAGE), 0);
	assert_refused(kelp, kelp_register(kelp, other.bytes, SIZE, other.fd, 0), -EINVAL,
		       "past the end");
}

static void memory_that_a_worker_would_not_see_is_refused(UNUSED void **state)
{
	for (u32 flags = 0; flags <= KELP_IN_PROCESS; flags++) {
		struct kelp *kelp = must_open(READER, &(struct kelp_options){ .flags = flags });
		const struct pool pool = make_pool(), other = make_pool();

		refuse_wrong_memory(kelp, pool, other);
		assert_non_null(kelp_alloc(kelp, 1));
		for (u32 i = 1; i <= KELP_MAX_ALLOCS; i++)
			assert_int_equal(kelp_register(kelp, pool.bytes + i, 1, pool.fd, 0),
					 i < KELP_MAX_ALLOCS ? 0 : -E2BIG);
		kelp_close(kelp);
		drop_pool(pool);
		drop_pool(other);
	}
}

static void a_reader_cannot_write_it(UNUSED void **state)
{
	const struct pool pool = make_pool();

	for (enum kelp_access access = KELP_READ_ONLY; access <= KELP_READ_WRITE; access++) {
		struct kelp *kelp =
			open_rogue(READER, "want-writable", POST_FIRST_CALL, 0, 0, NULL);
		struct kelp_packet packet = { .data = pool.bytes, .len = 1 };
		u32 verdict;

		assert_refused(kelp, kelp_register(kelp, pool.bytes, SIZE, pool.fd, access),
			       -EACCES, "cannot map packet memory");
		kelp_close(kelp);
		kelp = open_rogue(READER, "write-block", POST_FIRST_CALL + 1, 0, 0, NULL);
		assert_int_equal(kelp_register(kelp, pool.bytes, SIZE, pool.fd, access), 0);
		assert_int_equal(kelp_run(kelp, &packet, 1, &verdict), -EPIPE);
		assert_int_equal(*pool.bytes, 0);
		assert_int_equal(kelp_unregister(kelp, pool.bytes), -EPIPE);
		kelp_close(kelp);
	}
	drop_pool(pool);
}

/* The descriptor for shared maps allows more than that for packets, so it is the one to try. */
static void a_kept_descriptor_cannot_empty_it(UNUSED void **state)
{
	struct kelp *kelp = open_rogue(READER, "punch-block", POST_FIRST_CALL, 0, 0, NULL);
	const struct pool pool = make_pool();

	*pool.bytes = 7;
	assert_int_equal(kelp_register(kelp, pool.bytes, PAGE, pool.fd, KELP_READ_ONLY), 0);
	assert_int_equal(kelp_register(kelp, pool.bytes + 1, PAGE, pool.fd, KELP_READ_ONLY), 0);
	assert_int_equal(*pool.bytes, 7);
	kelp_close(kelp);
	drop_pool(pool);
}

static void batches_finish_before_their_memory_goes(UNUSED void **state)
{
	struct kelp *kelp = must_open(READER, NULL);
	const struct pool pool = make_pool();
	struct kelp_packet packet = { .data = pool.bytes, .len = 1 };
	u32 verdict = 0;
	struct kelp_batch batch = { &packet, 1, &verdict, NULL };

	*pool.bytes = 7;
	assert_int_equal(kelp_register(kelp, pool.bytes, SIZE, pool.fd, KELP_READ_ONLY), 0);
	assert_int_equal(kelp_submit(kelp, &batch), 0);
	assert_int_equal(kelp_unregister(kelp, pool.bytes), 0);
	drop_pool(pool);
	assert_int_equal(kelp_collect(kelp, &batch, KELP_NO_WAIT), 1);
	assert_int_not_equal(verdict, 0);
	kelp_close(kelp);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(packets_run_in_any_part_of_a_file),
		cmocka_unit_test(a_writer_gets_copies_unless_it_may_write),
		cmocka_unit_test(memory_that_a_worker_would_not_see_is_refused),
		cmocka_unit_test(a_reader_cannot_write_it),
		cmocka_unit_test(a_kept_descriptor_cannot_empty_it),
		cmocka_unit_test(batches_finish_before_their_memory_goes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
