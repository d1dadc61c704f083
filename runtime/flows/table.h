/*
 * Flows by key and by age: records that never move, under an open-addressed index.
 *
 * A packet only stamps its record. Order of use is kept by a binary heap whose
 * entries may be older than their records, and are corrected when they reach its
 * top. Only the index depends on the secret seed, so runs repeat.
 */
#pragma once

#include "runtime/flows/key.h"
#include "runtime/hash_index.h"
#include "runtime/pages.h"

enum { NO_FLOW = 0 };

/* One cache line. */
struct flow {
	u64 state;   /* the user's; 0 in a free record */
	u64 used_at; /* no two records have the same time */
	union {
		u32 detail; /* the user's */
		u32 next_free;
	};
	u8 space; /* the rest of the key */
	u8 flags; /* the user's */
	u64 words[FLOW_KEY_WORDS];
};

struct flow_age {
	u64 used_at;
	u32 id, hash;
};

struct flow_table {
	struct flow *records; /* by id. That of NO_FLOW is the user's. */
	struct hash_index index;
	struct flow_age *ages;
	u32 count, limit;
	u32 end; /* no record from here on has been used */
	u32 next_free;
	struct extent record_memory, age_memory;
};

/* Memory is taken as it is used. Release @table even if this fails. */
int flow_table_init(struct flow_table *table, u32 limit);
void flow_table_release(struct flow_table *table);

/* A record with only its key and time, which must be the latest; NULL if there is no room. */
struct flow *flow_table_add(struct flow_table *table, const struct flow_key *key, u64 now);

/* The record that has gone unused longest, if it was last used before @time; else NULL. */
struct flow *flow_table_oldest(struct flow_table *table, u64 time);

/* Removes the record that flow_table_oldest() has just given. */
void flow_table_remove_oldest(struct flow_table *table);

static inline size_t flow_table_records_size(const struct flow_table *table)
{
	return ((size_t)table->limit + 1) * sizeof(struct flow);
}

static inline bool flow_has_key(const struct flow *flow, const struct flow_key *key)
{
	if (flow->words[0] != key->words[0] || flow->words[1] != key->words[1] ||
	    flow->space != key->space)
		return false;
	return !(key->space & SPACE_IPV6) ||
	       !memcmp(&flow->words[2], &key->words[2], sizeof(key->words) - 2 * sizeof(u64));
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

static inline struct flow *flow_table_find(const struct flow_table *table,
					   const struct flow_key *key)
{
	for (u32 position = key->hash, id; (id = flow_table_probe(table, &position, key->hash));)
		if (likely(flow_has_key(&table->records[id], key)))
			return &table->records[id];
	return NULL;
}
