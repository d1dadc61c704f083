/*
 * Everything that a host asks of an engine, apart from running packets.
 *
 * Requests and replies are flat, so the sandbox carries them without knowing
 * what they mean and each operation is written once. An engine trusts its
 * requests; a host trusts nothing in a reply.
 */
#pragma once

#include "base/types.h"
#include "kelp.h"
#include "runtime/sharing/member.h"

/* Each is given with what it reads of a request, and what it answers besides a result. */
enum request_op {
	/* Loading goes through these in order, and ends with a start or a report. */
	REQUEST_LOAD,	/* name, data, mode (enum source_format), keys (a kernel's BTF, or none) */
	REQUEST_RESIZE, /* name, count */
	REQUEST_PRESET, /* name, data */
	REQUEST_HELPER, /* name, data (the kinds of its arguments) */
	REQUEST_START,	/* name or none, data (struct build_options) -> struct engine_info */
	REQUEST_REPORT, /* the same and mode (enum kelp_report) -> the report */

	/* A worker that shares state gets the first just after its start, and may get the second
	   last. */
	REQUEST_JOIN,
	REQUEST_LEAVE,

	/* These need a started engine. Those on elements also read key_size and value_size. */
	REQUEST_MAP_INFO,	 /* name -> struct kelp_map_info */
	REQUEST_MAP_LOOKUP,	 /* name, keys -> the value */
	REQUEST_MAP_DELETE,	 /* name, keys */
	REQUEST_MAP_WRITE,	 /* name, count, keys, data, mode (enum kelp_update) -> count */
	REQUEST_MAP_READ,	 /* name, count, cursor -> count, cursor, each key with its value */
	REQUEST_MAP_FIND_EACH,	 /* name, count, keys -> count, each value and a found byte */
	REQUEST_MAP_DELETE_EACH, /* the same, with a value_size of 0 */
	REQUEST_MAP_COUNT,	 /* name -> count */
	REQUEST_MAP_AT,		 /* count (its number) -> struct kelp_item */
	REQUEST_GLOBAL_AT,	 /* likewise */
	REQUEST_MAP_CREATE,	 /* name, data (the new name) -> count is its index */
	REQUEST_PROGRAM_INDEX,	 /* name -> count is its index */
	REQUEST_GLOBAL_GET,	 /* name, value_size -> the value */
	REQUEST_GLOBAL_SET,	 /* name, value_size, data */
	REQUEST_EVENTS,		 /* -> some of the oldest, as runtime/events.h lays them out */
	REQUEST_LOSE_EVENTS,	 /* counts all that wait as lost */
	REQUEST_COUNTERS,	 /* -> struct kelp_counters */
	REQUEST_TRAFFIC,	 /* -> struct kelp_traffic */
	REQUEST_USAGE,		 /* -> struct kelp_usage, for the host to complete */
	REQUEST_HEAP_STATS,	 /* -> struct kelp_heap_stats */
	REQUEST_CLASS_STATS,	 /* count (the class) -> struct kelp_class_stats */
	REQUEST_HEAP_SNAPSHOT,	 /* -> the objects */
	REQUEST_GUARD,		 /* count (its number) -> struct kelp_guard */
	REQUEST_FLUSH,		 /* ends some flows -> count is an enum flush_progress */
	REQUEST_INVENTORY,	 /* mode (enum inventory_mode), name, data -> as that says */
	REQUEST_SAVE,		 /* mode (enum saved_scope) -> the state, in whole words */
	REQUEST_RESTORE,   /* mode, count (1 to undo), data (aligned) -> count (0 if untouched) */
	REQUEST_MARK,	   /* keeps a copy of the state */
	REQUEST_REWIND,	   /* goes back to that */
	REQUEST_KINSHIP,   /* -> count is a digest of the code, and cursor whether it can take on */
	REQUEST_HAND_OVER, /* -> what engine/handover.h says */
	REQUEST_TAKE_ON,   /* data (that) */
	REQUEST_TUNE,	   /* mode (enum kelp_tune_steps) -> struct kelp_tier */
	REQUEST_PLACES,	   /* -> count, and what engine/coverage.h says of each */
	REQUEST_COUNTS,	   /* takes them -> an array of struct kelp_count */
	REQUEST_MAP_ADD,   /* name, data (struct bundle_map) -> count is its index */
	REQUEST_MAP_DROP,  /* name (of such a map) */
	REQUEST_MAP_TEST,  /* name, data -> count is whether the Bloom filter may have that */
	REQUEST_TEST_RUN, /* mode (enum test_step), data, keys (struct test_reader) -> the result */
	REQUEST_TRACE,	  /* traces the packets that follow */
	REQUEST_RESULT,	  /* ends a trace -> count is the last r0, and the trace's text */
};

enum saved_scope {
	SCOPE_ALL,
	SCOPE_OWN, /* all but the contents of shared maps */
};

enum {
	BULK_BYTES = 1 << 20, /* elements and events travel in lots of about this size */
	MAX_REPLY_BYTES = 1 << 30,
	MAX_ELEMENT_BYTES = MAX_REPLY_BYTES / 2, /* no larger key or value can be right */
};

struct span {
	const void *bytes;
	size_t size;
};

/* Like all that crosses the sandbox, this has no padding and holds no address. */
struct request_args {
	u32 op; /* enum request_op */
	u32 mode;
	u64 key_size, value_size;
	u64 count, cursor;
};

struct request {
	struct request_args args;
	struct span name; /* with its NUL */
	struct span keys, data;
	size_t reply_limit; /* the most bytes that an honest reply has */
};

/* The part of struct kelp_options that shapes the code. */
struct build_options {
	u32 flags, type, exact_len, target;
	u64 fuel, seed;
	u64 heap_limit, memory_limit;
	u32 flow_limit, flow_timeout_ms;
	struct membership membership;
};

struct engine_info {
	u32 type, flags, packet_reach; /* as in struct kelp_info */
};

/* Zeroed, it is empty. Its memory is kept from one request to the next. */
struct reply {
	u64 count, cursor;
	u8 *bytes;
	size_t size, capacity;
};

/* Adds @size bytes for the caller to fill, or returns NULL. One spare byte follows them. */
void *reply_extend(struct reply *reply, size_t size);
int reply_add(struct reply *reply, const void *bytes, size_t size, struct kelp_error *error);
void reply_clear(struct reply *reply);
void reply_release(struct reply *reply);
