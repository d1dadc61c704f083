/*
 * One program in the kernel, the interpreter and the JIT at once. Each call does
 * the same to all three, and fails the test unless they agree.
 */
#pragma once

#include "tests/support/kernel.h"

enum { ENGINE_COUNT = 2 };

struct comparison {
	struct object object;
	struct kernel kernel;
	enum kelp_type type;
	int program_fd;
	struct kelp *engines[ENGINE_COUNT];
	const char *case_name; /* for failure messages */
	u64 changed_packets;
};

struct frame {
	const u8 *bytes;
	u32 len;
	u64 time_ns;
	u32 verdict; /* set by compare_run() */
};

/* Skips the test without the privilege to load programs. Flags in @options are ignored. */
void compare_open(struct comparison *comparison, const char *path,
		  const struct kelp_options *options);
void compare_close(struct comparison *comparison);

/* The object's number for a map, or -1. */
int compare_find_map(const struct comparison *comparison, const char *map);

/* These return the error that all gave. */
int compare_update(struct comparison *comparison, const char *map, const void *key,
		   const void *value, enum kelp_update mode);
int compare_delete(struct comparison *comparison, const char *map, const void *key);
int compare_lookup(struct comparison *comparison, const char *map, const void *key, void *value);

void compare_set_program(struct comparison *comparison, const char *map, u32 key,
			 const char *program);

/* The engines take the frames as one batch. Verdicts and output bytes must agree. */
void compare_run(struct comparison *comparison, struct frame *frames, size_t count);

/* Compares every array, hash and trie, and returns how many elements they hold. */
size_t compare_maps(struct comparison *comparison);
