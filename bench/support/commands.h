/* Whole commands as rivals, and the files that they work on. Any failure ends the program. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "bench/support/measure.h"

#define ARGV(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define KELP_ARGV(...) ARGV((BUILD_DIR "/kelp"), __VA_ARGS__)
#define EXAMPLE(name) (BUILD_DIR "/examples/" name ".bpf.o")

struct process {
	const char *const *argv;
	const char *output; /* gets its standard output, which NULL discards */
	double cpu_seconds; /* of all its runs, with all their threads and workers */
	double last_cpu_seconds, slowest_seconds;
	long peak_kib; /* of its largest process */
};

/* Standard error goes to the descriptor @messages, or nowhere if that is -1. */
pid_t process_spawn(const struct process *process, int messages);
void process_wait(struct process *process, pid_t pid);
void process_run(struct process *process);

/* The first is timed by the clock, and the second in processor time. */
struct rival process_rival(struct process *process);
struct rival process_cpu_rival(struct process *process);

/* Moves to a new folder under $TMPDIR, which goes with its files when the program exits. */
void enter_scratch_folder(void);

FILE *file_begin(const char *path);
void file_end(FILE *file);

/* All of a file, for munmap(). */
void *file_map(const char *path, size_t *size);

/* The cache keeps what is written in small pages, and may read it back into far larger ones. */
void file_read_back(const char *path);
