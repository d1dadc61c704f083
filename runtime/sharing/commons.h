/*
 * runtime/sharing/: what lets several runs use one map, in one process or in several. It knows no
 * kind of map, and may include bytecode/ and runtime/pages.h.
 *
 * The commons is the memory that such runs hold together: a seat for each run, and a lot for each
 * map. Zeroed, a map's memory is an empty map, and it holds no address. So each process maps it
 * where it likes, and a worker can compile for a map that it has not yet been shown.
 *
 * Its members are one domain of trust. They guard against each other's timing and death, but not
 * against lies. The host of workers makes the file that holds it, and never maps that.
 */
#pragma once

#include <pthread.h>

#include "base/once.h"
#include "bytecode/abi/map_kinds.h"

enum {
	MAX_SEATS = 1024,
	MAX_SHARING_PROGRAMS = 64,
	MAX_LOTS = 8192,
	LOT_UNIT = 64 << 10, /* the largest page */
};

/* A reload may replace every map. */
#define COMMONS_MAP_BYTES ((u64)CONFIG_MAP_MEMORY_MB << 21)

struct seat {
	OWN_LINES u64 epoch; /* in which its member's current call began, or 0 between calls */
	u32 token;	     /* its member's, or 0 */
	u32 program;
	/* A worker holds this all its life, so that the kernel tells the others of its death. */
	OWN_LINES pthread_mutex_t life;
};

/* What the users of a map must agree on. */
struct lot_shape {
	struct flat_shape plain;
	u64 inner; /* a hash of its inner maps' shape, or 0 */
	u64 owner; /* of a map that holds references: a hash of its program */
};

/* Maps of one name and scope are one map. */
struct lot {
	u64 users; /* a bit for each of commons->programs; 0 in a free lot */
	u64 scope;
	u64 layout; /* a hash of its types, or 0 without BTF */
	struct lot_shape shape;
	u64 place, size; /* an offset in the file, or in one process an address */
	bool is_pinned;	 /* a slot or a helper may lead any member here, so it stays for good */
	bool is_table;
	char name[MAX_NAME + 1];
};

struct commons {
	OWN_LINES u64 epoch;
	OWN_LINES u32 seat_count; /* none from here on has been taken */
	u32 lot_count;		  /* likewise */
	u32 tables;		  /* a bit for each system table that has a lot */
	OWN_LINES u32 lock;	  /* of the programs and the lots */
	u32 tokens_made;
	u32 programs[MAX_SHARING_PROGRAMS]; /* those that have lots; 0 is none */
	struct seat seats[MAX_SEATS];
	struct lot lots[MAX_LOTS];
};

#define COMMONS_HEAD_BYTES ALIGN_UP(sizeof(struct commons), LOT_UNIT)
#define COMMONS_FILE_BYTES (COMMONS_HEAD_BYTES + COMMONS_MAP_BYTES)

/* For the members in one process. NULL without memory. */
struct commons *commons_create(void);
void commons_destroy(struct commons *commons); /* NULL is allowed */
