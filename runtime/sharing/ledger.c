#include "runtime/sharing/ledger.h"

enum { MOST_SPINS_TO_GIVE_WAY = 200 };

/* A worker may die in here too. Putting a word back twice does no harm. */
static void roll_back(struct ledger *ledger)
{
	ledger_note_reuse(ledger);
	for (u32 count = ledger->undo_count; count; count--) {
		const struct undo undo = ledger->undos[count - 1];
		u8 *word = (u8 *)ledger + (undo.place & ~1ULL);

		if (undo.place & 1)
			STORE_RELEASE(*(any_u64 *)word, undo.old);
		else
			STORE_RELEASE(*(any_u32 *)word, (u32)undo.old);
		ledger_note_reuse(ledger);
		STORE_RELEASE(ledger->undo_count, count - 1);
	}
}

void ledger_lock(struct ledger *ledger, const struct member *member, bool is_for_host)
{
	for (u32 spins = 0; is_for_host && LOAD_ONCE(ledger->is_wanted); cpu_relax())
		if (++spins == MOST_SPINS_TO_GIVE_WAY)
			STORE_ONCE(ledger->is_wanted, false);
	if (lock_take(member, &ledger->lock, is_for_host ? NULL : &ledger->is_wanted))
		roll_back(ledger);
}

/* No secret hash gives a run of buckets that fills the list. It would only cost its undoing. */
static void note(struct ledger *ledger, const void *word, bool is_wide, u64 old)
{
	const u32 count = ledger->undo_count % MAX_UNDOS;

	ledger->undos[count] =
		(struct undo){ (u64)((const u8 *)word - (u8 *)ledger) + is_wide, old };
	STORE_RELEASE(ledger->undo_count, count + 1);
}

void ledger_put32(struct ledger *ledger, any_u32 *word, u32 value)
{
	note(ledger, word, false, LOAD_ONCE(*word));
	STORE_RELEASE(*word, value);
}

void ledger_put64(struct ledger *ledger, any_u64 *word, u64 value)
{
	note(ledger, word, true, LOAD_ONCE(*word));
	STORE_RELEASE(*word, value);
}
