/*
 * What each program type is given in r1, and what it may do with it.
 *
 * At run time a context is a plain image of the kernel's structure, so a field
 * is ordinary memory. Only the three packet pointers are made on demand.
 */
#pragma once

#include "bytecode/abi/value_kinds.h"
#include "kelp.h"

enum { MAX_METADATA = UINT16_MAX }; /* all of a packet's head room */

enum field_kind {
	FIELD_READ_ONLY,
	FIELD_WRITABLE,
	FIELD_DATA, /* these three are loaded whole, as 4 bytes, and give a 64-bit pointer */
	FIELD_DATA_END,
	FIELD_DATA_META,
};

struct context_field {
	const char *name;
	u16 offset, size;
	enum field_kind kind;
	/* A pointer is loaded whole. One that is stored is read-only, has 8 bytes and may be null.
	 */
	enum value_kind holds;
};

/* Whether engines make it on demand. They load all others. */
static inline bool field_is_made(const struct context_field *field)
{
	return field->holds == VALUE_PACKET;
}

struct program_type {
	const char *name;	  /* as --type spells it */
	const char *context_name; /* NULL where r1 is the packet itself */
	const struct context_field *fields;
	u32 field_count;
	u32 drop_verdict;
	bool writes_packet;
	bool has_legacy_loads;
};

const struct program_type *program_type(enum kelp_type type);

/* The field that holds the context's byte at @offset, or NULL. */
const struct context_field *context_field(enum kelp_type type, s64 offset);
