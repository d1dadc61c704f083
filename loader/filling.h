/* What a file gives for one map, while it is read. Failures are left in the file's reader. */
#pragma once

#include "loader/json_reader.h"
#include "loader/loader.h"
#include "shapes/entries.h"

/* What a file gives for one map. */
struct filling {
	struct filling *next;
	struct entries entries;
	struct json_reader *reader; /* of its file */
	const char *place;	    /* in the file, of the list */
	const char **places;	    /* and of each entry */
	struct filling *outer;	    /* for an inner map that the file writes out in full */
	size_t outer_entry;
	bool has_each_cpu; /* otherwise all get the first value of the entry that is being read */
	const char *name;  /* of the map; an inner one gets its name when it is filled */
};

struct maps_file {
	struct maps_file *next;
	struct json_reader reader;
	char name_and_text[];
};

/* The first three fail only when memory does. Messages will point at the reader's present token. */
struct filling *filling_start(struct kelp_loader *loader, const struct item *map);

/* Makes a zeroed entry after the last, which counts once filling_keep_entry() has taken it. */
bool filling_start_entry(struct filling *filling, u8 **key, u8 **value);

/* Gives room for the value of @global, which is zeroed, and after it the initial value. */
u8 *filling_start_global(struct kelp_loader *loader, const struct item *global);

bool filling_keep_entry(struct filling *filling);
bool filling_finish(struct filling *filling);

/* Forgets the filling that was started last. */
void filling_drop(struct kelp_loader *loader);

/* Forgets all files, with what they gave. */
void filling_forget_all(struct kelp_loader *loader);

/* Notes that a file gives @item, unless one has already, or none can. */
bool filling_claim(struct json_reader *reader, struct item *item);
