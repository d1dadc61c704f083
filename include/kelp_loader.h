/* SPDX-License-Identifier: MIT */
/* Part of kelp.h: filling maps and globals from JSON, or from what bpftool dumps. */
#ifndef KELP_LOADER_H
#define KELP_LOADER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct kelp;
struct kelp_error;
struct kelp_loader;
struct kelp_options;
struct kelp_setting;
struct kelp_source;

/* The text of a map file. Nothing here is needed after the call. */
struct kelp_map_text {
	const char *name; /* for messages; a dump that names no map is of the one called so */
	const char *bytes;
	size_t size;
	const char *map; /* NULL, or the map that a dump of bpftool's is of */
	uint64_t reserved[2];
};

/* As kelp_open(), with the maps and globals that @text gives. The calls below are its steps. */
struct kelp *kelp_open_with_maps(const struct kelp_source *source, const struct kelp_map_text *text,
				 const struct kelp_options *options, struct kelp_error *error);

/*
 * A loader knows one program's types, and is used by one thread at a time. Give it the options that
 * the program is opened with. Closing takes NULL too.
 *
 * For programs that share maps, @earlier is the loader of the one that is opened before this one,
 * and otherwise NULL. All of them then read the same texts, and each takes its own part.
 */
struct kelp_loader *kelp_loader_open(const struct kelp_source *source,
				     const struct kelp_options *options,
				     struct kelp_loader *earlier, struct kelp_error *error);
void kelp_loader_close(struct kelp_loader *loader);

/* Checks a text, and holds its contents. Several may be read, but a failure forgets them all. */
int kelp_loader_read(struct kelp_loader *loader, const struct kelp_map_text *text,
		     struct kelp_error *error);

/* Lines about what the last text may not have meant, or "". They last until the next is read. */
const char *kelp_loader_notes(const struct kelp_loader *loader);

/* The globals that it holds, for an open, since a constant cannot be set afterwards. */
const struct kelp_setting *kelp_loader_settings(const struct kelp_loader *loader, uint32_t *count);

enum kelp_fill {
	KELP_FILL_ADD,	   /* a map keeps the entries whose keys the text does not give */
	KELP_FILL_REPLACE, /* a map that the text names loses them */
	KELP_FILL_NOTHING, /* the handle is not used, and may be NULL */
};

/*
 * Puts what the loader holds into @kelp, and forgets it. If a constant differs or a list is too
 * long for its map, nothing is changed. Other CPUs see the change element by element.
 */
int kelp_loader_fill(struct kelp_loader *loader, struct kelp *kelp, enum kelp_fill how,
		     struct kelp_error *error);

#ifdef __cplusplus
}
#endif

#endif
