/* The heap's part of the summary. */
#include <inttypes.h>

#include "cli/report.h"
#include "cli/run/replay.h"

static void report_pauses(const char *kind, const struct kelp_pauses *pauses)
{
	if (pauses->count)
		report("%s collections: %" PRIu64 ", %.3f ms in all, the longest %.3f ms", kind,
		       pauses->count, (double)pauses->total_ns / 1e6,
		       (double)pauses->longest_ns / 1e6);
}

int report_heap(struct kelp *kelp)
{
	struct kelp_heap_stats heap;
	struct kelp_class_stats class;

	if (kelp_get_heap_stats(kelp, &heap))
		return report_error(kelp_last_error(kelp));
	for (u32 id = 0; id < heap.class_count; id++) {
		if (kelp_get_class_stats(kelp, id, &class))
			return report_error(kelp_last_error(kelp));
		if (class.allocations)
			report("allocations of %s: %" PRIu64 ", %" PRIu64 " bytes", class.name,
			       class.allocations, class.bytes);
	}
	if (heap.peak)
		report("heap: at most %" PRIu64 " of %" PRIu64 " bytes in use", heap.peak,
		       heap.limit);
	report_pauses("minor", &heap.minor);
	report_pauses("major", &heap.major);
	if (heap.refused)
		report("allocations that gave NULL, for lack of room: %" PRIu64
		       " (see --heap-limit)",
		       heap.refused);
	return STATUS_DONE;
}
