/*
 * The machine's kernel as an oracle, through bpf(2) alone. It gets well-formed,
 * compiler-built programs for test runs, and nothing is ever attached.
 * Functions return 0 or a descriptor, or a negative errno.
 */
#pragma once

#include "bytecode/object.h"

/* An object's maps in the kernel. */
struct kernel {
	const struct object *object;
	int *map_fds; /* as the object numbers them; negative for one that the kernel refused */
	int btf_fd;
	u32 cpu, cpu_count;
};

/* Whether this process may load networking programs. */
bool kernel_is_available(void);

/*
 * Creates @object's maps with their initial values and inner maps. Until the
 * close, the thread is pinned to one CPU, whose values per-CPU maps show.
 */
int kernel_open(struct kernel *kernel, const struct object *object);
void kernel_close(struct kernel *kernel);

/*
 * The caller closes the descriptor. If @log is not NULL it gets the verifier's account. Returns
 * -ENOSYS if the kernel lacks a function that the program calls.
 */
int kernel_load(const struct kernel *kernel, const struct program *program, char *log,
		size_t log_size);

/*
 * Only asks for a verdict, but with the licence and the BTF of @elf, the object's file, which it
 * overwrites. Returns -ENOEXEC if the kernel refuses that BTF. @log gets just the outcome.
 */
int kernel_judge(const struct kernel *kernel, const struct program *program, void *elf, size_t size,
		 char *log, size_t log_size);

/* As bpf(2), on the map with that number. A NULL @key asks for the first key. */
int kernel_map_update(const struct kernel *kernel, u32 map, const void *key, const void *value,
		      u64 flags);
int kernel_map_lookup(const struct kernel *kernel, u32 map, const void *key, void *value);
int kernel_map_delete(const struct kernel *kernel, u32 map, const void *key);
int kernel_map_next_key(const struct kernel *kernel, u32 map, const void *key, void *next);

/*
 * Runs a program once on an Ethernet frame that arrives on interface 1. The
 * packet's len and bytes are updated, within its tail room. A socket filter is
 * shown the whole frame, as kelp shows it.
 */
int kernel_run(int program_fd, enum kelp_type type, struct kelp_packet *packet, u32 *verdict);

/* Runs an XDP program @repeat times on one buffer. Returns the kernel's mean, in whole ns. */
int kernel_time(int program_fd, const void *frame, u32 len, u32 repeat, u32 *last_verdict);
