/* The file of --dump: sorted by name and by key, with an entry on each line. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/maps/print_value.h"
#include "cli/maps/maps.h"
#include "cli/report.h"

struct list_style {
	const char *first, *between, *last;
};

static const struct list_style on_lines = { "\n    ", ",\n    ", "\n  " };
static const struct list_style in_line = { "", ", ", "" };

static int print_values(const struct maps *maps, struct writer *out, const struct item *map,
			const u8 *values)
{
	if (map->cpus == 1) {
		writer_puts(out, "\"value\": ");
		return maps_print_content(maps, out, map, values);
	}
	for (size_t cpu = 0; cpu < map->cpus; cpu++) {
		writer_puts(out, cpu ? ", " : "\"cpus\": [");
		print_value(out, &map->value, values + cpu * map->value.size);
	}
	writer_putc(out, ']');
	return STATUS_DONE;
}

static int print_entries(const struct maps *maps, struct writer *out, const struct entries *entries,
			 const struct list_style *style)
{
	const struct item *map = entries->map;
	int status = STATUS_DONE;

	writer_putc(out, '[');
	for (size_t i = 0; i < entries->count && !status; i++) {
		entries_prefetch(entries, i);
		writer_puts(out, i ? style->between : style->first);
		writer_putc(out, '{');
		if (map->kind != ITEM_SEQUENCE) {
			writer_puts(out, "\"key\": ");
			print_value(out, &map->key, entry_key(entries, entries->order[i]));
			writer_puts(out, ", ");
		}
		status = print_values(maps, out, map, entry_value(entries, entries->order[i]));
		writer_putc(out, '}');
	}
	writer_printf(out, "%s]", entries->count ? style->last : "");
	return status;
}

static int print_inner(const struct maps *maps, struct writer *out, const struct item *outer,
		       u32 index)
{
	struct entries entries = { .map = outer->inner };
	const char *name = loader_inner_name(maps->loader, index);
	int status;

	if (index < maps->loader->catalog.map_count) {
		print_name(out, maps->loader->catalog.items[index].name);
		return STATUS_DONE;
	}
	if (!outer->inner || !name)
		return report_usage("%s holds an unknown map", outer->name);
	status = maps_read_entries(maps, &entries, name);
	if (!status)
		status = print_entries(maps, out, &entries, &in_line);
	entries_release(&entries);
	return status;
}

int maps_print_content(const struct maps *maps, struct writer *out, const struct item *map,
		       const u8 *value)
{
	u32 index;

	if (map->content == CONTENT_DATA) {
		print_value(out, &map->value, value);
		return STATUS_DONE;
	}
	memcpy(&index, value, sizeof(index));
	if (map->content == CONTENT_MAP)
		return print_inner(maps, out, map, index);
	if (!catalog_program(&maps->loader->catalog, index))
		return report_usage("%s holds an unknown program", map->name);
	print_name(out, catalog_program(&maps->loader->catalog, index));
	return STATUS_DONE;
}

static void begin_item(struct writer *out, const struct item *item, const char **lead)
{
	writer_puts(out, *lead);
	*lead = ",\n  ";
	print_name(out, item->name);
	writer_puts(out, ": ");
}

/* Such as the format of a bpf_printk, which is no part of the program's state. */
static bool is_local_constant(const struct item *global)
{
	return item_is_constant(global) && strchr(global->name, '.');
}

static int dump_global(struct kelp *kelp, struct writer *out, const struct item *global,
		       const char **lead)
{
	u8 *bytes;
	int err;

	if (is_local_constant(global) && !global->is_given)
		return STATUS_DONE;
	bytes = malloc(global->value.size);
	if (!bytes)
		return report_errno(global->name);
	err = kelp_global_get(kelp, global->name, bytes, global->value.size);
	if (!err) {
		begin_item(out, global, lead);
		print_value(out, &global->value, bytes);
	}
	free(bytes);
	return err ? report_error(kelp_last_error(kelp)) : STATUS_DONE;
}

static int dump_map(const struct maps *maps, struct writer *out, const struct item *map,
		    const char **lead)
{
	struct entries entries = { .map = map };
	struct kelp_map_info info;
	int status, err = kelp_map_get_info(maps->cpus[0], map->name, &info);

	/* A map that only the object's other programs use may never have been made. */
	if (err && err != -EPIPE)
		return STATUS_DONE;
	status = maps_read_entries(maps, &entries, map->name);
	if (!status && (entries.count || !map->is_table)) {
		begin_item(out, map, lead);
		status = print_entries(maps, out, &entries, &on_lines);
	}
	entries_release(&entries);
	return status;
}

static int dump_items(const struct maps *first, const struct maps *maps, struct writer *out,
		      const char **lead)
{
	const struct catalog *catalog = &maps->loader->catalog;
	int status = STATUS_DONE;

	for (size_t i = 0; i < catalog->named_count && !status; i++) {
		const struct item *item = catalog->by_name[i];

		if (maps_owner(first, item->name, strlen(item->name)) != maps)
			continue;
		if (item->kind == ITEM_GLOBAL)
			status = dump_global(maps->cpus[0], out, item, lead);
		else if (item_has_entries(item))
			status = dump_map(maps, out, item, lead);
	}
	return status;
}

/* With several handles it is a list: the heaps of the first program's CPUs, then of the next's. */
static int dump_heaps(const struct maps *first, const struct heaps *heaps, struct writer *out,
		      const char *lead)
{
	const bool is_list = first->next || first->cpu_count > 1;
	const char *between = is_list ? "[" : "";
	int status = STATUS_DONE;

	writer_printf(out, "%s\"" HEAP_NAME "\": ", lead);
	for (const struct maps *maps = first; maps; maps = maps->next, heaps++) {
		for (u32 cpu = 0; cpu < maps->cpu_count && !status; cpu++, between = ", ") {
			writer_puts(out, between);
			status = maps_print_heap(maps, out, &heaps->of_cpu[cpu]);
		}
	}
	writer_puts(out, is_list ? "]" : "");
	return status;
}

int maps_dump(const struct maps *first, FILE *file)
{
	struct writer writer = { .file = file }, *out = &writer;
	const char *lead = "\n  ";
	struct heaps *heaps = NULL;
	int status = STATUS_DONE;
	bool has_objects = false;
	size_t count = 0;

	writer_puts(out, "{");
	for (const struct maps *maps = first; maps && !status; maps = maps->next, count++) {
		heaps = must_resize(heaps, count + 1, sizeof(*heaps));
		status =
			maps_take_heaps(maps, &heaps[count]) ?: dump_items(first, maps, out, &lead);
		for (u32 cpu = 0; cpu < maps->cpu_count; cpu++)
			has_objects |= heaps[count].of_cpu[cpu].size > 0;
	}
	if (!status && has_objects)
		status = dump_heaps(first, heaps, out, lead);
	if (!status)
		writer_puts(out, "\n}\n");
	writer_release(out);
	while (count)
		heaps_release(&heaps[--count]);
	free(heaps);
	return status;
}
