#include "api/turn.h"

static const struct kelp_error busy = {
	.code = -EBUSY,
	.kind = KELP_ERROR_INPUT,
	.message = "the handle is in another call: give each thread a handle of its own",
};

/* Its address also stands for the thread. */
static _Thread_local const struct kelp *refused_by;

struct turn turn_claim(struct kelp *kelp, bool hosts_code)
{
	const void *const self = (const void *)&refused_by, *const mark = hosts_code ? &busy : self;
	const void *user = NULL;

	if (!atomic_compare_exchange_strong(&kelp->user, &user, mark)) {
		if (user != self) {
			refused_by = kelp;
			return (struct turn){ .is_refused = true };
		}
		atomic_store_explicit(&kelp->user, mark, memory_order_relaxed);
	}
	turn_forget(kelp);
	return (struct turn){ .kelp = kelp, .previous = user };
}

const struct kelp_error *turn_refusal(const struct kelp *kelp)
{
	return refused_by == kelp ? &busy : NULL;
}

void turn_forget(const struct kelp *kelp)
{
	if (refused_by == kelp)
		refused_by = NULL;
}
