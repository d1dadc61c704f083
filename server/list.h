/* Growing arrays on the heap, for what outlasts any arena. Adding gives false without memory. */
#pragma once

#include <stdlib.h>

#include "base/types.h"

/* Makes room for one more item after @count, in the array whose pointer is at @array. */
bool array_grow(void *array, u32 count, size_t item_size);

/* Of pointers. Zeroed, it is empty. */
#define LIST(type)         \
	struct {           \
		type **at; \
		u32 count; \
	}

#define list_for_each(item, list)                                                              \
	for (__typeof__(*(list)->at) item, *item##_at = (list)->at;                            \
	     item##_at && item##_at < (list)->at + (list)->count && (item = *item##_at, true); \
	     item##_at++)

bool pointers_add(void *array, u32 *count, const void *item);
bool pointers_have(const void *pointers, u32 count, const void *item);

/* The conditional only checks the item's type. */
#define list_add(list, item) \
	pointers_add((void *)&(list)->at, &(list)->count, true ? (item) : *(list)->at)
#define list_has(list, item) pointers_have((const void *)(list)->at, (list)->count, item)
#define list_include(list, item) (list_has(list, item) || list_add(list, item))
