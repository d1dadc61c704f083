/*
 * A program's maps and globals as text: filled from JSON, and shown as JSON, a
 * table or CSV. docs/run.md gives the format.
 *
 * Each function reports its errors and returns an enum exit_status.
 */
#pragma once

#include "cli/maps/entries.h"
#include "cli/maps/json_reader.h"
#include "cli/maps/writer.h"

#define MAX_MAPS_FILE (4ULL << 30)
#define HEAP_NAME "$heap"

/* What a file gives for one map. */
struct filling {
	struct filling *next;
	struct entries entries;
	struct json_reader *reader; /* of its file */
	const char *place;	    /* in the file, of the list */
	const char **places;	    /* and of each entry */
	struct filling *outer;	    /* for an inner map that the file writes out in full */
	size_t outer_entry;
	char name[]; /* of the map; an inner one's is made up */
};

struct maps_file {
	struct maps_file *next;
	char *text;
	struct json_reader reader;
};

/* Zeroed, it has no catalog and no file. */
struct maps {
	struct catalog catalog;
	struct maps_file *files;  /* until maps_fill(); the one that is being read comes first */
	struct filling *fillings; /* last first, so an inner map comes before its outer one */
	size_t filling_count;
	json_t *inner_names;	       /* of the maps that maps_fill() made, by index */
	struct kelp_setting *settings; /* globals and sizes, for kelp_open() */
	u32 setting_count;
};

/* These take the value of an option, such as "flows=1024". */
int maps_set_size(struct maps *maps, const char *assignment);
int maps_set_notation(struct maps *maps, const char *assignment);
int maps_set_event_type(struct maps *maps, const char *assignment);

/* Names all the maps that still need a --map-size, so that one more try is enough. */
void maps_report_unsized(const struct maps *maps);

/* Finds a map for @option, which applies to those that @fits. */
int maps_choose(const struct maps *maps, const char *option, const char *name, size_t len,
		bool (*fits)(const struct item *item), struct item **item);

/*
 * Reads and checks a file. Its globals become settings, and its entries wait for maps_fill().
 * With @map, it is bpftool's dump of that one.
 */
int maps_parse(struct maps *maps, const char *path, struct item *map);
int maps_fill(struct maps *maps, struct kelp *kelp);

/* @heap is what kelp_snapshot_heap() has just given. */
int maps_dump(const struct maps *maps, struct kelp *kelp, const struct kelp_buffer *heap,
	      FILE *file);
int maps_print_heap(const struct maps *maps, struct writer *out, const struct kelp_buffer *image);

/* Prints a value of @map, which may name a program or hold a whole inner map. */
int maps_print_content(const struct maps *maps, struct kelp *kelp, struct writer *out,
		       const struct item *map, const u8 *value);

struct table_view {
	struct item *map;
	const char *sort; /* the value of --sort, or NULL */
	u64 top;	  /* or 0 */
	bool as_csv;
};

int maps_check_view(const struct table_view *view);
int maps_print_table(const struct maps *maps, struct kelp *kelp, FILE *out,
		     const struct table_view *view);

/* Takes over the setting's value. */
bool maps_add_setting(struct maps *maps, struct kelp_setting setting);
void maps_release(struct maps *maps);
