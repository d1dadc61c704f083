#include "runtime/flow_table.h"

#include <stdlib.h>

enum {
	FIRST_BUCKETS = 64,
	/* An index that fits the cache anyway is kept sparse, so that few probes mispredict. */
	CACHED_BUCKETS = 1 << 15,
};

_Static_assert(sizeof(struct flow) == 64, "a lookup reads one line of a record");

static size_t ages_size(const struct flow_table *table)
{
	return (size_t)table->limit * sizeof(*table->ages);
}

int flow_table_init(struct flow_table *table, u32 limit)
{
	*table = (struct flow_table){ .mask = FIRST_BUCKETS - 1,
				      .limit = limit,
				      .end = NO_FLOW + 1 };
	table->records = pages_reserve(flow_table_records_size(table));
	table->ages = pages_reserve(ages_size(table));
	table->buckets = calloc(FIRST_BUCKETS, sizeof(*table->buckets));
	return table->records && table->ages && table->buckets ? 0 : -ENOMEM;
}

void flow_table_release(struct flow_table *table)
{
	pages_release(table->records, flow_table_records_size(table));
	pages_release(table->ages, ages_size(table));
	free(table->buckets);
}

static void index_put(struct flow_table *table, struct flow_bucket bucket)
{
	u32 index = bucket.hash & table->mask;

	while (table->buckets[index].id != NO_FLOW)
		index = (index + 1) & table->mask;
	table->buckets[index] = bucket;
}

static bool index_make_room(struct flow_table *table)
{
	const u32 size = table->mask + 1;
	struct flow_bucket *old = table->buckets, *grown;

	if (table->count < size / (size < CACHED_BUCKETS ? 16 : 2))
		return true;
	grown = calloc(2 * (size_t)size, sizeof(*grown));
	if (!grown)
		return false;
	table->buckets = grown;
	table->mask = 2 * size - 1;
	for (u32 i = 0; i < size; i++)
		if (old[i].id != NO_FLOW)
			index_put(table, old[i]);
	free(old);
	return true;
}

/* Later buckets of the run close the gap, unless that would put them before their hash. */
static void index_remove(struct flow_table *table, const struct flow_age *age)
{
	struct flow_bucket *buckets = table->buckets;
	const u32 mask = table->mask;
	u32 gap = age->hash & mask;

	while (buckets[gap].id != age->id)
		gap = (gap + 1) & mask;
	for (u32 at = (gap + 1) & mask; buckets[at].id != NO_FLOW; at = (at + 1) & mask) {
		if (((at - buckets[at].hash) & mask) < ((at - gap) & mask))
			continue;
		buckets[gap] = buckets[at];
		gap = at;
	}
	buckets[gap] = (struct flow_bucket){ 0 };
}

struct flow *flow_table_add(struct flow_table *table, const struct flow_key *key, u64 now)
{
	struct flow *flow;
	u32 id;

	if (table->count == table->limit || !index_make_room(table))
		return NULL;
	id = table->next_free ?: table->end++;
	flow = &table->records[id];
	table->next_free = flow->next_free;
	*flow = (struct flow){ .used_at = now, .space = (u8)key->space };
	memcpy(flow->words, key->words,
	       key->space & SPACE_IPV6 ? sizeof(key->words) : 2 * sizeof(u64));
	index_put(table, (struct flow_bucket){ key->hash, id });
	/* The latest time belongs at the bottom of the heap. */
	table->ages[table->count++] = (struct flow_age){ now, id, key->hash };
	return flow;
}

static void replace_top(struct flow_table *table, struct flow_age age)
{
	struct flow_age *ages = table->ages;
	u32 at = 0;

	for (u32 child; (child = 2 * at + 1) < table->count; at = child) {
		child += child + 1 < table->count && ages[child + 1].used_at < ages[child].used_at;
		if (age.used_at <= ages[child].used_at)
			break;
		ages[at] = ages[child];
	}
	ages[at] = age;
}

struct flow *flow_table_oldest(struct flow_table *table, u64 time)
{
	while (table->count && table->ages[0].used_at < time) {
		struct flow_age age = table->ages[0];
		struct flow *flow = &table->records[age.id];

		if (flow->used_at == age.used_at)
			return flow;
		age.used_at = flow->used_at;
		replace_top(table, age);
	}
	return NULL;
}

void flow_table_remove_oldest(struct flow_table *table)
{
	const struct flow_age age = table->ages[0];

	index_remove(table, &age);
	table->records[age.id] = (struct flow){ .next_free = table->next_free };
	table->next_free = age.id;
	table->count--;
	replace_top(table, table->ages[table->count]);
}
