#include "runtime/prefixes/lists.h"

/* The first of a list that is at most @length bits long. *@before gets the one before it, or 0. */
static u32 pass_longer(const struct trie *trie, u32 answer, u32 length, u32 *before)
{
	for (*before = 0; answer && prefix_at(trie, answer)->length > length;
	     answer = next_listed(trie, answer))
		*before = answer;
	return answer;
}

u32 span_find(const struct trie *trie, struct span span)
{
	u32 before;
	const u32 answer = pass_longer(trie, *list_of(trie, span.slots), span.length, &before);

	return answer && prefix_at(trie, answer)->length == span.length ? answer : 0;
}

/* A table that is being made has no ledger, yet a reader that is behind may be on it. */
static void put(u32 *word, u32 value, struct ledger *ledger)
{
	if (ledger)
		ledger_put32(ledger, word, value);
	else
		STORE_ONCE(*word, value);
}

static void link_to(const struct trie *trie, u32 answer, u32 next, struct ledger *ledger)
{
	put(&element_at(trie, answer)->state, number_of(next) << 1 | ELEMENT_IS_LIVE, ledger);
}

/* Most of a short prefix's slots have no other, so this tries four at once in a private table. */
static bool replace_four(u32 *slots, u32 old, u32 new)
{
	const u32 olds[] = { old, old, old, old }, news[] = { new, new, new, new };

	if (memcmp(slots, olds, sizeof(olds)) != 0)
		return false;
	memcpy(slots, news, sizeof(news));
	return true;
}

/*
 * Past its longer prefixes, every list of the span goes on alike. Lists share their tails, so an
 * earlier slot may have done the work for a later one.
 */
void span_change(const struct trie *trie, struct span span, u32 going, u32 coming,
		 struct ledger *ledger)
{
	u32 before, done = 0;
	const u32 old =
		going ?: pass_longer(trie, *list_of(trie, span.slots), span.length, &before);
	const u32 shorter = going ? next_listed(trie, going) : old, new = coming ?: shorter;

	if (coming)
		link_to(trie, coming, shorter, ledger);
	for (u32 *slot = span.slots; slot < span.slots + span.count; slot++) {
		u32 *list = list_of(trie, slot);

		if (!trie->turns && slot + 4 <= span.slots + span.count &&
		    replace_four(slot, old, new)) {
			slot += 3;
		} else if (*list == old) {
			put(list, new, ledger);
		} else if (*list != done) {
			done = *list;
			if (pass_longer(trie, done, span.length, &before) == old)
				link_to(trie, before, new, ledger);
		}
	}
}
