#include "runtime/flows/table.h"

_Static_assert(sizeof(struct flow) == CACHE_LINE, "a lookup reads one line of a record");

/* No packet's path is even, unless it is 0. */
enum { ANY_PATH = 2 };

/* Of the flows that differ only in their paths, so many can take a reply by a new one. */
enum { MAX_AWAITING_REPLY = 8 };

static const size_t entry_sizes[FLOW_ARRAY_COUNT] = {
	[ARRAY_RECORDS] = sizeof(struct flow),
	[ARRAY_DETAILS] = sizeof(struct flow_detail),
	[ARRAY_ORIGINS] = sizeof(u32[2]),
	[ARRAY_AGES] = sizeof(struct flow_age),
};

int flow_table_init(struct flow_table *table, u32 limit, u64 secret, struct budget *budget)
{
	*table = (struct flow_table){
		.limit = limit, .budget = budget, .end = NO_FLOW + 1, .path_secret = secret | 1
	};
	for (enum flow_array i = 0; i < FLOW_ARRAY_COUNT; i++)
		if (extent_open(&table->memory[i], entry_sizes[i],
				((size_t)limit + 1) * entry_sizes[i]))
			return -ENOMEM;
	table->records = (void *)table->memory[ARRAY_RECORDS].base;
	table->details = (void *)table->memory[ARRAY_DETAILS].base;
	table->origins = (void *)table->memory[ARRAY_ORIGINS].base;
	table->ages = (void *)table->memory[ARRAY_AGES].base;
	return index_init(&table->index);
}

void flow_table_release(struct flow_table *table)
{
	for (enum flow_array i = 0; i < FLOW_ARRAY_COUNT; i++)
		extent_close(&table->memory[i]);
	index_release(&table->index);
}

/* The flows with a key's endpoints that are listed under one path. */
struct listed {
	const struct flow_table *table;
	const struct flow_key *key;
	u32 hash, position;
};

static struct listed listed_under(const struct flow_table *table, const struct flow_key *key,
				  u64 path)
{
	const u32 hash = flow_listing(table, key->hash, path);

	return (struct listed){ table, key, hash, hash };
}

static inline struct flow *next_listed(struct listed *listed)
{
	for (u32 id; (id = flow_table_probe(listed->table, &listed->position, listed->hash));)
		if (likely(flow_has_endpoints(&listed->table->records[id], listed->key)))
			return &listed->table->records[id];
	return NULL;
}

static void list(struct flow_table *table, const struct flow *flow, u32 hash, u64 path)
{
	index_put(&table->index,
		  (struct bucket){ flow_listing(table, hash, path), flow_id(table, flow) });
	table->listings++;
}

static void unlist(struct flow_table *table, const struct flow *flow, u32 hash, u64 path)
{
	index_remove(&table->index,
		     (struct bucket){ flow_listing(table, hash, path), flow_id(table, flow) });
	table->listings--;
}

/* Sides with one path share a listing. The index must have room. */
static void bind_side(struct flow_table *table, struct flow *flow, const struct flow_key *key)
{
	if (!flow_has_path(table, flow, !key->side, key->path))
		list(table, flow, key->hash, key->path);
	flow->flags |= (SIDE_BOUND | (key->path ? SIDE_TAGGED : 0)) << key->side;
	if (key->path)
		flow_detail(table, flow)->paths[key->side] = key->path;
}

static void unbind(struct flow_table *table, struct flow *flow, u32 hash, u32 side)
{
	const u32 flags = flow->flags >> side;
	const u64 path = flags & SIDE_TAGGED ? flow_detail(table, flow)->paths[side] : 0;

	if (flags & SIDE_BOUND && !flow_has_path(table, flow, !side, path))
		unlist(table, flow, hash, path);
	flow->flags &= ~((SIDE_BOUND | SIDE_TAGGED) << side);
}

/* A reply looks under the path 0 as well, so a flow without tags needs no second listing. */
static void await_reply(struct flow_table *table, struct flow *flow, const struct flow_key *key)
{
	struct listed others = listed_under(table, key, ANY_PATH);

	if (!key->path)
		return;
	for (u32 count = 1; next_listed(&others); count++)
		if (count == MAX_AWAITING_REPLY)
			return;
	if (index_reserve(&table->index, table->listings))
		return;
	list(table, flow, key->hash, ANY_PATH);
	flow->flags |= FLOW_AWAITS_REPLY;
	table->awaiting_reply++;
}

static void stop_awaiting_reply(struct flow_table *table, struct flow *flow, u32 hash)
{
	if (!(flow->flags & FLOW_AWAITS_REPLY))
		return;
	unlist(table, flow, hash, ANY_PATH);
	flow->flags &= ~FLOW_AWAITS_REPLY;
	table->awaiting_reply--;
}

struct flow *flow_table_find(const struct flow_table *table, const struct flow_key *key)
{
	struct listed listed = listed_under(table, key, key->path);
	struct flow *flow;

	while ((flow = next_listed(&listed)) && !flow_has_path(table, flow, key->side, key->path))
		continue;
	return flow;
}

static bool waits_for(const struct flow *flow, u32 side, u32 acknowledged)
{
	return flow->flags & SIDE_KNOWN << side && flow->next[side] == acknowledged;
}

static bool is_better(const struct flow *flow, const struct flow *best, u32 side, u32 acknowledged)
{
	const int order = waits_for(flow, side, acknowledged) - waits_for(best, side, acknowledged);

	return order ? order > 0 : flow->used_at < best->used_at;
}

static struct flow *best_unanswered(struct listed listed, u32 acknowledged, struct flow *best)
{
	const u32 side = listed.key->side;

