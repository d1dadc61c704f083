/* Fetching what is to be shown from the handles of all CPUs. */
#include <stdlib.h>

#include "cli/maps/maps.h"
#include "cli/report.h"

static int read_from(struct kelp *kelp, struct entries *entries, const char *name)
{
	struct kelp_error error;

	return entries_read(entries, kelp, name, &error) ? report_error(&error) : STATUS_DONE;
}

/* A per-CPU array that holds references is not shared, so each CPU is asked for its values. */
static int read_unshared(const struct maps *maps, struct entries *entries, const char *name,
			 u32 length)
{
	const size_t size = entries->map->value.size;
	u8 *values = must_resize(NULL, length, size);
	int status = entries_reserve(entries, length) ? STATUS_DONE : report_errno(name);

	for (u32 cpu = 0; cpu < maps->cpu_count && !status; cpu++) {
		struct kelp_elements elements = { entries->keys, values, sizeof(u32), size,
						  length };

		if (kelp_map_read(maps->cpus[cpu], name, &(u64){ 0 }, &elements))
			status = report_error(kelp_last_error(maps->cpus[cpu]));
		entries->count = cpu ? MIN(entries->count, elements.count) : elements.count;
		for (size_t i = 0; i < entries->count; i++)
			memcpy(entry_value(entries, i) + cpu * size, values + i * size, size);
	}
	free(values);
	return status;
}

int maps_read_entries(const struct maps *maps, struct entries *entries, const char *name)
{
	struct kelp *kelp = maps->cpus[0];
	struct kelp_map_info info;
	int status;

	if (entries->map->cpus > 1 && !kelp_map_get_info(kelp, name, &info) && info.cpus <= 1)
		status = read_unshared(maps, entries, name, info.max_entries);
	else
		status = read_from(kelp, entries, name);
	return status ?: entries_sort(entries) ? STATUS_DONE : report_errno(name);
}

int maps_take_heaps(const struct maps *maps, struct heaps *heaps)
{
	*heaps = (struct heaps){ 0 };
	for (u32 cpu = 0; cpu < maps->cpu_count; cpu++)
		if (kelp_snapshot_heap(maps->cpus[cpu], &heaps->of_cpu[cpu]))
			return report_error(kelp_last_error(maps->cpus[cpu]));
	return STATUS_DONE;
}

void heaps_release(struct heaps *heaps)
{
	for (size_t cpu = 0; cpu < ARRAY_SIZE(heaps->of_cpu); cpu++)
		free(heaps->of_cpu[cpu].data);
}
