/* Hosts and nets, with the shorthands that libpcap takes. */
#pragma once

#include "expr/parse/syntax.h"

struct address {
	enum field_kind kind;
	struct range words[MAX_FIELD_WORDS];
};

/* @bytes are in network order, and the first @length bits of them count. */
struct address address_from_bytes(enum field_kind kind, const u8 *bytes, u32 length);

/* Any address of @node other than the name of a host. */
struct address address_of(struct compiler *c, const struct syntax_node *node);
