#include "cli/mutator/mutate.h"

#include "cli/mutator/craft.h"
#include "cli/mutator/edit.h"
#include "cli/mutator/talk.h"

enum { USUAL_GAP_NS = 1000, MOST_CHANGES = 8 };

/* One step of a sequence that is not empty. */
struct spot {
	struct chooser *chooser;
	struct sequence *sequence;
	const struct sequence *other;
	u32 at;
	struct step *step;
};

static void add_made_up(struct chooser *chooser, struct sequence *sequence, u32 at)
{
	struct step step = { USUAL_GAP_NS, .copies = 1 };

	craft_frame(chooser, &step.frame, 0);
	sequence_insert(sequence, at, &step);
}

void mutate_make(struct chooser *chooser, struct sequence *sequence)
{
	sequence->count = 0;
	if (one_in(chooser, 8))
		talk_converse(chooser, sequence);
	else
		add_made_up(chooser, sequence, 0);
}

static void edit_one(struct spot spot)
{
	edit_frame(spot.chooser, &spot.step->frame);
}

/* The same choices for each, so that the packets of one flow stay that. */
static void edit_all(struct spot spot)
{
	const struct random start = spot.chooser->random;

	for (u32 i = 0; i < spot.sequence->count; i++) {
		spot.chooser->random = start;
		edit_frame(spot.chooser, &spot.sequence->steps[i].frame);
	}
}

static u32 choose_place(struct spot spot)
{
	return one_in(spot.chooser, 2) ? spot.at + 1 :
					 below(spot.chooser, spot.sequence->count + 1);
}

static struct step *add_copy(struct spot spot, u32 at)
{
	struct step *copy = sequence_insert(spot.sequence, at, spot.step);

	if (copy)
		copy->copies = 1;
	return copy;
}

/* A constant may count nanoseconds, or any unit up to seconds. */
static u64 choose_gap(struct chooser *chooser)
{
	static const u32 units[] = { 1, 1, 1000, 1000000, SECOND_NS };

	if (one_in(chooser, 2))
		return choose_constant(chooser, sizeof(u64)) * ONE_OF(chooser, units) +
		       below(chooser, 2);
	return random_below(&chooser->random, BIT(below(chooser, 49)));
}

static void repeat_changed(struct spot spot)
{
	struct step *copy = add_copy(spot, choose_place(spot));

	if (copy && one_in(spot.chooser, 2))
		edit_frame(spot.chooser, &copy->frame);
	if (copy && one_in(spot.chooser, 2))
		copy->gap_ns = choose_gap(spot.chooser);
}

/* Many flows are also what fills a map. */
static void repeat_varied(struct spot spot)
{
	for (u32 more = 1 + below(spot.chooser, MAX_STEPS / 2); more; more--) {
		struct step *copy = add_copy(spot, spot.at + 1);

		if (copy)
			edit_vary(spot.chooser, &copy->frame);
	}
}

static void change_gap(struct spot spot)
{
	spot.step->gap_ns = choose_gap(spot.chooser);
}

/* A limit on packets is usually a constant. */
static void change_copies(struct spot spot)
{
	const u64 copies = one_in(spot.chooser, 4) ? choose_constant(spot.chooser, 2) :
						     mostly_small(spot.chooser, 16);

	spot.step->copies = copies < MAX_COPIES ? 1 + (u32)copies : 1;
}

static void follow(struct spot spot)
{
	struct step *next = add_copy(spot, spot.at + 1);

	if (next)
		talk_follow(spot.chooser, &next->frame);
}

static void split(struct spot spot)
{
	struct step second = *spot.step;

	if ((one_in(spot.chooser, 2) &&
	     talk_segment(spot.chooser, &spot.step->frame, &second.frame)) ||
	    talk_fragment(spot.chooser, &spot.step->frame, &second.frame))
		sequence_insert(spot.sequence, spot.at + !one_in(spot.chooser, 4), &second);
}

static void remove_some(struct spot spot)
{
	const u32 most = spot.sequence->count - MAX(spot.at, 1);

	if (most)
		sequence_remove(spot.sequence, spot.at, 1 + mostly_small(spot.chooser, most));
}

static void exchange(struct spot spot)
{
	struct step *other = &spot.sequence->steps[below(spot.chooser, spot.sequence->count)];

	if (other != spot.step)
		SWAP(*spot.step, *other);
}

static void borrow(struct spot spot)
{
	const u32 first = below(spot.chooser, spot.other->count), at = choose_place(spot);
	const u32 count = 1 + mostly_small(spot.chooser, spot.other->count - first);

	for (u32 i = 0; spot.other->count && i < count; i++)
		if (!sequence_insert(spot.sequence, at + i, &spot.other->steps[first + i]))
			return;
}

static void add_new(struct spot spot)
{
	if (one_in(spot.chooser, 2))
		mutate_make(spot.chooser, spot.sequence);
	else
		add_made_up(spot.chooser, spot.sequence, choose_place(spot));
}

void mutate(struct chooser *chooser, struct sequence *sequence, const struct sequence *other)
{
	static void (*const reorderings[])(struct spot) = {
		edit_all,    edit_all,	    repeat_changed, repeat_changed, repeat_varied,
		change_gap,  change_copies, follow,	    split,	    remove_some,
		remove_some, exchange,	    borrow,	    add_new,	    add_new,
	};

	if (!sequence->count)
		mutate_make(chooser, sequence);
	for (u32 changes = 1 + mostly_small(chooser, MOST_CHANGES); changes; changes--) {
		const u32 at = below(chooser, sequence->count);
		const struct spot spot = { chooser, sequence, other, at, &sequence->steps[at] };

		(one_in(chooser, 3) ? ONE_OF(chooser, reorderings) : edit_one)(spot);
	}
}
