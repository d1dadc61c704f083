#include "engine/saved/records.h"

/* The file has the flags as they are, so these values are part of its format. */
_Static_assert(FLOW_AWAITS_REPLY == 1 << 4 && FLOW_CLOSING == 1 << 9 && SIDE_KNOWN == 1 << 10 &&
		       SIDE_DOUBTED == 1 << 20 && HEAD_BITS == 42,
	       "a change here needs a new SAVED_VERSION");

static u32 address_words(u64 head)
{
	return head & HEAD_IPV6 ? KEY_ADDRESS_WORDS : !!head;
}

void save_addresses(struct word_writer *out, u64 head, const u64 *addresses)
{
	put_bytes(out, addresses, address_words(head) * sizeof(*addresses));
}

void restore_addresses(struct word_reader *in, u64 head, u64 *addresses)
{
	(void)expect(in, !head || !(head & HEAD_IPV4) != !(head & HEAD_IPV6),
		     "a flow is neither IPv4 nor IPv6");
	for (u32 i = 0; i < address_words(head); i++)
		addresses[i] = take_word(in);
}

/* Of two members, one for each side, those that hold while @flag is set. */
static u64 sides_with(const struct flow *flow, enum flow_flags flag, const u32 members[2])
{
	return pair_of(flow->flags & flag ? members[0] : 0,
		       flow->flags & flag << 1 ? members[1] : 0);
}

static void take_sides(struct word_reader *in, u32 members[2])
{
	const u64 word = take_word(in);

	members[0] = (u32)word;
	members[1] = word >> 32;
}

static void save_detail(struct word_writer *out, const struct flow *flow,
			const struct flow_detail *detail)
{
	for (u32 side = 0; side < 2; side++)
		if (flow->flags & SIDE_TAGGED << side)
			put_word(out, detail->paths[side]);
	if (flow->flags & BOTH_SIDES(SIDE_FIN))
		put_word(out, sides_with(flow, SIDE_FIN, detail->fins));
	if (flow->flags & BOTH_SIDES(SIDE_EARLY)) {
		put_word(out, sides_with(flow, SIDE_EARLY, detail->furthest));
		put_word(out, detail->saved_fuel);
	}
	if (flow->flags & BOTH_SIDES(SIDE_OFFERS))
		put_word(out, detail->offer);
}

static struct flow_detail take_detail(struct word_reader *in, const struct flow *flow)
{
	struct flow_detail detail = { 0 };

	for (u32 side = 0; side < 2; side++)
		if (flow->flags & SIDE_TAGGED << side)
			detail.paths[side] = take_word(in);
	if (flow->flags & BOTH_SIDES(SIDE_FIN))
		take_sides(in, detail.fins);
	if (flow->flags & BOTH_SIDES(SIDE_EARLY)) {
		take_sides(in, detail.furthest);
		detail.saved_fuel = (u32)take_at_most(in, DEFAULT_FUEL, "a flow's saved fuel");
	}
	if (flow->flags & BOTH_SIDES(SIDE_OFFERS))
		detail.offer = (u32)take_word(in);
	return detail;
}

/* A record in use has a side that is bound, so its first word is not 0. */
void save_table(struct saving *saving, const struct flow_table *table, state_saver *save,
		void *context)
{
	struct word_writer *out = &saving->out;

	put_word(out, table->end - 1);
	for (u32 id = NO_FLOW + 1; id < table->end && !out->err; id++) {
		const struct flow *flow = &table->records[id];

		put_word(out, flow->head | (u64)flow->flags << HEAD_BITS);
		if (!flow->flags)
			continue;
		put_word(out, flow->used_at);
		save_addresses(out, flow->head, flow->addresses);
		put_word(out, pair_of(flow->next[0], flow->next[1]));
		put_word(out, sides_with(flow, SIDE_KNOWN, table->origins[id]));
		save_detail(out, flow, &table->details[id]);
		save(saving, context, flow);
	}
	for (u32 id = table->next_free; id; id = table->records[id].next_free)
		put_word(out, id);
}

static void restore_record(struct restoring *restoring, struct flow_table *table, u64 first_word,
			   state_restorer *restore, void *context)
{
	struct flow record = { .head = first_word & low_mask(HEAD_BITS),
			       .flags = first_word >> HEAD_BITS };
	const struct instance *instance = restoring->instance;
	struct word_reader *in = &restoring->in;
	struct flow_detail detail;
	u32 origins[2];
	int err;

	record.used_at = take_at_most(in, instance->flows->clock, "the time of a flow");
	restore_addresses(in, record.head, record.addresses);
	take_sides(in, record.next);
	take_sides(in, origins);
	detail = take_detail(in, &record);
	err = in->err ?: flow_table_put_back(table, &record, &detail, instance->secret);
	if (err == -ENOMEM)
		words_fail(in, error_no_space(in->error, "the flow table"));
	if (!expect(in, !err, "a flow's record is impossible"))
		return;
	memcpy(table->origins[table->end - 1], origins, sizeof(origins));
	table->records[table->end - 1].state =
		restore(restoring, context, &table->records[table->end - 1]);
}

/* Until the next is linked to it, a free record leads to itself, and so is not taken twice. */
static void restore_free_ids(struct word_reader *in, struct flow_table *table)
{
	u32 *link = &table->next_free;

	for (u32 left = table->end - 1 - table->count; left; left--) {
		const u32 id = (u32)take_at_most(in, table->end - 1, "a free flow's id");
		struct flow *record = &table->records[id];

		if (!expect(in, id && !record->flags && !record->next_free, "a flow's id is taken"))
			break;
		*link = record->next_free = id;
		link = &record->next_free;
	}
	*link = NO_FLOW;
}

void restore_table(struct restoring *restoring, struct flow_table *table, state_restorer *restore,
		   void *context)
{
	struct word_reader *in = &restoring->in;
	const u64 used = take_word(in);

	if (used > table->limit)
		words_fail(
			in,
			error_limit(
				in->error,
				"the saved state has had %llu flows or datagrams at once, and the limit is %u",
				(unsigned long long)used, table->limit));
	while (table->end <= used && !in->err) {
		const u64 first_word = take_word(in);

		if (first_word)
			restore_record(restoring, table, first_word, restore, context);
		else if (flow_table_pass_over(table))
			words_fail(in, error_no_space(in->error, "the flow table"));
	}
	restore_free_ids(in, table);
}
