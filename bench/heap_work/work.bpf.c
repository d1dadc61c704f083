/* The programs of the heap's benchmark. Each packet is a struct order. */
#include "kelp_prog.h"

#define NEW(type) kelp_new(type)
#define FREE(pointer) (void)(pointer)
#include "work.h"

#define PROGRAM(name, result)                                           \
	SEC("raw") unsigned name(const struct order *order, __u64 size) \
	{                                                               \
		return size < sizeof(*order) ? 0 : (result);            \
	}

struct link {
	struct link *next;
	__u64 words[3];
};

enum { RECENT = 1 << 16 };

static struct link *ballast, *recent[RECENT];
static __u64 made;

static __always_inline unsigned add_ballast(unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		struct link *link = kelp_new(struct link);

		if (!link)
			return 0;
		link->next = ballast;
		ballast = link;
	}
	return 1;
}

/* Each object lives until @slots more have been made. */
static __always_inline unsigned replace(unsigned count, unsigned slots)
{
	for (unsigned i = 0; i < count; i++)
		recent[(made++ & (slots - 1)) % RECENT] = kelp_new(struct link);
	return 1;
}

PROGRAM(cells, churn_cells(order->count))
PROGRAM(trees, grow_trees(*order))
PROGRAM(table, order->depth ? replace(order->count, order->depth) : add_ballast(order->count))
