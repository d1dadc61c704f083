/*
 * The worker's compiler of second tiers. A process that has seen packets never makes code, so the
 * worker forks a twin at the end of loading, in which all addresses are the same.
 *
 * The twin has no packets, no shared maps and no way to get either. It alone can write the spaces
 * for code, and it cannot execute them; the worker can only read and execute. All that the twin
 * takes from the worker is an order, of which any bytes are valid.
 */
#pragma once

#include "engine/engine.h"
#include "sandbox/channel.h"

enum { TWIN_SPACES = 2 }; /* one for the code that runs, and one for the next */

struct mailbox {
	struct product product; /* the twin never reads it */
	u32 space;
	_Alignas(CACHE_LINE) u8 order[];
};

struct twin {
	struct recompiler recompiler;
	struct code_space spaces[TWIN_SPACES];
	struct mailbox *mailbox; /* NULL if there can be no twin */
	bool is_alive;
};

/* Makes what the policy would not allow later. Returns NULL if there can be no twin. */
struct recompiler *twin_prepare(struct twin *twin, struct channel *channel);

/* One of these two ends loading. The first waits for the host's consent, and may fail in silence.
 */
void twin_fork(struct twin *twin, const struct engine *engine);
void twin_forgo(struct twin *twin);
