#include "runtime/flows/table.h"

_Static_assert(sizeof(struct flow) == CACHE_LINE, "a lookup reads one line of a record");

int flow_table_init(struct flow_table *table, u32 limit)
{
	*table = (struct flow_table){ .limit = limit, .end = NO_FLOW + 1 };
	if (extent_open(&table->record_memory, sizeof(struct flow),
			flow_table_records_size(table)) ||
	    extent_open(&table->age_memory, 0, (size_t)limit * sizeof(struct flow_age)))
		return -ENOMEM;
	table->records = (struct flow *)table->record_memory.base;
	table->ages = (struct flow_age *)table->age_memory.base;
	return index_init(&table->index);
}

void flow_table_release(struct flow_table *table)
{
	extent_close(&table->record_memory);
	extent_close(&table->age_memory);
	index_release(&table->index);
}

/* Makes room for a further flow. A free record is used before any new one. */
static int reserve(struct flow_table *table)
{
	const size_t count = (size_t)table->count + 1;

	return extent_reach(&table->record_memory, (count + 1) * sizeof(struct flow))	 ?:
		       extent_reach(&table->age_memory, count * sizeof(struct flow_age)) ?:
		       index_reserve(&table->index, table->count);
}

struct flow *flow_table_add(struct flow_table *table, const struct flow_key *key, u64 now)
{
	struct flow *flow;
	u32 id;

	if (table->count == table->limit || reserve(table))
		return NULL;
	id = table->next_free ?: table->end++;
	flow = &table->records[id];
	table->next_free = flow->next_free;
	*flow = (struct flow){ .used_at = now, .space = (u8)key->space };
	memcpy(flow->words, key->words,
	       key->space & SPACE_IPV6 ? sizeof(key->words) : 2 * sizeof(u64));
	index_put(&table->index, (struct bucket){ key->hash, id });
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

	index_remove(&table->index, (struct bucket){ age.hash, age.id });
	table->records[age.id] = (struct flow){ .next_free = table->next_free };
	table->next_free = age.id;
	table->count--;
	replace_top(table, table->ages[table->count]);
}