	for (struct flow *flow; (flow = next_listed(&listed));)
		if (!(flow->flags & SIDE_BOUND << side) &&
		    (!best || is_better(flow, best, !side, acknowledged)))
			best = flow;
	return best;
}

struct flow *flow_table_reply(struct flow_table *table, const struct flow_key *key,
			      u32 acknowledged)
{
	struct flow *flow = best_unanswered(listed_under(table, key, key->path), 0, NULL);

	if (!flow) {
		if (key->path)
			flow = best_unanswered(listed_under(table, key, 0), 0, NULL);
		if (table->awaiting_reply)
			flow = best_unanswered(listed_under(table, key, ANY_PATH), acknowledged,
					       flow);
	}
	if (!flow || index_reserve(&table->index, table->listings))
		return NULL;
	stop_awaiting_reply(table, flow, key->hash);
	bind_side(table, flow, key);
	return flow;
}

size_t flow_record_cost(void)
{
	size_t cost = index_footprint(KELP_MAX_FLOWS) / KELP_MAX_FLOWS;

	for (enum flow_array i = 0; i < FLOW_ARRAY_COUNT; i++)
		cost += entry_sizes[i];
	return cost;
}

/* Makes room for a further flow. A free record is used before any new one. */
static int reserve(struct flow_table *table)
{
	const size_t cost = table->next_free || table->end <= table->paid ? 0 : flow_record_cost();

	if (cost > budget_left(table->budget))
		return -ENOMEM;
	for (enum flow_array i = 0; !table->next_free && i < FLOW_ARRAY_COUNT; i++)
		if (extent_reach(&table->memory[i], ((size_t)table->end + 1) * entry_sizes[i]))
			return -ENOMEM;
	budget_pay(table->budget, FOR_FLOWS, cost);
	table->paid += !!cost;
	return index_reserve(&table->index, table->listings);
}

struct flow *flow_table_add(struct flow_table *table, const struct flow_key *key, u64 now)
{
	struct flow *flow;
	u32 id;

	if (table->count == table->limit || reserve(table))
		return NULL;
	id = table->next_free ?: table->end++;
	flow = &table->records[id];
	table->next_free = table->next_free ? flow->next_free : NO_FLOW;
	*flow = (struct flow){ .used_at = now,
			       .head = key->head,
			       .addresses = { key->addresses[0] } };
	if (key->head & HEAD_IPV6)
		memcpy(flow->addresses, key->addresses, sizeof(key->addresses));
	bind_side(table, flow, key);
	await_reply(table, flow, key);
	/* The latest time belongs at the bottom of the heap. */
	table->ages[table->count++] = (struct flow_age){ now, id, key->hash };
	return flow;
}

void flow_table_restart(struct flow_table *table, struct flow *flow, const struct flow_key *key)
{
	stop_awaiting_reply(table, flow, key->hash);
	unbind(table, flow, key->hash, !key->side);
	await_reply(table, flow, key);
	flow->flags &= TABLE_FLAGS;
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
	struct flow *flow = &table->records[age.id];

	stop_awaiting_reply(table, flow, age.hash);
	unbind(table, flow, age.hash, 0);
	unbind(table, flow, age.hash, 1);
	*flow = (struct flow){ .next_free = table->next_free };
	table->next_free = age.id;
	table->count--;
	replace_top(table, table->ages[table->count]);
}

void flow_table_reset(struct flow_table *table)
{
	memset(table->records, 0, table->end * sizeof(*table->records));
	memset(table->index.buckets, 0, (table->index.mask + 1ULL) * sizeof(struct bucket));
	table->count = table->listings = table->awaiting_reply = table->next_free = 0;
	table->end = NO_FLOW + 1;
}

int flow_table_pass_over(struct flow_table *table)
{
	const int err = reserve(table);

	table->end += !err;
	return err;
}

static void add_age(struct flow_table *table, struct flow_age age)
{
	struct flow_age *ages = table->ages;
	u32 at = table->count++;

	for (; at && ages[(at - 1) / 2].used_at > age.used_at; at = (at - 1) / 2)
		ages[at] = ages[(at - 1) / 2];
	ages[at] = age;
}

/* No two flows answer to one key, so none of the index's chains can be made long. */
static int bind_again(struct flow_table *table, struct flow *flow, const struct flow_key *key,
		      u32 flags)
{
	if ((flags & SIDE_TAGGED << key->side && !(key->path % 2)) || flow_table_find(table, key))
		return -EINVAL;
	if (index_reserve(&table->index, table->listings))
		return -ENOMEM;
	bind_side(table, flow, key);
	if (flags & FLOW_AWAITS_REPLY && !(flags & SIDE_BOUND << !key->side))
		await_reply(table, flow, key);
	return 0;
}

int flow_table_put_back(struct flow_table *table, const struct flow *record,
			const struct flow_detail *detail, const u64 secret[2])
{
	struct flow *flow = &table->records[table->end];
	struct flow_key key = { .head = record->head };
	int err = flow_table_pass_over(table);

	if (err)
		return err;
	memcpy(key.addresses, record->addresses, sizeof(key.addresses));
	key.hash = flow_key_hash(&key, secret);
	*flow = *record;
	flow->flags &= ~TABLE_FLAGS;
	*flow_detail(table, flow) = *detail;
	add_age(table, (struct flow_age){ flow->used_at, flow_id(table, flow), key.hash });
	for (key.side = 0; key.side < 2 && !err; key.side++) {
		key.path = record->flags & SIDE_TAGGED << key.side ? detail->paths[key.side] : 0;
		if (record->flags & SIDE_BOUND << key.side)
			err = bind_again(table, flow, &key, record->flags);
	}
	if (err)
		return err;
	return flow->flags == record->flags && flow->flags & BOTH_SIDES(SIDE_BOUND) ? 0 : -EINVAL;
}
