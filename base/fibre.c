#include "base/fibre.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>

#include "base/sanitizers.h"

enum { GUARD_SIZE = 256 << 10 }; /* more than any one frame */

static void note_arrival(struct fibre *fibre UNUSED)
{
	IF_ASAN(__sanitizer_finish_switch_fiber(fibre->inner_record, &fibre->outer_stack,
						&fibre->outer_size));
}

/* makecontext() passes only ints. */
static void start(u32 high, u32 low)
{
	struct fibre *fibre = (struct fibre *)((uintptr_t)high << 32 | low);

	note_arrival(fibre);
	fibre->body(fibre->argument);
	__builtin_trap();
}

int fibre_open(struct fibre *fibre, size_t size, void (*body)(void *argument), void *argument)
{
	u8 *memory = mmap(NULL, GUARD_SIZE + size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		return -ENOMEM;
	*fibre = (struct fibre){
		.memory = memory, .size = size, .body = body, .argument = argument
	};
	IF_TSAN(fibre->inner_record = __tsan_create_fiber(0));
	if (mprotect(memory, GUARD_SIZE, PROT_READ) || getcontext(&fibre->inside))
		return -ENOMEM;
	fibre->inside.uc_stack = (stack_t){ .ss_sp = memory + GUARD_SIZE, .ss_size = size };
	makecontext(&fibre->inside, (void (*)(void))start, 2, (u32)((uintptr_t)fibre >> 32),
		    (u32)(uintptr_t)fibre);
	return 0;
}

void fibre_close(struct fibre *fibre)
{
	if (!fibre->memory)
		return;
	IF_ASAN(__asan_unpoison_memory_region(fibre->memory + GUARD_SIZE, fibre->size));
	IF_TSAN(__tsan_destroy_fiber(fibre->inner_record));
	munmap(fibre->memory, GUARD_SIZE + fibre->size);
	fibre->memory = NULL;
}

void fibre_enter(struct fibre *fibre)
{
	/* It would otherwise unblock the signals that were not blocked when it last ran. */
	pthread_sigmask(SIG_BLOCK, NULL, &fibre->inside.uc_sigmask);
	IF_ASAN(__sanitizer_start_switch_fiber(&fibre->outer_record, fibre->memory + GUARD_SIZE,
					       fibre->size));
	IF_TSAN(fibre->outer_record = __tsan_get_current_fiber());
	IF_TSAN(__tsan_switch_to_fiber(fibre->inner_record, 0));
	swapcontext(&fibre->outside, &fibre->inside);
	IF_ASAN(__sanitizer_finish_switch_fiber(fibre->outer_record, NULL, NULL));
}

void fibre_leave(struct fibre *fibre)
{
	IF_ASAN(__sanitizer_start_switch_fiber(&fibre->inner_record, fibre->outer_stack,
					       fibre->outer_size));
	IF_TSAN(__tsan_switch_to_fiber(fibre->outer_record, 0));
	swapcontext(&fibre->inside, &fibre->outside);
	note_arrival(fibre);
}
