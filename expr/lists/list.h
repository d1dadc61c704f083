/* The lists behind host @FILE, net @FILE and port @FILE. docs/rules.md describes the files. */
#pragma once

#include "expr/lookup/intervals.h"

enum { MAX_LIST_ENTRIES = 10 * 1000 * 1000, MAX_LIST_BYTES = 1 << 30 };

enum entry_kind { ENTRY_ADDRESS, ENTRY_PORT };

/* Both parts are merged. */
struct list {
	interval_list narrow;	 /* IPv4 addresses, or ports */
	wide_interval_list wide; /* IPv6 addresses */
	bool has_all_ipv4;	 /* in one entry, which then needs no address to match */
};

/* An error names the file, and the line if there is one to blame. */
int list_read(struct arena *arena, const char *path, enum entry_kind kind, struct list *list,
	      struct kelp_error *error);
