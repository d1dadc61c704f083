/*
 * What `bpftool map dump` prints: JSON with each entry's bytes (-j), something like JSON with
 * its members (a map with BTF), or rows of hex (one without). Failures are left in the reader of
 * the file that is being read.
 */
#pragma once

#include "loader/filling.h"

/* Whether the file, at whose start @reader stands, is such a dump and not an object of kelp's. */
bool bpftool_is_file(struct json_reader *reader);

/* Whether the list at which @reader stands, inside a file of kelp's, is plainly a dump. */
bool bpftool_is_list(struct json_reader *reader, const struct item *map);

/* Reads a dump as the entries of @map, which the caller has claimed. */
bool bpftool_read_map(struct kelp_loader *loader, const struct item *map);

/* Reads a dump of the map that the dump names, or the file's name, or else the one that it fits. */
bool bpftool_read_any(struct kelp_loader *loader);
