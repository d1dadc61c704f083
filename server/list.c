#include "server/list.h"

bool array_grow(void *array, u32 count, size_t item_size)
{
	void *items;

	if (count & (count - 1))
		return true;
	memcpy((void *)&items, array, sizeof(items));
	items = reallocarray(items, MAX(2 * (size_t)count, 1), item_size);
	if (items)
		memcpy(array, (const void *)&items, sizeof(items));
	return items;
}

bool pointers_add(void *array, u32 *count, const void *item)
{
	u8 *pointers;

	if (!array_grow(array, *count, sizeof(item)))
		return false;
	memcpy((void *)&pointers, array, sizeof(pointers));
	memcpy(pointers + (*count)++ * sizeof(item), (const void *)&item, sizeof(item));
	return true;
}

bool pointers_have(const void *pointers, u32 count, const void *item)
{
	for (u32 i = 0; i < count; i++)
		if (!memcmp((const u8 *)pointers + i * sizeof(item), (const void *)&item,
			    sizeof(item)))
			return true;
	return false;
}
