/*
 * runtime/: a run, its packets, and the interpreter. It may include base/, include/, bytecode/
 * and the verifier's facts, and nothing of how those were proved.
 *
 * The state that running code touches, and the contract that both engines keep.
 *
 * For each packet an engine does what run_begin_packet() does. If facts->needs_run
 * it calls run_enter() before anything that needs it, or at once for a socket buffer,
 * and then run_leave() after the program. Fuel starts at fuel_budget; compiled code
 * keeps it elsewhere except across a tail call. A run that fails sets the packet's
 * status and gives the type's drop verdict. After a helper with HELPER_SPENDS_FUEL,
 * it spends fuel_owed and clears it. Code that is soon done with any batch may ignore a pause.
 * A run that run_has_locks() calls run_unlock() when it fails. One with a slicer first
 * adds all that it spends to its meter, as run_meter() does.
 */
#pragma once

#include <linux/bpf.h>
#include <stdio.h>

#include "bytecode/abi/opaque.h"
#include "bytecode/abi/lent.h"
#include "runtime/budget.h"
#include "runtime/events.h"
#include "runtime/heap/heap.h"
#include "runtime/host_call.h"
#include "runtime/maps/map.h"
#include "runtime/sharing/member.h"
#include "runtime/timers.h"
#include "verifier/facts.h"

enum {
	DEFAULT_FUEL = 1 << 26,
	MAX_MAY_GOTOS = 1 << 23, /* that fall through in one frame, as in the kernel */
	FUEL_RESERVE_SHIFT = 3,	 /* see may_goto_floor() */
	FUEL_PER_MAY_GOTO = 64,
	MAX_TAIL_CALLS = 33,	     /* of one packet, as in the kernel */
	MAX_RESERVATIONS = 64,	     /* held at once, over all ring buffers */
	MAX_INSTANCE_MAPS = 1 << 14, /* the host's inner maps included */
	MAX_DRAFTS = 8,		     /* connections that are allocated and not yet inserted */
};

struct tail_target;

/* These follow the object's maps in instance->maps. */
enum system_table {
	TABLE_ROUTES4,
	TABLE_ROUTES6,
	TABLE_TUNNELS,
	TABLE_CGROUPS,
	TABLE_INTERFACES,
	TABLE_SOCKETS,
	TABLE_CONNECTIONS,
	TABLE_COUNT,
};

/* What would otherwise pass in silence. The first three are also kept for each map. */
struct instance_counters {
	u64 failed_updates; /* for lack of room; a refusal that the flags asked for is none */
	u64 evictions;
	u64 lost_events;
	u64 failed_resizes;    /* a packet could not grow, for lack of head or tail room */
	u64 missed_tail_calls; /* to an empty slot, or past MAX_TAIL_CALLS */
	u64 missed_redirects;  /* to an empty slot of a redirect map */
	/* Questions put to an empty system table. */
	u64 unanswered_routes, unanswered_tunnels, unanswered_cgroups;
	u64 unanswered_interfaces, unanswered_sockets, unanswered_connections;
};

/* Counts one of the first three, for @map and for its run. */
#define MAP_COUNT(map, counter) ((map)->counter++, (map)->instance->counters.counter++)

/* Gives the code of the object's entry number @entry, which must outlive the run. */
typedef int tail_resolver(void *owner, u32 entry, const struct tail_target **target,
			  struct kelp_error *error);

struct instance_options {
	enum kelp_type type;
	u64 fuel;	/* or 0 for DEFAULT_FUEL */
	u64 seed;	/* for bpf_get_prandom_u32 */
	u64 heap_limit; /* in bytes, or 0 for DEFAULT_HEAP_MB */
	bool checks_heap;
	bool has_whole_packets; /* else the sandbox may copy only the start of each */
	tail_resolver *resolve;
	void *owner;
	struct host_line host; /* needed if the object has helpers of the host's */
	/* For a run that shares state. The first is needed only while the run is made. */
	const struct membership *membership;
	struct commons *commons; /* or NULL in a worker, which joins later */
	const char *program_name;
};

