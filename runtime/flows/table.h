/*
 * Flows by key and by age: records that never move, under an open-addressed index.
 *
 * Each side of a flow is bound to the path of its first packet, so flows may differ in their
 * paths alone. The index lists a flow under each of its paths, and thus few under one hash.
 *
 * A packet only stamps its record. Order of use is kept by a binary heap whose
 * entries may be older than their records, and are corrected when they reach its
 * top. Only the index depends on the secret seed, so runs repeat.
 */
#pragma once

#include "runtime/budget.h"
#include "runtime/flows/key.h"
#include "runtime/hash_index.h"
#include "runtime/pages.h"

enum { NO_FLOW = 0 };

/* Those of a side are shifted left by it. The table keeps the first three. */
enum flow_flags {
	SIDE_BOUND = 1 << 0,
	SIDE_TAGGED = 1 << 2,	    /* its path is not 0 */
	FLOW_AWAITS_REPLY = 1 << 4, /* it is also listed for replies that come by another path */
	TABLE_FLAGS = (FLOW_AWAITS_REPLY << 1) - 1,

	FLOW_STEADY = 1 << 5,	 /* a packet without SYN, FIN or RST only moves next[] */
	FLOW_CLIENT_1 = 1 << 6,	 /* side 1 is the client */
	FLOW_ENDED = 1 << 7,	 /* its program has been told, if it was asleep */
	FLOW_FORGOTTEN = 1 << 8, /* any packet starts it afresh */
	FLOW_CLOSING = 1 << 9,	 /* it is in the list of those that are closed but asleep */

	SIDE_KNOWN = 1 << 10,	/* next[] and origins[] hold its sequence numbers */
	SIDE_FIN = 1 << 12,	/* it has sent one, which may be ahead of its turn */
	SIDE_RESET = 1 << 14,	/* it has sent a valid one, and no new data since */
	SIDE_OFFERS = 1 << 16,	/* it has sent the SYN of what may be a new connection */
	SIDE_EARLY = 1 << 18,	/* it has sent data beyond next[] */
	SIDE_DOUBTED = 1 << 20, /* its SYN took the ports from a dropped flow, and has no answer */
};

#define BOTH_SIDES(flag) ((flag) * 3)

/* One cache line, with all that a common packet needs. */
struct flow {
	u64 state;   /* the user's; 0 in a free record */
	u64 used_at; /* no two records have the same time */
	u64 head : HEAD_BITS, flags : 64 - HEAD_BITS;
	union {
		u32 next[2]; /* what the peer of each side expects of it, in TCP */
		u32 next_free;
	};
	u64 addresses[KEY_ADDRESS_WORDS];
};

/* What only some flows need. A member holds while the flag that it names is set. */
struct flow_detail {
	u64 paths[2];	    /* SIDE_TAGGED */
	u32 fins[2];	    /* SIDE_FIN */
	u32 furthest[2];    /* SIDE_EARLY: the end of that data */
	u32 saved_fuel;	    /* SIDE_EARLY */
	u32 offer;	    /* SIDE_OFFERS */
	u32 earlier, later; /* FLOW_CLOSING: the ids of its neighbours */
};

struct flow_age {
	u64 used_at;
	u32 id, hash;
};

enum flow_array { ARRAY_RECORDS, ARRAY_DETAILS, ARRAY_ORIGINS, ARRAY_AGES, FLOW_ARRAY_COUNT };

struct flow_table {
	/* These three are by id. The entries of NO_FLOW are the user's. */
	struct flow *records;
	struct flow_detail *details;
	u32 (*origins)[2]; /* the sequence number of each side's SYN, or a guess at it */

	struct hash_index index;
	u64 path_secret;
	struct flow_age *ages;
	u32 count, limit;
	u32 listings;	    /* in the index */
	u32 awaiting_reply; /* flows with that flag */
	u32 end;	    /* no record from here on has been used */
	u32 next_free;
	struct budget *budget;
	u32 paid; /* records, which it keeps when it is reset */
	struct extent memory[FLOW_ARRAY_COUNT];
};

/* Memory is taken as it is used. Release @table even if this fails. */
int flow_table_init(struct flow_table *table, u32 limit, u64 secret, struct budget *budget);
void flow_table_release(struct flow_table *table);

/* What the budget pays for a record, with the other arrays and an index that has just doubled. */
size_t flow_record_cost(void);

/* The flow whose side is bound to the key's path, or NULL. */
struct flow *flow_table_find(const struct flow_table *table, const struct flow_key *key);

/*
 * Binds the key's side of a flow that has had no packet from it, or returns NULL. It prefers
 * one whose other side has the same path, then one that waits for @acknowledged, then the oldest.
 */
struct flow *flow_table_reply(struct flow_table *table, const struct flow_key *key,
			      u32 acknowledged);

/* A record with only its key and time, which must be the latest; NULL if there is no room. */
struct flow *flow_table_add(struct flow_table *table, const struct flow_key *key, u64 now);

/* Frees the other side of @flow, which @key has found, and clears the user's flags. */
void flow_table_restart(struct flow_table *table, struct flow *flow, const struct flow_key *key);

/* The record that has gone unused longest, if it was last used before @time; else NULL. */
struct flow *flow_table_oldest(struct flow_table *table, u64 time);

/* Removes the record that flow_table_oldest() has just given. */
void flow_table_remove_oldest(struct flow_table *table);

/* These rebuild a table in the order of its ids. The caller then links the free records. */
void flow_table_reset(struct flow_table *table);
int flow_table_pass_over(struct flow_table *table);
/* -EINVAL for a @record that no packets could have made. @secret is that of flow_key_hash(). */
int flow_table_put_back(struct flow_table *table, const struct flow *record,
			const struct flow_detail *detail, const u64 secret[2]);

static inline size_t flow_table_records_size(const struct flow_table *table)
{
	return ((size_t)table->limit + 1) * sizeof(struct flow);
}

static inline u32 flow_id(const struct flow_table *table, const struct flow *flow)
{
	return (u32)(flow - table->records);
}

static inline struct flow_detail *flow_detail(const struct flow_table *table,
					      const struct flow *flow)
{
	return &table->details[flow - table->records];
}

static inline bool flow_has_endpoints(const struct flow *flow, const struct flow_key *key)
{
	if (flow->head != key->head || flow->addresses[0] != key->addresses[0])
		return false;
	return !(key->head & HEAD_IPV6) || !memcmp(&flow->addresses[1], &key->addresses[1],
						   sizeof(key->addresses) - sizeof(u64));
}

static inline bool flow_has_path(const struct flow_table *table, const struct flow *flow, u32 side,
				 u64 path)
{
	const u32 flags = flow->flags >> side & (SIDE_BOUND | SIDE_TAGGED);

	return path ? flags & SIDE_TAGGED && flow_detail(table, flow)->paths[side] == path :
		      flags == SIDE_BOUND;
}

/* Under which the index lists a flow for @path. */
static inline u32 flow_listing(const struct flow_table *table, u32 hash, u64 path)
{
	return path ? hash ^ (u32)fold_multiply(path, table->path_secret) : hash;
}

/* The id of the next record with @hash, probing from *@position on, or NO_FLOW. */
static inline u32 flow_table_probe(const struct flow_table *table, u32 *position, u32 hash)
{
	const struct bucket *bucket;

	do
		bucket = index_bucket(&table->index, (*position)++);
	while (bucket->hash != hash && bucket->id != NO_FLOW);
	return bucket->id;
}
