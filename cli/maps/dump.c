/* The file of --dump: sorted by name and by key, with an entry on each line. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/maps/codec.h"
#include "cli/maps/maps.h"
#include "cli/report.h"

struct list_style {
	const char *first, *between, *last;
};

static const struct list_style on_lines = { "\n    ", ",\n    ", "\n  " };
static const struct list_style in_line = { "", ", ", "" };

static int print_entries(const struct maps *maps, struct kelp *kelp, struct writer *out,
			 const struct entries *entries, const struct list_style *style)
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
		writer_puts(out, "\"value\": ");
		status = maps_print_content(maps, kelp, out, map,
					    entry_value(entries, entries->order[i]));
		writer_putc(out, '}');
	}
	writer_printf(out, "%s]", entries->count ? style->last : "");
	return status;
}

static int print_inner(const struct maps *maps, struct kelp *kelp, struct writer *out,
		       const struct item *outer, u32 index)
{
	struct entries entries = { .map = outer->inner };
	char key[16];
	int status;

	if (index < maps->catalog.map_count) {
		print_name(out, maps->catalog.items[index].name);
		return STATUS_DONE;
	}
	snprintf(key, sizeof(key), "%u", index);
	if (!outer->inner || !json_object_get(maps->inner_names, key))
		return report_usage("%s holds an unknown map", outer->name);
	status = entries_read(&entries, kelp, string_at(maps->inner_names, key));
	if (!status)
		status = print_entries(maps, kelp, out, &entries, &in_line);
	entries_release(&entries);
	return status;
}

int maps_print_content(const struct maps *maps, struct kelp *kelp, struct writer *out,
		       const struct item *map, const u8 *value)
{
	u32 index;

	if (map->content == CONTENT_DATA) {
		print_value(out, &map->value, value);
		return STATUS_DONE;
	}
	memcpy(&index, value, sizeof(index));
	if (map->content == CONTENT_MAP)
		return print_inner(maps, kelp, out, map, index);
	if (!catalog_program(&maps->catalog, index))
		return report_usage("%s holds an unknown program", map->name);
	print_name(out, catalog_program(&maps->catalog, index));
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
	return json_is_true(json_object_get(global->description, "constant")) &&
	       strchr(global->name, '.');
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

static int dump_map(const struct maps *maps, struct kelp *kelp, struct writer *out,
		    const struct item *map, const char **lead)
{
	struct entries entries = { .map = map };
	struct kelp_map_info info;
	int status, err = kelp_map_get_info(kelp, map->name, &info);

	/* A map that only the object's other programs use may never have been made. */
	if (err && err != -EPIPE)
		return STATUS_DONE;
	status = entries_read(&entries, kelp, map->name);
	if (!status && (entries.count || !map->is_table)) {
		begin_item(out, map, lead);
		status = print_entries(maps, kelp, out, &entries, &on_lines);
	}
	entries_release(&entries);
	return status;
}

int maps_dump(const struct maps *maps, struct kelp *kelp, const struct kelp_buffer *heap,
	      FILE *file)
{
	struct writer writer = { .file = file }, *out = &writer;
	const char *lead = "\n  ";
	int status = STATUS_DONE;

	writer_puts(out, "{");
	for (size_t i = 0; i < maps->catalog.named_count && !status; i++) {
		const struct item *item = maps->catalog.by_name[i];

		if (item->kind == ITEM_GLOBAL)
			status = dump_global(kelp, out, item, &lead);
		else if (item_has_entries(item))
			status = dump_map(maps, kelp, out, item, &lead);
	}
	if (!status && heap->size) {
		writer_printf(out, "%s\"" HEAP_NAME "\": ", lead);
		status = maps_print_heap(maps, out, heap);
	}
	if (!status)
		writer_puts(out, "\n}\n");
	writer_release(out);
	return status;
}
