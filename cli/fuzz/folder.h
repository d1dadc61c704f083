/*
 * The folder of a job, which one command has at a time. docs/fuzz.md lists what is in it.
 * Functions that return an int report their errors and give an enum exit_status.
 */
#pragma once

#include <limits.h>

#include "cli/capture/bytes.h"
#include "cli/fuzz/subject.h"
#include "cli/replacement.h"

struct folder {
	char *name;
	FILE *label; /* says whose it is, and holds the lock */
};

struct path {
	char text[PATH_MAX];
};

/* Of what @format names in the folder. The open has seen to it that our names fit. */
struct path folder_path(const struct folder *folder, const char *format, ...) PRINTF_LIKE(2, 3);

/*
 * Takes a zeroed @folder for the @program, and makes it if need be. It clears AFL++'s part, and
 * moves the findings to past/. Close it even if this fails.
 */
int folder_open(struct folder *folder, const char *name, const char *program);
void folder_close(struct folder *folder);

/* Writes an encoded sequence to a @part of the folder, under a name that its bytes give. */
int folder_keep(const struct folder *folder, const char *part, const u8 *bytes, size_t size);

/* Calls @take for each input of earlier runs, the smallest first, until that fails. */
int folder_read_inputs(const struct folder *folder,
		       int (*take)(void *context, const u8 *bytes, size_t size), void *context);

/* A pcap file, which replacement_close() ends. */
int packet_file_begin(struct replacement *file, const char *path);
void packet_file_add(struct replacement *file, const struct arrivals *arrivals);
