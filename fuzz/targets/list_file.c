/* Any bytes as a list of addresses and as one of ports: sorted entries, or an error with its file.
 */
#include "expr/lists/list.h"
#include "fuzz/memory_file.h"
#include "fuzz/targets/targets.h"

static void check_entries(const struct list *list, enum entry_kind kind)
{
	vec_for_each(entry, &list->narrow)
		require(entry->first <= entry->last &&
				(entry == list->narrow.at || entry[-1].last < entry->first) &&
				(kind == ENTRY_ADDRESS || entry->last <= UINT16_MAX),
			"list: %u-%u is out of place", entry->first, entry->last);
	vec_for_each(entry, &list->wide)
		require(kind == ENTRY_ADDRESS && entry->first <= entry->last &&
				(entry == list->wide.at || entry[-1].last < entry->first),
			"list: an IPv6 entry is out of place");
}

void fuzz_list_file(const u8 *bytes, size_t size)
{
	const struct memory_file file = memory_file_of(bytes, size);

	for (enum entry_kind kind = ENTRY_ADDRESS; kind <= ENTRY_PORT; kind++) {
		struct arena arena = { 0 };
		struct kelp_error error;
		struct list list;

		if (list_read(&arena, file.path, kind, &list, &error))
			require(!strncmp(error.message, file.path, strlen(file.path)), "list: %s",
				error.message);
		else
			check_entries(&list, kind);
		arena_release(&arena);
	}
	close(file.fd);
}
