/*
 * The loader of kelp_loader.h, which is itself a client of kelp.h. docs/map-files.md gives the
 * format. The command looks in here, to print maps in the notations that their files were written
 * in.
 */
#pragma once

#include <stdio.h>

#include "shapes/catalog.h"

#define MAX_MAPS_FILE (4ULL << 30)
#define HEAP_NAME "$heap"

struct kelp_loader {
	struct catalog catalog;
	struct kelp_loader *earlier, *later; /* of the programs that share maps with this one */
	json_t *inner_names; /* of those that the handle had at the last fill, by index */
	char *notes;

	/* What it holds, from a read until a fill. */
	struct maps_file *files;  /* the one that is being read comes first */
	struct filling *fillings; /* last first, so an inner map comes before its outer one */
	struct kelp_setting *settings;
	u32 setting_count;
};

/* The name of the inner map with this index, or NULL. */
static inline const char *loader_inner_name(const struct kelp_loader *loader, u32 index)
{
	char key[16];

	snprintf(key, sizeof(key), "%u", index);
	return json_string_value(json_object_get(loader->inner_names, key));
}
