#include <pthread.h>
#include <string.h>

#include "base/arena.h"
#include "tests/support/test.h"

enum { THREADS = 3, JOBS = 100, PIECES = 300, PIECE_BYTES = 1000 };

struct filler {
	struct arena arena;
	u8 mark;
	int faults;
};

/* Counts the pieces that were not fresh, or that have changed by the end. */
static int fill(void *context)
{
	struct filler *filler = context;
	u8 *pieces[PIECES];
	int faults = 0;

	for (u32 i = 0; i < PIECES; i++) {
		pieces[i] = arena_new(&filler->arena, u8, PIECE_BYTES);
		faults += pieces[i][0] || pieces[i][PIECE_BYTES - 1];
		memset(pieces[i], filler->mark, PIECE_BYTES);
	}
	for (u32 i = 0; i < PIECES; i++)
		faults +=
			pieces[i][0] != filler->mark || pieces[i][PIECE_BYTES - 1] != filler->mark;
	return faults;
}

static void *do_jobs(void *context)
{
	struct filler *filler = context;

	for (u32 job = 1; job <= JOBS; job++) {
		filler->faults |= arena_try(&filler->arena, fill, filler, NULL);
		arena_release(&filler->arena);
		if (job % 16 == 0)
			arena_free_spares();
	}
	return NULL;
}

static void a_spare_chunk_has_one_owner_and_looks_fresh(UNUSED void **state)
{
	struct filler fillers[THREADS];
	pthread_t threads[THREADS];

	for (u32 i = 0; i < THREADS; i++) {
		fillers[i] = (struct filler){ .mark = (u8)(i + 1) };
		assert_int_equal(pthread_create(&threads[i], NULL, do_jobs, &fillers[i]), 0);
	}
	for (u32 i = 0; i < THREADS; i++) {
		assert_int_equal(pthread_join(threads[i], NULL), 0);
		assert_int_equal(fillers[i].faults, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_spare_chunk_has_one_owner_and_looks_fresh),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