/* What helpers remember while one packet runs. run_enter() clears it. */
struct packet_state {
	u32 redirect;
	u32 network_offset; /* of a socket buffer's network header */
	u32 known_headroom; /* bytes before data that this run has already exposed */
	s32 head_moved;	    /* data is this far from where it was at entry */
	u8 tail_calls;
	u8 reservation_count;
	u8 held_drafts;	       /* a bit for each */
	u8 verified_checksums; /* bpf_csum_level's count */
	bool is_encapsulated;
	bool has_hash;
	bool has_tunnel; /* the program has set instance->tunnel */
};

/* Kept apart from the reserved bytes, where no program can reach it. */
struct reservation {
	struct map *ring;
	u8 *bytes;
	u32 size;
};

struct instance {
	/* First, so that the context's address is the run's. */
	union {
		struct xdp_md xdp;
		struct __sk_buff skb;
	} context;
	struct kelp_packet *packet; /* its data and len are always current */
	u32 meta_len;		    /* data_meta is this far before data */
	u32 frags_len;		    /* bytes after those, which only helpers reach */
	/*
	 * bpf_tail_call runs its target to the end and sets this. The caller then
	 * clears it, fails if the packet has a status, and otherwise returns the
	 * helper's result from the current frame.
	 */
	u32 tail_called;
	s64 fuel;
	s64 fuel_budget;
	u32 fuel_owed;
	_Atomic u32 *pause; /* enum pause_reason; another thread or process may set it */
	u64 result;	    /* all of r0, for the last packet of a raw program */
	enum kelp_type type;
	/*
	 * The object's maps as it numbers them, the system tables, then the host's
	 * inner maps. One that is not made is NULL. This array may move; maps do not.
	 */
	struct map **maps;
	u32 map_count;
	struct heap *heap;   /* NULL unless the object has classes */
	u64 snapshot_before; /* the host has a copy of it from before this packet, from 1 on */
	struct flows *flows; /* NULL unless flows_create() has made it */

	struct instance_counters counters;
	struct event_queue events;
	struct trace *trace;	   /* set during interp_trace() */
	struct cover *cover;	   /* NULL unless the interpreter counts what it runs */
	const struct atlas *atlas; /* of all programs, if either is set */
	struct watcher *watcher;   /* for tests and fuzzers, or NULL */

	/* The rest is the runtime's own. */
	struct packet_state state;
	const struct kelp_packet *batch;
	u64 batch_start, batch_end; /* packet numbers */
	u64 ring_turns; /* grows for a run with no packet number, so that it finds rings empty */
	u64 random;
	_Atomic u32 own_pause;
	u64 secret[SECRET_WORDS]; /* keys the maps' hash function */
	u64 map_memory_left;	  /* of the limit */
	struct budget budget;
	const struct object *object;
	struct instance_options options;
	struct kelp_tunnel tunnel;
	struct reservation reservations[MAX_RESERVATIONS];
	struct timers timers;
	struct connection_view drafts[MAX_DRAFTS];
	/* By depth, the real addresses behind made-up ones. */
	u64 frame_tops[MAX_FRAMES], walk_keys[MAX_FRAMES];
	u64 *stops; /* by guard */
	u32 stop_count, last_stop;
	u64 offsets[CELL_COUNT]; /* that guards track */
	struct member *member;	 /* NULL unless it shares state */
	struct map **views;	 /* then by lot, those of the maps that it has */
	struct slicer *slicer;	 /* NULL unless slices_create() has made it */
	struct fuel_meter *meter, own_meter;
	bool holds_lock;    /* a bpf_spin_lock, if run_has_locks() */
	bool keeps_context; /* from one run of a packet to the next, as in a test run */
	bool is_frozen;	    /* in the middle of a program, between two slices */
};

/*
 * A program as a tail call runs it: on instance->packet with instance->fuel, without the
 * set-up above. It returns r0, or sets the packet's status.
 */
struct tail_target {
	u64 (*call)(struct instance *instance, const struct tail_target *target);
	const struct facts *facts;
};

/*
 * Makes a run with @object's maps, their initial values and the slots of its maps
 * of maps. @object must outlive it. Calls getrandom(2); from then on the runtime
 * needs only malloc, mmap and munmap.
 */
