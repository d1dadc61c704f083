#include "cli/fuzz/shrink.h"

#include <stdlib.h>

#include "base/clock.h"
#include "cli/mutator/layers.h"
#include "cli/report.h"
#include "cli/watch.h"

/* Most take milliseconds. One that runs out of fuel in every trial could take minutes. */
enum { MOST_SECONDS = 5, GRACE_MS = 500 };

struct shrinking {
	struct harness *harness;
	const struct finding_name *name;
	enum finding_kind kind;
	struct sequence *best, trial;
	u64 deadline_ns;
	u32 gains;
	int status;
};

static bool shows(struct shrinking *shrinking, const struct sequence *sequence,
		  struct symptom *shown)
{
	struct symptoms symptoms;

	shrinking->status = harness_try(shrinking->harness, sequence);
	if (shrinking->status)
		return false;
	symptoms_find(shrinking->harness, &symptoms);
	for (u32 i = 0; i < symptoms.count && !shrinking->status; i++) {
		*shown = symptoms.of[i];
		if (shown->kind != shrinking->kind)
			continue;
		shrinking->status = symptom_blame(shrinking->harness, shown);
		if (!shrinking->status && !strcmp(symptom_name(shown).text, shrinking->name->text))
			return true;
	}
	return false;
}

static bool is_over(const struct shrinking *shrinking)
{
	return shrinking->status || monotonic_ns() > shrinking->deadline_ns ||
	       watch_is_overdue(GRACE_MS);
}

/* Each trial begins as a copy of the best, and is kept if it still shows the finding. */
static struct sequence *begin(struct shrinking *shrinking)
{
	sequence_copy(&shrinking->trial, shrinking->best);
	return &shrinking->trial;
}

static bool keep(struct shrinking *shrinking)
{
	struct symptom shown;

	if (is_over(shrinking) || !shows(shrinking, &shrinking->trial, &shown))
		return false;
	sequence_copy(shrinking->best, &shrinking->trial);
	shrinking->gains++;
	return true;
}

/* The packet that follows them still comes when it did. */
static void remove_keeping_times(struct shrinking *shrinking, u32 first, u32 count)
{
	struct sequence *trial = begin(shrinking);
	struct step *next = &trial->steps[first + count];

	if (first + count == trial->count || next->copies > 1)
		return;
	for (const struct step *step = &trial->steps[first]; step < next; step++)
		next->gap_ns += step->copies * step->gap_ns;
	sequence_remove(trial, first, count);
	keep(shrinking);
}

static void remove_steps(struct shrinking *shrinking)
{
	const struct sequence *best = shrinking->best;

	for (u32 size = MAX_STEPS / 2; size; size /= 2) {
		for (u32 end = best->count; end >= size && best->count > size; end -= size) {
			sequence_remove(begin(shrinking), end - size, size);
			if (!keep(shrinking))
				remove_keeping_times(shrinking, end - size, size);
		}
	}
}

/* Two steps of one flow may together do what more copies of one would. */
static void merge_steps(struct shrinking *shrinking)
{
	const struct sequence *best = shrinking->best;

	for (u32 i = best->count; i-- > 1;) {
		const struct step *step = &best->steps[i], *before = step - 1;
		struct sequence *trial = begin(shrinking);

		if (step->copies + before->copies > MAX_COPIES)
			continue;
		trial->steps[i - 1].copies += step->copies;
		trial->steps[i - 1].gap_ns = MIN(step->gap_ns, before->gap_ns);
		sequence_remove(trial, i, 1);
		keep(shrinking);
	}
}

static void lower_numbers(struct shrinking *shrinking, u32 at)
{
	const struct step *step = &shrinking->best->steps[at];

	for (u32 less = step->copies - 1; less; less = MIN(less, step->copies - 1)) {
		struct step *fewer = &begin(shrinking)->steps[at];

		fewer->copies -= less;
		if (keep(shrinking))
			continue;
		fewer->gap_ns = step->gap_ns * step->copies / fewer->copies;
		if (!step->gap_ns || !keep(shrinking))
			less /= 2;
	}
	for (u64 less = step->gap_ns; less; less = MIN(less, step->gap_ns)) {
		begin(shrinking)->steps[at].gap_ns -= less;
		if (!keep(shrinking))
			less /= 2;
	}
}

/* A frame that is well formed is easier to read, so that is tried first. */
static bool keep_frame(struct shrinking *shrinking, u32 at, const struct frame *frame)
{
	struct frame *trial;

	if (frame->len < shrinking->harness->least_len || is_over(shrinking))
		return false;
	trial = &begin(shrinking)->steps[at].frame;
	*trial = *frame;
	mend(trial);
	if (keep(shrinking))
		return true;
	if (!memcmp(trial->bytes, frame->bytes, frame->len))
		return false;
	*trial = *frame;
	return keep(shrinking);
}

