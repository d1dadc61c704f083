/*
 * Arenas: memory that dies all at once, with the job or the object that owns it.
 *
 * Allocation never returns NULL. It happens inside arena_try(), and a failure
 * unwinds to there, so a job must own nothing but arena memory. A zeroed
 * struct arena is empty and ready.
 */
#pragma once

#include <setjmp.h>
#include <stdlib.h>

#include "base/types.h"
#include "kelp.h"

struct arena {
	u8 *next, *end; /* the unused part of the newest chunk */
	struct arena_chunk *chunks;
	size_t size;	 /* bytes in all chunks */
	jmp_buf *escape; /* the innermost arena_try() */
	int failure;
};

/*
 * Calls @job and returns its result, or the code given to arena_fail(). For
 * -ENOMEM it fills in @error. To guard two arenas, nest two calls.
 */
int arena_try(struct arena *arena, int (*job)(void *), void *arg, struct kelp_error *error);

/* Ends the innermost arena_try() on @arena with the negative errno @code. */
_Noreturn void arena_fail(struct arena *arena, int code);

/* Zeroed, and aligned for any scalar. */
void *arena_alloc(struct arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
void arena_release(struct arena *arena);

/* Released arenas leave up to 480 KiB for later ones. A process that expects none can free that. */
void arena_free_spares(void);

#define arena_new(arena, type, count) ((type *)arena_alloc(arena, count, sizeof(type)))

/* A growing array in an arena. Zeroed it is empty; a push may move the items. */
#define VEC(type)                    \
	struct {                     \
		type *at;            \
		u32 count, capacity; \
	}

void *arena_grow(struct arena *arena, const void *items, u32 *capacity, size_t size);

#define vec_push(arena, vec, ...)                                                 \
	do {                                                                      \
		__typeof__(*(vec)->at) pushed_ = __VA_ARGS__;                     \
		if (unlikely((vec)->count == (vec)->capacity))                    \
			(vec)->at = (__typeof__((vec)->at))arena_grow(            \
				arena, (const void *)(vec)->at, &(vec)->capacity, \
				sizeof(__typeof__(pushed_)));                     \
		(vec)->at[(vec)->count++] = pushed_;                              \
	} while (0)

#define vec_pop(vec) ((vec)->at[--(vec)->count])
#define vec_last(vec) ((vec)->at[(vec)->count - 1])

#define vec_for_each(item, vec) \
	for (__auto_type item = (vec)->at; item && item < (vec)->at + (vec)->count; item++)

#define vec_sort(vec, compare)                                                                 \
	do {                                                                                   \
		if ((vec)->count)                                                              \
			qsort((void *)(vec)->at, (vec)->count, sizeof(__typeof__(*(vec)->at)), \
			      compare);                                                        \
	} while (0)

/* How many items at the start of the sorted @vec satisfy @test, an expression over @item. */
#define vec_partition(item, vec, test)                                            \
	({                                                                        \
		u32 low_ = 0, high_ = (vec)->count;                               \
		while (low_ < high_) {                                            \
			const u32 middle_ = low_ + (high_ - low_) / 2;            \
			const __typeof__(*(vec)->at) *item = &(vec)->at[middle_]; \
			if (test)                                                 \
				low_ = middle_ + 1;                               \
			else                                                      \
				high_ = middle_;                                  \
		}                                                                 \
		low_;                                                             \
	})
