/* What an engine holds, as it tells a host that wants to hand it on or to name its code. */
#pragma once

#include "bytecode/object.h"

/* The modes of REQUEST_INVENTORY. */
enum inventory_mode {
	INVENTORY_PROGRAMS, /* -> an array of struct holding */
	/* Likewise, with maps, globals and flows. Any data is a bit for each lot to leave
	   uncounted. */
	INVENTORY_STATE,
	INVENTORY_SLOTS, /* name -> each struct map_slot that the map was opened with */
};

enum holding_role {
	HOLDING_MAP,
	HOLDING_GLOBAL,
	HOLDING_PROGRAM,
	HOLDING_FLOWS,
	HOLDING_TIMERS,	 /* a map with some that have been initialised */
	HOLDING_MEMBERS, /* a Bloom filter that is not empty */
	HOLDING_ROLES,
};

struct holding {
	u32 role;				     /* enum holding_role */
	u32 index;				     /* by which a slot names this map or program */
	u32 kind, key_size, value_size, max_entries; /* a value is that of all CPUs */
	/* Elements, up to an array's last that is not zero; 1 for a global that has changed. */
	u32 used;
	u32 room;	       /* the max_entries that they need */
	u32 is_array;	       /* every element exists, and starts as zeros */
	u32 is_assigned;       /* a global that the host has set, if only to what it held */
	u32 lot;	       /* of a shared map or global, plus 1 */
	u32 is_uncounted;      /* since the asker has that lot too */
	u32 has_references;    /* that are not nil */
	u32 is_handed_over;    /* whole, by a handover */
	u64 layout;	       /* a hash of the key's and the value's types, or 0 without BTF */
	u64 code, code_size;   /* of a compiled program, and only with KELP_NAME_CODE */
	u64 range, range_size; /* likewise, where its second tiers will be */
	char name[MAX_NAME + 8];
	char outer[MAX_NAME + 8]; /* of a map that the host made: one that can hold it */
};
