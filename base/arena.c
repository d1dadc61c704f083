#include "base/arena.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/sanitizers.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size)
#define ASAN_UNPOISON_MEMORY_REGION(address, size)
#endif

enum {
	ALIGNMENT = 8,
	FIRST_CHUNK = 16 << 10,
	LARGEST_SHARED_CHUNK = 4 << 20,
	SPARE_SIZES = 4, /* from FIRST_CHUNK on, each twice the last */
	SPARES_OF_A_SIZE = 2,
};

struct arena_chunk {
	struct arena_chunk *older;
	size_t size;
	_Alignas(ALIGNMENT) u8 bytes[];
};

typedef _Atomic(struct arena_chunk *) spare_place;

/*
 * Small chunks wait here for the next job. malloc would give them back to the kernel, and faulting
 * them in again takes a third of a small program's open.
 */
static spare_place spares[SPARE_SIZES][SPARES_OF_A_SIZE];

/* NULL if chunks of that size are not kept. */
static spare_place *spares_of(size_t size)
{
	IF_ASAN(return NULL); /* its quarantine finds more */
	for (u32 i = 0; i < SPARE_SIZES; i++)
		if (size == (size_t)FIRST_CHUNK << i)
			return spares[i];
	return NULL;
}

static struct arena_chunk *get_chunk(size_t size)
{
	spare_place *places = spares_of(size);
	struct arena_chunk *chunk = NULL;

	for (u32 i = 0; places && !chunk && i < SPARES_OF_A_SIZE; i++)
		chunk = atomic_exchange(&places[i], NULL);
	return chunk ?: malloc(sizeof(*chunk) + size);
}

static void put_chunk(struct arena_chunk *chunk)
{
	spare_place *places = spares_of(chunk->size);

	for (u32 i = 0; places && chunk && i < SPARES_OF_A_SIZE; i++)
		chunk = atomic_exchange(&places[i], chunk);
	free(chunk);
}

__attribute__((destructor)) void arena_free_spares(void)
{
	for (u32 size = 0; size < SPARE_SIZES; size++)
		for (u32 i = 0; i < SPARES_OF_A_SIZE; i++)
			free(atomic_exchange(&spares[size][i], NULL));
}

int arena_try(struct arena *arena, int (*job)(void *), void *arg, struct kelp_error *error)
{
	jmp_buf *const outer = arena->escape;
	jmp_buf escape;
	int result;

	arena->escape = &escape;
	if (_setjmp(escape))
		result = arena->failure;
	else
		result = job(arg);
	arena->escape = outer;
	return result == -ENOMEM ? error_no_memory(error) : result;
}

void arena_fail(struct arena *arena, int code)
{
	arena->failure = code;
	_longjmp(*arena->escape, 1);
}

static u8 *add_chunk(struct arena *arena, size_t size)
{
	struct arena_chunk *chunk = get_chunk(size);

	if (!chunk)
		arena_fail(arena, -ENOMEM);
	chunk->older = arena->chunks;
	chunk->size = size;
	arena->chunks = chunk;
	arena->size += size;
	ASAN_POISON_MEMORY_REGION(chunk->bytes, size);
	return chunk->bytes;
}

/* Large requests get a chunk of their own, so the rest of the current one is not wasted. */
static __attribute__((noinline)) u8 *take_from_new_chunk(struct arena *arena, size_t size)
{
	const u32 most = (u32)MIN(MAX(arena->size, FIRST_CHUNK), LARGEST_SHARED_CHUNK);
	const size_t chunk_size = BIT(log2_up(most + 1) - 1);
	u8 *bytes;

	if (size > chunk_size / 4)
		return add_chunk(arena, size);
	bytes = add_chunk(arena, chunk_size);
	arena->next = bytes + size;
	arena->end = bytes + chunk_size;
	return bytes;
}

static inline void *take(struct arena *arena, size_t count, size_t size)
{
	size_t total, padded;
	u8 *bytes = arena->next;

	if (__builtin_mul_overflow(count, size, &total) || total > SIZE_MAX / 2)
		arena_fail(arena, -ENOMEM);
	padded = ALIGN_UP(total, ALIGNMENT);
	if (likely(bytes && padded <= (size_t)(arena->end - bytes)))
		arena->next += padded;
	else
		bytes = take_from_new_chunk(arena, padded);
	ASAN_UNPOISON_MEMORY_REGION(bytes, total);
	return bytes;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
	void *bytes = take(arena, count, size);

	return memset(bytes, 0, count * size);
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	void *copy = take(arena, 1, size);

	return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	va_list args;
	size_t size;
	char *text;

	va_start(args, format);
	size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
	va_end(args);
	text = take(arena, 1, size);
	va_start(args, format);
	vsnprintf(text, size, format, args);
	va_end(args);
	return text;
}

void *arena_grow(struct arena *arena, const void *items, u32 *capacity, size_t size)
{
	const u32 old = *capacity;
	void *grown;

	if (old > UINT32_MAX / 2)
		arena_fail(arena, -ENOMEM);
	grown = take(arena, old ? old * 2 : 4, size);
	*capacity = old ? old * 2 : 4;
	return old ? memcpy(grown, items, old * size) : grown;
}

void arena_release(struct arena *arena)
{
	while (arena->chunks) {
		struct arena_chunk *chunk = arena->chunks;

		arena->chunks = chunk->older;
		put_chunk(chunk);
	}
	*arena = (struct arena){ 0 };
}
