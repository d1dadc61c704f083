/* One entry of a list: an address, a net or a port, or a range of addresses or ports. */
#pragma once

#include "expr/lists/list.h"

struct piece {
	const char *at, *end;
};

struct list_entry {
	struct wide_interval range;
	bool is_ipv6;
};

/* Drops blanks from both ends, and the invisible characters that come with pasted text. */
struct piece piece_trim(struct piece text);

/* @text is trimmed. */
bool entry_parse(struct piece text, enum entry_kind kind, struct list_entry *entry);

/* Whether @text, which is no entry, is more likely a wrong one than a title or a column's name. */
bool entry_seems_meant(struct piece text, enum entry_kind kind);

/* Whether a column with this @title says that it holds entries, or parts of them. */
bool entry_is_announced(struct piece title, enum entry_kind kind);
