/* SPDX-License-Identifier: MIT */
/*
 * kelp: verified, compiled and sandboxed eBPF packet programs in user space.
 *
 * A handle owns one loaded program with its maps, and is used by one thread at
 * a time. In every structure zero is the default and reserved members are zero.
 * Options may be NULL for all defaults, and an error argument may be NULL.
 * Unless it says otherwise, a function returns 0 or a negative errno, and when
 * a call on a handle fails, kelp_last_error() says why.
 *
 * This is what every host needs. The headers that it includes have the rest.
 */
#ifndef KELP_H
#define KELP_H

#include <stddef.h>
#include <stdint.h>

#include "kelp_batches.h"
#include "kelp_guards.h"
#include "kelp_context.h"
#include "kelp_coverage.h"
#include "kelp_heap.h"
#include "kelp_limits.h"
#include "kelp_loader.h"
#include "kelp_maps.h"
#include "kelp_report.h"
#include "kelp_rules.h"
#include "kelp_saved.h"
#include "kelp_tuning.h"
#include "kelp_verdicts.h"

#ifdef __cplusplus
extern "C" {
#endif

#define KELP_VERSION "0.2.0"
#define KELP_VERSION_MAJOR 0
#define KELP_VERSION_MINOR 2
#define KELP_VERSION_PATCH 0
#define KELP_MAKE_VERSION(major, minor, patch) ((major) * 1000000U + (minor) * 1000U + (patch))
#define KELP_VERSION_NUMBER \
	KELP_MAKE_VERSION(KELP_VERSION_MAJOR, KELP_VERSION_MINOR, KELP_VERSION_PATCH)

/* The KELP_VERSION_NUMBER of the library that is running, which may be later than the header's. */
uint32_t kelp_version(void);

/* The longest packet that a program is run on. */
#define KELP_MAX_PACKET (1U << 27)
#define KELP_MAX_SOURCE (1U << 28)
#define KELP_MAX_FLOWS (1U << 24)
#define KELP_MAX_CPUS 256
#define KELP_MAX_HELPERS 32
#define KELP_HELPER_ARGS 5
#define KELP_MAX_HELPER_BYTES (1U << 18) /* in the buffers of one call */
#define KELP_MAX_HEAP (1U << 31)

/* A packet's redirect, when it is broadcast to all the interfaces of a device map. */
#define KELP_REDIRECT_ALL UINT32_MAX

struct kelp;
struct bpf_program; /* libpcap's */

/* Why a packet got its type's drop verdict in place of the program's own. */
enum kelp_status {
	KELP_STATUS_OK,
	KELP_STATUS_OUT_OF_FUEL,
	KELP_STATUS_BAD_LENGTH, /* over KELP_MAX_PACKET, or not the promised exact_len */
	KELP_STATUS_WORKER_LOST,
	KELP_STATUS_HEAP_FULL, /* a flow program found no room to sleep in */
	KELP_STATUS_NOT_RUN,   /* the run paused before this packet, which is as it was */
	KELP_STATUS_GUARD,     /* it failed a test that KELP_GUARD had left to run time */
};

struct kelp_packet {
	uint8_t *data;	   /* a run may move this within the head room */
	uint32_t len;	   /* bytes at data; a run may change it */
	uint32_t wire_len; /* length before any snapping; 0 means len */
	uint64_t time_ns;  /* what the clock helpers return */
	uint16_t headroom; /* writable bytes before data; follows data and len */
	uint16_t tailroom; /* writable bytes after data + len */
	uint32_t ingress;  /* index of the receiving interface */
	uint32_t redirect; /* out: the target of a redirect verdict */
	uint32_t status;   /* out: enum kelp_status */
	__extension__ union {
		uint64_t reserved;
		struct kelp_context *context; /* with KELP_CONTEXTS; may be NULL */
	};
};

enum kelp_type {
	KELP_TYPE_AUTO, /* from the section name or BTF; raw for assembly and bare instructions */
	KELP_TYPE_XDP,
	KELP_TYPE_TC,
	KELP_TYPE_SOCKET,
	KELP_TYPE_RAW,	   /* r1 points at the bytes, r2 is their length */
	KELP_TYPE_CLASSIC, /* an expression: as raw but read-only, and r3 is the wire length */
};

enum kelp_target {
	KELP_TARGET_HOST,
	KELP_TARGET_X86_64,
	KELP_TARGET_ARM64,
};

enum kelp_flags {
	KELP_IN_PROCESS = 1 << 0,   /* no sandbox: verify, compile and run in the caller */
	KELP_INTERPRET = 1 << 1,    /* run the reference interpreter, not compiled code */
	KELP_NO_LANES = 1 << 2,	    /* compile scalar code only */
	KELP_EXACT_LEN = 1 << 3,    /* every packet is exact_len bytes, and the verifier may know */
	KELP_EXPR_SWAPPED = 1 << 4, /* packets come from a capture in the other byte order */
	KELP_CHECK_HEAP = 1 << 5,   /* slow: collect often, check the heap, and trap on a fault */
	KELP_NAME_CODE = 1 << 6,    /* write /tmp/perf-PID.map and /tmp/kelp-PID.gdb */
	KELP_NO_SPIN = 1 << 7,	    /* waits are sleeps: for a host that keeps every core busy */
	KELP_PAUSE_FOR_EVENTS = 1 << 8, /* a run pauses once 32 MB of events wait: see kelp_run() */
	KELP_EXPR_DEEP = 1 << 9,	/* an expression looks inside tags and tunnels */
	KELP_EXPR_FILES = 1 << 10,	/* it may read lists from files, as in "host @FILE" */
	KELP_GUARD = 1 << 11,	 /* test at run time the bounds and nulls that cannot be proved */
	KELP_CONTEXTS = 1 << 12, /* packets may have a struct kelp_context */
	KELP_EXPR_SOCKET = 1 << 13,   /* a compiled expression holds KELP_REPORT_SOCKET_FILTER */
	KELP_SHARE_MAPS = 1 << 14,    /* the handle may be given as share_with, even for one CPU */
	KELP_ONE_CORE = 1 << 15,      /* the worker runs packets on the caller's core */
	KELP_COUNT_TRAFFIC = 1 << 16, /* for kelp_get_traffic() */
	KELP_SLICES = 1 << 17,	      /* count fuel, and allow kelp_run_slice() */
	KELP_NO_FEEDBACK = 1 << 18,   /* compile once, at the open: see kelp_tune() */
	KELP_COVER = 1 << 19,	      /* interpret, and count what runs: see kelp_take_counts() */
	KELP_LINUX = 1 << 21,	      /* KELP_REPORT_VERIFY* list liberties, and fail on any */
};

/* A change to a map or a global, made before the program is verified. */
struct kelp_setting {
	const char *name;
	const void *value; /* a global's bytes, or NULL to resize a map */
	size_t size;	   /* of value, or the map's max_entries */
};

enum kelp_arg_kind {
	KELP_ARG_NONE,
	KELP_ARG_NUMBER,
	KELP_ARG_IN,   /* bytes for the helper to read; their size comes next */
	KELP_ARG_OUT,  /* zeroed bytes for it to fill; likewise */
	KELP_ARG_SIZE, /* which may be 0 */
};

union kelp_arg {
	uint64_t number; /* or size. Cast it if the program passes a narrower type. */
	const void *in;
	void *out;
};

/*
 * A function of the host's, which a program declares as extern. It runs on the thread
 * that runs the packets, and must not use that handle. Buffers are aligned copies
 * that last until it returns. What they and the numbers hold is the program's choice.
 */
struct kelp_helper {
	const char *name;
	uint64_t (*function)(void *context, const union kelp_arg *args);
	void *context;
	uint8_t args[KELP_HELPER_ARGS]; /* enum kelp_arg_kind */
};

struct kelp_options {
	uint32_t flags;	     /* enum kelp_flags */
	uint32_t type;	     /* enum kelp_type */
	const char *program; /* which of an object's programs; needed if it has several */
	const struct kelp_setting *settings;
	uint32_t setting_count;
	uint32_t exact_len;  /* with KELP_EXACT_LEN */
	uint64_t fuel;	     /* roughly the instructions that loops may run on one packet */
	uint64_t seed;	     /* for bpf_get_prandom_u32 */
	uint32_t netmask;    /* for "ip broadcast" in an expression, in host order */
	uint32_t target;     /* enum kelp_target, for reports */
	uint32_t timeout_ms; /* how long the worker may keep a call waiting, fuel aside; 0 is 5 s */
	uint32_t heap_limit; /* bytes of live objects, up to KELP_MAX_HEAP; 0 is 256 MiB */
	uint32_t flow_limit; /* flows that are kept at once; 0 is a million */
	uint32_t flow_timeout_ms; /* the silence, in packet time, that ends one; 0 is 5 min */
	struct kelp_spare *spare; /* a worker that has been started ahead */
	const struct kelp_helper *helpers;
	uint32_t helper_count;
	/* A kernel's types, for CO-RE: raw BTF, or an ELF file with a .BTF section. */
	uint32_t btf_size;
	const void *btf;
	/* The index of the one Linux interface that an expression's packets come from live. */
	uint32_t interface;
	uint32_t cpus; /* handles that may share this one's state through kelp_clone(); 0 is 1 */
	/* The new handle is on the CPU of this one, and uses its maps where their names agree. */
	struct kelp *share_with;
	uint32_t memory_limit_mb; /* on maps, heap, flows, events and code together; 0 is none */
	uint32_t reserved[1];
};

enum kelp_error_kind {
	KELP_ERROR_NONE,
	KELP_ERROR_REFUSED,	/* the verifier could not prove the program safe */
	KELP_ERROR_INPUT,	/* a bad argument, file or expression, or one past a limit */
	KELP_ERROR_UNSUPPORTED, /* the program needs something that kelp lacks */
	KELP_ERROR_SYSTEM,	/* memory, I/O or the sandbox failed */
};

struct kelp_error {
	int code;      /* a negative errno */
	uint32_t kind; /* enum kelp_error_kind */
	uint64_t reserved[3];
	char message[4064]; /* for people; a refusal takes several lines */
};

enum kelp_format {
	KELP_FORMAT_AUTO, /* assembly for .s, instructions for .bin, else ELF or classic text */
	KELP_FORMAT_ELF,
	KELP_FORMAT_ASSEMBLY,
	KELP_FORMAT_INSTRUCTIONS,
	KELP_FORMAT_EXPRESSION,	  /* the text of a tcpdump expression */
	KELP_FORMAT_CLASSIC,	  /* an array of libpcap's struct bpf_insn */
	KELP_FORMAT_CLASSIC_TEXT, /* what tcpdump -ddd prints */
	KELP_FORMAT_COMPILED,	  /* what KELP_REPORT_COMPILED gave, in this version of kelp */
};

/* A program in memory or in a file. Nothing here is needed after the call. */
struct kelp_source {
	const char *name;  /* for messages; the file to read if bytes is NULL */
	const void *bytes; /* at most KELP_MAX_SOURCE of them */
	size_t size;
	uint32_t format; /* enum kelp_format */
	int dlt;	 /* an expression's link type, as libpcap numbers it */
	uint64_t reserved[2];
};

/* Bytes that a call hands over, followed by a NUL. Release data with free(). */
struct kelp_buffer {
	char *data;
	size_t size;
};

/* Opening and closing. Each open returns a handle, or NULL with the error filled in. */

struct kelp *kelp_open(const struct kelp_source *source, const struct kelp_options *options,
		       struct kelp_error *error);
struct kelp *kelp_open_expr(const char *expr, int dlt, const struct kelp_options *options,
			    struct kelp_error *error);
struct kelp *kelp_open_file(const char *path, const struct kelp_options *options,
			    struct kelp_error *error);
struct kelp *kelp_open_classic(const struct bpf_program *program,
			       const struct kelp_options *options, struct kelp_error *error);

/*
 * Another CPU, with the lowest number that is free: the same code, maps and globals, with per-CPU
 * values, events, a heap and flows of its own. Other threads may be using @kelp meanwhile.
 */
struct kelp *kelp_clone(struct kelp *kelp, struct kelp_error *error);

/* Takes NULL too. It is the only call that a forked child may make on a sandboxed handle. */
void kelp_close(struct kelp *kelp);

/* Once the worker is lost, every call fails with -EPIPE and this keeps the reason. */
const struct kelp_error *kelp_last_error(const struct kelp *kelp);

/* The first three say what the program may do, not what it will. */
enum kelp_info_flags {
	KELP_INFO_WRITES_PACKETS = 1 << 0,
	KELP_INFO_RESIZES_PACKETS = 1 << 1,
	KELP_INFO_EMITS_EVENTS = 1 << 2,
	KELP_INFO_COMPILED = 1 << 3,
	KELP_INFO_LANES = 1 << 4,	/* the code can work on several packets side by side */
	KELP_INFO_FLOWS = 1 << 5,	/* it is a flow program */
	KELP_INFO_SPENDS_FUEL = 1 << 6, /* otherwise no packet runs out of it */
};

/* What is known of the open program, together with all that it may tail-call. */
struct kelp_info {
	uint32_t type;	       /* enum kelp_type */
	uint32_t flags;	       /* enum kelp_info_flags */
	uint32_t packet_reach; /* no byte of a packet from here on is touched */
	uint32_t drop_verdict; /* what a packet with a status gets */
	uint32_t cpu, cpus;    /* what bpf_get_smp_processor_id gives, and its bound */
	uint64_t reserved[5];
};

const struct kelp_info *kelp_get_info(const struct kelp *kelp);

/* Running. */

/*
 * Runs the program on each packet in order and stores its verdict; an
 * expression's is nonzero for a match. A packet that got no verdict from the
 * program has a status, which does not fail the call unless the worker is lost.
 * Packets that the program may write must not overlap, rooms included.
 *
 * It returns 1 if it has paused, which takes kelp_pause() or KELP_PAUSE_FOR_EVENTS.
 * The last packets then have KELP_STATUS_NOT_RUN: drain the events and run those again.
 */
int kelp_run(struct kelp *kelp, struct kelp_packet *packets, size_t n, uint32_t *verdicts);

enum kelp_pause {
	KELP_PAUSE_SOON, /* between two packets, which changes no result */
	/* Also ends, as out of fuel, a packet that has spent more than the default fuel. */
	KELP_PAUSE_AT_ONCE,
};

/*
 * Makes the current or the next run or flush return early, unless the program is too short
 * for that to matter. It may be called from a signal handler, and from any thread.
 */
void kelp_pause(struct kelp *kelp, enum kelp_pause when);

/*
 * Runs one packet and gives all 64 bits of a raw program's r0, or another
 * type's verdict. Unless @trace is NULL, it gets text that lists the source
 * lines, branches and helper calls of the run.
 */
int kelp_run_one(struct kelp *kelp, struct kelp_packet *packet, uint64_t *result,
		 struct kelp_buffer *trace);

/*
 * Ends all flows, oldest first, so each that sleeps wakes with NULL. Their events bear
 * the number of the next packet. It returns 1 if it has paused, for kelp_pause() or because
 * over 32 MB of events wait: drain them and call it again. For other programs it does nothing.
 */
int kelp_flush(struct kelp *kelp);

/*
 * Maps and globals. Sizes must be the map's own. Elements give the kernel's
 * errors, such as -ENOENT, -EEXIST and -E2BIG, and an unknown name is -ESRCH.
 *
 * A queue or stack has keys of size 0: update pushes, lookup peeks and delete
 * pops. The value in a program array or a map of maps is a uint32_t: the index
 * of a program or a map, in the order of KELP_REPORT_INSPECT_JSON.
 *
 * The value in a per-CPU map is that of the handle's own CPU. With a value_size
 * that is cpus times as large, it is an array of those of all.
 */

enum kelp_update {
	KELP_UPDATE_ANY,
	KELP_UPDATE_NEW,      /* BPF_NOEXIST */
	KELP_UPDATE_EXISTING, /* BPF_EXIST */
};

/* Sets of strings, as kelp_prog.h declares them for programs. */
#ifndef KELP_MAX_STRING
#define KELP_MAX_STRING 255
#define KELP_MAP_TYPE_STRINGS 4096
#define KELP_F_NO_CASE (1 << 27) /* a map flag: ASCII letters are kept and found in lower case */

/* A key. A map may declare a shorter text. What follows the length, of at least 1, is ignored. */
struct kelp_string {
	uint8_t length;
	char text[KELP_MAX_STRING];
};
#endif

struct kelp_map_info {
	uint32_t index;
	uint32_t kind; /* enum bpf_map_type, or KELP_MAP_TYPE_STRINGS */
	uint32_t key_size, value_size, max_entries;
	uint32_t flags;					 /* BPF_F_* */
	uint64_t failed_updates, evictions, lost_events; /* its share of struct kelp_counters */
	uint64_t cpus; /* that each have a value of their own: more than 1 only in a per-CPU map */
	uint64_t reserved[5];
};

/* Elements side by side: @count keys in one array and as many values in another. */
struct kelp_elements {
	void *keys, *values;
	size_t key_size, value_size;
	size_t count;
};

int kelp_map_get_info(struct kelp *kelp, const char *map, struct kelp_map_info *info);
int kelp_map_lookup(struct kelp *kelp, const char *map, const void *key, size_t key_size,
		    void *value, size_t value_size);
int kelp_map_update(struct kelp *kelp, const char *map, const void *key, size_t key_size,
		    const void *value, size_t value_size);
int kelp_map_delete(struct kelp *kelp, const char *map, const void *key, size_t key_size);

/* Updates in order, stops at the first failure, and leaves in count how many were stored. */
int kelp_map_write(struct kelp *kelp, const char *map, struct kelp_elements *elements,
		   enum kelp_update mode);

/*
 * Reads up to count elements and leaves in count how many there were: 0 at the
 * end. @cursor starts at 0. Reading changes nothing, and only deletion is safe
 * meanwhile. A queue or a stack gives its oldest first; others have no set order.
 */
int kelp_map_read(struct kelp *kelp, const char *map, uint64_t *cursor,
		  struct kelp_elements *elements);

/* Makes an empty map called @name that fits the map of maps @outer, and returns its index. */
int kelp_map_create(struct kelp *kelp, const char *outer, const char *name);

/* The index of the object's program called @name, or a negative errno. */
int kelp_program_index(struct kelp *kelp, const char *name);

/* A constant can only be set before verifying, by a struct kelp_setting. */
int kelp_global_get(struct kelp *kelp, const char *name, void *value, size_t size);
int kelp_global_set(struct kelp *kelp, const char *name, const void *value, size_t size);

/*
 * For replacing a program: copies @old's state to the maps and globals of the same name and type
 * in @next, which has just been opened. What nobody has changed since @old was opened is not state,
 * and there @next keeps its own initial values and settings. @old is unchanged, and keeps its
 * events. If something cannot be carried over and @losses is NULL, this copies nothing and fails
 * with -ENOTEMPTY. Otherwise @losses gets a line for each. Errors are reported on @next.
 * What the two share needs no copying, and takes no time.
 */
int kelp_take_over(struct kelp *next, struct kelp *old, struct kelp_buffer *losses);

/* Events and counters. */

enum kelp_event_kind {
	KELP_EVENT_RING,
	KELP_EVENT_PERF,
	KELP_EVENT_PRINT,  /* the text of a bpf_printk, with no NUL */
	KELP_EVENT_CLONE,  /* the frame that bpf_clone_redirect sent */
	KELP_EVENT_TUNNEL, /* the struct kelp_tunnel that a program gave its packet */
};

struct kelp_event {
	const void *data; /* valid until the next kelp_next_event() */
	uint32_t size;
	uint32_t kind;	      /* enum kelp_event_kind */
	uint64_t packet;      /* how many packets the handle had run before this event's */
	uint64_t time_ns;     /* of that packet */
	uint32_t source;      /* a ring's or perf array's map index; a clone's interface */
	uint32_t packet_size; /* how much of data, at its end, a perf event took from the packet */
	uint64_t reserved;
};

/* Takes the oldest event and returns 1, or returns 0 if there is none. Drain after each run. */
int kelp_next_event(struct kelp *kelp, struct kelp_event *event);

/* What programs have done since the open. */
struct kelp_counters {
	uint64_t failed_updates; /* of maps that were full */
	uint64_t evictions;
	uint64_t lost_events;
	uint64_t failed_resizes; /* for lack of head or tail room */
	uint64_t missed_tail_calls;
	uint64_t missed_redirects;
	/* Questions put to an empty table of kelp_tables.h. */
	uint64_t unanswered_routes, unanswered_tunnels, unanswered_cgroups;
	/* Flows that have started, that were ended early, and that ran out of fuel or heap. */
	uint64_t flows, timed_out_flows, evicted_flows, failed_flows;
	/* Questions put to more of the empty tables. */
	uint64_t unanswered_interfaces, unanswered_sockets, unanswered_connections;
	/* Timers' callbacks that have run, and that ended early; timers that are started now. */
	uint64_t fired_timers, failed_timers, pending_timers;
	uint64_t
		timer_overruns; /* packets that ran while timers were still due, for lack of fuel */
	/* What flow programs' streams have met, and datagrams whose fragments did not all come. */
	uint64_t stream_holes, stream_conflicts, broken_streams, lost_datagrams;
};

int kelp_get_counters(struct kelp *kelp, struct kelp_counters *counters);

#ifdef __cplusplus
}
#endif

#endif
