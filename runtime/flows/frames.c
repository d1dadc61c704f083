/* Frozen frames as objects of the heap. */
#include <stdlib.h>

#include "runtime/heap/externs.h"
#include "runtime/flows/flows.h"

enum { RUNS_PER_SITE = 2 };

static u32 count_words(const struct sleep_site *site, enum frozen_kind kind)
{
	u32 count = 0;

	vec_for_each(word, &site->words)
		count += word->kind == kind;
	return count;
}

/* The class has no size, since an object may be larger than the site that it now serves needs. */
static int add_class(struct heap *heap, const struct sleep_site *site, struct ref_run *runs)
{
	const u32 values = count_words(site, FROZEN_VALUE);
	const u32 interiors = count_words(site, FROZEN_INTERIOR);
	ref_layout refs = { .at = runs };

	if (values)
		runs[refs.count++] = (struct ref_run){ 0, values, CLS_VALUE };
	if (interiors)
		runs[refs.count++] =
			(struct ref_run){ values * WORD_SIZE, interiors, CLS_INTERIOR };
	return heap_add_class(heap, 0, refs);
}

int flows_join_heap(struct flows *flows)
{
	static const struct ref_run state = { offsetof(struct flow, state), 1, CLS_VALUE };
	static const ref_layout refs = { (struct ref_run *)&state, 1, 1 };
	const struct flow_table *table = &flows->table;
	const struct root_area area = {
		.table = { .base = (u8 *)table->records, .size = flow_table_records_size(table) },
		.stride = sizeof(struct flow),
		.refs = &refs,
		.used = &table->end,
	};
	struct heap *heap = flows->instance->heap;

	_Static_assert(MAX_CLASSES + MAX_SLEEP_SITES <= MAX_HEAP_CLASSES,
		       "every site gets a class");
	flows->layouts = calloc(flows->facts->sleeps.count, RUNS_PER_SITE * sizeof(struct ref_run));
	flows->roots = heap_add_area(heap, area);
	if (!flows->layouts || !flows->roots)
		return -ENOMEM;
	flows->first_class = heap->class_count;
	for (size_t i = 0; i < flows->facts->sleeps.count; i++)
		add_class(heap, flows->facts->sleeps.at[i], &flows->layouts[i * RUNS_PER_SITE]);
	return 0;
}

/*
 * Engines pass the index of the site in place of the verdict. Gives the flow's object,
 * with room for the site's words, or sets the packet's status.
 */
DEFINE_EXTERN(next, index, second, third, words, map)
{
	struct flows *flows = instance->flows;
	struct flow *flow = flows->current;
	const u32 size = frozen_size(flows->facts->sleeps.at[index]);
	const bool fits = flow->state && header_of(flow->state)->size >= size;
	u64 frozen;

	if (fits) {
		heap_stress(instance->heap, passed_roots(words, map));
		return flow->state;
	}
	frozen = run_allocate(instance, flows->first_class + (u32)index, size,
			      passed_roots(words, map));
	if (!frozen)
		instance->packet->status = KELP_STATUS_HEAP_FULL;
	flow->state = frozen;
	card_mark(&flows->roots->table, &flow->state);
	return frozen;
}