int instance_create(const struct object *object, const struct instance_options *options,
		    struct instance **created, struct kelp_error *error);
void instance_destroy(struct instance *instance); /* NULL is allowed */

/* For a worker's run that shares state, before any use: its maps become those that @fd holds. */
int instance_join(struct instance *instance, int fd, struct kelp_error *error);

/* Every program must pass this before it runs: it fails if one of its maps could not be made. */
int instance_admit(const struct instance *instance, const struct program *program,
		   struct kelp_error *error);

/* Fills the initial slots of the program arrays, through the resolver. */
int instance_link_programs(struct instance *instance, struct kelp_error *error);

/* NULL if there is none. It makes a system table that has not been made yet. */
struct map *instance_find_map(struct instance *instance, const char *name);

/* By the index that the host knows it by, or NULL. */
struct map *instance_map_indexed(struct instance *instance, u32 index);

/* Gives a new @map its place in instance->maps, which has room for it. */
void instance_adopt(struct instance *instance, struct map *map, u32 index);

/*
 * Adds an empty map in the shape of @outer's inner maps, with their size if
 * @max_entries is 0. Returns its index, which @outer takes as a value, or a
 * negative errno. It lives as long as the run.
 */
int instance_add_inner_map(struct instance *instance, const struct map *outer, const char *name,
			   u32 max_entries, struct kelp_error *error);

/* For a run that shares state: adds a map that every member can find. Returns as that does. */
int instance_keep_map(struct instance *instance, const struct map_def *def,
		      struct kelp_error *error);

/* Ends such a map. No slot may lead to it, and no open member may have it. */
void instance_drop_kept_map(struct instance *instance, struct map *map);

/* Takes back the newest inner map of a run that shares nothing. Nothing may refer to it. */
void instance_drop_last_map(struct instance *instance);

static inline u32 run_cpu(const struct instance *instance)
{
	return instance->member ? instance->member->is.cpu : 0;
}

static inline u32 run_cpus(const struct instance *instance)
{
	return instance->member ? instance->member->is.cpus : 1;
}

/* Whether another CPU may use the memory at @where meanwhile. */
static inline bool run_shares(const struct instance *instance, const struct pointer_facts *where)
{
	return instance->member && where->regions & REGION_MAP_VALUE;
}

/* Whether the access at @pc acquires or releases such memory. A reference's slot never is any. */
static inline bool run_orders(const struct instance *instance, const struct program *program,
			      const struct insn_facts *facts, u32 pc)
{
	return program_orders(program, pc) && run_shares(instance, &facts->access) &&
	       !(facts->flags & (FACT_BARRIER | FACT_MAY_DROP));
}

/* Whether a spin lock has anyone to keep out: another CPU, or the host between two slices. */
static inline bool run_has_locks(const struct instance *instance)
{
	return instance->member || instance->slicer;
}

/* Gives up any lock that the program holds. */
void run_unlock(struct instance *instance);

/* All use of a run's maps lies between these, which do not nest. A frozen run stays in use. */
static inline void run_begin_use(struct instance *instance)
{
	if (instance->member && !instance->is_frozen)
		member_enter(instance->member);
}

static inline void run_end_use(struct instance *instance)
{
	if (instance->member && !instance->is_frozen)
		member_leave(instance->member);
}

/* Call this before an engine runs a batch: it numbers the packets, for their events. */
static inline void run_start_batch(struct instance *instance, const struct kelp_packet *packets,
				   size_t n)
{
	instance->batch = packets;
	instance->batch_start = instance->batch_end;
	instance->batch_end += n;
}

static inline u64 run_packet_number(const struct instance *instance)
{
	return instance->batch_start + ((uintptr_t)instance->packet - (uintptr_t)instance->batch) /
					       sizeof(*instance->packet);
}

/* Differs for each start of a program, those that end flows included. */
static inline u64 run_turn(const struct instance *instance)
{
	return run_packet_number(instance) + instance->ring_turns;
}

/* What code that runs between two packets sets aside. */
struct interlude {
	const struct kelp_packet *batch;
	u64 batch_start;
};

