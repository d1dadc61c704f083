/*
 * The maps and globals of the programs of a run: filled through the library's loader, and shown
 * as JSON, a table or CSV. Where programs have a name in common, it means the first one's.
 *
 * Each function reports its errors and returns an enum exit_status.
 */
#pragma once

#include "cli/maps/writer.h"
#include "loader/loader.h"
#include "shapes/entries.h"

/* One program's. Functions that say @first take in the programs that follow it. */
struct maps {
	struct maps *next;
	struct kelp_loader *loader;    /* NULL until maps_describe() */
	struct kelp_setting *settings; /* for kelp_open() */
	u32 setting_count;
	struct kelp **cpus; /* the caller's handles */
	u32 cpu_count;
};

/* files.c. @earlier, which may be NULL, is the program before, and has been described. */
int maps_describe(struct maps *maps, const struct maps *earlier, const struct kelp_source *source,
		  const struct kelp_options *options);
void maps_release(struct maps *maps);

/* The file in a value of --maps, which is FILE or MAP=FILE. */
const char *maps_path(const char *value);

/* Reads and checks those files. After a failure nothing of them is held. */
int maps_read(struct maps *first, const char *const *values, int count);

void maps_add_setting(struct maps *maps, struct kelp_setting setting);

/* Adds the globals that were read to the settings, which then last until the fill. */
void maps_settle(struct maps *maps);
int maps_fill(struct maps *first, enum kelp_fill how);

/* options.c. These take the value of an option, such as "flows=1024". */
int maps_set_size(struct maps *maps, const char *assignment);
int maps_set_notation(struct maps *maps, const char *assignment);
int maps_set_event_type(struct maps *maps, const char *assignment);

/* Calls one of those for each program that has what @assignment names. */
int maps_apply(struct maps *first, const char *assignment,
	       int (*apply)(struct maps *maps, const char *assignment));

/* Names all the maps that still need a --map-size, so that one more try is enough. */
void maps_report_unsized(const struct maps *maps);

/* The first program that has this name, or else @first. */
const struct maps *maps_owner(const struct maps *first, const char *name, size_t len);

/* Finds a map for @option, which applies to those that @fits. */
int maps_choose(const struct maps *maps, const char *option, const char *name, size_t len,
		bool (*fits)(const struct item *item), struct item **item);

/* dump.c, objects.c */
int maps_dump(const struct maps *first, FILE *file);
int maps_print_heap(const struct maps *maps, struct writer *out, const struct kelp_buffer *image);

/* Prints a value of @map, which may name a program or hold a whole inner map. */
int maps_print_content(const struct maps *maps, struct writer *out, const struct item *map,
		       const u8 *value);

/* reading.c: entries_read() and entries_sort(), with the values of all CPUs. */
int maps_read_entries(const struct maps *maps, struct entries *entries, const char *name);

/* The heap of each CPU, which references in maps then name. Release it even after a failure. */
struct heaps {
	struct kelp_buffer of_cpu[KELP_MAX_CPUS];
};

int maps_take_heaps(const struct maps *maps, struct heaps *heaps);
void heaps_release(struct heaps *heaps);

/* table.c */
struct table_view {
	const struct maps *maps;
	struct item *map;
	const char *sort; /* the value of --sort, or NULL */
	u64 top;	  /* or 0 */
	bool as_csv;
};

int maps_check_view(const struct table_view *view);
int maps_print_table(const struct table_view *view, FILE *out);
