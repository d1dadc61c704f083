/*
 * server/: bpf(2) over handles, for other processes. It may include all of the library. This header
 * is all that the command sees of it.
 *
 * Each map, program or set of types is an asset, and its descriptors are those of a file in memory.
 * One handle keeps all maps. A program gets a handle of its own when it first runs, which shares
 * them. Nothing that a caller passes is trusted, and one thread uses a server at a time.
 *
 * Calls return what the system call would: a result, or a negative errno.
 */
#pragma once

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/types.h"
#include "kelp.h"

enum copy_direction { FROM_CALLER, TO_CALLER };
enum { ANY_NUMBER = -1 };

/* A thread that waits in a system call. Its descriptors are found in /proc. */
struct caller {
	pid_t pid;
	/* False unless all of it is the caller's to read or to write. */
	bool (*copy)(const struct caller *, enum copy_direction, void *own, u64 address,
		     size_t size);
	/* Gives it a copy of @fd, as @number or ANY_NUMBER, and returns its number. */
	int (*give)(const struct caller *, int fd, int number);
	bool (*still_waits)(const struct caller *); /* and has no signal to take */
};

enum liberty_policy { LIBERTIES_NAMED, LIBERTIES_REFUSED, LIBERTIES_ALLOWED };

struct traced_run {
	u64 number;
	u32 size, verdict;
	enum kelp_type type;
	struct kelp_source source; /* from which its maps can be described */
	const char *text;	   /* as from kelp_run_one() */
};

/* What the server tells its owner. All are needed, and get the context. */
struct server_hooks {
	void (*say)(void *context, const char *message);
	void (*print)(void *context, const char *text, size_t size); /* for bpf_printk */
	void (*close_handle)(void *context, struct kelp *kelp);	     /* comes just before that */
	bool (*wants_trace)(void *context, u64 run);		     /* test runs count from 1 */
	void (*show_trace)(void *context, const struct traced_run *run);
};

struct server_options {
	struct kelp_options kelp; /* flags, fuel, seed and cpus */
	enum liberty_policy liberties;
	const char *kernel_types; /* the file of BTF in which loaders look up functions */
	const struct server_hooks *hooks;
	void *context;
};

struct server;

/* NULL without memory. It starts no worker yet. */
struct server *server_open(const struct server_options *options);
void server_close(struct server *server);

/*
 * The handle that keeps the maps, or NULL once the reason has been told; and what that is opened
 * from. The owner may fill its system tables.
 */
struct kelp *server_keeper(struct server *server);
struct kelp_source server_keeper_source(void);

/* Fires timers and frees what is closed. Returns the milliseconds until it should again, or -1. */
int server_attend(struct server *server);

/* Ends a slow program. Another thread may call it while a call is under way. */
void server_interrupt(struct server *server);

long server_bpf(struct server *server, const struct caller *caller, u32 command, u64 attr,
		u32 size);

/* For an event of PERF_COUNT_SW_BPF_OUTPUT. */
int server_perf_open(struct server *server, const struct caller *caller,
		     const struct perf_event_attr *attr);

/* These come before the kernel gets the call, and give SERVER_PASSES if it should. */
enum { SERVER_PASSES = 1 };

int server_mmap(struct server *server, const struct caller *caller, int fd, u64 offset, u64 size,
		bool is_writable);
int server_make_pollable(struct server *server, const struct caller *caller, int fd);
int server_perf_ioctl(struct server *server, const struct caller *caller, int fd, u32 request);

/* Before a caller polls: those that it has read to their end are then not readable. */
bool server_has_streams(const struct server *server);
void server_settle_streams(struct server *server);

/* Any thread may ask whether a descriptor looks like an asset's file, or like a stream's pipe. */
enum descriptor_guess { GUESS_OTHER, GUESS_FILE, GUESS_PIPE };

enum descriptor_guess descriptor_guess(pid_t pid, int fd);

/* For any other way to attach the caller's @fd @to something. */
int server_attach(struct server *server, const struct caller *caller, int fd, const char *to);

/* What Linux has in /proc for a descriptor of the process @pid. False if it is none of ours. */
struct description {
	const char *link;
	char info[512];
};

bool server_describe(struct server *server, pid_t pid, int fd, struct description *description);

/*
 * Pins are files. Those that a caller names under /sys/fs/bpf lie in a private folder, and any
 * other folder can be declared to be a BPF file system.
 */
enum { PATH_BYTES = 4096 };

/* Whether it is one of those, or the trace_pipe that bpf_printk writes to. */
bool path_is_served(const char *path);

/* Makes the caller's @path, from its @folder or AT_FDCWD, into one that the server can use. */
int server_find_path(struct server *server, const struct caller *caller, int folder,
		     const char *path, char found[PATH_BYTES]);
int server_mount(struct server *server, const char *found);
bool server_is_bpffs(const struct server *server, const char *found);

/* Returns 0, -EFAULT or -ENAMETOOLONG. */
int caller_read_text(const struct caller *caller, u64 address, char *text, size_t size);

/* These return 0 or -EFAULT. */
int caller_read(const struct caller *caller, void *own, u64 address, size_t size);
int caller_write(const struct caller *caller, u64 address, const void *own, size_t size);