/* Gives the @empty packet the number of the @next, or for NULL of the next batch's first. */
static inline struct interlude run_begin_interlude(struct instance *instance,
						   const struct kelp_packet *empty,
						   const struct kelp_packet *next)
{
	const struct interlude interlude = { instance->batch, instance->batch_start };

	instance->packet = (struct kelp_packet *)next;
	instance->batch_start = next ? run_packet_number(instance) : instance->batch_end;
	instance->batch = empty;
	instance->ring_turns++;
	return interlude;
}

static inline void run_end_interlude(struct instance *instance, struct interlude interlude)
{
	instance->ring_turns++;
	instance->packet = NULL;
	instance->batch = interlude.batch;
	instance->batch_start = interlude.batch_start;
}

/* For a helper with HELPER_SPENDS_FUEL: the packet pays @fuel when the helper returns. */
static inline void run_charge(struct instance *instance, u64 fuel)
{
	instance->fuel_owed = (u32)MIN(instance->fuel_owed + fuel, UINT32_MAX);
}

static inline bool run_is_paused(const struct instance *instance)
{
	return atomic_load_explicit(instance->pause, memory_order_relaxed);
}

/* Once a packet's fuel is below this, each spending looks for PAUSE_AT_ONCE, and fails on it. */
static inline s64 fuel_for_pause_checks(const struct instance *instance)
{
	return instance->fuel_budget - DEFAULT_FUEL;
}

/*
 * may_goto also jumps if the fuel is below this, given how many have @fallen through since its
 * frame was entered or woke. The reserve is left for the program to end on. Frames that have
 * looped long stop up to as much again before it, which leaves a share for those that have not.
 */
static inline s64 may_goto_floor(const struct instance *instance, u32 fallen)
{
	const s64 reserve = instance->fuel_budget >> FUEL_RESERVE_SHIFT;

	return reserve + MIN((s64)fallen * FUEL_PER_MAY_GOTO, reserve);
}

static inline bool run_has_socket_buffer(const struct instance *instance)
{
	return instance->type == KELP_TYPE_TC || instance->type == KELP_TYPE_SOCKET;
}

/*
 * Clears the packet's results. Returns false, with its status set, if its length is bad or
 * the run has paused. In that case it gives its number back, for the next batch to take.
 */
static inline bool run_begin_packet(struct instance *instance, const struct facts *facts,
				    struct kelp_packet *packet)
{
	packet->redirect = 0;
	if (unlikely(run_is_paused(instance))) {
		packet->status = KELP_STATUS_NOT_RUN;
		instance->batch_end--;
		return false;
	}
	packet->status = KELP_STATUS_OK;
	if (likely(packet->len <= KELP_MAX_PACKET &&
		   (facts->exact_len < 0 || packet->len == facts->exact_len)))
		return true;
	packet->status = KELP_STATUS_BAD_LENGTH;
	return false;
}

/* For packets that a pause has kept from an engine. */
void run_skip_packets(const struct instance *instance, struct kelp_packet *packets, size_t n,
		      u32 *verdicts);

/* @map is the one that the event was sent through, or NULL. */
void run_count_lost_event(struct instance *instance, struct map *map);

void run_enter(struct instance *instance, struct kelp_packet *packet);

/* Also called for a run that failed. */
void run_leave(struct instance *instance, u32 verdict);

/*
 * A legacy packet load of @bytes bytes at the signed 32-bit @offset, in host
 * order. Negative if it misses the packet; the current frame then returns 0.
 * For offset >= 0 it reads packet->data + offset, so engines may do that in line.
 */
s64 run_legacy_load(struct instance *instance, u64 offset, u64 bytes);

/*
 * Every helper has this shape. Arguments past its signature are undefined.
 * Engines run bpf_loop and bpf_for_each_map_elem themselves. A callback is
 * passed as the pc of its first instruction.
 */
typedef u64 helper_fn(u64 r1, u64 r2, u64 r3, u64 r4, u64 r5, struct instance *instance);

helper_fn *helper_function(const struct helper *helper);

/* The address in a register that the verifier has proved to hold one. */
static inline void *as_pointer(u64 reg)
{
	return (void *)(uintptr_t)reg;
}
