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

static void add_pauses(struct kelp_pauses *sum, const struct kelp_pauses *more)
{
	sum->count += more->count;
	sum->total_ns += more->total_ns;
	sum->longest_ns = MAX(sum->longest_ns, more->longest_ns);
}

static int add_heap(struct kelp_heap_stats *sum, struct kelp *kelp)
{
	struct kelp_heap_stats heap;

	if (kelp_get_heap_stats(kelp, &heap))
		return report_error(kelp_last_error(kelp));
	sum->class_count = heap.class_count;
	sum->limit += heap.limit;
	sum->peak += heap.peak;
	sum->refused += heap.refused;
	add_pauses(&sum->minor, &heap.minor);
	add_pauses(&sum->major, &heap.major);
	return STATUS_DONE;
}

static int report_class(struct kelp *const *cpus, u32 count, u32 id)
{
	struct kelp_class_stats class;
	u64 allocations = 0, bytes = 0;

	for (u32 cpu = 0; cpu < count; cpu++) {
		if (kelp_get_class_stats(cpus[cpu], id, &class))
			return report_error(kelp_last_error(cpus[cpu]));
		allocations += class.allocations;
		bytes += class.bytes;
	}
	if (allocations)
		report("allocations of %s: %" PRIu64 ", %" PRIu64 " bytes", class.name, allocations,
		       bytes);
	return STATUS_DONE;
}

int report_heap(struct kelp *const *cpus, u32 count)
{
	struct kelp_heap_stats heap = { 0 };
	int status = STATUS_DONE;

	for (u32 cpu = 0; cpu < count && !status; cpu++)
		status = add_heap(&heap, cpus[cpu]);
	for (u32 id = 0; id < heap.class_count && !status; id++)
		status = report_class(cpus, count, id);
	if (status)
		return status;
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