static bool cut(struct shrinking *shrinking, u32 at, u32 start, u32 size)
{
	struct frame frame = shrinking->best->steps[at].frame;

	frame_cut(&frame, start, size);
	return size && start + size <= shrinking->best->steps[at].frame.len &&
	       keep_frame(shrinking, at, &frame);
}

/* The header of IPv4 or TCP at @layer loses its options. */
static bool cut_options(struct shrinking *shrinking, u32 at, struct layer layer)
{
	struct frame frame = shrinking->best->steps[at].frame;
	const u32 size = header_size(&frame, layer), least = IPV4_SIZE;
	const bool is_tcp = layer.key == KEY_TCP;

	if ((layer.key != ETHER_IPV4 && !is_tcp) || size <= least)
		return false;
	frame_cut(&frame, layer.at + least, size - least);
	frame.bytes[layer.at + (is_tcp ? TCP_WORDS : 0)] -= (size - least) / 4 << (is_tcp ? 4 : 0);
	return keep_frame(shrinking, at, &frame);
}

/* The header at @inner follows Ethernet's at once. */
static bool unwrap(struct shrinking *shrinking, u32 at, struct layer inner)
{
	struct frame frame = shrinking->best->steps[at].frame;

	if (!layer_is_ip(inner) || inner.at <= ETHERNET_SIZE)
		return false;
	frame_cut(&frame, ETHERNET_SIZE, inner.at - ETHERNET_SIZE);
	frame_put(&frame, ETHERNET_TYPE, 2, inner.key);
	return keep_frame(shrinking, at, &frame);
}

static void cut_headers(struct shrinking *shrinking, u32 at)
{
	const struct layers layers = layers_find(&shrinking->best->steps[at].frame);

	for (u32 i = layers.count; i--;)
		if (unwrap(shrinking, at, layers.of[i]) || cut_options(shrinking, at, layers.of[i]))
			return;
}

static void cut_end(struct shrinking *shrinking, u32 at)
{
	const struct frame *frame = &shrinking->best->steps[at].frame;

	for (u32 size = MAX_FRAME / 2; size; size /= 2)
		while (size < frame->len && cut(shrinking, at, frame->len - size, size))
			continue;
}

/* A length in between may fail where a shorter one does not, so each is tried. */
static void cut_anywhere(struct shrinking *shrinking, u32 at)
{
	const struct frame *frame = &shrinking->best->steps[at].frame;

	for (u32 len = shrinking->harness->least_len; len < frame->len; len++)
		cut(shrinking, at, len, frame->len - len);
	for (u32 size = MAX_FRAME / 2; size; size /= 2)
		for (u32 start = 0; start + size < frame->len;)
			if (!cut(shrinking, at, start, size))
				start += MAX(size / 4, 1);
}

/* What is left of the payload then is what matters. */
static void tidy(struct shrinking *shrinking, u32 at)
{
	const struct frame *frame = &shrinking->best->steps[at].frame;

	for (u32 size = MAX_FRAME / 2; size; size /= 4) {
		for (u32 start = stack_find(frame, OUTERMOST).payload; start < frame->len;
		     start += size) {
			struct frame blanked = *frame;

			memset(blanked.bytes + start, 0, MIN(size, frame->len - start));
			if (memcmp(blanked.bytes, frame->bytes, frame->len) != 0)
				keep_frame(shrinking, at, &blanked);
		}
	}
	keep_frame(shrinking, at, frame);
}

static void for_each_step(struct shrinking *shrinking, void (*pass)(struct shrinking *, u32 at))
{
	for (u32 i = 0; i < shrinking->best->count; i++)
		pass(shrinking, i);
}

int shrink_finding(struct harness *harness, struct sequence *sequence,
		   const struct finding_name *name, struct symptom *symptom)
{
	struct shrinking *shrinking = must_resize(NULL, 1, sizeof(*shrinking));
	int status;

	*shrinking = (struct shrinking){ harness, name, symptom->kind, sequence,
					 .deadline_ns = monotonic_ns() + MOST_SECONDS * SECOND_NS };
	do {
		shrinking->gains = 0;
		remove_steps(shrinking);
		for_each_step(shrinking, lower_numbers);
		merge_steps(shrinking);
		for_each_step(shrinking, cut_headers);
		for_each_step(shrinking, cut_end);
		if (!shrinking->gains)
			for_each_step(shrinking, cut_anywhere);
	} while (shrinking->gains);
	for_each_step(shrinking, tidy);
	if (!shrinking->status && !shows(shrinking, sequence, symptom) && !shrinking->status)
		shrinking->status = report_usage(
			"the finding %s does not repeat, which is a fault in kelp", name->text);
	status = shrinking->status;
	free(shrinking);
	return status;
}
